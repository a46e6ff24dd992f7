"""The REINFORCE update: theta += alpha * sum_t Psi_t * grad log pi(a_t | s_t)."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from reinforced.agent.critic import Critic
from reinforced.agent.errors import Diverged
from reinforced.agent.kernels.accelerator import AcceleratedNetwork
from reinforced.agent.kernels.devices import Device
from reinforced.agent.kernels.rng import Purpose, keys
from reinforced.agent.optimizers import Optimizer
from reinforced.agent.optimizers.first_order import BY_NAME, Adam
from reinforced.agent.optimizers.natural import Natural
from reinforced.agent.optimizers.probe import Probe
from reinforced.agent.policy import Policy
from reinforced.agent.policy.distributions import Distribution
from reinforced.agent.policy.heads import Head
from reinforced.agent.policy.network import Network
from reinforced.agent.policy.normalizer import Normalizer
from reinforced.agent.returns import Estimator
from reinforced.agent.rollouts.batch import Batch
from reinforced.agent.run.heartbeat import Heartbeat
from reinforced.environments.spaces import Spaces
from reinforced.spec import Hyperparameters


class Diagnostics(NamedTuple):
    """As in `UpdateMetrics`."""

    loss: float
    entropy: float
    grad_norm: float
    kl: float
    value_loss: float | None = None
    explained_variance: float | None = None


class Learner:
    def __init__(
        self, settings: Hyperparameters, spaces: Spaces, seed: int, device: Device, heartbeat: Heartbeat
    ) -> None:
        layout = spaces.layout()
        normalizer = Normalizer(spaces.observation_size, settings.normalize_observations).to(device.TORCH)
        generator = np.random.default_rng(keys(seed, Purpose.WEIGHTS, 2).view(np.uint64))

        def network(hidden: list[int], outputs: int) -> Network:
            sizes = [spaces.observation_size, *hidden, outputs]
            network = device.Network(sizes, settings.activation == "relu", normalizer, heartbeat)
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
        pi = self.policy.forward(batch.observations, batch.masks, batch.recorded)
        loss = self.loss(pi, batch.actions, psi, len(batch.stops))
        gradient, norm = self._gradient(loss)

        probe = Probe(self.policy, batch, pi, self.optimizer.PROBED_STEPS)
        if self.settings.update == "batch":
            self.optimizer.step(gradient, decay, probe)
        else:
            self._step_by_step(batch, psi, decay)
        if not math.isfinite(kl := probe.kl()):
            raise Diverged.in_the("policy's output")

        fit = self.critic.fit(batch.observations, returns, values, decay) if self.critic else ()
        self.normalizer.observe(batch.observations)
        return Diagnostics(loss.item(), probe.before.entropy().mean().item(), norm, kl, *fit)

    def loss(self, pi: Distribution, actions: Tensor, psi: Tensor, episodes: int) -> Tensor:
        """The surrogate whose gradient is REINFORCE's estimate."""
        count = episodes if self.settings.loss_average == "episodes" else psi.numel()
        loss = pi.log_prob(actions).dot(psi / -count)
        if bonus := self.settings.entropy_coef:
            loss = loss - bonus / count * pi.entropy().sum()
        return loss

    def _gradient(self, loss: Tensor) -> tuple[Tensor, float]:
        """Clipped, and its norm before that."""
        gradient = self.optimizer.gradient(loss)
        norm = torch.linalg.vector_norm(gradient).item()
        if not math.isfinite(loss.item() + norm):
            raise Diverged.in_the("policy's loss or gradient")
        if (limit := self.settings.max_grad_norm) and norm > limit:
            gradient *= limit / norm
        return gradient, norm

    def _step_by_step(self, batch: Batch, psi: Tensor, decay: float) -> None:
        settings, network = self.settings, self.network
        extras = settings.entropy_coef or settings.max_grad_norm or settings.action_mask
        if settings.optimizer == "sgd" and isinstance(network, AcceleratedNetwork) and not extras:
            assert settings.learning_rate
            rates = psi * (settings.learning_rate * decay)
            network.ascend(self.policy.head, batch.observations, batch.actions, rates)
            return
        for t in range(len(batch)):
            step = slice(t, t + 1)
            pi = self.policy.forward(batch.observations[step], batch.masks[step])
            loss = self.loss(pi, batch.actions[step], psi[step], 1)
            self.optimizer.step(self._gradient(loss)[0], decay)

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
