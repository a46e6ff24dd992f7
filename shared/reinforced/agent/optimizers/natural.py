"""The natural gradient F^-1 g, in a step that is sized by its KL divergence."""

import math

import torch
from torch import Tensor, nn

from reinforced.agent.optimizers import Optimizer
from reinforced.agent.optimizers.fisher import Fisher
from reinforced.agent.optimizers.probe import Probe
from reinforced.agent.policy import Policy

MOMENTUM = 0.85
_MARGIN = 0.97  # KL is only nearly quadratic in the step, so aim a little short
_TRIALS = 10


class Natural(Optimizer):
    PROBED_STEPS = 2048
    momentum: Tensor

    def __init__(self, policy: Policy, max_kl: float) -> None:
        super().__init__(policy)
        self.max_kl, self.fisher = max_kl, Fisher(policy)
        self.momentum = nn.Buffer(torch.zeros_like(self.weights))

    def step(self, gradient: Tensor, decay: float, probe: Probe | None = None) -> None:
        assert probe is not None
        self.fisher.observe(probe)
        direction = self.fisher.solve(self.momentum.mul_(MOMENTUM).add_(gradient))
        if (curvature := direction.dot(self.momentum).item()) > 1e-20:
            self._search(direction / math.sqrt(curvature), self.max_kl * decay, probe)

    def _search(self, direction: Tensor, limit: float, probe: Probe) -> None:
        """Step along a direction of unit Fisher norm, and back off until the measured KL is within the limit.

        It never goes further than the Fisher matrix allows, which also remembers earlier batches' states.
        """
        start, size = self.weights.clone(), math.sqrt(2 * limit)
        for _ in range(_TRIALS):
            torch.sub(start, direction, alpha=size, out=self.weights)
            if (kl := float(probe.kl())) <= limit:
                probe.settled = kl
                return
            size *= max(0.1, _MARGIN * math.sqrt(limit / kl))
        self.weights.copy_(start)
