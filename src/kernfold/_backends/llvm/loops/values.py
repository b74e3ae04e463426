"""Integers, pointers and vectors whose arithmetic emits LLVM's instructions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from llvmlite import ir

WHOLE = ir.IntType(64)
FLOATS = {4: ir.FloatType(), 8: ir.DoubleType()}
"""By their bytes."""


class Value:
    """An integer, a pointer or a vector of floats. Arithmetic on it emits instructions."""

    def __init__(self, builder: Any, value: Any) -> None:
        self._builder, self.value = builder, value

    def _new(self, value: Any) -> "Value":
        return Value(self._builder, value)

    def _like(self, other: "Value | float") -> Any:
        if isinstance(other, Value):
            return other.value
        kind = self.value.type
        return kind([float(other)] * kind.count) if self._is_vector else WHOLE(other)

    @property
    def _is_vector(self) -> bool:
        return isinstance(self.value.type, ir.VectorType)

    @property
    def bits(self) -> int:
        """The bits of each of a vector's entries."""
        return 32 if self.value.type.element == FLOATS[4] else 64

    @property
    def lanes(self) -> int:
        """The number of a vector's entries."""
        return int(self.value.type.count)

    def _apply(self, name: str, other: "Value | float") -> "Value":
        if not self._is_vector:
            return self._new(getattr(self._builder, name)(self.value, self._like(other)))
        emit = getattr(self._builder, "f" + name)
        return self._new(emit(self.value, self._like(other), flags=("contract",)))

    def __add__(self, other: "Value | float") -> "Value":
        if self.value.type.is_pointer:
            return self._new(self._builder.gep(self.value, [self._like(other)]))
        return self._apply("add", other)

    def __sub__(self, other: "Value | float") -> "Value":
        return self._apply("sub", other)

    def __mul__(self, other: "Value | float") -> "Value":
        return self._apply("mul", other)

    __rmul__ = __mul__

    def __truediv__(self, other: "Value | float") -> "Value":
        return self._apply("div", other)

    def reciprocal(self) -> "Value":
        """Return 1 over each of a vector's entries."""
        return self._new(self._like(1)) / self

    def __and__(self, other: "Value") -> "Value":
        return self._apply("and_", other)

    def compare(self, how: str, other: "Value | float") -> "Value":
        """Return the truth of ``self how other``, which is false for NaN."""
        emit = self._builder.fcmp_ordered if self._is_vector else self._builder.icmp_signed
        return self._new(emit(how, self.value, self._like(other)))

    def unless(self, condition: "Value", other: "Value | float") -> "Value":
        """Return `other` where `condition` holds, and otherwise this."""
        return self._new(self._builder.select(condition.value, self._like(other), self.value))

    def at_most(self, limit: "Value | float") -> "Value":
        """Return the lesser. NaN stays NaN."""
        return self.unless(self.compare(">", limit), limit)

    def least(self, other: "Value") -> "Value":
        """Return the lesser, in one instruction. Where either is NaN, it is `other`."""
        return other.unless(self.compare("<", other), self)

    def at_least(self, limit: "Value | float") -> "Value":
        """Return the greater. NaN stays NaN."""
        return self.unless(self.compare("<", limit), limit)

    def __lt__(self, other: "Value | float") -> "Value":
        return self.compare("<", other)

    def _as_integers(self) -> Any:
        return self._builder.bitcast(self.value, ir.VectorType(ir.IntType(self.bits), self.lanes))

    def on_bits(self, name: str, other: "Value | int | list[int]") -> "Value":
        """Apply an instruction for integers to the bits of each of a vector's entries."""
        own = self._as_integers()
        other = [other] * self.lanes if isinstance(other, int) else other
        right = other._as_integers() if isinstance(other, Value) else own.type(other)
        result = getattr(self._builder, name)(own, right)
        return self._new(self._builder.bitcast(result, self.value.type))

    def least_cells(self, other: "Value", bits: int) -> "Value":
        """Return the lesser of each pair of the unsigned cells that two vectors' entries pack."""
        builder, cells = self._builder, ir.VectorType(ir.IntType(bits), self.lanes * 64 // bits)
        a, b = (builder.bitcast(side.value, cells) for side in (self, other))
        least = builder.select(builder.icmp_unsigned("<", a, b), a, b)
        return self._new(builder.bitcast(least, self.value.type))

    def byte_values(self) -> "Value":
        """Return each byte of a vector as a float64."""
        count = self.lanes * self.bits // 8
        cells = self._builder.bitcast(self.value, ir.VectorType(ir.IntType(8), count))
        return self._new(self._builder.uitofp(cells, ir.VectorType(FLOATS[8], count)))

    def intrinsic(self, name: str) -> "Value":
        """Apply LLVM's "sqrt" to each of a vector's entries, or its "ctpop" to their bits."""
        value, letter = (self._as_integers(), "i") if name == "ctpop" else (self.value, "f")
        function = self._builder.module.declare_intrinsic(
            f"llvm.{name}.v{self.lanes}{letter}{self.bits}",
            fnty=ir.FunctionType(value.type, [value.type]),
        )
        return self._new(
            self._builder.bitcast(self._builder.call(function, [value]), self.value.type)
        )

    def __abs__(self) -> "Value":
        return self.on_bits("and_", 2 ** (self.bits - 1) - 1)

    def pick(self, places: Sequence[int], other: "Value | None" = None) -> "Value":
        """Return a vector of some entries of this one, followed by `other`."""
        mask = ir.VectorType(ir.IntType(32), len(places))(list(places))
        return self._new(self._builder.shuffle_vector(self.value, (other or self).value, mask))

    def cast(self, dtype: Any) -> "Value":
        """Return a vector as float32 or float64."""
        size = np.dtype(dtype).itemsize
        convert = self._builder.fpext if size == 8 else self._builder.fptrunc
        return self._new(convert(self.value, ir.VectorType(FLOATS[size], self.lanes)))

    def _to_vector(self, lanes: int) -> Any:
        vector = ir.VectorType(self.value.type.pointee, lanes)
        return self._builder.bitcast(self.value, vector.as_pointer())

    def entry(self) -> "Value":
        """Return the integer that this points to."""
        return self._new(self._builder.load(self.value))

    def cell(self, index: "Value | int") -> "Value":
        """Return one of the unsigned 16-bit integers that lie where this points."""
        cells = self._new(self._builder.bitcast(self.value, ir.IntType(16).as_pointer()))
        return self._new(self._builder.zext((cells + index).entry().value, WHOLE))

    def load(self, lanes: int) -> "Value":
        """Return the vector that this points to."""
        return self._new(self._builder.load(self._to_vector(lanes), align=4))

    def spread(self, lanes: int) -> "Value":
        """Return a vector of copies of the number that this points to."""
        return self.load(1).pick([0] * lanes)

    def store(self, vector: "Value") -> None:
        """Write a vector where this points."""
        self._builder.store(vector.value, self._to_vector(vector.lanes), align=4)

    def gain(self, vector: "Value") -> None:
        """Add a vector to the float64 numbers where this points."""
        self.store(self.load(vector.lanes) + vector.cast(np.float64))

    def prefetch(self) -> None:
        """Ask for the line where this points to be brought to the second cache. It cannot fault."""
        builder, option = self._builder, ir.IntType(32)
        address = builder.bitcast(self.value, ir.IntType(8).as_pointer())
        kind = ir.FunctionType(ir.VoidType(), [address.type, option, option, option])
        function = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind)
        builder.call(function, [address, option(0), option(2), option(1)])
