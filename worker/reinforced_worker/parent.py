"""The worker's handle on its warm parent, which never runs an environment of the user's."""

import select
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from reinforced.forks import Child, ForkServer, ending
from reinforced_worker.confinement.reach import harmless_variables
from reinforced_worker.context import Stopping

# Otherwise glibc hands each update's temporaries back to Linux, and pays page faults for the next.
_ALLOCATOR = {"MALLOC_MMAP_THRESHOLD_": str(2**23), "MALLOC_TRIM_THRESHOLD_": str(2**25)}


class Died(Exception):
    def __init__(self, exit_code: int) -> None:
        super().__init__(ending(exit_code))
        self.killed = exit_code == -signal.SIGKILL


class WarmParent:
    def __init__(self, stopping: threading.Event) -> None:
        self._stopping, self._lock = stopping, threading.Lock()
        self._server: ForkServer | None = None

    def fork(self, function: str, *arguments: Any, files: Sequence[int] = ()) -> Child:
        """It is started at the first call, and again if it has died."""
        with self._lock:
            if self._server:
                with suppress(ConnectionError):
                    return self._server.start(function, *arguments, files=files)
                self._server.close()
            self._server = self._start()
            return self._server.start(function, *arguments, files=files)

    def _start(self) -> ForkServer:
        ours, theirs = socket.socketpair()
        with theirs:
            # -u reaches what C code prints too.
            command = [sys.executable, "-P", "-u", "-m", "reinforced_worker.warm", str(theirs.fileno())]
            # Every fork gets its memory, so that must never have held a secret.
            process = subprocess.Popen(
                command,
                env=_ALLOCATOR | harmless_variables(),
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        server = ForkServer(ours, process.wait)
        while not select.select([ours], [], [], 0.1)[0]:
            if self._stopping.is_set():
                process.kill()
                raise Stopping
        if not ours.recv(1):
            raise Died(process.wait())
        return server

    def close(self) -> None:
        """Every process that came from it ends too."""
        if self._server:
            self._server.close()
