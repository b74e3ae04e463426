"""The terms of the bound on a residual. `_methods/rounding.py` has the allowances for rounding."""

import math
from typing import Any, NamedTuple

from ..._arrays import Array
from .. import rounding

NEGLIGIBLE = 1e-12
"""The share of the largest eigenvalue at or below which a component is a column of zeros."""


class ErrorBound(NamedTuple):
    """The terms of a bound on ‖HKHv − λv‖, which is their sum by the triangle inequality."""

    solver: float
    """The residual that the solver left, with any error from low precision. If a skipped
    eigenvalue could lie further above the last one than that, it is that distance."""
    rounding: float
    """Of the kernel's values, and of the sums over them."""
    input: float
    """Of the kernel's coordinates."""
    truncation: float = 0.0
    """The trace of K less its Nyström approximation, which is semi-definite and so has no larger
    norm. It includes `of_late_features`."""

    def relative(self, top: float, dtype: Any) -> float:
        """Return the bound over λ_max, for eigenvectors that are stored as `dtype`."""
        return float(sum(self) / top) + rounding.of_stored_vectors(dtype)


def negligible_value(tol: float, n: int) -> float:
    """Return the values of a narrow kernel that may be taken as 0.

    They move the matrix by at most n times that, and its λ_max is at least ½. So they take at most
    a twentieth of `tol`. The exponential of a kernel's formula goes no lower than 2e-22.
    """
    return max(min(tol, 1e-3) / (40 * n), 1e-21)


def of_late_features(late_trace: float, values: Array) -> float:
    """Bound the error of the eigenpairs of a scatter [A B; Bᵀ C], if C was taken as 0.

    The whole is semi-definite, so with t = tr C, ‖C‖ ≤ t and ‖B‖² ≤ t λ_max. The Schur complement
    at an eigenvalue λ is A + B (λ − C)⁻¹ Bᵀ, which C changes by at most λ_max t² / (λ (λ − t)).
    No eigenvalue moves further than that. The late part of an axis is at most √(t λ_max) / λ long,
    so a residual grows by at most t² √λ_max / λ^1.5, which is less still.
    """
    if not late_trace:
        return 0.0
    least = float(values[-1])
    if least <= late_trace:
        return math.inf
    return float(values[0]) * (late_trace / least) * (late_trace / (least - late_trace))


def residual_trace(
    trace: float, values: Array, total_squared_distance: float, sampled: float
) -> float:
    """Bound the trace that the landmarks miss, where no pass has summed it.

    They hold at least the `values` that were found, and miss no more of a row than its squared
    distance from one of them. Near float64's limit their rounding matters, which a sample shows.
    """
    return max(min(trace - float(values.sum()), total_squared_distance), 2 * sampled)
