"""Matérn's kernels, for fields that are rougher than the Gaussian kernel assumes."""

import functools
import math
from dataclasses import dataclass
from typing import Any

from .. import _checks
from .._arrays import Array, Block
from ._base import GradientCoefficients, Traits
from ._description import Description
from ._radial import Radial
from ._reductions import DIFFERENCES, SQEUCLIDEAN, Reduction

_SERIES_BELOW = 0.125
"""For a smaller t, the terms of k − 1 would cancel down to t², so its Taylor series is used."""

_SERIES_TERMS = 11
"""So many terms of that series reach the last place of float64."""

_LARGEST_T = 50.0
"""Beyond this the kernel is 0 to the last place. The cap keeps an infinite t from giving NaN."""


@functools.cache
def _profile_of(nu: float, with_constant: bool) -> Any:
    """Return the profile of k = (1 + q(t)) exp(−t), or of k − 1, where its argument s is t².

    For ν = ½, 3/2 and 5/2, q(t) is 0, t and t + t² / 3.
    """
    quadratic = 1 / 3 if nu == 2.5 else 0
    series = [
        (1 - j + quadratic * j * (j - 1)) * (-1) ** j / math.factorial(j)
        for j in range(_SERIES_TERMS)
    ]

    def profile(xp: Any, s: Any, u: Any, v: Any, c: Any) -> Any:
        t = xp.minimum(xp.sqrt(xp.maximum(s, 0.0)), _LARGEST_T)
        exponent = t * -1
        if nu == 0.5:
            return xp.exp(exponent) if with_constant else xp.expm1(exponent)
        decay = xp.exp(exponent)
        q = t * (t * quadratic + 1) if quadratic else t
        if with_constant:
            return q * decay + decay
        # Horner's rule, down to the term in t², which is the first that is not 0.
        near_zero = t * series[-1]
        for coefficient in series[-2:1:-1]:
            near_zero = (near_zero + coefficient) * t
        return xp.where(t < _SERIES_BELOW, near_zero * t, q * decay + xp.expm1(exponent))

    return profile


@dataclass(frozen=True)
class Matern(Radial):
    """Matérn's kernel with the length scale 1 / √(2γ), so that it tends to ``RBF(gamma)`` with ν.

    With t = 2 √(νγ) ‖x − y‖ it is exp(−t), (1 + t) exp(−t) or (1 + t + t²/3) exp(−t).

    Parameters
    ----------
    gamma : float, default=0.1
        Above 0. The larger it is, the more local the kernel.
    nu : {0.5, 1.5, 2.5}, default=1.5
        The larger it is, the smoother the components.

    References
    ----------
    C. Rasmussen and C. Williams, Gaussian Processes for Machine Learning (2006), section 4.2.
    """

    nu: float = 1.5
    _description = Description(
        "Matérn's, of smoothness ν = {nu:g} and length scale 1/√(2γ)",
        spread="the sum of the features' variances",
    )

    def __post_init__(self) -> None:
        self._check(gamma=_checks.positive, nu=_checks.number)
        if self.nu not in (0.5, 1.5, 2.5):
            raise _checks.refuse("nu", self.nu, "0.5, 1.5 or 2.5 (for infinity, use RBF)")

    @property
    def _traits(self) -> Traits:  # type: ignore[override]
        cusp = "Matérn's kernel with nu=0.5 is not differentiable" if self.nu == 0.5 else ""
        return Traits(stationary=True, no_gradient=cusp)

    @property
    def _reduction(self) -> Reduction:  # type: ignore[override]
        # At its cusp, the root would magnify the expansion's rounding to 1e-7.
        return DIFFERENCES if self.nu == 0.5 else SQEUCLIDEAN

    @property
    def _profile(self) -> Any:
        return _profile_of(self.nu, with_constant=False)

    @property
    def _profile_with_constant(self) -> Any:
        return _profile_of(self.nu, with_constant=True)

    def _constants(self, centre: Array) -> tuple[float, ...]:
        return (4 * self.nu * self.gamma,)

    def _gradient(self, values: Block, x: Block, rows: Block) -> GradientCoefficients:
        # The derivative is a multiple of the next rougher of these kernels, with the same t.
        gamma = self.gamma * self.nu / (self.nu - 1)
        of_row = 2 * gamma * Matern(gamma, self.nu - 1)(x, rows)
        return GradientCoefficients(of_row, of_row)
