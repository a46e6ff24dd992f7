"""The packed form of a history: chunks of rows, each with sums that let a curve be drawn without them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from reinforced.outcome import EPISODE_FIELDS, UpdateMetrics

FORMAT_VERSION = 1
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

    def pack(self, first: int, data: bytes) -> Iterator[Chunk]:
        history = np.frombuffer(data, self.dtype)
        for offset in range(0, len(history), CHUNK_ROWS):
            rows, start = history[offset : offset + CHUNK_ROWS], first + offset
            blocks = self.merge(self.summaries(start, rows), np.arange(0, len(rows), BLOCK_ROWS))
            total = self.merge(blocks, np.array([0]))
            packed = total.tobytes(), blocks.tobytes(), rows.tobytes()
            yield Chunk(self.counter, start, start + len(rows) - 1, *packed)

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
    return f"{name}_count"


EPISODES = Series("episode", np.dtype(EPISODE_FIELDS), averaged=("return", "length"))
UPDATES = Series(
    "update",
    np.dtype(
        [(name, "<i8" if kind is int else "<f8") for name, kind in UpdateMetrics.__annotations__.items()]
    ),
    averaged=("loss", "entropy", "grad_norm", "value_loss", "mean_return"),
)
