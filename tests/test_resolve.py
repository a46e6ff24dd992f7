"""From a request to a complete spec."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reinforced.agent.survey import gymnasiums_own
from reinforced.environments.catalogue import listed_in, shipped
from reinforced.spec.defaults import presets
from reinforced.spec.resolve import resolve
from reinforced.spec.validation import SpecError


def cartpole(**hyperparameters):
    return {"env": "CartPole-v1", "hyperparameters": hyperparameters}


@pytest.mark.parametrize(
    ("request_", "field", "hint"),
    [
        ({}, "env", "required"),
        ([], "", "object"),
        ({"env": "LunarLander-v2"}, "env", "use LunarLander-v3"),
        ({"env": "Hopper-v3"}, "env", "use Hopper-v5"),
        ({"env": "CartPole"}, "env", "use CartPole-v1"),
        ({"env": "CratPole-v1"}, "env", "did you mean CartPole-v1"),
        ({"env": "os:Env-v0"}, "env", "REINFORCED_ENV_MODULES"),
        ({"env": "CartPole-v1", "name": "a\x00"}, "name", "control characters"),
        ({"env": "CartPole-v1", "name": "\ud800"}, "name", "unicode"),
        ({"env": "CartPole-v1", "seed": 2**32}, "seed", "less than"),
        ({"env": "CartPole-v1", "seed": True}, "seed", "integer"),
        ({"env": "CartPole-v1", "gamma": 0.9}, "gamma", "did you mean hyperparameters.gamma"),
        ({"env": "CartPole-v1", "stop": {"max_step": 9}}, "stop.max_step", "did you mean stop.max_steps"),
        (cartpole(lr=0.1), "hyperparameters.lr", "did you mean hyperparameters.learning_rate"),
        (cartpole(learning_rate=float("nan")), "hyperparameters.learning_rate", "finite"),
        (cartpole(gamma=1.5), "hyperparameters.gamma", "less than or equal to 1"),
        (
            cartpole(steps_per_update=64, episodes_per_update=4),
            "hyperparameters.steps_per_update",
            "excludes",
        ),
        (cartpole(steps_per_update=100, num_envs=16), "hyperparameters.steps_per_update", "such as 112"),
        (cartpole(episodes_per_update=4, num_envs=5), "hyperparameters.num_envs", "at most 4"),
        (cartpole(baseline="mean", gae_lambda=0.9), "hyperparameters.gae_lambda", "needs a critic"),
        (cartpole(gae_lambda=0.9) | {"preset": "classic"}, "hyperparameters.gae_lambda", "needs a critic"),
        (cartpole(returns="episode", gae_lambda=0.9), "hyperparameters.gae_lambda", "returns to go"),
        (cartpole(update="per_step", loss_average="steps"), "hyperparameters.loss_average", "leave it out"),
        (cartpole(optimizer="natural", learning_rate=0.1), "hyperparameters.learning_rate", "max_kl"),
        (cartpole(max_kl=0.1, max_grad_norm=1), "hyperparameters.max_grad_norm", "max_kl"),
        (cartpole(max_kl=0.1) | {"preset": "textbook"}, "hyperparameters.update", "one step a batch"),
        (cartpole(optimizer="adam", max_kl=0.1), "hyperparameters.max_kl", "use learning_rate"),
        (cartpole(initial_std=3), "hyperparameters.initial_std", "discrete actions"),
        (cartpole(action_mask=True), "hyperparameters.action_mask", "publishes no"),
        (cartpole(hidden_sizes=[2048] * 8), "hyperparameters.hidden_sizes", "parameters"),
        (cartpole(episodes_per_update=10**6), "hyperparameters.episodes_per_update", "GiB"),
        (cartpole(num_envs=2000) | {"env": "Hopper-v5"}, "hyperparameters.num_envs", "not compiled"),
        (
            cartpole(num_envs=2000) | {"env": "Taxi-v4", "env_kwargs": {"fickle_passenger": True}},
            "hyperparameters.num_envs",
            "not compiled",
        ),
        (
            cartpole(steps_per_update=2**20)
            | {"env": "FrozenLake-v1", "env_kwargs": {"desc": ["S" * 64] * 64}},
            "hyperparameters.steps_per_update",
            "GiB",
        ),
        ({"env": "Hopper-v5", "env_kwargs": {"xml_file": "a.xml"}}, "env_kwargs.xml_file", "paths"),
        ({"env": "FrozenLake-v1", "env_kwargs": {"desc": ["../x"]}}, "env_kwargs.desc", "paths"),
        ({"env": "FrozenLake-v1", "env_kwargs": {"slippery": False}}, "env_kwargs.slippery", "is_slippery"),
        (
            {"env": "FrozenLake-v1", "env_kwargs": {"is_slippery": "no"}},
            "env_kwargs.is_slippery",
            "same kind",
        ),
        ({"env": "FrozenLake-v1", "env_kwargs": {"map_name": "5x5"}}, "env_kwargs.map_name", "8x8"),
        (
            {"env": "CartPole-v1", "env_kwargs": {"render_mode": "human"}},
            "env_kwargs.render_mode",
            "not an allowed",
        ),
        ({"env": "Pendulum-v1", "env_kwargs": {"g": 10**400}}, "env_kwargs.g", "finite"),
        ({"env": "LunarLander-v3", "env_kwargs": {"gravity": 5}}, "env_kwargs.gravity", "-12"),
    ],
)
def test_a_bad_request_names_the_field_and_the_fix(request_, field, hint):
    with pytest.raises(SpecError) as caught:
        resolve(request_)
    (fault,) = caught.value.faults
    assert fault.field == field
    assert hint in fault.message
    assert fault.model_dump_json()


def test_a_missing_extra_is_named():
    with pytest.raises(SpecError, match=r"reinforced\[mujoco\]"):
        resolve({"env": "Hopper-v5"}, listed_in({"CartPole-v1": shipped()["CartPole-v1"]}))


def test_letter_case_and_whole_floats_make_no_difference():
    typed = {
        "env": " cartpole-V1",
        "seed": 1.0,
        "stop": {"max_steps": 1e6},
        "hyperparameters": {"activation": "ReLU"},
    }
    assert resolve(typed) == resolve(
        cartpole(activation="relu") | {"seed": 1, "stop": {"max_steps": 1_000_000}}
    )


def test_the_request_beats_the_preset_which_shuts_out_tuned_defaults():
    spec = resolve(cartpole(learning_rate=0.5) | {"preset": "classic"})
    chosen = spec.hyperparameters
    assert (chosen.learning_rate, chosen.hidden_sizes, chosen.value_steps) == (0.5, [24, 36], None)
    assert (spec.keep, spec.evaluation.mode, spec.stop.max_episodes) == ("last", "sampled", 1200)
    assert spec.stop.target_return is None


def test_inherited_settings_that_no_longer_apply_give_way():
    chosen = resolve(cartpole(baseline="mean")).hyperparameters
    assert (chosen.gae_lambda, chosen.steps_per_update, chosen.episodes_per_update) == (None, None, 16)
    assert resolve(cartpole(episodes_per_update=3)).hyperparameters.num_envs == 3
    assert resolve(cartpole(steps_per_update=1000)).hyperparameters.num_envs == 10


def test_a_requested_number_of_environments_is_never_changed():
    assert resolve(cartpole(num_envs=30)).hyperparameters.steps_per_update == 2070
    chosen = resolve(cartpole(num_envs=64) | {"preset": "classic"}).hyperparameters
    assert (chosen.num_envs, chosen.episodes_per_update) == (64, 64)


def test_a_stop_replaces_the_default_one_but_keeps_a_budget():
    default = resolve(cartpole()).stop
    timed = resolve(cartpole() | {"stop": {"max_seconds": 5}}).stop
    assert (timed.max_steps, timed.target_return) == (default.max_steps, None)
    assert resolve(cartpole() | {"stop": {"max_episodes": 5}}).stop.max_steps is None


def test_a_job_that_trains_on_inherits_its_parents_settings_and_shape():
    parent = resolve({"env": "Pendulum-v1", "env_kwargs": {"g": 5}, "hyperparameters": {"hidden_sizes": [7]}})
    child = resolve({"env": "Pendulum-v1", "from_job": "x"}, parent=parent)
    assert dict(child.hyperparameters) == dict(parent.hyperparameters) | {"initial_std": None}
    assert child.env_kwargs == {"g": 5}
    with pytest.raises(SpecError, match=r"hidden_sizes: from_job's policy has \[7\]"):
        resolve(
            {"env": "Pendulum-v1", "from_job": "x", "hyperparameters": {"hidden_sizes": [8]}}, parent=parent
        )


def test_a_job_that_trains_on_keeps_the_arguments_that_it_does_not_change():
    parent = resolve({"env": "FrozenLake-v1", "env_kwargs": {"is_slippery": False}})
    child = resolve({"from_job": "x", "env_kwargs": {"reward_schedule": [5, 0, 0]}}, parent=parent)
    assert child.env == "FrozenLake-v1"
    assert child.env_kwargs == {"map_name": "4x4", "is_slippery": False, "reward_schedule": [5, 0, 0]}


def test_the_arguments_that_an_environment_was_registered_with_are_recorded():
    assert resolve({"env": "FrozenLake8x8-v1"}).env_kwargs == {"map_name": "8x8"}


def test_empty_fields_quoted_numbers_and_numpy_values_are_read_as_meant():
    typed = cartpole(gamma="0.9", num_envs=np.int64(8), hidden_sizes=np.array([3, 4]), max_kl=np.float32(0.5))
    clean = cartpole(gamma=0.9, num_envs=8, hidden_sizes=[3, 4], max_kl=0.5)
    assert resolve(typed | {"name": None, "stop": None, "seed": "7"}) == resolve(clean | {"seed": 7})


@pytest.mark.parametrize(
    "asked", [{"learning_rate": 0.1}, {"max_grad_norm": 1}, {"update": "per_step"}], ids=str
)
def test_an_inherited_natural_gradient_gives_way_to_adam(asked):
    parent = resolve(cartpole(optimizer="natural"))
    assert parent.hyperparameters.learning_rate is None
    chosen = resolve(cartpole(**asked) | {"from_job": "x"}, parent=parent).hyperparameters
    assert (chosen.optimizer, chosen.max_kl) == ("adam", None)
    assert chosen.learning_rate


def test_max_kl_asks_for_the_natural_gradient():
    chosen = resolve(cartpole(max_kl=0.1) | {"preset": "classic"}).hyperparameters
    assert (chosen.optimizer, chosen.learning_rate) == ("natural", None)


def test_an_empty_stop_field_is_left_out_but_a_null_target_is_none():
    stops = {}, {"max_seconds": None}, {"target_return": None}
    assert [resolve(cartpole() | {"stop": stop}).stop.target_return for stop in stops] == [490, 490, None]


def test_hidden_layers_in_place_of_a_table_change_only_that_networks_rate():
    table, layered = (
        resolve({"env": "CliffWalking-v1", "hyperparameters": asked}).hyperparameters
        for asked in ({}, {"hidden_sizes": [64]})
    )
    assert dict(layered) == dict(table) | {"hidden_sizes": [64], "learning_rate": 0.003}


def test_the_budget_grows_with_a_batch_in_its_own_unit():
    assert resolve(cartpole(steps_per_update=4096)).stop.max_steps == 2 * resolve(cartpole()).stop.max_steps
    assert resolve(cartpole(episodes_per_update=10) | {"preset": "classic"}).stop.max_episodes == 2400
    assert resolve(cartpole(steps_per_update=20480) | {"preset": "classic"}).stop.max_episodes == 1200


OPTIONS = {
    "baseline": st.sampled_from(["none", "mean", "value"]),
    "returns": st.sampled_from(["episode", "to_go", "weighted_to_go"]),
    "update": st.sampled_from(["batch", "per_step"]),
    "gae_lambda": st.sampled_from([None, 0.0, 1.0]),
    "value_hidden_sizes": st.sampled_from([None, []]),
    "loss_average": st.sampled_from([None, "episodes"]),
    "num_envs": st.integers(1, 70),
    "steps_per_update": st.none() | st.integers(1, 300),
    "episodes_per_update": st.none() | st.integers(1, 70),
    "optimizer": st.sampled_from(["natural", "adam", "sgd"]),
    "max_kl": st.sampled_from([None, 0.1]),
    "learning_rate": st.sampled_from([None, 0.1]),
    "max_grad_norm": st.sampled_from([None, 1.0]),
}


@settings(derandomize=True, max_examples=300, deadline=None)
@given(
    st.sampled_from(list(shipped())),
    st.sampled_from([None, *presets()]),
    st.fixed_dictionaries({}, optional=OPTIONS),
)
def test_a_resolved_spec_honours_the_request_and_resolves_to_itself(env, preset, asked):
    try:
        spec = resolve({"env": env, "preset": preset, "hyperparameters": asked})
    except SpecError:
        return
    assert resolve(spec.model_dump()) == spec
    chosen = spec.hyperparameters.model_dump()
    assert all(chosen[name] == value for name, value in asked.items() if value is not None)
    assert (chosen["steps_per_update"] is None) != (chosen["episodes_per_update"] is None)


@pytest.mark.parametrize("env", shipped())
def test_every_shipped_environment_resolves_by_name_alone(env):
    assert resolve({"env": env}).stop.max_steps


@pytest.mark.box2d
def test_the_shipped_list_is_gymnasiums(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # MuJoCo logs to the working directory
    assert gymnasiums_own() == list(shipped().values())
