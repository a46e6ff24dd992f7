"""Commands that only look."""

from collections.abc import Callable
from itertools import islice
from typing import Any, get_args

import click

from reinforced.client import Client
from reinforced.resources import DEFAULT_OWNER, Env, Job, Status, SweepSummary
from reinforced_cli.remote import find, with_client
from reinforced_cli.reports import counts_text, report, settings_text, time_text
from reinforced_cli.terminal import note, number, say, say_facts, say_json, say_table


@click.command("list")
@click.option("--status", type=click.Choice(get_args(Status), case_sensitive=False))
@click.option("--env", help="Only jobs on this environment.")
@click.option("--tag", help="Only jobs with this tag.")
@click.option("--sweep", metavar="ID", help="Only the jobs of this sweep.")
@click.option("--from-job", metavar="ID", help="Only the jobs that train on from this one.")
@click.option("--search", help="Only jobs whose name holds this, or whose id begins with it.")
@click.option("--owner", help="Only those of the token with this name.")
@click.option("--mine", is_flag=True, help="Only your own.")
@click.option("--sweeps", is_flag=True, help="List sweeps, not jobs.")
@click.option("-n", "--limit", type=click.IntRange(1, 10**9), default=20, show_default=True, metavar="N")
@with_client
def list_(
    client: Client, sweeps: bool, owner: str | None, mine: bool, limit: int, as_json: bool, **filters: Any
) -> None:
    """List jobs or sweeps, newest first."""
    if sweeps and any(filters.values()):
        raise click.UsageError("the filters apply to jobs; leave out --sweeps")
    if mine and owner:
        raise click.UsageError("give --mine or --owner, not both")
    owner = client.me().name if mine else owner
    listing = client.sweeps(owner=owner) if sweeps else client.jobs(owner=owner, **filters)
    found: list[Any] = list(islice(listing, limit + 1))
    shown = found[:limit]
    if as_json:
        say_json(shown)
    elif not shown:
        note(f"No {'sweeps' if sweeps else 'jobs'} found.")
    elif sweeps:
        _say_listing(["ID", "STATUS", "ENV", "JOBS", "CREATED"], shown, _sweep_cells)
    else:
        _say_listing(["ID", "STATUS", "ENV", "STEPS", "SCORE", "CREATED"], shown, _job_cells)
    if len(found) > limit:
        note(f"These are the newest {limit}; --limit shows more.")


def _say_listing(headings: list[str], works: list[Any], cells: Callable[[Any], list[str]]) -> None:
    """Owners are shown once there are any."""
    rows = [[*headings, "OWNER", "NAME"], *(cells(work) for work in works)]
    if all(work.owner == DEFAULT_OWNER for work in works):
        rows = [[*row[:-2], row[-1]] for row in rows]
    say_table(rows[0], rows[1:])


def _sweep_cells(sweep: SweepSummary) -> list[str]:
    return [
        sweep.id,
        sweep.status,
        sweep.env,
        counts_text(sweep),
        time_text(sweep.created_at),
        sweep.owner,
        sweep.name,
    ]


def _job_cells(job: Job) -> list[str]:
    score = number(job.result.evaluation.ranking(job.spec.evaluation) if job.result else None)
    steps = f"{job.progress.steps:,}"
    remarks = [warning.code for warning in job.result.warnings] if job.result else []
    remarks += [f"place {job.queue_position:,}"] if job.queue_position else []
    remarks += ["pinned"] if job.pinned else []
    status = f"{job.status} ({', '.join(remarks)})" if remarks else job.status
    return [job.id, status, job.spec.env, steps, score, time_text(job.created_at), job.owner, job.spec.name]


@click.command()
@click.argument("work_id", metavar="ID")
@click.option("--spec", "only_spec", is_flag=True, help="Print only the JSON that --file needs to repeat it.")
@with_client
def show(client: Client, work_id: str, only_spec: bool, as_json: bool) -> None:
    """Show a job, or a sweep's ranking."""
    work = find(client, work_id)
    if only_spec:
        say_json(work.spec if isinstance(work, Job) else work.request)
    else:
        report(work, as_json)


@click.command()
@click.argument("job_id", metavar="ID")
@click.option("-f", "--follow", is_flag=True, help="Go on until the job ends.")
@with_client
def logs(client: Client, job_id: str, follow: bool, as_json: bool) -> None:
    """Print what a job's environment printed, and the job's own events."""
    previous = 0
    for line in client.logs(job_id, follow=follow):
        if as_json:
            click.echo(line.model_dump_json())
            continue
        if dropped := line.number - previous - 1:
            say(f"[{dropped:,} lines were dropped]")
        text = line.text.expandtabs()
        say(f"[{time_text(line.time)}] {text}" if line.source == "service" else text)
        previous = line.number


@click.command()
@click.argument("env_id", metavar="[ENV]", required=False)
@with_client
def envs(client: Client, env_id: str | None, as_json: bool) -> None:
    """List the environments, or show one with its arguments."""
    found = client.envs() if env_id is None else client.env(env_id)
    if as_json:
        say_json(found)
    elif isinstance(found, Env):
        lists = {name: ", ".join(value) for name, value in found if isinstance(value, list)}
        say_facts(found.model_dump(exclude={"inspected"}) | lists | {"kwargs": settings_text(found.kwargs)})
    else:
        say_table(["ENV", "AVAILABLE", "COMPILED", "THRESHOLD", "INPUTS", "ACTIONS"], map(_env_cells, found))


def _env_cells(env: Env) -> list[object]:
    available, compiled = ("yes" if fact else "no" for fact in (env.available, env.compiled))
    facts = [compiled, number(env.reward_threshold), env.observation_size, env.action_space]
    return [env.id, available, *(facts if env.inspected else "-" * len(facts))]


@click.command()
@with_client
def workers(client: Client, as_json: bool) -> None:
    """List the live workers, and the length of the queue."""
    fleet = client.workers()
    if as_json:
        say_json(fleet)
        return
    say_table(
        ["WORKER", "DEVICES", "CORES", "ENVS", "JOB"],
        ([w.id, ",".join(w.devices), w.cores, len(w.envs), w.job_id or "-"] for w in fleet.items),
    )
    say(f"\n{fleet.running} running, {fleet.queued} queued")
