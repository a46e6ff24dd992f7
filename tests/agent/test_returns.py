"""Each estimator's weights against its formula, and the faults that other libraries have had."""

import numpy as np
import pytest
import torch

from reinforced.agent.rollouts.steps import RUNNING, TERMINATED, TRUNCATED
from tests.agent.toys import PLAIN, play, register, scripted, shake, trainer

TOY = register()


def psi(run, batch):
    return run.learner.estimator.forward(batch, run.learner.critic)[0].numpy()


def weights(rewards, end=TERMINATED, **settings):
    run = trainer(TOY, **PLAIN | settings)
    return psi(
        run, scripted(run, [[(0, 0, reward) for reward in episode] for episode in rewards], end)
    ).tolist()


def with_critic(env_id, **settings):
    run = trainer(env_id, **PLAIN | {"baseline": "value"} | settings)
    shake(run.learner.critic.network)
    run.learner.critic.moments[:] = torch.tensor([1, 0, 1])
    return run, lambda observations: run.learner.critic(torch.as_tensor(observations)).numpy()


@pytest.mark.parametrize(
    ("returns", "baseline", "expected"),
    [
        ("to_go", "none", [2, 4, 8, 3, 2]),
        ("weighted_to_go", "none", [2, 2, 2, 3, 1]),
        ("episode", "none", [2, 2, 2, 3, 3]),
        ("to_go", "mean", [2 - 2.5, 4 - 2.5, 8 - 2.5, 3 - 14 / 3, 2 - 14 / 3]),
        ("weighted_to_go", "mean", [2 - 2.5, 1.5 / 2, 5.5 / 4, 3 - 14 / 3, (2 - 14 / 3) / 2]),
        ("episode", "mean", [-1, -1, -1, 1, 1]),
    ],
)
def test_returns_carry_across_zero_rewards_and_stop_at_episode_ends(returns, baseline, expected):
    assert weights([[0, 0, 8], [2, 2]], gamma=0.5, returns=returns, baseline=baseline) == pytest.approx(
        expected
    )


@pytest.mark.parametrize("normalize", [False, True])
def test_a_long_episode_is_favoured_over_a_short_one(normalize):
    psi = weights([[1] * 10, [1] * 200], baseline="mean", normalize_advantages=normalize)
    assert max(psi[:10]) < 0 < psi[10]
    assert np.mean(psi[:10]) < 0 < np.mean(psi[10:])


def test_normalised_advantages_have_mean_zero_and_unit_spread_at_any_scale():
    for scale in 1e-12, 1, 1e12:
        psi = weights([[scale, 0, 3 * scale], [-scale]], normalize_advantages=True)
        assert (np.mean(psi), np.std(psi)) == pytest.approx((0, 1), abs=1e-6)


@pytest.mark.parametrize("rewards", [[[0]], [[0], [0]], [[0.1]] * 7, [[1e11 / 3]] * 7])
def test_equal_returns_normalise_to_nothing(rewards):
    assert weights(rewards, normalize_advantages=True) == pytest.approx([0] * len(rewards), abs=1e-5)


@pytest.mark.parametrize(("returns", "rewards"), [("episode", [-2, -3]), ("to_go", [-5])])
def test_a_single_return_is_rescaled_but_not_centred_away(returns, rewards):
    assert weights([rewards], returns=returns, normalize_advantages=True) == [-1] * len(rewards)


def test_a_lone_episode_is_measured_against_earlier_batches():
    run = trainer(TOY, **PLAIN | {"baseline": "mean"})
    assert [psi(run, scripted(run, [[(0, 0, reward)]]))[0] for reward in (4, 10, 7)] == pytest.approx(
        [4, 10 - 4, 7 - (0.95 * 4 + 10) / 1.95]
    )


@pytest.mark.parametrize(("end", "bootstraps"), [(TERMINATED, False), (TRUNCATED, True), (RUNNING, True)])
@pytest.mark.parametrize("lam", [0, 0.7, 1])
def test_gae_bootstraps_unless_the_state_is_terminal(end, bootstraps, lam):
    run, value = with_critic(TOY, gamma=0.9, gae_lambda=lam)
    observations, rewards = np.random.default_rng(0).normal(size=(6, 2)).astype(np.float32), [1, 0, -2, 0, 3]
    v = value(observations) * [1, 1, 1, 1, 1, bootstraps]
    deltas = rewards + 0.9 * v[1:] - v[:-1]
    expected = [sum((0.9 * lam) ** k * delta for k, delta in enumerate(deltas[t:])) for t in range(5)]
    batch = scripted(run, [list(zip(observations, [0] * 5, rewards, strict=False))], end, observations[-1])
    np.testing.assert_allclose(psi(run, batch), expected, atol=1e-4)


def test_a_time_out_bootstraps_from_the_final_observation_and_not_the_next_episodes_first():
    counting = register(lambda env, _: (1.0, False), see=lambda env: np.float32([env.t, 0]) / 4)
    run, value = with_critic(
        counting, gamma=1, gae_lambda=1, max_episode_steps=3, num_envs=1, steps_per_update=6
    )
    v = value(np.float32([[0, 0], [0.25, 0], [0.5, 0], [0.75, 0]]))
    np.testing.assert_allclose(psi(run, play(run)), np.tile([3, 2, 1] + v[3] - v[:3], 2), atol=1e-4)


def test_a_step_that_terminates_at_the_time_limit_has_terminated():
    assert play(trainer(TOY, max_episode_steps=3, episodes_per_update=4)).terminated.all()


def test_without_a_critic_the_rest_of_a_cut_episode_counts_as_zero():
    assert weights([[1, 1]], end=RUNNING, gamma=1) == [2, 1]


@pytest.mark.parametrize("critic", [False, True])
def test_the_episode_return_reaches_back_across_cuts(critic):
    env_id = register(lambda env, _: (float(env.t), env.t == 5), see=lambda env: np.float32([env.t, 1]) / 8)
    settings = {"returns": "episode", "gamma": 0.5, "num_envs": 1, "steps_per_update": 2}
    run, value = with_critic(env_id, **settings) if critic else (trainer(env_id, **PLAIN, **settings), None)
    *_, third = (psi(run, play(run)) for _ in range(3))
    whole = sum(t * 0.5 ** (t - 1) for t in range(1, 6))
    assert third[0] == pytest.approx(whole - (value(np.float32([[0, 1 / 8]]))[0] if critic else 0), abs=1e-4)
