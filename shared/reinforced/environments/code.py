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

from reinforced.agent.errors import importing

Version = list[list[str]]  # modules' names and digests

CACHE_VARIABLE = "COMPILED_ENV_CACHE"  # the folder for what is compiled from it
LIBRARIES = tuple({sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()})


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
            top, installed = name.partition(".")[0], loader.path.startswith(LIBRARIES)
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
        with importing(self.entry):
            register(self.entry)

    def _pinned(self, name: str, path: str, source: bytes) -> bytes:
        """Whichever process comes first decides."""
        pin, draft = self.folder / f"{_digest(os.fsencode(path))}.pin", self.folder / str(os.getpid())
        if not pin.exists():
            draft.write_bytes(os.fsencode(name) + b"\0" + source)
            with suppress(FileExistsError):
                pin.hardlink_to(draft)
            draft.unlink()
        return pin.read_bytes().partition(b"\0")[2]

    def version(self) -> Version:
        """Of what has been imported so far. It holds no path, since those differ between machines."""
        pins = (pin.read_bytes().partition(b"\0") for pin in self.folder.glob("*.pin"))
        return sorted([os.fsdecode(name), _digest(source)] for name, _, source in pins)


def are_mixed(earlier: Version, later: Version) -> bool:
    """Whether each has a source for some module that the other lacks."""
    gone = {name for name, digest in earlier if [name, digest] not in later}
    return any(name in gone for name, digest in later if [name, digest] not in earlier)


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
