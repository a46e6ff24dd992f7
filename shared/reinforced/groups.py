"""A sweep's groups: what each one asks for, and all that sets it apart from the others."""

from collections.abc import Sequence
from typing import Any

from pydantic import JsonValue

from reinforced.resources import SweepSetting
from reinforced.spec import Spec

Setting = dict[str, JsonValue]
Group = tuple[Setting, Spec]


def overlay(base: dict[str, Any], setting: Setting) -> dict[str, Any]:
    """The request that `base` becomes with the values at some dotted paths replaced."""
    request = dict(base)
    for key, value in setting.items():
        section, _, name = key.partition(".")
        request[section] = request.get(section, {}) | {name: value} if name else value
    return request


def describe(groups: Sequence[Group]) -> list[SweepSetting]:
    """Each group's setting, with the values that differ between groups although the grid leaves them out."""
    named = set.intersection(*(set(_by_path(setting)) for setting, _ in groups))
    specs = [_by_path(spec.model_dump(exclude={"seed"})) for _, spec in groups]
    first = specs[0]
    implied = {path for spec in specs for path in spec | first if spec.get(path) != first.get(path)} - named
    return [
        SweepSetting(settings=setting, implied={path: spec[path] for path in spec if path in implied})
        for (setting, _), spec in zip(groups, specs, strict=True)
    ]


def _by_path(fields: dict[str, Any]) -> Setting:
    """With each section's fields under their dotted paths."""
    paths: Setting = {}
    for key, value in fields.items():
        is_section = isinstance(value, dict) and "." not in key
        paths |= {f"{key}.{name}": part for name, part in value.items()} if is_section else {key: value}
    return paths
