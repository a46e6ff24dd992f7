"""A job keeps its request, its name and its parent, and names each of its objects with a digest."""

import json

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_BATCH = 1000
_ADDED = "name", "from_job", "request", "inheritance"

jobs = sa.table(
    "jobs", *map(sa.column, ("number", "id", "spec", "checkpoint", "parent_checkpoint", "artifacts", *_ADDED))
)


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
