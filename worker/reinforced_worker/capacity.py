"""How much of the machine a worker may use. A container sees all of it, but its cgroup allows less."""

import os
from contextlib import suppress
from pathlib import Path

import psutil

from reinforced.settings import Settings

CGROUP = Path("/sys/fs/cgroup")
_JOB_SHARE = 0.8


def cores(cgroup: Path = CGROUP) -> int:
    visible = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    version_2 = _numbers(cgroup / "cpu.max")
    version_1 = _numbers(cgroup / "cpu/cpu.cfs_quota_us") + _numbers(cgroup / "cpu/cpu.cfs_period_us")
    match version_2 or version_1:
        case [quota, period]:
            return max(1, min(visible, quota // period))
    return visible


def memory(cgroup: Path = CGROUP) -> int:
    limits = _numbers(cgroup / "memory.max") + _numbers(cgroup / "memory/memory.limit_in_bytes")
    return min([psutil.virtual_memory().total, *limits])


def job_memory(settings: Settings) -> int:
    return settings.max_memory_mb * 2**20 if settings.max_memory_mb else int(memory() * _JOB_SHARE)


def shared(settings: Settings, slots: int, slot: int = 0) -> Settings:
    """The settings of one of several workers that share this machine."""
    share = {
        "cores": settings.cores or max(1, cores() // slots),
        "gpu": slot if settings.gpu is None else settings.gpu,
        "max_memory_mb": settings.max_memory_mb or job_memory(settings) // slots // 2**20,
    }
    return settings.model_copy(update=share)


def _numbers(path: Path) -> list[int]:
    """No limit is spelt `max` or -1."""
    with suppress(OSError):
        return [int(word) for word in path.read_text().split() if word.isdigit()]
    return []
