"""A sweep's statistics across seeds, and the order of its groups."""

import math
import statistics
from collections.abc import Sequence

from reinforced.resources import Sweep, SweepGroup, SweepRun, SweepSetting
from reinforced.store.sweeps import Run, StoredSweep
from reinforced_api import bootstrap


def rank(sweep: StoredSweep) -> Sweep:
    groups = [_group(setting, runs, sweep.has_threshold) for setting, runs in sweep.groups()]
    sign = sweep.evaluation.sign
    groups.sort(key=lambda group: _standing(group, sign))
    winners = [run for run in groups[0].runs if run.score is not None]
    best = min(
        winners, key=lambda run: (-sign * (run.score or 0), run.steps_to_target or math.inf), default=None
    )
    return Sweep(
        **dict(sweep.summary),
        request=sweep.request,
        metric=sweep.evaluation.metric,
        direction=sweep.evaluation.direction,
        groups=groups,
        waiting_for=sweep.waiting_for,
        best_job_id=best.job_id if best else None,
        best_policy_url=f"/v1/jobs/{best.job_id}/artifacts/policy.onnx" if best else None,
    )


def _standing(group: SweepGroup, sign: int) -> tuple[float, ...]:
    """Lower is better. Leaving a failure out would flatter its setting, so it counts as below any score."""
    failures = [-math.inf for run in group.runs if run.status == "failed"]
    if group.iqm is None:
        return 1, len(failures)
    outcomes = failures + sorted(sign * score for score in _scores(group.runs))
    return (
        0,
        -bootstrap.iqm(outcomes),
        len(failures) / len(outcomes),
        -sign * group.iqm,
        -(group.reached_target or 0),
        group.steps_to_target or math.inf,
    )


def _scores(runs: Sequence[Run] | Sequence[SweepRun]) -> list[float]:
    return sorted(run.score for run in runs if run.score is not None)


def _group(setting: SweepSetting, runs: Sequence[Run], has_threshold: bool) -> SweepGroup:
    scores = _scores(runs)
    steps = [run.steps_to_target for run in runs if run.steps_to_target is not None]
    randoms = [run.random_score for run in runs if run.random_score is not None]
    decided = sum(run.status in ("succeeded", "failed") for run in runs)
    has_target = has_threshold or steps or any(run.has_target for run in runs)
    return SweepGroup(
        settings=setting.settings,
        implied=setting.implied,
        iqm=bootstrap.iqm(scores) if scores else None,
        interval=bootstrap.interval(scores) if len(scores) > 1 else None,
        random=statistics.fmean(randoms) if randoms else None,
        metrics=_mean_metrics(runs),
        reached_target=len(steps) / decided if decided and has_target else None,
        steps_to_target=statistics.median(steps) if steps else None,
        runs=[run._asdict() for run in runs],
    )


def _mean_metrics(runs: Sequence[Run]) -> dict[str, float]:
    values: dict[str, list[float]] = {}
    for run in runs:
        for name, mean in (run.metrics or {}).items():
            values.setdefault(name, []).append(mean)
    return {name: statistics.fmean(means) for name, means in values.items()}
