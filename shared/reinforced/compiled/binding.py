"""Teaches numba an object with methods, as a named tuple of its constants."""

from collections.abc import Callable
from functools import wraps
from operator import itemgetter
from types import FunctionType
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import (
    intrinsic,
    lower_builtin,
    lower_cast,
    models,
    overload,
    overload_attribute,
    overload_method,
    register_model,
    type_callable,
    typeof_impl,
)

from reinforced.agent.kernels.jit import portable
from reinforced.compiled.program import Program
from reinforced.compiled.rng import Array, Rng

_OPTIONS = {"forceinline": True}  # two cached programs may each have a function of one name

_classes: dict[str, type] = {}


def frozen(program: Program) -> Any:
    """What the compiled methods get as `self`."""
    if program.digest not in _classes:
        # With a spare field, since numba cannot pass an empty tuple everywhere.
        name, fields = f"{type(program.env).__name__}_{program.digest}", (*program.constants, "")
        # In numba's simulator of a GPU, these run as Python.
        members: dict[str, Any] = (
            program.methods | program.literals | {"_fields": fields, "_make": classmethod(tuple.__new__)}
        )
        members |= {name: staticmethod(program.methods[name]) for name in program.static}
        members |= {name: property(itemgetter(index)) for index, name in enumerate(program.constants)}
        _classes[program.digest] = type(name, (tuple,), members)
        _bind(_classes[program.digest], program)
    return _classes[program.digest]((*map(_read_only, program.constants.values()), False))


def forget_helpers(program: Program) -> None:
    """What numba compiled earlier may have other globals frozen in, or unchecked indices."""
    cpu_target.typing_context.refresh()
    for helper in *program.helpers, *(program.methods[name] for name in program.static):
        for template in cpu_target.typing_context.resolve_value_type(helper).templates:
            template._impl_cache.clear()
    for dispatcher in reversed(program.jitted):  # callees first
        dispatcher.targetoptions["boundscheck"] = True
        dispatcher.recompile()


def _read_only(constant: Any) -> Any:
    if isinstance(constant, tuple):
        return getattr(constant, "_make", tuple)(map(_read_only, constant))
    if not constant.ndim:
        return constant[()]
    view = constant.view()
    view.flags.writeable = False
    return view


def _kind(name: str) -> type:
    """A type of its own, since numba keeps methods by type."""
    kind = type(name, (types.NamedTuple,), {})
    register_model(kind)(models.TupleModel)
    return kind


def _bind(tuple_class: type, program: Program) -> None:
    kind = _kind(tuple_class.__name__)
    typeof_impl.register(tuple_class)(
        lambda value, _: kind([numba.typeof(item) for item in value], tuple_class)
    )
    _bind_methods(kind, program)
    for name, literal in program.literals.items():
        overload_attribute(kind, name, jit_options=_OPTIONS)(_giving(_constant(literal)))


def _bind_methods(kind: type, program: Program) -> None:
    for helper in program.helpers:
        portable(helper)
    for name, method in program.methods.items():
        function = _ignoring_self(method) if name in program.static else method
        overload_method(kind, name, strict=False, jit_options=_OPTIONS)(_giving(function))


def _giving(function: Callable[..., Any]) -> Callable[..., Any]:
    return wraps(function)(lambda *_, **__: function)


def _constant(literal: str | None) -> Callable[[Any], Any]:
    return lambda self: literal


def _ignoring_self(function: FunctionType) -> Callable[..., Any]:
    portable(function)
    return lambda self, *arguments: function(*arguments)


@lower_cast(types.Array, types.NestedArray)
@lower_cast(types.Number, types.NestedArray)
@lower_cast(types.Boolean, types.NestedArray)
def _as_field(context: Any, builder: Any, given: Any, field: Any, value: Any) -> Any:
    """For `state.waiting = value`. numba copies only from another field, and checks no shape."""
    view, item = context.make_array(field)(context, builder), context.get_data_type(field.dtype)
    shape, strides = ([cgutils.intp_t(each) for each in sizes] for sizes in (field.shape, field.strides))
    room = builder.bitcast(cgutils.alloca_once(builder, ir.ArrayType(item, field.nitems)), item.as_pointer())
    context.populate_array(view, data=room, shape=shape, strides=strides, itemsize=strides[-1], meminfo=None)
    context.compile_internal(builder, _assign, types.none(field, given), [view._getvalue(), value])
    return view._getvalue()


def _assign(target: Any, value: Any) -> None:
    target[:] = value


@type_callable(float)
def _float_of_a_flag(context: Any) -> Any:
    """A reward is often `float(won)`, which numba lacks."""
    return lambda flag: types.float64 if isinstance(flag, types.Boolean) else None


@lower_builtin(float, types.Boolean)
def _as_float(context: Any, builder: Any, signature: Any, given: Any) -> Any:
    return context.cast(builder, given[0], signature.args[0], types.float64)


def rng_of(stream: Array) -> Rng:
    return Rng(stream)


@intrinsic
def _rng_of(_: Any, stream: Any) -> Any:
    """The stream is a view of memory whose references are not counted."""
    return _RNG([stream], Rng)(stream), lambda context, builder, signature, given: context.make_tuple(
        builder, signature.return_type, given
    )


overload(rng_of, strict=False)(_giving(lambda stream: _rng_of(stream)))
_RNG, _DRAWS = _kind("Rng"), tuple(name for name in vars(Rng) if name[0] != "_" and name != "stream")
_bind_methods(_RNG, Program(Rng(np.zeros(1)), _DRAWS))
