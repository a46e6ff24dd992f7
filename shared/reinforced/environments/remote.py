"""An object that lives in a helper process, and whose methods are called from here."""

import math
import pkgutil
import time
from contextlib import closing
from multiprocessing.connection import Connection
from typing import Any

from reinforced.agent.errors import Diverged, EnvError
from reinforced.agent.run.heartbeat import Heartbeat
from reinforced.forks import ForkServer, ending, flush_output, name_process

_SIGN_SECONDS = 0.25
_CLOSING_SECONDS = 60


class Remote:
    def __init__(
        self, forks: ForkServer, env_id: str, heartbeat: Heartbeat, kind: type, *arguments: Any
    ) -> None:
        """The helper builds `kind(*arguments, heartbeat)`."""
        self.env_id, self.heartbeat = env_id, heartbeat
        self.child = forks.start(f"{__name__}:serve", f"{kind.__module__}:{kind.__name__}", arguments)

    def ask(self, method: str, *arguments: Any) -> None:
        self.child.send((method, arguments))

    def answer(self, patience: float = math.inf) -> Any:
        """Raises what the method did, or TimeoutError after that many seconds without a sign of life."""
        connection, silent = self.child.connection, 0.0
        while silent < patience:
            try:
                if not connection.poll(_SIGN_SECONDS):
                    # A process that the environment forked may hold the connection open.
                    if self.child.exit_code() is not None and not connection.poll():
                        raise EOFError
                    silent += _SIGN_SECONDS
                    continue
                reply = connection.recv()
            except (EOFError, ConnectionError):
                cause = ending(self.child.exit_code(patience=1) or 0)
                raise EnvError(f"{self.env_id} ended its process ({cause})") from None
            if isinstance(reply, Exception):
                raise reply
            if reply is not None:
                return reply
            silent = 0.0
            self.heartbeat()
        raise TimeoutError

    def call(self, method: str, *arguments: Any) -> Any:
        self.ask(method, *arguments)
        return self.answer()

    def close(self) -> None:
        """Simulators take their time to give back files and licences."""
        self.child.hang_up()
        deadline = time.monotonic() + _CLOSING_SECONDS
        try:
            while self.child.exit_code(_SIGN_SECONDS) is None and time.monotonic() < deadline:
                self.heartbeat()
        finally:
            self.child.kill()


def serve(connection: Connection, kind: str, arguments: tuple[Any, ...]) -> None:
    """A helper's life: answer calls until the caller hangs up. None is a sign of life."""
    name_process("helper")
    due = time.monotonic() + _SIGN_SECONDS

    def heartbeat() -> None:
        nonlocal due
        if (now := time.monotonic()) > due:
            due = now + _SIGN_SECONDS
            connection.send(None)

    try:
        with closing(pkgutil.resolve_name(kind)(*arguments, heartbeat)) as served:
            while True:
                method, given = connection.recv()
                reply = getattr(served, method)(*given)
                flush_output()
                connection.send(reply)
    except (Diverged, EnvError, MemoryError) as error:
        flush_output()
        connection.send(error)
