"""Jobs and sweeps, put into words."""

import json
from collections import Counter
from datetime import datetime
from typing import Any

from reinforced.outcome import Progress, Score
from reinforced.resources import Job, Sweep, SweepGroup, SweepSummary
from reinforced.spec import Stop
from reinforced_cli.terminal import number, say, say_facts, say_json, say_table


def report(work: Job | Sweep, as_json: bool) -> None:
    if as_json:
        say_json(work)
    elif isinstance(work, Job):
        _report_job(work)
    else:
        _report_sweep(work)


def progress_text(progress: Progress) -> str:
    mean = number(progress.mean_return)
    return f"{progress.steps:,} steps, {progress.episodes:,} episodes, mean return {mean}"


def counts_text(sweep: SweepSummary) -> str:
    counts = [*sweep.counts.items(), ("deleted", sweep.deleted_jobs)]
    return ", ".join(f"{count} {status}" for status, count in counts if count)


def score_text(score: Score) -> str:
    return f"{number(score.mean)} (std {number(score.std)}) over {score.episodes:,} episodes"


def settings_text(settings: dict[str, Any]) -> str:
    return " ".join(
        f"{path.removeprefix('hyperparameters.')}={value if isinstance(value, str) else json.dumps(value)}"
        for path, value in settings.items()
    )


def stop_text(stop: Stop) -> str:
    forms = {"max_steps": "{:,} steps", "max_episodes": "{:,} episodes", "max_seconds": "{:,g} s"}
    budget = " or ".join(form.format(value) for name, form in forms.items() if (value := getattr(stop, name)))
    if stop.target_return is None:
        return f"{budget}, with no target"
    return f"a mean return of {stop.target_return:,g}, or {budget}"


def time_text(moment: datetime) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M:%S}"


def _report_job(job: Job) -> None:
    progress, result, error = job.progress, job.result, job.error
    speed = f"{number(progress.seconds)} s at {progress.steps_per_second:,.0f} steps/s"
    say_facts(
        {
            "job": job.id,
            "name": job.spec.name,
            "tags": ", ".join(job.spec.tags),
            "sweep": job.sweep_id,
            "from job": job.spec.from_job,
            "env": f"{job.spec.env}, seed {job.spec.seed}",
            "status": f"{job.status}, stopped by {result.stop_reason}" if result else job.status,
            "waits for": job.waiting_for,
            "training": progress_text(progress) if progress.steps else None,
            "time": speed if progress.steps else None,
            "greedy": result and score_text(result.evaluation.greedy),
            "sampled": result and score_text(result.evaluation.sampled),
            "error": error and f"{error.code}: {error.message}",
        }
    )
    for warning in result.warnings if result else ():
        say(f"\nWarning: {warning.message}")
    if error and error.traceback:
        say(f"\n{error.traceback.rstrip()}")


def _report_sweep(sweep: Sweep) -> None:
    status = f"{sweep.status} ({counts_text(sweep)})"
    say_facts(
        {
            "sweep": sweep.id,
            "name": sweep.name,
            "env": sweep.env,
            "status": status,
            "waits for": sweep.waiting_for,
            "best job": sweep.best_job_id,
        }
    )
    say()
    say_table(
        ["RANK", "IQM", "95% INTERVAL", "REACHED TARGET", "STEPS TO IT", "SEEDS", "SETTINGS"],
        (_group_cells(rank, group) for rank, group in enumerate(sweep.groups, 1)),
    )


def _group_cells(rank: int, group: SweepGroup) -> list[str]:
    scored = sum(run.score is not None for run in group.runs)
    ended = Counter(run.status for run in group.runs if run.status in ("failed", "cancelled"))
    losses = ", ".join(f"{count} {status}" for status, count in ended.items())
    return [
        str(rank) if scored else "-",
        number(group.iqm),
        " to ".join(map(number, group.interval)) if group.interval else "-",
        "-" if group.reached_target is None else f"{group.reached_target:.0%}",
        number(group.steps_to_target),
        f"{scored}/{len(group.runs)}" + (f" ({losses})" if losses else ""),
        settings_text(group.settings | group.implied),
    ]
