"""What a worker and the processes that it forks say to each other."""

import ctypes
from dataclasses import dataclass
from enum import IntEnum
from typing import Annotated, Literal

from pydantic import StringConstraints

from reinforced.environments.catalogue import EnvInfo
from reinforced.outcome import Progress, Record, Result
from reinforced.resources import JobError
from reinforced.spec import Spec
from reinforced.spec.validation import Fault
from reinforced_worker.channel import Blob

# These go into the store's keys.
PolicyFile = Annotated[str, StringConstraints(pattern=r"^policy\.(onnx|json|safetensors)$")]


class Order(IntEnum):
    TRAIN = 0
    PAUSE = 1
    """Stop when this update ends, with a checkpoint."""
    ABANDON = 2
    """Stop now, without one."""


class Signals(ctypes.Structure):
    """Shared memory, cheap enough to touch at every step of an environment."""

    _fields_ = (("order", ctypes.c_int), ("pulses", ctypes.c_uint))


@dataclass(frozen=True)
class Ready:
    devices: list[Literal["cpu", "cuda"]]
    envs: list[EnvInfo]


@dataclass(frozen=True)
class Assignment:
    spec: Spec
    checkpoint: bytes | None
    """The job's own, to resume from."""
    parent_checkpoint: bytes | None = None
    parent_policy: bytes | None = None
    """The `policy.safetensors` that `from_job` published."""


@dataclass(frozen=True)
class Rows:
    """Consecutive rows of a history, as the bytes of its series' dtype."""

    first: int
    data: Blob


@dataclass(frozen=True)
class Snapshot:
    """A run as it stands, with its history since the snapshot before. `progress` names the metrics."""

    progress: Progress
    episodes: Rows
    updates: Rows
    checkpoint: Blob | None
    artifacts: dict[PolicyFile, Blob]


@dataclass(frozen=True)
class Ending:
    """The last word on an assignment. With neither a result nor an error, the trainer stopped as ordered."""

    snapshot: Snapshot | None = None
    result: Result | None = None
    error: JobError | None = None


@dataclass(frozen=True)
class Edited(Ending):
    """The checkpoint was trained on other code than the job would run now."""


Report = Progress | Snapshot | Ending


@dataclass(frozen=True)
class Film:
    animation: Blob | None = None
    error: str = ""


class Finding(Record):
    """What a process that looked at a module or an environment says."""

    ids: list[str] = []
    env: EnvInfo | None = None
    faults: list[Fault] = []
