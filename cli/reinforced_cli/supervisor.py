"""Running the service's parts as child processes, and stopping them together."""

import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass

_STOP_SECONDS = 10
_TICK_SECONDS = 0.1
_RESTART_SECONDS = 1


class StartFailed(Exception):
    pass


@dataclass(frozen=True)
class Part:
    name: str
    module: str
    arguments: Sequence[str] = ()
    descriptors: Sequence[int] = ()

    @property
    def command(self) -> list[str]:
        # -P: a stray `queue.py` in the current folder must not shadow anything.
        return [sys.executable, "-P", "-m", self.module, *self.arguments]


def supervise(
    parts: Sequence[Part],
    environment: Mapping[str, str],
    is_ready: Callable[[], bool],
    on_ready: Callable[[], None],
    on_restart: Callable[[str], None],
) -> None:
    """Run until signalled. A part that exits is started again, unless they never all became ready."""
    signalled: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, lambda number, _: signalled.append(number))
    children: list[subprocess.Popen[bytes]] = []
    try:
        children.extend(_start(part, environment) for part in parts)
        ready = False
        while not signalled:
            for index, (part, child) in enumerate(zip(parts, children, strict=True)):
                if child.poll() is None:
                    continue
                if not ready:
                    raise StartFailed(f"{part.name} could not start (exit code {child.returncode})")
                on_restart(f"{part.name} exited with code {child.returncode}; starting it again")
                child.communicate()
                time.sleep(_RESTART_SECONDS)
                children[index] = _start(part, environment)
            if not ready and (ready := is_ready()):
                on_ready()
            time.sleep(_TICK_SECONDS)
    finally:
        _stop(children)


def _start(part: Part, environment: Mapping[str, str]) -> subprocess.Popen[bytes]:
    # In a session of its own it does not get the terminal's Ctrl-C. Its stdin closes if we are killed.
    return subprocess.Popen(
        [*part.command, "--supervised"],
        env=environment,
        stdin=subprocess.PIPE,
        pass_fds=part.descriptors,
        start_new_session=True,
    )


def _stop(children: Sequence[subprocess.Popen[bytes]]) -> None:
    deadline = time.monotonic() + _STOP_SECONDS
    with ExitStack() as reaper:
        for child in children:
            reaper.enter_context(child)
            reaper.callback(child.kill)
            child.terminate()
        while time.monotonic() < deadline and any(child.poll() is None for child in children):
            time.sleep(_TICK_SECONDS)
