"""Jobs have logs and metrics, a sweep can rank by a metric, and workers inspect environments on request."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("jobs", sa.Column("metrics", sa.Text()))
    op.add_column("jobs", sa.Column("random_score", sa.Double()))
    op.add_column("sweeps", sa.Column("metric", sa.Text()))
    op.add_column("sweeps", sa.Column("direction", sa.Text(), nullable=False, server_default="maximize"))
    op.add_column("workers", sa.Column("inspects", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.create_table(
        "logs",
        sa.Column("job_id", sa.Text(), nullable=False),
        sa.Column("number", sa.BigInteger(), nullable=False),
        sa.Column("time", sa.Double(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name="fk_logs_job_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("job_id", "number", name="pk_logs"),
    )
    op.create_table(
        "inspections",
        sa.Column("number", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("question", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("worker_id", sa.Text()),
        sa.Column("answer", sa.Text()),
        sa.PrimaryKeyConstraint("number", name="pk_inspections"),
        sqlite_autoincrement=True,
    )
