"""How well jobs learn when the request holds only `env` and `seed`.

    python -m bench.learning [NAME ...]   trains, and saves each row's runs in bench/results/
    python -m bench.learning_report       turns those into the manual's tables and curves

A name is an environment's id, or `general/ID` for that environment without its tuned hyperparameters.
Scores come from the downloaded ONNX policy and Gymnasium's own environment, never from the service.
"""

import json
import sys
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from reinforced import load_policy
from reinforced.environments.catalogue import shipped
from reinforced.evaluate import evaluate
from reinforced.policy import ExportedPolicy
from reinforced.spec.resolve import resolve
from tests.processes import Service

RESULTS = Path(__file__).parent / "results"


class Goal(NamedTuple):
    score: float
    steps: int
    seeds: int
    first_seed: int = 401  # no seed of a goal had a part in choosing its environment's defaults


GOALS = {
    "HalfCheetah-v5": Goal(6000, 1_000_000, 3),
    "Walker2d-v5": Goal(4500, 1_000_000, 3),
    "Hopper-v5": Goal(3400, 1_000_000, 3),
    "Ant-v5": Goal(3500, 1_000_000, 3),
    "Swimmer-v5": Goal(330, 1_000_000, 3),
    "Humanoid-v5": Goal(3000, 2_000_000, 3),
    "BipedalWalker-v3": Goal(300, 1_500_000, 3),
    "LunarLander-v3": Goal(200, 2_000_000, 10, first_seed=601),
    "Pendulum-v1": Goal(-200, 200_000, 10, first_seed=501),
    "CartPole-v1": Goal(475, 150_000, 10),
    "Acrobot-v1": Goal(-100, 300_000, 10),
    "InvertedPendulum-v5": Goal(950, 400_000, 10),
    "MountainCar-v0": Goal(-110, 5_000_000, 10),
    "MountainCarContinuous-v0": Goal(90, 5_000_000, 10),
    "FrozenLake-v1": Goal(0.70, 5_000_000, 5),
    "Blackjack-v1": Goal(-0.06, 5_000_000, 5),
    "CliffWalking-v1": Goal(-15, 5_000_000, 5),
    "Taxi-v4": Goal(7.5, 5_000_000, 5),
    "general/HalfCheetah-v5": Goal(5100, 1_024_000, 3),
    "general/Walker2d-v5": Goal(3825, 1_024_000, 3),
    "general/Hopper-v5": Goal(2890, 1_024_000, 3),
    "general/Taxi-v4": Goal(7.5, 1_024_000, 3),
    "general/Acrobot-v1": Goal(-100, 1_024_000, 3),
    "general/Pendulum-v1": Goal(-200, 1_024_000, 3),
    "general/InvertedDoublePendulum-v5": Goal(9100, 1_024_000, 3),
}


def exact_score(policy: ExportedPolicy, env: Any) -> float:
    """The expected return within the episode cap, by dynamic programming over the transition table."""
    states = int(env.observation_space.n)
    rewards, onward = np.zeros(states), np.zeros((states, states))
    for state in range(states):
        mask = env.action_mask(state) if policy.description["action_mask"] else None
        for chance, successor, reward, terminated in env.P[state][policy.act(state, action_mask=mask)]:
            rewards[state] += chance * reward
            onward[state, successor] += chance * (not terminated)
    values = np.zeros(states)
    for _ in range(policy.description["max_episode_steps"]):
        values = rewards + onward @ values
    return float(env.initial_state_distrib @ values)


def blackjack_score(policy: ExportedPolicy, env: gymnasium.Env[Any, Any], hands: int = 200_000) -> float:
    act, total = cache(policy.act), 0.0
    env.reset(seed=0)
    for _ in range(hands):
        observation, _ = env.reset()
        over = False
        while not over:
            observation, reward, over, _, _ = env.step(act(observation))
            total += float(reward)
    return total / hands


def score(policy: ExportedPolicy) -> float:
    with gymnasium.make(policy.description["env"]) as env:
        if hasattr(env.unwrapped, "P"):
            return exact_score(policy, env.unwrapped)
        if policy.description["env"] == "Blackjack-v1":
            return blackjack_score(policy, env)
    is_long = policy.description["max_episode_steps"] >= 1000 and "Lander" not in policy.description["env"]
    return evaluate(policy, episodes=30 if is_long else 200).mean


def run(service: Service, request: dict[str, Any]) -> dict[str, Any]:
    job = service.job(service.submit(request))
    while not job["finished_at"]:
        job = service.get(f"/v1/jobs/{job['id']}", wait=60)
    assert job["status"] == "succeeded", job["error"]
    curve = service.get(f"/v1/jobs/{job['id']}/episodes", points=40)["items"]
    outcome = {
        "seed": request["seed"],
        "score": round(score(load_policy(service.download(job["id"], "artifacts/policy.onnx"))), 4),
        "steps": job["progress"]["steps"],
    }
    print(request["env"], outcome, flush=True)
    return outcome | {"curve": [[point["step"], float(f"{point['return']:.4g}")] for point in curve]}


def request_for(name: str) -> dict[str, Any]:
    """Without tuned defaults, it is what the same environment would get under a name of its user's."""
    if not name.startswith("general/"):
        return {"env": name}
    env_id = name.removeprefix("general/")
    spec = resolve({"env": "Own-v0"}, lambda *_: shipped()[env_id].model_copy(update={"id": "Own-v0"}))
    return spec.model_dump() | {"env": env_id, "record_metrics": False}


def main(names: list[str]) -> None:
    with TemporaryDirectory() as folder, Service(folder, cores=1) as service:
        for name in names or GOALS:
            goal = GOALS[name]
            requests = [request_for(name) | {"seed": goal.first_seed + index} for index in range(goal.seeds)]
            lines = [json.dumps(run(service, request), separators=(",", ":")) for request in requests]
            (path := RESULTS / f"{name}.jsonl").parent.mkdir(exist_ok=True)
            path.write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main(sys.argv[1:])
