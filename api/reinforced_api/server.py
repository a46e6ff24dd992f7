"""The application under gunicorn."""

import resource
import socket
import struct
import sys
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from flask import Flask
from gunicorn.app.base import BaseApplication
from gunicorn.glogging import Logger
from gunicorn.util import close_graceful
from gunicorn.workers.gthread import ThreadWorker

from reinforced import queue
from reinforced.chores import once, reconciler
from reinforced.settings import Settings
from reinforced_api.app import create_app

_MAX_CONNECTIONS = 2000
_STALLED_CLIENT_SECONDS = 60
_SKIPPABLE_BYTES = 64 * 1024


class _Logger(Logger):  # type: ignore[misc]
    def setup(self, cfg: Any) -> None:
        super().setup(cfg)
        self.error_log.handlers.clear()
        self.error_log.propagate = True  # into our own format


class _Worker(ThreadWorker):  # type: ignore[misc]
    def get_thread_pool(self) -> ThreadPoolExecutor:
        """Any connection can have a thread, so that no request waits for one behind a stalled client."""
        return ThreadPoolExecutor(_MAX_CONNECTIONS)

    def handle_request(self, request: Any, connection: Any) -> Any:
        # gunicorn drops a connection rather than skip a long body that was refused unread. Say so ahead.
        headers = dict(request.headers)
        if "TRANSFER-ENCODING" in headers or int(headers.get("CONTENT-LENGTH", 0)) > _SKIPPABLE_BYTES:
            request.force_close()
        return super().handle_request(request, connection)

    def handle(self, connection: Any) -> Any:
        """Wait here for a client to hang up. gunicorn would in its main loop, and stall everyone for 2 s."""
        if not (keep_alive := super().handle(connection)):
            with suppress(OSError):
                close_graceful(connection.sock.dup(), max_drain=sys.maxsize)
                connection.sock.shutdown(socket.SHUT_RD)
        return keep_alive


class Server(BaseApplication):  # type: ignore[misc]
    def __init__(
        self, settings: Settings, listener: socket.socket, processes: int, awaited_workers: Sequence[str]
    ) -> None:
        # gunicorn would wait for ever on a client that stops halfway. Connections inherit these.
        for option in (socket.SO_RCVTIMEO, socket.SO_SNDTIMEO):
            listener.setsockopt(socket.SOL_SOCKET, option, struct.pack("ll", _STALLED_CLIENT_SECONDS, 0))
        # Running out of descriptors would crash gunicorn, and the usual limit is 1,024.
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 2 * _MAX_CONNECTIONS), hard))
        self._settings = settings
        self._awaited_workers = awaited_workers
        self._options = {
            "bind": f"fd://{listener.detach()}",
            "workers": processes,
            "worker_class": _Worker,
            "threads": _MAX_CONNECTIONS // 2,  # all that it decides here is how many may not sit idle
            "worker_connections": _MAX_CONNECTIONS,
            "keepalive": 30,
            "graceful_timeout": 5,
            "control_socket_disable": True,
            "logger_class": _Logger,
            "loglevel": "warning",
            "post_fork": self._forked,
        }
        super().__init__()

    def load_config(self) -> None:
        for name, value in self._options.items():
            self.cfg.set(name, value)

    def load(self) -> Flask:
        """Runs after the fork, which neither connections nor threads would survive."""
        app = create_app(self._settings, self._awaited_workers, stopping=lambda: not self._worker.alive)
        context = app.extensions["reinforced"]
        reconciler.start(self._settings, context.db, context.objects, until=threading.Event())
        once(context.objects.marker.require)  # marks a new store, and logs a wrong one
        queue.ring(context.queue, "cpu")  # so that the first job does not pay for Celery's start
        return app

    def _forked(self, arbiter: Any, worker: Any) -> None:
        self._worker = worker
