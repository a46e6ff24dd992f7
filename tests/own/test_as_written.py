"""The task that is trained is the task that was written."""

import json
import tempfile
import time
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces
from gymnasium.wrappers import FlattenObservation, RecordEpisodeStatistics, TimeLimit

from reinforced.agent.errors import EnvError
from reinforced.agent.survey import complete
from reinforced.agent.trainer import Trainer
from reinforced.environments.check import check
from reinforced.environments.spaces import Spaces
from reinforced.evaluate import evaluate
from reinforced.spec.validation import SpecError
from tests.own import kinds
from tests.own.kinds import Doors, Run, kind, registered, request

REPEATABLE = [
    kinds.Calendar,
    kinds.OwnGenerator,
    kinds.NewGeneratorEachReset,
    kinds.GlobalGenerators,
    kinds.SeedsTheGlobals,
    kinds.OlderGenerators,
    kinds.FallbackSeed,
    kinds.SharedWorld,
    kinds.OneLicence,
    kinds.MaskInInfo,
    kinds.MaskFromTheSecondStep,
    kinds.MaskByMethod,
    kinds.MaskInObservation,
    kinds.WithText,
    kinds.NumpyDoor,
]


@pytest.mark.parametrize("written", REPEATABLE, ids=lambda written: written.__name__)
def test_it_is_learned_alike_on_one_core_on_two_and_after_a_resume(written):
    one = Run(env_id := registered(written))
    assert (one.greedy.mean, one.greedy.cut, one.result.warnings) == (6, 0, [])
    assert 0.5 < one.result.evaluation.random.mean < 3
    with Trainer(one.spec, cores=2) as first:
        for _ in zip(range(5), first.train(), strict=False):
            pass
        checkpoint = first.checkpoint()
    with Trainer(one.spec, cores=2) as second:
        second.restore(checkpoint)
        list(second.train())
        assert (second.finish(), second.artifacts()) == (one.result, one.files)
    if written is not kinds.OneLicence:  # which this process could then never build again
        assert evaluate(one.policy, 8).mean == 6, env_id


def test_data_that_a_seed_rewinds_is_gone_through_in_training_and_in_evaluation():
    run = Run(registered(kinds.Calendar))
    assert run.updates[-1].episodes["metrics.week"].max() == 4096 // 4 // 6 - 1
    assert run.greedy.metrics["week"].mean == evaluate(run.policy, 16).metrics["week"].mean == 7.5


@pytest.mark.parametrize(
    ("written", "shares"),
    [
        (Doors, True),
        (kinds.GlobalGenerators, True),
        (kinds.SharedWorld, False),
        (kinds.SharedLedger, False),
        (kinds.OneLicence, False),
    ],
)
def test_only_an_instance_that_needs_it_gets_a_process_to_itself(written, shares):
    with Trainer(complete(request(registered(written)))) as run:
        assert run.task.habits.shares_process is shares


@pytest.mark.parametrize("written", [Doors, kinds.OwnGenerator, kinds.SeedsTheGlobals])
def test_episodes_that_stand_alone_are_evaluated_side_by_side(written):
    with Trainer(complete(request(registered(written)))) as run:
        assert not run.task.habits.remembers


def test_data_is_gone_through_even_if_its_episodes_begin_alike():
    night = {"rounds": 12, "light": lambda self: self.week % 4 if self.round > 8 else 0}
    assert Run(kind(kinds.Calendar, **night)).greedy.metrics["week"].mean == 7.5


@pytest.mark.parametrize("written", [kinds.SeedsTheGlobals, kinds.FallbackSeed, kinds.OlderGenerators])
def test_episodes_do_not_come_round_again(written):
    notes = {"rounds": 1, "notes": lambda self: {"code": sum(self.light() << 2 * i for i in range(20))}}
    run = Run(kind(written, **notes), steps=768, evaluation={"every_steps": 256})
    assert len({code for update in run.updates for code in update.episodes["metrics.code"]}) == 768


