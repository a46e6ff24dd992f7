"""A job's own code. Each source file is read once, and all of the job's processes run that copy."""

import hashlib
import importlib
import os
import pkgutil
import site
import sys
import sysconfig
from contextlib import suppress
from dataclasses import dataclass
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType
from typing import NamedTuple

_LIBRARIES = tuple({sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()})


class Source(NamedTuple):
    path: str
    sha256: str

    @property
    def is_current(self) -> bool:
        with suppress(OSError):
            return _digest(Path(self.path).read_bytes()) == self.sha256
        return False


def entries(setting: str) -> list[str]:
    """Of `REINFORCED_ENV_MODULES`."""
    return list(dict.fromkeys(filter(None, map(str.strip, setting.split(",")))))


def register(entry: str) -> None:
    """Import `module`, or call `module:function`."""
    if ":" in entry:
        pkgutil.resolve_name(entry)()
    else:
        importlib.import_module(entry)


@dataclass(frozen=True)
class Code:
    entry: str
    folder: Path  # empty at first

    def load(self) -> None:
        """For a process that is thrown away afterwards, since this changes how it imports."""
        package, usual = self.entry.partition(":")[0].partition(".")[0], SourceFileLoader.get_code

        def get_code(loader: SourceFileLoader, name: str) -> CodeType | None:
            top, installed = name.partition(".")[0], loader.path.startswith(_LIBRARIES)
            if top != package and (installed or top.partition("_")[0] == "reinforced"):
                return usual(loader, name)
            latest = loader.get_data(loader.path)
            source = self._pinned(name, loader.path, latest)
            # Cached bytecode passes for current after an edit of the same size within the same second.
            return (
                usual(loader, name)
                if installed and source == latest
                else loader.source_to_code(source, loader.path)
            )

        SourceFileLoader.get_code = get_code  # type: ignore[assignment]
        sys.path_importer_cache.clear()
        register(self.entry)

    def _pinned(self, name: str, path: str, source: bytes) -> bytes:
        """Whichever process comes first decides."""
        pin, draft = (
            self.folder / f"{name.replace(os.sep, '.')} {Path(path).name}.pin",
            self.folder / str(os.getpid()),
        )
        if not pin.exists():
            draft.write_bytes(os.fsencode(path) + b"\0" + source)
            with suppress(FileExistsError):
                pin.hardlink_to(draft)
            draft.unlink()
        return pin.read_bytes().partition(b"\0")[2]

    def sources(self) -> dict[str, Source]:
        """Those that have been imported so far, by names that are the same on every machine."""
        pins = {pin.stem: pin.read_bytes().partition(b"\0") for pin in self.folder.glob("*.pin")}
        return {name: Source(os.fsdecode(path), _digest(source)) for name, (path, _, source) in pins.items()}


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
