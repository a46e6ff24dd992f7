"""What a process that is forked from the warm parent starts with."""

import logging
import os
import tempfile
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from reinforced.bundles.importing import BundledCode
from reinforced.environments.code import Code
from reinforced.forks import name_process
from reinforced_worker.confinement import Confinement


def _without_settings() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if not name.startswith("REINFORCED_")}


@dataclass(frozen=True)
class Workspace:
    """By default, for Gymnasium's own environments."""

    code: Code | BundledCode | None = None
    variables: dict[str, str] = field(default_factory=_without_settings, repr=False)
    confinement: Confinement | None = None

    def enter(self, name: str, output: int) -> None:
        """The process's first act. What it prints goes to `output`."""
        name_process(name)
        # A group of its own, so that killing it takes along whatever an environment has started.
        os.setsid()
        # If memory runs out before the worker notices, Linux should kill this process and no other.
        with suppress(OSError):
            Path("/proc/self/oom_score_adj").write_text("1000")
        for standard in 1, 2:
            os.dup2(output, standard)
        os.close(output)
        os.environ.update(self.variables)
        tempfile.tempdir = None  # so that it is looked up again
        if self.confinement:
            self.confinement.apply()

    def load(self) -> None:
        """Raises EnvError."""
        if self.code:
            self.code.load()
            logging.basicConfig(level=logging.INFO)  # unless the module has made its own choice
