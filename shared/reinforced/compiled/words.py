"""Nested tuples of arrays and numbers as one array of 64-bit words, for a function of a fixed signature."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice, repeat
from types import FunctionType
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from reinforced.agent.kernels.jit import Array


def words(value: Any, address: Callable[[Array], int] = lambda array: array.ctypes.data) -> Iterator[int]:
    """Each number's bits, and each array's address and shape."""
    if isinstance(value, tuple):
        for part in value:
            yield from words(part, address)
    elif isinstance(value, np.ndarray):
        yield from (address(value), *value.shape)
    else:
        yield int(np.frombuffer(np.asarray(value).tobytes().ljust(8, b"\0"), np.int64)[0])


def fixed_words(value: Any, varying: Sequence[Any]) -> Iterator[int | None]:
    """`words`, with None for each address, and for all of the parts that are `varying`."""
    if any(value is each for each in varying):
        yield from (None for _ in words(value))
    elif isinstance(value, tuple):
        for part in value:
            yield from fixed_words(part, varying)
    else:
        yield from (None, *value.shape) if isinstance(value, np.ndarray) else words(value)


def specialized(function: Any, kind: Any, key: str, fixed: Sequence[int | None] = ()) -> FunctionType:
    """A copy in which `_unpack` gives that type. `key` names its files in numba's cache.

    The `fixed` words are compiled in, which unrolls short loops and settles most checks of an index.
    """
    copy = FunctionType(function.__code__, function.__globals__ | {"_unpack": _unpacker(kind, fixed)})
    copy.__qualname__ = f"{function.__name__}_{key}"
    return copy


def _unpacker(kind: Any, fixed: Sequence[int | None]) -> Any:
    """The reverse of `words`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        stream = (
            builder.load(builder.gep(first, [cgutils.intp_t(index)]))
            if word is None
            else cgutils.intp_t(word)
            for index, word in enumerate(chain(fixed, repeat(None)))
        )

        def take(kind: Any) -> Any:
            if isinstance(kind, types.BaseTuple):
                return context.make_tuple(builder, kind, [take(part) for part in kind])
            if not isinstance(kind, types.Array):
                place = cgutils.alloca_once_value(builder, next(stream))
                return context.unpack_value(
                    builder, kind, builder.bitcast(place, context.get_data_type(kind).as_pointer())
                )
            item, view = context.get_data_type(kind.dtype), context.make_array(kind)(context, builder)
            data, shape = builder.inttoptr(next(stream), item.as_pointer()), list(islice(stream, kind.ndim))
            strides = [size := cgutils.intp_t(context.get_abi_sizeof(item))]
            for length in shape[:0:-1]:
                strides.insert(0, builder.mul(strides[0], length))
            context.populate_array(view, data=data, shape=shape, strides=strides, itemsize=size, meminfo=None)
            return view._getvalue()

        return take(kind)

    return intrinsic(lambda _, packed: (kind(packed), generate))
