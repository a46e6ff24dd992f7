"""Prints `docs/spec.md`, from the spec and its defaults."""

import json
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel

from reinforced.environments.catalogue import shipped
from reinforced.spec import Evaluation, Hyperparameters, Spec, Stop, defaults
from reinforced.spec.resolve import resolve

INTRODUCTION = f"""\
<!-- Written by `make format` from shared/reinforced/spec/. -->

# The job spec

Only `env` is required, and an unknown field is an error. [The algorithm](algorithm.md) has the formulas.

A value comes from the first of these that has it:

1. the request;
2. the named [preset](#presets), or else the job named by `from_job`, or else the environment's
   [tuned defaults](#tuned-defaults);
3. the general defaults in the tables below.

Only requested values can contradict each other. An inherited one gives way: it becomes null where it no
longer applies, and the batch is adjusted to fit a requested `num_envs`. With no critic, or with `episode`
returns, an inherited `steps_per_update` becomes one whole episode for each environment. Where a field can be
null, that asks for its default, except in `max_grad_norm`. A job's `spec` shows the outcome, and posting it
again repeats the run.

A `stop` replaces the default one, but keeps its budget if it names neither steps nor episodes. The general
one is {defaults.GENERAL_MAX_STEPS:,} steps, with the environment's reward threshold as its target."""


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
            yield f"| `{name}` | {accepted(schema)} | {default} | {schema['description']} |"


def presets() -> Iterator[str]:
    yield "\n## Presets\n\nEach keeps the last policy and ranks by sampling.\n"
    specs = {name: resolve({"env": "CartPole-v1", "preset": name}) for name in defaults.presets()}
    yield from (f"- `{name}`: {preset['description']}" for name, preset in defaults.presets().items())
    yield from ("\n| | " + " | ".join(f"`{name}`" for name in specs) + " |", "|---" * (len(specs) + 1) + "|")
    settings = [dict(spec.hyperparameters) | dict(spec.stop) for spec in specs.values()]
    for name in settings[0]:
        if name != "max_episode_steps" and any(each[name] is not None for each in settings):
            yield f"| `{name}` | " + " | ".join(code(each[name]) for each in settings) + " |"


def tuned() -> Iterator[str]:
    yield from (
        "\n## Tuned defaults\n",
        "| environment | steps | target | other than general |",
        "|---|---|---|---|",
    )
    for env in shipped().values():
        if (own := defaults.tuned(env)) != defaults.general(env):
            changes = ", ".join(
                f"`{name}` {json.dumps(value)}" for name, value in own.get("hyperparameters", {}).items()
            )
            steps, target = own["stop"]["max_steps"], own["stop"].get("target_return", "none")
            yield f"| {env.id} | {steps:,} | {target} | {changes} |"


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
