"""The packed form of a history: chunks of rows, each with sums that let a curve be drawn without them.

Each array in a chunk begins with a line of JSON that names its columns, so a new metric needs no migration.
"""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from reinforced.outcome import EPISODE_FIELDS, METRIC_PREFIX, UpdateMetrics

FORMAT_VERSION = 2
CHUNK_ROWS = 16_384
BLOCK_ROWS = 128

Array = NDArray[Any]
Columns = Mapping[str, Array]


class Chunk(NamedTuple):
    series: str
    first: int
    last: int
    total: bytes
    """One summary of all its rows."""
    blocks: bytes
    """A summary of every BLOCK_ROWS rows."""
    rows: bytes
    format_version: int = FORMAT_VERSION


@dataclass(frozen=True)
class Series:
    """A kind of history. Its rows count from 1, and NaN stands for a missing value.

    A summary of a run of rows holds the sum and the count of each averaged field, and the last of the rest.
    """

    counter: str
    dtype: np.dtype[np.void]
    averaged: tuple[str, ...]

    @cached_property
    def fields(self) -> list[str]:
        return list(dict.fromkeys([self.counter, *(self.dtype.names or ())]))

    @cached_property
    def summary_dtype(self) -> np.dtype[np.void]:
        names = [*self.fields, *map(_count, self.averaged)]
        return np.dtype([(name, "<f8") for name in names])

    def with_metrics(self, names: Iterable[str]) -> "Series":
        columns = tuple(METRIC_PREFIX + name for name in names)
        dtype = np.dtype([*self.dtype.descr, *((column, "<f8") for column in columns)])
        return Series(self.counter, dtype, self.averaged + columns) if columns else self

    def pack(self, first: int, data: bytes) -> Iterator[Chunk]:
        history = np.frombuffer(data, self.dtype)
        for offset in range(0, len(history), CHUNK_ROWS):
            rows, start = history[offset : offset + CHUNK_ROWS], first + offset
            blocks = self.merge(self.summaries(start, rows), np.arange(0, len(rows), BLOCK_ROWS))
            total = self.merge(blocks, np.array([0]))
            packed = _labelled(total), _labelled(blocks), _labelled(rows)
            yield Chunk(self.counter, start, start + len(rows) - 1, *packed)

    def unpack(self, form: str, data: bytes, format_version: int) -> bytes | memoryview:
        """A chunk's `rows`, `blocks` or `total`, with today's columns. One that it lacks has no values."""
        if format_version > FORMAT_VERSION:
            raise ValueError(f"history format {format_version} needs a newer release of reinforced")
        if format_version == 1:
            stored, start = _FORMAT_1[self.counter].dtype_of(form), 0
        else:
            stored = _dtype(data[: (start := data.index(b"\n") + 1)])
        if stored == (wanted := self.dtype_of(form)):
            return memoryview(data)[start:]
        found = np.frombuffer(data, stored, offset=start)
        array = np.zeros(len(found), wanted)
        for name in wanted.names or ():
            # In a summary, a sum of 0 over a count of 0 is no value.
            array[name] = found[name] if name in (stored.names or ()) else np.nan if form == "rows" else 0
        return array.tobytes()

    def dtype_of(self, form: str) -> np.dtype[np.void]:
        return self.dtype if form == "rows" else self.summary_dtype

    def columns(self, first: int, rows: Array) -> dict[str, Array]:
        numbers = np.arange(first, first + len(rows))
        return {name: numbers if name == self.counter else rows[name] for name in self.fields}

    def summaries(self, first: int, rows: Array) -> Columns:
        """Each row as a summary of itself."""
        columns = self.columns(first, rows)
        for name in self.averaged:
            present = columns[_count(name)] = ~np.isnan(rows[name])
            columns[name] = np.where(present, rows[name], 0)
        return columns

    def merge(self, summaries: Columns | Array, starts: Array) -> Array:
        """One summary for each run of summaries that begins at one of `starts`."""
        merged = np.empty(len(starts), self.summary_dtype)
        ends = np.append(starts[1:], len(summaries[self.counter])) - 1
        for name in self.fields:
            if name not in self.averaged:
                merged[name] = summaries[name][ends]
        for name in (*self.averaged, *map(_count, self.averaged)):
            merged[name] = np.add.reduceat(summaries[name], starts, dtype=np.float64)
        return merged

    def means(self, summaries: Array) -> dict[str, Array]:
        with np.errstate(invalid="ignore"):
            means = {name: summaries[name] / summaries[_count(name)] for name in self.averaged}
        return {name: means.get(name, summaries[name]) for name in self.fields}


def _count(name: str) -> str:
    """A user's metric may itself end in `_count`."""
    return f"count.{name}" if name.startswith(METRIC_PREFIX) else f"{name}_count"


def _labelled(array: Array) -> bytes:
    return json.dumps(array.dtype.descr, separators=(",", ":")).encode() + b"\n" + array.tobytes()


@lru_cache
def _dtype(label: bytes) -> np.dtype[np.void]:
    return np.dtype([(name, kind) for name, kind in json.loads(label)])


EPISODES = Series("episode", np.dtype(EPISODE_FIELDS), averaged=("return", "length"))
UPDATES = Series(
    "update",
    np.dtype(
        [(name, "<i8" if kind is int else "<f8") for name, kind in UpdateMetrics.__annotations__.items()]
    ),
    averaged=(
        "loss",
        "entropy",
        "grad_norm",
        "value_loss",
        "mean_return",
        "kl",
        "explained_variance",
        "score",
    ),
)

# Format 1 named no columns. These were they.
_AVERAGED_1 = "loss", "entropy", "grad_norm", "value_loss", "mean_return"
_UPDATES_1 = [(name, "<i8") for name in ("update", "step", "episode")]
_UPDATES_1 += [(name, "<f8") for name in (*_AVERAGED_1, "seconds")]
_FORMAT_1 = {
    "episode": Series(
        "episode", np.dtype([("step", "<i8"), ("return", "<f8"), ("length", "<i4")]), ("return", "length")
    ),
    "update": Series("update", np.dtype(_UPDATES_1), _AVERAGED_1),
}
