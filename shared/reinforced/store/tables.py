"""The schema. Times are Unix seconds on the database's clock."""

import hashlib
from typing import Any

import pydantic_core
import sqlalchemy as sa
from pydantic import JsonValue, TypeAdapter

from reinforced.environments.catalogue import EnvInfo
from reinforced.outcome import Progress, Record, Result
from reinforced.resources import DEFAULT_OWNER, Artifact, BundledFile, JobError, Right, Status, SweepSetting
from reinforced.spec import Spec
from reinforced.spec.validation import Fault


class StoredObject(Record):
    key: str
    sha256: str | None = None
    """Null for a checkpoint that 0.1.0 stored."""


class StoredArtifact(Artifact, StoredObject):
    sha256: str


class Inheritance(Record):
    """The objects that a job takes over from its `from_job`."""

    checkpoint: StoredObject
    policy: StoredObject | None
    """The published weights. Without them, the job starts from the checkpoint's.

    Null where the parent lost its policy and ended before its next save, or 0.1.0 had deleted it already.
    """


class Question(Record):
    env: str
    kwargs: dict[str, JsonValue]
    code: str | None = None
    for_anyone: bool = False
    """No worker is known to have the environment."""


class Answer(Record):
    """With neither the environment nor faults, the worker has no such id."""

    env: EnvInfo | None = None
    faults: list[Fault] = []
    broken: dict[str, Fault] = {}
    """Those of its modules that might have had it."""
    outage: str | None = None
    """Why it could not tell."""


class Document(sa.TypeDecorator[Any]):
    """A typed value kept as JSON text, which unlike PostgreSQL's JSON can hold any string and any float."""

    impl = sa.Text
    cache_ok = True

    def __init__(self, shape: Any) -> None:
        super().__init__()
        self.shape = shape
        self._adapter = TypeAdapter(shape)

    def process_bind_param(self, value: Any, dialect: sa.Dialect) -> str | None:
        return None if value is None else pydantic_core.to_json(self._adapter.dump_python(value)).decode()

    def process_result_value(self, value: str | None, dialect: sa.Dialect) -> Any:
        return None if value is None else self._adapter.validate_json(value)


