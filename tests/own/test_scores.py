"""Metrics, and evaluation: on other arguments, during training, and without training."""

import math
from pathlib import Path

import numpy as np
import pytest
import torch
from gymnasium import spaces

from reinforced.agent.errors import EnvError
from reinforced.agent.survey import complete, look_up
from reinforced.agent.trainer import Trainer
from reinforced.environments.metrics import numbers_in
from reinforced.evaluate import evaluate, evaluate_random
from reinforced.spec import limits
from reinforced.spec.validation import SpecError
from tests.own import kinds
from tests.own.kinds import Doors, Run, kind, registered, request


class Shop(Doors):
    def __init__(
        self, price=1.0, doors=4, config=None, layout="row", size=(2, 2), data_file=None, profile="a"
    ):
        self.price, self.given = price, (config, layout, size)
        self.action_space = spaces.Discrete(doors)

    def prize(self, door):
        self.misses = (self.misses if self.round else 0) + (door != self.lit)
        return self.price * super().prize(door)

    def notes(self):
        return {"misses": self.misses, "till": {"price": self.price}, "clerk": "Ann"} if self.round else {}


SHOP = registered(Shop)


def test_the_numbers_in_info_are_those_that_are_one_number():
    info = {
        "a": 1,
        "b": np.float32(0.5),
        "c": np.True_,
        "d": np.array([2]),
        "e": {"f": 3},
        7: torch.tensor(4),
    }
    others = {"text": "1", "array": np.ones(2), "none": None, "two\nlines": 1, "huge": 10**400}
    assert numbers_in(info | others) == {"a": 1, "b": 0.5, "c": 1, "d": 2, "e.f": 3, "7": 4}
    assert math.isnan(numbers_in({"a": math.inf})["a"])


def test_metrics_are_recorded_unasked_and_alike_on_two_cores():
    run, parallel = Run(SHOP), Run(SHOP, cores=2)
    episodes = np.concatenate([update.episodes for update in run.updates])
    assert episodes.tolist() == np.concatenate([update.episodes for update in parallel.updates]).tolist()
    assert (episodes["metrics.misses"] == 6 - episodes["return"]).all()
    progress, random = run.trainer.progress, run.result.evaluation.random
    assert progress.metrics == {"misses": pytest.approx(6 - progress.mean_return), "till.price": 1}
    assert (run.greedy.metrics["misses"].mean, random.metrics["misses"].mean) == (0, 6 - random.mean)


def test_a_metric_that_only_some_episodes_have_is_averaged_over_those():
    run = Run(kind(notes=lambda self: {"last": 3.0} if self.lit == 3 else {}))
    assert run.trainer.progress.metrics == {"last": 3}
    assert run.greedy.metrics["last"].mean == 3
    assert 0 < run.greedy.metrics["last"].episodes < 16


def test_past_the_limit_the_first_metrics_and_the_ranking_one_are_kept():
    run = Run(
        kind(notes=lambda self: {f"m{i}": i for i in range(99)}), steps=1024, evaluation={"metric": "m98"}
    )
    kept = [*(f"m{i}" for i in range(limits.MAX_METRICS)), "m98"]
    assert list(run.trainer.progress.metrics) == list(run.greedy.metrics) == kept
    assert [warning.code for warning in run.result.warnings] == ["metrics_dropped"]


def test_gymnasiums_own_report_metrics_only_on_request():
    brief = {"steps": 256, "evaluation": {"episodes": 1}}
    assert not Run("InvertedPendulum-v5", **brief).greedy.metrics
    assert "reward_survive" in Run("InvertedPendulum-v5", **brief, record_metrics=True).greedy.metrics


@pytest.mark.parametrize(("direction", "kept"), [("minimize", "last"), ("maximize", "best")])
def test_a_metric_ranks_policies_in_either_direction(direction, kept):
    # So slowly that the policy still improves at the end.
    slow = {"max_kl": 0.002, "lr_schedule": "constant"}
    settings = {"metric": "misses", "direction": direction, "mode": "sampled", "episodes": 200}
    assert Run(SHOP, hyperparameters=slow, evaluation=settings).result.kept == kept


def test_a_misspelt_metric_fails_early_and_a_missing_one_leaves_no_score():
    with pytest.raises(EnvError, match="did you mean misses"):
        Run(SHOP, steps=10**9, evaluation={"metric": "missed"})
    run = Run(kind(notes=lambda self: {"goal": math.nan}), evaluation={"metric": "goal"})
    assert run.result.evaluation.ranking(run.spec.evaluation) is None
    assert [warning.code for warning in run.result.warnings] == ["metric_missing"]


def test_other_arguments_change_the_score_and_nothing_else():
    plain, held_out = Run(SHOP), Run(SHOP, evaluation={"env_kwargs": {"price": "2.5"}})
    assert (plain.greedy.mean, held_out.greedy.mean, held_out.files) == (6, 15, plain.files)
    assert evaluate(plain.policy, 4, env_kwargs={"price": 2.5}).mean == 15
    assert 2 < evaluate_random(plain.policy, env_kwargs={"price": 2.5}).mean < 6


