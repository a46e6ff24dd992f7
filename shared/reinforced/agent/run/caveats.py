"""What a user should know about a run that ended in good order, but badly."""

from collections.abc import Iterator

from reinforced.agent.run.scoreboard import Scoreboard
from reinforced.outcome import Caveat, Scores
from reinforced.spec import Spec


def caveats(spec: Spec, board: Scoreboard, scores: Scores, discrete: bool) -> Iterator[Caveat]:
    score, target = getattr(scores, spec.evaluation.mode).mean, spec.stop.target_return
    if target is not None and (score >= target or board.reaches(target)):
        return
    collapse = _collapse(board, scores, discrete, missed=target is not None)
    if target is not None:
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
