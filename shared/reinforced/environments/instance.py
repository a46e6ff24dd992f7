"""One copy of a task's environment, held to Gymnasium's contract."""

import math
import operator
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import gymnasium
import numpy as np

from reinforced.agent.errors import BadValue, EnvError, blaming, traceback_of
from reinforced.encoding import Array, Misfit, flat_mask, mask_in, reader, shown
from reinforced.environments.factory import Env
from reinforced.environments.randomness import Globals, reseed
from reinforced.environments.task import Recipe, Task, first_of

# These keep physics state across `reset`, so only a new instance repeats itself.
_REBUILT_EACH_EPISODE = ("gymnasium.envs.box2d.bipedal_walker:", "gymnasium.envs.box2d.car_racing:")
_SHOWN_ACTIONS = 1000


class Instance:
    """After `reset` and `step`, `observation` and `info` are as given, and `seen` and `mask` as read."""

    observation: Any
    info: Any
    seen: Array
    mask: Array | None = None  # None allows everything

    def __init__(self, task: Task, env: Env | None = None) -> None:
        self.task, self.choices = task, task.spaces.layout().choices
        self.read = reader(task.spaces.described()["observation_space"])
        self.seed, self.age, self.actions, self.is_fresh = 0, 0, deque[Any](maxlen=_SHOWN_ACTIONS), True
        self.env = task.recipe.make() if env is None else env
        self.first_seed, self.episodes, habits = 0, 0, task.habits
        self.globals = Globals(habits.global_random) if habits.global_numpy or habits.global_random else None
        self.call = self.globals.call if self.globals else operator.call
        self.rebuilds = str(gymnasium.spec(task.id).entry_point).startswith(_REBUILT_EACH_EPISODE)

    @classmethod
    def first(cls, recipe: Recipe) -> "Instance":
        """It also shows what the task is, since some environments can be built only once in a process."""
        env = recipe.make()
        return cls(Task.of(recipe, env), env)

    def reset(self, seed: int, first: bool = False) -> None:
        """Gymnasium's convention is to seed an instance once: a seed may rewind its data.

        Later episodes draw on `seed` all the same, so that they do not depend on the actions before them.
        """
        self.seed, self.age = seed, 0
        self.actions.clear()
        if self.globals:
            self.globals.seed(seed)
        with self._blaming():
            if self.rebuilds and not self.is_fresh:
                self.env.close()
                self.env = self.task.recipe.make()
            if first or self.is_fresh or self.rebuilds or self.task.habits.seeded_each:
                self.first_seed, self.episodes = seed, 1
                outcome = self.call(self.env.reset, seed=seed)
            else:
                self.episodes += 1
                reseed(self.env.unwrapped, seed)
                outcome = self.call(self.env.reset)
            self.observation, self.info = first_of(self.task.id, outcome)
            self.is_fresh, self.seen = False, self.read(self.observation)
            if self.task.mask_source:
                self._read_mask()

    def step(self, action: Any) -> tuple[float, bool, bool]:
        """The reward, and whether the episode terminated or was truncated."""
        self.age += 1
        self.actions.append(action)
        try:
            self.observation, reward, terminated, truncated, self.info = self.call(self.env.step, action)
            self.seen = self.read(self.observation)
            if not (isinstance(reward, float) and math.isfinite(reward)):
                reward = _as_number(reward)
            if terminated or truncated:
                return reward, bool(terminated), bool(truncated)
            if self.task.mask_source:
                self._read_mask()
            elif self.task.recipe.masked is None and self.info and mask_in(self.info) is not None:
                raise Misfit("info holds a mask, but had none at first; set action_mask to true, or to false")
        except (Exception, SystemExit) as error:
            if _is_old_style(error):
                raise EnvError(
                    f"{self.task.id}'s step should return five values: "
                    f"observation, reward, terminated, truncated, info ({error})"
                ) from error
            with self._blaming():
                raise
        return reward, False, False

    def _read_mask(self) -> None:
        if self.task.mask_source == "method":
            found = self.env.get_wrapper_attr("action_masks")
            found = found() if callable(found) else found
        else:
            found = mask_in(self.info if self.task.mask_source == "info" else self.observation)
        self.mask = mask = None if found is None else flat_mask(found)
        if mask is None:
            return
        counts = self.choices
        if len(mask) != (size := int(counts[0] if len(counts) == 1 else counts.sum())):
            raise Misfit(f"the mask {shown(mask)} should have {size} entries, one for each option")
        if not (
            mask.any() if len(counts) == 1 else np.logical_or.reduceat(mask, counts.cumsum() - counts).all()
        ):
            raise Misfit(f"the mask {shown(mask)} should allow an option in each part of the action")

    def ensure_finite(self) -> None:
        """Left to the caller, who can tell much sooner for many instances at once."""
        with np.errstate(over="ignore"):
            bad = ~np.isfinite(self.seen.astype(np.float32)).ravel()
        if bad.any():
            index = int(bad.argmax())
            value = self.seen.ravel()[index]
            raise self._fault(f": the observation holds {value} at index {index}, which is no finite float32")

    @contextmanager
    def _blaming(self) -> Iterator[None]:
        try:
            yield
        except (EnvError, MemoryError):
            raise
        except Misfit as error:
            raise self._fault(f": {error}") from None
        except (Exception, SystemExit) as error:
            raise self._fault(f" raised {type(error).__name__}: {error}", traceback_of(error)) from error

    def _fault(self, what: str, traceback: str | None = None) -> BadValue:
        when = f"step {self.age}, action {shown(self.actions[-1])}" if self.age else "reset"
        if self.task.habits.remembers and self.episodes > 1:
            return BadValue(
                f"{self.task.id}{what} (seed {self.first_seed}, episode {self.episodes}, {when})", traceback
            )
        if 0 < self.age == len(self.actions):
            actions = [np.asarray(action).tolist() for action in self.actions]
            if len(recipe := f"To repeat it, reset(seed={self.seed}) and step through {actions}") < 10_000:
                traceback = f"{traceback or ''}{recipe}"
        return BadValue(f"{self.task.id}{what} (seed {self.seed}, {when})", traceback)

    def close(self) -> None:
        with blaming(self.task.id):
            self.env.close()


def _as_number(reward: Any) -> float:
    """Rewards also come as arrays of one number, such as `-action ** 2`."""
    if isinstance(reward, int):
        return float(reward)
    if (values := np.asarray(reward)).size != 1:
        raise Misfit(f"the reward {shown(values)} has shape {values.shape}, but should be one number")
    if not (hasattr(number := values.item(), "__float__") and math.isfinite(number)):
        raise Misfit(f"the reward {shown(reward)} is not a finite number")
    return float(number)


def _is_old_style(error: BaseException) -> bool:
    """It is Gymnasium's innermost wrapper that fails to unpack what `step` returned."""
    trace = error.__traceback__
    while trace and trace.tb_next:
        trace = trace.tb_next
    module = trace.tb_frame.f_globals.get("__name__", "") if trace else ""
    return module.startswith("gymnasium.") and ("(expected 5" in str(error) or "cannot unpack" in str(error))
