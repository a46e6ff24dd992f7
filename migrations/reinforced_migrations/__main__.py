import sys

from alembic.util import CommandError

from reinforced.settings import Settings
from reinforced.store import Unavailable
from reinforced.store.database import Database
from reinforced_migrations import upgrade

try:
    upgrade(Database(Settings()))
except CommandError as error:
    sys.exit(f"Error: the database belongs to a newer release of reinforced: {error}")
except (Unavailable, OSError) as error:
    sys.exit(f"Error: {error}")
