"""The documents of the HTTP API, shared by the server and the client."""

import re
from datetime import datetime
from typing import Annotated, Generic, Literal, TypeVar

from pydantic import ConfigDict, Field, JsonValue, field_validator

from reinforced.environments.catalogue import EnvInfo
from reinforced.outcome import Progress, Record, Result
from reinforced.spec import (
    AnyCase,
    Evaluation,
    Hyperparameters,
    Section,
    Seed,
    Spec,
    Stop,
    Switch,
    Tags,
    Text,
)
from reinforced.spec.validation import Fault

T = TypeVar("T")

Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]
FINISHED: tuple[Status, ...] = ("succeeded", "failed", "cancelled")

Right = Literal["read", "train", "code", "admin"]
DEFAULT_OWNER = "default"  # of what is submitted without a named token

STILL_BUILDING = "urn:reinforced:still-building"  # the type of a 503 that is no outage


class Page(Record, Generic[T]):
    items: list[T]
    next_cursor: str | None = None
    """Pass it as `cursor` for the next page. Null on the last one."""


class Problem(Record):
    """An RFC 9457 problem document."""

    type: str = "about:blank"
    title: str
    status: int
    detail: str
    errors: list[Fault] = []


class Health(Record):
    status: Literal["ok"] = "ok"


class JobError(Record):
    code: Literal["env_error", "diverged", "timeout", "out_of_memory", "crashed", "worker_lost", "internal"]
    message: str
    traceback: str | None = None


class Job(Record):
    id: str
    status: Status
    owner: str = DEFAULT_OWNER
    """The name of the token that submitted it."""
    pinned: bool = False
    """While it is, neither a request nor retention deletes it."""
    spec: Spec
    """Fully resolved: posting it again repeats the run."""
    request: dict[str, JsonValue] | None = None
    """The fields that were asked for. Null for a job that 0.1.0 stored."""
    attempts: int
    progress: Progress
    result: Result | None
    error: JobError | None
    queue_position: int | None = None
    """A queued job's place among those for its device, from 1, if the owners go on taking turns."""
    waiting_for: str | None = None
    """What a queued job lacks when no live worker can take it, or the outage that holds a running one up."""
    replay: Literal["queued", "running", "succeeded", "failed"] | None = None
    """The state of `replay.gif`, once asked for."""
    replay_error: str | None = None
    sweep_id: str | None
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None


class JobChanges(Section):
    """What is left out stays as it is."""

    name: Text | None = None
    tags: Tags | None = None
    """They replace the job's tags."""
    pinned: Switch | None = None


class Episode(Record):
    """One episode or, in a downsampled history, the means of a run of them that ends with `episode`."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    episode: int
    """Counts from 1."""
    step: int
    return_: float = Field(alias="return")
    length: float | int
    metrics: dict[str, float | None] = {}
    """The numbers in `info` at its last step."""


class Update(Record):
    """The fields of `reinforced.outcome.UpdateMetrics`."""

    update: int
    step: int
    episode: int
    loss: float
    entropy: float
    grad_norm: float
    value_loss: float | None
    mean_return: float | None
    seconds: float
    kl: float | None = None
    explained_variance: float | None = None
    score: float | None = None


class LogLine(Record):
    number: int
    """Counts from 1. A gap stands for lines that were dropped."""
    time: datetime
    source: Literal["environment", "service"]
    text: str


class Artifact(Record):
    name: str
    size: int
    sha256: str


class BundledFile(Record):
    path: str
    size: int


class Bundle(Record):
    """Code and its data, as a zip file."""

    sha256: str
    """Of the zip file. This is what a spec's `code` takes."""
    size: int
    files: list[BundledFile]


class Caller(Record):
    """Whose a token is, and what it may do."""

    name: str
    rights: list[Right]


class TokenRequest(Section):
    name: Annotated[str, AnyCase]
    """It owns the jobs that the token submits."""
    rights: Annotated[list[Annotated[Right, AnyCase]], Field(min_length=1, max_length=16)]
    """Any of them brings `read` along."""

    @field_validator("name")
    @classmethod
    def _plain(cls, name: str) -> str:
        if not re.fullmatch(r"[a-z0-9][a-z0-9_.@-]{0,63}", name):
            raise ValueError("should be up to 64 plain letters, digits and signs among . _ - @")
        return name


class Token(Caller):
    created_at: datetime


class NewToken(Token):
    token: str
    """Shown only this once."""


class Env(EnvInfo):
    available: bool
    """Whether a live worker has it."""


class Preset(Record):
    name: str
    description: str
    hyperparameters: Hyperparameters
    stop: Stop
    keep: Literal["best", "last"]
    evaluation: Evaluation


class Worker(Record):
    id: str
    devices: list[Literal["cpu", "cuda"]]
    cores: int
    envs: list[str]
    inspects: bool = False
    """Whether it has modules of environments."""
    job_id: str | None
    started_at: datetime
    last_seen_at: datetime


class Workers(Page[Worker]):
    queued: int
    running: int
    oldest_queued_seconds: float | None


class SweepRequest(Section):
    """One job for each combination of the grid's values and the seeds."""

    base: Spec
    grid: dict[Text, Annotated[list[JsonValue], Field(min_length=1)]] = {}
    """Values to try, by dotted spec path, such as `hyperparameters.learning_rate`."""
    seeds: Annotated[list[Seed], Field(min_length=1)]


class SweepSetting(Record):
    settings: dict[str, JsonValue]
    """The grid's values, by dotted spec path."""
    implied: dict[str, JsonValue] = {}
    """The other resolved values that differ between the sweep's groups, likewise."""


class SweepPlan(Record):
    """What a sweep would run."""

    jobs: int
    spec: Spec
    """The first group's, resolved. The others differ from it only in `settings` and `implied`."""
    groups: list[SweepSetting]


class SweepRun(Record):
    job_id: str
    seed: int
    status: Status
    score: float | None
    """The evaluation mean, of the sweep's `metric` or else the return. Only a run that succeeded has one."""
    steps_to_target: int | None


class SweepGroup(SweepSetting):
    """The runs that share one setting."""

    iqm: float | None
    """Interquartile mean of the runs' scores."""
    interval: tuple[float, float] | None
    """95% percentile bootstrap interval of `iqm`."""
    random: float | None = None
    """What random actions score on the same episodes."""
    metrics: dict[str, float] = {}
    """Each metric's evaluation mean, averaged over the runs."""
    reached_target: float | None
    """Share of the succeeded and failed runs that ever reached the target."""
    steps_to_target: float | None
    """Median steps that those runs took."""
    runs: list[SweepRun]


class SweepSummary(Record):
    id: str
    status: Status
    owner: str = DEFAULT_OWNER
    name: str
    env: str
    counts: dict[Status, int]
    """Jobs by status."""
    deleted_jobs: int = 0
    """Jobs that were deleted. They are in neither `counts` nor the ranking."""
    created_at: datetime


class Sweep(SweepSummary):
    request: dict[str, JsonValue]
    """As submitted."""
    metric: str | None = None
    """What the scores measure. Null for the return."""
    direction: Literal["maximize", "minimize"] = "maximize"
    groups: list[SweepGroup]
    """Best first. For the rank, a failed run counts as below any score."""
    best_job_id: str | None
    """The best-scoring job of the best group."""
    best_policy_url: str | None
    waiting_for: str | None = None
    """What some of its queued jobs lack, when no live worker can take them."""
