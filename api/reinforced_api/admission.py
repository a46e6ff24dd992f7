"""From a request to a spec that this service can run."""

from functools import cache

from reinforced.resources import FINISHED
from reinforced.spec import Spec
from reinforced.spec.environment import code_of
from reinforced.spec.resolve import resolve
from reinforced.spec.validation import SpecError
from reinforced.store import jobs, lifecycle
from reinforced_api import auth
from reinforced_api.context import context
from reinforced_api.environments import Environments


class Admission:
    """Serves one submission, and looks each thing up once, however many jobs that makes."""

    def __init__(self) -> None:
        self._environments = Environments(context().db)
        self._parent = cache(_parent)

    def admit(self, request: Spec) -> Spec:
        parent = None if request.from_job is None else self._parent(request.from_job)
        # Naming a bundle runs it, with arguments and a class of the caller's choosing.
        if code_of(request, parent):
            auth.require("code")
        spec = resolve(request, self._environments.look_up, parent)
        limit = context().settings.max_job_seconds
        if (spec.stop.max_seconds or 0) > limit:
            message = f"is over this service's limit of {limit:,g} seconds"
            raise SpecError.at("stop.max_seconds", spec.stop.max_seconds, message)
        return spec


def _parent(job_id: str) -> Spec:
    parent = jobs.get(context().db, job_id)
    if parent is None:
        raise SpecError.at("from_job", job_id, "no job has this id; it may have been deleted")
    if parent.status not in FINISHED:
        raise SpecError.at(
            "from_job", job_id, f"that job is still {parent.status}; wait for it, or cancel it"
        )
    if not jobs.has_checkpoint(context().db, job_id):
        raise SpecError.at("from_job", job_id, lifecycle.NO_CHECKPOINT)
    return parent.spec
