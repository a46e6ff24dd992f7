"""What is known of an environment without importing it, and the checks that a request must pass."""

import math
from collections.abc import Iterator, Mapping
from functools import cache
from importlib.resources import files
from typing import Any

from pydantic import BaseModel, ConfigDict, JsonValue, TypeAdapter

from reinforced import limits
from reinforced.faults import Fault, SpecError, suggest


class EnvInfo(BaseModel):
    """An environment that can be asked for."""

    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)

    id: str
    observation_space: str
    action_space: str
    observation_size: int
    """Length of the flattened observation."""
    output_size: int
    """Outputs of the policy network."""
    max_episode_steps: int | None
    reward_threshold: float | None
    kwargs: dict[str, JsonValue]
    """The allowed `env_kwargs`, with their defaults."""
    action_mask: bool
    """Whether it publishes `info["action_mask"]`."""
    compiled: bool
    """Whether its rollouts run as compiled code."""
    extra: str | None = None
    """The extra of this package that installs it."""


Catalogue = Mapping[str, EnvInfo]

# Arguments whose default does not show what else they accept.
_CHOICES = {"map_name": ("4x4", "8x8")}


@cache
def shipped() -> Catalogue:
    """Gymnasium's own environments, as `python -m reinforced.agent.survey` lists them."""
    listing = files("reinforced").joinpath("envs.json").read_bytes()
    return {env.id: env for env in TypeAdapter(list[EnvInfo]).validate_json(listing)}


def find(env_id: str, catalogue: Catalogue) -> EnvInfo:
    """Look an id up, in any letter case. Nothing is imported."""
    if env_id in catalogue:
        return catalogue[env_id]
    wanted = env_id.strip().lower()
    matches = [env for env in catalogue.values() if env.id.lower() == wanted]
    if len(matches) == 1:
        return matches[0]
    raise SpecError.at("env", env_id, _why_unknown(wanted, catalogue))


def _why_unknown(wanted: str, catalogue: Catalogue) -> str:
    if ":" in wanted:
        return (
            "an id of the form module:Env would import code; "
            "name the module in REINFORCED_ENV_MODULES on the workers and ask for the plain id"
        )
    for env in shipped().values():
        if env.id.lower() == wanted and env.extra:
            return f"no worker has {env.id}; install the extra reinforced[{env.extra}] on one"
    known = {**shipped(), **catalogue}
    if versions := [other for other in known if _family(other) == _family(wanted)]:
        latest = max(versions, key=lambda other: (len(other), other))
        return f"this version is retired or unknown; use {latest}"
    return f"unknown environment; {suggest(wanted, known)}"


def _family(env_id: str) -> str:
    name, _, version = env_id.lower().rpartition("-v")
    return name if version.isdigit() else env_id.lower()


def kwarg_faults(kwargs: Mapping[str, Any], env: EnvInfo) -> Iterator[Fault]:
    for name, value in kwargs.items():
        if is_path(name, value):
            message = "paths are not allowed; register an environment with this path on the workers"
        elif name == "max_episode_steps" and name not in env.kwargs:
            message = "set hyperparameters.max_episode_steps instead"
        elif name not in env.kwargs:
            message = f"not an allowed argument of {env.id}; {suggest(name, env.kwargs)}"
        elif env.id in shipped() and name in _CHOICES and value not in _CHOICES[name]:
            message = f"should be one of {', '.join(_CHOICES[name])}"
        elif not _is_like(value, env.kwargs[name]):
            message = f"should be finite, small and of the same kind as its default, {env.kwargs[name]!r}"
        else:
            continue
        yield Fault(field=f"env_kwargs.{name}", value=value, message=message)


def is_path(name: str, value: Any) -> bool:
    """Whether an argument names a file, going by its name or by any text in it."""
    if isinstance(value, dict):
        return any(is_path(*item) for item in value.items())
    if isinstance(value, list):
        return any(is_path(name, item) for item in value)
    if not isinstance(value, str):
        return value is None and _names_a_path(name)
    suffix = value.rpartition(".")[2] if "." in value else ""
    return _names_a_path(name) or suffix[:1].isalpha() or value.startswith(("~", "..")) or _has_slash(value)


def _names_a_path(name: str) -> bool:
    return name.lower().endswith(
        ("path", "paths", "file", "files", "filename", "dir", "directory", "folder", "url")
    )


def _has_slash(text: str) -> bool:
    return "/" in text or "\\" in text


def _is_like(value: Any, default: Any) -> bool:
    match value:
        case None:
            return default is None
        case bool():
            return default is None or isinstance(default, bool)
        case int() | float():
            return type(default) in (int, float, type(None)) and abs(value) < math.inf
        case str():
            return isinstance(default, str | None) and len(value) <= limits.MAX_TEXT and value.isprintable()
        case list() if isinstance(default, list | None) and len(value) <= limits.MAX_KWARG_ITEMS:
            return all(_is_like(item, default[0] if default else None) for item in value)
        case dict() if isinstance(default, dict):
            return all(key in default and _is_like(item, default[key]) for key, item in value.items())
    return False
