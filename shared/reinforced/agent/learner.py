"""The REINFORCE update: theta += alpha * sum_t Psi_t * grad log pi(a_t | s_t)."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from reinforced.agent.critic import Critic
from reinforced.agent.kernels.accelerator import AcceleratedNetwork
from reinforced.agent.kernels.devices import Device
from reinforced.agent.kernels.rng import Purpose, keys
from reinforced.agent.kernels.team import Team
from reinforced.agent.numbers import Number, ensure_finite, number, where
from reinforced.agent.optimizers import Optimizer
from reinforced.agent.optimizers.first_order import BY_NAME, Adam, FirstOrder
from reinforced.agent.optimizers.natural import Natural
from reinforced.agent.optimizers.probe import Probe
from reinforced.agent.policy import Policy
from reinforced.agent.policy.heads import Head
from reinforced.agent.policy.network import Network
from reinforced.agent.policy.normalizer import Normalizer
from reinforced.agent.returns import Estimator
from reinforced.agent.rollouts.batch import Batch
from reinforced.agent.run.heartbeat import Heartbeat
from reinforced.environments.spaces import Spaces
from reinforced.spec import Hyperparameters


class Diagnostics(NamedTuple):
    """As in `UpdateMetrics`. On a GPU they are tensors at first."""

    loss: float
    entropy: float
    grad_norm: float
    kl: float
    value_loss: float | None = None
    explained_variance: float | None = None

    def checked(self) -> "Diagnostics":
        """For when they are on the host."""
        ensure_finite(self.loss + self.grad_norm + self.kl, "policy's loss or gradient")
        ensure_finite(self.value_loss or 0, "critic's loss", "value_learning_rate")
        return self._replace(explained_variance=None) if math.isnan(self.explained_variance or 0) else self


class Learner:
    def __init__(
        self,
        settings: Hyperparameters,
        spaces: Spaces,
        seed: int,
        device: Device,
        heartbeat: Heartbeat,
        team: Team,
    ) -> None:
        layout = spaces.layout()
        normalizer = Normalizer(spaces.observation_size, settings.normalize_observations).to(device.TORCH)
        generator = np.random.default_rng(keys(seed, Purpose.WEIGHTS, 2).view(np.uint64))

        def network(hidden: list[int], outputs: int) -> Network:
            sizes = [spaces.observation_size, *hidden, outputs]
            network = device.Network(sizes, settings.activation == "relu", normalizer, heartbeat, team)
            network.initialize(generator, last_gain=0.01)  # every action starts out about equally likely
            return network

        self.settings, self.normalizer = settings, normalizer
        self.network = network(settings.hidden_sizes, layout.output_size)
        head = Head.of(layout, settings.initial_std or 1.0, bool(settings.action_mask))
        self.policy = Policy(self.network, head.to(device.TORCH))
        self.optimizer = _optimizer(self.policy, settings)
        self.estimator = Estimator(settings, device).to(device.TORCH)
        self.critic = None
        if settings.value_hidden_sizes is not None and settings.value_learning_rate and settings.value_steps:
            values = network(settings.value_hidden_sizes, 1)
            optimizer = BY_NAME.get(settings.optimizer, Adam)(values, settings.value_learning_rate)
            self.critic = Critic(values, optimizer, settings.value_steps)

    def learn(self, batch: Batch, left: float) -> Diagnostics:
        """Update from a batch that the current policy played. `left` is the budget's unspent share."""
        decay = left if self.settings.lr_schedule == "linear" else 1.0
        psi, returns, values = self.estimator.forward(batch, self.critic, left)
        loss, gradient = self.policy_gradient(batch, psi)
        norm = self._clip(loss, gradient)

        probe = Probe(self.policy, batch, self.optimizer.PROBED_STEPS)
        if self.settings.update == "batch":
            self.optimizer.step(gradient, decay, probe)
        else:
            self._step_by_step(batch, psi, decay)
        ensure_finite(kl := probe.settled or probe.kl(), "policy's output")

        fit = self.critic.fit(batch.observations, returns, values, decay) if self.critic else ()
        self.normalizer.observe(batch.observations)
        return Diagnostics(number(loss), number(probe.before.entropy().mean()), norm, kl, *fit)

    def policy_gradient(self, batch: Batch, psi: Tensor) -> tuple[Tensor, Tensor]:
        """The loss, and its gradient as one vector."""
        count = len(batch.stops) if self.settings.loss_average == "episodes" else len(batch)
        steps = batch.observations, batch.masks, batch.actions, psi
        if isinstance(self.network, AcceleratedNetwork):
            return self.network.surrogate(
                self.policy.head, steps, batch.recorded, 1 / count, self.settings.entropy_coef / count
            )
        loss = self.loss(*steps) / count
        return loss, self.optimizer.gradient(loss)

    def loss(self, observations: Tensor, masks: Tensor, actions: Tensor, psi: Tensor) -> Tensor:
        """The surrogate whose gradient is REINFORCE's estimate."""
        pi = self.policy.forward(observations, masks)
        loss = -pi.log_prob(actions).dot(psi)
        if bonus := self.settings.entropy_coef:
            loss = loss - bonus * pi.entropy().sum()
        return loss

    def _clip(self, loss: Tensor, gradient: Tensor) -> Number:
        """Gives the norm that it had."""
        norm = number(torch.linalg.vector_norm(gradient))
        ensure_finite(number(loss) + norm, "policy's loss or gradient")
        if limit := self.settings.max_grad_norm:
            gradient *= limit / where(norm > limit, norm, limit)
        return norm

    def _step_by_step(self, batch: Batch, psi: Tensor, decay: float) -> None:
        settings, optimizer, steps = (
            self.settings,
            self.optimizer,
            (batch.observations, batch.masks, batch.actions, psi),
        )
        if isinstance(self.network, AcceleratedNetwork) and isinstance(optimizer, FirstOrder):
            self.network.step_by_step(
                self.policy.head, steps, optimizer, decay, settings.entropy_coef, settings.max_grad_norm
            )
            return
        for t in range(len(batch)):
            loss = self.loss(*(each[t : t + 1] for each in steps))
            self._clip(loss, gradient := optimizer.gradient(loss))
            optimizer.step(gradient, decay)

    def parts(self) -> dict[str, nn.Module]:
        """Everything that learning changes."""
        parts = {"policy": self.policy, "optimizer": self.optimizer, "estimator": self.estimator}
        return parts | ({"critic": self.critic} if self.critic else {})


def _optimizer(policy: Policy, settings: Hyperparameters) -> Optimizer:
    if settings.optimizer == "natural":
        assert settings.max_kl
        return Natural(policy, settings.max_kl)
    assert settings.learning_rate
    return BY_NAME[settings.optimizer](policy, settings.learning_rate)
