"""The numbers in `info` at an episode's last step."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from reinforced.spec import limits

Metrics = dict[str, float]
Columns = dict[str, NDArray[np.float64]]  # a number for each of some episodes

_DEPTH = 4
_READ_KEYS = 16 * limits.MAX_METRICS
_LARGEST = 1e100  # sums of their squares stay finite


class Notes(dict[int, Metrics]):
    """Of the episodes that ended in a rollout, by lane * horizon + time."""

    def columns(
        self, slots: NDArray[np.int64], known: Collection[str], ranking: str | None
    ) -> tuple[Columns, bool]:
        return (
            as_columns([self.get(slot, {}) for slot in slots.tolist()], known, ranking)
            if self or known
            else ({}, False)
        )


def numbers_in(info: Any) -> Metrics:
    """Nested keys are joined by dots, a flag counts as 0 or 1, and NaN stands for no value."""
    return dict(islice(_numbers(info, "", _DEPTH), _READ_KEYS))


def _numbers(info: Any, prefix: str, depth: int) -> Iterator[tuple[str, float]]:
    for key, value in info.items() if isinstance(info, Mapping) and depth else ():
        name = f"{prefix}{key}"
        if isinstance(value, Mapping):
            yield from _numbers(value, f"{name}.", depth - 1)
        elif _is_one_number(value) and name and len(name) <= limits.MAX_TEXT and name.isprintable():
            with suppress(OverflowError, TypeError, ValueError):
                number = float(value.item() if hasattr(value, "item") else value)
                yield name, number if abs(number) < _LARGEST else math.nan


def _is_one_number(value: Any) -> bool:
    """Of Python's, NumPy's or torch's."""
    return (
        hasattr(value, "__float__")
        and not isinstance(value, str)
        and math.prod(getattr(value, "shape", ())) == 1
    )


def bounded(numbers: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.where(abs(numbers) < _LARGEST, numbers, math.nan)


def as_columns(episodes: list[Metrics], known: Iterable[str], ranking: str | None) -> tuple[Columns, bool]:
    """For the names that `recorded` keeps."""
    names, dropped = recorded(known, episodes, ranking)
    return {name: np.array([each.get(name, math.nan) for each in episodes]) for name in names}, dropped


def recorded(
    known: Iterable[str], episodes: Iterable[Iterable[str]], ranking: str | None
) -> tuple[list[str], bool]:
    """The names that are kept, in the order of their first sighting, and whether any others were seen."""
    names = list(dict.fromkeys([*known, *(name for episode in episodes for name in episode)]))
    kept = [name for place, name in enumerate(names) if place < limits.MAX_METRICS or name == ranking]
    return kept, len(kept) < len(names)
