"""The update against a hand-worked example, and against REINFORCE written in plain torch."""

import numpy as np
import pytest
import torch
from gymnasium import spaces
from torch import nn

from reinforced.agent.kernels import descent
from reinforced.agent.optimizers.first_order import Sgd
from tests.agent.reference import Reference, kl
from tests.agent.toys import (
    ACTION_SPACES,
    PLAIN,
    history,
    noisy,
    play,
    register,
    scripted,
    shake,
    trainer,
    weights,
)


def test_a_hand_worked_update():
    # With zero weights p(1) = 1/2, so grad log pi is (a - 1/2) * (x, 1).
    # At gamma 1/2, the first episode has G_0 = 2 and G_1 = 2, and the second has G_0 = -4.
    #   sum = 2 * (+1/2) * (1, 0, 1) + 2 * (-1/2) * (0, 3, 1) - 4 * (+1/2) * (2, 1, 1) = (-3, -5, -2)
    # The mean over 2 episodes, times a learning rate of 0.1, is (-0.15, -0.25, -0.1).
    run = trainer(register(), **PLAIN, gamma=0.5, learning_rate=0.1, loss_average="episodes")
    run.learner.optimizer.weights.zero_()
    run.learner.learn(scripted(run, [[([1, 0], 1, 1), ([0, 3], 0, 2)], [([2, 1], 1, -4)]]), left=1)
    ((matrix, bias),) = run.learner.network.layers
    assert [*matrix[:, 0], *bias] == pytest.approx([-0.15, -0.25, -0.1])


def returns_to_go(batch, gamma):
    pieces = batch.rewards.split(batch.lengths.tolist())
    return torch.tensor(
        [sum(r * gamma**k for k, r in enumerate(piece[t:])) for piece in pieces for t in range(len(piece))]
    )


def assert_updates_alike(run, optimizer):
    settings, learner = run.spec.hyperparameters, run.learner
    shake(learner.network)
    reference, start = Reference(learner), weights(run)
    optimizer = optimizer(reference.parameters(), lr=settings.learning_rate)
    for _ in range(3):
        batch = play(run)
        psi = returns_to_go(batch, settings.gamma)
        whole = settings.update == "batch"
        for rows in [slice(None)] if whole else [slice(t, t + 1) for t in range(len(batch))]:
            log_prob, entropy = reference(batch.observations[rows], batch.actions[rows], batch.masks[rows])
            loss = -(log_prob * psi[rows] + settings.entropy_coef * entropy).mean()
            optimizer.zero_grad()
            loss.backward()
            norm = nn.utils.clip_grad_norm_(reference.parameters(), settings.max_grad_norm or np.inf)
            optimizer.step()
        before = Reference(learner)
        diagnostics = learner.learn(batch, left=1)
        assert diagnostics.kl == pytest.approx(
            kl(before, Reference(learner), batch).item(), rel=1e-2, abs=1e-6
        )
        if whole:
            assert diagnostics[:3] == pytest.approx(
                (loss.item(), entropy.mean().item(), norm.item()), rel=1e-3, abs=1e-5
            )
    torch.testing.assert_close(Reference(learner).state_dict(), reference.state_dict(), atol=2e-5, rtol=1e-3)
    assert reference.choices == [1] or not torch.equal(start, weights(run))


@pytest.mark.parametrize("update", ["batch", "per_step"])
@pytest.mark.parametrize("entropy_coef", [0, 0.1])
@pytest.mark.parametrize("name", ACTION_SPACES)
def test_every_kind_of_action_updates_as_autograd_says(name, entropy_coef, update):
    settings = PLAIN | {"hidden_sizes": [5, 17], "learning_rate": 0.005, "episodes_per_update": 4}
    run = trainer(noisy(ACTION_SPACES[name]), **settings | {"entropy_coef": entropy_coef}, update=update)
    assert_updates_alike(run, torch.optim.SGD)


