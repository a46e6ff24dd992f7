"""A request's `env_kwargs`: what they leave out, and the checks that they must pass."""

import json
import math
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from reinforced.environments.catalogue import EnvInfo, is_bundled
from reinforced.spec import limits
from reinforced.spec.documents import merged, unquoted
from reinforced.spec.validation import Fault, refuse, suggest

# Arguments of Gymnasium's environments that accept less than their default suggests.
_CHANCE = (lambda value: 0 <= value <= 1, "between 0 and 1")
_NARROWER: dict[str, tuple[Callable[[Any], bool], str]] = {
    "map_name": (lambda value: value in ("4x4", "8x8"), "4x4 or 8x8"),
    "desc": (
        lambda value: value is None or _is_map(value),
        'equal rows of S, F, H and G, such as ["SF", "HG"]',
    ),
    "reward_schedule": (lambda value: len(value) == 3, "three rewards: goal, hole and ice"),
    "gravity": (lambda value: -12 < value < 0, "above -12 and below 0"),
    "success_rate": _CHANCE,
    "rainy_probability": _CHANCE,
    "fickle_probability": _CHANCE,
}
_PLACE = re.compile(
    r"(paths?|(?<!pro)files?|filename|dir|directory|folder|ur[li]"
    r"|(^|_)(host|hostname|address|command|cmd|executable|binary))$",
    re.IGNORECASE,
)
_OUTSIDE = re.compile(r"^\s*([/\\~]|[a-z]:[/\\]|[a-z][a-z0-9+]*://)|(^|[/\\])\.\.([/\\]|$)", re.IGNORECASE)
_NO_PATHS = "paths are not allowed, nor hosts; send the environment with --code, or register it with this one"
_ONLY_INSIDE = "leads outside the code; put the file beside the code, and give its path from there"


def as_configured(env: EnvInfo, kwargs: Mapping[str, Any]) -> EnvInfo:
    """Allow for the valid arguments of Gymnasium's environments that make a job much dearer."""
    if not env.is_own and (rows := kwargs.get("desc")):
        return env.model_copy(update={"observation_size": len(rows) * len(rows[0])})
    if not env.is_own and kwargs.get("fickle_passenger"):
        return env.model_copy(update={"compiled": False})
    return env


def completed(kwargs: dict[str, Any], env: EnvInfo) -> dict[str, Any]:
    """With the values that the environment was registered with, so that a spec records all that was used."""
    registered = {name: env.kwargs[name] for name in env.registered if _is_like(*[env.kwargs[name]] * 2)}
    kwargs = _as_meant(kwargs, env.kwargs)
    fits = len(registered | kwargs) <= limits.MAX_KWARG_ITEMS
    return dict(merged(registered, kwargs)) if fits else kwargs


def checked(kwargs: dict[str, Any], env: EnvInfo) -> dict[str, Any]:
    """Completed. Raises SpecError."""
    kwargs = completed(kwargs, env)
    refuse(faults(kwargs, env))
    return kwargs


def _as_meant(value: Any, default: Any) -> Any:
    """Text where the default is a number or a boolean has only been put in quotes."""
    if isinstance(value, dict) and isinstance(default, dict):
        return {key: _as_meant(item, default.get(key)) for key, item in value.items()}
    if isinstance(value, list) and isinstance(default, list) and default:
        return [_as_meant(item, default[0]) for item in value]
    return unquoted(value) if isinstance(default, int | float) else value


def faults(kwargs: Mapping[str, Any], env: EnvInfo) -> Iterator[Fault]:
    for name, value in kwargs.items():
        if is_out_of_bounds(env.id, name, value):
            message = _ONLY_INSIDE if is_bundled(env.id) else _NO_PATHS
        elif name == "max_episode_steps" and name not in env.kwargs:
            message = "set hyperparameters.max_episode_steps instead"
        elif name not in env.kwargs:
            message = f"not an allowed argument of {env.id} (none that holds a path or an object is); "
            message += suggest(name, env.kwargs)
        elif not _is_like(value, env.kwargs[name]):
            message = f"should be finite, small and of the same kind as its default, {env.kwargs[name]!r}"
        elif not env.is_own and name in _NARROWER and not _NARROWER[name][0](value):
            message = f"should be {_NARROWER[name][1]}"
        else:
            continue
        yield Fault(field=f"env_kwargs.{name}", value=value, message=message)


def as_json(value: Any) -> Any:
    """JSON has no infinity, so the largest float32 stands for it."""
    return json.loads(json.dumps(value), parse_constant=lambda name: math.copysign(3.4e38, float(name)))


def is_out_of_bounds(env_id: str, name: str, value: Any) -> bool:
    """An argument may name a file in its environment's bundle, and no other."""
    return _leads_outside(value) if is_bundled(env_id) else is_path(name, value)


def _leads_outside(value: Any) -> bool:
    if isinstance(value, dict | list):
        return any(map(_leads_outside, [*value, *value.values()] if isinstance(value, dict) else value))
    return isinstance(value, str) and bool(_OUTSIDE.search(value))


def is_path(name: str, value: Any) -> bool:
    """Whether an argument names a file, a host or a program, going by its name or by any text in it."""
    if isinstance(value, dict):
        return any(is_path(*item) for item in value.items())
    if isinstance(value, list):
        return any(is_path(name, item) for item in value)
    if not isinstance(value, str):
        return value is None and _names_a_path(name)
    suffix = value.rpartition(".")[2] if "." in value else ""
    return (
        _names_a_path(name)
        or (len(suffix) > 1 and suffix[0].isalpha())
        or value.startswith(("~", ".."))
        or _has_slash(value)
    )


def _names_a_path(name: str) -> bool:
    return bool(_PLACE.search(name))


def _has_slash(text: str) -> bool:
    return "/" in text or "\\" in text


def _is_like(value: Any, default: Any) -> bool:
    match value:
        case None:
            return default is None
        case bool():
            return default is None or isinstance(default, bool)
        case int() | float():
            return type(default) in (int, float, type(None)) and abs(value) < 1e300
        case str():
            return isinstance(default, str | None) and len(value) <= limits.MAX_TEXT and value.isprintable()
        case list() if isinstance(default, list | None) and len(value) <= limits.MAX_KWARG_ITEMS:
            return all(_is_like(item, default[0] if default else None) for item in value)
        case dict() if isinstance(default, dict) and default:
            return all(key in default and _is_like(item, default[key]) for key, item in value.items())
        case dict() if default in (None, {}) and len(value) <= limits.MAX_KWARG_ITEMS:
            return all(_is_like(key, None) and _is_like(item, None) for key, item in value.items())
    return False


def _is_map(rows: Any) -> bool:
    if not isinstance(rows, list) or not all(isinstance(row, str) for row in rows):
        return False
    cells = set("".join(rows))
    return "S" in cells <= set("SFHG") and all(
        len(row) == len(rows[0]) <= limits.MAX_KWARG_ITEMS for row in rows
    )
