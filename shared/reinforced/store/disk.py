"""Files on this machine's disk: keeping them private, and keeping room to work when the disk fills up.

SQLite must write in order to delete. So whatever makes the service grow stops short of the disk's end, and
in case something else takes the rest, a reserve file is given up.
"""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from reinforced.store import DiskFull

RESERVE_BYTES = 16 * 2**20
_HEADROOM_BYTES = 2 * RESERVE_BYTES  # so that growth cannot take what giving up the reserve has freed


def free_bytes(folder: Path) -> int:
    return shutil.disk_usage(folder).free


def require_room(what: str, folder: Path, size: int) -> None:
    if (free := free_bytes(folder)) < size:
        raise DiskFull(what, f"{folder} has {free / 2**20:.1f} MB free, and needs {size / 2**20:.1f}")


def require_room_to_grow(what: str, folder: Path, size: int = 0) -> None:
    require_room(what, folder, size + _HEADROOM_BYTES)


class Reserve:
    def __init__(self, path: Path) -> None:
        self._path = path

    def lay_in(self) -> None:
        held = self._path.stat().st_size if self._path.exists() else 0
        if held < RESERVE_BYTES and free_bytes(self._path.parent) > _HEADROOM_BYTES + RESERVE_BYTES:
            self._path.touch(0o600)
            self._path.write_bytes(os.urandom(RESERVE_BYTES))  # a file system may compress zeros away

    def give_up_if_needed(self) -> None:
        with suppress(OSError):  # it is gone already, or SQLite is about to say what is wrong
            if free_bytes(self._path.parent) < RESERVE_BYTES:
                self._path.unlink()


def make_private(path: Path) -> None:
    """For what we put in the data folder. The folder itself may be a home or `/tmp`, and keeps its mode."""
    with suppress(FileNotFoundError, PermissionError):  # only its owner may change it
        path.chmod(path.stat().st_mode & 0o700)
