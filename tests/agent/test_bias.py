"""Each estimator's exact mean and variance on a tiny MDP, by enumerating every batch that it could see."""

from functools import cache
from itertools import product

import numpy as np
import pytest
import torch
from gymnasium import spaces

from tests.agent.toys import PLAIN, play, register, scripted, trainer

# [state][action]: the reward, and the chance of each next state. None ends the episode.
MDP = [
    [(3, {1: 0.7, 2: 0.3}), (5, {2: 0.5, None: 0.5})],
    [(4, {2: 1}), (2, {None: 1})],
    [(6, {None: 1}), (3, {None: 1})],
]
LOGITS = torch.tensor([0.3, -0.6, 0.9])


def rule(env, action):
    reward, chances = MDP[env.state][action]
    successor = list(chances)[env.np_random.choice(len(chances), p=list(chances.values()))]
    env.state = successor or 0
    return reward, successor is None


def see(env):
    env.state = env.state if env.t else 0
    return env.state


ENV = register(rule, observation_space=spaces.Discrete(3), see=see)


def episodes(logits, state=0):
    """Every episode from a state, with its probability."""
    if state is None:
        yield [], torch.tensor(1.0)
        return
    for action, (reward, chances) in enumerate(MDP[state]):
        p = (logits[state] * (2 * action - 1)).sigmoid()
        for successor, chance in chances.items():
            for rest, q in episodes(logits, successor):
                yield [(np.eye(3)[state], action, reward), *rest], p * chance * q


def value(logits, gamma, state=0):
    return sum(
        p * sum(gamma**t * r for t, (_, _, r) in enumerate(steps)) for steps, p in episodes(logits, state)
    )


def true_gradient(gamma):
    logits = LOGITS.clone().requires_grad_()
    return torch.autograd.grad(value(logits, gamma), logits)[0].numpy()


def agent(gamma, critic_error=0.5, **settings):
    run = trainer(ENV, **PLAIN | {"gamma": gamma, "loss_average": "episodes"} | settings)
    run.learner.network.layers[0][0][:, 0] = LOGITS
    if critic := run.learner.critic:  # roughly right, as a learned one is
        critic.moments[:] = torch.tensor([1, 0, 1])
        values = torch.stack([value(LOGITS, gamma, state) for state in range(3)])
        critic.network.layers[0][0][:, 0] = values + critic_error * torch.tensor([1, -1, 1])
    return run


def estimate(run, batch):
    learner = run.learner
    psi = learner.estimator.forward(batch, learner.critic)[0]
    return -learner.policy_gradient(batch, psi)[1][:3].numpy()


@cache
def moments(gamma, returns, baseline, **settings):
    """Mean and total variance of the estimate from two episodes."""
    critic = {"value_hidden_sizes": [], "gae_lambda": 1} if baseline == "value" else {}
    run = agent(gamma, returns=returns, baseline=baseline, **critic | settings)
    pairs = list(product(episodes(LOGITS), repeat=2))
    chances = np.array([p * q for (_, p), (_, q) in pairs])
    estimates = np.array([estimate(run, scripted(run, [first, second])) for (first, _), (second, _) in pairs])
    mean = chances @ estimates
    return mean, chances @ ((estimates - mean) ** 2).sum(1)


UNBIASED = [(1, "episode"), (1, "to_go"), (0.8, "episode"), (0.8, "weighted_to_go")]


@pytest.mark.parametrize("baseline", ["none", "mean", "value"])
@pytest.mark.parametrize(("gamma", "returns"), UNBIASED)
def test_the_mean_is_the_true_gradient(gamma, returns, baseline):
    np.testing.assert_allclose(moments(gamma, returns, baseline)[0], true_gradient(gamma), atol=1e-5)


@pytest.mark.parametrize("baseline", ["mean", "value"])
@pytest.mark.parametrize(("gamma", "returns"), UNBIASED)
def test_a_baseline_lowers_the_variance(gamma, returns, baseline):
    assert moments(gamma, returns, baseline)[1] < 0.5 * moments(gamma, returns, "none")[1]


def test_returns_to_go_lower_the_variance():
    assert moments(1, "to_go", "none")[1] < moments(1, "episode", "none")[1]


@pytest.mark.parametrize(
    ("gamma", "baseline", "settings"),
    [
        (0.8, "none", {}),
        (1, "value", {"gae_lambda": 0.5}),
        (1, "none", {"normalize_advantages": True}),
        (1, "none", {"loss_average": "steps"}),
    ],
)
def test_the_options_that_the_manual_calls_biased_turn_the_gradient(gamma, baseline, settings):
    mean, true = moments(gamma, "to_go", baseline, **settings)[0], true_gradient(gamma)
    assert np.abs(mean / np.linalg.norm(mean) - true / np.linalg.norm(true)).max() > 0.01


def test_gae_is_unbiased_with_the_true_values():
    np.testing.assert_allclose(
        moments(1, "to_go", "value", gae_lambda=0.5, critic_error=0)[0], true_gradient(1), atol=1e-5
    )


def test_played_episodes_give_the_true_gradient_too():
    run = agent(
        0.8, returns="weighted_to_go", baseline="mean", episodes_per_update=20_000, max_episode_steps=3
    )
    error = np.sqrt(moments(0.8, "weighted_to_go", "mean")[1] / 10_000)
    np.testing.assert_allclose(estimate(run, play(run)), true_gradient(0.8), atol=3 * error)
