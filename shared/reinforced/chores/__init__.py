"""The threads that keep house in a service process."""

import os
import signal
import sys
import threading
from collections.abc import Callable
from functools import wraps

import structlog

from reinforced.store import Unavailable

log = structlog.get_logger(__name__)


def every(seconds: float, chore: Callable[[], object], until: threading.Event) -> threading.Thread:
    """Do a chore every so often, in a thread that outlives any failure of it."""

    def repeat() -> None:
        outage = False
        while not until.wait(seconds):
            try:
                chore()
                outage = False
            except Unavailable as error:
                if not outage:
                    log.warning("chore postponed", chore=chore.__qualname__, cause=str(error))
                outage = True
            except Exception:
                log.exception("chore failed", chore=chore.__qualname__)

    thread = threading.Thread(target=repeat, name=chore.__qualname__, daemon=True)
    thread.start()
    return thread


def once(chore: Callable[[], object]) -> None:
    """Do a chore in the background, trying again until it succeeds."""
    done = threading.Event()

    @wraps(chore)
    def attempt() -> None:
        chore()
        done.set()

    every(0.25, attempt, until=done)


def stop_with_supervisor() -> None:
    """Shut down when standard input closes, as it does however the supervisor dies."""

    def watch() -> None:
        os.read(sys.stdin.fileno(), 1)
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=watch, name="lifeline", daemon=True).start()