@pytest.mark.parametrize("update", ["batch", "per_step"])
@pytest.mark.parametrize("optimizer", [torch.optim.Adam, torch.optim.RMSprop, torch.optim.SGD])
def test_every_optimizer_steps_as_torchs_does_after_clipping(optimizer, update):
    settings = PLAIN | {"hidden_sizes": [6], "activation": "relu", "optimizer": optimizer.__name__}
    run = trainer(
        noisy(spaces.Box(-1, 1, (2,))), **settings, update=update, max_grad_norm=0.05, episodes_per_update=3
    )
    assert_updates_alike(run, optimizer)


@pytest.mark.parametrize("counts", [[2], [4], [3, 2, 4]])
def test_masked_actions_are_neither_taken_nor_learned_from(counts):
    def publish(env):
        env.mask = tuple(
            np.int8(env.np_random.permutation(count) <= env.np_random.integers(count)) for count in counts
        )
        return {"action_mask": env.mask}

    def rule(env, action):
        assert all(mask[option] for mask, option in zip(env.mask, action, strict=True))
        return env.np_random.normal(), env.t == 10

    env_id = register(rule, action_space=spaces.MultiDiscrete(counts), info=publish)
    run = trainer(env_id, **PLAIN | {"entropy_coef": 0.1}, action_mask=True, learning_rate=0.1)
    assert_updates_alike(run, torch.optim.SGD)


def test_the_environment_gets_the_clipped_action_and_the_loss_the_raw_one():
    given = []
    env_id = register(
        lambda env, action: (given.append(action[0]) or 1.0, env.t == 200),
        action_space=spaces.Box(0, 4, (1,)),
    )
    batch = play(trainer(env_id, **PLAIN, initial_std=2, episodes_per_update=1))
    raw = batch.actions[:, 0].numpy()
    assert raw.min() < -2
    assert raw.max() > 2
    np.testing.assert_allclose(given, np.clip(2 + 2 * raw, 0, 4), atol=1e-6)


def test_the_linear_schedule_falls_over_the_budget(monkeypatch):
    rates = []
    monkeypatch.setattr(Sgd, "step", lambda self, _, decay, *probe: rates.append(self.learning_rate * decay))
    monkeypatch.setattr(descent, "descend", lambda *arguments: rates.append(arguments[-1]))
    settings = {"learning_rate": 0.1, "value_learning_rate": 0.2, "value_steps": 1, "steps_per_update": 160}
    history(trainer("CartPole-v1", {"max_steps": 640}, optimizer="sgd", **settings))
    np.testing.assert_allclose(rates, np.outer([1, 0.75, 0.5, 0.25], [0.1, 0.2]).ravel())


def test_kept_activations_give_the_same_gradient_and_only_while_the_weights_are_unchanged():
    run = trainer("Acrobot-v1", hidden_sizes=[256, 224], num_envs=3, steps_per_update=90, entropy_coef=0.1)
    learner, psi = run.learner, torch.linspace(-1, 2, 90)
    shake(learner.network, size=0.1)
    batch = play(run)
    assert batch.recorded.hidden.shape == (90, 480)
    for change in (
        lambda: None,
        lambda: learner.normalizer.shift.add_(1),
        lambda: shake(learner.network, 1, 0.1),
    ):
        change()
        loss = learner.loss(batch.observations, batch.masks, batch.actions, psi) / 90
        found = learner.policy_gradient(batch, psi)
        torch.testing.assert_close(
            found, (loss, learner.optimizer.gradient(loss)), atol=1e-5, rtol=1e-3, check_dtype=False
        )


def test_explained_variance_is_that_of_the_critic_before_it_learns():
    run = trainer("Pendulum-v1", {"max_steps": 20_000})
    history(run)
    batch = play(run)
    _, returns, values = run.learner.estimator.forward(batch, run.learner.critic)
    expected = 1 - np.var((returns - values).numpy()) / np.var(returns.numpy())
    assert run.learner.learn(batch, left=1).explained_variance == pytest.approx(expected)
    assert 0.1 < expected < 1
