"""A sweep's statistics across seeds."""

import math
import statistics
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from reinforced.resources import Sweep, SweepGroup, SweepRun, SweepSetting
from reinforced.store.sweeps import Run, StoredSweep

_RESAMPLES = 2000


def rank(sweep: StoredSweep) -> Sweep:
    """Groups go by their interquartile mean, and ties to the faster learner."""
    worst = min((score for run in sweep.runs if (score := _score(run)) is not None), default=None)
    groups = [_group(setting, runs, worst, sweep.reward_threshold) for setting, runs in sweep.groups()]
    # A failed run borrows a score, so in a full tie the group with fewer failures must come first.
    groups.sort(key=lambda group: sum(run.status == "failed" for run in group.runs) / len(group.runs))
    groups.sort(key=lambda group: _order(group.iqm, group.reached_target, group.steps_to_target))
    successes = ([run for run in group.runs if run.status == "succeeded"] for group in groups)
    winners: list[SweepRun] = next(filter(None, successes), [])
    best = min(winners, key=lambda run: _order(run.score, None, run.steps_to_target), default=None)
    return Sweep(
        **dict(sweep.summary),
        request=sweep.request,
        groups=groups,
        waiting_for=sweep.waiting_for,
        best_job_id=best.job_id if best else None,
        best_policy_url=f"/v1/jobs/{best.job_id}/artifacts/policy.onnx" if best else None,
    )


def _order(score: float | None, reached: float | None, steps: float | None) -> tuple[float, float, float]:
    return math.inf if score is None else -score, -(reached or 0), math.inf if steps is None else steps


def _score(run: Run) -> float | None:
    if run.result is None:
        return None
    scores = run.result.evaluation
    return (scores.greedy if run.spec.evaluation.mode == "greedy" else scores.sampled).mean


def _group(
    setting: SweepSetting, members: Sequence[Run], worst: float | None, threshold: float | None
) -> SweepGroup:
    runs = [
        SweepRun(
            job_id=run.job_id,
            seed=run.spec.seed or 0,
            status=run.status,
            # Leaving a failure out would flatter the setting that caused it.
            score=worst if run.status == "failed" else _score(run),
            steps_to_target=run.result.steps_to_target if run.result else None,
        )
        for run in members
    ]
    scores = tuple(sorted(run.score for run in runs if run.score is not None))
    steps = [run.steps_to_target for run in runs if run.steps_to_target is not None]
    has_target = threshold is not None or any(run.spec.stop.target_return is not None for run in members)
    return SweepGroup(
        **dict(setting),
        iqm=float(_iqm(scores)) if scores else None,
        interval=_interval(scores) if len(scores) > 1 else None,
        reached_target=len(steps) / len(scores) if scores and has_target else None,
        steps_to_target=statistics.median(steps) if steps else None,
        runs=runs,
    )


def _iqm(scores: ArrayLike, axis: int = -1) -> np.float64:
    mean: np.float64 = stats.trim_mean(scores, 0.25, axis=axis)
    return mean


@lru_cache(maxsize=4096)
def _interval(scores: tuple[float, ...]) -> tuple[float, float]:
    """Seeded, so that the same scores always give the same interval."""
    if scores[0] == scores[-1]:
        return scores[0], scores[0]
    result = stats.bootstrap(
        (scores,), _iqm, n_resamples=_RESAMPLES, batch=500, method="percentile", rng=np.random.default_rng(0)
    )
    return float(result.confidence_interval.low), float(result.confidence_interval.high)
