"""A sweep's learning curves, averaged over seeds."""

import json
from collections.abc import Iterator, Sequence

import numpy as np
from pydantic import JsonValue

from reinforced.resources import Sweep, SweepRun
from reinforced.store import history
from reinforced.store.database import Database
from reinforced.store.series import UPDATES, Array
from reinforced_api.downloads import csv_lines

POINTS = 100
_POINTS_PER_RUN = 1000


def curves_csv(db: Database, sweep: Sweep, groups: int | None) -> Iterator[bytes]:
    keys = list(sweep.groups[0].settings)
    yield csv_lines([["group", *keys, "step", "mean", "low", "high", "seeds"]])
    for index, group in enumerate(sweep.groups[:groups]):
        cells = [_cell(group.settings[key]) for key in keys]
        yield csv_lines([index, *cells, *point] for point in _average(db, group.runs))


def _average(db: Database, runs: Sequence[SweepRun]) -> Iterator[tuple[int, float, float, float, int]]:
    """The mean, the lowest and the highest of the seeds' training means, on common steps."""
    curves = [(run, *curve) for run in runs if (curve := _curve(db, run))]
    if not curves:
        return
    first, last = min(steps[0] for _, steps, _ in curves), max(steps[-1] for _, steps, _ in curves)
    grid = np.unique(np.linspace(first, last, POINTS).astype(np.int64))
    # A run that succeeded keeps its last value. Dropping it would leave only the slowest seeds in the mean.
    table = np.array(
        [
            np.interp(grid, steps, returns, left=np.nan, right=None if run.status == "succeeded" else np.nan)
            for run, steps, returns in curves
        ]
    )
    for step, column in zip(grid.tolist(), table.T, strict=True):
        if len(values := column[~np.isnan(column)]):
            yield step, float(values.mean()), float(values.min()), float(values.max()), len(values)


def _curve(db: Database, run: SweepRun) -> tuple[Array, Array] | None:
    try:
        updates = history.downsample(db, run.job_id, UPDATES, _POINTS_PER_RUN)
    except history.Vanished:
        return None
    known = ~np.isnan(updates["mean_return"])
    return (updates["step"][known], updates["mean_return"][known]) if known.any() else None


def _cell(value: JsonValue) -> str:
    if not isinstance(value, str):
        return json.dumps(value)
    # A spreadsheet would run this text as a formula.
    return f"'{value}" if value.lstrip().startswith(("=", "+", "-", "@")) else value
