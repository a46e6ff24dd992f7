"""The compiled form against the plain one, and what becomes of mistakes."""

import subprocess
import sys
from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from reinforced import load_policy
from reinforced.agent.errors import BadValue, EnvError
from reinforced.agent.trainer import Trainer
from reinforced.compiled.engine import Engine
from reinforced.compiled.program import Program
from reinforced.environments.check import check
from reinforced.evaluate import evaluate
from reinforced.spec.validation import SpecError
from tests.agent.toys import ACTION_SPACES, OBSERVATION_SPACES, history, trainer
from tests.compiled import kinds
from tests.compiled.kinds import Clumsy, Sampler, register

PAIRS = [
    ("discrete", "offset options"),
    ("multi-discrete", "multi-binary"),
    ("image", "multi-discrete"),
    ("float64", "mixed"),
    ("flags", "integer"),
]


def sampler(seen="discrete", taken="offset options"):
    return partial(Sampler, OBSERVATION_SPACES[seen], ACTION_SPACES[taken])


@pytest.mark.parametrize("pair", PAIRS)
def test_both_forms_give_the_same_numbers_from_the_same_seed(pair):
    findings = {found.name: found for found in check(register(sampler(*pair)))}
    assert all(found.ok and not found.warning for found in findings.values()), findings
    assert "with the same numbers" in findings["compiles"].detail


def test_forms_that_differ_are_refused():
    class Hoards(Clumsy):
        def __init__(self):
            super().__init__()
            self.table = np.float32([0.1])

        def advance(self, state, action, rng):
            return float(self.table[0] == 0.1), False  # NumPy narrows the 0.1, and numba widens the other

    with pytest.raises(SpecError, match=r"the reward is 0\.0 compiled, and 1\.0 as plain Python"):
        trainer(register(Hoards))
    assert any(not found.ok and "0.0 compiled" in found.detail for found in check(register(Hoards)))


def test_it_trains_with_masks_metrics_and_held_out_arguments_and_resumes_exactly():
    spec = {"evaluation": {"episodes": 200, "metric": "paid", "env_kwargs": {"rate": 2.0}}}
    settings = {"num_envs": 19, "steps_per_update": 19 * 29, "max_episode_steps": 9}
    with trainer(register(sampler()), {"max_steps": 8000}, spec=spec, **settings) as run:
        first = next(run.train())
        with Trainer(run.spec, cores=3) as resumed:
            resumed.restore(run.checkpoint())
            assert str(history(resumed)) == str(history(run))
            result = resumed.finish()
            assert result == run.finish()
    assert (result.engine, run.spec.hyperparameters.action_mask) == ("compiled", True)
    assert np.isnan(first.episodes["metrics.never"]).all()
    greedy, random = (getattr(result.evaluation, mode).metrics["paid"] for mode in ("greedy", "random"))
    assert greedy.mean > random.mean + 20
    plain = evaluate(load_policy(run.artifacts()["policy.onnx"]), 200).metrics["paid"]
    assert plain.mean == pytest.approx(greedy.mean, abs=4 * greedy.std / 10)


def test_a_wrapped_one_trains_as_plain_python_and_check_says_why():
    env_id = register(lambda: gymnasium.wrappers.TransformReward(sampler()(), lambda _: 5.0))
    with trainer(env_id, {"max_steps": 1}, num_envs=1, steps_per_update=30) as run:
        episodes = next(run.train()).episodes
        assert (episodes["return"] == 5 * episodes["length"]).all()
    assert any(found.warning and "TransformReward" in found.detail for found in check(env_id))


FAULTS = {
    1: ("index 3 is out of bounds", "self.fault == 1"),
    2: ("index 3 is out of bounds", "fault == 2"),
    3: ("index -5 is out of bounds", "fault == 3"),
    4: ("raised IndexError", "unchecked(state.shelves"),
    5: ("could not broadcast", "fault == 5"),
    6: ("out of stock", "raise ValueError"),
    7: ("reward nan is not a finite", ""),
    8: ("poisson needs a mean", "fault == 8"),
    9: ("observation holds inf", ""),
    10: ("should allow an option", ""),
}


@pytest.mark.parametrize("horizon", [3, 20], ids=["in a later batch", "in the first"])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_mistake_in_an_episode_names_its_line_and_its_step(fault, horizon):
    cause, line = FAULTS[fault]
    with pytest.raises((BadValue, SpecError), match=cause) as caught:
        history(trainer(register(Clumsy, kwargs={"fault": fault}), num_envs=4, steps_per_update=4 * horizon))
    error = caught.value.faults[0] if fault == 1 else caught.value
    assert line in (error.traceback or "")
    assert fault == 1 or "step 7" in str(error)


@pytest.mark.parametrize("fault", [2, 4])
def test_an_index_out_of_range_leaves_the_next_lane_as_it_was(fault):
    run = trainer(register(Clumsy, kwargs={"fault": fault}), num_envs=2, steps_per_update=2)
    days = run.runner.lanes.state.view(np.int64)[:, 0]
    days[:] = 6, 100
    with pytest.raises(BadValue):
        next(run.train())
    assert days.tolist() == [7, 101]


@pytest.mark.parametrize(
    ("name", "line", "way_out"),
    [
        ("Counts", "self.count += 1", "keep what changes in State"),
        ("Writes", "self.table[0] = 1", "keep what changes in State"),
        ("LooksUp", 'return self.prices["tea"], False', "copy what you need"),
        ("Misspells", "state.stok = 1", "name a field of State"),
        ("Averages", "return numbers.mean(axis=0)", "loops"),
        ("DrawsGlobally", "return np.random.rand(), False", "draw from rng"),
    ],
)
def test_a_line_that_cannot_be_compiled_is_named_with_a_way_out(name, line, way_out):
    with pytest.raises(EnvError, match=way_out) as caught:
        Engine(getattr(kinds, name)())
    assert f"of kinds.py, `{line}`" in str(caught.value)


def test_the_cache_follows_code_and_globals_but_not_the_values_of_arguments(monkeypatch):
    def digest(**arguments):
        return Program(sampler()(**arguments)).digest

    digests = [digest(), digest(rate=0.9), digest(mode="easy")]
    for change in (
        (kinds, "OFFSETS", np.array([0.5, -1.0])),
        (kinds.clipped, "__defaults__", (3.0,)),
        (kinds, "clipped", lambda value: value),
        (Sampler, "cost", lambda self, amount, factor: amount + factor),
    ):
        monkeypatch.setattr(*change)
        digests.append(digest())
    assert digests[0] == digests[1]
    assert len(set(digests)) == len(digests) - 1


def test_the_plain_form_needs_neither_numba_nor_torch():
    code = (
        "import sys; sys.modules.update(numba=None, torch=None)\n"
        "from gymnasium.utils.env_checker import check_env; from examples.counters import Counters\n"
        "check_env(Counters(), skip_render_check=True)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_dict_observation_or_a_state_of_objects_is_refused_clearly():
    nested = partial(Sampler, spaces.Dict(a=spaces.Discrete(2)), spaces.Discrete(2))
    with pytest.raises(SpecError, match="one array"):
        trainer(register(nested))
    with pytest.raises(SpecError, match="State should list fields of numbers"):
        trainer(register(type("Loose", (Clumsy,), {"State": np.dtype([("a", object)])})))
