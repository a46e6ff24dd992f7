"""One spec gives one run: whatever ran before, however often it is resumed, on any number of cores."""

import threading
import time
from itertools import islice

import pytest
import torch

from reinforced.agent.errors import EnvError
from reinforced.agent.trainer import Trainer
from reinforced.environments.check import check
from tests.agent.toys import history, register, trainer, weights

SMALL = {"num_envs": 3, "steps_per_update": 150, "max_episode_steps": 70, "hidden_sizes": [9]}
CASES = [
    ("CartPole-v1", SMALL | {"steps_per_update": 900}),
    (
        "CartPole-v1",
        {"baseline": "mean", "episodes_per_update": 1, "optimizer": "rmsprop", "update": "per_step"},
    ),
    ("Pendulum-v1", SMALL | {"returns": "episode"}),
    ("Taxi-v4", SMALL | {"action_mask": True}),
    ("Blackjack-v1", SMALL),
    ("LunarLander-v3", SMALL),
    ("LunarLander-v3", {"episodes_per_update": 3, "num_envs": 2, "max_episode_steps": 80}),
    ("BipedalWalker-v3", SMALL),
    ("Hopper-v5", SMALL),
]


def stop_for(settings):
    return (
        {"max_steps": 6 * settings["steps_per_update"]}
        if "steps_per_update" in settings
        else {"max_episodes": 12}
    )


def outcome(run, earlier=()):
    with run:
        return [*earlier, *history(run)], run.finish(), run.artifacts()


@pytest.mark.parametrize(("env_id", "settings"), CASES)
def test_a_run_resumed_again_and_again_equals_an_undisturbed_one(env_id, settings):
    run, earlier = trainer(env_id, stop_for(settings), **settings), []
    expected = outcome(Trainer(run.spec))
    while len(earlier) < len(expected[0]):
        with run:
            earlier += [(u.metrics._replace(seconds=0), u.episodes.tolist()) for u in islice(run.train(), 2)]
            checkpoint = run.checkpoint()
        run = Trainer(run.spec)
        run.restore(checkpoint)
    assert outcome(run, earlier) == expected


@pytest.mark.parametrize(("env_id", "settings"), [CASES[6], CASES[8]])
def test_two_cores_give_the_result_of_one_and_share_its_checkpoints(env_id, settings):
    with trainer(env_id, stop_for(settings), **settings) as one, Trainer(one.spec, cores=2) as two:
        next(one.train())
        next(two.train())
        from_one, from_two = one.checkpoint(), two.checkpoint()
        one.restore(from_two)
        two.restore(from_one)
        assert outcome(two) == outcome(one)
    assert outcome(Trainer(one.spec))[1:] == (one.finish(), one.artifacts())


def test_the_seed_alone_decides_the_run():
    first, other, again = (outcome(trainer("Acrobot-v1", {"max_steps": 6000}, seed)) for seed in (7, 8, 7))
    assert first == again
    assert first[2]["policy.onnx"] != other[2]["policy.onnx"]


def test_episodes_that_do_not_repeat_begin_again_and_the_result_says_so():
    env_id = register(lambda env, _: (time.time(), env.t == 70))
    run = trainer(env_id, {"max_steps": 300}, **SMALL)
    next(run.train())
    resumed = Trainer(run.spec)
    resumed.restore(run.checkpoint())
    assert outcome(resumed)[1].restarted_episodes == 3
    assert [finding.name for finding in check(env_id) if finding.warning] == [
        "valid",
        "repeatable",
        "resumable",
    ]


@pytest.mark.parametrize("env_id", ["CartPole-v1", "LunarLander-v3"])
def test_a_sound_environment_passes_the_check(env_id):
    assert [(finding.ok, finding.warning) for finding in check(env_id)] == [(True, False)] * 5


@pytest.mark.parametrize(
    "changes", [{}, {"optimizer": "sgd", "num_envs": 4}, {"baseline": "mean"}, {"value_hidden_sizes": [3]}]
)
def test_a_run_can_begin_where_another_ended(changes):
    parent = trainer("CartPole-v1")
    history(parent)
    child = trainer("CartPole-v1", {"max_steps": 20_000}, seed=1, **changes)
    child.inherit(parent.checkpoint())
    assert torch.equal(weights(child), weights(parent))
    assert child.progress.steps == 0
    history(child)
    assert child.progress.mean_return > 200


def test_a_policy_for_other_spaces_is_not_inherited():
    checkpoint = trainer("FrozenLake-v1").checkpoint()
    with pytest.raises(EnvError, match="observation_space"):
        trainer("FrozenLake-v1", spec={"env_kwargs": {"map_name": "8x8"}}).inherit(checkpoint)


@pytest.mark.parametrize(
    ("env_id", "settings"),
    [
        (
            "Pendulum-v1",
            {"num_envs": 37, "steps_per_update": 37 * 211, "optimizer": "natural", "value_steps": 2},
        ),
        (
            "Acrobot-v1",
            {"num_envs": 7, "episodes_per_update": 9, "hidden_sizes": [256, 224], "max_episode_steps": 240},
        ),
    ],
)
def test_any_number_of_threads_gives_the_same_run(env_id, settings):
    runs = [trainer(env_id, {"max_steps": 8000}, cores=cores, **settings) for cores in (1, 2, 5)]
    next(runs[2].train())
    assert sum(thread.name == "team" for thread in threading.enumerate()) >= 4
    runs[2].__exit__()
    one, *others = [outcome(Trainer(run.spec, run.runners.cores)) for run in runs]
    assert others == [one, one]
