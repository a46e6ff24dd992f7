"""What a user should know about a run that ended in good order, but badly."""

from collections.abc import Iterator

from reinforced.agent.scoreboard import Scoreboard
from reinforced.outcome import Caveat, Scores
from reinforced.spec import Spec

_CERTAIN = 0.01  # of the first entropy: a policy below it has stopped trying other actions


def caveats(spec: Spec, board: Scoreboard, scores: Scores) -> Iterator[Caveat]:
    score, target = getattr(scores, spec.evaluation.mode).mean, spec.stop.target_return
    if target is not None and score >= target:
        return
    collapse = _collapse(spec, board, scores)
    if target is not None:
        advice = "" if collapse else "; raise the budget, or train on with from_job"
        message = f"the policy scores {score:,.4g}, short of the target of {target:,g}{advice}"
        yield Caveat(code="target_missed", message=message)
    if collapse:
        message = f"the policy collapsed: {collapse}; lower learning_rate, or raise entropy_coef"
        yield Caveat(code="collapsed", message=message)


def _collapse(spec: Spec, board: Scoreboard, scores: Scores) -> str | None:
    """Changes count only when they are larger than the spread of single episodes."""
    first, peak, last = board.first_mean, board.peak_mean, board.mean_return
    if first is None or peak is None or last is None:
        return None
    level, noise = max(last, scores.sampled.mean), max(board.spread, scores.sampled.std, 1e-6 * abs(last))
    if peak - level > max(noise, (peak - first) / 2):
        return f"its training mean fell from {peak:,.4g} to {last:,.4g}"
    discrete = spec.hyperparameters.initial_std is None and scores.sampled.mean == scores.greedy.mean
    if discrete and board.entropy < _CERTAIN * board.first_entropy and level - first <= noise:
        return "it stopped exploring before it had learned anything"
    return None
