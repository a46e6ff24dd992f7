"""Environments from PyPI, as their own docs register them: `python -m bench.packages [ID ...]`.

Install them first, with `pip install -r bench/packages.txt`. Each is trained through `serve`, and its ONNX
file then plays in the plain package, beside random actions on the same seeds.
"""

import sys
import time
from statistics import fmean, median
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import gymnasium

from bench.speed import row, table
from reinforced import Client, load_policy
from reinforced.environments.code import register
from tests.processes import Service

EPISODES = 30


class Trial(NamedTuple):
    module: str
    steps: int
    kwargs: dict[str, Any] = {}
    evaluation: int = 100  # episodes


TRIALS = {
    "MiniGrid-Empty-Random-6x6-v0": Trial("minigrid", 150_000, evaluation=32),
    "MinAtar/Breakout-v1": Trial("minatar.gym:register_envs", 300_000),
    "stocks-v0": Trial("gym_anytrading", 500_000, evaluation=8),
    "popgym-RepeatFirstEasy-v0": Trial("popgym", 100_000),
    "popgym-HigherLowerEasy-v0": Trial("popgym", 100_000),
    "highway-fast-v0": Trial("highway_env", 2048, {"config": {"vehicles_count": 10, "duration": 20}}, 4),
    "ALE/Breakout-v5": Trial("ale_py", 20_480, {"obs_type": "ram"}, 4),
}


def mean_return(env: gymnasium.Env[Any, Any], act: Any) -> float:
    returns = []
    for seed in range(EPISODES):
        env.action_space.seed(seed)
        (observation, _), total, over = env.reset(seed=seed), 0.0, False
        while not over:
            observation, reward, terminated, truncated, _ = env.step(act(observation))
            total, over = total + float(reward), terminated or truncated
        returns.append(total)
    return fmean(returns)


def train(service: Service, env_id: str, trial: Trial) -> None:
    request = {"env": env_id, "env_kwargs": trial.kwargs, "seed": 1, "stop": {"max_steps": trial.steps}}
    began = time.perf_counter()
    with Client(service.url, service.token) as client:
        job = client.wait(client.submit(request | {"evaluation": {"episodes": trial.evaluation}}).id)
    seconds = time.perf_counter() - began
    assert job.status == "succeeded", job.error
    policy = load_policy(service.download(job.id, "artifacts/policy.onnx"), seed=0)
    with gymnasium.make(env_id, **trial.kwargs) as env:
        ours, random = mean_return(env, policy.act), mean_return(env, lambda _: env.action_space.sample())
    row(env_id, f"{job.progress.steps:,}", f"{seconds:.0f}", f"{ours:.4g}", f"{random:.4g}")


def start_seconds(**settings: str) -> float:
    with TemporaryDirectory() as folder:
        began = time.perf_counter()
        with Service(folder, **settings):
            return time.perf_counter() - began


def main(env_ids: list[str]) -> None:
    trials = {env_id: TRIALS[env_id] for env_id in env_ids or TRIALS}
    modules = list(dict.fromkeys(trial.module for trial in trials.values()))
    for module in modules:
        register(module)
    table("environment", "steps", "seconds", "policy", "random")
    with TemporaryDirectory() as folder, Service(folder, env_modules=",".join(modules)) as service:
        for env_id, trial in trials.items():
            train(service, env_id, trial)
    if "ale_py" in modules:
        pairs = [(start_seconds(), start_seconds(env_modules="ale_py")) for _ in range(3)]
        usual, with_ale = map(median, zip(*pairs, strict=True))
        print(f"\n`serve` starts in {usual:.1f} s, and in {with_ale:.1f} s with ale-py.")


if __name__ == "__main__":
    main(sys.argv[1:])