def test_a_mask_that_first_comes_late_is_never_passed_over():
    late = {"rounds": 30, "notes": lambda self: kinds.MaskInInfo.notes(self) if self.round > 20 else {}}
    env_id = kind(kinds.Barred, **late, allowed=lambda self: kinds.Barred.allowed(self) | (self.round <= 20))
    with pytest.raises(EnvError, match="set action_mask to true"):
        Run(env_id)
    assert Run(env_id, hyperparameters={"action_mask": True}).greedy.mean == 30


def test_every_instance_is_closed_however_long_that_takes(tmp_path):
    def build(self):
        self.file = Path(tempfile.mkdtemp(dir=tmp_path))

    def close(self):
        time.sleep(0.35 if hasattr(self, "round") and self.round == 5 else 0)
        self.file.rmdir()

    Run(kind(__init__=build, close=close), cores=2, steps=1, hyperparameters={"steps_per_update": 20})
    assert not list(tmp_path.iterdir())


def test_a_limit_that_follows_from_the_arguments_follows_them_everywhere():
    env_id = registered(lambda days=2: TimeLimit(type("Endless", (Doors,), {"rounds": -1})(), days))
    run = Run(env_id, evaluation={"env_kwargs": {"days": 9}})
    assert (run.greedy.mean, run.greedy.cut, evaluate(run.policy, 2, env_kwargs={"days": 9}).mean) == (
        9,
        0,
        9,
    )
    assert (
        complete({"from_job": "x", "env_kwargs": {"days": 9}}, run.spec).hyperparameters.max_episode_steps
        == 9
    )


def test_helpers_do_not_draw_the_same_numbers_from_the_global_generator():
    def build(self):
        self.lights = np.random.randint(4, size=61)

    env_id = kind(kinds.SharedWorld, __init__=build, rounds=60, light=lambda self: self.lights[self.round])
    with Trainer(complete(request(env_id))) as run:
        next(run.train())
        assert len({lane.tobytes() for lane in run.runner.steps.observations}) == 4


def test_an_environment_can_end_the_processes_that_it_starts():
    assert Run(registered(kinds.HasAPool), cores=2).greedy.mean == 6


def test_a_factory_may_wrap_another_id_in_any_process():
    inner = registered(Doors)
    assert Run(registered(lambda: FlattenObservation(gymnasium.make(inner))), cores=2).greedy.mean == 6


def test_the_settings_that_it_changes_do_not_reach_the_learner():
    try:
        with torch.enable_grad(), np.errstate():
            changed = Run(registered(kinds.ChangesSettings))
    finally:
        torch.set_default_dtype(torch.float32)
    assert changed.updates[-1].metrics.loss == Run(registered(Doors)).updates[-1].metrics.loss


@pytest.mark.parametrize("unit", [1e-12, 1e12])
def test_the_unit_of_observations_and_rewards_does_not_matter(unit):
    view, prize = (lambda self: Doors.view(self) * unit), (lambda self, door: Doors.prize(self, door) * unit)
    assert Run(kind(view=view, prize=prize)).greedy.mean == pytest.approx(6 * unit)


def test_the_unit_of_actions_does_not_matter():
    def score(unit):
        def prize(self, push):
            return 1 - abs(push[0] / unit - (500, 1500, 2500, 4000)[self.lit]) / 1000

        space = spaces.Box(0, 5000 * unit, (1,))
        return Run(kind(action_space=space, prize=prize), steps=20_000).greedy.mean

    assert [score(unit) for unit in (1e-6, 1, 1e6)] == pytest.approx([6] * 3, abs=0.3)


def test_an_input_that_never_varied_in_training_cannot_upset_the_policy():
    wide = {"observation_space": spaces.Box(0, 9, (5,)), "view": lambda self: np.append(Doors.view(self), 3)}
    policy = Run(kind(**wide)).policy
    assert [policy.act([*np.eye(4)[door], 7]) for door in range(4)] == [0, 1, 2, 3]


