"""What was asked is what runs: a change to any field of the spec changes the run, or is refused."""

from functools import cache
from typing import get_args

import numpy as np
import pytest
import torch
from gymnasium import spaces

from reinforced import load_policy
from reinforced.agent.errors import Diverged
from reinforced.agent.trainer import Trainer
from reinforced.spec import Section, Spec
from reinforced.spec.resolve import resolve
from reinforced.spec.validation import SpecError
from tests.agent.toys import history, play, register, trainer, weights

# For each field, values to try. Those that a run has anyway are passed over.
CHANGES = {
    "env": ["MountainCarContinuous-v0"],
    "env_kwargs": [{"g": 3.0}, {"sutton_barto_reward": True}, {"is_rainy": True}],
    "preset": ["classic", "trajectory", "textbook"],
    "seed": [5],
    "keep": ["best", "last"],
    "hyperparameters.hidden_sizes": [[], [5]],
    "hyperparameters.activation": ["tanh", "relu"],
    "hyperparameters.optimizer": ["natural", "adam", "rmsprop", "sgd"],
    "hyperparameters.max_kl": [0.003],
    "hyperparameters.learning_rate": [0.0007],
    "hyperparameters.lr_schedule": ["constant", "linear"],
    "hyperparameters.gamma": [0.5],
    "hyperparameters.returns": ["episode", "to_go", "weighted_to_go"],
    "hyperparameters.baseline": ["none", "mean", "value"],
    "hyperparameters.gae_lambda": [0.5],
    "hyperparameters.final_gae_lambda": [0.1],
    "hyperparameters.value_learning_rate": [0.0007],
    "hyperparameters.value_hidden_sizes": [[], [5]],
    "hyperparameters.value_steps": [3, 11],
    "hyperparameters.update": ["batch", "per_step"],
    "hyperparameters.loss_average": ["steps", "episodes"],
    "hyperparameters.episodes_per_update": [7],
    "hyperparameters.steps_per_update": [60],
    "hyperparameters.num_envs": [2],
    "hyperparameters.max_episode_steps": [7],
    "hyperparameters.normalize_advantages": [False, True],
    "hyperparameters.normalize_observations": [False, True],
    "hyperparameters.entropy_coef": [0.7],
    "hyperparameters.max_grad_norm": [1e-4],
    "hyperparameters.initial_std": [0.123],
    "hyperparameters.action_mask": [True],
    "stop.max_steps": [100],
    "stop.max_episodes": [9],
    "stop.max_seconds": [1e-9],
    "stop.target_return": [-1e9],
    "stop.target_score": [-1e9],
    "evaluation.episodes": [3],
    "evaluation.seed": [5],
    "evaluation.mode": ["greedy", "sampled"],
    # These environments have no Dict observations and no metrics, so those settings must be refused.
    "hyperparameters.ignored_observations": [["mission"]],
    "record_metrics": [True],
    "evaluation.metric": ["prob"],
    "evaluation.direction": ["minimize"],
    "evaluation.env_kwargs": [{"g": 3.0}, {"sutton_barto_reward": True}],
    "evaluation.every_steps": [1],
    "evaluate_only": [True],
}
LABELS = {"name", "tags"}
ELSEWHERE = {"code", "device", "from_job"}  # in test_cuda, and below

SMALL = {"seed": 1, "stop": {"max_episodes": 120}, "evaluation": {"episodes": 4}}
SHORT = {"max_episode_steps": 12}
BATCH = SHORT | {"num_envs": 4, "steps_per_update": 480}
STARTS = {
    "continuous": SMALL | {"env": "Pendulum-v1", "hyperparameters": BATCH},
    "masks": SMALL
    | {"env": "Taxi-v4", "hyperparameters": BATCH | {"hidden_sizes": [4], "value_hidden_sizes": [4]}},
    "preset": SMALL | {"env": "CartPole-v1", "preset": "classic", "hyperparameters": {"learning_rate": 1e-4}},
}


def fields(section=Spec, prefix=""):
    for name, field in section.model_fields.items():
        nested = not get_args(field.annotation) and isinstance(field.default, Section)
        yield from fields(field.annotation, f"{name}.") if nested else [prefix + name]


def changed(request, path, value):
    section, _, name = path.rpartition(".")
    return request | ({section: request.get(section, {}) | {name: value}} if section else {name: value})


