"""Jobs: submit, watch, edit, cancel, delete."""

import structlog

from reinforced import queue
from reinforced.resources import FINISHED, Job, JobChanges, Page, Status
from reinforced.spec import Spec, Text
from reinforced.store import jobs, lifecycle, submissions, tables
from reinforced_api import auth
from reinforced_api.admission import Admission
from reinforced_api.context import context
from reinforced_api.endpoints import Routes
from reinforced_api.routes.common import CANCEL_SECONDS, OWNER_OR_ADMIN, Listing, Wait, found

log = structlog.get_logger(__name__)
routes = Routes("Jobs")


class JobListing(Listing):
    status: Status | None = None
    """Only jobs in this state."""
    env: Text | None = None
    """Only jobs on this environment."""
    tag: Text | None = None
    """Only jobs with this tag."""
    sweep: Text | None = None
    """Only the jobs of the sweep with this id."""
    from_job: Text | None = None
    """Only the jobs that train on from the job with this id."""
    search: Text | None = None
    """Only jobs whose name holds this text or whose id begins with it, in any letter case."""


def find_job(job_id: str) -> Job:
    return found(jobs.get(context().db, job_id), "job", job_id)


@routes("POST /v1/jobs", 202, errors=[429], location="/v1/jobs/{id}")
def submit_job(body: Spec, idempotency_key: str | None) -> Job:
    """Submit a job.

    Only `env` is required. The answer holds the spec with every default and the seed filled in.
    """
    service = context()

    def create(stamp: submissions.Stamp) -> str:
        spec = Admission().admit(body)
        row = {"spec": spec, "request": body.model_dump(exclude_unset=True)}
        with service.db.write() as connection:
            [job_id] = lifecycle.submit(connection, [row | stamp], service.settings.max_queued_jobs)
        queue.ring(service.queue, spec.device)
        log.info("job submitted", job_id=job_id, env=spec.env, owner=stamp["owner"])
        return job_id

    return find_job(
        submissions.once(service.db, tables.jobs, auth.caller().name, idempotency_key, body, create)
    )


@routes("POST /v1/jobs/dry-run")
def plan_job(body: Spec) -> Spec:
    """Resolve a request without making a job.

    The answer is the spec that would run. A seed that the request leaves out stays null.
    """
    return Admission().admit(body).model_copy(update={"seed": body.seed})


@routes("GET /v1/jobs")
def list_jobs(query: JobListing) -> Page[Job]:
    """List jobs, newest first."""
    equal = {"status": query.status, "env": query.env, "sweep_id": query.sweep, "from_job": query.from_job}
    return jobs.page(
        context().db, query.limit, query.before, query.tag, query.search, owner=query.owner, **equal
    )


@routes("GET /v1/jobs/<job_id>")
def get_job(job_id: str, query: Wait) -> Job:
    """Get a job, or wait for it to end."""
    return _after_waiting(job_id, query.seconds)


@routes("PATCH /v1/jobs/<job_id>", needs=OWNER_OR_ADMIN)
def edit_job(job_id: str, body: JobChanges) -> Job:
    """Change a job's name or tags, or pin it."""
    _require_owner(job_id)
    jobs.edit(context().db, job_id, body)
    return find_job(job_id)


@routes("POST /v1/jobs/<job_id>/cancel", needs=OWNER_OR_ADMIN)
def cancel_job(job_id: str) -> Job:
    """Cancel a job.

    It keeps its history and its best policy so far. A job that has already ended stays as it is.
    """
    _require_owner(job_id)
    with context().db.write() as connection:
        if lifecycle.cancel(connection, tables.jobs.c.id == job_id):
            log.info("cancel requested", job_id=job_id)
    return _after_waiting(job_id, CANCEL_SECONDS)


@routes("DELETE /v1/jobs/<job_id>", 204, needs=OWNER_OR_ADMIN, errors=[409])
def delete_job(job_id: str) -> None:
    """Delete a job with its history and its artifacts, stopping it if it runs.

    A pinned job is refused.
    """
    _require_owner(job_id)
    with context().db.write() as connection:
        lifecycle.delete(connection, tables.jobs.c.id == job_id)
    lifecycle.refuse_if_pinned(context().db, tables.jobs.c.id == job_id)
    log.info("job deleted", job_id=job_id, by=auth.caller().name)


def _require_owner(job_id: str) -> None:
    auth.require_owner(found(jobs.owner(context().db, job_id), "job", job_id))


def _after_waiting(job_id: str, seconds: float) -> Job:
    job = find_job(job_id)
    if job.status in FINISHED or not seconds:
        return job
    context().watcher.wait(job_id, seconds)
    return find_job(job_id)
