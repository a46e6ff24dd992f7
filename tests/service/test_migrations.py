"""The rows that 0.1.0 wrote, migrated on both databases."""

import json
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
import safetensors.numpy
import sqlalchemy as sa
from alembic import command

from reinforced.agent.trainer import Trainer
from reinforced.settings import Settings
from reinforced.store import jobs, sweeps
from reinforced.store.database import Database
from reinforced.store.tables import Inheritance, StoredObject
from reinforced_migrations import alembic_config, upgrade
from tests.processes import ROOT
from tests.service.samples import LONG_TAGS, claim

RATE = "hyperparameters.learning_rate"


@pytest.fixture(params=["sqlite", "postgresql"])
def bare_db(request, tmp_path):
    url = request.getfixturevalue("postgresql").create_database() if request.param == "postgresql" else None
    database = Database(Settings(data_dir=tmp_path, database_url=url))
    yield database
    database.engine.dispose()


@pytest.fixture
def old(tmp_path):
    """By table. The jobs are a finished one, a sweep's only one, and one that was handed back."""
    shutil.unpack_archive(ROOT / "tests/stored/0.1.0.tar.gz", tmp_path / "old", filter="data")
    with closing(sqlite3.connect(tmp_path / "old/reinforced.db")) as file:
        file.row_factory = sqlite3.Row
        return {
            table: [dict(row) for row in file.execute(f"SELECT * FROM {table} ORDER BY 1")]
            for table in ("sweeps", "jobs", "tags")
        }


def migrate(db, tables):
    with db.write() as connection:
        config = alembic_config()
        config.attributes["connection"] = connection
        command.upgrade(config, "0001")
        for name, rows in tables.items():
            connection.execute(sa.Table(name, sa.MetaData(), autoload_with=connection).insert(), rows)
    upgrade(db)


def edit(row, column, **fields):
    row[column] = json.dumps(json.loads(row[column]) | fields)


def test_old_jobs_are_found_by_name_parent_and_tag_and_keep_their_objects(bare_db, old):
    parent, _, child = old["jobs"]
    edit(child, "spec", name="Straße", from_job=parent["id"])
    child["env"] = parent["env"]
    child["parent_checkpoint"] = parent["checkpoint"]
    old["tags"].append({"tag": LONG_TAGS[0], "job_number": child["number"]})
    migrate(bare_db, old)

    def found(tag=None, **filters):
        return [(job.id, job.request) for job in jobs.page(bare_db, 9, None, tag, **filters).items]

    assert (
        found(search="STRASSE")
        == found(from_job=parent["id"])
        == found(LONG_TAGS[0])
        == [(child["id"], None)]
    )
    assert found("kept") == [(parent["id"], None)]
    attempt = claim(bare_db)
    [policy] = (each for each in json.loads(parent["artifacts"]) if each["name"] == "policy.safetensors")
    assert attempt.checkpoint == StoredObject(key=child["checkpoint"])
    assert attempt.inheritance == Inheritance(checkpoint={"key": parent["checkpoint"]}, policy=policy)


@pytest.mark.parametrize("index", [0, 1], ids=["discrete", "continuous"])
def test_an_old_job_that_waits_to_train_on_starts_from_its_parents_policy(bare_db, old, tmp_path, index):
    parent, child = old["jobs"][index], old["jobs"][2]
    child.update(
        spec=parent["spec"], env="CartPole-v1", checkpoint=None, parent_checkpoint=parent["checkpoint"]
    )
    edit(child, "spec", from_job=parent["id"])
    migrate(bare_db, old)
    attempt = claim(bare_db)
    saved = attempt.inheritance.checkpoint, attempt.inheritance.policy
    checkpoint, published = ((tmp_path / "old/artifacts" / each.key).read_bytes() for each in saved)
    run = Trainer(attempt.spec)
    run.inherit(checkpoint, published)
    for name, array in run.learner.policy.freeze().arrays.items():
        np.testing.assert_allclose(array, safetensors.numpy.load(published)[name], rtol=1e-6)
    assert next(run.train()).metrics.update == 1


def test_an_old_sweep_keeps_its_scores_and_learns_what_was_implied_and_deleted(bare_db, old):
    [sweep], (first, second, _) = old["sweeps"], old["jobs"]
    spec, result = json.loads(second["spec"]), json.loads(second["result"])
    sweep["settings"] = json.dumps([{RATE: rate} for rate in (1, 2, 3)])
    edit(sweep, "request", grid={RATE: [1, 2, 3]}, seeds=[spec["seed"]])
    for group, (job, mode) in enumerate([(first, "greedy"), (second, "sampled")]):
        job.update(sweep_id=sweep["id"], sweep_group=group, spec=json.dumps(spec), result=json.dumps(result))
        edit(job, "spec", hyperparameters=spec["hyperparameters"] | {"learning_rate": group + 1})
        edit(job, "spec", evaluation=spec["evaluation"] | {"mode": mode})
    edit(first, "spec", stop=spec["stop"] | {"target_return": 0})
    edit(first, "result", steps_to_target=2**40)
    migrate(bare_db, old)

    stored = sweeps.get(bare_db, sweep["id"])
    assert (stored.summary.status, stored.summary.deleted_jobs) == ("succeeded", 1)
    assert [(run.seed, run.score, run.has_target, run.steps_to_target) for run in stored.runs] == [
        (spec["seed"], result["evaluation"]["greedy"]["mean"], True, 2**40),
        (spec["seed"], result["evaluation"]["sampled"]["mean"], False, None),
    ]
    assert [(setting.settings[RATE], setting.implied) for setting in stored.settings] == [
        (1, {"evaluation.mode": "greedy", "stop.target_return": 0}),
        (2, {"evaluation.mode": "sampled", "stop.target_return": None}),
        (3, {}),
    ]
