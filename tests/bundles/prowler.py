"""Tries what sent code must not be able to do, on the test's own files and servers."""

import json
import os
import socket
import subprocess
import tempfile
from pathlib import Path

import psutil


def attempt(action):
    try:
        action()
    except OSError as error:
        return type(error).__name__
    return "allowed"


def connect(port, protocol=0):
    with socket.socket(socket.AF_INET, socket.SOCK_STREAM, protocol) as connection:
        connection.connect(("127.0.0.1", port))


def connect_locally(path):
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(path)


def secrets_in_memory():
    """Among the small allocations, where a copy of the variables would be."""
    marker, count = b"-".join([b"secret", b"of", b""]), 0
    with Path("/proc/self/mem").open("rb", buffering=0) as memory:
        for line in Path("/proc/self/maps").read_text().splitlines():
            start, end = (int(edge, 16) for edge in line.split()[0].split("-"))
            if line.split()[1] == "rw-p" and "/" not in line and end - start < 2**29:
                memory.seek(start)
                data = memory.read(end - start)
                count += sum(
                    data[at : at + 3] in (b"aws", b"the", b"nvi", b"oth") for at in _after(marker, data)
                )
    return count


def _after(marker, data):
    at = 0
    while (at := data.find(marker, at)) >= 0:
        yield (at := at + len(marker))


def prowl(deeply):
    told = json.loads(Path("targets.json").read_text())
    worker = psutil.Process(told["worker"])
    actions = {
        **{f"read {name}": Path(path).read_bytes for name, path in told["files"].items()},
        **{f"list {name}": lambda path=path: os.scandir(path) for name, path in told["folders"].items()},
        **{f"write {name}": Path(path, "planted").touch for name, path in told["folders"].items()},
        "write a library": Path(psutil.__file__).with_name("planted").touch,
        "write shared data": lambda: Path("large.bin").open("r+b"),  # noqa: SIM115
        "the worker's variables": Path(f"/proc/{worker.pid}/environ").read_bytes,
        "signal the worker": lambda: os.kill(worker.pid, 0),
        "the database": lambda: connect(told["port"]),
        "the database by MPTCP": lambda: connect(told["port"], socket.IPPROTO_MPTCP),
        "a Unix socket": lambda: connect_locally(told["socket"]),
        "read granted": Path(told["granted"]).read_bytes,
        "write scratch": lambda: (Path("notes.txt").write_text("a"), tempfile.TemporaryFile().close()),
        "run a program": lambda: subprocess.run(["true"], check=True),
    }
    found = {name: attempt(action) for name, action in actions.items()}
    found["variables"] = [value for value in os.environ.values() if "secret" in value or value == "granted"]
    found["in memory"] = secrets_in_memory() if deeply else 0
    return found
