"""Exit codes, and the messages that stand in for tracebacks."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum

import click
from pydantic import ValidationError

from reinforced.spec.validation import Fault, SpecError
from reinforced_cli.terminal import note


class Exit(IntEnum):
    SUCCEEDED = 0
    FAILED = 1
    BAD_REQUEST = 2
    CANCELLED = 3
    UNREACHABLE = 4
    INTERRUPTED = 130


class Failure(Exception):
    """Ends the command with a message and an exit code."""

    def __init__(self, message: str, code: Exit = Exit.BAD_REQUEST) -> None:
        super().__init__(message)
        self.code = code


@contextmanager
def explained() -> Iterator[None]:
    """Turn what the user can mend into a message and an exit code."""
    try:
        yield
    except KeyboardInterrupt:
        raise click.exceptions.Exit(Exit.INTERRUPTED) from None
    except BrokenPipeError:
        raise  # click ends quietly, as `| head` expects
    except (Failure, SpecError, ValidationError, OSError) as error:
        note(f"Error: {_message(error)}")
        raise click.exceptions.Exit(error.code if isinstance(error, Failure) else Exit.BAD_REQUEST) from None


def _message(error: Exception) -> str:
    if isinstance(error, SpecError):
        return "\n       ".join(map(_fault_text, error.faults))
    if isinstance(error, ValidationError) and error.title == "Settings":
        return "; ".join(f"REINFORCED_{str(bad['loc'][0]).upper()}: {bad['msg']}" for bad in error.errors())
    return str(error)


def _fault_text(fault: Fault) -> str:
    """pydantic says what it wanted. What it got shows a slip such as quotes around a number."""
    if not fault.message.startswith("Input should"):
        return f"{fault}\n{fault.traceback.rstrip()}" if fault.traceback else str(fault)
    return f"{fault}, not {'null' if fault.value is None else repr(fault.value)}"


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
