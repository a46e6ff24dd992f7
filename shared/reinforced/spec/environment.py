"""The part of a spec that follows from its environment: arguments, masks, what is seen and recorded."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from reinforced.environments import arguments
from reinforced.environments.catalogue import EnvInfo, LookUp, bundled_id, is_bundled, spelt
from reinforced.spec import Spec, defaults
from reinforced.spec.documents import merged
from reinforced.spec.validation import Fault, SpecError, suggest

Values = dict[str, Any]


def code_of(request: Spec, parent: Spec | None) -> str | None:
    """The bundle that the job would run."""
    return request.code or (parent.code if parent and is_bundled(request.env or parent.env) else None)


def chosen(request: Spec, parent: Spec | None, look_up: LookUp) -> tuple[EnvInfo, Values]:
    """The environment, and all of its arguments."""
    if not (env_id := request.env or (parent and parent.env)):
        raise SpecError.at("env", None, "is required, unless from_job supplies it")
    if code := code_of(request, parent):
        env_id = bundled_id(env_id)
    inherited = parent.env_kwargs if parent and spelt(env_id, [parent.env]) else {}
    return _checked(env_id, merged(inherited, request.env_kwargs), code, look_up)


def _checked(env_id: str, kwargs: Values, code: str | None, look_up: LookUp) -> tuple[EnvInfo, Values]:
    env = look_up(env_id, kwargs, code).model_copy(update={"code": code})
    return env, arguments.checked(kwargs, env)


def held_out(asked: Values, env: EnvInfo, kwargs: Values, look_up: LookUp) -> Values:
    """`evaluation.env_kwargs`, as meant."""
    if not asked:
        return {}
    try:
        other, complete = _checked(env.id, merged(kwargs, asked), env.code, look_up)
    except SpecError as error:
        raise SpecError(
            fault.model_copy(
                update={"field": f"evaluation.{'env_kwargs' if fault.field == 'env' else fault.field}"}
            )
            for fault in error.faults
        ) from None
    if difference := _difference(other, complete, env, kwargs):
        raise SpecError.at("evaluation.env_kwargs", asked, f"the policy would not fit: {difference}")
    return {name: complete[name] for name in asked}


def settings(values: Values, env: EnvInfo) -> Values:
    """`action_mask` stays null where none was found, so that the job speaks up if one appears later."""
    masked = values["action_mask"]
    if masked is None and (env.action_mask or not _may_have_mask(env)):
        masked = env.action_mask and env.is_own
    return {
        "action_mask": masked,
        "ignored_observations": sorted({*values["ignored_observations"], *env.unreadable}),
    }


def _may_have_mask(env: EnvInfo) -> bool:
    return env.is_own and not (env.is_continuous or env.compiled)


def records_metrics(asked: bool | None, metric: str | None, env: EnvInfo) -> bool:
    return env.is_own or bool(metric) if asked is None else asked


def faults(spec: Spec, env: EnvInfo) -> Iterator[Fault]:
    settings, evaluation = spec.hyperparameters, spec.evaluation
    if settings.action_mask and not (env.action_mask or _may_have_mask(env)):
        message = f"{env.id} publishes no action mask; leave it out"
        yield Fault(field="hyperparameters.action_mask", value=True, message=message)
    for key in sorted({*settings.ignored_observations} - {*env.observation_keys}):
        message = f"not a key of {env.id}'s observation; {suggest(key, env.observation_keys)}"
        yield Fault(field="hyperparameters.ignored_observations", value=key, message=message)
    if spec.record_metrics and env.compiled and not env.is_own:
        field = "evaluation.metric" if evaluation.metric else "record_metrics"
        yield Fault(field=field, message=f"{env.id} reports no metrics; leave it out")
    if evaluation.metric and not spec.record_metrics:
        yield Fault(field="record_metrics", value=False, message="evaluation.metric needs it; leave it out")
    if evaluation.direction == "minimize" and not evaluation.metric:
        message = "needs evaluation.metric, since training always maximises the return"
        yield Fault(field="evaluation.direction", value="minimize", message=message)


def inherited_limit(parent: Spec, env: EnvInfo, kwargs: Values, look_up: LookUp) -> int | None:
    """None if it was the environment's own, which may depend on the arguments and the code."""
    limit, changed = (
        parent.hyperparameters.max_episode_steps,
        (kwargs, env.code) != (parent.env_kwargs, parent.code),
    )
    with suppress(SpecError):
        if changed and limit == defaults.time_limit(look_up(parent.env, parent.env_kwargs, parent.code)):
            return None
    return limit


def misfits(spec: Spec, env: EnvInfo, parent: Spec, look_up: LookUp) -> Iterator[Fault]:
    """What can be told at once. The job itself compares the spaces in full."""
    same = (spec.env, spec.code) == (parent.env, parent.code)
    if same or set(spec.hyperparameters.ignored_observations) - set(env.unreadable):
        return
    with suppress(SpecError):  # its environment may be gone
        theirs = look_up(parent.env, parent.env_kwargs, parent.code)
        if difference := _difference(env, spec.env_kwargs, theirs, parent.env_kwargs):
            yield Fault(field="env", value=spec.env, message=f"from_job's policy would not fit: {difference}")


def _difference(new: EnvInfo, new_kwargs: Values, old: EnvInfo, old_kwargs: Values) -> str | None:
    if new.action_space != old.action_space:
        return f"its actions are {old.action_space}, and these would be {new.action_space}"
    known = _is_exact(new, new_kwargs) and _is_exact(old, old_kwargs)
    if known and new.observation_size != old.observation_size:
        return f"its observations are {old.observation_space}, and these would be {new.observation_space}"
    return None


def _is_exact(env: EnvInfo, kwargs: Values) -> bool:
    """Gymnasium's environments are listed only as they are by default."""
    return env.is_own or all(env.kwargs.get(name) == value for name, value in kwargs.items())
