"""Training speed through the service, beside the peers: `python -m bench.speed [SECTION ...]`.

The whole service, this client and each peer are held to the same one core. Ours is timed by the client from
POST to `succeeded`, evaluation and uploads included. Every figure is the median of three runs or more.
"""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import pairwise
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import gymnasium
import numba
import numpy as np

from reinforced import Client, load_policy
from reinforced.agent.kernels.tiles import COLUMNS, ROWS, load, store
from reinforced.environments.catalogue import shipped
from reinforced.evaluate import evaluate
from tests.processes import ROOT, Service

CORES = sorted(os.sched_getaffinity(0))
PEERS_PYTHON = os.environ.get("PEERS_PYTHON", ROOT / ".venv-peers/bin/python")
SEEDS = 1, 2, 3
CRITIC_STEPS = 4


class Shape(NamedTuple):
    env: str
    num_envs: int
    horizon: int
    hidden: list[int]
    activation: str
    steps: int = 10_000_000
    baseline: str = "none"

    @property
    def updates(self) -> int:
        return -(-self.steps // (self.num_envs * self.horizon))

    def request(self, device: str) -> dict[str, Any]:
        settings = {
            "num_envs": self.num_envs,
            "steps_per_update": self.num_envs * self.horizon,
            "hidden_sizes": self.hidden,
            "activation": self.activation,
            "baseline": self.baseline,
            "normalize_advantages": True,
            "learning_rate": 3e-3,
            "lr_schedule": "constant",
            "normalize_observations": False,
        }
        settings |= (
            {"value_hidden_sizes": self.hidden, "value_steps": CRITIC_STEPS}
            if self.baseline == "value"
            else {}
        )
        return {
            "env": self.env,
            "device": device,
            "hyperparameters": settings,
            "stop": {"max_steps": self.steps},
        }

    def cells(self) -> list[str]:
        network = f"{self.hidden} {self.activation}" + " and a critic" * (self.baseline == "value")
        return [self.env, f"{self.num_envs} x {self.horizon}", network]

    def flops(self) -> int:
        """Per step: a multiply-add per weight forward, and two backward."""
        env = shipped()[self.env]
        weights = sum(a * b for a, b in pairwise([env.observation_size, *self.hidden, env.output_size]))
        return 6 * weights * (2 if self.baseline == "value" else 1)


SHAPES = [
    Shape("CartPole-v1", 5, 500, [24, 36], "relu"),
    Shape("CartPole-v1", 64, 500, [24, 36], "relu"),
    Shape("CartPole-v1", 1024, 128, [24, 36], "relu"),
    Shape("CartPole-v1", 16, 500, [64, 64], "tanh"),
    Shape("CartPole-v1", 1024, 128, [64, 64], "tanh"),
    Shape("Acrobot-v1", 64, 500, [64, 64], "tanh"),
]
OTHER_SHAPES = [
    Shape("CartPole-v1", 64, 500, [128], "tanh", 5_000_000),
    Shape("CartPole-v1", 64, 500, [32, 32, 32], "relu", 5_000_000),
    Shape("CartPole-v1", 37, 211, [17, 51], "tanh", 5_000_000),
    Shape("CartPole-v1", 64, 500, [256, 256], "relu", 1_000_000),
    Shape("Pendulum-v1", 64, 200, [64, 64], "tanh", 5_000_000),
    Shape("CartPole-v1", 64, 500, [64, 64], "tanh", 5_000_000, "value"),
]
GPU_SHAPES = [Shape("CartPole-v1", lanes, 128, [64, 64], "tanh", 500_000_000) for lanes in (4096, 65_536)]


@contextmanager
def service(cores: int = 1) -> Iterator[Client]:
    os.sched_setaffinity(0, CORES[:cores])  # children inherit it
    with (
        TemporaryDirectory() as folder,
        Service(folder) as running,
        Client(running.url, running.admin_token) as client,
    ):
        yield client


def peer(script: str, *arguments: object) -> float:
    command = [PEERS_PYTHON, Path(__file__).parent / "peers" / script, *map(str, arguments)]
    printed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return median(map(float, printed.splitlines()[-3:]))


def steps_per_second(client: Client, request: dict[str, Any]) -> float:
    def once(seed: int) -> float:
        began = time.perf_counter()
        job = client.wait(client.submit(request | {"seed": seed}).id)
        assert job.status == "succeeded", job.error
        return job.progress.steps / (time.perf_counter() - began)

    return median(map(once, SEEDS))


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def table(*headings: str) -> None:
    print()
    row(*headings)
    row(*["---"] * len(headings))


def to_policy(client: Client, request: dict[str, Any]) -> tuple[float, int, bytes]:
    """Seconds from POST to the files on disk, the steps trained, and the ONNX model."""
    with TemporaryDirectory() as folder:
        began = time.perf_counter()
        job = client.wait(client.submit(request).id)
        client.download(job.id, folder)
        return time.perf_counter() - began, job.progress.steps, Path(folder, "policy.onnx").read_bytes()


def cartpole() -> None:
    firsts = []
    for seed in SEEDS:
        with service() as client:
            firsts.append(to_policy(client, {"env": "CartPole-v1", "seed": seed})[0])
            runs = [to_policy(client, {"env": "CartPole-v1", "seed": seed}) for seed in range(1, 10)]
    ours, theirs = median(run[0] for run in runs), peer("sb3_ppo.py")
    worst = min(evaluate(load_policy(run[2])).mean for run in runs)
    table("default CartPole", "seconds", "sooner than PPO", "target")
    row("Stable-Baselines3 PPO, to a mean of 475", f"{theirs:.1f}", "", "")
    row(f"POST to downloaded policy (worst score {worst:.0f})", f"{ours:.3f}", f"{theirs / ours:.0f}x", "40x")
    row(
        "the same, as the first job after a start",
        f"{median(firsts):.3f}",
        f"{theirs / median(firsts):.0f}x",
        "",
    )


def presets() -> None:
    with service() as client:
        theirs = peer("tutorial.py")
        table("CartPole, POST to downloaded policy", "steps/s", "against the tutorial loop", "target")
        row("tutorial-style torch loop", f"{theirs:,.0f}", "", "")
        for name, target in ("classic", 300), ("textbook", 20):
            runs = [
                to_policy(client, {"env": "CartPole-v1", "preset": name, "seed": seed})
                for seed in range(1, 6)
            ]
            ours = median(steps / seconds for seconds, steps, _ in runs)
            row(f"`{name}`", f"{ours:,.0f}", f"{ours / theirs:.0f}x", f"{target}x")


@numba.njit
def _multiply_add(memory: Any, times: int) -> None:
    tile = load(memory, 0, 0)
    for _ in range(times):
        tile = tile * 0.999 + 0.001
    store(memory, 0, 0, tile)


def peak_flops() -> float:
    """Of one core, from multiply-adds that never leave the registers."""
    memory, times, best = np.ones((ROWS, COLUMNS), np.float32), 50_000_000, np.inf
    for _ in range(6):
        began = time.perf_counter()
        _multiply_add(memory, times)
        best = min(best, time.perf_counter() - began)
    return 2 * memory.size * times / best


def jax_rate(shape: Shape) -> float:
    network = ",".join(map(str, shape.hidden)), shape.activation, CRITIC_STEPS * (shape.baseline == "value")
    return (
        shape.updates
        * shape.num_envs
        * shape.horizon
        / peer("jax_reinforce.py", *shape[:3], shape.updates, *network)
    )


def against_jax(shapes: list[Shape], device: str = "cpu") -> None:
    with service() as client:
        peak = peak_flops()
        table(
            "environment",
            "envs x steps",
            "network",
            "ours, M/s",
            "JAX, M/s",
            "ratio",
            f"of {peak / 1e9:.0f} GFLOP/s",
        )
        for shape in shapes:
            ours, theirs = steps_per_second(client, shape.request(device)), jax_rate(shape)
            share = f"{ours * shape.flops() / peak:.0%}" if device == "cpu" else ""
            row(*shape.cells(), f"{ours / 1e6:.2f}", f"{theirs / 1e6:.2f}", f"{ours / theirs:.1f}x", share)


def bare_rate(env_id: str) -> float:
    """Steps per second of `gymnasium.make(env_id)` alone, with random actions drawn beforehand."""
    with gymnasium.make(env_id) as env:
        env.reset(seed=0)
        env.action_space.seed(0)
        actions, rates = [env.action_space.sample() for _ in range(30_000)], []
        for _ in SEEDS:
            began = time.perf_counter()
            for action in actions:
                if any(env.step(action)[2:4]):
                    env.reset()
            rates.append(len(actions) / (time.perf_counter() - began))
    return median(rates)


def simulators() -> None:
    steps = {"LunarLander-v3": 300_000, "Hopper-v5": 150_000, "HalfCheetah-v5": 300_000}
    # Evaluation steps would cost time without being counted.
    brief = {"keep": "last", "evaluation": {"episodes": 1}}
    requests = {env: brief | {"env": env, "stop": {"max_steps": count}} for env, count in steps.items()}
    with service() as client:
        rates = {
            env: (bare_rate(env), steps_per_second(client, request)) for env, request in requests.items()
        }
        tianshou = peer("tianshou_reinforce.py")
    table(
        "environment", "bare steps/s", "training steps/s", "share (target 75%)", "on two cores (target 1.5x)"
    )
    with service(cores=2) as client:
        for env, (bare, ours) in rates.items():
            on_two = steps_per_second(client, requests[env])
            row(env, f"{bare:,.0f}", f"{ours:,.0f}", f"{ours / bare:.0%}", f"{on_two / ours:.2f}x")
    ratio = rates["LunarLander-v3"][1] / tianshou
    print(f"\nTianshou on LunarLander: {tianshou:,.0f} steps/s. Ours: {ratio:.1f}x that (target 2x).")


SECTIONS: dict[str, Callable[[], None]] = {
    "cartpole": cartpole,
    "presets": presets,
    "jax": partial(against_jax, SHAPES),
    "shapes": partial(against_jax, OTHER_SHAPES),
    "simulators": simulators,
    "gpu": partial(against_jax, GPU_SHAPES, "cuda"),  # only by name: the peers' JAX needs its CUDA build
}

if __name__ == "__main__":
    for name in sys.argv[1:] or list(SECTIONS)[:-1]:
        SECTIONS[name]()
