"""A refusal gives the real reason, and a failure says how to repeat it."""

import ast
import os
import re
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.wrappers import NormalizeObservation, NormalizeReward

from reinforced.agent.errors import EnvError
from reinforced.agent.survey import complete
from reinforced.environments.check import check
from reinforced.spec.validation import SpecError
from tests.own import kinds
from tests.own.kinds import Doors, Run, kind, registered

REFUSED = {
    "no-such-demand.csv": kind(__init__=lambda self: Path("no-such-demand.csv").read_text()),
    r"needs reset\(self, \*, seed=None, options=None\)": kind(reset=lambda self: Doors.reset(self)),
    r"should return \(observation, info\)": kind(reset=lambda self, **given: Doors.reset(self, **given)[0]),
    "observation, reward, terminated, truncated, info": kind(step=lambda self, a: Doors.step(self, a)[:4]),
    "five values": kind(step=lambda self, door: None),
    "observation_space should be one of": kind(observation_space=(4,)),
    "would not be in the policy": registered(lambda: NormalizeObservation(Doors())),
    "NormalizeReward": registered(lambda: NormalizeReward(Doors())),
    r"ended its process \(exit code 7\)": kind(__init__=lambda self: os._exit(7)),
    "missing 1 required positional argument: 'size'": kind(__init__=lambda self, size: None),
}


@pytest.mark.parametrize("reason", REFUSED)
def test_it_is_refused_with_the_reason(reason):
    with pytest.raises(SpecError, match=reason):
        complete({"env": REFUSED[reason]})
    [finding] = check(REFUSED[reason])
    assert not finding.ok
    assert re.search(reason, finding.detail)


def late(usual, then):
    """Goes wrong only after more steps than an inspection takes."""
    return lambda self, *given: then(self) if self.round == 40 else usual(self, *given)


def seen(then, **members):
    return {"view": late(members.pop("view", Doors.view), then)} | members


BYTES = {"observation_space": spaces.Box(0, 255, (4,), np.uint8)}
COUNTS = {"observation_space": spaces.MultiDiscrete([4, 2]), "view": lambda self: [self.lit, 0]}
STATE = {"observation_space": spaces.Discrete(4), "view": lambda self: self.lit}
PARTS = {"observation_space": spaces.Dict(lit=spaces.Discrete(4)), "view": lambda self: {"lit": self.lit}}
MASKED = {"action_mask": [1, 1, 1, 1]}

FAILS = {
    "raised ZeroDivisionError": {"prize": late(Doors.prize, lambda _: 1 / 0)},
    "the reward nan is not": {"prize": late(Doors.prize, lambda _: np.nan)},
    "the reward None is not": {"prize": late(Doors.prize, lambda _: None)},
    r"the reward \[1., 2.\] has shape \(2,\)": {"prize": late(Doors.prize, lambda _: np.array([1.0, 2.0]))},
    "holds inf at index 2": seen(lambda _: [0, 0, np.inf, 0]),
    r"has shape \(3,\), not its space's \(4,\)": seen(lambda _: np.zeros(3)),
    "None is not an array of numbers": seen(lambda _: None),
    "holds 0.5, which its space's dtype, uint8": seen(lambda _: [0, 0.5, 0, 0], **BYTES),
    "holds 300, which its space's dtype, uint8": seen(lambda _: [0, 300, 0, 0], **BYTES),
    "4 should be a whole number from 0 to 3": seen(lambda _: [4, 0], **COUNTS),
    "-1 should be a whole number from 0 to 3": seen(lambda _: -1, **STATE),
    r"observation\['lit'\] 1.5 is outside": seen(lambda _: {"lit": 1.5}, **PARTS),
    "should have the keys lit": seen(lambda _: {"lot": 1}, **PARTS),
    "should allow an option": {"notes": late(lambda _: MASKED, lambda _: {"action_mask": [0] * 4})},
    "should have 4 entries": {"notes": late(lambda _: MASKED, lambda _: {"action_mask": [1] * 5})},
    "should hold only 0 and 1": {"notes": late(lambda _: MASKED, lambda _: {"action_mask": [0, 1, 2, 3]})},
}


@pytest.mark.parametrize(("words", "cores"), [(words, 1 + index % 2) for index, words in enumerate(FAILS)])
def test_a_failure_names_the_value_the_seed_and_the_step(words, cores):
    env_id = kind(rounds=50, **FAILS[words])
    with pytest.raises(EnvError, match=rf"{env_id}.*{words}.* \(seed \d+, step 4[01], action \d\)"):
        Run(env_id, cores)
    assert [finding.name for finding in check(env_id) if not finding.ok] == ["plays"]


def test_a_failure_can_be_repeated_in_plain_gymnasium_from_what_it_says():
    def prize(self, door):
        self.streak = (getattr(self, "streak", 0) if self.round else 0) + (door == self.lit)
        if self.streak == 6:
            raise RuntimeError("nobody was meant to win")
        return Doors.prize(self, door)

    with pytest.raises(EnvError) as caught:
        Run(env_id := kind(prize=prize))
    assert caught.value.traceback.splitlines()[1].endswith("in step")
    seed, doors = re.search(r"reset\(seed=(\d+)\) and step through (.*)", caught.value.traceback).groups()
    env, (*doors, last) = gymnasium.make(env_id), ast.literal_eval(doors)
    env.reset(seed=int(seed))
    for door in doors:
        env.step(door)
    with pytest.raises(RuntimeError, match="meant to win"):
        env.step(last)


def test_a_value_outside_its_bounds_arrives_as_it_is():
    run = Run(env_id := kind(view=lambda self: Doors.view(self) * -7))
    assert run.greedy.mean == 6
    assert [(each.name, each.ok) for each in check(env_id) if each.warning] == [("valid", True)]


@pytest.mark.parametrize("written", [kinds.MaskByMethod, kinds.SharedWorld, kinds.Calendar])
def test_the_check_passes_what_trains(written):
    strict = (
        {"prize": lambda self, door: 1 / int(self.allowed()[door])} if written is kinds.MaskByMethod else {}
    )
    assert all(finding.ok for finding in check(kind(written, **strict)))
