"""The loop: what it counts, when it stops, what it keeps, and how it fails."""

import numpy as np
import pytest
from gymnasium import spaces

from examples.short_corridor import exact_value
from reinforced import load_policy
from reinforced.agent.errors import Diverged
from reinforced.agent.survey import complete
from reinforced.agent.trainer import Trainer
from reinforced.evaluate import evaluate
from tests.agent.toys import PLAIN, history, play, register, trainer, weights

ENDLESS = register(lambda env, _: (1.0, False))
BANDIT = register(lambda env, action: (10.0 + action, True))


def episodes_of(run):
    return np.concatenate([update.episodes for update in run.train()])


def test_the_default_cartpole_policy_solves_gymnasiums_own():
    run = trainer("CartPole-v1", spec={"evaluation": {}})
    history(run)
    assert run.finish().evaluation.greedy.mean >= 475
    assert evaluate(load_policy(run.artifacts()["policy.onnx"]), episodes=20).mean >= 475


@pytest.mark.parametrize(
    ("request_", "level"),
    [
        ({"env": "Pendulum-v1"}, -250),
        ({"env": "Acrobot-v1"}, -100),
        ({"env": "LunarLander-v3", "stop": {"max_steps": 100_000}}, -100),
        ({"env": "CartPole-v1", "preset": "classic"}, 300),
        ({"env": "CartPole-v1", "preset": "trajectory"}, 300),
        ({"env": "CartPole-v1", "preset": "textbook"}, 200),
    ],
    ids=str,
)
def test_defaults_and_presets_learn(request_, level):
    with Trainer(complete(request_ | {"seed": 1})) as run:
        means = [update.metrics.mean_return for update in run.train() if update.metrics.episode]
    # The presets are plain REINFORCE, which forgets and relearns: where it stands at the end is luck.
    assert means[0] < level < (max(means) if "preset" in request_ else means[-1])


def test_the_general_defaults_learn_an_unseen_environment():
    def match(env, action):
        return 1000.0 * (action == env.goal), env.t == 10

    def see(env):
        env.goal = int(env.np_random.integers(4))
        return {"goal": env.goal, "noise": env.np_random.normal(500, 100, 3).astype(np.float32)}

    space = spaces.Dict(goal=spaces.Discrete(4), noise=spaces.Box(-np.inf, np.inf, (3,)))
    run = trainer(
        register(match, observation_space=space, action_space=spaces.Discrete(4), see=see),
        {"max_steps": 40_000},
    )
    history(run)
    assert run.finish().evaluation.greedy.mean == 10_000


def test_the_short_corridor_is_learned_as_a_random_policy():
    run = trainer(
        "ShortCorridor-v0",
        {"max_episodes": 3000},
        **PLAIN | {"baseline": "mean"},
        gamma=1,
        learning_rate=0.02,
    )
    ((_, bias),) = run.learner.network.layers
    bias.fill_(np.log(0.05 / 0.95))
    history(run)
    assert exact_value(run.learner.network(play(run).observations[:1]).sigmoid().item()) > -12.5


@pytest.mark.parametrize("normalize", [False, True])
def test_one_episode_per_update_learns_with_the_mean_baseline(normalize):
    settings = PLAIN | {"baseline": "mean", "normalize_advantages": normalize, "learning_rate": 0.1}
    run = trainer(BANDIT, {"max_episodes": 500}, **settings, episodes_per_update=1)
    assert episodes_of(run)["return"][-100:].mean() > 10.8


@pytest.mark.parametrize("baseline", ["none", "mean", "value"])
@pytest.mark.parametrize("batch", [{"steps_per_update": 1}, {"episodes_per_update": 4}])
def test_nothing_but_zero_rewards_keeps_the_weights_finite(baseline, batch):
    run = trainer("FrozenLake-v1", {"max_episodes": 40}, max_episode_steps=1, baseline=baseline, **batch)
    assert not episodes_of(run)["return"].any()
    assert weights(run).isfinite().all()


@pytest.mark.parametrize("env_id", ["CartPole-v1", ENDLESS])
@pytest.mark.parametrize("batch", [{"steps_per_update": 20}, {"episodes_per_update": 7}])
def test_a_cap_of_three_gives_episodes_of_three_real_steps(env_id, batch):
    run = trainer(env_id, {"max_steps": 420}, max_episode_steps=3, num_envs=4, **batch)
    episodes = episodes_of(run)
    assert episodes[["return", "length"]].tolist() == [(3, 3)] * 140
    assert (np.diff(episodes["step"]) > 0).all()
    assert episodes["step"][-1] == run.progress.steps == 420
    assert play(run).rewards.eq(1).all()


def test_gymnasiums_episodes_without_a_limit_get_a_short_one():
    assert (
        episodes_of(trainer("CliffWalking-v1", {"max_episodes": 2}, episodes_per_update=2))["length"].max()
        == 1000
    )