def outcome(spec, parent=None):
    with Trainer(spec) as run:
        if parent:
            run.inherit(parent.checkpoint(), parent.artifacts()["policy.safetensors"])
        try:
            curve, result = history(run), run.finish()
        except Diverged:
            return run, "diverged"
    ranked_by = getattr(result.evaluation, spec.evaluation.mode)
    return run, (curve, result, ranked_by, run.contenders.best is None)


@cache
def unchanged(start, trains_on):
    if not trains_on:
        return STARTS[start], None, *outcome(resolve(STARTS[start]))
    parent, request = unchanged(start, False)[2], {"from_job": "parent", "seed": 2}
    return request, parent, *outcome(resolve(request, parent=parent.spec), parent)


def test_every_field_is_tried():
    assert set(fields()) == CHANGES.keys() | LABELS | ELSEWHERE


@pytest.mark.parametrize("trains_on", [False, True], ids=["afresh", "from_job"])
@pytest.mark.parametrize("start", STARTS)
def test_a_changed_field_gives_another_run_or_a_refusal(start, trains_on):
    request, parent, run, expected = unchanged(start, trains_on)
    resolved, ignored, ran = run.spec.model_dump(), [], 0
    for path, value in [(field, value) for field, values in CHANGES.items() for value in values]:
        if changed(resolved, path, value) == resolved:
            continue
        try:
            spec = resolve(changed(request, path, value), parent=parent and parent.spec)
        except SpecError:
            continue
        ran += 1
        shown = spec.model_dump()
        assert path == "env_kwargs" or changed(shown, path, value) == shown
        if outcome(spec, parent)[1] == expected:
            ignored.append((path, value))
    assert not ignored
    assert ran > 20


@pytest.mark.parametrize("env_id", ["CartPole-v1", "Pendulum-v1"])
def test_training_on_starts_from_the_published_policy_and_its_normaliser(env_id):
    parent = trainer(env_id, {"max_steps": 30_000}, max_episode_steps=50)
    history(parent)
    parent.learner.network.layers[-1][1].fill_(100)
    assert parent.finish().kept == "best"
    files = parent.artifacts()

    child = Trainer(resolve({"from_job": "parent", "seed": 1}, parent=parent.spec))
    child.inherit(parent.checkpoint(), files["policy.safetensors"])
    published, batch = load_policy(files["policy.onnx"]), play(child)
    _, *outputs = published.session.run(None, {"observation": batch.observations.numpy()})
    ours = batch.recorded.outputs.numpy()
    if env_id == "CartPole-v1":
        np.testing.assert_allclose(ours, outputs[0][:, 1:], atol=1e-4)
    else:
        np.testing.assert_allclose(2 * ours, outputs[0], atol=1e-4)
        np.testing.assert_allclose(2 * child.learner.policy.freeze().std, outputs[1][0], rtol=1e-5)
    # Its statistics go on from there, and do not spring back to the checkpoint's.
    child.learner.normalizer.observe(batch.observations[:1])
    np.testing.assert_allclose(child.learner.normalizer.scale, parent.kept.normalizer[1], rtol=1e-3)


def test_training_on_applies_a_requested_initial_std():
    parent = trainer("Pendulum-v1")
    child = Trainer(resolve({"from_job": "x", "hyperparameters": {"initial_std": 0.05}}, parent=parent.spec))
    child.inherit(parent.checkpoint())
    assert child.learner.policy.freeze().std == pytest.approx([0.05])


def test_no_baseline_means_none():
    run = trainer("CartPole-v1", baseline="none")
    assert run.learner.estimator.forward(play(run), None)[0].min() > 0


def test_thousands_of_environments_alone_still_solve_cartpole():
    run = trainer("CartPole-v1", num_envs=4096)
    history(run)
    assert run.finish().evaluation.greedy.mean >= 475


def test_a_trainer_leaves_torchs_threads_and_generator_alone():
    threads, random = torch.get_num_threads(), torch.get_rng_state()
    runs = [
        trainer(register(action_space=spaces.Box(-1, 1), rule=lambda e, a: (a[0], True))) for _ in range(2)
    ]
    try:
        for run, count in zip(runs, (1, 3), strict=True):
            torch.set_num_threads(count)
            next(Trainer(run.spec).train())
            next(run.train())
            assert torch.get_num_threads() == count
    finally:
        torch.set_num_threads(threads)
    assert torch.equal(torch.get_rng_state(), random)
    assert torch.equal(*map(weights, runs))
