"""The functions that a kernel's formula may call, as lines of Triton.

`kernels._maths` has the same functions for arrays.
"""

import math

from .symbols import Symbol

_SERIES_BELOW = 0.35
"""For a smaller argument, eˣ − 1 would lose over two bits to the subtraction."""

_SERIES_TERMS = {True: 7, False: 13}
"""So many terms of its Taylor series then reach the last place of float32, and of float64."""


def where(condition: Symbol, chosen: Symbol | float, other: Symbol | float) -> Symbol:
    """Return `chosen` where the condition holds, and `other` elsewhere."""
    return condition.body.line("tl.where({}, {}, {})", condition, chosen, other)


def minimum(x: Symbol, limit: float) -> Symbol:
    """Return the lesser. NaN stays NaN."""
    return where(x > limit, limit, x)


def maximum(x: Symbol, limit: float) -> Symbol:
    """Return the greater. NaN stays NaN."""
    return where(x < limit, limit, x)


def exp(x: Symbol) -> Symbol:
    """Return eˣ. In float32, the hardware has one instruction for a power of 2."""
    if x.body.is_single:
        return x.body.line("tl.exp2({})", x * math.log2(math.e))
    return x.body.line("tl.exp({})", x)


def expm1(x: Symbol) -> Symbol:
    """Return eˣ − 1, without cancellation near 0."""
    terms = _SERIES_TERMS[x.body.is_single]
    series = x * (1 / math.factorial(terms))
    for power in range(terms - 1, 0, -1):
        series = (series + 1 / math.factorial(power)) * x
    return where(abs(x) < _SERIES_BELOW, series, exp(x) - 1)


def sqrt(x: Symbol) -> Symbol:
    """Return the square root."""
    return x.body.line("tl.sqrt({})", x)


def safe_divide(top: Symbol, bottom: Symbol) -> Symbol:
    """Return the ratio to a `bottom` that is not negative, where 0 / 0 is 0."""
    return top / where(bottom > 0, bottom, 1)


moderate_divide = safe_divide
