"""Commands that act on a job or a sweep by its id."""

import time
from pathlib import Path

import click

from reinforced.client import Client
from reinforced.resources import Job
from reinforced_cli.errors import Exit, Failure, if_interrupted
from reinforced_cli.follow import exit_as, follow
from reinforced_cli.remote import find, kind, with_client
from reinforced_cli.reports import report
from reinforced_cli.saving import folder_for, output_options, save
from reinforced_cli.terminal import note, say, say_json

one_id = click.argument("work_id", metavar="ID")
many_ids = click.argument("ids", metavar="ID...", nargs=-1, required=True)


@click.command()
@one_id
@with_client
def watch(client: Client, work_id: str, as_json: bool) -> None:
    """Follow a job or sweep to its end, and exit with its code."""
    work = follow(client, find(client, work_id))
    report(work, as_json)
    exit_as(work)


@click.command()
@one_id
@output_options
@click.option("--history", is_flag=True, help="Also save a job's episodes.csv.")
@click.option("--replay", is_flag=True, help="Also have a job's replay.gif made, and wait for it.")
@click.option("--code", is_flag=True, help="Also save the code that a job was sent with, as code.zip.")
@with_client
def download(
    client: Client,
    work_id: str,
    output: Path | None,
    force: bool,
    history: bool,
    replay: bool,
    code: bool,
    as_json: bool,
) -> None:
    """Save a job's policy, or a sweep's best, with checksums verified."""
    work = find(client, work_id)
    if (history or replay or code) and not isinstance(work, Job):
        raise click.UsageError("--history, --replay and --code need the id of a job, not of a sweep")
    sha256 = work.spec.code if code and isinstance(work, Job) else None
    if code and not sha256:
        raise Failure(f"job {work.id} was sent without code")
    if replay:
        _render_replay(client, work.id)
    folder = folder_for(work, output)
    # A job has a history long before it has a policy.
    paths = [] if (history or code) and not client.artifacts(work.id) else save(client, work, folder, force)
    if history:
        paths.append(client.download_episodes(work.id, folder, overwrite=force))
    if sha256:
        paths.append(client.download_code(sha256, folder, overwrite=force))
    if as_json:
        say_json(paths)
    else:
        say("\n".join(map(str, paths)))


def _render_replay(client: Client, job_id: str) -> None:
    job = client.replay(job_id)
    if job.replay != "succeeded":
        note("Waiting for the replay, which a worker renders when no training waits.")
    with if_interrupted("Stopped waiting. The replay will still be rendered."):
        while job.replay in ("queued", "running"):
            time.sleep(0.25)
            job = client.job(job_id)
    if job.replay == "failed":
        raise Failure(
            f"the replay failed: {job.replay_error}\nLeave out --replay to save the rest.", Exit.FAILED
        )


@click.command()
@one_id
@click.option("--name", help="Its new name.")
@click.option("--tag", "tags", multiple=True, help="A tag to add. Repeatable.")
@click.option("--untag", multiple=True, help="A tag to remove. Repeatable.")
@click.option(
    "--pin/--unpin", "pinned", default=None, help="A pinned job is safe from deletion and retention."
)
@with_client
def edit(
    client: Client,
    work_id: str,
    name: str | None,
    tags: tuple[str, ...],
    untag: tuple[str, ...],
    pinned: bool | None,
    as_json: bool,
) -> None:
    """Change a job's name or tags, or pin it."""
    if not isinstance(job := find(client, work_id), Job):
        raise click.UsageError("edit needs the id of a job, not of a sweep")
    kept = [tag for tag in dict.fromkeys([*job.spec.tags, *tags]) if tag not in untag]
    report(client.edit(job.id, name=name, tags=kept if tags or untag else None, pinned=pinned), as_json)


@click.command()
@many_ids
@with_client
def cancel(client: Client, ids: tuple[str, ...], as_json: bool) -> None:
    """Stop jobs or sweeps. A job keeps its best policy so far."""
    found = [find(client, work_id) for work_id in ids]
    works = [
        client.cancel(work.id) if isinstance(work, Job) else client.cancel_sweep(work.id) for work in found
    ]
    if as_json:
        say_json(works)
        return
    for work in works:
        say(f"{kind(work)} {work.id}: {'stopping' if work.status == 'running' else work.status}")


@click.command()
@many_ids
@with_client
def delete(client: Client, ids: tuple[str, ...], as_json: bool) -> None:
    """Remove jobs or sweeps, with their histories and policies."""
    # All are looked up first, so that a mistyped id deletes nothing.
    works = [find(client, work_id) for work_id in dict.fromkeys(ids)]
    # Jobs go before sweeps, which would take theirs with them.
    for work in sorted(works, key=kind):
        (client.delete if isinstance(work, Job) else client.delete_sweep)(work.id)
        if not as_json:
            say(f"{kind(work)} {work.id}: deleted")
    if as_json:
        say_json([work.id for work in works])
