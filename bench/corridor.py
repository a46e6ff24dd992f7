"""Sutton and Barto's short corridor through the agent's Python API: `python -m bench.corridor`.

Each run starts at p(right) = 0.05 and takes one SGD step per episode. A learning curve is the median, over
100 seeds, of the policy's exact value. The rates are the highest at which each baseline still settles.
"""

import math

import numpy as np

from examples.short_corridor import exact_value
from reinforced.agent.survey import complete
from reinforced.agent.trainer import Trainer

EPISODES, SEEDS, LEVEL = 2000, 100, -13
RATES = {"none": (-10, -9), "value": (-9, -8)}  # powers of two


def run(baseline: str, exponent: int, seed: int) -> list[float]:
    """The policy's exact value after each episode."""
    settings = {
        "baseline": baseline,
        "learning_rate": 2.0**exponent,
        "hidden_sizes": [],
        "optimizer": "sgd",
        "lr_schedule": "constant",
        "gamma": 1,
        "episodes_per_update": 1,
        "loss_average": "episodes",
        "normalize_advantages": False,
        "normalize_observations": False,
        "entropy_coef": 0,
    }
    if baseline == "value":
        settings |= {"gae_lambda": 1, "value_hidden_sizes": [], "value_learning_rate": 0.1, "value_steps": 1}
    request = {"env": "ShortCorridor-v0", "seed": seed, "stop": {"max_episodes": EPISODES}}
    with Trainer(complete(request | {"hyperparameters": settings})) as trainer:
        ((weight, bias),) = trainer.learner.network.layers
        weight.zero_()
        bias.fill_(math.log(0.05 / 0.95))
        values = []
        for _ in trainer.train():
            logit = (weight + bias).item()
            if abs(logit) > 9:  # lost for good, and every further episode would run to its cap
                break
            values.append(exact_value(1 / (1 + math.exp(-logit))))
    return values + [-math.inf] * (EPISODES - len(values))


def main() -> None:
    print(f"| baseline | learning rate | episodes to {LEVEL} | last value |\n" + "|---" * 4 + "|")
    for baseline, exponents in RATES.items():
        for exponent in exponents:
            curve = np.median([run(baseline, exponent, seed) for seed in range(SEEDS)], axis=0)
            reached = min(np.flatnonzero(curve >= LEVEL) + 1, default=math.inf)
            print(f"| `{baseline}` | 2^{exponent} | {reached} | {curve[-1]:.2f} |", flush=True)


if __name__ == "__main__":
    main()
