"""The first thing that a process forked from the warm parent does."""

import logging
import os
from contextlib import suppress
from pathlib import Path

from reinforced.agent.errors import EnvError, traceback_of
from reinforced.environments.code import Code
from reinforced.forks import name_process


def isolate(name: str, output: int | None = None) -> None:
    """What it prints goes to `output`, or nowhere."""
    name_process(name)
    # A group of its own, so that killing it takes along whatever an environment has started.
    os.setsid()
    # If memory runs out before the worker notices, Linux should kill this process and no other.
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    output = os.open(os.devnull, os.O_WRONLY) if output is None else output
    for standard in 1, 2:
        os.dup2(output, standard)
    os.close(output)


def load(code: Code) -> None:
    try:
        code.load()
    except (Exception, SystemExit) as error:
        message = f"the module {code.entry} could not be imported: {type(error).__name__}: {error}"
        raise EnvError(message, traceback_of(error)) from error
    logging.basicConfig(level=logging.INFO)  # unless the module has made its own choice
