"""What a user should know about a run that ended in good order, but badly."""

from collections.abc import Iterator

from reinforced.agent.run.scoreboard import Scoreboard
from reinforced.outcome import Caveat, Score, Scores
from reinforced.spec import Spec, defaults, limits


def caveats(spec: Spec, board: Scoreboard, scores: Scores, discrete: bool) -> Iterator[Caveat]:
    if not spec.evaluate_only:
        yield from _of_training(spec, board, scores, discrete)
    score: Score = getattr(scores, spec.evaluation.mode)
    if score.cut and spec.hyperparameters.max_episode_steps == defaults.GENERAL_MAX_EPISODE_STEPS:
        message = (
            f"{score.cut:,} of {score.episodes:,} evaluation episodes had not ended after "
            f"{defaults.GENERAL_MAX_EPISODE_STEPS:,} steps, and scoring stops after a few such; "
            "set max_episode_steps to the length that you mean"
        )
        yield Caveat(code="episodes_cut", message=message)
    if scores.ranking(spec.evaluation) is None:
        message = (
            f"no evaluation episode ended with a value for {spec.evaluation.metric}, so the job has no score"
        )
        yield Caveat(code="metric_missing", message=message)
    if board.dropped_metrics:
        message = f"info holds more than {limits.MAX_METRICS} numbers, and only the first were recorded"
        yield Caveat(code="metrics_dropped", message=message)


def _of_training(spec: Spec, board: Scoreboard, scores: Scores, discrete: bool) -> Iterator[Caveat]:
    stop, sign = spec.stop, spec.evaluation.sign
    targets = [
        (getattr(scores, spec.evaluation.mode).mean, stop.target_return, 1),
        (scores.ranking(spec.evaluation), stop.target_score, sign),
    ]
    aims = [
        (score, target, sign) for score, target, sign in targets if score is not None and target is not None
    ]
    reached = board.reaches(stop.target_return) or board.reached_score
    if reached or any(score * sign >= target * sign for score, target, sign in aims):
        return
    collapse = _collapse(board, scores, discrete, missed=bool(aims))
    for score, target, _ in aims:
        advice = "" if collapse else "; raise the budget, or train on with from_job"
        message = f"the policy scores {score:,.4g}, short of the target of {target:,g}{advice}"
        yield Caveat(code="target_missed", message=message)
    if collapse:
        step = "max_kl" if spec.hyperparameters.max_kl else "learning_rate"
        message = f"the policy collapsed: {collapse}; lower {step}, or raise entropy_coef"
        yield Caveat(code="collapsed", message=message)


def _collapse(board: Scoreboard, scores: Scores, discrete: bool, missed: bool) -> str | None:
    """Changes count only when they are larger than the spread of single episodes."""
    first, peak, last = board.first_mean, board.peak_mean, board.mean_return
    if first is None or peak is None or last is None:
        return None
    level, noise = max(last, scores.sampled.mean), max(board.spread, scores.sampled.std, 1e-6 * abs(last))
    if peak - level > max(noise, (peak - first) / 2):
        return f"its training mean fell from {peak:,.4g} to {last:,.4g}"
    # A policy that has learned all there is grows certain too, but later.
    too_soon = board.certain_updates > board.updates / 2
    if discrete and too_soon and (missed or level - first <= noise):
        return f"it did not explore in {board.certain_updates:,} of {board.updates:,} updates"
    return None