def test_whole_episodes_are_not_the_first_to_finish():
    def rule(env, _):
        env.long = env.np_random.random() < 0.5 if env.t == 1 else env.long
        return 0.0, env.t == (30 if env.long else 1)

    updates = list(trainer(register(rule), {"max_episodes": 400}, episodes_per_update=10, num_envs=4).train())
    assert {len(update.episodes) for update in updates} == {10}
    assert np.mean([update.episodes["length"] == 30 for update in updates]) == pytest.approx(0.5, abs=0.08)


def test_the_target_waits_for_every_environment_to_finish_an_episode():
    # Short episodes meet the target at once, while the long, bad ones are still going.
    def rule(env, _):
        env.long = env.np_random.random() < 0.5 if env.t == 1 else env.long
        return (-1.0, env.t == 20) if env.long else (1.0, True)

    run = trainer(
        register(rule), {"max_steps": 256 * 30, "target_return": 0.5}, num_envs=256, steps_per_update=256
    )
    means = [metrics.mean_return for metrics, _ in history(run)]
    assert means[0] == 1
    assert len(means) >= 20


def test_the_training_mean_spans_the_fewest_whole_updates_with_100_episodes():
    run = trainer("CartPole-v1", {"max_episodes": 210}, episodes_per_update=30)
    assert episodes_of(run)["return"][-120:].mean() == pytest.approx(run.progress.mean_return)


@pytest.mark.parametrize(
    "stop",
    [{"max_steps": 5000}, {"max_episodes": 100}, {"max_seconds": 1e-6}, {"target_return": 30}],
    ids=str,
)
def test_the_result_names_the_stop_condition_that_was_met(stop):
    run = trainer("CartPole-v1", stop)
    history(run)
    assert run.finish().stop_reason == next(iter(stop))


@pytest.mark.parametrize(
    ("keep", "spoil", "kept"), [("best", True, "best"), ("best", False, "last"), ("last", True, "last")]
)
def test_best_is_kept_only_when_it_beats_last(keep, spoil, kept):
    run = trainer(BANDIT, {"max_steps": 1600}, spec={"keep": keep}, steps_per_update=160, learning_rate=0.05)
    history(run)
    if spoil:
        run.learner.network.layers[-1][1].fill_(-100)
    result, expected = run.finish(), 10 if spoil and kept == "last" else 11
    assert (result.kept, result.evaluation.greedy.mean) == (kept, expected)
    assert load_policy(run.artifacts()["policy.onnx"]).act([0, 0]) == expected - 10


def test_training_validation_and_evaluation_meet_different_episodes():
    draws = []
    env_id = register(lambda env, _: (draws.append(env.np_random.random()) or 0.0, True))
    run = trainer(env_id, {"max_steps": 320}, steps_per_update=160)
    history(run)
    run.finish()
    training, validation, (greedy, sampled, random) = (
        draws[:320],
        draws[320:-24],
        np.reshape(draws[-24:], (3, 8)),
    )
    assert greedy.tolist() == sampled.tolist() == random.tolist()
    assert len(validation) > len(set(validation)) == 4
    assert len({*training, *validation, *greedy}) == 320 + 4 + 8


@pytest.mark.parametrize(
    "env_id",
    ["Pendulum-v1", register(lambda env, a: (float(a[0]), env.t == 5), action_space=spaces.Box(-1, 1, (1,)))],
)
def test_a_diverging_run_keeps_its_last_good_policy(env_id):
    settings = PLAIN | {"hidden_sizes": [8, 8], "activation": "relu", "learning_rate": 1e6}
    run = trainer(env_id, **settings)
    good = [run.artifacts()]
    with pytest.raises(Diverged, match="lower learning_rate"):
        good.extend(run.artifacts() for _ in run.train())
    assert run.artifacts() == good[-1]
    policy = load_policy(run.artifacts()["policy.onnx"])
    assert np.isfinite(policy.act(run.task.spaces.observation.sample(), sample=True)).all()


def test_a_diverging_critic_is_named():
    settings = {"optimizer": "sgd", "activation": "relu", "learning_rate": 1e-6, "value_learning_rate": 100}
    with pytest.raises(Diverged, match="lower value_learning_rate"):
        history(trainer("CartPole-v1", **settings))


@pytest.mark.parametrize("env_id", ["Pendulum-v1", ENDLESS])
def test_the_heartbeat_can_end_a_run_inside_an_episode(env_id):
    def heartbeat():
        if run is not None and run.runner.steps.count.any():
            raise TimeoutError

    run = None
    run = trainer(env_id, heartbeat=heartbeat, episodes_per_update=1, max_episode_steps=10_000_000)
    with pytest.raises(TimeoutError):
        history(run)
    assert run.runner.steps.count[0] < 1_000_000
    assert "policy.onnx" in run.artifacts()
