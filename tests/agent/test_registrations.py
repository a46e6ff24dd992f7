"""Environments as operators really write and register them."""

import gymnasium
import numpy as np
import pytest

from reinforced import load_policy
from reinforced.agent.survey import complete, look_up
from reinforced.evaluate import evaluate
from reinforced.spec.validation import SpecError
from tests.agent.toys import Toy, history, register, trainer


@pytest.fixture(autouse=True)
def only_gymnasiums(monkeypatch):
    """A registry without other tests' environments, which forgets this test's."""
    kept = {name: gymnasium.registry[name] for name in gymnasium.registry if not name.startswith("toys/")}
    monkeypatch.setattr("gymnasium.envs.registration.registry", kept)
    monkeypatch.setattr("gymnasium.registry", kept)


def one_step(**_):
    return Toy(lambda env, _: (0, True))


def test_registered_kwargs_are_offered_but_no_paths():
    kwargs = {"size": 3, "mode": "easy", "level_file": "a", "maps": ["x/y"], "callback": print}
    gymnasium.register("Mine-v0", one_step, kwargs=kwargs)
    assert look_up("Mine-v0", {}).kwargs == {"size": 3, "mode": "easy"}


def test_each_instance_gets_its_own_kwargs_in_the_registered_form():
    given = []
    registered = {"goal": (3, 3), "walls": [(0, 1)], "costs": {"a": 1, "b": 2}, "max_episode_steps": 5}
    gymnasium.register("Mine-v0", lambda **kwargs: given.append(kwargs) or one_step(), kwargs=registered)
    asked = {"goal": [2, 2], "walls": [[1, 1]], "costs": {"a": 3}, "max_episode_steps": 7}
    trainer("Mine-v0", spec={"env_kwargs": asked})
    given[-1]["walls"].clear()
    assert given[-2] == {"goal": (2, 2), "walls": [(1, 1)], "costs": {"a": 3, "b": 2}, "max_episode_steps": 7}


def test_a_factory_that_alters_a_classic_environment_is_not_swapped_for_the_compiled_one():
    def longer_pole():
        env = gymnasium.make("CartPole-v1")
        assert env.spec.id == "CartPole-v1"
        env.unwrapped.length = 2
        return env

    gymnasium.register("LongPole-v0", longer_pole)
    assert not trainer("LongPole-v0").task.compiled


def test_a_boundless_registration_resolves_or_says_what_to_lower():
    gymnasium.register("Mine-v0", one_step, max_episode_steps=10**9, reward_threshold=np.inf)
    assert complete({"env": "Mine-v0"}).stop.target_return is None
    with pytest.raises(SpecError, match="max_episode_steps smaller"):
        complete({"env": "Mine-v0", "hyperparameters": {"baseline": "mean"}})


@pytest.mark.parametrize("reward", [2, np.float32(2), np.array(2), np.array([2.0])], ids=repr)
def test_a_reward_may_be_any_single_number(reward):
    run = trainer(register(lambda env, _: (reward, True)), {"max_steps": 16}, steps_per_update=16)
    history(run)
    assert run.progress.mean_return == evaluate(load_policy(run.artifacts()["policy.onnx"]), 2).mean == 2


@pytest.mark.parametrize(
    "kwargs", [{"xml_file": "robot.xml"}, {"frame_skip": 10**9}, {"render_mode": "human"}]
)
def test_a_policy_file_cannot_set_what_a_request_cannot(kwargs):
    policy = load_policy(trainer("Hopper-v5", num_envs=1).artifacts()["policy.onnx"])
    policy.description["env_kwargs"] = kwargs
    with pytest.raises(SpecError, match="may not set"):
        evaluate(policy)
