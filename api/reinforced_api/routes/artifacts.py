"""What a job leaves: its policy and, on request, an animation of it."""

from pathlib import PurePosixPath

import structlog
from flask import Response
from werkzeug.exceptions import Conflict, Gone, NotFound

from reinforced.resources import FINISHED, Artifact, Job, Page
from reinforced.spec.validation import suggest
from reinforced.store import Lost, jobs, replays
from reinforced.store.tables import StoredArtifact
from reinforced_api.context import context
from reinforced_api.downloads import download
from reinforced_api.endpoints import Routes
from reinforced_api.routes.jobs import find_job

log = structlog.get_logger(__name__)
routes = Routes("Artifacts")

_BYTES = "application/octet-stream"
_MEDIA_TYPES = {".json": "application/json", ".gif": "image/gif"}


@routes("GET /v1/jobs/<job_id>/artifacts")
def list_artifacts(job_id: str) -> Page[Artifact]:
    """List a job's files, with their sizes and SHA-256.

    Until it ends they hold its best policy so far, and are replaced every few seconds.
    """
    find_job(job_id)
    return Page[Artifact](items=[Artifact(**dict(stored)) for stored in jobs.artifacts(context().db, job_id)])


@routes("GET /v1/jobs/<job_id>/artifacts/<name>", media_types=[_BYTES, *_MEDIA_TYPES.values()], errors=[410])
def download_artifact(job_id: str, name: str) -> Response:
    """Download `policy.onnx`, `policy.json`, `policy.safetensors` or `replay.gif`."""
    stored = _by_name(job_id)
    if name not in stored:
        job = find_job(job_id)
        if name == "replay.gif" and stored:
            raise NotFound(f"replay.gif is {job.replay or 'made on request'}; POST /v1/jobs/{job_id}/replay")
        raise NotFound(f"the job has no {name!r}; {suggest(name, stored)}" if stored else _why_no_policy(job))
    artifact = stored[name]
    media_type = _MEDIA_TYPES.get(PurePosixPath(name).suffix, _BYTES)
    try:
        response = download(name, media_type, lambda: context().objects.stream(artifact), artifact.size)
    except Lost as loss:
        if _by_name(job_id).get(name) != artifact:  # a running job has just replaced it
            return download_artifact(job_id, name)
        log.warning("artifact lost", job_id=job_id, cause=str(loss))
        remedy = f"POST /v1/jobs/{job_id}/replay" if name == "replay.gif" else "run the job's spec again"
        raise Gone(f"{name} is missing or damaged in the artifact store; {remedy}") from None
    response.set_etag(artifact.sha256)
    return response


@routes("POST /v1/jobs/<job_id>/replay", 202, errors=[409])
def request_replay(job_id: str) -> Job:
    """Ask for `replay.gif`.

    A worker renders it once no training waits. The job's `replay` says how that goes.
    """
    job, stored = find_job(job_id), _by_name(job_id)
    if job.status not in FINISHED or "policy.onnx" not in stored:
        raise Conflict(_why_no_policy(job))
    replays.request(context().db, job_id, lost="replay.gif" in stored and _is_lost(stored["replay.gif"]))
    return find_job(job_id)


def _is_lost(artifact: StoredArtifact) -> bool:
    try:
        context().objects.get(artifact)
    except Lost:
        return True
    return False


def _by_name(job_id: str) -> dict[str, StoredArtifact]:
    return {artifact.name: artifact for artifact in jobs.artifacts(context().db, job_id)}


def _why_no_policy(job: Job) -> str:
    if job.status in FINISHED:
        return f"the job ended as {job.status} before it had a policy"
    return f"the job is still {job.status}; wait for it with GET /v1/jobs/{job.id}?wait=60"
