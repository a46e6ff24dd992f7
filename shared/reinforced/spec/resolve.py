"""From a request to the one complete spec that repeats the run.

Precedence: the request, then the named preset, the job it continues or the environment's tuned defaults,
then the general defaults. An inherited value gives way to a requested one; two requested ones can clash.
"""

import secrets
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from reinforced.environments import arguments
from reinforced.environments.catalogue import EnvInfo, LookUp, listed_in, shipped
from reinforced.spec import Evaluation, Hyperparameters, Spec, batches, defaults, environment, limits
from reinforced.spec.validation import Fault, SpecError, parse, refuse

Values = dict[str, Any]

_GENERAL = Hyperparameters().model_dump()
_LAMBDAS = ("gae_lambda", "final_gae_lambda")
_CRITIC = (*_LAMBDAS, "value_learning_rate", "value_hidden_sizes", "value_steps")
_POLICY_SHAPE = ("hidden_sizes", "activation", "normalize_observations", "ignored_observations")
# What a job does not inherit from a parent that trained on another environment.
_OF_ITS_ENV: dict[str, Any] = {
    "record_metrics": True,
    "hyperparameters": {"max_episode_steps", "action_mask"},
    "stop": {"target_return", "target_score"},
    "evaluation": {"env_kwargs", "metric", "direction"},
}
_EVALUATIONS = 20  # in a budget, when a target score needs them


def resolve(request: Spec | Values, look_up: LookUp | None = None, parent: Spec | None = None) -> Spec:
    """Fill in every default and the seed, or raise SpecError. `parent` is the spec of `from_job`."""
    if not isinstance(request, Spec):
        request = parse(Spec, request)
    look_up = look_up or listed_in(shipped())
    env, env_kwargs = environment.chosen(request, parent, look_up)
    asked = request.model_dump(exclude_unset=True)
    wanted = asked.get("hyperparameters", {})
    base = _base(request, env, parent)
    inherited = _GENERAL | base.get("hyperparameters", {})
    if parent:
        inherited |= {
            "initial_std": None,
            "ignored_observations": parent.hyperparameters.ignored_observations,
        }
    if parent and inherited["max_episode_steps"]:
        inherited["max_episode_steps"] = environment.inherited_limit(parent, env, env_kwargs, look_up)
    if request.preset:
        # Naming a preset asks for its algorithm, so a setting that it has no use for is a contradiction.
        wanted = {name: inherited[name] for name in ("baseline", "returns", "update")} | wanted
    # Null asks for the default, except where it is a setting of its own.
    wanted = {name: value for name, value in wanted.items() if value is not None or name == "max_grad_norm"}
    refuse(_contradictions(wanted))

    settings = _hyperparameters(wanted, inherited, env)
    budget = batches.budget(base["stop"], inherited, settings)
    if env.is_own and not (parent or env.max_episode_steps or "max_episode_steps" in wanted):
        budget = batches.bounded(budget)
    stop = _stop(asked.get("stop", {}), base["stop"], budget)
    evaluation = _evaluation(asked.get("evaluation", {}), base.get("evaluation", {}), stop)
    evaluation["env_kwargs"] = environment.held_out(evaluation["env_kwargs"], env, env_kwargs, look_up)
    recorded = asked.get("record_metrics", base.get("record_metrics") or None)
    spec = Spec.model_validate(
        {"keep": base.get("keep", request.keep)}
        | asked
        | {
            "env": env.id,
            "code": env.code,
            "env_kwargs": env_kwargs,
            "record_metrics": environment.records_metrics(recorded, evaluation["metric"], env),
            "seed": secrets.randbelow(limits.MAX_SEED + 1) if request.seed is None else request.seed,
            "hyperparameters": settings,
            "stop": stop,
            "evaluation": evaluation,
        }
    )
    configured = arguments.as_configured(env, spec.env_kwargs)
    refuse(_without_effect(wanted, inherited, spec, env))
    refuse([*environment.faults(spec, configured), *_excesses(spec.hyperparameters, configured)])
    if parent:
        refuse([*environment.misfits(spec, env, parent, look_up), *_mismatches(spec, parent)])
    elif spec.evaluate_only:
        raise SpecError.at("evaluate_only", True, "needs a policy to score; name its job in from_job")
    return spec


