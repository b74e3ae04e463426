"""What the eigensolvers are asked, and what they answer."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._arrays import Array

Operator = Callable[[Array], Array]
"""Maps an (n, b) block V to A V, for a symmetric A."""

OWN_SHARE = 0.01
"""A residual is never over this share of its own eigenvalue, or a vector that had found nothing
would pass for a tiny pair."""


class LowPrecision(NamedTuple):
    """A cheaper operator, whose image of a unit vector is within `error` of the true one."""

    apply: Operator
    error: float


def accuracy_needed(values: Array, tol: float, own_share: float) -> Array:
    """Return the residual that each eigenpair may have, for descending `values`.

    That is tol λ_max, and less for a small λ, since a score divides the residual by √λ. It is never
    over ``own_share * λ``.
    """
    sizes = np.sqrt(np.maximum(values, 0))
    return np.minimum(tol * sizes[0] * np.minimum(sizes[0], 10 * sizes), own_share * sizes**2)


@dataclass(frozen=True)
class Goal:
    """The `count` largest eigenpairs, to `tol`, within `max_products` products.

    Rounding makes the operator uncertain by ``noise + drift * λ_max``. Davidson's method also
    returns up to two further pairs, if their values are within `band` of the last one wanted. If
    `early`, it stops where one more step should meet `tol`, for a caller who measures the result.
    """

    count: int
    tol: float
    max_products: int
    noise: float = 0.0
    drift: float = 2e-15
    band: float = 0.0
    early: bool = False
    own_share: float = OWN_SHARE

    def rounding(self, values: Array) -> float:
        """Return what rounding may add to a residual."""
        return float(self.noise + self.drift * np.abs(values).max())

    def allowed(self, values: Array) -> Array:
        """Return the computed residuals at which to stop."""
        rounding = self.rounding(values)
        needed = accuracy_needed(values, self.tol, self.own_share)
        return np.maximum(needed - rounding, rounding)


class Eigenpairs(NamedTuple):
    """The answer of every eigensolver."""

    values: Array
    """(k,), descending."""
    vectors: Array
    """(n, k), orthonormal."""
    images: Array
    """(n, k), the operator times `vectors`."""
    products: int
    product_error: Array | float = 0.0
    """(k,), a bound on the error that low precision has left in each of `images`."""
    ceiling: float = -math.inf
    """What no further eigenvalue exceeds. Infinite if that is not known."""

    @property
    def unseen(self) -> float:
        """How far above the last value a further eigenvalue may lie."""
        return max(self.ceiling - float(self.values[-1]), 0)

    @property
    def residuals(self) -> Array:
        """A v - λ v for each pair."""
        return self.images - self.vectors * self.values


def norms(columns: Array) -> Array:
    """Return the length of each column."""
    return np.sqrt(np.einsum("ij,ij->j", columns, columns))


def random_block(n: int, width: int, seed: int = 0) -> Array:
    """Return columns of about unit length that are the same in every run."""
    return ((np.random.default_rng(seed).random((width, n)) - 0.5) * np.sqrt(12 / n)).T
