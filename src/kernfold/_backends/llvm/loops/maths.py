"""The functions that a kernel's formula may call, as instructions.

`kernels._maths` has the same functions for arrays.
"""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

from numpy.polynomial import Chebyshev, Polynomial

from .values import Value


class _Format(NamedTuple):
    """An IEEE 754 format."""

    mantissa_bits: int
    exponent_bias: int
    exp_terms: int
    """The terms of the polynomial that `exp` needs to reach this format's precision."""

    @property
    def least_exponent(self) -> int:
        """The exponent of the smallest normal number."""
        return 1 - self.exponent_bias


_FORMATS = {32: _Format(23, 127, 6), 64: _Format(52, 1023, 11)}
"""float32 and float64, by their number of bits."""

_LEAST_ARGUMENT = -50.0
"""Lower arguments of `exp` are raised to this, so that nothing underflows. e⁻⁵⁰ is 2e-22."""

_TAYLOR_TERMS = 20
"""So many terms of the series of `exp` are exact to float64 over the reduced range."""

_BITS_OF_TWO_TO_THE_52 = 0x433 << 52
"""The bits of the float64 2⁵². In that binade, the last place of the mantissa is worth 1."""

minimum = Value.at_most
maximum = Value.at_least


@functools.cache
def _economised(terms: int) -> list[float]:
    """Return the coefficients of a near-best polynomial for (eˣ − 1) / x, for |x| ≤ ln 2 / 2.

    This is Chebyshev economisation: the Taylor series is mapped to [−1, 1], written in Chebyshev
    polynomials, and truncated. The constant term comes first.
    """
    half_width = math.log(2) / 2
    taylor = Polynomial([half_width**j / math.factorial(j + 1) for j in range(_TAYLOR_TERMS)])
    truncated = taylor.convert(kind=Chebyshev).truncate(terms).convert(kind=Polynomial)
    return [float(coefficient) / half_width**j for j, coefficient in enumerate(truncated.coef)]


def exp(x: Value, less_one: bool = False) -> Value:
    """Return eˣ, or eˣ − 1 with `less_one`, for x below the overflow threshold. It has no branch.

    Write x = n ln 2 + r, with a whole n and |r| ≤ ln 2 / 2. Then eˣ = 2ⁿ (eʳ − 1) + 2ⁿ, and a
    polynomial gives eʳ − 1. Near 0, where n = 0, the result eˣ − 1 thus suffers no cancellation.
    """
    form = _FORMATS[x.bits]
    x = x.at_least(_LEAST_ARGUMENT)
    # The last place of `shift` is worth 1, so adding it rounds x / ln 2 to n. The low bits of the
    # sum then hold n plus the bias, which is the exponent field of 2ⁿ.
    shift = 1.5 * 2**form.mantissa_bits + form.exponent_bias
    shifted = x * (1 / math.log(2)) + shift
    n = shifted - shift
    r = x - n * math.log(2)

    # Horner's rule gives the p of eʳ − 1 = r p(r).
    *lower, second, highest = _economised(form.exp_terms)
    p = r * highest + second
    for coefficient in reversed(lower):
        p = p * r + coefficient

    power = shifted.on_bits("shl", form.mantissa_bits)  # 2ⁿ
    scaled = (power * r) * p  # In this order, only one step has to wait for p.
    if less_one:
        return scaled + (power - 1.0)
    return scaled + power


def expm1(x: Value) -> Value:
    """Return eˣ − 1, without cancellation near 0."""
    return exp(x, less_one=True)


def sqrt(x: Value) -> Value:
    """Return the square root."""
    return x.intrinsic("sqrt")


def where(condition: Value, chosen: Value, other: Value) -> Value:
    """Return `chosen` where the condition holds, and `other` elsewhere."""
    return other.unless(condition, chosen)


def safe_divide(top: Value, bottom: Value) -> Value:
    """Return ``top / bottom`` for a `bottom` that is not negative, with 0 / 0 taken as 0."""
    smallest = 2.0 ** _FORMATS[bottom.bits].least_exponent
    return top / bottom.at_least(smallest)


def moderate_divide(top: Value, bottom: Value) -> Value:
    """Do as `safe_divide` does with half the divisions, if the square of `bottom` is finite.

    Division is slow, and one serves two lanes: with q = 1 / (a b), 1 / a = q b and 1 / b = q a.
    """
    root_of_smallest = 2.0 ** (_FORMATS[bottom.bits].least_exponent // 2)
    bottom = bottom.at_least(root_of_smallest)
    a = bottom.lower_half()
    b = bottom.upper_half()
    q = (a * b).reciprocal()
    over_a = q * b
    over_b = q * a
    reciprocals = over_a.pick(range(bottom.lanes), over_b)
    return top * reciprocals


class _IntegerTerm(Value):
    """A term whose lanes hold 64-bit integers, and which is added to its sum as such.

    In ``total + term``, Python prefers this `__radd__`, since this is a subclass of `Value`.
    """

    def __radd__(self, total: Value) -> Value:
        return total.on_bits("add", self)


def _sum_of_cells(words: Value, bits: int) -> Value:
    """Add up the cells of 16 or 32 bits in each 64-bit word. The sum must fit one cell."""
    shift = 32
    while shift >= bits:
        words = words.on_bits("add", words.on_bits("lshr", shift))
        shift //= 2
    return words.on_bits("and_", 2**bits - 1)


def _as_floats(integers: Value) -> Value:
    """Convert integers below 2⁵² to float64, for which AVX2 has no instruction."""
    return integers.on_bits("or_", _BITS_OF_TWO_TO_THE_52) - 2.0**52


@functools.cache
def tally(bits: int) -> tuple[Callable[..., Value], Callable[..., Value]]:
    """Return the term and the finish that compute Σ min(a, b) for rows of small whole numbers.

    Each 64-bit word of a row packs several *cells* of 1, 16 or 32 `bits`, one for each feature.

    For single bits, min(a, b) is a AND b, and the result is the number of bits that two rows share.

    Wider cells are summed side by side within their word, so a row's sum must fit one cell. The row
    terms u and v must be the rows' sums, and the result is Σ |a − b| = u + v − 2 Σ min(a, b).
    """

    def term(xp: object, a: Value, b: Value) -> Value:
        if bits == 1:
            shared = a.on_bits("and_", b)
            least = shared.intrinsic("ctpop")
        else:
            least = a.least_cells(b, bits)
        return _IntegerTerm(least._builder, least.value)

    def finish(total: Value, u: Value, v: Value, c: object) -> Value:
        if bits == 1:
            return _as_floats(total)
        shared = _as_floats(_sum_of_cells(total, bits))
        return u + v - shared * 2

    return term, finish
