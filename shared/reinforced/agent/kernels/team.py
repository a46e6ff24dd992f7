"""Threads that share a kernel's work. It comes in parts that do not depend on the number of threads.

Each thread begins with a run of parts of its own, whose data its cache is likely to hold. Then it takes
what is left of the others', so one that is late or slow holds nobody up.
"""

import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import intrinsic

from reinforced.agent.kernels.jit import Array, kernel, portable

_LINGER = 2000  # times that an idle thread yields before it sleeps. Waking it takes as long as a small part

_yield = types.ExternalFunction("sched_yield", types.int32())


class Ticket(NamedTuple):
    """A thread's claim on one piece of work."""

    counters: Array  # [threads + 1, a cache line]: the parts taken of each thread's run, and the parts done
    parts: int
    thread: int


Work = Callable[[Ticket], None]  # calls a kernel that loops over `take` and `take_next`
_Errand = tuple[Work, Ticket, Array]  # with the counters of the next


class Team:
    def __init__(self, cores: int = 1) -> None:
        self.cores, self._inboxes = cores, list[SimpleQueue[_Errand | None]]()
        self._next = _counters(cores)

    def run(self, parts: int, work: Work) -> None:
        if parts == 1 or self.cores == 1:
            work(alone(parts))
            return
        threads = min(self.cores, parts)
        while len(self._inboxes) < threads - 1:
            self._inboxes.append(inbox := SimpleQueue[_Errand | None]())
            threading.Thread(target=_help, args=[inbox], name="team", daemon=True).start()
        counters, self._next = self._next[: threads + 1], _counters(self.cores)
        for thread in range(1, threads):
            self._inboxes[thread - 1].put((work, Ticket(counters, parts, thread), self._next))
        work(Ticket(counters, parts, 0))
        _await(counters, parts)

    def close(self) -> None:
        while self._inboxes:
            self._inboxes.pop().put(None)


def alone(parts: int = 1) -> Ticket:
    return Ticket(_counters(1), parts, 0)


def _counters(threads: int) -> Array:
    return np.zeros((threads + 1, 8), np.int64)


def _help(inbox: SimpleQueue[_Errand | None]) -> None:
    while errand := inbox.get():
        work, ticket, following = errand
        if ticket.counters[-1, 0] < ticket.parts:
            work(ticket)
        _linger(following)


@intrinsic
def _add(_: Any, counter: Any, amount: Any) -> Any:
    """To counter[0], atomically. Gives the number that was there."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = context.make_array(counter)(context, builder, arguments[0]).data
        return builder.atomic_rmw("add", address, arguments[1], "acq_rel")

    return types.int64(counter, types.int64), generate


@portable
def take(ticket: Ticket) -> int:
    """The next part, or -1."""
    threads = len(ticket.counters) - 1
    for other in range(ticket.thread, ticket.thread + threads):
        run = other % threads
        part: int = ticket.parts * run // threads + _add(ticket.counters[run], 1)
        if part < ticket.parts * (run + 1) // threads:
            return part
    return -1


@portable
def take_next(ticket: Ticket) -> int:
    """For when a part is done."""
    _add(ticket.counters[-1], 1)
    return take(ticket)


@portable
def share(ticket: Ticket, part: int, rows: int) -> tuple[int, int]:
    """A part's first row, and the next part's."""
    return rows * part // ticket.parts, rows * (part + 1) // ticket.parts


@kernel
def _await(counters: Array, parts: int) -> None:
    while _add(counters[-1], 0) < parts:
        _yield()


@kernel
def _linger(counters: Array) -> None:
    """Until the main thread takes a part, by when it has let go of Python's lock."""
    for _ in range(_LINGER):
        if _add(counters[0], 0):
            return
        _yield()


def load_kernels() -> None:
    _await(_counters(1), 0)
    _linger(_counters(1) + 1)
