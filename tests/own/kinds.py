"""A small game, and the ways in which people's versions of such a thing differ."""

import multiprocessing
import random
from itertools import count

import gymnasium
import numpy as np
from gymnasium import spaces

from reinforced import load_policy
from reinforced.agent.survey import complete
from reinforced.agent.trainer import Trainer

_numbers = count()


class Doors(gymnasium.Env):
    """Open the lit one of four doors, six times. The best return is 6, and chance gives 1.5."""

    observation_space = spaces.Box(0, 1, (4,))
    action_space = spaces.Discrete(4)
    rounds = 6

    def light(self):
        return int(self.np_random.integers(4))

    def view(self):
        return np.float32(np.arange(4) == self.lit)

    def prize(self, door):
        return float(door == self.lit)

    def notes(self):
        return {}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.round = 0
        self.lit = self.light()
        return self.view(), self.notes()

    def step(self, door):
        prize = self.prize(door)
        self.round, self.lit = self.round + 1, self.light()
        return self.view(), prize, self.round == self.rounds, False, self.notes()


class Calendar(Doors):
    """A seed rewinds its data, and a plain reset goes on to the next week."""

    def reset(self, *, seed=None, options=None):
        self.week = self.week + 1 if seed is None else 0
        return super().reset(seed=seed)

    def light(self):
        return self.week % 4

    def notes(self):
        return {"week": self.week}


class OwnGenerator(Doors):
    def reset(self, *, seed=None, options=None):
        if seed is not None:
            self.rng = np.random.default_rng(seed)
        self.round, self.lit = 0, self.light()
        return self.view(), {}

    def light(self):
        return int(self.rng.integers(4))


class NewGeneratorEachReset(OwnGenerator):
    def reset(self, *, seed=None, options=None):
        self.rng = np.random.default_rng(seed)
        return super().reset()


class GlobalGenerators(Doors):
    def light(self):
        return (np.random.randint(4) + random.randrange(4)) % 4


class SeedsTheGlobals(GlobalGenerators):
    def reset(self, *, seed=None, options=None):
        if seed is not None:
            np.random.seed(seed)
            random.seed(seed)
        return super().reset()


class OlderGenerators(Doors):
    def reset(self, *, seed=None, options=None):
        if seed is not None:
            self.rng = np.random.RandomState(seed)
        return super().reset()

    def light(self):
        return self.rng.randint(4)


class FallbackSeed(OwnGenerator):
    def reset(self, *, seed=None, options=None):
        return super().reset(seed=42 if seed is None else seed)


class SharedLedger(Doors):
    """Its list belongs to the class, and matters only when a long episode ends."""

    rounds, ledger = 30, []

    def prize(self, door):
        self.ledger[:] = [*(self.ledger if self.round else []), door == self.lit]
        return float(sum(self.ledger)) if self.round == 29 else 0.0


class SharedWorld(Doors):
    """Its state lives in the module, as a C library's does."""

    world = [0]
    lit = property(lambda self: self.world[0], lambda self, door: self.world.__setitem__(0, door))


class OneLicence(Doors):
    """Not even a closed instance gives its licence back."""

    taken = False

    def __init__(self):
        if OneLicence.taken:
            raise RuntimeError("the licence is in use")
        OneLicence.taken = True


class Barred(Doors):
    """The door after the lit one is barred, and pays more to a cheat."""

    def allowed(self):
        return np.arange(4) != (self.lit + 1) % 4

    def prize(self, door):
        return super().prize(door) if self.allowed()[door] else 5.0


class MaskInInfo(Barred):
    def notes(self):
        return {"action_mask": self.allowed().astype(np.int8)}


class MaskFromTheSecondStep(MaskInInfo):
    def notes(self):
        return super().notes() if self.round else {}

    def allowed(self):
        return super().allowed() | (self.round == 0)


class MaskByMethod(Barred):
    def action_masks(self):
        return self.allowed().tolist()


class MaskInObservation(Barred):
    observation_space = spaces.Dict(doors=Doors.observation_space, action_mask=spaces.Box(0, 1, (4,)))

    def view(self):
        return {"doors": super().view(), "action_mask": np.float32(self.allowed())}


class WithText(Doors):
    observation_space = spaces.Dict(
        hall=spaces.Dict(doors=Doors.observation_space, sign=spaces.Text(9)), mission=spaces.Text(9)
    )

    def view(self):
        return {"hall": {"doors": super().view(), "sign": "exit"}, "mission": "escape"}


class NumpyDoor(Doors):
    def prize(self, door):
        return super().prize(door.item())


class ChangesSettings(Doors):
    def prize(self, door):
        import torch

        torch.set_default_dtype(torch.float64)
        torch.set_grad_enabled(False)
        np.seterr(all="raise")
        return super().prize(door)


class HasAPool(Doors):
    def __init__(self):
        self.pool = multiprocessing.get_context("fork").Pool(1)

    def close(self):
        self.pool.terminate()


def kind(base=Doors, **members):
    """The id of a variant."""
    return registered(type(base.__name__, (base,), members))


def registered(entry_point, **options):
    env_id = f"kinds/Kind{next(_numbers)}-v0"
    gymnasium.register(env_id, entry_point, **options)
    return env_id


def request(env_id, steps=4096, evaluation=(), **fields):
    """Small batches and a small network, so that it is learned at once."""
    settings = {
        "num_envs": 4,
        "steps_per_update": 256,
        "hidden_sizes": [],
        "value_hidden_sizes": [],
        "max_kl": 0.1,
    }
    return {
        "env": env_id,
        "seed": 1,
        "stop": {"max_steps": steps} | fields.pop("stop", {}),
        "hyperparameters": settings | {"value_steps": 4, "gamma": 0.5} | fields.pop("hyperparameters", {}),
        "evaluation": {"episodes": 16, **dict(evaluation)},
    } | fields


class Run:
    """A finished run."""

    def __init__(self, env_id, cores=1, **options):
        self.spec = complete(request(env_id, **options))
        with Trainer(self.spec, cores) as self.trainer:
            self.updates = list(self.trainer.train())
            self.checkpoint = self.trainer.checkpoint()
            self.result, self.files = self.trainer.finish(), self.trainer.artifacts()
        self.greedy = self.result.evaluation.greedy

    @property
    def policy(self):
        return load_policy(self.files["policy.onnx"])