def _base(request: Spec, env: EnvInfo, parent: Spec | None) -> Values:
    """What the request is laid over."""
    if request.preset:
        return defaults.presets()[request.preset]
    if parent:
        inherited = {"hyperparameters", "stop", "keep", "evaluation", "record_metrics"}
        base = parent.model_dump(include=inherited, exclude=None if env.id == parent.env else _OF_ITS_ENV)
        if (
            "metric" in request.evaluation.model_fields_set
            and request.evaluation.metric != parent.evaluation.metric
        ):
            base["stop"]["target_score"], base["evaluation"]["direction"] = None, "maximize"
        return base
    base = defaults.tuned(env)
    for layers, rate in ("hidden_sizes", "learning_rate"), ("value_hidden_sizes", "value_learning_rate"):
        asks_for_layers = layers in request.hyperparameters.model_fields_set
        if env.is_tabular and asks_for_layers and getattr(request.hyperparameters, layers):
            del base["hyperparameters"][rate]  # a table's rate would wreck a network
    return base


def _fault(name: str, value: Any, message: str) -> Fault:
    return Fault(field=f"hyperparameters.{name}", value=value, message=message)


def _contradictions(wanted: Values) -> Iterator[Fault]:
    episodes, steps, num_envs = map(wanted.get, ("episodes_per_update", "steps_per_update", "num_envs"))
    if episodes and steps:
        yield _fault("steps_per_update", steps, "excludes episodes_per_update; leave one of them out")
    if episodes and num_envs and num_envs > episodes:
        yield _fault("num_envs", num_envs, f"exceeds episodes_per_update; use at most {episodes}")
    if steps and num_envs and steps % num_envs:
        fix = batches.round_up(steps, num_envs)
        yield _fault("steps_per_update", steps, f"should be a multiple of num_envs, such as {fix}")
    if wanted.get("baseline", "value") != "value":
        for name in filter(wanted.__contains__, _CRITIC):
            message = f"needs a critic, but the baseline is {wanted['baseline']}; set baseline to value"
            yield _fault(name, wanted[name], message)
    for name in _LAMBDAS:
        if wanted.get("returns") == "episode" and wanted.get(name, 1) != 1:
            yield _fault(name, wanted[name], "needs returns to go; use 1, or change returns")
    if wanted.get("update") == "per_step" and "loss_average" in wanted:
        yield _fault("loss_average", wanted["loss_average"], "per_step updates average nothing; leave it out")
    if wanted.get("optimizer", "natural") != "natural" and "max_kl" in wanted:
        message = f"is for the natural optimizer, not {wanted['optimizer']}; use learning_rate"
        yield _fault("max_kl", wanted["max_kl"], message)
    elif wanted.get("optimizer") == "natural" or "max_kl" in wanted:
        for name in _first_order(wanted):
            message = (
                "the natural optimizer takes one step a batch, sized by max_kl; use adam, or leave it out"
            )
            yield _fault(name, wanted[name], message)


def _first_order(wanted: Values) -> list[str]:
    """The requested settings that the natural optimiser has no use for."""
    sizing = [name for name in ("learning_rate", "max_grad_norm") if wanted.get(name)]
    return [*sizing, "update"] if wanted.get("update") == "per_step" else sizing


def _optimizer(wanted: Values, values: Values) -> Values:
    name = "natural" if "max_kl" in wanted else values["optimizer"]
    if name == "natural" and not _first_order(wanted):
        unused = {"learning_rate": None, "max_grad_norm": None, "update": "batch"}
        return {"optimizer": name, "max_kl": values["max_kl"] or _GENERAL["max_kl"]} | unused
    rate = values["learning_rate"] or _GENERAL["learning_rate"]
    return {"optimizer": "adam" if name == "natural" else name, "max_kl": None, "learning_rate": rate}


