"""`python -m reinforced.store.adopt` gives up on a lost object store, and takes the one in the settings."""

import sys

from reinforced.settings import Settings
from reinforced.store import Unavailable, Unusable
from reinforced.store.database import Database
from reinforced.store.objects import Objects


def main() -> None:
    settings = Settings()
    try:
        Objects(settings, Database(settings)).marker.replace()
    except (Unavailable, Unusable) as error:
        sys.exit(f"Error: {error}")
    sys.stdout.write("Adopted. Whatever this store does not hold now counts as lost.\n")


if __name__ == "__main__":
    main()
