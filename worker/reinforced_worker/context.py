"""What the parts of a worker share."""

import threading
from dataclasses import dataclass

from reinforced.settings import Settings
from reinforced.store.database import Database
from reinforced.store.objects import Objects


@dataclass(frozen=True)
class Context:
    worker_id: str
    settings: Settings
    db: Database
    objects: Objects
    stopping: threading.Event
