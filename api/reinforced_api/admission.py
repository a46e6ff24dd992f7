"""From a request to specs that this service can run."""

import copy
import itertools
import math
from collections.abc import Iterator
from typing import Any

from reinforced.environments.catalogue import Catalogue
from reinforced.resources import FINISHED, SweepRequest
from reinforced.spec import Spec
from reinforced.spec.resolve import resolve
from reinforced.spec.validation import Fault, SpecError, field_paths, parse, suggest
from reinforced.store import jobs, workers
from reinforced.store.sweeps import Setting
from reinforced_api.context import context

MAX_SWEEP_JOBS = 5000
MAX_GRID_KEYS = 64

_FIXED = {
    "seed": "list them in `seeds` instead",
    "env": "scores of different environments cannot be ranked; make a sweep for each",
    "evaluation": "all jobs of a sweep share one evaluation seed; vary single fields instead",
    "evaluation.seed": "all jobs of a sweep share one evaluation seed; set it in `base`",
}


def admit(request: Spec, catalogue: Catalogue | None = None) -> Spec:
    catalogue = catalogue or workers.catalogue(context().db)
    spec = resolve(request, catalogue, None if request.from_job is None else _parent(request.from_job))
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
    return parent.spec


def admit_sweep(request: SweepRequest) -> list[tuple[Setting, Spec]]:
    """Each combination of the grid's values, with its spec."""
    if faults := list(_sweep_faults(request)):
        raise SpecError(faults)
    catalogue = workers.catalogue(context().db)
    base = request.base.model_dump(exclude_unset=True)
    groups = []
    for values in itertools.product(*request.grid.values()):
        setting = dict(zip(request.grid, values, strict=True))
        try:
            groups.append((setting, admit(parse(Spec, _overlay(base, setting)), catalogue)))
        except SpecError as error:
            raise SpecError(_locate(fault, setting) for fault in error.faults) from None
    if len({spec.evaluation.seed for _, spec in groups}) > 1:
        message = "the jobs in `from_job` have different ones; name the one that this sweep's jobs share"
        raise SpecError.at("base.evaluation.seed", None, message)
    return groups


def _sweep_faults(request: SweepRequest) -> Iterator[Fault]:
    if len(request.grid) > MAX_GRID_KEYS:
        yield Fault(field="grid", message=f"has more keys than the limit of {MAX_GRID_KEYS}")
        return
    size = math.prod(map(len, request.grid.values())) * len(request.seeds)
    if size > MAX_SWEEP_JOBS:
        message = (
            f"the grid and the seeds make more jobs than the limit of {MAX_SWEEP_JOBS:,}; split the sweep"
        )
        yield Fault(field="grid", message=message)
        return
    if request.base.seed is not None:
        yield Fault(field="base.seed", value=request.base.seed, message="list it in `seeds` instead")
    yield from _repeats("seeds", request.seeds)
    paths = field_paths(Spec)
    for key, values in request.grid.items():
        field = f"grid.{key}"
        section, _, name = key.partition(".")
        if key in _FIXED:
            yield Fault(field=field, message=f"cannot be varied: {_FIXED[key]}")
        elif key not in paths and not (section == "env_kwargs" and name):
            hint = next((f"did you mean {path}?" for path in paths if path.endswith(f".{key}")), None)
            yield Fault(field=field, message=f"not a path into the spec; {hint or suggest(key, paths)}")
        elif name and section in request.grid:
            yield Fault(field=field, message=f"overlaps the key {section}; keep one of them")
        yield from _repeats(field, values)


def _repeats(field: str, values: list[Any]) -> Iterator[Fault]:
    for index, value in enumerate(values):
        if values.index(value) < index:
            yield Fault(field=field, value=value, message="is listed twice, which would only repeat a run")
            return


def _overlay(base: dict[str, Any], setting: Setting) -> dict[str, Any]:
    request = copy.deepcopy(base)
    for key, value in setting.items():
        section, _, name = key.partition(".")
        request[section] = request.get(section, {}) | {name: value} if name else value
    return request


def _locate(fault: Fault, setting: Setting) -> Fault:
    """Point at the part of the sweep that the faulty value came from."""
    if any(f"{fault.field}.".startswith(f"{key}.") for key in setting):
        return fault.model_copy(update={"field": f"grid.{fault.field}"})
    return fault.model_copy(update={"field": f"base.{fault.field}"})
