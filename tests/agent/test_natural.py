"""The natural step: its direction against an exact Fisher solve, and its size against `max_kl`."""

from itertools import product

import numpy as np
import pytest
import torch
from gymnasium import spaces
from torch.nn.utils import parameters_to_vector

from reinforced.agent.optimizers.probe import Probe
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

NATURAL = PLAIN | {"optimizer": "natural"}
# Equally likely draws that have a standard normal's first five moments.
NORMAL = np.sqrt(3) * np.array([-1, 0, 0, 0, 0, 1])


def exact_direction(run, batch):
    """F^-1 g, where F is the Hessian of the KL divergence and g is REINFORCE's gradient."""
    before, moving = Reference(run.learner), Reference(run.learner)
    parameters = [*moving.linears.parameters(), *[moving.log_std] * bool(len(moving.log_std))]

    def gradient(value, **options):
        return parameters_to_vector(torch.autograd.grad(value, parameters, retain_graph=True, **options))

    slopes = gradient(kl(before, moving, batch), create_graph=True)
    fisher = torch.stack([gradient(slope) for slope in slopes]).double()
    gain = moving(batch.observations, batch.actions, batch.masks)[0] @ batch.rewards.float()
    return torch.linalg.solve(fisher, gradient(gain).double()), gradient(gain).double()


def unit(vector):
    return (vector / vector.norm()).float()


@pytest.mark.parametrize("kind", ["gaussian", "bernoulli"])
def test_the_step_is_the_exact_fisher_solve_where_the_factoring_is_exact(kind, monkeypatch):
    """It is for one layer, when every state meets the same noise, in exactly its true proportions."""
    monkeypatch.setattr("reinforced.agent.optimizers.fisher.DAMPING", 1e-14)
    generator = np.random.default_rng(0)
    states = generator.normal([1, -2], [3, 0.5], (5, 2)).astype(np.float32)
    run = trainer(register(action_space=spaces.Box(-1, 1, (2,)) if kind == "gaussian" else None), **NATURAL)
    ((matrix, bias),) = run.learner.network.layers
    if kind == "gaussian":
        shake(run.learner.network)
        std = np.float32([0.3, 2])
        run.learner.policy.head.log_std.data.copy_(torch.tensor(std).log())
        means = states @ matrix.numpy() + bias.numpy()
        pairs = [
            (s, m + std * z) for s, m in zip(states, means, strict=True) for z in product(NORMAL, NORMAL)
        ]
    else:
        matrix.zero_()
        bias.fill_(np.log(1 / 3))
        pairs = list(product(states, [1, 0, 0, 0]))
    batch = scripted(run, [[(state, action, generator.normal())] for state, action in pairs])

    start, (expected, plain) = weights(run), exact_direction(run, batch)
    run.learner.learn(batch, left=1)
    torch.testing.assert_close(unit(weights(run) - start), unit(expected), atol=1e-3, rtol=0)
    assert unit(expected) @ unit(plain) < 0.9, "the plain gradient must point elsewhere"


@pytest.mark.parametrize("max_kl", [1e-3, 0.1])
@pytest.mark.parametrize("name", [name for name in ACTION_SPACES if name != "one option"])
def test_every_kind_of_action_moves_uphill_by_nearly_max_kl_and_never_more(name, max_kl):
    settings = NATURAL | {"hidden_sizes": [5, 17], "episodes_per_update": 60, "max_kl": max_kl}
    run = trainer(noisy(ACTION_SPACES[name]), **settings)
    shake(run.learner.network, size=0.3)
    batch, before = play(run), Reference(run.learner)
    psi = run.learner.estimator.forward(batch, None)[0]
    reported, after = run.learner.learn(batch, left=1).kl, Reference(run.learner)
    assert reported == pytest.approx(kl(before, after, batch).item(), rel=1e-2)
    assert 0.5 * max_kl < reported <= max_kl
    old, new = (each(batch.observations, batch.actions, batch.masks)[0] @ psi for each in (before, after))
    assert new > old


def test_a_masked_option_gets_no_step():
    mask = {"action_mask": np.int8([1, 0, 1, 1])}
    run = trainer(noisy(spaces.Discrete(4), info=lambda env: mask), **NATURAL, action_mask=True)
    ((matrix, _),) = run.learner.network.layers
    start = matrix.clone()
    assert 0 < run.learner.learn(play(run), left=1).kl <= run.spec.hyperparameters.max_kl
    assert (matrix != start).any(0).tolist() == [True, False, True, True]


@pytest.mark.parametrize("size", [2100, 2310, 200 * 2048])
def test_the_probe_is_full_and_meets_every_moment_of_an_episode(size):
    run = trainer("Pendulum-v1", num_envs=1, steps_per_update=size)
    batch, policy = play(run), run.learner.policy
    probe = Probe(policy, batch, 2048)
    assert len(set(probe.rows)) == 2048
    assert len(batch.ages[probe.rows].unique()) == 200


def test_the_limit_shrinks_with_the_schedule():
    updates = history(trainer("Pendulum-v1", {"max_steps": 8192}, max_kl=0.04, steps_per_update=2048))
    shares = np.array([metrics.kl for metrics, _ in updates]) / 0.04 / [1, 0.75, 0.5, 0.25]
    assert 0.5 < np.median(shares) <= shares.max() <= 1


@pytest.mark.parametrize("action_space", [spaces.Discrete(1), spaces.Discrete(3), spaces.Box(-1, 1)], ids=str)
def test_with_nothing_to_learn_the_weights_stay(action_space):
    run = trainer(register(action_space=action_space), {"max_episodes": 64}, **NATURAL)
    start = weights(run)
    assert {metrics.kl for metrics, _ in history(run)} == {0}
    assert torch.equal(weights(run), start)


def test_a_policy_that_has_become_certain_stays_finite_and_right():
    bandit = register(
        lambda env, action: (float(action == 2), True),
        action_space=spaces.Discrete(3),
        see=lambda env: [1, 0],
    )
    settings = {"max_kl": 1, "lr_schedule": "constant", "steps_per_update": 32, "value_steps": 1}
    run = trainer(bandit, {"max_steps": 32 * 200}, spec={"keep": "last"}, **settings)
    history(run)
    assert run.finish().evaluation.sampled.mean == 1


def test_layers_too_wide_for_a_full_factor_learn_too():
    run = trainer("CartPole-v1", {"max_steps": 20_000}, optimizer="natural", hidden_sizes=[700])
    means = [metrics.mean_return for metrics, _ in history(run)]
    assert means[-1] > 3 * means[0]
    assert len(run.checkpoint()) < 700 * 700
