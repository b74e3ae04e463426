"""Matérn's kernels, for fields that are rougher than the Gaussian kernel assumes."""

import functools
import math
from dataclasses import dataclass
from typing import Any

from .. import _checks
from .._arrays import Array, Block
from ._base import Rates, Traits
from ._radial import Radial
from ._reductions import DIFFERENCES, SQEUCLIDEAN, Reduction

_SERIES_BELOW, _TERMS = 0.125, 11
"""For a smaller t, k − 1 would cancel to t²: so many terms of its series reach the last place."""


@functools.cache
def _profile_of(nu: float, whole: bool) -> Any:
    """Return the profile of (1 + q(t)) exp(−t), where s is t², and q is 0, t or t + t² / 3."""
    square = 1 / 3 if nu == 2.5 else 0
    series = [(1 - j + square * j * (j - 1)) * (-1) ** j / math.factorial(j) for j in range(_TERMS)]

    def profile(xp: Any, s: Any, u: Any, v: Any, c: Any) -> Any:
        t = xp.minimum(xp.sqrt(xp.maximum(s, 0.0)), 50.0)
        if nu == 0.5:
            return xp.exp(t * -1) if whole else xp.expm1(t * -1)
        decay, q = xp.exp(t * -1), t * (t * square + 1) if square else t
        if whole:
            return q * decay + decay
        small = t * series[-1]
        for coefficient in series[-2:1:-1]:
            small = (small + coefficient) * t
        return xp.where(t < _SERIES_BELOW, small * t, q * decay + xp.expm1(t * -1))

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

    def __post_init__(self) -> None:
        self._check(gamma=_checks.positive, nu=_checks.number)
        if self.nu not in (0.5, 1.5, 2.5):
            raise _checks.refuse("nu", self.nu, "0.5, 1.5 or 2.5 (for infinity, use RBF)")

    @property
    def _traits(self) -> Traits:  # type: ignore[override]
        cusp = "Matérn's kernel with nu=0.5 is not differentiable" * (self.nu == 0.5)
        return Traits(stationary=True, no_gradient=cusp)

    @property
    def _reduction(self) -> Reduction:  # type: ignore[override]
        # At its cusp, the root would magnify the expansion's rounding to 1e-7.
        return DIFFERENCES if self.nu == 0.5 else SQEUCLIDEAN

    _profile = property(lambda self: _profile_of(self.nu, False))
    _whole_profile = property(lambda self: _profile_of(self.nu, True))

    def _constants(self, centre: Array) -> tuple[float, ...]:
        return (4 * self.nu * self.gamma,)

    def _rates(self, values: Block, x: Block, rows: Block) -> Rates:
        # The derivative is a multiple of the next rougher of these kernels, with the same t.
        gamma = self.gamma * self.nu / (self.nu - 1)
        pulls = 2 * gamma * Matern(gamma, self.nu - 1)(x, rows)
        return Rates(pulls, pulls)
