"""Prints the learning table from bench/results/, and draws docs/learning.png."""

import json
from statistics import median
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from bench.learning import GOALS, RESULTS, Goal
from tests.processes import ROOT


def row(name: str, goal: Goal, runs: list[dict[str, Any]]) -> str:
    scores, steps = [run["score"] for run in runs], [run["steps"] for run in runs]
    met = sum(run["score"] >= goal.score and run["steps"] <= goal.steps for run in runs)
    cells = [
        name,
        f"{goal.score:,g} within {goal.steps:,}",
        f"{met} of {len(runs)}",
        f"{median(scores):,.4g}",
        f"{min(scores):,.4g}",
        f"{max(steps):,}",
    ]
    return f"| {' | '.join(cells)} |"


def draw(axes: Any, name: str, goal: Goal, runs: list[dict[str, Any]]) -> None:
    for run in runs:
        axes.plot(*np.transpose(run["curve"]), color="#2563eb", alpha=0.5, linewidth=1)
    axes.axhline(goal.score, color="gray", linestyle=":", linewidth=1)
    axes.set_title(name, fontsize=10)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.tick_params(labelsize=8)
    axes.spines[["top", "right"]].set_visible(False)


def main() -> None:
    print("| environment | goal | seeds that met it | median | worst | most steps |")
    print("|---" * 6 + "|")
    figure = Figure(figsize=(14, 8.5), layout="constrained")
    measured = {name: goal for name, goal in GOALS.items() if (RESULTS / f"{name}.jsonl").exists()}
    for index, (name, goal) in enumerate(measured.items(), start=1):
        runs = [json.loads(line) for line in (RESULTS / f"{name}.jsonl").read_text().splitlines()]
        print(row(name, goal, runs))
        if not name.startswith("general/"):
            draw(figure.add_subplot(4, 5, index), name, goal, runs)
    figure.savefig(ROOT / "docs/learning.png", dpi=90)


if __name__ == "__main__":
    main()
