"""The exported files against the trained policy, on every kind of space."""

import json
import subprocess
import sys

import numpy as np
import onnx
import pytest
import safetensors.torch
import torch
from gymnasium import spaces
from scipy import stats
from torch import nn

from reinforced import load_policy
from reinforced.encoding import flat_observation
from reinforced.spec.validation import SpecError
from tests.agent.toys import ACTION_SPACES, OBSERVATION_SPACES, actor, history, play, register, shake, trainer


def trained(env_id, **settings):
    run = trainer(
        env_id, {"max_steps": 64}, spec={"keep": "last"}, num_envs=32, steps_per_update=32, **settings
    )
    history(run)
    shake(run.learner.network)
    run.finish()
    return run, load_policy(run.artifacts()["policy.onnx"], seed=0)


def agents_actions(run, flat, greedy=True):
    """What the agent itself sends to the environment for these observations."""
    run.runner.lanes.observation.reshape(32, -1)[:] = flat
    run.runner.run(actor(run), run.quota, greedy)
    return run.task.spaces.decoder()(run.runner.lanes.command)


@pytest.mark.parametrize("normalize", [False, True])
@pytest.mark.parametrize("name", ACTION_SPACES)
def test_onnx_takes_the_agents_action_even_on_extreme_inputs(name, normalize):
    space = ACTION_SPACES[name]
    env_id = register(lambda env, action: (float(space.contains(action)), env.t == 3), action_space=space)
    run, policy = trained(env_id, hidden_sizes=[7], normalize_observations=normalize)
    onnx.checker.check_model(run.artifacts()["policy.onnx"], full_check=True)
    sizes = np.repeat([0, 1e-30, 1, 1, 1, 1e3, 1e15, 1e37], 4)[:, None]
    observations = (np.random.default_rng(0).normal(size=(32, 2)) * sizes).astype(np.float32)
    batched = policy.session.run(["action"], {"observation": observations})[0]
    for observation, row, expected in zip(
        observations, batched, agents_actions(run, observations), strict=True
    ):
        np.testing.assert_allclose(row, expected, atol=1e-5)
        assert space.contains(policy.act(observation))
        assert space.contains(policy.act(observation, sample=True))
        np.testing.assert_allclose(policy.act(observation), expected, atol=1e-5)
    assert play(run).rewards.all()


@pytest.mark.parametrize(
    "name", ["two options", "offset options", "multi-discrete", "multi-binary", "bounded"]
)
def test_the_export_samples_as_the_agent_does(name):
    run, policy = trained(
        register(action_space=ACTION_SPACES[name]), hidden_sizes=[], normalize_observations=False
    )
    ours = np.concatenate([agents_actions(run, [0.5, -1], greedy=False) for _ in range(30)]).reshape(960, -1)
    theirs = np.reshape([policy.act([0.5, -1], sample=True) for _ in range(960)], ours.shape)
    assert stats.ks_2samp(ours, theirs, method="asymp").pvalue.min() > 1e-3


@pytest.mark.parametrize("name", OBSERVATION_SPACES)
def test_observations_are_flattened_as_gymnasium_does(name):
    space = OBSERVATION_SPACES[name]
    run, policy = trained(
        register(observation_space=space, action_space=spaces.Box(-9, 9, (2,))), hidden_sizes=[5]
    )
    space.seed(0)
    samples = [space.sample() for _ in range(32)]
    flat = np.array([spaces.flatten(space, sample) for sample in samples], np.float32)
    described = policy.description["observation_space"]
    np.testing.assert_array_equal([flat_observation(sample, described) for sample in samples], flat)
    np.testing.assert_allclose(
        [policy.act(sample) for sample in samples], agents_actions(run, flat), atol=1e-4
    )


def test_the_description_locates_each_part_and_its_example_holds():
    run, policy = trained(register(observation_space=OBSERVATION_SPACES["nested"]))
    description = json.loads(run.artifacts()["policy.json"])
    assert description == policy.description
    assert [tuple(part.values()) for part in description["observation_parts"]] == [
        (["z", 0], 0, 3, "one_hot"),
        (["z", 1], 3, 2, "row_major"),
        (["a"], 5, 2, "row_major"),
    ]
    example = description["example"]
    assert policy.session.run(["action"], example["input"])[0].tolist() == example["output"]["action"]


def test_a_masked_policy_takes_only_allowed_actions():
    _, policy = trained("Taxi-v4", action_mask=True)
    for allowed, sample in [(option, sample) for option in range(6) for sample in (False, True)]:
        assert policy.act(7, sample, action_mask=np.eye(6, dtype=np.int8)[allowed]) == allowed
    with pytest.raises(ValueError, match="pass action_mask"):
        policy.act(7)


def test_the_weights_load_into_plain_torch():
    run, policy = trained("Acrobot-v1", hidden_sizes=[5, 6])
    tensors = safetensors.torch.load(run.artifacts()["policy.safetensors"])
    network = nn.Sequential(nn.Linear(6, 5), nn.Tanh(), nn.Linear(5, 6), nn.Tanh(), nn.Linear(6, 3))
    network.load_state_dict(
        {k.removeprefix("network."): v for k, v in tensors.items() if k.startswith("network.")}
    )
    x, bound = torch.linspace(-1, 1, 60).view(10, 6), tensors["observation_bound"]
    logits = network(((x - tensors["observation_shift"]) * tensors["observation_scale"]).clamp(-bound, bound))
    np.testing.assert_allclose(
        policy.session.run(["logits"], {"observation": x.numpy()})[0], logits.detach(), atol=1e-5
    )


@pytest.mark.parametrize(
    ("observation", "message"), [(500, "outside"), (-1, "outside"), (0.5, "outside"), ([1, 2], "shape")]
)
def test_a_wrong_observation_is_refused(observation, message):
    with pytest.raises(ValueError, match=message):
        trained("Taxi-v4")[1].act(observation)


def test_another_file_is_refused():
    with pytest.raises(ValueError, match=r"not a policy\.onnx"):
        load_policy(b"{}")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"observation_space": spaces.Text(5)}, "Text observations"),
        ({"observation_space": spaces.Tuple([spaces.Sequence(spaces.Discrete(2))])}, "Sequence observations"),
        ({"observation_space": spaces.Dict(a=spaces.Text(5))}, "no key of the observation is left"),
        ({"action_space": spaces.Tuple([spaces.Discrete(2)])}, "Tuple actions"),
    ],
)
def test_other_spaces_are_refused_by_name(options, message):
    with pytest.raises(SpecError, match=message):
        trainer(register(**options))


def test_running_a_policy_leaves_no_telemetry_id_behind(tmp_path):
    (tmp_path / "policy.onnx").write_bytes(trainer("CartPole-v1").artifacts()["policy.onnx"])
    code = "import reinforced; reinforced.load_policy('policy.onnx').act([0, 0, 0, 0])"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env={"HOME": str(tmp_path)}, check=True)
    assert [path.name for path in tmp_path.iterdir()] == ["policy.onnx"]
