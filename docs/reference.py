"""Prints `docs/spec.md`, from the spec and its defaults."""

import json
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel

from reinforced.environments.catalogue import shipped
from reinforced.spec import Evaluation, Hyperparameters, Spec, Stop, defaults
from reinforced.spec.resolve import resolve


def listed(settings: dict[str, Any]) -> str:
    return ", ".join(f"`{name}` {json.dumps(value)}" for name, value in settings.items())


INTRODUCTION = f"""\
<!-- Written by `make format` from shared/reinforced/spec/. -->

# The job spec

Only `env` is required, and an unknown field is an error. `reinforced train ENV --dry-run` shows what a
request would run. [The algorithm](algorithm.md) has the formulas.

A value comes from the first of these that has it:

1. the request;
2. the named [preset](#presets), or else the job named by `from_job`, or else the environment's
   [tuned defaults](#tuned-defaults);
3. the general defaults in the tables below.

A job's `request` holds what was asked and its `spec` what ran. Posting that spec again repeats the run.

## What follows from a request

Every requested field takes effect, or the request is refused. Only a default may be repeated to no effect.
What you leave out adapts to what you set:

| you set | and so |
|---|---|
| a field that another needs, such as `gae_lambda` | the other follows: here `baseline` becomes `value` |
| a field that makes others useless, such as `baseline: mean` | those become null |
| `learning_rate`, `max_grad_norm` or `update: per_step` | `optimizer` becomes `adam`, if it was `natural` |
| `baseline: none` | `normalize_advantages` is off, since it would subtract a mean |
| no critic, or `episode` returns | a batch is one whole episode from each environment |
| more `num_envs` | the batch grows, so that each environment still takes 32 steps in it |
| more steps, or more episodes, in a batch | the budget grows in proportion |
| hidden layers in place of a table | that network's learning rate is the general one |
| anything in `stop` | there is no default target. The budget stays, unless you set steps or episodes |
| `from_job` | `env`, `env_kwargs` and the rest come from that job, and yours are merged in |
| `from_job` and another `env` | arguments, time limit, mask, targets and metric are not inherited |

The general budget is {defaults.GENERAL_MAX_STEPS:,} steps, and the general target is the environment's reward
threshold. A field that is empty or null counts as left out, except that a null `max_grad_norm` means no
clipping, and a null `target_return` no target. A number or a boolean may be in quotes.

Where the observation is `Discrete`, the policy and the critic are tables, and the general defaults are:
{listed(defaults.general(shipped()["Taxi-v4"])["hyperparameters"])}."""


OF_THE_TASK = "max_episode_steps", "action_mask", "ignored_observations"


def code(value: Any) -> str:
    return f"`{json.dumps(value)}`"


def accepted(schema: dict[str, Any]) -> str:
    if "anyOf" in schema:
        return accepted(schema["anyOf"][0])
    if "enum" in schema:
        return ", ".join(f"`{value}`" for value in schema["enum"])
    if schema["type"] == "array":
        return f"up to {schema['maxItems']} of: {accepted(schema['items'])}"
    if "maximum" not in schema:
        return str(schema["type"])
    low = f"over {schema['exclusiveMinimum']}, up" if "exclusiveMinimum" in schema else schema["minimum"]
    return f"{low} to {int(schema['maximum']):,}"


def fields(title: str, model: type[BaseModel]) -> Iterator[str]:
    yield from (f"\n## {title}\n", "| field | values | default | meaning |", "|---|---|---|---|")
    for name, schema in model.model_json_schema()["properties"].items():
        if "$ref" not in schema:
            default = code(schema["default"]) if "default" in schema else "required"
            yield f"| `{name}` | {accepted(schema)} | {default} | {' '.join(schema['description'].split())} |"


def presets() -> Iterator[str]:
    yield "\n## Presets\n\nEach keeps the last policy and ranks by sampling.\n"
    specs = {name: resolve({"env": "Pendulum-v1", "preset": name}) for name in defaults.presets()}
    yield from (f"- `{name}`: {preset['description']}" for name, preset in defaults.presets().items())
    yield from ("\n| | " + " | ".join(f"`{name}`" for name in specs) + " |", "|---" * (len(specs) + 1) + "|")
    settings = [dict(spec.hyperparameters) | dict(spec.stop) for spec in specs.values()]
    for name in settings[0]:
        if name not in OF_THE_TASK and any(each[name] is not None for each in settings):
            yield f"| `{name}` | " + " | ".join(code(each[name]) for each in settings) + " |"
    critic = {k: v for k, v in defaults.of_every_preset().items() if k.startswith(("value_", "gae_"))}
    yield f"\nA critic that you add to a preset has {listed(critic)}."


def tuned() -> Iterator[str]:
    yield from (
        "\n## Tuned defaults\n",
        "| environment | steps | target | other than general |",
        "|---|---|---|---|",
    )
    rows: dict[str, list[str]] = {}
    for env in shipped().values():
        if (own := defaults.tuned(env)) != (general := defaults.general(env)):
            usual = general["hyperparameters"]
            changes = {
                name: value for name, value in own["hyperparameters"].items() if value != usual.get(name)
            }
            changes |= {f"evaluation.{name}": value for name, value in own.get("evaluation", {}).items()}
            steps, target = own["stop"]["max_steps"], own["stop"].get("target_return", "none")
            rows.setdefault(f"{steps:,} | {target} | {listed(changes)}", []).append(env.id)
    yield from (f"| {', '.join(ids)} | {cells} |" for cells, ids in rows.items())


def page() -> str:
    sections = {
        "The job": Spec,
        "`hyperparameters`": Hyperparameters,
        "`stop`": Stop,
        "`evaluation`": Evaluation,
    }
    tables = [line for title, model in sections.items() for line in fields(title, model)]
    return "\n".join([INTRODUCTION, *tables, *presets(), *tuned()])


if __name__ == "__main__":
    print(page())
