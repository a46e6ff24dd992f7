"""Another store never passes for ours with its objects lost."""

import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa

from reinforced.chores import reconciler
from reinforced.settings import Settings
from reinforced.store import Lost, Unusable, WrongStore, jobs, lifecycle, tables
from reinforced.store.database import Database
from reinforced.store.objects import Objects
from reinforced_migrations import upgrade
from reinforced_worker import recovery
from reinforced_worker.context import Context
from tests.processes import ROOT, Process
from tests.service.samples import claim, queue_job, result_of, save_of

on_sqlite = pytest.mark.parametrize("db", ["sqlite"], indirect=True)


def folder(db, path):
    return Objects(Settings(artifacts_url=str(path)), db)


def saved_attempt(db, objects):
    job_id = queue_job(db)
    stored = objects.put_all(f"{job_id}/", {"checkpoint": b"state", "policy.onnx": b"policy"})
    attempt = claim(db)
    lifecycle.save(db, attempt, save_of(checkpoint=stored["checkpoint"], artifacts=[stored["policy.onnx"]]))
    return attempt


def test_a_worker_on_another_store_keeps_the_history_and_publishes_and_tidies_nothing(db, objects, tmp_path):
    lifecycle.hand_back(db, saved_attempt(db, objects))
    attempt, other = claim(db), folder(db, tmp_path / "mistyped")
    with pytest.raises(Unusable, match="mistyped lacks marker/"):
        other.check()
    with pytest.raises(WrongStore):
        recovery.assignment(Context("worker", Settings(), db, other, stopping=None), attempt)
    assert jobs.get(db, attempt.job_id).progress.episodes == 3
    with pytest.raises(WrongStore):
        other.put_all("job/", {"file": b"astray"})
    assert not any((tmp_path / "mistyped").iterdir())

    with db.write() as connection:
        lifecycle.delete(connection, sa.true())
    with pytest.raises(WrongStore):
        reconciler.collect_litter(db, other)
    reconciler.collect_litter(db, objects)
    assert objects.keys(attempt.job_id) == set()


@on_sqlite
def test_an_api_answers_503_until_the_store_is_copied_to_where_it_looks(db, http, tmp_path):
    attempt = saved_attempt(db, folder(db, tmp_path / "old"))
    lifecycle.finish(db, attempt, None, result_of(), None)
    url = f"/v1/jobs/{attempt.job_id}/artifacts/policy.onnx"
    refused = http.get(url)
    assert (refused.status_code, str(tmp_path) in refused.text) == (503, False)
    shutil.copytree(tmp_path / "old", tmp_path / "artifacts", dirs_exist_ok=True)
    assert http.get(url).content == b"policy"


def test_processes_that_start_together_agree_on_one_store_and_one_marker(db, tmp_path):
    stores = [folder(db, tmp_path / name) for name in "abababab"]
    with ThreadPoolExecutor(len(stores)) as pool:
        checks = [pool.submit(store.check) for store in stores]
    assert [check.exception() is None for check in checks] in ([True, False] * 4, [False, True] * 4)
    assert len(list(tmp_path.glob("*/marker/*"))) == 1


def test_only_the_store_that_holds_what_0_1_0_saved_is_marked(tmp_path):
    shutil.unpack_archive(ROOT / "tests/stored/0.1.0.tar.gz", tmp_path, filter="data")
    db = Database(Settings(data_dir=tmp_path))
    upgrade(db)
    with pytest.raises(Unusable, match="holds nothing that the latest jobs saved"):
        folder(db, tmp_path / "mistyped").check()
    folder(db, tmp_path / "artifacts").check()
    db.engine.dispose()


def test_adopting_a_store_gives_up_the_old_one_and_its_objects(db, tmp_path):
    old, new = folder(db, tmp_path / "old"), folder(db, tmp_path / "artifacts")
    saved_attempt(db, old)
    command = sys.executable, "-m", "reinforced.store.adopt"
    url = db.engine.url.render_as_string(hide_password=False)
    variables = {"REINFORCED_DATA_DIR": tmp_path, "REINFORCED_DATABASE_URL": url}
    with Process(command, tmp_path / "log", variables) as adoption:
        assert adoption.popen.wait(60) == 0, adoption.log()
    new.check()
    with pytest.raises(Lost):
        new.get(db.value(sa.select(tables.jobs.c.checkpoint)))
    with pytest.raises(Unusable):
        old.check()
