"""One question to a process that is thrown away afterwards, within limits of time and memory."""

import os
import time
from dataclasses import dataclass
from tempfile import TemporaryFile
from typing import Any, Generic, TypeVar

import psutil

from reinforced.forks import Child, ending
from reinforced_worker import capacity, memory
from reinforced_worker.channel import Garbled, Inbox
from reinforced_worker.context import Context
from reinforced_worker.parent import WarmParent
from reinforced_worker.workspace import Workspace

T = TypeVar("T")

_TICK_SECONDS = 0.1
_SHOWN_BYTES = 4000


@dataclass(frozen=True)
class Outcome(Generic[T]):
    answer: T | str
    """Or else how it went wrong, as the end of a sentence."""
    printed: str


class Errands:
    def __init__(self, context: Context, parent: WarmParent) -> None:
        self._context, self._parent = context, parent

    def run(
        self, function: str, kind: type[T], seconds: float, workspace: Workspace, *arguments: Any
    ) -> Outcome[T]:
        """Raises Stopping."""
        # A file without a name, since the code could put a link to any other in the place of a named one.
        with TemporaryFile("a+b") as output:
            child = self._parent.fork(
                f"reinforced_worker.{function}", workspace, *arguments, files=[output.fileno()]
            )
            try:
                answer = self._await(child, kind, seconds)
            finally:
                child.kill()
            start = max(os.fstat(output.fileno()).st_size - _SHOWN_BYTES, 0)
            return Outcome(answer, os.pread(output.fileno(), _SHOWN_BYTES, start).decode(errors="replace"))

    def _await(self, child: Child, kind: type[T], seconds: float) -> T | str:
        limit, deadline = capacity.job_memory(self._context.settings), time.monotonic() + seconds
        inbox, answer = Inbox(child.connection, kind), None
        try:
            while answer is None:
                self._context.heartbeat()
                if time.monotonic() > deadline:
                    return f"took over {seconds:g} seconds"
                if child.connection.poll(_TICK_SECONDS):
                    answer = inbox.read()
                elif child.exit_code() is not None and not child.connection.poll():
                    raise EOFError
                elif memory.of_family(psutil.Process(child.pid), exact_above=limit) > limit:
                    return f"took more memory than the limit of {limit >> 20:,} MB"
        except Garbled:
            return "wrote something to the worker that is no answer"
        except (EOFError, OSError, psutil.NoSuchProcess):
            return f"ended its process ({ending(child.exit_code(patience=1) or 0)})"
        found: T = answer
        return found
