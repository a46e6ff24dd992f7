"""Jobs and sweeps, put into words."""

import json
from collections import Counter
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from reinforced.outcome import Progress, Score
from reinforced.resources import DEFAULT_OWNER, Job, Sweep, SweepGroup, SweepSummary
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
    score = "" if progress.score is None else f", latest score {number(progress.score)}"
    return f"{progress.steps:,} steps, {progress.episodes:,} episodes, mean return {mean}{score}"


def counts_text(sweep: SweepSummary) -> str:
    counts = [*sweep.counts.items(), ("deleted", sweep.deleted_jobs)]
    return ", ".join(f"{count} {status}" for status, count in counts if count)


def score_text(score: Score) -> str:
    cut = f", {score.cut:,} of them cut by max_episode_steps" if score.cut else ""
    return f"{number(score.mean)} (std {number(score.std)}) over {score.episodes:,} episodes{cut}"


def say_metrics(scores: Mapping[str, Score | None]) -> None:
    """Each metric's mean, with a column for each way of playing."""
    known = {mode: score for mode, score in scores.items() if score}
    if names := list(dict.fromkeys(name for score in known.values() for name in score.metrics)):
        say()
        rows = ([name, *(number(score.mean_of(name)) for score in known.values())] for name in names)
        say_table(["METRIC", *map(str.upper, known)], rows)


def settings_text(settings: dict[str, Any]) -> str:
    return " ".join(
        f"{path.removeprefix('hyperparameters.')}={value if isinstance(value, str) else json.dumps(value)}"
        for path, value in settings.items()
    )


def stop_text(stop: Stop) -> str:
    forms = {"max_steps": "{:,} steps", "max_episodes": "{:,} episodes", "max_seconds": "{:,g} s"}
    budget = " or ".join(form.format(value) for name, form in forms.items() if (value := getattr(stop, name)))
    levels = {"a mean return": stop.target_return, "a score": stop.target_score}
    targets = [f"{what} of {level:,g}" for what, level in levels.items() if level is not None]
    return ", or ".join([*targets, budget]) if targets else f"{budget}, with no target"


def time_text(moment: datetime) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M:%S}"


def _ranking_text(metric: str | None, direction: str) -> str | None:
    return metric and f"{metric}, {'higher' if direction == 'maximize' else 'lower'} is better"


def _report_job(job: Job) -> None:
    progress, result, error = job.progress, job.result, job.error
    speed = f"{number(progress.seconds)} s at {progress.steps_per_second:,.0f} steps/s"
    scores = dict(result.evaluation) if result else {}
    say_facts(
        {
            "job": job.id,
            "name": job.spec.name,
            "tags": ", ".join(job.spec.tags),
            "owner": None if job.owner == DEFAULT_OWNER else job.owner,
            "pinned": "yes" if job.pinned else None,
            "sweep": job.sweep_id,
            "from job": job.spec.from_job,
            "env": f"{job.spec.env}, seed {job.spec.seed}",
            "code": job.spec.code,
            "status": f"{job.status}, stopped by {result.stop_reason}" if result else job.status,
            "place": job.queue_position,
            "waits for": job.waiting_for,
            "training": progress_text(progress) if progress.steps else None,
            "time": speed if progress.steps else None,
            "scored on": settings_text(job.spec.evaluation.env_kwargs),
            "ranked by": _ranking_text(job.spec.evaluation.metric, job.spec.evaluation.direction),
            **{mode: score and score_text(score) for mode, score in scores.items()},
            "error": error and f"{error.code}: {error.message}",
        }
    )
    say_metrics(scores)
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
            "owner": None if sweep.owner == DEFAULT_OWNER else sweep.owner,
            "env": sweep.env,
            "status": status,
            "waits for": sweep.waiting_for,
            "ranked by": _ranking_text(sweep.metric, sweep.direction),
            "best job": sweep.best_job_id,
        }
    )
    say()
    say_table(
        ["RANK", "IQM", "95% INTERVAL", "RANDOM", "REACHED TARGET", "STEPS TO IT", "SEEDS", "SETTINGS"],
        (_group_cells(rank, group) for rank, group in enumerate(sweep.groups, 1)),
    )
    if names := list(dict.fromkeys(name for group in sweep.groups for name in group.metrics)):
        say()
        ranked = [(rank, group.metrics) for rank, group in enumerate(sweep.groups, 1) if group.metrics]
        say_table(["RANK", *names], ([rank, *map(number, map(means.get, names))] for rank, means in ranked))


def _group_cells(rank: int, group: SweepGroup) -> list[str]:
    scored = sum(run.score is not None for run in group.runs)
    ended = Counter(run.status for run in group.runs if run.status in ("failed", "cancelled"))
    losses = ", ".join(f"{count} {status}" for status, count in ended.items())
    return [
        str(rank) if scored else "-",
        number(group.iqm),
        " to ".join(map(number, group.interval)) if group.interval else "-",
        number(group.random),
        "-" if group.reached_target is None else f"{group.reached_target:.0%}",
        number(group.steps_to_target),
        f"{scored}/{len(group.runs)}" + (f" ({losses})" if losses else ""),
        settings_text(group.settings | group.implied),
    ]
