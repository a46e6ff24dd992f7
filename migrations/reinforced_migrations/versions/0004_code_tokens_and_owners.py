"""Jobs may bring their code, and be pinned. Tokens have names, which own jobs and sweeps."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    _add_owners()
    _add_bundles()
    op.add_column("jobs", sa.Column("pinned", sa.Boolean(), nullable=False, server_default=sa.false()))


def _add_owners() -> None:
    for name in "jobs", "sweeps":
        op.add_column(name, sa.Column("owner", sa.Text(), nullable=False, server_default="default"))
        table = sa.table(name, key := sa.column("idempotency_key", sa.Text))
        op.execute(table.update().where(key.is_not(None)).values(idempotency_key="default\n" + key))
    op.drop_index("ix_jobs_status_priority_number_device_env", "jobs")
    for columns in ["status", "owner", "priority", "number", "device", "env"], ["owner", "number"]:
        op.create_index(f"ix_jobs_{'_'.join(columns)}", "jobs", columns)
    owners = op.create_table(
        "owners",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("served_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_owners"),
    )
    op.bulk_insert(owners, [{"name": "default", "served_at": 0}])
    op.create_table(
        "tokens",
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("name", "sha256", "rights")),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_tokens"),
        sa.UniqueConstraint("sha256", name="uq_tokens_sha256"),
    )


def _add_bundles() -> None:
    op.add_column("jobs", sa.Column("code", sa.Text()))
    op.create_index("ix_jobs_code", "jobs", ["code"])
    op.execute("ALTER TABLE litter RENAME COLUMN job_id TO folder")
    op.create_table(
        "bundles",
        sa.Column("sha256", sa.Text(), nullable=False),
        sa.Column("folder", sa.Text(), nullable=False),
        sa.Column("size", sa.BigInteger(), nullable=False),
        sa.Column("due_at", sa.Double()),
        sa.Column("files", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("sha256", name="pk_bundles"),
        sa.UniqueConstraint("folder", name="uq_bundles_folder"),
    )
    op.create_index("ix_bundles_due_at", "bundles", ["due_at"])
    op.create_table(
        "bundled_envs",
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("sha256", "question", "info")),
        sa.ForeignKeyConstraint(
            ["sha256"], ["bundles.sha256"], name="fk_bundled_envs_sha256", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("sha256", "question", name="pk_bundled_envs"),
    )
