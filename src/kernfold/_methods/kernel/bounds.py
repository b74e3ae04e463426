"""The error bound. Routes measure, and only this file turns a measurement into an allowance.

An allowance for rounding that is marked empirical takes the errors of a sum as independent, with a
factor that `tests/kernel_pca/test_routes.py` holds against extended precision.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ..._arrays import Array

UNIT, SINGLE = 2.0**-53, 2.0**-24
"""The relative rounding error of one operation in float64, and in float32."""

NEGLIGIBLE = 1e-12
"""The share of the largest eigenvalue at or below which a component is a column of zeros."""


class ErrorBound(NamedTuple):
    """The terms of a bound on ‖HKHv − λv‖, which is their sum by the triangle inequality."""

    residual: float
    """As computed, with what low precision left in it, or the room for a skipped value if more."""
    rounding: float
    """Of the kernel's values, and of the sums over them."""
    input: float
    """Of the kernel's coordinates."""
    truncation: float = 0.0
    """The trace of K less its Nyström approximation. That is semi-definite: no norm is more."""
    skipped_scatter: float = 0.0

    def relative(self, top: float, dtype: Any) -> float:
        """Return the bound over λ_max, for eigenvectors that are stored as `dtype`."""
        return float(sum(self) / top) + output(dtype)


def output(dtype: Any) -> float:
    """Return what storing v adds, over λ_max: it moves by a unit, and A − λ has a norm up to 2."""
    return 2 * SINGLE if dtype == np.float32 else 0.0


def product_rounding(n: int, bias: float, dtype: Any) -> tuple[float, float]:
    """Return a and b of the error a + b λ_max in a product with values up to 1 (empirical)."""
    unit = SINGLE if dtype == np.float32 else UNIT
    return 8 * unit * math.sqrt(n), unit * (16 + bias)


def negligible_value(tol: float, n: int) -> float:
    """Return the values of a narrow kernel that may be taken as 0.

    They move the matrix by at most n times that, and its λ_max is at least ½. The compiled
    exponential goes no lower than 2e-22.
    """
    return max(min(tol, 1e-3) / (40 * n), 1e-21)


def row_rounding(exposure: float) -> float:
    """Return the relative error of an exponent whose rows were rounded to float32 (empirical)."""
    return 2 * SINGLE * math.sqrt(exposure)


def single_rounding(exposure: float, bias: float) -> float:
    """Return the relative error of float32 values between the rows furthest from the centre."""
    return row_rounding(exposure) + SINGLE * bias


def scatter_rounding(size: float, top: float = 0.0, bias: float = 0.0) -> float:
    """Return the error of a scatter matrix, from its trace about the origin (empirical)."""
    return top * 4 * UNIT * (64 + bias) + 8 * UNIT * size


def length_rounding(sizes: Any, bias: float) -> Any:
    """Return the error of a squared distance in feature space, from its terms (empirical)."""
    return 32 * UNIT * (1 + bias / 16) * sizes


def coordinate_rounding(input_error: float, total: float, top: float) -> float:
    """Return what moving each row's features by `input_error` adds: ‖ΔF‖ ‖Fᵀv‖."""
    return input_error * math.sqrt(total * max(top, 0))


def supplied_rounding(values: Array, unit: float) -> float:
    """Return the error of a value that the user supplied, of which n times bounds the matrix's.

    Values in half precision were rounded once, and the largest would overstate that.
    """
    return unit * float(np.sqrt(np.mean(values**2)) if unit > SINGLE else np.abs(values).max())


def quantum(values: Array, unit: float) -> float:
    """Return the decimal place that the large values were rounded to, as in a text file, or 0.

    A place that leaves the largest under three digits is no rounding: such values are counts.
    """
    largest = float(np.abs(values).max())
    large, error = values[np.abs(values) >= largest / 9], 4 * unit * largest
    for digits in range(1, 8):
        place = 10.0 ** (math.floor(math.log10(largest or 1)) - digits)
        if np.abs(large - np.round(large / place) * place).max() <= error < place / 8:
            return place * (digits > 1)
    return 0.0


def residual_trace(trace: float, values: Array, distances: float, sampled: float) -> float:
    """Bound the trace that the pivots miss, where no pass has summed it.

    They hold at least the `values` that were found, and miss no more of a row than its squared
    distance from one of them. Near float64's limit their rounding matters, which a sample shows.
    """
    return max(min(trace - float(values.sum()), distances), 2 * sampled)


def skipped_scatter(variances: Array, summed: Array, values: Array, axes: Array) -> float:
    """Bound what the entries of a scatter that are not `summed` add to a residual.

    With features F and those entries Δ, the pair (λ, u) of the scatter without them gives the
    vector F u / √λ the residual F Δ u / √λ. Column i of F has the length σᵢ.
    """
    variances = np.maximum(variances, 0)
    loads = (variances / values.max(initial=1e-300)) @ ~summed * np.sqrt(variances)
    return float((loads @ np.abs(axes) / np.sqrt(values)).max(initial=0) * values.max(initial=0))
