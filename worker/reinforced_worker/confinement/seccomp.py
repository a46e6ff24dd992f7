"""Takes the network away, by a filter on system calls. See seccomp(2).

Landlock's own rules for TCP need Linux 6.7, and let Multipath TCP through.
"""

import ctypes
import errno
import platform
import socket
import struct
import sys

from reinforced_worker.confinement.kernel import call

# Each machine's number in linux/audit.h, and that of its `socket`.
_MACHINES = {"x86_64": (0xC000003E, 41), "aarch64": (0xC00000B7, 198)}
_IO_URING_SETUP = 425  # a ring can make sockets too
_X32_CALLS = 0x40000000
_SET_SECCOMP, _MODE_FILTER = 22, 2

_LOAD, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x15, 0x35, 0x06
_CALL, _MACHINE, _FIRST_ARGUMENT = 0, 4, 16
_ALLOW, _FAIL = 0x7FFF0000, 0x00050000 | errno.EACCES


def is_available() -> bool:
    return sys.platform == "linux" and platform.machine() in _MACHINES and sys.maxsize > 2**32


def deny_network() -> None:
    """Unix sockets stay, for a simulator that an environment starts, and for CUDA."""
    machine, socket_call = _MACHINES[platform.machine()]
    # A test gives how many lines to skip if it holds, and how many if not.
    program = [
        (_LOAD, 0, 0, _MACHINE),
        (_IF_EQUAL, 0, 7, machine),
        (_LOAD, 0, 0, _CALL),
        (_IF_AT_LEAST, 5, 0, _X32_CALLS),
        (_IF_EQUAL, 4, 0, _IO_URING_SETUP),
        (_IF_EQUAL, 0, 2, socket_call),
        (_LOAD, 0, 0, _FIRST_ARGUMENT),
        (_IF_EQUAL, 0, 1, socket.AF_UNIX),
        (_RETURN, 0, 0, _ALLOW),
        (_RETURN, 0, 0, _FAIL),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *line) for line in program))
    call("prctl", _SET_SECCOMP, _MODE_FILTER, struct.pack("HP", len(program), ctypes.addressof(code)), 0, 0)
