"""A job's episodes, updates and log. All grow while it runs."""

from collections.abc import Iterable, Iterator
from typing import Annotated, Any

import numpy as np
from flask import Response
from pydantic import Field

from reinforced.outcome import METRIC_PREFIX
from reinforced.resources import Episode, LogLine, Page, Update
from reinforced.spec.validation import SpecError
from reinforced.store import history, jobs, logs
from reinforced.store.series import EPISODES, UPDATES, Array, Columns, Series
from reinforced_api.context import context
from reinforced_api.downloads import csv_lines, download
from reinforced_api.endpoints import Query, Routes
from reinforced_api.routes.common import Cursor, found

routes = Routes("Histories")


class Lines(Query):
    limit: Annotated[int, Field(ge=1, le=10_000)] = 1000
    """Rows on a page."""
    cursor: Cursor | None = None
    """Start after the row with this number."""


class Rows(Lines):
    points: Annotated[int, Field(ge=1, le=10_000)] | None = None
    """Instead of a page, the whole history as at most this many rows, each the mean of a run of them."""


@routes("GET /v1/jobs/<job_id>/episodes")
def list_episodes(job_id: str, query: Rows) -> Page[Episode]:
    """The reward history, paged or downsampled."""
    return Page[Episode].model_validate(_page(job_id, _episodes(job_id), query))


@routes("GET /v1/jobs/<job_id>/episodes.csv", media_types=["text/csv"])
def download_episodes(job_id: str) -> Response:
    """The whole reward history: `episode,step,return,length`, and `metrics.NAME` for each metric."""
    db = context().db
    total, series = _length(job_id, EPISODES), _episodes(job_id)

    def lines() -> Iterator[bytes]:
        yield csv_lines([series.fields])
        for batch in history.read(db, job_id, series, 0, total):
            yield csv_lines(_rows(batch))

    return download("episodes.csv", "text/csv", lines)


@routes("GET /v1/jobs/<job_id>/updates")
def list_updates(job_id: str, query: Rows) -> Page[Update]:
    """Loss, entropy, gradient norm, mean return and time for each update, paged or downsampled."""
    return Page[Update].model_validate(_page(job_id, UPDATES, query))


@routes("GET /v1/jobs/<job_id>/logs")
def list_log_lines(job_id: str, query: Lines) -> Page[LogLine]:
    """What the environment printed, warned and logged, and the job's own events."""
    found(jobs.status(context().db, job_id), "job", job_id)
    return logs.page(context().db, job_id, int(query.cursor or 0), query.limit)


def _episodes(job_id: str) -> Series:
    return EPISODES.with_metrics(found(jobs.saved_progress(context().db, job_id), "job", job_id).metrics)


def _length(job_id: str, series: Series) -> int:
    found(jobs.status(context().db, job_id), "job", job_id)
    return history.length(context().db, job_id, series)


def _page(job_id: str, series: Series, query: Rows) -> dict[str, Any]:
    db = context().db
    total = _length(job_id, series)
    batches: Iterable[Columns]
    if query.points is None:
        after = int(query.cursor or 0)
        through = min(after + query.limit, total)
        batches = history.read(db, job_id, series, after, through)
    elif query.model_fields_set == {"points"}:
        batches, through = [history.downsample(db, job_id, series, query.points)], total
    else:
        raise SpecError.at("points", query.points, "covers the whole history; leave out limit and cursor")
    items = [_item(series.fields, row) for batch in batches for row in _rows(batch)]
    return {"items": items, "next_cursor": str(through) if through < total else None}


def _item(fields: list[str], row: tuple[float | None, ...]) -> dict[str, Any]:
    item = dict(zip(fields, row, strict=True))
    metrics = {
        name.removeprefix(METRIC_PREFIX): item[name] for name in fields if name.startswith(METRIC_PREFIX)
    }
    return item | {"metrics": metrics}


def _rows(columns: Columns) -> Iterator[tuple[float | None, ...]]:
    """A missing value is None."""
    return zip(*(_with_gaps(column).tolist() for column in columns.values()), strict=True)


def _with_gaps(column: Array) -> Array:
    return np.where(missing, np.array(None), column) if (missing := np.isnan(column)).any() else column
