"""The policies that a run may publish, and the choice between them."""

from dataclasses import replace

from reinforced.agent.run.evaluation import Examiner
from reinforced.agent.run.frozen import Arrays, FrozenPolicy

# The training mean lags, and is of sampled actions. And a policy whose episodes have grown long sees so few
# starts that it can forget them. So policies are also set aside when these shares of the budget are left.
_MILESTONES = 0.9, 0.8, 0.6, 0.4, 0.2, 0.1
_LEAST_EPISODES = 2


class Contenders:
    def __init__(self, first: FrozenPolicy) -> None:
        self.proven = first  # the latest to play and be learned from without a fault
        self.best: FrozenPolicy | None = None  # by training mean
        self.earlier: list[FrozenPolicy] = []

    def set_aside(self, budget_left: float) -> None:
        if len(self.earlier) < sum(budget_left <= share for share in _MILESTONES):
            self.earlier.append(self.proven)

    def winner(self, last: FrozenPolicy, examiner: Examiner, on_target: bool) -> FrozenPolicy:
        """Successive halving: in each round those that are left share one evaluation's episodes.

        A tie goes to the later policy. The earlier ones sit out if the run has reached its target, or if
        it has too few episodes for a training mean, since then playing them would take longer than it did.
        """
        left = [last, self.best, *([] if on_target else reversed(self.earlier))] if self.best else [last]
        while len(left) > 1:
            episodes = examiner.settings.episodes
            each = min(episodes, max(episodes // len(left), _LEAST_EPISODES))
            left = sorted(left, key=lambda policy: -examiner.merit(policy, each))[: (len(left) + 1) // 2]
        return left[0]

    def parts(self) -> dict[str, Arrays]:
        named = {"proven": self.proven, "best": self.best}
        named |= {f"earlier-{index}": policy for index, policy in enumerate(self.earlier)}
        return {name: policy.arrays for name, policy in named.items() if policy}

    def load(self, parts: dict[str, Arrays]) -> None:
        self.proven = replace(self.proven, arrays=parts["proven"])
        self.best = replace(self.proven, arrays=parts["best"]) if "best" in parts else None
        earlier = sorted(name for name in parts if name.startswith("earlier-"))
        self.earlier = [replace(self.proven, arrays=parts[name]) for name in earlier]
