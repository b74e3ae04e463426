"""Integers, pointers and vectors whose arithmetic emits LLVM's instructions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from llvmlite import ir

WHOLE = ir.IntType(64)
"""LLVM's type for every index and size."""

FLOATS = {4: ir.FloatType(), 8: ir.DoubleType()}
"""LLVM's types for float32 and float64, by their size in bytes."""

_ALIGNMENT = 4
"""All that is promised of an address, in bytes. A vector may start at any entry of an array."""


class Value:
    """An integer, a pointer or a vector of floats, in a function that is being written.

    An operation on it emits an instruction, and returns the `Value` of the result. The entries of a
    vector are its *lanes*. There are no scalar floats: a single number is a vector of one lane.
    Adding an integer to a pointer advances it by so many entries, as in C.
    """

    def __init__(self, builder: Any, value: Any) -> None:
        self._builder = builder
        self.value = value

    def _new(self, value: Any) -> "Value":
        return Value(self._builder, value)

    def _operand(self, other: "Value | float") -> Any:
        """Return LLVM's value for a second operand. A Python number is put into every lane."""
        if isinstance(other, Value):
            return other.value
        if self._is_vector:
            return self.value.type([float(other)] * self.lanes)
        return WHOLE(other)

    @property
    def _is_vector(self) -> bool:
        return isinstance(self.value.type, ir.VectorType)

    @property
    def bits(self) -> int:
        """The number of bits in each lane of a vector."""
        return 32 if self.value.type.element == FLOATS[4] else 64

    @property
    def lanes(self) -> int:
        """The number of lanes of a vector."""
        return int(self.value.type.count)

    # Arithmetic and comparisons.

    def _apply(self, name: str, other: "Value | float") -> "Value":
        operand = self._operand(other)
        if self._is_vector:
            # "contract" lets LLVM fuse a multiplication with an addition, and reorder nothing.
            emit = getattr(self._builder, "f" + name)
            return self._new(emit(self.value, operand, flags=("contract",)))
        emit = getattr(self._builder, name)
        return self._new(emit(self.value, operand))

    def __add__(self, other: "Value | float") -> "Value":
        if self.value.type.is_pointer:
            return self._new(self._builder.gep(self.value, [self._operand(other)]))
        return self._apply("add", other)

    def __sub__(self, other: "Value | float") -> "Value":
        return self._apply("sub", other)

    def __mul__(self, other: "Value | float") -> "Value":
        return self._apply("mul", other)

    __rmul__ = __mul__

    def __truediv__(self, other: "Value | float") -> "Value":
        return self._apply("div", other)

    def __and__(self, other: "Value") -> "Value":
        return self._apply("and_", other)

    def __abs__(self) -> "Value":
        all_but_the_sign = 2 ** (self.bits - 1) - 1
        return self.on_bits("and_", all_but_the_sign)

    def __lt__(self, other: "Value | float") -> "Value":
        return self.compare("<", other)

    def reciprocal(self) -> "Value":
        """Return 1 divided by each lane."""
        return self._new(self._operand(1)) / self

    def compare(self, how: str, other: "Value | float") -> "Value":
        """Return the truth of ``self how other``, for `how` such as "<". It is false for NaN."""
        emit = self._builder.fcmp_ordered if self._is_vector else self._builder.icmp_signed
        return self._new(emit(how, self.value, self._operand(other)))

    def unless(self, condition: "Value", other: "Value | float") -> "Value":
        """Return `other` where `condition` holds, and this value elsewhere."""
        return self._new(self._builder.select(condition.value, self._operand(other), self.value))

    def at_most(self, limit: "Value | float") -> "Value":
        """Return the lesser of this value and `limit`. NaN stays NaN."""
        return self.unless(self.compare(">", limit), limit)

    def at_least(self, limit: "Value | float") -> "Value":
        """Return the greater of this value and `limit`. NaN stays NaN."""
        return self.unless(self.compare("<", limit), limit)

    def least(self, other: "Value") -> "Value":
        """Return the lesser, in one instruction. Where either is NaN, the result is `other`."""
        return other.unless(self.compare("<", other), self)

    def intrinsic(self, name: str) -> "Value":
        """Apply one of LLVM's functions to each lane: "sqrt", or "ctpop" to count its set bits."""
        if name == "ctpop":
            operand = self._as_integers(self.bits)
            lane_type = f"i{self.bits}"
        else:
            operand = self.value
            lane_type = f"f{self.bits}"
        signature = ir.FunctionType(operand.type, [operand.type])
        full_name = f"llvm.{name}.v{self.lanes}{lane_type}"
        function = self._builder.module.declare_intrinsic(full_name, fnty=signature)
        return self._as_own_type(self._builder.call(function, [operand]))

    # A vector's bits, read as integers. The result has the vector's type, whatever it holds.

    def _as_integers(self, bits: int) -> Any:
        """Return the same bits as LLVM's vector of integers, of so many bits each."""
        count = self.lanes * self.bits // bits
        return self._builder.bitcast(self.value, ir.VectorType(ir.IntType(bits), count))

    def _as_own_type(self, value: Any) -> "Value":
        return self._new(self._builder.bitcast(value, self.value.type))

    def on_bits(self, name: str, other: "Value | int | list[int]") -> "Value":
        """Apply an instruction for integers, such as "add" or "shl", to the bits of each lane.

        The second operand is a vector, one integer for all lanes, or a list with one for each.
        """
        left = self._as_integers(self.bits)
        if isinstance(other, Value):
            right = other._as_integers(other.bits)
        elif isinstance(other, int):
            right = left.type([other] * self.lanes)
        else:
            right = left.type(other)
        emit = getattr(self._builder, name)
        return self._as_own_type(emit(left, right))

    def least_cells(self, other: "Value", bits: int) -> "Value":
        """Read two vectors as unsigned integers of so many bits, and return the lesser of each."""
        left = self._as_integers(bits)
        right = other._as_integers(bits)
        is_less = self._builder.icmp_unsigned("<", left, right)
        return self._as_own_type(self._builder.select(is_less, left, right))

    def byte_values(self) -> "Value":
        """Read a vector as unsigned bytes, and return each of them as a float64."""
        octets = self._as_integers(8)
        result_type = ir.VectorType(FLOATS[8], octets.type.count)
        return self._new(self._builder.uitofp(octets, result_type))

    # Rearranging and converting vectors.

    def pick(self, places: Sequence[int], other: "Value | None" = None) -> "Value":
        """Return a vector of the lanes at `places`. Those of `other` are numbered after these."""
        second = self if other is None else other
        mask = ir.VectorType(ir.IntType(32), len(places))(list(places))
        return self._new(self._builder.shuffle_vector(self.value, second.value, mask))

    def followed_by(self, other: "Value") -> "Value":
        """Return a vector of this one's lanes, and then those of another that is as long."""
        return self.pick(range(2 * self.lanes), other)

    def lower_half(self) -> "Value":
        """Return the first half of a vector's lanes."""
        return self.pick(range(self.lanes // 2))

    def upper_half(self) -> "Value":
        """Return the second half of a vector's lanes."""
        return self.pick(range(self.lanes // 2, self.lanes))

    def cast(self, dtype: Any) -> "Value":
        """Return a vector as float32 or float64."""
        size = np.dtype(dtype).itemsize
        convert = self._builder.fpext if size == 8 else self._builder.fptrunc
        return self._new(convert(self.value, ir.VectorType(FLOATS[size], self.lanes)))

    # Memory. In all of these, this value is a pointer.

    def _as_vector_pointer(self, lanes: int) -> Any:
        vector = ir.VectorType(self.value.type.pointee, lanes)
        return self._builder.bitcast(self.value, vector.as_pointer())

    def entry(self) -> "Value":
        """Return the integer that this points to."""
        return self._new(self._builder.load(self.value))

    def cell(self, index: "Value | int") -> "Value":
        """Read the memory here as unsigned 16-bit integers, and return the one at `index`."""
        cells = self._new(self._builder.bitcast(self.value, ir.IntType(16).as_pointer()))
        cell = (cells + index).entry()
        return self._new(self._builder.zext(cell.value, WHOLE))

    def load(self, lanes: int) -> "Value":
        """Return the vector of so many numbers that starts here."""
        return self._new(self._builder.load(self._as_vector_pointer(lanes), align=_ALIGNMENT))

    def spread(self, lanes: int) -> "Value":
        """Broadcast the number that this points to into every lane of a vector."""
        return self.load(1).pick([0] * lanes)

    def store(self, vector: "Value") -> None:
        """Write a vector here."""
        self._builder.store(vector.value, self._as_vector_pointer(vector.lanes), align=_ALIGNMENT)

    def gain(self, vector: "Value") -> None:
        """Add a vector of either type to the float64 numbers here, as ``+=`` would."""
        self.store(self.load(vector.lanes) + vector.cast(np.float64))

    def prefetch(self) -> None:
        """Ask for the cache line here to be brought to the L2 cache. Any address is allowed."""
        option = ir.IntType(32)
        for_reading = option(0)
        to_level_two = option(2)
        as_data = option(1)
        address = self._builder.bitcast(self.value, ir.IntType(8).as_pointer())
        signature = ir.FunctionType(ir.VoidType(), [address.type, option, option, option])
        function = self._builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=signature)
        self._builder.call(function, [address, for_reading, to_level_two, as_data])
