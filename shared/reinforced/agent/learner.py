"""The REINFORCE update: theta += alpha * sum_t Psi_t * grad log pi(a_t | s_t)."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from reinforced.agent.batch import Batch
from reinforced.agent.checkpoint import Stateful
from reinforced.agent.critic import Critic
from reinforced.agent.devices import Device, cpu
from reinforced.agent.distributions import Distribution
from reinforced.agent.errors import Diverged
from reinforced.agent.kernels import per_step
from reinforced.agent.kernels.mlp import scratch_for
from reinforced.agent.kernels.rng import Purpose, keys
from reinforced.agent.network import Network
from reinforced.agent.normalizer import Normalizer
from reinforced.agent.optimizers import Optimizer
from reinforced.agent.pulse import Pulse
from reinforced.agent.returns import Estimator
from reinforced.agent.rollouts.lanes import Policy
from reinforced.agent.spaces import Spaces
from reinforced.spec import Hyperparameters


class Diagnostics(NamedTuple):
    loss: float
    entropy: float
    grad_norm: float
    value_loss: float | None = None


class Learner:
    def __init__(
        self, settings: Hyperparameters, spaces: Spaces, seed: int, device: Device, pulse: Pulse
    ) -> None:
        self.settings, self.head, self.device = settings, spaces.head(), device
        self.normalizer = Normalizer(spaces.observation_size, settings.normalize_observations)
        self.distribution = Distribution.of(self.head, settings.initial_std or 1.0, settings.action_mask)
        self.estimator = Estimator(settings, device)
        for module in self.normalizer, self.distribution, self.estimator:
            module.to(device.TORCH)
        generator = np.random.default_rng(keys(seed, Purpose.WEIGHTS, 2).view(np.uint64))

        def network(hidden: list[int], outputs: int) -> Network:
            sizes = [spaces.observation_size, *hidden, outputs]
            network = Network(sizes, settings.activation == "relu", self.normalizer, device.TORCH, pulse)
            network.initialize(generator, last_gain=0.01)  # every action starts out about equally likely
            return network

        self.network = network(settings.hidden_sizes, self.head.output_size)
        self.parameters = [self.network.weights, *self.distribution.parameters()]
        self.optimizer = Optimizer(settings.optimizer, self.parameters, settings.learning_rate)
        self.critic = None
        if settings.value_hidden_sizes is not None and settings.value_learning_rate and settings.value_steps:
            values = network(settings.value_hidden_sizes, 1)
            optimizer = Optimizer(settings.optimizer, [values.weights], settings.value_learning_rate)
            self.critic = Critic(values, optimizer, settings.value_steps, device).to(device.TORCH)

    def policy(self) -> Policy:
        return Policy(self.network.snapshot(), self.head, self.distribution.std().numpy(force=True))

    def parts(self) -> dict[str, Stateful]:
        """Everything that learning changes."""
        parts: dict[str, Stateful] = {
            "network": self.network,
            "distribution": self.distribution,
            "normalizer": self.normalizer,
            "optimizer": self.optimizer,
            "estimator": self.estimator,
        }
        if critic := self.critic:
            parts |= {
                "critic": critic,
                "critic_network": critic.network,
                "critic_optimizer": critic.optimizer,
            }
        return parts

    def learn(self, batch: Batch, decay: float) -> Diagnostics:
        """Update from a batch that the current policy played. `decay` scales the learning rates."""
        weights, returns, values = self.estimator.forward(batch, self.critic)
        diagnostics = self.differentiate(batch, weights)
        if self.settings.update == "batch":
            self._step(diagnostics.grad_norm, decay)
        else:
            self._step_by_step(batch, weights, decay)
        if self.critic is not None:
            value_loss = self.critic.fit(batch.observations, returns, values, decay)
            diagnostics = diagnostics._replace(value_loss=value_loss)
        self.normalizer.observe(batch.observations)
        return diagnostics

    def differentiate(self, batch: Batch, weights: Tensor, t: int | None = None) -> Diagnostics:
        """Set the gradients from the loss of the whole batch, or of step t at the current weights."""
        steps = [batch.observations, batch.actions, batch.masks, weights]
        observations, actions, masks, weights = steps if t is None else [each[t : t + 1] for each in steps]
        outputs = batch.outputs if t is None else self.device.forward(self.network, observations)
        count = len(batch.stops) if self.settings.loss_average == "episodes" else len(weights)

        outputs = outputs.detach().requires_grad_()
        log_prob, entropy = self.distribution.forward(outputs, actions, masks)
        loss = log_prob.dot(weights) / -count
        if self.settings.entropy_coef:
            loss = loss - self.settings.entropy_coef * entropy.sum() / count

        # Autograd goes as far as the network's outputs, and the device takes it from there.
        output_gradient, *gradients = torch.autograd.grad(loss, [outputs, *self.parameters[1:]])
        self.device.backward(self.network, observations, output_gradient)
        for parameter, gradient in zip(self.parameters[1:], gradients, strict=True):
            parameter.grad = gradient
        norm = math.hypot(*map(torch.linalg.vector_norm, [self.network.gradient, *gradients]))
        diagnostics = Diagnostics(loss.item(), entropy.detach().mean().item(), norm)
        if not math.isfinite(diagnostics.loss + diagnostics.entropy + norm):
            raise Diverged.in_the("policy's loss or gradient")
        return diagnostics

    def _step(self, norm: float, decay: float) -> None:
        if (limit := self.settings.max_grad_norm) and norm > limit:
            torch.nn.utils.clip_grads_with_norm_(self.parameters, limit, torch.tensor(norm))
        self.optimizer.step(decay)

    def _step_by_step(self, batch: Batch, weights: Tensor, decay: float) -> None:
        settings = self.settings
        extras = settings.entropy_coef or settings.max_grad_norm or settings.action_mask
        if settings.optimizer == "sgd" and self.device is cpu and not extras:
            mlp, rates = self.network.view, weights.numpy() * np.float32(settings.learning_rate * decay)
            log_std = self.parameters[1].detach().numpy() if len(self.parameters) > 1 else rates[:0]
            for rows in self.network.stints(len(batch)):
                steps = batch.observations.numpy()[rows], batch.actions.numpy()[rows], rates[rows]
                per_step.ascend(mlp, log_std, self.head.choices, *steps, scratch_for(mlp))
            return
        for t in range(len(batch)):
            self._step(self.differentiate(batch, weights, t).grad_norm, decay)
