"""A Celery transport for one machine and no server: each queue is a named pipe.

A worker wakes the moment that a message is written and costs nothing while idle, which polling a file or a
table cannot match. Messages are not durable, and a full pipe drops them. Ours are only a doorbell.
"""

import json
import os
import select
from contextlib import suppress
from pathlib import Path
from queue import Empty
from typing import Any

from kombu.transport import virtual

# Messages are padded to the size that a pipe writes atomically on Linux, so each read takes exactly one.
_FRAME_BYTES = 4096
_MAX_SLEEP_SECONDS = 0.25  # Celery looks for a shutdown only between sleeps


class Channel(virtual.Channel):
    def __init__(self, connection: Any, **options: Any) -> None:
        super().__init__(connection, **options)  # type: ignore[no-untyped-call]
        self._folder: Path = connection.client.transport_options["folder"]
        self._pipes: dict[str, int] = {}

    def consumed_pipes(self) -> list[int]:
        return [self._pipe(queue) for queue in self._active_queues]

    def close(self) -> None:
        super().close()  # type: ignore[no-untyped-call]
        while self._pipes:
            os.close(self._pipes.popitem()[1])

    def _pipe(self, queue: str) -> int:
        if queue not in self._pipes:
            self._folder.mkdir(parents=True, exist_ok=True)
            with suppress(FileExistsError):
                os.mkfifo(self._folder / queue, 0o600)
            # Holding both ends means that opening never waits for a peer and reading never meets an end.
            self._pipes[queue] = os.open(self._folder / queue, os.O_RDWR | os.O_NONBLOCK)
        return self._pipes[queue]

    def _put(self, queue: str, message: Any, **_: Any) -> None:
        frame = json.dumps(message).encode().ljust(_FRAME_BYTES)
        if len(frame) > _FRAME_BYTES:
            raise ValueError(f"a message of {len(frame)} bytes is over the limit of {_FRAME_BYTES}")
        with suppress(BlockingIOError):
            os.write(self._pipe(queue), frame)

    def _get(self, queue: str, timeout: float | None = None) -> Any:
        try:
            return json.loads(os.read(self._pipe(queue), _FRAME_BYTES))
        except BlockingIOError:
            raise Empty from None


class Transport(virtual.Transport):
    Channel = Channel
    driver_type = driver_name = "pipes"

    def drain_events(self, connection: Any, *_: Any, **__: Any) -> None:
        pipes = [pipe for channel in self.channels for pipe in channel.consumed_pipes()]
        select.select(pipes, [], [], _MAX_SLEEP_SECONDS)
        super().drain_events(connection, timeout=0)  # type: ignore[no-untyped-call]