@pytest.mark.parametrize(
    ("kwargs", "words"), [({"doors": 5}, "would not fit|not the one"), ({"prise": 1}, "did you mean price")]
)
def test_other_arguments_are_checked_like_any(kwargs, words):
    with pytest.raises(SpecError, match=rf"evaluation\.env_kwargs.*({words})"):
        complete({"env": SHOP, "evaluation": {"env_kwargs": kwargs}})
    with pytest.raises(SpecError, match=words):
        evaluate(Run(SHOP, steps=1).policy, env_kwargs=kwargs)


@pytest.mark.parametrize("env_id", [SHOP, registered(kinds.SharedWorld), "CartPole-v1"])
def test_evaluating_during_training_does_not_change_the_run(env_id):
    plain, watched = Run(env_id), Run(env_id, evaluation={"every_steps": 1000})
    assert (watched.result, watched.files) == (plain.result, plain.files)
    scored = [update.metrics.step for update in watched.updates if update.metrics.score is not None]
    assert scored == [1024, 2048, 3072, 4096]


@pytest.mark.parametrize(
    ("ranking", "target"),
    [({}, 6), ({"metric": "misses", "direction": "minimize"}, 0)],
    ids=["return", "metric"],
)
def test_a_run_stops_at_its_target_score(ranking, target):
    run = Run(SHOP, steps=20_000, stop={"target_score": target}, evaluation=ranking)
    assert (run.result.stop_reason, run.result.steps_to_target) == (
        "target_score",
        run.trainer.progress.steps,
    )
    assert run.result.evaluation.ranking(run.spec.evaluation) == run.trainer.progress.score == target
    assert run.trainer.progress.steps < 5000


def test_random_actions_are_uniform_and_need_not_be_survived():
    push = {"action_space": spaces.Box(0, 12, (1,)), "prize": lambda self, push: float(push[0] - 6) ** 2}
    random = Run(kind(**push), steps=1, evaluation={"episodes": 400}).result.evaluation.random
    assert random.mean == pytest.approx(6 * 12, rel=0.05)

    def fragile(self, door):
        self.misses = getattr(self, "misses", 0) + (door != self.lit) * self.price
        return Doors.prize(self, door) if self.misses < 100 else 1 / 0

    evaluation = {"env_kwargs": {"price": 1}, "episodes": 400}
    run = Run(kind(Shop, prize=fragile), env_kwargs={"price": 0}, steps=8192, evaluation=evaluation)
    assert (run.greedy.mean, run.result.evaluation.random) == (6, None)


def train_on(parent, **fields):
    with Trainer(complete({"from_job": "parent", **fields}, parent.spec)) as child:
        child.inherit(parent.checkpoint, parent.files["policy.safetensors"])
        return child, list(child.train()), child.finish()


def test_a_policy_can_be_scored_without_training():
    parent = Run(SHOP)
    child, updates, result = train_on(parent, evaluate_only=True)
    assert (updates, result.stop_reason, result.evaluation) == ([], "evaluate_only", parent.result.evaluation)
    assert child.artifacts() == parent.files
    assert not complete({"from_job": "child"}, child.spec).evaluate_only


def test_training_goes_on_in_any_environment_with_the_same_spaces():
    parent = Run(SHOP, env_kwargs={"price": 2}, stop={"target_return": 99}, evaluation={"metric": "misses"})
    roomier = kind(kinds.MaskInInfo, rounds=9, observation_space=spaces.Box(-5, 5, (4,)))
    child, _, result = train_on(parent, env=roomier, stop={"max_steps": 1})
    assert (result.evaluation.greedy.mean, child.spec.env_kwargs, child.spec.evaluation.metric) == (
        9,
        {},
        None,
    )
    with pytest.raises(SpecError, match=r"its actions are Discrete\(4\), and these would be Discrete\(2\)"):
        train_on(parent, env="CartPole-v1")
    with pytest.raises(EnvError, match="change the observation_space"):
        train_on(parent, env=kind(observation_space=spaces.Discrete(4), view=lambda self: self.lit))


def test_a_constructors_own_arguments_can_be_set_but_no_path():
    class Branch(Shop):
        def __init__(self, town="Ely", host="localhost", **others):
            super().__init__(**others)

    env_id = registered(Branch)
    assert list(look_up(env_id, {}).kwargs) == [
        "town",
        "price",
        "doors",
        "config",
        "layout",
        "size",
        "profile",
    ]
    asked = {"config": {"lanes": {"count": 3}, "kind": "wide"}, "layout": "grid", "size": [3, 3]}
    with Trainer(complete(request(env_id, env_kwargs=asked))) as run:
        assert run.runner.instances[0].env.unwrapped.given == (asked["config"], "grid", (3, 3))
    for kwargs in {"data_file": "x"}, {"host": "other"}, {"config": {"map": "../x"}}, {"layout": "a.csv"}:
        with pytest.raises(SpecError, match="not allowed"):
            complete({"env": env_id, "env_kwargs": kwargs})


def test_an_argument_is_checked_before_the_constructor_sees_it(tmp_path):
    env_id = kind(__init__=lambda self, name="log": Path(name).touch())
    with pytest.raises(SpecError, match="not allowed"):
        complete({"env": env_id, "env_kwargs": {"name": str(tmp_path / "made")}})
    assert not list(tmp_path.iterdir())
