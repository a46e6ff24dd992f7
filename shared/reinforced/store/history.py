"""Reading a history: a page of it, all of it, or a curve. Memory stays flat, however long it is."""

from collections.abc import Iterator

import numpy as np
import sqlalchemy as sa

from reinforced.store.database import Database
from reinforced.store.series import BLOCK_ROWS, CHUNK_ROWS, Array, Columns, Series
from reinforced.store.tables import chunks

_OURS = (chunks.c.job_id == sa.bindparam("job_id")) & (chunks.c.series == sa.bindparam("series"))
_LENGTH = sa.select(sa.func.max(chunks.c.last)).where(_OURS)


class Vanished(Exception):
    """A history shrank while it was being read."""


def length(db: Database, job_id: str, series: Series) -> int:
    return int(db.value(_LENGTH, job_id=job_id, series=series.counter) or 0)


def read(db: Database, job_id: str, series: Series, after: int, through: int) -> Iterator[Columns]:
    """The rows numbered `after + 1` to `through`, in batches."""
    for first, data in _scan(db, job_id, series, "rows", after, through, CHUNK_ROWS):
        skipped = max(after + 1 - first, 0)
        yield series.columns(
            first + skipped, np.frombuffer(data, series.dtype)[skipped : through - first + 1]
        )


def downsample(db: Database, job_id: str, series: Series, points: int) -> Columns:
    """The whole history as at most `points` rows, each the exact mean of a run of about equal length."""
    total = length(db, job_id, series)

    def merge(summaries: Columns | Array) -> Array:
        point = (summaries[series.counter] - 1) * points // total
        return series.merge(summaries, np.flatnonzero(np.diff(point, prepend=-1)))

    if not total:
        return series.means(np.empty(0, series.summary_dtype))
    # Read the coarsest form that still gives every point a summary of its own.
    run = total // points
    form, rows = ("total", CHUNK_ROWS) if run >= CHUNK_ROWS else ("blocks", BLOCK_ROWS)
    if run < BLOCK_ROWS:
        batches = _scan(db, job_id, series, "rows", 0, total, CHUNK_ROWS)
        parts = [merge(series.summaries(first, np.frombuffer(data, series.dtype))) for first, data in batches]
    else:
        batches = _scan(db, job_id, series, form, 0, total, CHUNK_ROWS * rows)
        parts = [merge(np.frombuffer(data, series.summary_dtype)) for _, data in batches]
    return series.means(merge(np.concatenate(parts)))


def _scan(
    db: Database, job_id: str, series: Series, form: str, after: int, through: int, span: int
) -> Iterator[tuple[int, bytes]]:
    """Join one form of the chunks that overlap a range, up to `span` rows at a time.

    Each batch is a query of its own, so that a slow reader holds no connection.
    """
    query = sa.select(*chunks.c["first", "last", "format_version", form]).order_by(chunks.c.last)
    while after < through:
        window = chunks.c.last.between(after + 1, after + span) & (chunks.c.first <= through)
        batch = db.rows(query.where(_OURS, window), job_id=job_id, series=series.counter)
        if not batch:
            raise Vanished(f"job {job_id} was deleted, or started over, while its history was being read")
        yield batch[0].first, b"".join(series.unpack(form, data, version) for *_, version, data in batch)
        after = batch[-1].last
