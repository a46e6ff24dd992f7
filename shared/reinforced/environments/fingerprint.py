"""What an environment holds, in a form that can be compared. State shows here before it shows in a step."""

import sys
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from types import ModuleType
from typing import Any

import gymnasium
import numpy as np

from reinforced.environments.factory import Env, wrappers

_DEPTH = 4
_ITEMS = 200  # of a container
_NUMBERS = 10_000  # of an array
_LEAVES = 20_000
_SKIPPED = ModuleType, type, gymnasium.Env, gymnasium.Space, gymnasium.envs.registration.EnvSpec


def of_instance(env: Env) -> list[Any]:
    """Its own attributes and its wrappers', apart from the seed that Gymnasium notes."""
    layers = [*wrappers(env), env.unwrapped]
    return _flat(
        [{key: value for key, value in vars(each).items() if key != "_np_random_seed"} for each in layers]
    )


def of_classes(env: Env) -> list[Any]:
    """What its instances have in common: the attributes of its classes, and the globals of their modules."""
    kinds = [kind for layer in (*wrappers(env), env.unwrapped) for kind in type(layer).__mro__]
    kinds = [
        kind for kind in kinds if kind.__module__.partition(".")[0] not in ("gymnasium", "builtins", "typing")
    ]
    modules = dict.fromkeys(sys.modules.get(kind.__module__) for kind in kinds)
    spaces = [vars(each) for each in (*kinds, *filter(None, modules))]
    return _flat([{key: value for key, value in each.items() if key[:2] != "__"} for each in spaces])


def _flat(namespaces: list[dict[str, Any]]) -> list[Any]:
    return list(islice((leaf for each in namespaces for leaf in _leaves(each, _DEPTH)), _LEAVES))


def _leaves(value: Any, depth: int) -> Iterator[Any]:
    if isinstance(value, int | float | str | np.generic | None):
        yield repr(value)
    elif isinstance(value, np.ndarray):
        yield None if value.dtype.hasobject else value.flat[:_NUMBERS].tobytes()
    elif isinstance(value, dict | list | tuple | set | deque):
        yield len(value)
        for item in list(
            islice(value.values() if isinstance(value, dict) else value, _ITEMS if depth else 0)
        ):
            yield from _leaves(item, depth - 1)
    elif depth:
        with suppress(Exception):  # a C library's objects may raise at the mildest question
            yield from _leaves(vars(value), depth - 1) if _holds_state(value) else ()


def _holds_state(value: Any) -> bool:
    """Not a function, a space or one of Python's own objects, such as a logger."""
    is_pythons = type(value).__module__.partition(".")[0] in sys.stdlib_module_names - {"types", "__main__"}
    return hasattr(value, "__dict__") and not (is_pythons or callable(value) or isinstance(value, _SKIPPED))
