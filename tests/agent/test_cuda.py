"""The GPU path: on a GPU where there is one, and everywhere in numba's simulator."""

import os
import subprocess
import sys
from types import SimpleNamespace

import numba
import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode

from reinforced.agent.trainer import Trainer
from reinforced.agent.warmup import has_gpu, use_card, warm_up
from reinforced.compiled.engine import engine_of
from reinforced.compiled.words import specialized
from reinforced.settings import Settings
from reinforced_worker import capacity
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


class Waits(TorchFunctionMode):
    """Counts the operations after which torch waits for a card, on any tensor that would be on it."""

    READS = {
        "item",
        "tolist",
        "numpy",
        "cpu",
        "nonzero",
        "__bool__",
        "__float__",
        "__int__",
        "__index__",
        "__array__",
    }

    def __init__(self, on_the_host):
        super().__init__()
        self.on_the_host, self.calls = on_the_host, []

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, caller = function.__name__, sys._getframe(1).f_code.co_name
        index = args[1] if name in ("__getitem__", "__setitem__") else None
        by_mask = isinstance(index, np.ndarray) or getattr(index, "dtype", None) == torch.bool
        # The simulator's own reading of its arguments is no transfer.
        if (
            (name in self.READS or by_mask)
            and caller != "_view"
            and not any(args[0] is each for each in self.on_the_host)
        ):
            self.calls.append(f"{name} in {caller}")
        return function(*args, **kwargs or {})


def count_host_waits():
    run = trainer("CartPole-v1", spec={"device": "cuda"})
    updates = run.train()
    next(updates)
    with Waits([run.learner.optimizer.steps, run.learner.critic.optimizer.steps]) as waits:
        next(updates)
    print("Host waits in a default update:", waits.calls)
    assert 0 < len(waits.calls) <= 3


@pytest.mark.parametrize("check", [compare_with_the_cpu, count_host_waits])
def test_the_gpu_path(check):
    if has_gpu():
        check()
    else:
        code = f"import {__name__} as t; t.{check.__name__}()"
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
    arguments = np.zeros(2, np.int64), numbers, numbers, numbers, 1.0, 1.0, numbers
    calls = [(device._discount.py_func, arguments)]
    for env_id in "CartPole-v1", "Pendulum-v1", "Taxi-v4":
        run = trainer(env_id)
        world = engine_of(run.task.recipe).world(run.runner.lanes)
        rollout = device._Rollout(world, run.runner.steps, actor(run), np.zeros((2, 2), np.float32), 1)
        calls.append((specialized(device._play, numba.typeof(rollout), env_id[:4]), (arguments[0], False, 1)))
    for kernel, arguments in calls:
        ptx, _ = cuda.compile_ptx(kernel, tuple(map(typeof, arguments)), cc=card.compute_capability)
        assert ".entry" in ptx
    assert "ld.shared" in ptx or "cvta.shared" in ptx


@pytest.mark.skipif(sys.platform != "linux", reason="NVIDIA's compiler is installed on Linux only")
def test_a_gpu_that_torch_reports_but_cannot_use_leaves_the_cpu_on_offer(monkeypatch, caplog):
    usable = has_gpu()
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    assert warm_up() == (["cpu", "cuda"] if usable else ["cpu"])
    assert ("not offering the GPU" in caplog.text) != usable


@pytest.mark.parametrize(
    ("visible", "expected"), [("", ["", "1", "2", "0"]), ("7,4,5", ["7,4,5", "4", "5", "7"])]
)
def test_workers_take_the_cards_in_turn(monkeypatch, visible, expected):
    monkeypatch.setattr("torch.cuda.device_count", lambda: 3)
    for slot, card in enumerate(expected):
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
        use_card(capacity.shared(Settings(), 4, slot).gpu)
        assert os.environ["CUDA_VISIBLE_DEVICES"] == card
