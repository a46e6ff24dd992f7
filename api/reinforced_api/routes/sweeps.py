"""Sweeps: a grid of settings, each run on several seeds and ranked."""

import time
from collections import Counter
from typing import Annotated

import structlog
from flask import Response
from pydantic import Field

from reinforced import queue
from reinforced.groups import describe
from reinforced.resources import Page, Sweep, SweepPlan, SweepRequest, SweepSummary
from reinforced.store import submissions, sweeps, tables, workers
from reinforced_api import auth, grid
from reinforced_api.context import context
from reinforced_api.curves import curves_csv
from reinforced_api.downloads import download
from reinforced_api.endpoints import Query, Routes
from reinforced_api.routes.common import CANCEL_SECONDS, OWNER_OR_ADMIN, Listing, Wait, found

log = structlog.get_logger(__name__)
routes = Routes("Sweeps")


class Curves(Query):
    groups: Annotated[int, Field(ge=1)] | None = None
    """Only this many groups, the best ones."""


@routes("POST /v1/sweeps", 202, errors=[429], location="/v1/sweeps/{id}")
def submit_sweep(body: SweepRequest, idempotency_key: str | None) -> Sweep:
    """Submit a sweep.

    Its jobs are created all or nothing, and give way to its owner's single jobs in the queue.
    """
    service = context()

    def create(stamp: submissions.Stamp) -> str:
        groups = grid.expand(body)
        fleet = workers.live(service.db)
        sweep_id = sweeps.create(service.db, body, groups, stamp, service.settings.max_queued_jobs)
        for device, count in Counter(spec.device for _, spec in groups).items():
            queue.ring(service.queue, device, times=min(count * len(body.seeds), len(fleet)))
        log.info("sweep submitted", sweep_id=sweep_id, jobs=len(groups) * len(body.seeds))
        return sweep_id

    return _find(
        submissions.once(service.db, tables.sweeps, auth.caller().name, idempotency_key, body, create)
    )


@routes("POST /v1/sweeps/dry-run")
def plan_sweep(body: SweepRequest) -> SweepPlan:
    """Resolve a sweep without making it.

    The answer counts its jobs, and shows all that would differ between its groups.
    """
    groups = grid.expand(body)
    return SweepPlan(
        jobs=len(groups) * len(body.seeds),
        spec=groups[0][1].model_copy(update={"seed": None}),
        groups=describe(groups),
    )


@routes("GET /v1/sweeps")
def list_sweeps(query: Listing) -> Page[SweepSummary]:
    """List sweeps, newest first."""
    return sweeps.page(context().db, query.limit, query.before, query.owner)


@routes("GET /v1/sweeps/<sweep_id>")
def get_sweep(sweep_id: str, query: Wait) -> Sweep:
    """Get a sweep with its ranking so far, or wait for it to end."""
    return _after_waiting(sweep_id, query.seconds)


@routes("GET /v1/sweeps/<sweep_id>/curves.csv", media_types=["text/csv"])
def download_curves(sweep_id: str, query: Curves) -> Response:
    """Each group's learning curve.

    `mean`, `low` and `high` are the mean, the lowest and the highest of the seeds' training means.
    """
    return download("curves.csv", "text/csv", lambda: curves_csv(context().db, _find(sweep_id), query.groups))


@routes("POST /v1/sweeps/<sweep_id>/cancel", needs=OWNER_OR_ADMIN)
def cancel_sweep(sweep_id: str) -> Sweep:
    """Cancel those of a sweep's jobs that have not ended."""
    _require_owner(sweep_id)
    sweeps.cancel(context().db, sweep_id)
    return _after_waiting(sweep_id, CANCEL_SECONDS)


@routes("DELETE /v1/sweeps/<sweep_id>", 204, needs=OWNER_OR_ADMIN, errors=[409])
def delete_sweep(sweep_id: str) -> None:
    """Delete a sweep and all its jobs, unless one of them is pinned."""
    _require_owner(sweep_id)
    found(sweeps.delete(context().db, tables.sweeps.c.id == sweep_id), "sweep", sweep_id)
    log.info("sweep deleted", sweep_id=sweep_id, by=auth.caller().name)


def _require_owner(sweep_id: str) -> None:
    auth.require_owner(found(sweeps.owner(context().db, sweep_id), "sweep", sweep_id))


def _find(sweep_id: str) -> Sweep:
    return found(context().sweep_polls.ranked(sweep_id), "sweep", sweep_id)


def _after_waiting(sweep_id: str, seconds: float) -> Sweep:
    deadline = time.monotonic() + seconds
    while job_id := sweeps.last_unfinished_job(context().db, sweep_id):
        if not context().watcher.wait(job_id, deadline - time.monotonic()):
            break
    return _find(sweep_id)
