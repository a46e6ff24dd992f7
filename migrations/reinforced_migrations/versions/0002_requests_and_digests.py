"""A job keeps its request, its name and its parent, and names each of its objects with a digest.

A sweep keeps all that differs between its groups.
"""

import json
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_BATCH = 1000
_ADDED = "name", "from_job", "request", "inheritance"

jobs = sa.table(
    "jobs",
    *map(sa.column, ("number", "id", "sweep_id", "sweep_group", "spec")),
    *map(sa.column, ("checkpoint", "parent_checkpoint", "artifacts", *_ADDED)),
)
sweeps = sa.table("sweeps", sa.column("id"), sa.column("settings"))


def upgrade() -> None:
    for name in _ADDED:
        op.add_column("jobs", sa.Column(name, sa.Text()))
    connection, after = op.get_bind(), 0
    query = sa.select(*jobs.c["number", "spec", "checkpoint", "parent_checkpoint"]).order_by(jobs.c.number)
    while rows := connection.execute(query.where(jobs.c.number > after).limit(_BATCH)).all():
        changes = [{"row": row.number} | _columns(connection, *row[1:]) for row in rows]
        connection.execute(jobs.update().where(jobs.c.number == sa.bindparam("row")), changes)
        after = rows[-1].number
    op.drop_index("ix_jobs_parent_checkpoint", "jobs")
    op.drop_column("jobs", "parent_checkpoint")
    op.create_index("ix_jobs_from_job", "jobs", ["from_job"])
    for sweep_id in connection.scalars(sa.select(sweeps.c.id)).all():
        settings = json.dumps(_settings(connection, sweep_id))
        connection.execute(sweeps.update().where(sweeps.c.id == sweep_id).values(settings=settings))


def _columns(
    connection: sa.Connection, spec: str, checkpoint: str | None, parent_checkpoint: str | None
) -> dict[str, str | None]:
    """No digest was taken of a checkpoint, and none can be made up now."""
    fields, inheritance = json.loads(spec), None
    if parent_checkpoint:
        artifacts = connection.scalar(sa.select(jobs.c.artifacts).where(jobs.c.id == fields["from_job"]))
        policies = (each for each in json.loads(artifacts or "[]") if each["name"] == "policy.safetensors")
        inheritance = json.dumps({"checkpoint": {"key": parent_checkpoint}, "policy": next(policies, None)})
    return {
        "name": fields["name"].casefold(),
        "from_job": fields["from_job"],
        "checkpoint": checkpoint and json.dumps({"key": checkpoint}),
        "inheritance": inheritance,
    }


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
