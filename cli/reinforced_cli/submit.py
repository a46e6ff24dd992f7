"""`train` and `sweep`: submit, follow, download."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO

import click

from reinforced.client import Client
from reinforced.resources import Job, Sweep
from reinforced.spec import is_digest
from reinforced.spec.documents import merged
from reinforced_cli.code import pack
from reinforced_cli.documents import Document, read_file, read_list, split_assignment
from reinforced_cli.errors import if_interrupted
from reinforced_cli.flags import SpecCommand, field_path
from reinforced_cli.follow import exit_as, follow
from reinforced_cli.remote import kind, with_client
from reinforced_cli.reports import report, stop_text
from reinforced_cli.saving import F, check_vacant, folder_for, output_options, save
from reinforced_cli.terminal import note, say, say_json

DEFAULT_SEEDS = [1, 2, 3, 4, 5]


def submission_options(command: F) -> F:
    for option in (
        click.option("--idempotency-key", help="Run again with the same key, and you get the same job."),
        click.option("-d", "--detach", is_flag=True, help="Print the id and return at once."),
        click.option("--dry-run", is_flag=True, help="Print what would run, as JSON, and submit nothing."),
        output_options,
        click.option("-f", "--file", type=click.File("rb"), help="JSON or YAML, or - for stdin. Flags win."),
        click.argument("env", required=False),
    ):
        command = option(command)
    return command


@click.command(cls=SpecCommand)
@submission_options
@with_client
def train(client: Client, env: str | None, file: BinaryIO | None, flagged: Document, **options: Any) -> None:
    """Train a policy on ENV and download it.

    ENV is a Gymnasium id or, with --code, MODULE:CLASS or MODULE:ID. What you leave out takes its tuned
    default, except that any stop option switches the default target off.
    Ctrl-C stops watching, not the job.
    """
    code = _take_code(flagged)
    spec = merged(read_file(file) if file else {}, _named(env, file, flagged))
    _run(client, spec, code, client.plan, client.submit, **options)


def _grid(ctx: click.Context, param: click.Parameter, given: tuple[str, ...]) -> Document:
    grid: Document = {}
    try:
        for name, values in map(split_assignment, given):
            grid.setdefault(field_path(name), []).extend(read_list(values))
    except ValueError as error:
        raise click.BadParameter(str(error)) from None
    return grid


def _seeds(ctx: click.Context, param: click.Parameter, given: str | None) -> list[int] | None:
    if given is None:
        return None
    if span := re.fullmatch(r"(?:(\d{1,10})-)?(\d{1,10})", given.strip()):
        seeds = range(int(span[1] or 1), int(span[2]) + 1)
        if 0 < len(seeds) <= 100_000:
            return list(seeds)
    elif re.fullmatch(r"[\d\s]*\d\s*,[\d,\s]*", given):
        return [int(seed) for seed in re.findall(r"\d+", given)]
    raise click.BadParameter(f"{given!r} should be a count (10), a range (11-20) or a list (3,5,8) of seeds")


@click.command(cls=SpecCommand)
@click.option("--grid", metavar="FIELD=A,B", multiple=True, callback=_grid, help="Values to try. Repeatable.")
@click.option("--seeds", callback=_seeds, help="A count (10), range (11-20) or list (3,5,8). [default: 5]")
@submission_options
@with_client
def sweep(
    client: Client,
    env: str | None,
    file: BinaryIO | None,
    flagged: Document,
    grid: Document,
    seeds: list[int] | None,
    **options: Any,
) -> None:
    """Try settings over seeds, rank them, and download the best policy.

    A file holds `base`, `grid` and `seeds`. The spec's flags change the base.
    """
    code = _take_code(flagged)
    request = {"seeds": DEFAULT_SEEDS} | (read_file(file) if file else {})
    given = {"base": _named(env, file, flagged), "grid": grid} | ({"seeds": seeds} if seeds else {})
    _run(client, merged(request, given), code, client.plan_sweep, client.submit_sweep, **options)


def _take_code(flagged: Document) -> str | None:
    """`--code`, unless it names a bundle that the service has."""
    return None if flagged.get("code") is None or is_digest(flagged["code"]) else str(flagged.pop("code"))


def _named(env: str | None, file: BinaryIO | None, flagged: Document) -> Document:
    if env is None and file is None and "from_job" not in flagged:
        raise click.UsageError("name an environment, such as CartPole-v1, or a spec with --file")
    if env and env.lower().endswith((".json", ".yaml", ".yml")):
        raise click.UsageError(f"{env!r} is no environment; to read it as a spec, put --file before it")
    return flagged if env is None else flagged | {"env": env}


def _run(
    client: Client,
    request: Document,
    code: str | None,
    plan: Callable[..., object],
    submit: Callable[..., Job | Sweep],
    dry_run: bool,
    idempotency_key: str | None,
    detach: bool,
    output: Path | None,
    force: bool,
    as_json: bool,
) -> None:
    bundle = None if code is None else pack(code)
    if dry_run:
        say_json(plan(request, code=bundle))
        return
    if detach and output:
        raise click.UsageError("--detach downloads nothing; give --output to `reinforced download` later")
    if not idempotency_key:  # with one, the files there may be this very job's
        check_vacant(output, force)
    with if_interrupted("Interrupted while submitting. `reinforced list` shows whether it arrived."):
        work = submit(request, code=bundle, idempotency_key=idempotency_key)
    if detach:
        say_json(work) if as_json else say(work.id)
        return

    if isinstance(work, Job) and not work.spec.evaluate_only:
        note(f"Training {work.spec.env} until {stop_text(work.spec.stop)}.")
    work = follow(client, work)
    report(work, as_json)
    later = f"reinforced download {work.id}"
    if work.status == "succeeded":
        folder = folder_for(work, output)
        with if_interrupted(f"The {kind(work)} succeeded, but was not downloaded.\n  {later}"):
            paths = save(client, work, folder, force)
        note(f"Saved {', '.join(path.name for path in paths)} in {folder}")
    elif client.artifacts(work.id) if isinstance(work, Job) else work.best_job_id:
        note(f"Its best policy so far was kept.\n  {later}")
    exit_as(work)
