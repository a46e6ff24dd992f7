"""The calls to Linux that Python has no name for."""

import ctypes
import os
import struct

_NO_NEW_PRIVS = 38
_CAPABILITY_VERSION_3 = 0x20080522

_libc = ctypes.CDLL(None, use_errno=True)


def call(function: str, *arguments: int | bytes | None) -> int:
    """Bytes are passed by address."""
    result: int = getattr(_libc, function)(
        *(ctypes.c_long(each) if isinstance(each, int) else each for each in arguments)
    )
    if result < 0:
        raise OSError(number := ctypes.get_errno(), f"{function}: {os.strerror(number)}")
    return result


def drop_privileges() -> None:
    """For good. With root's capabilities, a process could read another's variables in spite of Landlock."""
    call("prctl", _NO_NEW_PRIVS, 1, 0, 0, 0)
    call("capset", struct.pack("Ii", _CAPABILITY_VERSION_3, 0), bytes(24))
