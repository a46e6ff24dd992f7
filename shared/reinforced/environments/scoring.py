"""From finished episodes to a score."""

import numpy as np
from numpy.typing import ArrayLike

from reinforced.environments.metrics import Columns
from reinforced.outcome import Score, Statistic
from reinforced.spec import defaults

_MOST_ENDLESS = 8


def gives_up(cut: int, cap: int) -> bool:
    """So that scoring takes bounded time, even if no episode ends."""
    return cut >= _MOST_ENDLESS and cap >= defaults.GENERAL_MAX_EPISODE_STEPS


def scored(returns: ArrayLike, cut: int, columns: Columns) -> Score:
    known = {name: column[~np.isnan(column)] for name, column in columns.items()}
    statistics = {name: _statistic(values) for name, values in known.items() if len(values)}
    return Score(**dict(_statistic(returns)), cut=cut, metrics=statistics)


def _statistic(numbers: ArrayLike) -> Statistic:
    values = np.asarray(numbers)
    return Statistic(mean=values.mean(), std=values.std(), episodes=len(values))
