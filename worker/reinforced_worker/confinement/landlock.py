"""Landlock, by which a process gives up files, and its power over other processes. See landlock(7)."""

import os
import stat
import struct
import sys
from collections.abc import Iterable
from pathlib import Path

from reinforced_worker.confinement.kernel import call

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446  # on every architecture
_ASK_VERSION = _PATH_BENEATH = 1

_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR, _TRUNCATE, _IOCTL_DEV = (
    1 << bit for bit in (0, 1, 2, 3, 14, 15)
)
_READ = _EXECUTE | _READ_FILE | _READ_DIR
_OF_FILES = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE | _IOCTL_DEV
# How many rights there are, from each version on. The last is to connect to another's Unix socket.
_RIGHTS = {1: 13, 2: 14, 3: 15, 5: 16, 9: 17}
_SCOPES_VERSION, _SOCKETS_AND_SIGNALS = 6, 0b11


def version() -> int:
    """0 where there is no Landlock."""
    try:
        return call("syscall", _CREATE_RULESET, None, 0, _ASK_VERSION) if sys.platform == "linux" else 0
    except OSError:
        return 0


def restrict(readable: Iterable[Path], writable: Iterable[Path]) -> None:
    """It holds for this thread, and for whatever that starts."""
    known = version()
    every_right = (1 << max(count for since, count in _RIGHTS.items() if since <= known)) - 1
    handled = struct.pack("QQQ", every_right, 0, _SOCKETS_AND_SIGNALS if known >= _SCOPES_VERSION else 0)
    ruleset = call("syscall", _CREATE_RULESET, handled, len(handled), 0)
    for paths, rights in (readable, _READ), (writable, every_right):
        for path in paths:
            _allow(ruleset, path, rights)
    call("syscall", _RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def _allow(ruleset: int, path: Path, rights: int) -> None:
    try:
        opened = os.open(path, os.O_PATH)
    except OSError:
        return  # then it is out of reach anyway
    rights &= rights if stat.S_ISDIR(os.fstat(opened).st_mode) else _OF_FILES
    call("syscall", _ADD_RULE, ruleset, _PATH_BENEATH, struct.pack("=Qi", rights, opened), 0)
    os.close(opened)
