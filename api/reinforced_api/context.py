"""What the views work with."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass

from celery import Celery
from flask import current_app

from reinforced.settings import Settings
from reinforced.store.database import Database
from reinforced.store.objects import Objects
from reinforced_api.polls import SweepPolls
from reinforced_api.waiting import Watcher


@dataclass(frozen=True)
class Context:
    settings: Settings
    db: Database
    objects: Objects
    queue: Celery
    watcher: Watcher
    sweep_polls: SweepPolls
    downloads: threading.Semaphore
    awaited_workers: Sequence[str]
    """The API is not ready without these."""


def context() -> Context:
    found: Context = current_app.extensions["reinforced"]
    return found
