"""Prints the learning table from bench/results/, and draws docs/learning.png."""

import json
from statistics import median
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from bench.learning import GOALS, RESULTS, Goal
from tests.processes import ROOT


def row(env_id: str, goal: Goal, runs: list[dict[str, Any]], monte_carlo: dict[str, Any]) -> str:
    scores, steps = [run["score"] for run in runs], [run["steps"] for run in runs]
    met = sum(run["score"] >= goal.score and run["steps"] <= goal.steps for run in runs)
    cells = [
        env_id,
        f"{goal.score:g} within {goal.steps:,}",
        f"{met} of {len(runs)}",
        f"{median(scores):.4g}",
        f"{min(scores):.4g}",
        f"{max(steps):,}",
        f"{runs[0]['gae_lambda']:g}",
        f"{monte_carlo['score']:.4g}",
    ]
    return f"| {' | '.join(cells)} |"


def draw(axes: Any, env_id: str, goal: Goal, runs: list[dict[str, Any]], monte_carlo: dict[str, Any]) -> None:
    for run in runs:
        axes.plot(*np.transpose(run["curve"]), color="#2563eb", alpha=0.5, linewidth=1)
    axes.plot(*np.transpose(monte_carlo["curve"]), color="#ea580c", linewidth=1)
    axes.axhline(goal.score, color="gray", linestyle=":", linewidth=1)
    axes.set_title(env_id, fontsize=10)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.tick_params(labelsize=8)
    axes.spines[["top", "right"]].set_visible(False)


def main() -> None:
    print("| environment | goal | seeds that met it | median | worst | most steps | λ | at λ = 1 |")
    print("|---" * 8 + "|")
    figure = Figure(figsize=(12, 8.5), layout="constrained")
    for index, (env_id, goal) in enumerate(GOALS.items(), start=1):
        *runs, monte_carlo = map(json.loads, (RESULTS / f"{env_id}.jsonl").read_text().splitlines())
        print(row(env_id, goal, runs, monte_carlo))
        draw(figure.add_subplot(4, 4, index), env_id, goal, runs, monte_carlo)
    figure.savefig(ROOT / "docs/learning.png", dpi=90)


if __name__ == "__main__":
    main()
