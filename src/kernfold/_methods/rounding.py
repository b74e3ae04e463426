"""The allowances for rounding error, which every kernel method shares.

One that is marked empirical takes the errors of a sum as independent, with a factor that
`tests/kernel_pca/test_routes.py` holds against extended precision. Wherever `cancellation` is an
argument, it is a kernel value's error in units of its last place, as `Backend.rounding` gives it.
"""

import math
from typing import Any

import numpy as np
from scipy import linalg

from .._arrays import Array

UNIT = 2.0**-53
"""The relative rounding error of one operation in float64."""

SINGLE = 2.0**-24
"""The same in float32."""


def of_stored_vectors(dtype: Any) -> float:
    """Return what storing v adds to ‖Av − λv‖ / λ_max.

    Rounding moves v by a unit in its last place, and ‖A − λ‖ is at most 2 λ_max.
    """
    return 2 * SINGLE if dtype == np.float32 else 0.0


def of_product(n: int, cancellation: float, dtype: Any) -> tuple[float, float]:
    """Return a and b of the error a + b λ_max in a product with values up to 1 (empirical)."""
    unit = SINGLE if dtype == np.float32 else UNIT
    return 8 * unit * math.sqrt(n), unit * (16 + cancellation)


def of_single_rows(squared_radius: float) -> float:
    """Return the relative error of a value whose rows were rounded to float32 (empirical).

    `squared_radius` is as `KernelEvaluator.squared_radius` gives it.
    """
    return 2 * SINGLE * math.sqrt(squared_radius)


def of_single_values(squared_radius: float, cancellation: float) -> float:
    """Return the relative error of float32 values between the rows furthest from the centre."""
    return of_single_rows(squared_radius) + SINGLE * cancellation


def of_scatter(trace: float, top: float = 0.0, cancellation: float = 0.0) -> float:
    """Return the error of a scatter, from its trace about the origin and λ_max (empirical)."""
    return top * 4 * UNIT * (64 + cancellation) + 8 * UNIT * trace


def of_squared_length(magnitudes: Any, cancellation: float) -> Any:
    """Return the error of a squared distance in feature space (empirical).

    `magnitudes` is the sum of the sizes of its terms.
    """
    return 32 * UNIT * (1 + cancellation / 16) * magnitudes


def of_features(mix: Array, value_norms: Array, variances: Array, cancellation: float) -> float:
    """Return what the rounding of the Nyström features F = K mixᵀ adds to a residual (empirical).

    `value_norms` are the lengths of the columns of K, and `variances` the squared ones of F. Each
    term of column j is rounded by a unit, and its error δⱼ changes F Fᵀ by about ‖δⱼ‖ ‖Fⱼ‖.
    """
    errors = np.linalg.norm(mix * (UNIT * value_norms), axis=1)
    total = float(linalg.norm(errors * np.sqrt(variances), check_finite=False))
    return 4 * (1 + cancellation / 16) * total


def of_coordinates(input_error: float, total_weight: float, top: float) -> float:
    """Return what moving each row's features F by `input_error` adds to a residual: ‖ΔF‖ ‖Fᵀv‖."""
    return input_error * math.sqrt(total_weight * max(top, 0))


def of_supplied_values(values: Array, unit: float) -> float:
    """Return the error of a value that the user supplied, of which n times bounds the matrix's.

    Values in half precision were rounded once, and the largest would overstate that.
    """
    return unit * float(np.sqrt(np.mean(values**2)) if unit > SINGLE else np.abs(values).max())


def last_decimal_place(values: Array, unit: float) -> float:
    """Return the decimal place that the large values were rounded to, as in a text file, or 0.

    A place that leaves the largest under three digits is no rounding: such values are counts.
    """
    largest = float(np.abs(values).max())
    large = values[np.abs(values) >= largest / 9]
    binary_error = 4 * unit * largest
    for digits in range(1, 8):
        place = 10.0 ** (math.floor(math.log10(largest or 1)) - digits)
        off_the_grid = np.abs(large - np.round(large / place) * place).max()
        if off_the_grid <= binary_error < place / 8:
            return place if digits > 1 else 0.0
    return 0.0
