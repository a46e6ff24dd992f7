"""The numbers in `info` at an episode's last step."""

import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from typing import Any

from reinforced.spec import limits

Metrics = dict[str, float]

_DEPTH = 4
_READ_KEYS = 16 * limits.MAX_METRICS
_LARGEST = 1e100  # sums of their squares stay finite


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


def recorded(
    known: Iterable[str], episodes: Iterable[Metrics], ranking: str | None
) -> tuple[list[str], bool]:
    """The names that are kept, in the order of their first sighting, and whether any others were seen."""
    names = list(dict.fromkeys([*known, *(name for episode in episodes for name in episode)]))
    kept = [name for place, name in enumerate(names) if place < limits.MAX_METRICS or name == ranking]
    return kept, len(kept) < len(names)
