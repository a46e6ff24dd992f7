"""How soon a job reaches what PPO scores after a million steps: `python -m bench.ppo [ENV ...]`.

The peers, the whole service and this client take turns on one core. Ours gets ever larger step budgets until
the median of three seeds' downloaded policies scores as much in Gymnasium as the better peer.
`PEER_SEEDS` is how many seeds each peer's medians are taken over. Each seed of each environment takes them
about 8 minutes.
"""

import os
import subprocess
import sys
from pathlib import Path
from statistics import median

from bench.speed import CORES, PEERS_PYTHON, row, service, table, to_policy
from reinforced import Client, load_policy
from reinforced.evaluate import evaluate

SHARES = {
    "HalfCheetah-v5": 1 / 10,
    "Hopper-v5": 1 / 5,
    "Walker2d-v5": 1 / 2,
}  # of the peer's time: the targets
PEERS = {"Stable-Baselines3": "stable_baselines3", "SBX": "sbx"}
PEER_SEEDS = int(os.environ.get("PEER_SEEDS", 3))
BUDGETS = 100_000, 200_000, 300_000, 450_000, 700_000, 1_000_000
SEEDS = 301, 302, 303


def medians(runs: list[tuple[float, ...]]) -> tuple[float, float]:
    seconds, scores = zip(*runs, strict=True)
    return median(seconds), median(scores)


def peer(module: str, env_id: str, seed: int) -> tuple[float, ...]:
    command = [PEERS_PYTHON, Path(__file__).parent / "peers/mujoco_ppo.py", module, env_id, str(seed)]
    printed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return tuple(map(float, printed.split()[-2:]))


def ours(client: Client, env_id: str, steps: int, seed: int) -> tuple[float, ...]:
    seconds, _, model = to_policy(client, {"env": env_id, "seed": seed, "stop": {"max_steps": steps}})
    return seconds, evaluate(load_policy(model), episodes=24).mean


def better_peer(env_id: str) -> tuple[float, float]:
    """Its score, and its seconds."""
    results = []
    for name, module in PEERS.items():
        seconds, score = medians([peer(module, env_id, seed) for seed in range(1, PEER_SEEDS + 1)])
        row(env_id, f"{name}'s PPO", "1,000,000", f"{score:,.0f}", f"{seconds:.0f}", "", "")
        results.append((score, seconds))
    return max(results)


def catch_up(client: Client, env_id: str, to_beat: float, their_seconds: float) -> None:
    for steps in BUDGETS:
        seconds, score = medians([ours(client, env_id, steps, seed) for seed in SEEDS])
        shares = (f"{seconds / their_seconds:.1%}", f"{SHARES[env_id]:.0%}") if score >= to_beat else ("", "")
        row(env_id, "ours", f"{steps:,}", f"{score:,.0f}", f"{seconds:.1f}", *shares)
        if score >= to_beat:
            return


def main(env_ids: list[str]) -> None:
    os.sched_setaffinity(0, CORES[:1])
    table("environment", "trained by", "steps", "score", "seconds", "of the better peer's time", "target")
    theirs = {env_id: better_peer(env_id) for env_id in env_ids or SHARES}
    with service() as client:
        for env_id in theirs:
            catch_up(client, env_id, *theirs[env_id])


if __name__ == "__main__":
    main(sys.argv[1:])
