"""Packed histories give back exactly what went in, on both databases."""

from itertools import pairwise

import numpy as np
import pytest

from reinforced.outcome import Progress, UpdateMetrics
from reinforced.store import history, lifecycle, tables
from reinforced.store.series import EPISODES, UPDATES, Series
from tests.service.samples import claim, episodes, queue_job, save_of

ROWS = episodes(70_000)


def store(db, chunks):
    job_id = queue_job(db)
    lifecycle.save(db, claim(db), lifecycle.Save(Progress(), list(chunks), None, []))
    return job_id


@pytest.fixture
def job_id(db):
    saves = pairwise([0, 1, 300, 301, 40_000, 40_100, len(ROWS)])
    return store(db, (chunk for a, b in saves for chunk in EPISODES.pack(a + 1, ROWS[a:b].tobytes())))


def test_any_range_reads_back_across_chunks(db, job_id):
    assert history.length(db, job_id, EPISODES) == len(ROWS)
    for after, through in [(0, 1), (0, 70_000), (299, 302), (16_000, 41_000), (69_999, 70_000)]:
        batches = list(history.read(db, job_id, EPISODES, after, through))
        assert np.concatenate([batch["episode"] for batch in batches]).tolist() == list(
            range(after + 1, through + 1)
        )
        for name in ROWS.dtype.names:
            assert np.array_equal(
                np.concatenate([batch[name] for batch in batches]), ROWS[name][after:through]
            )


def test_each_point_of_a_curve_is_the_exact_mean_of_its_run(db, job_id):
    for points in 1, 3, 100, 546, 5000:  # these read totals, blocks and rows
        curve = history.downsample(db, job_id, EPISODES, points)
        ends = curve["episode"].astype(int)
        assert (len(ends), ends[-1]) == (points, len(ROWS))
        runs = np.split(ROWS, ends[:-1])
        assert curve["step"].tolist() == [run["step"][-1] for run in runs]
        for name in "return", "length":
            assert curve[name] == pytest.approx([run[name].mean() for run in runs])


def test_missing_values_are_left_out_of_a_mean(db):
    updates = [UpdateMetrics(i + 1, i, i, 0, 0, 0, None, mean, i) for i, mean in enumerate([None, 2, 4])]
    job_id = store(db, UPDATES.pack(1, np.array(updates, UPDATES.dtype).tobytes()))
    curve = history.downsample(db, job_id, UPDATES, 1)
    assert curve["mean_return"].tolist() == [3]
    assert np.isnan(curve["value_loss"]).all()
    assert history.downsample(db, job_id, UPDATES, 100)["update"].tolist() == [1, 2, 3]
    assert history.downsample(db, job_id, EPISODES, 100)["episode"].tolist() == []


def test_a_history_deleted_halfway_is_an_error_and_not_a_short_one(db, job_id):
    batches = history.read(db, job_id, EPISODES, 0, len(ROWS))
    next(batches)
    with db.write() as connection:
        lifecycle.delete(connection, tables.jobs.c.id == job_id)
    with pytest.raises(history.Vanished):
        list(batches)


def test_a_read_that_a_fresh_start_overtakes_says_so(db):
    queue_job(db)
    attempt = claim(db)
    lifecycle.save(db, attempt, save_of(count=3))
    lifecycle.start_over(db, attempt)
    with pytest.raises(history.Vanished, match="started over"):
        list(history.read(db, attempt.job_id, EPISODES, 0, 3))


def test_a_newer_format_is_refused(db):
    job_id = store(db, [chunk._replace(format_version=3) for chunk in EPISODES.pack(1, ROWS[:5].tobytes())])
    with pytest.raises(ValueError, match="newer release"):
        history.downsample(db, job_id, EPISODES, 10)


def test_chunks_with_other_columns_read_as_one_history(db):
    dtype = np.dtype(
        [("gone", "<f4"), ("entropy", "<f8"), ("update", "<i8"), ("step", "<i8"), ("episode", "<i8")]
    )
    earlier = np.array([(9, 2, i + 1, i, i) for i in range(300)], dtype)
    later = np.array(
        [UpdateMetrics(i + 1, i, i, 0, 4, 0, None, 0, 0, kl=0.5) for i in range(300, 600)], UPDATES.dtype
    )
    chunks = Series("update", dtype, ("entropy", "gone")).pack(1, earlier.tobytes())
    job_id = store(db, [*chunks, *UPDATES.pack(301, later.tobytes())])
    (rows,) = history.read(db, job_id, UPDATES, 299, 301)
    np.testing.assert_array_equal([rows["entropy"], rows["kl"]], [[2, 4], [np.nan, 0.5]])
    curve = history.downsample(db, job_id, UPDATES, 1)
    assert (curve["entropy"].tolist(), curve["kl"].tolist()) == ([3], [0.5])
