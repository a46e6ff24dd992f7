"""Objects as files. They are written in place: none counts until a row points to it."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile

from reinforced.settings import Settings
from reinforced.store import ARTIFACT_STORE, DiskFull, Unavailable, Unusable, disk

_FULL = errno.ENOSPC, errno.EDQUOT


class Folder:
    def __init__(self, settings: Settings) -> None:
        self._root = Path(settings.artifacts_url or settings.data_dir / "artifacts").expanduser()
        with self._usable():
            if settings.artifacts_url:  # a folder that the operator names may be shared on purpose
                self._root.mkdir(parents=True, exist_ok=True)
            else:
                settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
                self._root.mkdir(exist_ok=True)
                disk.make_private(self._root)

    def __str__(self) -> str:
        return str(self._root)

    def check(self) -> None:
        with self._usable():
            TemporaryFile(dir=self._root).close()

    def write(self, key: str, data: bytes) -> None:
        path = self._root / key
        with _reaching():
            if data:  # the marker is empty, and a full disk cannot be tidied without it
                disk.require_room_to_grow(ARTIFACT_STORE, self._root, len(data))
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(data)
            for each in path, path.parent, self._root:  # a row must not outlast its file in a power cut
                _sync(each)

    def read(self, key: str, piece_bytes: int) -> Iterator[bytes]:
        with _reaching(FileNotFoundError), (self._root / key).open("rb") as file:
            yield from iter(partial(file.read, piece_bytes), b"")

    def keys(self, folder: str) -> set[str]:
        with _reaching():
            self._root.stat()  # without the whole folder, nothing is known of one job's
            with suppress(FileNotFoundError):
                return {f"{folder}/{path.name}" for path in (self._root / folder).iterdir()}
        return set()

    def delete(self, key: str) -> None:
        path = self._root / key
        with _reaching():
            path.unlink(missing_ok=True)
        with suppress(OSError):  # it holds more
            path.parent.rmdir()

    @contextmanager
    def _usable(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if error.errno not in _FULL:  # then the service must start, for jobs to be deleted
                raise Unusable(f"cannot keep artifacts in {self._root}: {error.strerror}") from error


@contextmanager
def _reaching(*passing: type[OSError]) -> Iterator[None]:
    try:
        yield
    except passing:
        raise
    except OSError as error:
        raise (DiskFull if error.errno in _FULL else Unavailable)(ARTIFACT_STORE, error) from error


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
