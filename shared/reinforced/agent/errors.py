"""The two ways in which a valid job can fail."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from traceback import format_exception
from types import TracebackType

_MACHINERY = "reinforced.", "reinforced_worker.", "gymnasium.", "importlib", "contextlib", "pkgutil"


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


def tail(text: str, characters: int) -> str:
    """The end of an error's text, without the lone surrogates that could be neither stored nor sent."""
    return text[-characters:].encode(errors="replace").decode()


def _is_machinery(trace: TracebackType) -> bool:
    return bool(trace.tb_frame.f_globals.get("__name__", "").startswith(_MACHINERY))


def traceback_of(error: BaseException) -> str:
    """From the first frame that is not part of the machinery that called the environment."""
    first = error.__traceback__
    # A file that does not compile has no frame of its own, and the error says where.
    while first and (first.tb_next or isinstance(error, SyntaxError)) and _is_machinery(first):
        first = first.tb_next
    text = "".join(format_exception(type(error), error, first))
    with suppress(OSError):  # sent code runs in a folder whose name means nothing to its author
        text = text.replace(f'File "{Path.cwd()}/', 'File "')
    return text


@contextmanager
def importing(module: str) -> Iterator[None]:
    try:
        yield
    except EnvError:
        raise
    except (Exception, SystemExit) as error:
        message = f"the module {module} could not be imported: {type(error).__name__}: {error}"
        raise EnvError(message, traceback_of(error)) from error


@contextmanager
def blaming(env_id: str) -> Iterator[None]:
    """Report whatever is raised inside as the environment's fault."""
    try:
        yield
    except (EnvError, MemoryError):
        raise
    except (Exception, SystemExit) as error:
        raise EnvError(f"{env_id} raised {type(error).__name__}: {error}", traceback_of(error)) from error
