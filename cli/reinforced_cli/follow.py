"""Following a job or a sweep to its end."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NoReturn

import click
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from reinforced.client import Client, Unreachable
from reinforced.resources import FINISHED, Job, Sweep
from reinforced_cli.errors import Exit, Failure, if_interrupted
from reinforced_cli.remote import kind
from reinforced_cli.reports import counts_text, progress_text
from reinforced_cli.terminal import note, printable

REDRAW_SECONDS = 0.5
LOG_SECONDS = 10


def follow(client: Client, work: Job | Sweep) -> Job | Sweep:
    """Show progress until the end. The service holds each poll, and answers the moment that it comes."""
    fetch = client.job if isinstance(work, Job) else client.sweep
    goes_on = (
        f"The {kind(work)} was not cancelled: it stays with the service.\n"
        f"  reinforced watch {work.id}\n  reinforced download {work.id}\n  reinforced cancel {work.id}"
    )
    with if_interrupted(f"Stopped watching. {goes_on}"):
        note(f"Watching {kind(work)} {work.id}: {client.url}/#/{kind(work)}s/{work.id}")
        try:
            with _bar() if sys.stderr.isatty() else _log() as show:
                while work.status not in FINISHED:
                    show(work)
                    work = fetch(work.id, wait=REDRAW_SECONDS)
        except Unreachable as error:
            raise Failure(f"{error}\n{goes_on}", Exit.UNREACHABLE) from None
    return work


def exit_as(work: Job | Sweep) -> NoReturn:
    raise click.exceptions.Exit(Exit[work.status.upper()])


def share_done(work: Job | Sweep) -> float:
    """Of a sweep's jobs, or of the budget that a job will spend first. A target can end it sooner."""
    if isinstance(work, Sweep):
        return sum(work.counts.get(status, 0) for status in FINISHED) / max(sum(work.counts.values()), 1)
    done, stop = work.progress, work.spec.stop
    budgets = (
        (done.steps, stop.max_steps),
        (done.episodes, stop.max_episodes),
        (done.seconds, stop.max_seconds),
    )
    return min(max((spent / budget for spent, budget in budgets if budget), default=0), 1)


def _state(work: Job | Sweep) -> str:
    if isinstance(work, Sweep):
        return counts_text(work) + (f", waiting for {work.waiting_for}" if work.waiting_for else "")
    if work.status == "queued" or work.waiting_for:
        place = f", at place {work.queue_position:,} in the queue" if work.queue_position else ""
        return f"waiting for {work.waiting_for or 'a free worker'}{place}"
    if work.progress.evaluating:
        return f"{progress_text(work.progress)}, now evaluating"
    share = share_done(work)
    left = f", at most {work.progress.seconds * (1 - share) / share:,.0f} s left" if share else ""
    return progress_text(work.progress) + left


@contextmanager
def _bar() -> Iterator[Callable[[Job | Sweep], None]]:
    columns = BarColumn(20), TaskProgressColumn(), TextColumn("{task.description}", markup=False)
    with Progress(*columns, console=Console(stderr=True), transient=True, auto_refresh=False) as bar:
        task = bar.add_task("", total=1)
        yield lambda work: bar.update(
            task, completed=share_done(work), description=printable(_state(work)), refresh=True
        )


@contextmanager
def _log() -> Iterator[Callable[[Job | Sweep], None]]:
    """With no terminal to draw on, a line now and then."""
    due = time.monotonic() + 2 * REDRAW_SECONDS

    def show(work: Job | Sweep) -> None:
        nonlocal due
        if time.monotonic() >= due:
            due = time.monotonic() + LOG_SECONDS
            note(f"{share_done(work):4.0%} {_state(work)}")

    yield show
