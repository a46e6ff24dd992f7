"""The files that a process has read, so that what it found can be kept until one of them changes."""

import json
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from reinforced.environments.code import LIBRARIES

Stamps = dict[str, list[int]]

_RECORD = "stamps"


def record(folder: Path) -> None:
    """For the rest of this process's life."""
    log, seen = os.open(folder / _RECORD, os.O_WRONLY | os.O_CREAT | os.O_APPEND), set[str]()
    ignored = (*LIBRARIES, str(folder), "/proc/", "/sys/", "/dev/")

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if (
            event == "open"
            and not isinstance(arguments[0], int)
            and not arguments[2] & (os.O_WRONLY | os.O_RDWR)
        ):
            path = str(Path(os.fsdecode(arguments[0])).absolute())
            if path not in seen and not path.startswith(ignored):
                seen.add(path)
                os.write(log, json.dumps([path, _stamp(path)]).encode() + b"\n")

    sys.addaudithook(hook)


def recorded(folder: Path) -> Stamps:
    with suppress(FileNotFoundError):
        return dict(map(json.loads, (folder / _RECORD).read_bytes().splitlines()))
    return {}


def hold(stamps: Stamps) -> bool:
    return all(_stamp(path) == stamp for path, stamp in stamps.items())


def _stamp(path: str) -> list[int]:
    with suppress(OSError, ValueError):
        stat = Path(path).stat()
        return [stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns]
    return []