def _hyperparameters(wanted: Values, inherited: Values, env: EnvInfo) -> Values:
    values = inherited | wanted
    values |= _optimizer(wanted, values)
    if any(name in wanted for name in _CRITIC):
        values["baseline"] = "value"
    if any(wanted.get(name, 1) != 1 for name in _LAMBDAS) and values["returns"] == "episode":
        values["returns"] = "to_go"
    if "gae_lambda" in wanted:
        values["final_gae_lambda"] = wanted.get("final_gae_lambda")
    if "loss_average" in wanted:
        values["update"] = "batch"
    if wanted.get("baseline") == "none" and inherited["baseline"] != "none":
        # Normalising subtracts the batch's mean, which is a baseline.
        values["normalize_advantages"] = wanted.get("normalize_advantages", False)
    if not env.is_continuous:
        values["initial_std"] = None
    for name in _CRITIC:
        setting = _GENERAL[name] if values[name] is None else values[name]
        values[name] = setting if values["baseline"] == "value" else None
    if values["returns"] == "episode" and values["baseline"] == "value":
        values |= {"gae_lambda": 1.0, "final_gae_lambda": None}
    values["loss_average"] = (values["loss_average"] or "steps") if values["update"] == "batch" else None
    values |= batches.fitted(wanted, inherited, values) | environment.settings(values, env)
    cap = defaults.time_limit(env)
    if values["episodes_per_update"] and not env.max_episode_steps:
        fitting = limits.MAX_BATCH_BYTES // (batches.bytes_per_step(env) * values["episodes_per_update"])
        cap = min(cap, max(fitting, defaults.STEPS_PER_EPISODE))
    return values | {"max_episode_steps": values["max_episode_steps"] or cap}


def _stop(asked: Values, default: Values, budget: Values) -> Values:
    asked = {name: value for name, value in asked.items() if value is not None or "target" in name}
    if asked.get("max_steps") or asked.get("max_episodes"):
        return asked
    return (asked or default) | budget


def _evaluation(asked: Values, inherited: Values, stop: Values) -> Values:
    values: Values = Evaluation().model_dump() | inherited | asked
    if stop.get("target_score") is not None and not values["every_steps"]:
        values["every_steps"] = max(1, (stop.get("max_steps") or defaults.GENERAL_MAX_STEPS) // _EVALUATIONS)
    return values


def _without_effect(wanted: Values, inherited: Values, spec: Spec, env: EnvInfo) -> Iterator[Fault]:
    """A default may be repeated, as specs saved from 0.1.0 do with the presets'. Any other is a mistake."""
    settings = spec.hyperparameters
    useless = {
        "initial_std": not env.is_continuous and f"{env.id} has discrete actions",
        "activation": not (settings.hidden_sizes or settings.value_hidden_sizes) and "no layer is hidden",
    }
    usual = [inherited, _GENERAL, defaults.of_every_preset()]
    for name, reason in useless.items():
        if reason and wanted.get(name) not in (None, *(each.get(name) for each in usual)):
            yield _fault(name, wanted[name], f"would have no effect, since {reason}; leave it out")


def _excesses(settings: Hyperparameters, env: EnvInfo) -> Iterator[Fault]:
    if not env.compiled and settings.num_envs > limits.MAX_GYMNASIUM_ENVS:
        message = f"{env.id} is not compiled, so the limit is {limits.MAX_GYMNASIUM_ENVS}"
        yield _fault("num_envs", settings.num_envs, message)
    for name in ("hidden_sizes", "value_hidden_sizes"):
        widths = [env.observation_size, *(getattr(settings, name) or []), env.output_size]
        if (count := sum((a + 1) * b for a, b in pairwise(widths))) > limits.MAX_PARAMETERS:
            message = f"makes {count:,} parameters, over the limit of {limits.MAX_PARAMETERS:,}; narrow it"
            yield _fault(name, widths[1:-1], message)
    name = "steps_per_update" if settings.steps_per_update else "episodes_per_update"
    steps = settings.steps_per_update or (settings.episodes_per_update or 0) * (
        settings.max_episode_steps or 0
    )
    size = steps * batches.bytes_per_step(env)
    if size > limits.MAX_BATCH_BYTES:
        message = (
            f"a batch of up to {steps:,} steps needs {size / 2**30:,.1f} GiB, over the limit of "
            f"{limits.MAX_BATCH_BYTES // 2**30} GiB; make the batch or max_episode_steps smaller"
        )
        yield _fault(name, getattr(settings, name), message)


def _mismatches(spec: Spec, parent: Spec) -> Iterator[Fault]:
    for name in _POLICY_SHAPE:
        ours, theirs = getattr(spec.hyperparameters, name), getattr(parent.hyperparameters, name)
        if ours != theirs:
            yield _fault(name, ours, f"from_job's policy has {theirs}; use that")
