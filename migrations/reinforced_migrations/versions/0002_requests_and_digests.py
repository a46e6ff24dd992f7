"""A job keeps its request, its name and its parent, and names each of its objects with a digest.

Its seed and its score get columns, and tags are indexed by digest. A sweep keeps all that differs between its
groups, counts its deleted jobs, and holds the tags that its jobs share. The object store's marker is
recorded. A spec gains `max_kl`.
"""

import hashlib
import json
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_BATCH = 1000
_ADDED = {
    **dict.fromkeys(["name", "from_job", "request", "inheritance"], sa.Text),
    **dict.fromkeys(["seed", "steps_to_target"], sa.BigInteger),
    "tag_list": sa.Integer,
    "has_target": sa.Boolean,
    "score": sa.Double,
}

jobs = sa.table(
    "jobs",
    *map(sa.column, ("number", "id", "sweep_id", "sweep_group", "spec", "result")),
    *map(sa.column, ("checkpoint", "parent_checkpoint", "artifacts", *_ADDED)),
)
sweeps = sa.table("sweeps", *map(sa.column, ("id", "request", "settings", "deleted")))
tags = sa.table("tags", sa.column("tag"))


def upgrade() -> None:
    connection = op.get_bind()
    _upgrade_jobs(connection)
    _upgrade_sweeps(connection)
    _upgrade_tags(connection)
    op.create_table(
        "artifact_store",
        sa.Column("number", sa.Integer(), autoincrement=False),
        sa.Column("marker", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("number", name="pk_artifact_store"),
    )


def _upgrade_tags(connection: sa.Connection) -> None:
    op.create_table(
        "tag_lists",
        sa.Column("sweep_id", sa.Text(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("tags", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["sweep_id"], ["sweeps.id"], name="fk_tag_lists_sweep_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("sweep_id", "number", name="pk_tag_lists"),
    )
    for tag in connection.scalars(sa.select(tags.c.tag).distinct()).all():
        digest = hashlib.blake2b(tag.encode(), digest_size=12).hexdigest()
        connection.execute(tags.update().where(tags.c.tag == tag).values(tag=digest))


def _upgrade_jobs(connection: sa.Connection) -> None:
    for name, kind in _ADDED.items():
        op.add_column("jobs", sa.Column(name, kind))
    query = sa.select(*jobs.c["number", "spec", "result", "checkpoint", "parent_checkpoint"])
    after = 0
    while rows := connection.execute(
        query.where(jobs.c.number > after).order_by(jobs.c.number).limit(_BATCH)
    ).all():
        changes = [{"row": row.number} | _columns(connection, *row[1:]) for row in rows]
        connection.execute(jobs.update().where(jobs.c.number == sa.bindparam("row")), changes)
        after = rows[-1].number
    op.drop_index("ix_jobs_parent_checkpoint", "jobs")
    op.drop_column("jobs", "parent_checkpoint")
    op.create_index("ix_jobs_from_job", "jobs", ["from_job"])


def _columns(
    connection: sa.Connection,
    spec: str,
    result: str | None,
    checkpoint: str | None,
    parent_checkpoint: str | None,
) -> dict[str, Any]:
    """No digest was taken of a checkpoint, and none can be made up now."""
    fields, outcome, inheritance = json.loads(spec), json.loads(result or "null"), None
    if parent_checkpoint:
        artifacts = connection.scalar(sa.select(jobs.c.artifacts).where(jobs.c.id == fields["from_job"]))
        policies = (each for each in json.loads(artifacts or "[]") if each["name"] == "policy.safetensors")
        inheritance = json.dumps({"checkpoint": {"key": parent_checkpoint}, "policy": next(policies, None)})
    fields["hyperparameters"]["max_kl"] = None
    if fields["from_job"]:  # it kept its parent's deviation, whatever its spec said
        fields["hyperparameters"]["initial_std"] = None
    return {
        "spec": json.dumps(fields, separators=(",", ":")),
        "name": fields["name"].casefold(),
        "from_job": fields["from_job"],
        "seed": fields["seed"],
        "has_target": fields["stop"]["target_return"] is not None,
        "score": outcome and outcome["evaluation"][fields["evaluation"]["mode"]]["mean"],
        "steps_to_target": outcome and outcome["steps_to_target"],
        "checkpoint": checkpoint and json.dumps({"key": checkpoint}),
        "inheritance": inheritance,
    }


def _upgrade_sweeps(connection: sa.Connection) -> None:
    op.add_column("sweeps", sa.Column("deleted", sa.Text(), nullable=False, server_default="{}"))
    for sweep_id in connection.scalars(sa.select(sweeps.c.id)).all():
        its_row, settings = sweeps.c.id == sweep_id, _settings(connection, sweep_id)
        request = json.loads(connection.execute(sa.select(sweeps.c.request).where(its_row)).scalar_one())
        left = connection.execute(sa.select(sa.func.count()).where(jobs.c.sweep_id == sweep_id)).scalar_one()
        # How they ended is not known, and queued ones leave the sweep's status as it was.
        deleted = {"queued": len(settings) * len(request["seeds"]) - left}
        update = sweeps.update().values(settings=json.dumps(settings), deleted=json.dumps(deleted))
        connection.execute(update.where(its_row))


def _settings(connection: sa.Connection, sweep_id: str) -> list[dict[str, Any]]:
    """What the grid implied is read off the specs of the jobs that are left."""
    stored = connection.execute(sa.select(sweeps.c.settings).where(sweeps.c.id == sweep_id))
    settings = json.loads(stored.scalar_one())
    members = connection.execute(sa.select(*jobs.c["sweep_group", "spec"]).where(jobs.c.sweep_id == sweep_id))
    specs = {group: _by_path(json.loads(spec)) for group, spec in members}
    first = next(iter(specs.values()), {})
    differing = {
        path for spec in specs.values() for path in spec | first if spec.get(path) != first.get(path)
    }
    implied = differing - {"seed"} - set.intersection(*(set(_by_path(setting)) for setting in settings))
    return [
        {"settings": setting, "implied": {k: v for k, v in specs.get(group, {}).items() if k in implied}}
        for group, setting in enumerate(settings)
    ]


def _by_path(fields: dict[str, Any]) -> dict[str, Any]:
    paths: dict[str, Any] = {}
    for key, value in fields.items():
        is_section = isinstance(value, dict) and "." not in key
        paths |= {f"{key}.{name}": part for name, part in value.items()} if is_section else {key: value}
    return paths
