"""Folders that are filled once and used by many jobs. Workers that share a data folder share these.

Whoever uses an entry holds a shared lock on it, which the system releases however the process ends.
"""

import fcntl
import os
import secrets
import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from reinforced.agent.run.heartbeat import Heartbeat

_PAUSE_SECONDS = 0.05


class Cache:
    def __init__(self, root: Path) -> None:
        self._root = root.resolve()

    @contextmanager
    def entry(
        self, kind: str, key: str, fill: Callable[[Path], None], heartbeat: Heartbeat
    ) -> Iterator[Path]:
        with self._held(kind, key) as folder:
            content, draft = folder / "content", folder / "draft"
            with (folder / "filling").open("w") as turn:
                while not (content.exists() or _lock(turn.fileno(), fcntl.LOCK_EX)):
                    heartbeat()
                    time.sleep(_PAUSE_SECONDS)
                if not content.exists():
                    _remove(draft)
                    draft.mkdir()
                    fill(draft)
                    _sync(draft)
                    draft.rename(content)
            os.utime(folder)
            yield content

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        key = secrets.token_hex(4)
        try:
            with self._held("scratch", key) as folder:
                yield folder
        finally:
            self.evict("scratch", [key])

    def keys(self, kind: str) -> list[str]:
        """The most lately used first."""
        used = {}
        for folder in (self._root / kind).glob("*"):
            with suppress(FileNotFoundError):
                used[folder.name] = folder.stat().st_mtime
        return sorted(used, key=used.__getitem__, reverse=True)

    def evict(self, kind: str, keys: Iterable[str]) -> None:
        """But for those that are in use."""
        for folder in (self._root / kind / key for key in keys):
            with suppress(OSError), _opened(folder) as opened:
                if _lock(opened, fcntl.LOCK_EX):
                    with suppress(FileNotFoundError):  # first, so that a part of it never passes for all
                        (folder / "content").rename(folder / secrets.token_hex(4))
                    _remove(folder)

    @contextmanager
    def _held(self, kind: str, key: str) -> Iterator[Path]:
        self._root.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder = self._root / kind / key
        while True:
            with ExitStack() as stack, suppress(FileNotFoundError):  # it was evicted just then
                folder.mkdir(parents=True, exist_ok=True)
                fcntl.flock(opened := stack.enter_context(_opened(folder)), fcntl.LOCK_SH)
                if os.path.samestat(os.fstat(opened), folder.stat()):
                    held = stack.pop_all()
                    break
        with held:
            yield folder


@contextmanager
def _opened(path: Path) -> Iterator[int]:
    opened = os.open(path, os.O_RDONLY)
    try:
        yield opened
    finally:
        os.close(opened)


def _lock(opened: int, kind: int) -> bool:
    with suppress(BlockingIOError):
        fcntl.flock(opened, kind | fcntl.LOCK_NB)
        return True
    return False


def _sync(folder: Path) -> None:
    """After a power cut, an entry must not be there with empty files."""
    for path in folder.rglob("*"):
        with _opened(path) as opened:
            os.fsync(opened)


def _remove(folder: Path) -> None:
    with suppress(RecursionError):
        shutil.rmtree(folder, ignore_errors=True)
