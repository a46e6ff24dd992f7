"""The walls around code that was sent with a job."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from reinforced_worker.confinement import kernel, landlock, seccomp


@dataclass(frozen=True)
class Confinement:
    readable: Sequence[Path]
    writable: Sequence[Path]
    network: bool

    def apply(self) -> None:
        """To this process, which must have one thread. If any part fails, this raises."""
        if sys.platform == "linux":
            kernel.drop_privileges()
        if not self.network and seccomp.is_available():
            seccomp.deny_network()
        if landlock.version():
            landlock.restrict(self.readable, self.writable)


def shortcoming() -> str | None:
    """What this machine cannot keep sent code from."""
    if not landlock.version():
        return "this machine has no Landlock, so sent code can reach all of the worker's files"
    return None if seccomp.is_available() else "on this kind of CPU, sent code can use the network"
