"""What the parts of a worker share."""

import threading
from dataclasses import dataclass

from reinforced.settings import Settings
from reinforced.store.database import Database
from reinforced.store.objects import Objects


class Stopping(Exception):
    """Work was called off before a process was ready, or had answered."""


@dataclass(frozen=True)
class Context:
    worker_id: str
    settings: Settings
    db: Database
    objects: Objects
    stopping: threading.Event

    def heartbeat(self) -> None:
        if self.stopping.is_set():
            raise Stopping