def test_a_mask_is_obeyed_under_a_preset_and_can_be_switched_off():
    env_id = registered(kinds.MaskInInfo)
    assert complete({"env": env_id, "preset": "classic"}).hyperparameters.action_mask
    assert Run(env_id, hyperparameters={"action_mask": False}).greedy.mean == 30


def test_the_policy_says_where_its_mask_comes_from():
    by_method, observed = (
        Run(registered(each)).policy for each in (kinds.MaskByMethod, kinds.MaskInObservation)
    )
    with pytest.raises(ValueError, match=r"action_mask=env\.action_masks\(\)"):
        by_method.act([1, 0, 0, 0])
    assert observed.act({"doors": [1, 0, 0, 0], "action_mask": [0, 0, 1, 0]}) == 2


def test_what_cannot_be_read_is_left_out_by_name():
    run = Run(registered(kinds.WithText))
    described = json.loads(run.files["policy.json"])
    assert run.spec.hyperparameters.ignored_observations == ["hall.sign", "mission"]
    assert described["ignored_observations"] == ["hall.sign", "mission"]
    assert [part["path"] for part in described["observation_parts"]] == [["hall", "doors"]]
    assert "left out: hall.sign, mission" in check(run.spec.env)[0].detail


def test_a_key_can_be_hidden_from_the_policy():
    env_id = registered(kinds.MaskInObservation)
    run = Run(env_id, hyperparameters={"ignored_observations": ["action_mask"]})
    assert (run.greedy.mean, run.trainer.task.spaces.observation_size) == (6, 4)
    with pytest.raises(SpecError, match="did you mean doors"):
        complete({"env": env_id, "hyperparameters": {"ignored_observations": ["door"]}})


def test_a_long_episode_is_played_to_its_own_end():
    env_id = kind(rounds=3000, prize=lambda self, door: float(self.round >= 2990))
    run = Run(env_id, steps=256, evaluation={"episodes": 2})
    assert (run.greedy.mean, run.greedy.cut) == (10, 0)
    assert evaluate(run.policy, 1).mean == 10


def test_a_limit_inside_a_factory_is_the_environments_own():
    inner = registered(type("Endless", (Doors,), {"rounds": -1}), max_episode_steps=9)
    run = Run(registered(lambda: RecordEpisodeStatistics(gymnasium.make(inner))))
    assert (run.spec.hyperparameters.max_episode_steps, run.greedy.mean, run.greedy.cut) == (9, 9, 0)


def test_a_score_counts_the_episodes_that_were_cut():
    run = Run(registered(Doors), hyperparameters={"max_episode_steps": 4})
    assert (run.greedy.mean, run.greedy.cut, run.result.warnings) == (4, 16, [])
    assert evaluate(run.policy, 5).cut == 5


def test_an_environment_that_never_ends_is_scored_in_bounded_time(monkeypatch):
    monkeypatch.setattr("reinforced.spec.defaults.GENERAL_MAX_EPISODE_STEPS", 700)
    run = Run(env_id := kind(rounds=-1), evaluation={"episodes": 10**6})
    assert (run.greedy.mean, run.greedy.episodes, run.greedy.cut) == (700, 8, 8)
    assert [warning.code for warning in run.result.warnings] == ["episodes_cut"]
    assert evaluate(run.policy, 10**6).cut == 8
    assert complete({"env": env_id, "preset": "classic"}).stop.max_steps == 1_200_000


@pytest.mark.parametrize("bound", [1e9, 1e10, 2**31 - 1, 1e30, np.inf])
def test_a_stand_in_for_no_bound_is_not_a_unit(bound):
    assert Spaces(Doors.observation_space, spaces.Box(-bound, bound, (1,))).layout().radius == 1
