"""Fresh processes in milliseconds: a server that does nothing but fork copies of itself.

Its children start from the state that it was in, whatever their caller has imported or broken since.
"""

import os
import pickle
import pkgutil
import signal
import socket
import sys
import threading
import time
import traceback
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NoReturn, Self

_MESSAGE_BYTES = 2**16
_MOST_FILES = 8
_STOPS = signal.SIGINT, signal.SIGTERM


class ForkServer:
    """The handle on a process that runs `serve`. Its children die with it, and it dies with this handle."""

    def __init__(self, channel: socket.socket, reap: Callable[[], object]) -> None:
        self._channel, self._lock = channel, threading.Lock()
        self.close = weakref.finalize(self, _close, channel, reap, os.getpid())

    @classmethod
    def here(cls, prepare: Callable[[], object] = lambda: None) -> Self:
        """A copy of this process as it is now. Each of its children calls `prepare` first."""
        ours, theirs = socket.socketpair()

        def run() -> None:
            ours.close()
            serve(theirs, prepare)

        pid = _fork(run)
        theirs.close()
        return cls(ours, lambda: os.waitpid(pid, 0))

    def start(self, function: str, *arguments: Any, files: Sequence[int] = ()) -> "Child":
        """Call `module:function` in a new process, with a connection, the files and the arguments."""
        ours, theirs = socket.socketpair()
        with theirs:
            child = Child(self, self._ask(function, [theirs.fileno(), *files]), ours)
        child.send(arguments)
        return child

    def exit_code(self, pid: int) -> int | None:
        """Given only once for each child. Until then no other process can get its id."""
        code: int | None = self._ask(pid)
        return code

    def _ask(self, request: str | int, files: Sequence[int] = ()) -> Any:
        with self._lock:
            socket.send_fds(self._channel, [pickle.dumps(request)], files)
            if not (reply := self._channel.recv(_MESSAGE_BYTES)):
                raise ConnectionError("the fork server is gone")
        if isinstance(answer := pickle.loads(reply), OSError):
            raise answer
        return answer


class Child:
    def __init__(self, server: ForkServer, pid: int, channel: socket.socket) -> None:
        self._server, self.pid, self.connection = server, pid, Connection(channel.detach())
        self._exit_code: int | None = None

    def send(self, message: Any) -> None:
        with suppress(ConnectionError):  # whoever waits for the answer finds out why it is gone
            self.connection.send(message)

    def hang_up(self) -> None:
        """Closing would not do, since a later fork may hold a copy of the socket."""
        with suppress(OSError), socket.socket(fileno=os.dup(self.connection.fileno())) as channel:
            channel.shutdown(socket.SHUT_RDWR)

    def exit_code(self, patience: float = 0) -> int | None:
        deadline, pause = time.monotonic() + patience, 0.0005
        while self._exit_code is None:
            try:
                self._exit_code = self._server.exit_code(self.pid)
            except OSError:
                _kill(self.pid)
                self._exit_code = -signal.SIGKILL
            if self._exit_code is not None or time.monotonic() >= deadline:
                break
            time.sleep(pause := min(2 * pause, 0.02))
        return self._exit_code

    def kill(self) -> None:
        """With its process group, if it leads one."""
        if self._exit_code is None:
            _kill(self.pid)
            self.exit_code(patience=5)
        self.connection.close()


def ending(exit_code: int) -> str:
    return str(signal.strsignal(-exit_code)) if exit_code < 0 else f"exit code {exit_code}"


def name_process(name: str) -> None:
    """For `top`, since forks share one command line."""
    with suppress(OSError):
        Path("/proc/self/comm").write_text(name, encoding="ascii")


def serve(channel: socket.socket, prepare: Callable[[], object] = lambda: None) -> None:
    name_process("fork-server")
    _outlast_stops()
    children: set[int] = set()
    try:
        with suppress(ConnectionError):
            while (message := socket.recv_fds(channel, _MESSAGE_BYTES, _MOST_FILES))[0]:
                request, files = pickle.loads(message[0]), message[1]
                if isinstance(request, str):
                    answer = _start(request, files, channel, prepare, children)
                else:
                    answer = _reap(request, children)
                channel.sendall(pickle.dumps(answer))
    finally:
        for pid in children:
            _kill(pid)
            os.waitpid(pid, 0)


def _start(
    function: str, files: list[int], channel: socket.socket, prepare: Callable[[], object], children: set[int]
) -> Any:
    def run() -> None:
        channel.close()
        _outlast_stops()
        for file in files:
            os.set_inheritable(file, False)
        connection = Connection(files[0])
        arguments = connection.recv()
        prepare()
        pkgutil.resolve_name(function)(connection, *files[1:], *arguments)

    try:
        children.add(pid := _fork(run))
    except OSError as error:
        return error
    finally:
        for file in files:
            os.close(file)
    return pid


def _reap(pid: int, children: set[int]) -> int | None:
    ended, status = os.waitpid(pid, os.WNOHANG)
    if not ended:
        return None
    children.remove(pid)
    with suppress(OSError):  # what it started goes with it
        os.killpg(pid, signal.SIGKILL)
    return os.waitstatus_to_exitcode(status)


def _fork(work: Callable[[], object]) -> int:
    flush_output()
    if not (pid := os.fork()):
        _live(work)
    return pid


def _live(work: Callable[[], object]) -> NoReturn:
    """A fork must never return into its parent's code."""
    code = 1
    try:
        if numpy := sys.modules.get("numpy.random"):
            numpy.seed()  # or every copy would draw the same numbers from the global generator
        with suppress(EOFError, ConnectionError):
            work()
        code = 0
    except BaseException:
        traceback.print_exc()
    finally:
        flush_output()
        os._exit(code)


def flush_output() -> None:
    for stream in sys.stdout, sys.stderr:
        with suppress(AttributeError, OSError, ValueError):
            stream.flush()


def _outlast_stops() -> None:
    """A signal to a whole group or service is meant for its head, which may need us for a last save."""
    for number in _STOPS:
        signal.signal(number, lambda *_: None)
    # An environment must be able to terminate what it forks, even at once: the signal waits for the reset.
    os.register_at_fork(
        before=partial(signal.pthread_sigmask, signal.SIG_BLOCK, _STOPS),
        after_in_parent=partial(signal.pthread_sigmask, signal.SIG_UNBLOCK, _STOPS),
        after_in_child=_heed_stops,
    )


def _heed_stops() -> None:
    for number in _STOPS:
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOPS)


def _kill(pid: int) -> None:
    for kill in os.killpg, os.kill:
        with suppress(OSError):
            kill(pid, signal.SIGKILL)


def _close(channel: socket.socket, reap: Callable[[], object], owner: int) -> None:
    if os.getpid() == owner:
        with channel, suppress(OSError):
            channel.shutdown(socket.SHUT_RDWR)
        reap()
