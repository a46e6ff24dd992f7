"""What an attempt starts from. Nothing that an earlier one stored is taken on trust."""

import json

import safetensors.numpy
import structlog
from safetensors import SafetensorError

from reinforced.store import Lost, lifecycle, unpublished
from reinforced.store.lifecycle import Attempt
from reinforced.store.objects import Objects
from reinforced.store.tables import StoredObject
from reinforced_worker.context import Context
from reinforced_worker.messages import Assignment

log = structlog.get_logger(__name__)


def assignment(context: Context, attempt: Attempt) -> Assignment:
    """Safe to repeat. Raises Lost only for the objects of `from_job`, which this job cannot make again."""
    objects = context.objects
    if attempt.checkpoint:
        try:
            checkpoint = _checkpoint(objects, attempt.checkpoint)
        except Lost as loss:
            log.warning("checkpoint lost; starting over", cause=str(loss))
            lifecycle.start_over(context.db, attempt)
        else:
            _drop_damaged_policy(context, attempt)
            return Assignment(attempt.spec, checkpoint)
    if parent := attempt.inheritance:
        policy = objects.get(parent.policy) if parent.policy else None
        return Assignment(attempt.spec, None, _checkpoint(objects, parent.checkpoint), policy)
    return Assignment(attempt.spec, None)


def _checkpoint(objects: Objects, stored: StoredObject) -> bytes:
    data = objects.get(stored)
    if stored.sha256 is None:  # 0.1.0 took no digest, so all that can be asked is that it parses
        try:
            json.loads(safetensors.numpy.load(data)["notes"].tobytes())
        except (SafetensorError, KeyError, ValueError) as error:
            raise Lost(f"{stored.key} does not parse: {error}") from None
    return data


def _drop_damaged_policy(context: Context, attempt: Attempt) -> None:
    """The next save replaces it, but a job that ended before then would publish it."""
    try:
        for artifact in unpublished.artifacts(context.db, attempt):
            context.objects.get(artifact)
    except Lost as loss:
        log.warning("saved policy lost", cause=str(loss))
        unpublished.drop(context.db, attempt)
