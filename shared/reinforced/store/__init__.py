"""What the API and the workers share: the database and the object store."""

DATABASE = "the database"
ARTIFACT_STORE = "the artifact store"


class Unavailable(Exception):
    """The database or the object store did not answer. Trying again is safe."""

    # With `what`, these are fit for a client to see. The cause is not: it names hosts, buckets and paths.
    state = "is unavailable"
    advice = "try again shortly"

    def __init__(self, what: str, cause: object) -> None:
        summary, _, _ = str(cause).partition("\n")
        super().__init__(f"{what} {self.state}: {summary}")
        self.what = what

    @property
    def explanation(self) -> str:
        return f"{self.what} {self.state}; {self.advice}"


class DiskFull(Unavailable):
    state = "is on a full disk"
    advice = "delete some jobs, or free some space there"


class WrongStore(Unavailable):
    """Its objects may be safe elsewhere, as when a folder is not mounted."""

    state = "is not the one that the jobs were saved in"
    advice = "the service's log says how to mend that"


class Unusable(Exception):
    """The settings name an object store that cannot be used, and waiting will not mend that."""


class Lost(Exception):
    """The object store answers, but an object is missing from it or is not what was stored."""
