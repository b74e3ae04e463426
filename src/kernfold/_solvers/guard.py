"""Evidence that no eigenvalue above the last one found has been skipped.

A small residual puts a Ritz value near *some* eigenvalue. To show that none is missing above it,
solve (σ − A) x = z for a random z, in the same search space, less the pairs that were found. Along
an eigenvector whose value is above σ, the residual of that system cannot shrink until the search
finds the vector. So a residual far below z's share of any one direction says that there is none.
"""

import math

import numpy as np
from scipy import special

from .._arrays import Array
from .eigen import Eigenpairs, Goal
from .subspace import Subspace

MISS_CHANCE = 1e-4
"""The chance that the random vectors all but miss a given direction."""

_LEEWAY = 0.25
"""The residuals hardly change if σ moves by this share of its gap to the next Ritz value."""


class Guard:
    """The random right-hand sides z, which are columns of about unit length."""

    def __init__(self, vectors: Array, goal: Goal) -> None:
        self._vectors, self._goal = vectors, goal
        n, width = vectors.shape
        self._limit = math.sqrt(special.chdtri(width, 1 - MISS_CHANCE) / n)
        self.ceiling = math.inf
        """What no further eigenvalue exceeds, once that has been shown."""

    @property
    def is_clear(self) -> bool:
        """Whether it has been shown that nothing is missing."""
        return self.ceiling < math.inf

    def check(self, space: Subspace, pairs: Eigenpairs) -> Array:
        """Return the residuals of the system, and set `ceiling` if they are small enough."""
        last, slack = float(pairs.values[-1]), float(self._goal.allowed(pairs.values)[-1]) / 2
        residuals, rounding = space.shifted_residuals(self._vectors, last + slack)
        # Where the last value is itself only rounding, one product has shown all that is larger.
        if abs(last) <= 2 * slack or np.linalg.norm(residuals) <= self._limit + rounding:
            shift = last + slack
            self.ceiling = shift - _LEEWAY * min(shift - space.runner_up, abs(shift))
        return residuals

    def carry_over(self, space: Subspace, pairs: Eigenpairs) -> None:
        """Go on from the residuals, since the space is about to restart."""
        if not self.is_clear:
            self._vectors = self.check(space, pairs)
