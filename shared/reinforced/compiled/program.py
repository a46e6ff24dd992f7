"""What an environment's methods reach: the constants, methods and helpers that are compiled with them."""

import dis
import hashlib
import inspect
import random
import sys
from collections.abc import Iterator
from contextlib import suppress
from types import CodeType, FunctionType, ModuleType
from typing import Any

import gymnasium
import numpy as np

from reinforced.compiled import CompiledEnv
from reinforced.compiled.mistakes import mistake_at
from reinforced.compiled.rng import Array

METHODS = "start", "advance", "observe", "allow", "measure"

_NOT_CONSTANTS = {*dir(gymnasium.Env), "state", "State", "metrics"}
_KNOWN_TO_NUMBA = {*sys.stdlib_module_names, "numpy", "numba"}
_ATTRIBUTES = "LOAD_ATTR", "LOAD_METHOD"
_UNKNOWN = object()


class Program:
    """`digest` changes with anything that would change the compiled code. The constants' values do not."""

    def __init__(self, env: object, entries: tuple[str, ...] = METHODS) -> None:
        self.env, self._hash = env, hashlib.sha256()
        self.constants: dict[str, Array] = {}
        self.literals: dict[str, str | None] = {}
        self.methods: dict[str, FunctionType] = {}
        self.static: set[str] = set()  # those of the methods that take no `self`
        self.helpers: list[FunctionType] = []
        self.jitted: list[Any] = []  # helpers that their author gave to numba
        self._read_codes: set[int] = set()
        for name in entries:
            self._attribute(name)
        self.digest = self._hash.hexdigest()[:20]

    def _attribute(self, name: str) -> None:
        """Any attribute that the code reads may be the environment's, under whatever name it has that."""
        if name in _NOT_CONSTANTS or name in self.methods | self.constants | self.literals:
            return
        declared = inspect.getattr_static(self.env, name, _UNKNOWN)
        if isinstance(declared, staticmethod):
            self.static.add(name)
            declared = getattr(declared.__func__, "py_func", declared.__func__)
        if isinstance(declared, FunctionType) and name not in getattr(self.env, "__dict__", ()):
            self.methods[name] = declared
            self._note(name, name in self.static)
            self._read(declared)
        elif declared is not _UNKNOWN and isinstance(self.env, CompiledEnv):
            if isinstance(value := getattr(self.env, name), str | None):
                self.literals[name] = value
                self._note(name, value)
            elif (array := _as_array(value)) is not None:
                self.constants[name] = array
                self._note(name, array.dtype, array.ndim)

    def _read(self, function: FunctionType) -> None:
        if id(function) in self._read_codes:
            return
        self._read_codes.add(id(function))
        for default in *(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values():
            self._value(default)
        scope = dict(function.__globals__)
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # it is empty
                scope[name] = cell.cell_contents
        for code in _codes(function.__code__):
            self._note(
                code.co_code, code.co_names, code.co_varnames, code.co_argcount, code.co_exceptiontable
            )
            self._note([_ordered(each) for each in code.co_consts if not isinstance(each, CodeType)])
            self._read_names(code, scope)

    def _read_names(self, code: CodeType, scope: dict[str, Any]) -> None:
        named = _UNKNOWN  # what the instructions so far spell, such as `np.random`
        for step in dis.get_instructions(code):
            if step.opname in ("LOAD_GLOBAL", "LOAD_DEREF"):
                named = scope.get(step.argval, _UNKNOWN)
            elif step.opname in _ATTRIBUTES and isinstance(named, ModuleType | type):
                named = getattr(named, step.argval, _UNKNOWN)
            elif step.opname != "EXTENDED_ARG":
                named = _UNKNOWN
                if step.opname in _ATTRIBUTES:
                    self._attribute(step.argval)
            if _is_global_generator(named):
                line = (step.positions and step.positions.lineno) or code.co_firstlineno
                raise mistake_at(
                    code.co_filename, line, "a global generator follows no seed", "draw from rng"
                )
            self._value(named)

    def _value(self, value: Any) -> None:
        """numba freezes whatever a global name stands for."""
        function = getattr(value, "py_func", value)
        if (
            isinstance(function, FunctionType)
            and (function.__module__ or "").partition(".")[0] not in _KNOWN_TO_NUMBA
        ):
            self._note(function.__qualname__)
            if function is not value:
                self.jitted.append(value)
            elif function not in self.helpers:
                self.helpers.append(function)
            self._read(function)
        elif isinstance(value, np.ndarray):
            self._note(value.dtype, value.shape, hashlib.sha256(value.tobytes()).hexdigest())
        elif isinstance(value, tuple):
            self._note(type(value).__name__, getattr(value, "_fields", len(value)))
            for item in value:
                self._value(item)
        elif callable(value) or isinstance(value, ModuleType):
            self._note(
                getattr(value, "__module__", ""),
                getattr(value, "__name__", ""),
                getattr(value, "_fields", ""),
            )
        elif value is not _UNKNOWN:
            self._note(type(value), value)

    def _note(self, *facts: Any) -> None:
        self._hash.update(repr(facts).encode(errors="replace"))


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _codes(inner)


def _ordered(constant: Any) -> Any:
    return sorted(map(repr, constant)) if isinstance(constant, frozenset) else constant


def _is_global_generator(value: Any) -> bool:
    owner = getattr(value, "__self__", None)
    return value is random or value is np.random or isinstance(owner, random.Random | np.random.RandomState)


def _as_array(value: Any) -> Array | None:
    """A number, or a list or tuple of them, becomes an array too."""
    if isinstance(value, int | float | list | tuple | range | np.ndarray | np.generic):
        with suppress(ValueError):
            if (array := np.array(value, order="C", copy=None)).dtype.kind in "biuf":
                return array.astype(np.float32) if array.dtype == np.float16 else array
    return None
