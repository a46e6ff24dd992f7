"""What the API and the workers share: the database and the object store."""


class Unavailable(Exception):
    """The database or the object store did not answer. Trying again is safe."""

    def __init__(self, what: str, cause: object) -> None:
        summary, _, _ = str(cause).partition("\n")
        super().__init__(f"{what} is unavailable: {summary}")
        self.what = what
