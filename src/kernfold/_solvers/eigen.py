"""What the eigensolvers are asked, and what they answer."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._arrays import Array, Block
from .vectors import scaled_columns

Operator = Callable[[Block], Block]
"""Maps an (n, b) block V to A V, for a symmetric A. Both lie where the solver's `Vectors` do."""

OWN_SHARE = 0.01
"""A residual is never over this share of its own eigenvalue, or a vector that had found nothing
would pass for a pair with a tiny eigenvalue."""


class LowPrecision(NamedTuple):
    """A cheaper operator, whose product with a unit vector is within `error` of the true one."""

    apply: Operator
    error: float


def accuracy_needed(values: Array, tol: float, own_share: float) -> Array:
    """Return the residual that each eigenpair may have, for descending `values`.

    That is tol λ_max. A score divides the residual by √λ, so for a small λ it is no more than
    10 tol √(λ λ_max). It is never over ``own_share * λ``.
    """
    roots = np.sqrt(np.maximum(values, 0))
    by_tolerance = tol * roots[0] * np.minimum(roots[0], 10 * roots)
    return np.minimum(by_tolerance, own_share * roots**2)


@dataclass(frozen=True)
class Goal:
    """The `count` largest eigenpairs, to `tol`, within `max_products` products.

    Attributes
    ----------
    absolute_rounding, relative_rounding : float
        Rounding makes the operator uncertain by the first, plus λ_max times the second.
    cluster_width : float
        Davidson's method also returns up to two further pairs, if their values are within this
        distance of the last one wanted.
    stops_early : bool
        Stop where one more step should meet `tol`, for a caller who takes that step and measures
        the result.
    own_share : float
        As `accuracy_needed` takes it.
    """

    count: int
    tol: float
    max_products: int
    absolute_rounding: float = 0.0
    relative_rounding: float = 2e-15
    cluster_width: float = 0.0
    stops_early: bool = False
    own_share: float = OWN_SHARE

    def rounding(self, values: Array) -> float:
        """Return what rounding may add to a residual."""
        return float(self.absolute_rounding + self.relative_rounding * np.abs(values).max())

    def allowed(self, values: Array) -> Array:
        """Return the computed residuals at which to stop."""
        rounding = self.rounding(values)
        needed = accuracy_needed(values, self.tol, self.own_share)
        return np.maximum(needed - rounding, rounding)


class Eigenpairs(NamedTuple):
    """The answer of every eigensolver."""

    values: Array
    """(k,), descending."""
    vectors: Block
    """(n, k), orthonormal."""
    images: Block
    """(n, k), the operator times `vectors`."""
    products: int
    product_error: Array | float = 0.0
    """(k,), a bound on the error that low precision has left in each of `images`."""
    ceiling: float = -math.inf
    """A bound on every further eigenvalue. It is infinite if the solver could not show one."""

    @property
    def room_above(self) -> float:
        """How far above the last value a further eigenvalue may lie."""
        return max(self.ceiling - float(self.values[-1]), 0)

    @property
    def residuals(self) -> Block:
        """A v - λ v for each pair."""
        return self.images - scaled_columns(self.vectors, self.values)
