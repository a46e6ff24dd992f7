"""`Tile`: a block of float32 that lives in vector registers, for use inside kernels.

BLAS spends longer on a call than our small matrices need, and LLVM does not find this blocking by itself.
Tiles support + - * / with each other and with numbers. Nothing checks bounds: a matrix's memory must be
padded to whole tiles, and the rows that `load` and `store` touch must be contiguous.
"""

import operator
from collections.abc import Callable, Iterable
from typing import Any

from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

# Eight accumulators keep two multiply-add units busy, and leave registers for the operands.
ROWS = 8
_FEATURES = binding.get_host_cpu_features().flatten() if config.CPU_FEATURES is None else config.CPU_FEATURES
COLUMNS = 16 if "+avx512f" in _FEATURES else 8
PAIRS = COLUMNS == 16  # whether the registers hold two tiles

_VECTOR = ir.VectorType(ir.FloatType(), COLUMNS)
_TILE = ir.ArrayType(_VECTOR, ROWS)

Tile = Any


class _TileType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Tile")


@register_model(_TileType)
class _TileModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _TILE)


_tile = _TileType()


class _Emitter:
    """Writes the LLVM instructions of one tile operation."""

    def __init__(self, context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        self.context, self.builder = context, builder
        self.arguments = list(zip(arguments, signature.args, strict=True))

    def splat(self, number: Any) -> Any:
        vector = self.builder.insert_element(_VECTOR(ir.Undefined), number, cgutils.int32_t(0))
        return self.builder.shuffle_vector(vector, vector, ir.VectorType(cgutils.int32_t, COLUMNS)(None))

    def rows(self, argument: tuple[Any, Any]) -> list[Any]:
        value, kind = argument
        if kind == _tile:
            return [self.builder.extract_value(value, row) for row in range(ROWS)]
        return [self.splat(self.context.cast(self.builder, value, kind, types.float32))] * ROWS

    def pack(self, rows: Iterable[Any]) -> Any:
        return cgutils.pack_array(self.builder, list(rows))

    def addresses(self, matrix: tuple[Any, Any], top: tuple[Any, Any], left: tuple[Any, Any]) -> list[Any]:
        """Pointers to matrix[top + row, left] for each of a tile's rows."""
        builder, (value, kind) = self.builder, matrix
        array = self.context.make_array(kind)(self.context, builder, value)
        rows = [builder.add(top[0], cgutils.intp_t(row)) for row in range(ROWS)]
        return [cgutils.get_item_pointer(self.context, builder, kind, array, [row, left[0]]) for row in rows]

    def vector_at(self, address: Any) -> Any:
        return self.builder.bitcast(address, _VECTOR.as_pointer())


def _emit(result: Any, kinds: tuple[Any, ...], body: Callable[..., Any]) -> Any:
    def generate(*call: Any) -> Any:
        emitter = _Emitter(*call)
        return body(emitter, *emitter.arguments)

    return result(*kinds), generate


@intrinsic
def matrix_at(_: Any, memory: Any, start: Any, rows: Any, columns: Any, pitch: Any) -> Any:
    """A view [rows, columns] of a flat array. numba's `as_strided` needs reference counting."""
    kind = types.float32[:, :]

    def body(emit: _Emitter, memory: Any, start: Any, rows: Any, columns: Any, pitch: Any) -> Any:
        context, builder, size = emit.context, emit.builder, cgutils.intp_t(4)
        data = builder.gep(context.make_array(memory[1])(context, builder, memory[0]).data, [start[0]])
        view = context.make_array(kind)(context, builder)
        shape, strides = [rows[0], columns[0]], [builder.mul(pitch[0], size), size]
        context.populate_array(view, data=data, shape=shape, strides=strides, itemsize=size, meminfo=None)
        return view._getvalue()

    return _emit(kind, (memory, *[types.intp] * 4), body)


@intrinsic
def full(_: Any, number: Any) -> Any:
    """A tile of one number."""
    return _emit(_tile, (number,), lambda emit, number: emit.pack(emit.rows(number)))


@intrinsic
def load(_: Any, matrix: Any, top: Any, left: Any) -> Any:
    """matrix[top : top + ROWS, left : left + COLUMNS]"""

    def body(emit: _Emitter, *place: Any) -> Any:
        return emit.pack(emit.builder.load(emit.vector_at(row), align=4) for row in emit.addresses(*place))

    return _emit(_tile, (matrix, types.intp, types.intp), body)


@intrinsic
def store(_: Any, matrix: Any, top: Any, left: Any, tile: Any) -> Any:
    """matrix[top : top + ROWS, left : left + COLUMNS] = tile"""

    def body(emit: _Emitter, matrix: Any, top: Any, left: Any, tile: Any) -> Any:
        for address, row in zip(emit.addresses(matrix, top, left), emit.rows(tile), strict=True):
            emit.builder.store(row, emit.vector_at(address), align=4)
        return emit.context.get_dummy_value()

    return _emit(types.none, (matrix, types.intp, types.intp, tile), body)


@intrinsic
def store_first_row(_: Any, matrix: Any, top: Any, left: Any, tile: Any) -> Any:
    """LLVM then drops all the work on the other rows."""

    def body(emit: _Emitter, matrix: Any, top: Any, left: Any, tile: Any) -> Any:
        emit.builder.store(emit.rows(tile)[0], emit.vector_at(emit.addresses(matrix, top, left)[0]), align=4)
        return emit.context.get_dummy_value()

    return _emit(types.none, (matrix, types.intp, types.intp, tile), body)


@intrinsic
def copy_past_cache(_: Any, source: Any, target: Any, left: Any) -> Any:
    """target[left : left + COLUMNS] = source[left : left + COLUMNS], which must be aligned to its size."""

    def body(emit: _Emitter, source: Any, target: Any, left: Any) -> Any:
        builder = emit.builder
        read, written = (
            emit.vector_at(
                builder.gep(emit.context.make_array(kind)(emit.context, builder, value).data, [left[0]])
            )
            for value, kind in (source, target)
        )
        stored = builder.store(builder.load(read, align=4), written, align=4 * COLUMNS)
        stored.set_metadata("nontemporal", builder.module.add_metadata([cgutils.int32_t(1)]))
        return emit.context.get_dummy_value()

    return _emit(types.none, (source, target, types.intp), body)


@intrinsic
def repeated(_: Any, matrix: Any, row: Any, left: Any) -> Any:
    """matrix[row, left : left + COLUMNS] in each of a tile's rows."""

    def body(emit: _Emitter, *place: Any) -> Any:
        return emit.pack([emit.builder.load(emit.vector_at(emit.addresses(*place)[0]), align=4)] * ROWS)

    return _emit(_tile, (matrix, types.intp, types.intp), body)


@intrinsic
def store_sums(_: Any, matrix: Any, top: Any, column: Any, tile: Any) -> Any:
    """matrix[top : top + ROWS, column] = tile.sum(1), with the same order of additions in every row."""

    def body(emit: _Emitter, matrix: Any, top: Any, column: Any, tile: Any) -> Any:
        builder, vectors, indices = emit.builder, emit.rows(tile), ir.VectorType(cgutils.int32_t, COLUMNS)
        evens, odds = (indices(list(range(first, 2 * COLUMNS, 2))) for first in (0, 1))
        for _ in range(COLUMNS.bit_length() - 1):  # each round adds neighbours, and so halves the numbers
            pairs = zip(vectors[::2], vectors[1::2] or vectors, strict=True)
            vectors = [
                builder.fadd(builder.shuffle_vector(*two, evens), builder.shuffle_vector(*two, odds))
                for two in pairs
            ]
        for row, address in enumerate(emit.addresses(matrix, top, column)):
            builder.store(builder.extract_element(vectors[0], cgutils.int32_t(row)), address)
        return emit.context.get_dummy_value()

    return _emit(types.none, (matrix, types.intp, types.intp, tile), body)


@intrinsic
def outer(_: Any, a: Any, b: Any, top: Any, k: Any, left: Any) -> Any:
    """The outer product of a[top : top + ROWS, k] and b[k, left : left + COLUMNS]."""

    def body(emit: _Emitter, a: Any, b: Any, top: Any, k: Any, left: Any) -> Any:
        builder = emit.builder
        array = emit.context.make_array(b[1])(emit.context, builder, b[0])
        start = cgutils.get_item_pointer(emit.context, builder, b[1], array, [k[0], left[0]])
        row = builder.load(emit.vector_at(start), align=4)
        column = (emit.splat(builder.load(address)) for address in emit.addresses(a, top, k))
        return emit.pack(builder.fmul(number, row, flags=["contract"]) for number in column)

    return _emit(_tile, (a, b, types.intp, types.intp, types.intp), body)


@intrinsic
def where_less(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """np.where(a < b, then, otherwise)"""

    def body(emit: _Emitter, *operands: Any) -> Any:
        return emit.pack(
            emit.builder.select(emit.builder.fcmp_ordered("<", a, b), then, otherwise)
            for a, b, then, otherwise in zip(*map(emit.rows, operands), strict=True)
        )

    return _emit(_tile, (a, b, then, otherwise), body)


def _define(symbol: Any, instruction: str) -> None:
    def body(emit: _Emitter, a: Any, b: Any) -> Any:
        apply = getattr(emit.builder, instruction)
        return emit.pack(
            apply(*pair, flags=["contract"]) for pair in zip(emit.rows(a), emit.rows(b), strict=True)
        )

    operation = intrinsic(lambda _, a, b: _emit(_tile, (a, b), body))
    overload(symbol)(lambda a, b: (lambda a, b: operation(a, b)) if _tile in (a, b) else None)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
