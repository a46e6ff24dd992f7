"""Exit codes, and the messages that stand in for tracebacks."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum

import click
from pydantic import ValidationError

from reinforced.faults import SpecError
from reinforced_cli.terminal import note, printable


class Exit(IntEnum):
    SUCCEEDED = 0
    FAILED = 1
    BAD_REQUEST = 2
    CANCELLED = 3
    UNREACHABLE = 4
    INTERRUPTED = 130


class Failure(click.ClickException):
    def __init__(self, message: str, code: Exit = Exit.BAD_REQUEST) -> None:
        super().__init__(printable(message))
        self.exit_code = code


@contextmanager
def explained() -> Iterator[None]:
    """Turn what the user can mend into a message and an exit code."""
    try:
        yield
    except SpecError as error:
        raise Failure("\n       ".join(map(str, error.faults))) from None
    except ValidationError as error:
        if error.title != "Settings":
            raise
        raise Failure(
            "; ".join(f"REINFORCED_{str(bad['loc'][0]).upper()}: {bad['msg']}" for bad in error.errors())
        ) from None
    except BrokenPipeError:
        raise  # click ends quietly, as `| head` expects
    except OSError as error:
        raise Failure(str(error)) from None
    except KeyboardInterrupt:
        raise click.exceptions.Exit(Exit.INTERRUPTED) from None


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Around imports that a client-only install lacks."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise Failure(
            f"this command needs {error.name}; install it with: pip install 'reinforced[{extra}]'"
        ) from None


@contextmanager
def if_interrupted(message: str) -> Iterator[None]:
    """Say what Ctrl-C leaves behind."""
    try:
        yield
    except KeyboardInterrupt:
        note(f"\n{message}")
        raise
