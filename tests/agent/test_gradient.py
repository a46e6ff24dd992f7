"""The update against a hand-worked example, and against REINFORCE written in plain torch."""

import numpy as np
import pytest
import torch
from gymnasium import spaces
from torch import distributions, nn

from tests.agent.toys import ACTION_SPACES, PLAIN, play, register, scripted, shake, trainer


def test_a_hand_worked_update():
    # With zero weights p(1) = 1/2, so grad log pi is (a - 1/2) * (x, 1).
    # At gamma 1/2, the first episode has G_0 = 2 and G_1 = 2, and the second has G_0 = -4.
    #   sum = 2 * (+1/2) * (1, 0, 1) + 2 * (-1/2) * (0, 3, 1) - 4 * (+1/2) * (2, 1, 1) = (-3, -5, -2)
    # The mean over 2 episodes, times a learning rate of 0.1, is (-0.15, -0.25, -0.1).
    run = trainer(register(), **PLAIN, gamma=0.5, learning_rate=0.1, loss_average="episodes")
    run.learner.network.weights.zero_()
    run.learner.learn(scripted(run, [[([1, 0], 1, 1), ([0, 3], 0, 2)], [([2, 1], 1, -4)]]), decay=1)
    ((matrix, bias),) = run.learner.network.layers
    assert [*matrix[:, 0], *bias] == pytest.approx([-0.15, -0.25, -0.1])


class Reference(nn.Module):
    """The same policy, from torch's own layers and distributions."""

    def __init__(self, learner):
        super().__init__()
        self.linears, self.choices = nn.ModuleList(), learner.head.choices.tolist()
        self.activation = torch.relu if learner.network.relu else torch.tanh
        for matrix, bias in learner.network.layers:
            self.linears.append(nn.Linear(*matrix.shape))
            self.linears[-1].load_state_dict({"weight": matrix.T, "bias": bias})
        self.log_std = nn.Parameter(learner.distribution.std().log())

    def forward(self, x, actions, masks):
        for index, linear in enumerate(self.linears):
            x = linear(self.activation(x) if index else x)
        if not self.choices:
            normal = distributions.Normal(x, self.log_std.exp())
            return normal.log_prob(actions).sum(1), normal.entropy().sum(1)
        log_prob = entropy = 0
        allowed = masks.split(self.choices, 1) if masks.shape[1] else [None] * len(self.choices)
        outputs = x.split([1 if count == 2 else count for count in self.choices], 1)
        for count, logits, action, mask in zip(self.choices, outputs, actions.T, allowed, strict=True):
            logits = torch.cat([torch.zeros_like(logits), logits], 1) if count == 2 else logits
            part = distributions.Categorical(
                logits=logits if mask is None else logits.masked_fill(~mask, -1e9)
            )
            log_prob, entropy = log_prob + part.log_prob(action), entropy + part.entropy()
        return log_prob, entropy


def returns_to_go(batch, gamma):
    pieces = batch.rewards.split(batch.lengths.tolist())
    return torch.tensor(
        [sum(r * gamma**k for k, r in enumerate(piece[t:])) for piece in pieces for t in range(len(piece))]
    )


def noisy(action_space, **options):
    return register(
        lambda env, _: (env.np_random.normal(), env.np_random.random() < 0.3),
        action_space=action_space,
        **options,
    )


def assert_updates_alike(run, optimizer):
    settings, learner = run.spec.hyperparameters, run.learner
    shake(learner.network)
    reference, start = Reference(learner), learner.network.weights.clone()
    optimizer = optimizer(reference.parameters(), lr=settings.learning_rate)
    for _ in range(3):
        batch = play(run)
        weights = returns_to_go(batch, settings.gamma)
        whole = settings.update == "batch"
        for rows in [slice(None)] if whole else [slice(t, t + 1) for t in range(len(batch))]:
            log_prob, entropy = reference(batch.observations[rows], batch.actions[rows], batch.masks[rows])
            loss = -(log_prob * weights[rows] + settings.entropy_coef * entropy).mean()
            optimizer.zero_grad()
            loss.backward()
            norm = nn.utils.clip_grad_norm_(reference.parameters(), settings.max_grad_norm or np.inf)
            optimizer.step()
        diagnostics = learner.learn(batch, decay=1)
        if whole:
            assert diagnostics[:3] == pytest.approx(
                (loss.item(), entropy.mean().item(), norm.item()), rel=1e-3, abs=1e-5
            )
    torch.testing.assert_close(Reference(learner).state_dict(), reference.state_dict(), atol=2e-5, rtol=1e-3)
    assert reference.choices == [1] or not torch.equal(start, learner.network.weights)


@pytest.mark.parametrize("update", ["batch", "per_step"])
@pytest.mark.parametrize("entropy_coef", [0, 0.1])
@pytest.mark.parametrize("name", ACTION_SPACES)
def test_every_kind_of_action_updates_as_autograd_says(name, entropy_coef, update):
    settings = PLAIN | {"hidden_sizes": [5, 17], "learning_rate": 0.005, "episodes_per_update": 4}
    run = trainer(noisy(ACTION_SPACES[name]), **settings, entropy_coef=entropy_coef, update=update)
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
    run = trainer(env_id, **PLAIN, action_mask=True, entropy_coef=0.1, learning_rate=0.1)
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


def test_the_linear_schedule_falls_over_the_budget():
    run = trainer(
        "CartPole-v1", {"max_steps": 640}, learning_rate=0.1, value_learning_rate=0.2, steps_per_update=160
    )
    optimizers = run.learner.optimizer, run.learner.critic.optimizer
    rates = [[each.inner.param_groups[0]["lr"] for each in optimizers] for _ in run.train()]
    np.testing.assert_allclose(rates, np.outer([1, 0.75, 0.5, 0.25], [0.1, 0.2]))
