"""What sent code may have of the worker's files and variables. Whatever is not listed here, it has not."""

import os
import re
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import sqlalchemy as sa

from reinforced.settings import Settings, entries

_SYSTEM = "usr", "lib", "lib32", "lib64", "bin", "sbin", "proc", "sys", "nix/store"
# Not all of /etc, where operators keep passwords.
_OF_ETC = (
    *(
        "ld.so.cache",
        "localtime",
        "timezone",
        "os-release",
        "mime.types",
        "passwd",
        "group",
        "fonts",
        "glvnd",
    ),
    *("nsswitch.conf", "hosts", "resolv.conf", "gai.conf", "services", "ssl/certs", "pki/ca-trust", "OpenCL"),
)
_DEVICES = "null", "zero", "full", "random", "urandom", "nvidia*", "dxg"

# Those that Python and the numerical libraries read as they load.
_HARMLESS = re.compile(
    r"(PATH|HOME|TMPDIR|XDG_CACHE_HOME|LANG|TZ|PYTHON.*|"
    r"(LC|LD|DYLD|GLIBC|MALLOC|OBJC|OMP|KMP|MKL|OPENBLAS|NPY|NUMBA|ATEN|TORCH|PYTORCH|ORT|CUDA|NVIDIA|MUJOCO)_.*)"
)
_SECRETIVE = re.compile("KEY|TOKEN|SECRET|PASSW|CREDENTIAL")


def harmless_variables() -> dict[str, str]:
    return {
        name: value
        for name, value in os.environ.items()
        if _HARMLESS.fullmatch(name) and not _SECRETIVE.search(name)
    }


def variables(settings: Settings) -> dict[str, str]:
    granted = {name: os.environ[name] for name in entries(settings.code_variables) if name in os.environ}
    return harmless_variables() | granted


def readable(settings: Settings) -> list[Path]:
    system = [*(Path("/", name) for name in _SYSTEM), *(Path("/etc", name) for name in _OF_ETC)]
    libraries = filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep))
    granted = (Path(name).expanduser() for name in entries(settings.code_paths))
    roots = {root.resolve() for root in (*system, *_pythons_own(), *map(Path, libraries), *granted)}
    private = [*_private(settings), *(root / ".env" for root in roots if os.path.lexists(root / ".env"))]
    return [path for root in sorted(roots) for path in _around(root, private)]


def devices() -> list[Path]:
    found = [path for pattern in _DEVICES for path in Path("/dev").glob(pattern)]
    # CUDA names its threads as it starts, and gives up if it cannot.
    return [*found, Path("/proc/self/task")] if Path("/dev/nvidiactl").exists() else found


def _pythons_own() -> Iterator[Path]:
    """Not the operator's modules, which PYTHONPATH leads to."""
    named = {Path(name).resolve() for name in os.environ.get("PYTHONPATH", "").split(os.pathsep)}
    yield from map(Path, {sys.prefix, sys.base_prefix})
    for folder in (Path(name).resolve() for name in sys.path):
        if folder not in named or any(folder.glob("*.dist-info")):
            yield folder
    for package in "reinforced", "reinforced_worker":
        yield from map(Path, sys.modules[package].__path__)


def _private(settings: Settings) -> list[Path]:
    paths = [settings.data_dir, Path(tempfile.gettempdir()), Path("~").expanduser(), Path(".env")]
    if settings.artifacts_url and not settings.bucket_url:
        paths.append(Path(settings.artifacts_url).expanduser())
    if settings.database_url and (url := sa.make_url(settings.database_url)).get_backend_name() == "sqlite":
        paths.append(Path(url.database or "").parent)
    return [path.resolve() for path in paths if path.exists() or path == settings.data_dir]


def _around(path: Path, private: Sequence[Path]) -> Iterator[Path]:
    """Landlock can only grant, so a folder that holds something private is granted by its other parts."""
    if not any(each.is_relative_to(path) for each in private):
        yield path
    elif path not in private:
        with suppress(OSError):
            for part in sorted(path.iterdir()):
                yield from () if part.is_symlink() else _around(part, private)
