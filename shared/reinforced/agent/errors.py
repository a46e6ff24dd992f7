"""The two ways in which a valid job can fail."""

from collections.abc import Iterator
from contextlib import contextmanager
from traceback import format_exc


class Diverged(ArithmeticError):
    """Learning produced a number that is not finite."""

    @classmethod
    def in_the(cls, what: str, rate: str = "learning_rate or max_kl") -> "Diverged":
        return cls(f"training diverged: the {what} is no longer finite; lower {rate}")


class EnvError(RuntimeError):
    """The environment raised, or broke Gymnasium's contract."""

    def __init__(self, message: str, traceback: str | None = None) -> None:
        super().__init__(message)
        self.traceback = traceback


class BadValue(EnvError):
    """The environment is written to Gymnasium's interface, but went wrong in an episode."""


@contextmanager
def blaming(env_id: str) -> Iterator[None]:
    """Report whatever is raised inside as the environment's fault."""
    try:
        yield
    except (EnvError, MemoryError):
        raise
    except (Exception, SystemExit) as error:
        raise EnvError(f"{env_id} raised {type(error).__name__}: {error}", format_exc()) from error
