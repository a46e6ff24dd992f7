"""The GPU path: on a GPU where there is one, and everywhere in numba's simulator."""

import os
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from reinforced.agent.trainer import Trainer
from reinforced.agent.warmup import has_gpu, warm_up
from tests.agent.toys import actor, history, trainer, weights

SMALL = {"num_envs": 3, "steps_per_update": 24, "max_episode_steps": 11, "hidden_sizes": [5, 3]}
CASES = [
    ("CartPole-v1", SMALL),
    ("Acrobot-v1", SMALL | {"activation": "relu", "hidden_sizes": [6], "baseline": "mean"}),
    ("Pendulum-v1", SMALL | {"returns": "episode"}),
    (
        "MountainCarContinuous-v0",
        {"num_envs": 2, "episodes_per_update": 3, "max_episode_steps": 5, "hidden_sizes": []},
    ),
    ("FrozenLake-v1", SMALL | {"update": "per_step"}),
    ("Taxi-v4", SMALL | {"action_mask": True, "hidden_sizes": []}),
    ("Blackjack-v1", SMALL),
]
NATURAL = [(env_id, settings | {"optimizer": "natural"}) for env_id, settings in (CASES[2], CASES[5])]


def compare_with_the_cpu():
    for env_id, settings in CASES + NATURAL:
        # SGD, because Adam would turn rounding errors in a zero gradient into whole steps.
        on_cpu, on_gpu = (
            trainer(env_id, {"max_steps": 72}, spec={"device": device}, **{"optimizer": "sgd"} | settings)
            for device in ("cpu", "cuda")
        )
        first = next(on_gpu.train())
        resumed = Trainer(on_gpu.spec)
        resumed.restore(on_gpu.checkpoint())
        rest, expected = history(on_gpu), history(on_cpu)
        assert history(resumed) == rest
        for ours, theirs in zip(
            [(first.metrics._replace(seconds=0), first.episodes.tolist()), *rest], expected, strict=True
        ):
            np.testing.assert_allclose(np.float64(ours[0]), np.float64(theirs[0]), rtol=1e-3, atol=1e-4)
            np.testing.assert_allclose(ours[1], theirs[1], rtol=1e-4)
        torch.testing.assert_close(weights(on_gpu), weights(on_cpu), atol=1e-4, rtol=1e-3)
        assert on_gpu.finish().engine == ("gymnasium" if env_id == "Blackjack-v1" else "cuda")
        assert on_gpu.artifacts().keys() == on_cpu.artifacts().keys()


def test_the_gpu_path_trains_as_the_cpu_does():
    if has_gpu():
        compare_with_the_cpu()
    else:
        code = f"import {__name__} as t; t.compare_with_the_cpu()"
        command = [
            sys.executable,
            "-W",
            "ignore:overflow",
            "-c",
            code,
        ]  # the generator's integers wrap on purpose
        subprocess.run(command, env=os.environ | {"NUMBA_ENABLE_CUDASIM": "1"}, check=True)


@pytest.mark.skipif(sys.platform != "linux", reason="NVIDIA's compiler is installed on Linux only")
def test_the_kernels_compile_for_a_real_gpu(monkeypatch):
    """The simulator runs them as Python, so it cannot tell."""
    from numba import cuda
    from numba.cuda.typing.typeof import typeof

    from reinforced.agent.kernels.devices import cuda as device

    card = SimpleNamespace(compute_capability=(9, 0))
    monkeypatch.setattr("numba.cuda.dispatcher.get_current_device", lambda: card)
    numbers = np.zeros(2)
    calls = [(device._discount, (np.zeros(2, np.int64), numbers, numbers, numbers, 1.0, 1.0, numbers))]
    for env_id in "CartPole-v1", "Acrobot-v1", "Pendulum-v1", "MountainCar-v0", "Taxi-v4":
        run, scratch = trainer(env_id), np.zeros((2, 2, 2), np.float32)
        play = (
            run.task.dynamics,
            1,
            actor(run),
            False,
            run.runner.lanes,
            run.runner.steps,
            1,
            scratch,
        )
        calls.append((device._play, play))
    for kernel, arguments in calls:
        ptx, _ = cuda.compile_ptx(kernel.py_func, tuple(map(typeof, arguments)), cc=card.compute_capability)
        assert ".entry" in ptx


@pytest.mark.skipif(sys.platform != "linux", reason="NVIDIA's compiler is installed on Linux only")
def test_a_gpu_that_torch_reports_but_cannot_use_leaves_the_cpu_on_offer(monkeypatch, caplog):
    usable = has_gpu()
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    assert warm_up() == (["cpu", "cuda"] if usable else ["cpu"])
    assert ("not offering the GPU" in caplog.text) != usable
