"""Pays every first-use cost before the first job: kernels, autograd, onnxruntime."""

import logging
import os
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from typing import Any, Literal

import gymnasium
import torch
from numba import config

from reinforced.agent.kernels import passes, team
from reinforced.agent.survey import complete
from reinforced.agent.trainer import Trainer

log = logging.getLogger(__name__)

# One job for each kernel and each compiled environment. Shapes are arguments, so no other compiles.
_JOBS: list[dict[str, Any]] = [
    {"env": "CartPole-v1"},
    {"env": "CartPole-v1", "preset": "textbook"},
    {"env": "MountainCar-v0", "preset": "classic"},
    {"env": "MountainCarContinuous-v0", "preset": "classic"},
    {"env": "Acrobot-v1"},
    {"env": "Pendulum-v1"},
    {"env": "FrozenLake-v1"},
    {"env": "Blackjack-v1"},
]
_BRIEF = {"seed": 0, "stop": {"max_steps": 1}, "evaluation": {"episodes": 1}}


def has_gpu() -> bool:
    return torch.cuda.is_available() and find_spec("numba_cuda") is not None


def use_card(number: int) -> None:
    """Before CUDA starts. Hiding the others keeps torch and numba on the same one."""
    if number and (count := torch.cuda.device_count()):
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        os.environ["CUDA_VISIBLE_DEVICES"] = (
            visible.split(",")[number % count] if visible else str(number % count)
        )


def load_kernels() -> None:
    """For a process that others are forked from. On a machine with a GPU, autograd would not survive that."""
    for job in _JOBS:
        with Trainer(complete(job | _BRIEF)) as trainer:
            learner = trainer.learner
            batch = trainer.play(learner.policy.freeze())
            if trainer.spec.hyperparameters.optimizer != "natural":  # which alone needs autograd
                learner.learn(batch, 1)
            trainer.artifacts()
    team.load_kernels()
    passes.add_up(passes.NOTHING_KEPT)


def import_simulators() -> None:
    """Never before a user's module: pygame and MuJoCo read settings and take signals as they load."""
    for simulator in "gymnasium.envs.box2d", "gymnasium.envs.mujoco":
        with suppress(ImportError, gymnasium.error.DependencyNotInstalled):
            import_module(simulator)


def warm_up() -> list[Literal["cpu", "cuda"]]:
    """Gives the devices that proved to work."""
    _rehearse("cpu")
    if not has_gpu():
        return ["cpu", "cuda"] if config.ENABLE_CUDASIM else ["cpu"]
    try:
        _rehearse("cuda")
    except Exception as error:  # torch also reports cards that are full, or that it has no kernels for
        log.warning("not offering the GPU: %s", error)
        return ["cpu"]
    return ["cpu", "cuda"]


def _rehearse(device: str) -> None:
    for job in _JOBS:
        with Trainer(complete(job | _BRIEF | {"device": device})) as trainer:
            for _ in trainer.train():
                trainer.checkpoint()
            trainer.finish()
            trainer.artifacts()


if __name__ == "__main__":
    warm_up()
