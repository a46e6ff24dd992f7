"""A worker container's health check: is the worker of this host name checking in with the database?"""

import socket
import sys

from reinforced.settings import Settings
from reinforced.store import workers
from reinforced.store.database import Database

if not any(worker.id.startswith(f"{socket.gethostname()}-") for worker in workers.live(Database(Settings()))):
    sys.exit("this worker is not checking in")
