"""The functions that a kernel's profile may call, as instructions. `kernels._maths` has twins."""

import functools
import math
from collections.abc import Callable

from numpy.polynomial import Chebyshev, Polynomial

from .values import Value

minimum, maximum = Value.at_most, Value.at_least


@functools.cache
def _economised(terms: int) -> list[float]:
    """Return the coefficients of a near-best polynomial for (eˣ - 1) / x, for |x| ≤ ln 2 / 2."""
    half_width = math.log(2) / 2
    taylor = Polynomial([half_width**j / math.factorial(j + 1) for j in range(20)])
    cut = taylor.convert(kind=Chebyshev).truncate(terms).convert(kind=Polynomial)
    return [float(c) / half_width**j for j, c in enumerate(cut.coef)]


def exp(x: Value, less_one: bool = False) -> Value:
    """Return exp(x) or exp(x) - 1 without a branch, for x below the overflow threshold."""
    mantissa, bias, terms = (52, 1023, 11) if x.bits == 64 else (23, 127, 6)
    x = x.at_least(-50.0)
    # Adding `magic` rounds to a whole number n, and leaves the exponent of 2ⁿ in the low bits.
    magic = 1.5 * 2**mantissa + bias
    rounded = x * (1 / math.log(2)) + magic
    rest = x - (rounded - magic) * math.log(2)
    *lower, highest = _economised(terms)
    series = rest * highest
    for coefficient in reversed(lower):
        series = (series + coefficient) * rest
    power = rounded.on_bits("shl", mantissa)
    return power * series + (power - 1.0 if less_one else power)


expm1 = functools.partial(exp, less_one=True)


def sqrt(x: Value) -> Value:
    """Return the square root."""
    return x.intrinsic("sqrt")


def where(condition: Value, chosen: Value, other: Value) -> Value:
    """Return `chosen` where the condition holds, and otherwise `other`."""
    return other.unless(condition, chosen)


def safe_divide(top: Value, bottom: Value) -> Value:
    """Return the ratio to a `bottom` that is not negative, where 0 / 0 is 0."""
    return top / bottom.at_least(2.0 ** (-1022 if bottom.bits == 64 else -126))


def moderate_divide(top: Value, bottom: Value) -> Value:
    """Do as `safe_divide` does, where the square of `bottom` is in range, by half the divisions."""
    bottom, half = bottom.at_least(2.0 ** (-511 if bottom.bits == 64 else -63)), bottom.lanes // 2
    first, second = bottom.pick(range(half)), bottom.pick(range(half, 2 * half))
    both = (first * second).reciprocal()
    return top * (both * second).pick(range(2 * half), both * first)


class _Tally(Value):
    """A term that is added to its sum as 64-bit integers, which are carried as float64."""

    def __radd__(self, total: Value) -> Value:
        return total.on_bits("add", self)


@functools.cache
def tally(bits: int) -> tuple[Callable[..., Value], Callable[..., Value]]:
    """Return the term and the finish of Σ min(a, b), for words that pack cells of so many bits.

    The cells of a word are summed side by side, so unless they are single bits a row's sum must
    fit one cell. Such rows' biases are their sums, and they finish as Σ |a − b|.
    """

    def term(xp: object, a: Value, b: Value) -> Value:
        least = a.on_bits("and_", b).intrinsic("ctpop") if bits == 1 else a.least_cells(b, bits)
        return _Tally(least._builder, least.value)

    def finish(total: Value, u: Value, v: Value, c: object) -> Value:
        if bits > 1:
            for shift in (32, 16)[: 32 // bits]:
                total = total.on_bits("add", total.on_bits("lshr", shift))
            total = total.on_bits("and_", 2**bits - 1)
        # With the exponent of 2⁵², the low bits of a float64 are a whole number.
        total = total.on_bits("or_", 0x433 << 52) - 2.0**52
        return total if bits == 1 else u + v - total * 2

    return term, finish