class Digest(sa.TypeDecorator[str]):
    """Text that is only ever looked up, so that a few bytes can stand for it however long it is."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return None if value is None else hashlib.blake2b(value.encode(), digest_size=12).hexdigest()


metadata = sa.MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    }
)

_SERIAL = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def _submission() -> list[sa.Column[Any]]:
    return [
        sa.Column("number", _SERIAL, primary_key=True),  # orders lists and the queue
        sa.Column("id", sa.Text, nullable=False, unique=True),
        sa.Column("env", sa.Text, nullable=False),
        sa.Column("owner", sa.Text, nullable=False, server_default=DEFAULT_OWNER),
        sa.Column("idempotency_key", sa.Text, unique=True),  # after the owner and a line break
        sa.Column("request_digest", sa.Text),
        sa.Column("created_at", sa.Double, nullable=False),
    ]


sweeps = sa.Table(
    "sweeps",
    metadata,
    *_submission(),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("cancelled", sa.Boolean, nullable=False, default=False),
    sa.Column("deleted", Document(dict[Status, int]), nullable=False, server_default="{}"),  # its jobs
    sa.Column("request", Document(dict[str, JsonValue]), nullable=False),
    sa.Column("settings", Document(list[SweepSetting]), nullable=False),  # by jobs.sweep_group
    sa.Column("metric", sa.Text),
    sa.Column("direction", sa.Text, nullable=False, server_default="maximize"),
    sqlite_autoincrement=True,
)

jobs = sa.Table(
    "jobs",
    metadata,
    *_submission(),
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("device", sa.Text, nullable=False),
    sa.Column("priority", sa.Integer, nullable=False),  # lower goes first
    sa.Column("sweep_id", sa.ForeignKey("sweeps.id")),
    sa.Column("sweep_group", sa.Integer),
    sa.Column("tag_list", sa.Integer),  # where the tags are, if `spec` and `request` are without them
    sa.Column("attempts", sa.Integer, nullable=False, default=0),
    sa.Column("lost_leases", sa.Integer, nullable=False, default=0),  # since the last checkpoint
    sa.Column("worker_id", sa.Text),
    sa.Column("lease_expires_at", sa.Double),
    sa.Column("waiting_for", sa.Text),  # what holds a running job up
    sa.Column("cancel_requested", sa.Boolean, nullable=False, default=False),
    sa.Column("started_at", sa.Double),
    sa.Column("finished_at", sa.Double, index=True),
    sa.Column("name", sa.Text),  # the spec's, case-folded for searching
    sa.Column("from_job", sa.Text, index=True),
    sa.Column("code", sa.Text, index=True),
    sa.Column("pinned", sa.Boolean, nullable=False, server_default=sa.false()),
    # Copied from the spec and the result, so that ranking a sweep parses neither.
    sa.Column("seed", sa.BigInteger),
    sa.Column("has_target", sa.Boolean),
    sa.Column("score", sa.Double),
    sa.Column("steps_to_target", sa.BigInteger),
    sa.Column("metrics", Document(dict[str, float])),
    sa.Column("random_score", sa.Double),
    sa.Column("checkpoint", Document(StoredObject)),
    sa.Column("inheritance", Document(Inheritance)),  # until this job ends
    sa.Column("replay", sa.Text, index=True),
    sa.Column("replay_attempts", sa.Integer, nullable=False, default=0),
    sa.Column("replay_expires_at", sa.Double),
    sa.Column("replay_error", Document(str)),
    sa.Column("request", Document(dict[str, JsonValue])),
    sa.Column("spec", Document(Spec), nullable=False),
    sa.Column("progress", Document(Progress), nullable=False, default=Progress()),
    sa.Column("saved_progress", Document(Progress), nullable=False, default=Progress()),
    sa.Column("result", Document(Result)),
    sa.Column("error", Document(JobError)),
    sa.Column("artifacts", Document(list[StoredArtifact]), nullable=False, default=[]),
    # Trailing columns let combined filters be answered without visiting the wide rows.
    sa.Index(None, "status", "owner", "priority", "number", "device", "env"),
    sa.Index(None, "owner", "number"),
    sa.Index(None, "status", "number", "env"),
    sa.Index(None, "env", "number", "status"),
    sa.Index(None, "sweep_id", "number", "status"),
    sqlite_autoincrement=True,
)

tags = sa.Table(
    "tags",
    metadata,
    sa.Column("tag", Digest, primary_key=True),
    sa.Column("job_number", sa.ForeignKey("jobs.number", ondelete="CASCADE"), primary_key=True, index=True),
    sqlite_with_rowid=False,
)

tag_lists = sa.Table(
    "tag_lists",
    metadata,
    sa.Column("sweep_id", sa.ForeignKey("sweeps.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("tags", Document(list[str]), nullable=False),
)

# The fields of `reinforced.store.series.Chunk`. SQLite reads a row from its start, so the bulk comes last.
chunks = sa.Table(
    "chunks",
    metadata,
    sa.Column("job_id", sa.ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("series", sa.Text, primary_key=True),
    sa.Column("last", sa.BigInteger, primary_key=True),
    sa.Column("first", sa.BigInteger, nullable=False),
    sa.Column("format_version", sa.Integer, nullable=False),
    sa.Column("total", sa.LargeBinary, nullable=False),
    sa.Column("blocks", sa.LargeBinary, nullable=False),
    sa.Column("rows", sa.LargeBinary, nullable=False),
)

logs = sa.Table(
    "logs",
    metadata,
    sa.Column("job_id", sa.ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("number", sa.BigInteger, primary_key=True),
    sa.Column("time", sa.Double, nullable=False),  # on the worker's clock
    sa.Column("source", sa.Text, nullable=False),
    sa.Column("text", sa.Text, nullable=False),
)

# Whoever has submitted a job.
owners = sa.Table(
    "owners",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("served_at", sa.Double, nullable=False, default=0),  # when a worker last took one of theirs
)

tokens = sa.Table(
    "tokens",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("sha256", sa.Text, nullable=False, unique=True),
    sa.Column("rights", Document(list[Right]), nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
)

bundles = sa.Table(
    "bundles",
    metadata,
    sa.Column("sha256", sa.Text, primary_key=True),
    sa.Column("folder", sa.Text, nullable=False, unique=True),  # in the object store
    sa.Column("size", sa.BigInteger, nullable=False),
    sa.Column("due_at", sa.Double, index=True),  # when to see whether a job still has it
    sa.Column("files", Document(list[BundledFile]), nullable=False),
)

# What workers have found in a bundle. Its content never changes, so they are asked once.
bundled_envs = sa.Table(
    "bundled_envs",
    metadata,
    sa.Column("sha256", sa.ForeignKey("bundles.sha256", ondelete="CASCADE"), primary_key=True),
    sa.Column("question", Digest, primary_key=True),
    sa.Column("info", Document(EnvInfo), nullable=False),
)

# Folders of the object store, each a job's or a bundle's, that may hold objects that nothing points to.
litter = sa.Table(
    "litter",
    metadata,
    sa.Column("number", _SERIAL, primary_key=True),
    sa.Column("folder", sa.Text, nullable=False),
    sa.Column("due_at", sa.Double, nullable=False, default=0),
    sqlite_autoincrement=True,
)

# One row, with the key of the object that marks the store.
artifact_store = sa.Table(
    "artifact_store",
    metadata,
    sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("marker", sa.Text, nullable=False),
)

workers = sa.Table(
    "workers",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("devices", Document(list[str]), nullable=False),
    sa.Column("cores", sa.Integer, nullable=False),
    sa.Column("envs", Document(list[str]), nullable=False),
    sa.Column("inspects", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Column("started_at", sa.Double, nullable=False),
    sa.Column("last_seen_at", sa.Double, nullable=False),
    sa.Column("expires_at", sa.Double, nullable=False),
)

# Every environment that a worker has ever had, so that a fleet scaled to zero still takes its jobs.
environments = sa.Table(
    "environments",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("recorded_at", sa.Double, nullable=False),
    sa.Column("info", Document(EnvInfo), nullable=False),
)

inspections = sa.Table(
    "inspections",
    metadata,
    sa.Column("number", _SERIAL, primary_key=True),
    sa.Column("question", Document(Question), nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("worker_id", sa.Text),  # of the one that took it
    sa.Column("answer", Document(Answer)),
    sqlite_autoincrement=True,
)
