"""From a sweep's request to its groups: one for each combination of the grid's values."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

from reinforced.groups import Group, Setting, overlay
from reinforced.resources import SweepRequest
from reinforced.spec import Spec
from reinforced.spec.validation import Fault, SpecError, field_paths, parse, suggest
from reinforced_api.admission import Admission

MAX_SWEEP_JOBS = 5000
MAX_GRID_KEYS = 64

_FIXED = {
    "seed": "list them in `seeds` instead",
    "env": "scores of different environments cannot be ranked; make a sweep for each",
    "evaluation": "all jobs of a sweep share one evaluation seed; vary single fields instead",
    "evaluation.seed": "all jobs of a sweep share one evaluation seed; set it in `base`",
    "evaluation.metric": "a sweep has one ranking; set it in `base`",
    "evaluation.direction": "a sweep has one ranking; set it in `base`",
}


def expand(sweep: SweepRequest) -> list[Group]:
    if faults := list(_sweep_faults(sweep)):
        raise SpecError(faults)
    admission, base = Admission(), sweep.base.model_dump(exclude_unset=True)
    groups = []
    for values in itertools.product(*sweep.grid.values()):
        setting = dict(zip(sweep.grid, values, strict=True))
        try:
            groups.append((setting, admission.admit(parse(Spec, overlay(base, setting)))))
        except SpecError as error:
            raise SpecError(_locate(fault, setting) for fault in error.faults) from None
    if faults := list(_inherited_faults([spec for _, spec in groups])):
        raise SpecError(faults)
    return groups


def _inherited_faults(specs: Sequence[Spec]) -> Iterator[Fault]:
    """What the grid may not vary can still differ between the jobs in `from_job`."""
    if len(envs := sorted({spec.env for spec in specs})) > 1:
        yield Fault(field="grid.from_job", message=f"these trained on {' and '.join(envs)}: {_FIXED['env']}")
    for name in "seed", "metric", "direction":
        if len({getattr(spec.evaluation, name) for spec in specs}) > 1:
            message = "the jobs in `from_job` have different ones; name the one that this sweep's jobs share"
            yield Fault(field=f"base.evaluation.{name}", message=message)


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


def _locate(fault: Fault, setting: Setting) -> Fault:
    """Point at the part of the sweep that the faulty value came from."""
    if any(f"{fault.field}.".startswith(f"{key}.") for key in setting):
        return fault.model_copy(update={"field": f"grid.{fault.field}"})
    return fault.model_copy(update={"field": f"base.{fault.field}"})
