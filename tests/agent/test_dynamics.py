"""Each compiled environment against Gymnasium's own."""

from collections import Counter

import gymnasium
import numpy as np
import pytest
from scipy import stats

from reinforced.agent.rollouts.steps import TERMINATED, TRUNCATED
from reinforced.environments.catalogue import shipped
from tests.agent.toys import play, shake, trainer

CLASSIC = [
    ("CartPole-v1", {}),
    ("CartPole-v1", {"sutton_barto_reward": True}),
    ("Acrobot-v1", {}),
    ("Pendulum-v1", {}),
    ("Pendulum-v1", {"g": 3}),
    ("MountainCar-v0", {}),
    ("MountainCar-v0", {"goal_velocity": 0.03}),
    ("MountainCarContinuous-v0", {}),
    ("MountainCarContinuous-v0", {"goal_velocity": 0.03}),
]
# Wide enough to meet every wall, speed limit and goal.
STATES = {
    "CartPole-v1": ([-2.4, -3, -0.21, -3], [2.4, 3, 0.21, 3]),
    "Acrobot-v1": ([-np.pi, -np.pi, -12.5, -28], [np.pi, np.pi, 12.5, 28]),
    "Pendulum-v1": ([-20, -8], [20, 8]),
    "MountainCar-v0": ([-1.2, -0.07], [0.6, 0.07]),
    "MountainCarContinuous-v0": ([-1.2, -0.07], [0.6, 0.07]),
}
TABLES = [
    ("FrozenLake-v1", {}),
    ("FrozenLake-v1", {"map_name": "8x8", "success_rate": 0.6, "reward_schedule": [5, -2, -0.5]}),
    ("FrozenLake-v1", {"desc": ["SFH", "SFG"], "is_slippery": False}),
    ("CliffWalking-v1", {"is_slippery": True}),
    ("Taxi-v4", {"is_rainy": True}),
]


@pytest.mark.parametrize(("env_id", "kwargs"), CLASSIC)
def test_every_step_matches_gymnasium_from_the_same_state(env_id, kwargs):
    lanes, cap, (low, high) = 200, 4, STATES[env_id]
    settings = {"num_envs": lanes, "steps_per_update": lanes, "max_episode_steps": cap}
    settings |= {"initial_std": 1.5} if shipped()[env_id].is_continuous else {}
    run = trainer(env_id, spec={"env_kwargs": kwargs}, **settings)
    state, seen = run.runner.lanes.state[:, : len(low)], Counter()
    state[:] = np.random.default_rng(0).uniform(low, high, state.shape)
    twins = [gymnasium.make(env_id, max_episode_steps=cap, **kwargs) for _ in range(lanes)]
    for twin in twins:
        twin.reset(seed=0)

    for _ in range(2 * cap):
        before = state.copy()
        steps = play(run).source
        for lane, action in enumerate(run.task.spaces.decoder()(run.runner.lanes.command)):
            twins[lane].unwrapped.state = before[lane]
            observation, reward, terminated, truncated, _ = twins[lane].step(action)
            end = steps.ends[lane, 0]
            assert (end == TERMINATED, end == TRUNCATED) == (terminated, truncated and not terminated)
            assert steps.rewards[lane, 0] == pytest.approx(reward, abs=1e-6)
            if not terminated:
                np.testing.assert_allclose(steps.successors[lane, 0], observation, atol=2e-6, rtol=1e-6)
            if end:
                twins[lane].reset()
            seen[end] += 1
    assert run.task.compiled
    assert seen[TRUNCATED]
    assert seen[TERMINATED] or env_id == "Pendulum-v1"


@pytest.mark.parametrize("env_id", STATES)
def test_episodes_start_as_gymnasiums_do(env_id):
    ours = trainer(env_id, num_envs=2000, steps_per_update=2000).runner.lanes.observation
    env = gymnasium.make(env_id)
    theirs = np.array([env.reset(seed=seed)[0] for seed in range(2000)])
    assert stats.ks_2samp(ours, theirs, method="asymp").pvalue.min() > 1e-3
    np.testing.assert_allclose(np.cov(ours.T), np.cov(theirs.T), atol=0.1 * theirs.var(0).max())


@pytest.mark.parametrize(("env_id", "kwargs"), TABLES)
def test_a_table_environment_follows_its_published_table(env_id, kwargs):
    run = trainer(env_id, spec={"env_kwargs": kwargs}, num_envs=8, steps_per_update=40_000)
    env, batch = gymnasium.make(env_id, **kwargs).unwrapped, play(run)
    states, ends = batch.observations.argmax(1).tolist(), batch.source.ends.ravel()
    lasts, surprise, variance = set((batch.stops - 1).tolist()), 0.0, 0.0
    for t, (action, reward) in enumerate(
        zip(batch.actions[:, 0].tolist(), batch.rewards.tolist(), strict=True)
    ):
        outcomes = env.P[states[t]][int(action)]
        if t in lasts:
            assert any(r == reward and done == (ends[t] == TERMINATED) for p, _, r, done in outcomes if p)
            continue
        assert any((s, r, done) == (states[t + 1], reward, False) for p, s, r, done in outcomes if p)
        # Given that the episode went on, the next state's mean and variance are known.
        chances, successors = np.array([(p, s) for p, s, _, done in outcomes if not done]).T
        mean = np.average(successors, weights=chances)
        surprise += states[t + 1] - mean
        variance += np.average((successors - mean) ** 2, weights=chances)
    assert run.task.compiled
    assert abs(surprise) <= 4 * np.sqrt(variance) + 1e-6


def test_taxi_starts_anywhere_that_gymnasium_does_and_publishes_its_masks():
    lanes = trainer("Taxi-v4", num_envs=6000, steps_per_update=6000, action_mask=True).runner.lanes
    env, states = gymnasium.make("Taxi-v4").unwrapped, lanes.observation.argmax(1)
    counts, possible = np.bincount(states, minlength=500), env.initial_state_distrib > 0
    assert not counts[~possible].any()
    assert stats.chisquare(counts[possible]).pvalue > 1e-3
    np.testing.assert_array_equal(lanes.mask, [env.action_mask(state) for state in states])


def test_what_the_compiled_form_does_not_cover_runs_through_gymnasium():
    assert not trainer("Taxi-v4", spec={"env_kwargs": {"fickle_passenger": True}}).task.compiled
    wrapped = gymnasium.wrappers.TimeAwareObservation.wrapper_spec()
    entry = gymnasium.spec("CartPole-v1").entry_point
    gymnasium.register("toys/Wrapped-v0", entry, additional_wrappers=(wrapped,))
    assert not trainer("toys/Wrapped-v0").task.compiled


@pytest.mark.parametrize("env_id", ["CartPole-v1", "Acrobot-v1", "Pendulum-v1"])
def test_the_recorded_outputs_are_the_networks(env_id):
    run = trainer(env_id, hidden_sizes=[7, 19], num_envs=21, steps_per_update=21 * 30)
    shake(run.learner.network)
    batch = play(run)
    np.testing.assert_allclose(
        batch.recorded.outputs, run.learner.network.plain(batch.observations).detach(), atol=1e-5
    )
