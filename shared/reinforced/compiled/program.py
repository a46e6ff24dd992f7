"""What an environment's methods reach: the constants, methods and helpers that are compiled with them."""

import dis
import hashlib
import inspect
import random
import sys
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from types import CodeType, FunctionType, ModuleType
from typing import Any

import gymnasium
import numpy as np
from numba.core.dispatcher import Dispatcher
from numba.np.ufunc.dufunc import DUFunc

from reinforced.compiled import CompiledEnv
from reinforced.compiled.mistakes import mistake_at

METHODS = "start", "advance", "observe", "allow", "measure"

_FILLERS = METHODS[2:]
_NOT_CONSTANTS = {*dir(gymnasium.Env), "state", "State", "metrics"}
_KNOWN_TO_NUMBA = {*sys.stdlib_module_names, "numpy", "numba"}
_ATTRIBUTES = "LOAD_ATTR", "LOAD_METHOD"
_UNCHECKED = "flat", "ctypes", "as_strided"  # numba checks no index into these
_LONGEST_TUPLE = 32
_UNKNOWN = object()


class Program:
    """`digest` changes with anything that would change the compiled code. The constants' values do not."""

    def __init__(self, env: object, entries: tuple[str, ...] = METHODS) -> None:
        self.env, self._hash = env, hashlib.sha256()
        self.constants: dict[str, Any] = {}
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
            if name in _FILLERS:
                _refuse_rebinding(declared.__code__)
        elif declared is not _UNKNOWN and isinstance(self.env, CompiledEnv):
            if (
                isinstance(declared, property)
                and declared.fget
                and "state" in declared.fget.__code__.co_names
            ):
                code = declared.fget.__code__
                cause = f"the property {name} would be read only once"
                raise mistake_at(
                    code.co_filename, code.co_firstlineno, cause, "make it a method of the state"
                )
            if isinstance(value := getattr(self.env, name), str | None):
                self.literals[name] = value
                self._note(name, value)
            elif (constant := _as_constant(value)) is not None:
                self.constants[name] = constant
                self._note(name, _outline(constant))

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
            place = _place(code, step)
            if _is_global_generator(named):
                raise mistake_at(*place, "a global generator follows no seed", "draw from rng")
            if step.opname in _ATTRIBUTES and step.argval in _UNCHECKED and not self._has(step.argval):
                raise mistake_at(*place, f"an index into {step.argval} is not checked", "use .ravel()[i]")
            if isinstance(named, ModuleType) and _is_users(named.__name__):
                for name in code.co_names:  # it may be given another name before it is read
                    if not isinstance(member := vars(named).get(name, _UNKNOWN), ModuleType):
                        self._value(member)
            self._value(named)

    def _has(self, name: str) -> bool:
        return hasattr(self.env, name) or name in (np.dtype(getattr(self.env, "State", None)).names or ())

    def _value(self, value: Any) -> None:
        """numba freezes whatever a global name stands for."""
        function = getattr(value._dispatcher if isinstance(value, DUFunc) else value, "py_func", value)
        if isinstance(function, FunctionType) and _is_users(function.__module__ or ""):
            self._note(function.__qualname__)
            if isinstance(value, Dispatcher):
                self.jitted.append(value)
            elif function is value and function not in self.helpers:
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


def _refuse_rebinding(code: CodeType) -> None:
    """`observation = ...` would leave the observation as zeros. `+=` stores the same array, and is fine."""
    name = code.co_varnames[code.co_argcount - 1]
    for before, step in pairwise(dis.get_instructions(code)):
        in_place = before.opname == "BINARY_OP" and before.argrepr.endswith("=")
        if step.opname == "STORE_FAST" and step.argval == name and not in_place:
            cause = f"{name} is replaced, and not filled in"
            raise mistake_at(*_place(code, step), cause, f"write {name}[:] = ...")


def _place(code: CodeType, step: dis.Instruction) -> tuple[str, int]:
    return code.co_filename, (step.positions and step.positions.lineno) or code.co_firstlineno


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _codes(inner)


def _ordered(constant: Any) -> Any:
    return sorted(map(repr, constant)) if isinstance(constant, frozenset) else constant


def _is_users(module: str) -> bool:
    return module.partition(".")[0] not in _KNOWN_TO_NUMBA


def _is_global_generator(value: Any) -> bool:
    owner = getattr(value, "__self__", None)
    return value is random or value is np.random or isinstance(owner, random.Random | np.random.RandomState)


def _as_constant(value: Any) -> Any:
    """An array, or None. Short tuples stay tuples, since an array indexes and compares differently."""
    is_short = isinstance(value, list | tuple) and 0 < len(value) <= _LONGEST_TUPLE
    if is_short and (isinstance(value, tuple) or all(isinstance(item, tuple) for item in value)):
        items = [_as_constant(item) for item in value]
        if all(item is not None for item in items):
            if hasattr(value, "_fields"):
                return value._make(items)
            if len({str(_outline(item)) for item in items}) == 1:  # or a variable could not index it
                return tuple(items)
    if isinstance(value, int | float | list | tuple | range | np.ndarray | np.generic):
        with suppress(ValueError):
            if (array := np.array(value, order="C", copy=None)).dtype.kind in "biuf":
                dtype = np.float32 if array.dtype == np.float16 else array.dtype.newbyteorder("=")
                return array.astype(dtype, copy=False)
    return None


def _outline(constant: Any) -> Any:
    """What its compiled type depends on."""
    if isinstance(constant, tuple):
        return getattr(constant, "_fields", None), [_outline(item) for item in constant]
    return constant.dtype, constant.ndim
