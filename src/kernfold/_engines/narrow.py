"""Numba intrinsics that multiply a strip of a tile by a few vectors, in registers.

BLAS copies both operands before it multiplies, which for a few vectors takes longer than the
product. Each intrinsic keeps a small block of sums in registers while it reads the strip in place.
Arrays are contiguous, positions are flat, and bounds are not checked.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from .lanes import REGISTER
from .panels import WIDTH


class _Emitter:
    """Loads, and a loop of multiply-adds, on vectors one register wide."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        self.builder, dtype = builder, signature.args[0].dtype
        self.count = 8 * REGISTER // dtype.bitwidth
        self.vector = ir.VectorType(context.get_value_type(dtype), self.count)
        self.arguments = [
            context.make_array(kind)(context, builder, value).data
            if isinstance(kind, types.Array)
            else value
            for kind, value in zip(signature.args, values, strict=True)
        ]

    def moved(self, pointer: Any, steps: Any, stride: Any = 1) -> Any:
        steps, stride = (cgutils.intp_t(x) if isinstance(x, int) else x for x in (steps, stride))
        return self.builder.gep(pointer, [self.builder.mul(steps, stride)])

    def as_vector(self, pointer: Any) -> Any:
        return self.builder.bitcast(pointer, self.vector.as_pointer())

    def load(self, pointer: Any) -> Any:
        return self.builder.load(self.as_vector(pointer), align=4)

    def shuffled(self, value: Any, lanes: list[int]) -> Any:
        return self.builder.shuffle_vector(
            value, value, ir.VectorType(ir.IntType(32), len(lanes))(lanes)
        )

    def broadcast(self, pointer: Any) -> Any:
        entry, first = self.builder.load(pointer), ir.IntType(32)(0)
        value = self.builder.insert_element(self.vector(ir.Undefined), entry, first)
        return self.shuffled(value, [0] * self.count)

    def sums(
        self, steps: Any, size: int, factors: Callable[[Any], list[tuple[Any, Any]]]
    ) -> list[Any]:
        """Return the `size` sums, over `steps` steps, of the products of each pair of factors."""
        builder = self.builder
        totals = [cgutils.alloca_once_value(builder, self.vector(None)) for _ in range(size)]
        with cgutils.for_range(builder, steps) as loop:
            for total, (a, b) in zip(totals, factors(loop.index), strict=True):
                product = builder.fmul(a, b, flags=("contract",))
                builder.store(
                    builder.fadd(builder.load(total), product, flags=("contract",)), total
                )
        return [builder.load(total) for total in totals]


def down(columns: int, registers: int) -> Any:
    """Return ``f(strip, j, rows, vectors, c, b, sums)``, for a (rows, WIDTH) strip.

    It adds ``vectors[:, c:c + columns].T @ strip`` to the (b, WIDTH) `sums`, for `registers`
    registers' worth of the strip's columns from j.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        e = _Emitter(context, builder, signature, values)
        strip, j, rows, vectors, c, b, sums = e.arguments
        strip, vectors = e.moved(strip, j), e.moved(vectors, c)

        def factors(i: Any) -> list[tuple[Any, Any]]:
            row, weights = e.moved(strip, i, WIDTH), e.moved(vectors, i, b)
            parts = [e.load(e.moved(row, r * e.count)) for r in range(registers)]
            scales = [e.broadcast(e.moved(weights, k)) for k in range(columns)]
            return [(scale, part) for scale in scales for part in parts]

        sums = e.moved(e.moved(sums, j), c, WIDTH)
        for at, total in enumerate(e.sums(rows, columns * registers, factors)):
            place = e.moved(sums, at // registers * WIDTH + at % registers * e.count)
            builder.store(builder.fadd(e.load(place), total), e.as_vector(place), align=4)
        return context.get_dummy_value()

    def typer(
        _context: Any, strip: Any, j: Any, rows: Any, vectors: Any, c: Any, b: Any, sums: Any
    ) -> Any:
        whole = types.intp
        return types.void(strip, whole, whole, vectors, whole, whole, sums), emit

    return intrinsic(typer)


def across(columns: int) -> Any:
    """Return ``f(strip, i, vectors, c, b, sums)``, for vectors of shape (b, WIDTH).

    It adds ``strip[i:i + 4] @ vectors[c:c + columns].T`` to the float64 (rows, b) `sums`.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        e = _Emitter(context, builder, signature, values)
        strip, i, vectors, c, b, sums = e.arguments
        strip, vectors = e.moved(strip, i, WIDTH), e.moved(vectors, c, WIDTH)

        def factors(step: Any) -> list[tuple[Any, Any]]:
            row, column = e.moved(strip, step, e.count), e.moved(vectors, step, e.count)
            parts = [e.load(e.moved(column, k * WIDTH)) for k in range(columns)]
            rows = [e.load(e.moved(row, r * WIDTH)) for r in range(4)]
            return [(row, part) for row in rows for part in parts]

        sums = e.moved(e.moved(sums, c), i, b)
        for at, total in enumerate(e.sums(cgutils.intp_t(WIDTH // e.count), 4 * columns, factors)):
            while (half := total.type.count // 2) > 0:
                halves = (e.shuffled(total, [*range(k, k + half)]) for k in (0, half))
                total = builder.fadd(*halves)
            entry = builder.fpext(
                builder.extract_element(total, ir.IntType(32)(0)), ir.DoubleType()
            )
            place = e.moved(e.moved(sums, at % columns), at // columns, b)
            builder.store(builder.fadd(builder.load(place), entry), place)
        return context.get_dummy_value()

    def typer(_context: Any, strip: Any, i: Any, vectors: Any, c: Any, b: Any, sums: Any) -> Any:
        return types.void(strip, types.intp, vectors, types.intp, types.intp, sums), emit

    return intrinsic(typer)
