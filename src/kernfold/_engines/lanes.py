"""Explicit vector arithmetic for Numba.

Left to itself, LLVM vectorises the exponential one narrow register at a time and waits on each step
of the polynomial. The vectors here are eight registers wide, so the steps overlap. LLVM splits them
to suit the processor.
"""

import inspect
import math
from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model
from numpy.polynomial import Chebyshev, Polynomial

REGISTER = 64 if binding.get_host_cpu_features().get("avx512f") else 32
BYTES = 8 * REGISTER


def _economised(terms: int) -> list[float]:
    """Return the coefficients of a near-best polynomial for (eˣ - 1) / x, for |x| ≤ ln 2 / 2."""
    reach = math.log(2) / 2
    taylor = Polynomial([reach**j / math.factorial(j + 1) for j in range(20)])
    cut = taylor.convert(kind=Chebyshev).truncate(terms).convert(kind=Polynomial)
    return [float(c) / reach**j for j, c in enumerate(cut.coef)]


class _LanesType(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype, self.count = dtype, 8 * BYTES // dtype.bitwidth
        super().__init__(f"Lanes({dtype})")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _LanesType) -> None:
        entry = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(entry, lanes.count))


class Lanes:
    """A vector while its code is being generated: arithmetic on it emits instructions."""

    def __init__(self, builder: Any, value: Any) -> None:
        self._builder, self.value = builder, value
        self.bits = 8 * BYTES // value.type.count

    def _operand(self, other: "Lanes | float") -> Any:
        if isinstance(other, Lanes):
            return other.value
        return ir.Constant(self.value.type, [float(other)] * self.value.type.count)

    def _binary(self, name: str, other: "Lanes | float") -> "Lanes":
        emit = getattr(self._builder, name)
        return Lanes(self._builder, emit(self.value, self._operand(other), flags=("contract",)))

    def __add__(self, other: "Lanes | float") -> "Lanes":
        return self._binary("fadd", other)

    def __sub__(self, other: "Lanes | float") -> "Lanes":
        return self._binary("fsub", other)

    def __mul__(self, other: "Lanes | float") -> "Lanes":
        return self._binary("fmul", other)

    def __truediv__(self, other: "Lanes | float") -> "Lanes":
        return self._binary("fdiv", other)

    def _on_bits(self, name: str, constant: int) -> "Lanes":
        count, builder = self.value.type.count, self._builder
        integers = ir.VectorType(ir.IntType(self.bits), count)
        result = getattr(builder, name)(
            builder.bitcast(self.value, integers), ir.Constant(integers, [constant] * count)
        )
        return Lanes(builder, builder.bitcast(result, self.value.type))

    def __abs__(self) -> "Lanes":
        return self._on_bits("and_", 2 ** (self.bits - 1) - 1)

    def unless(self, comparison: str, limit: float) -> "Lanes":
        """Put `limit` in the lanes where ``lane comparison limit`` holds. NaN stays NaN."""
        bound = self._operand(limit)
        beyond = self._builder.fcmp_ordered(comparison, self.value, bound)
        return Lanes(self._builder, self._builder.select(beyond, bound, self.value))

    def expm1(self) -> "Lanes":
        """Return exp(x) - 1 without a branch, for x below the overflow threshold."""
        mantissa, bias, terms = (52, 1023, 11) if self.bits == 64 else (23, 127, 6)
        x = self.unless("<", -50.0)
        # Adding `magic` rounds to a whole number n, and leaves the exponent of 2ⁿ in the low bits.
        magic = 1.5 * 2**mantissa + bias
        rounded = x * (1 / math.log(2)) + magic
        rest = x - (rounded - magic) * math.log(2)
        *lower, highest = _economised(terms)
        series = rest * highest
        for coefficient in reversed(lower):
            series = (series + coefficient) * rest
        power = rounded._on_bits("shl", mantissa)
        return power * series + (power - 1.0)


def lanewise(formula: Callable[..., Lanes]) -> Any:
    """Make `formula` callable from compiled code. It takes a vector, then vectors or numbers."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes, vector, operands = signature.return_type, values[0].type, []
        for kind, value in zip(signature.args, values, strict=True):
            if kind != lanes:
                first = ir.IntType(32)(0)
                value = context.cast(builder, value, kind, lanes.dtype)
                value = builder.insert_element(vector(ir.Undefined), value, first)
                everywhere = ir.VectorType(first.type, lanes.count)(None)
                value = builder.shuffle_vector(value, value, everywhere)
            operands.append(Lanes(builder, value))
        return formula(*operands).value

    def typer(_context: Any, *kinds: Any) -> Any:
        return kinds[0](*kinds), emit

    named = inspect.signature(formula).parameters.values()
    leading = inspect.Parameter("_context", inspect.Parameter.POSITIONAL_OR_KEYWORD)
    typer.__signature__ = inspect.Signature([leading, *named])  # type: ignore[attr-defined]
    typer.__name__ = formula.__name__
    return intrinsic(typer)


def _pointer(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, values[0])
    vector = context.get_value_type(_LanesType(signature.args[0].dtype))
    return builder.bitcast(cgutils.gep(builder, array.data, values[1]), vector.as_pointer())


@intrinsic
def load(_context: Any, array: Any, _at: Any) -> Any:
    """Read a vector from a contiguous array, at a flat position. Bounds are not checked."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_pointer(context, builder, signature, values), align=4)

    return _LanesType(array.dtype)(array, types.intp), emit


@intrinsic
def store(_context: Any, array: Any, _at: Any, lanes: Any) -> Any:
    """Write a vector to a contiguous array, at a flat position. Bounds are not checked."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _pointer(context, builder, signature, values), align=4)
        return context.get_dummy_value()

    return types.void(array, types.intp, lanes), emit


@intrinsic
def zeros(_context: Any, array: Any) -> Any:
    """Return a vector of zeros, of the array's type."""

    def emit(context: Any, _builder: Any, signature: Any, _values: Any) -> Any:
        return context.get_value_type(signature.return_type)(None)

    return _LanesType(array.dtype)(array), emit
