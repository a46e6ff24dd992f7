"""A bundle's `requirements.txt`: beside the worker's packages, and from wheels, so that no code runs."""

import hashlib
import json
import os
import re
import subprocess
import sys
import sysconfig
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from importlib.metadata import distributions
from pathlib import Path
from tempfile import TemporaryDirectory

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from reinforced.agent.errors import EnvError
from reinforced.agent.run.heartbeat import Heartbeat
from reinforced_worker.cache import Cache

_NAME = "requirements.txt"
_MAX_BYTES = 2**16
_MAX_SECONDS = 900
_SHOWN_CHARACTERS = 5000
_OUTPUT = "output.txt"
_PIP = "-m", "pip", "install", "--only-binary=:all:", "--no-input", "--progress-bar=off"
_QUIET = (
    "--no-warn-script-location",
    "--no-warn-conflicts",
    "--disable-pip-version-check",
    "--root-user-action=ignore",
)


def missing(folders: Sequence[Path]) -> list[str]:
    """What the first such file asks for, beyond what the worker has. Raises EnvError."""
    files = (
        file
        for folder in folders
        for file in folder.iterdir()
        if file.name.lower() == _NAME and file.is_file()
    )
    if not (file := next(files, None)):
        return []
    if file.stat().st_size > _MAX_BYTES:
        raise EnvError(f"{_NAME} is over the limit of {_MAX_BYTES:,} bytes")
    data = file.read_bytes()
    lines = (
        re.sub(r"(^|\s)#.*", "", line).strip()
        for line in data.decode(json.detect_encoding(data), "replace").splitlines()
    )
    asked = (each for number, line in enumerate(lines, 1) if line for each in _parsed(number, line))
    return sorted({str(each) for each in asked if _is_missing(each)})


def _parsed(number: int, line: str) -> list[Requirement]:
    """Empty if the line is for other machines."""
    with suppress(ValueError, KeyError, RecursionError):
        if not (found := Requirement(line)).url and not found.name.endswith((".whl", ".gz", ".zip")):
            return [found] if not found.marker or found.marker.evaluate() else []
    raise EnvError(
        f"line {number} of {_NAME}, {line[:200]!r}, should name a package, as in simpy>=4; "
        "options, addresses and paths are not allowed"
    )


def _is_missing(wanted: Requirement) -> bool:
    if not (ours := _ours().get(canonicalize_name(wanted.name))):
        return True
    if not wanted.specifier.contains(ours, prereleases=True):
        raise EnvError(
            f"{_NAME} asks for {wanted}, but the worker has {wanted.name} {ours}, which cannot be replaced; "
            "leave the version out, or allow that one"
        )
    return bool(wanted.extras)


@cache
def _ours() -> dict[str, str]:
    """Where there are two of a name, the one that is imported."""
    found = reversed(list(distributions()))
    return {canonicalize_name(each.name): each.version for each in found if each.name}


@contextmanager
def installed(
    wanted: Sequence[str], store: Cache, heartbeat: Heartbeat, say: Callable[[str], None]
) -> Iterator[Path]:
    """A prefix that holds them. `say` gets pip's output, also if that is from an earlier time."""
    key = hashlib.sha256(json.dumps([wanted, _ours(), sys.version], sort_keys=True).encode()).hexdigest()
    fresh = False

    def install(prefix: Path) -> None:
        nonlocal fresh
        fresh = True
        say(f"installing {_NAME}")
        _install(wanted, prefix, heartbeat, say)

    with store.entry("requirements", key, install, heartbeat) as prefix:
        if not fresh:
            output = (prefix / _OUTPUT).read_text("utf-8", "replace")
            say(f"{_NAME} has been installed on this worker:\n{output}")
        yield prefix


def libraries(prefix: Path) -> list[str]:
    paths = sysconfig.get_paths(
        sysconfig.get_preferred_scheme("prefix"), {"base": prefix, "platbase": prefix}
    )
    return sorted({paths["purelib"], paths["platlib"]})


def _install(wanted: Sequence[str], prefix: Path, heartbeat: Heartbeat, say: Callable[[str], None]) -> None:
    # pip's own variables and files say where the index is.
    variables = {
        name: value for name, value in os.environ.items() if not name.startswith(("REINFORCED_", "AWS_"))
    }
    deadline, log = time.monotonic() + _MAX_SECONDS, prefix / _OUTPUT
    with (
        TemporaryDirectory() as scratch,
        log.open("wb") as output,
        log.open(encoding="utf-8", errors="replace") as printed,
    ):
        # Held to these, pip takes each for satisfied and never uninstalls one.
        (pins := Path(scratch, "worker.txt")).write_text(
            "".join(f"{name}==={version}\n" for name, version in _ours().items())
        )
        command = [
            sys.executable,
            "-P",
            "-u",
            *_PIP,
            *_QUIET,
            f"--prefix={prefix}",
            f"--constraint={pins}",
            *wanted,
        ]
        with subprocess.Popen(
            command,
            cwd=scratch,
            env=variables | {"TMPDIR": scratch},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        ) as pip:
            try:
                while pip.poll() is None and time.monotonic() < deadline:
                    heartbeat()
                    time.sleep(0.05)
                    say(printed.read())
            finally:
                pip.kill()
        say(printed.read())
    if pip.returncode:
        cause = f"took over {_MAX_SECONDS} seconds" if time.monotonic() > deadline else "failed"
        raise EnvError(
            f"installing {_NAME} {cause}; each package needs a wheel, and must fit the worker's own",
            log.read_text("utf-8", "replace")[-_SHOWN_CHARACTERS:],
        )
