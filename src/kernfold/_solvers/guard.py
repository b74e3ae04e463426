"""Evidence that no eigenvalue above the last one found has been skipped.

A small residual puts a Ritz value near *some* eigenvalue. To show that none is missing above it,
solve (σ − A) x = z for a random z, in the same search space, less the pairs that were found. Along
an eigenvector whose value is above σ, the residual of that system cannot shrink until the search
finds the vector. So a residual far below z's share of any one direction says that there is none.
"""

import math

import numpy as np
from scipy import special

from .._arrays import Block
from .eigen import Eigenpairs, Goal
from .subspace import Subspace
from .vectors import norms

MISS_CHANCE = 1e-4
"""The chance that the random vectors all but miss a given direction."""

_LEEWAY = 0.25
"""The residuals hardly change if σ moves by this share of its gap to the next Ritz value."""


class Guard:
    """The random right-hand sides z, which are columns of about unit length.

    Attributes
    ----------
    ceiling : float
        A bound on every further eigenvalue, once one has been shown, and until then infinity.
    """

    def __init__(self, right_sides: Block, goal: Goal) -> None:
        self._right_sides = right_sides
        self._goal = goal
        # n times the squared share of one direction in the columns has a χ² distribution.
        n, width = right_sides.shape
        self._least_share = math.sqrt(special.chdtri(width, 1 - MISS_CHANCE) / n)
        self.ceiling = math.inf

    @property
    def is_satisfied(self) -> bool:
        """Whether it has been shown that nothing is missing."""
        return self.ceiling < math.inf

    def check(self, space: Subspace, pairs: Eigenpairs) -> Block:
        """Return the residuals of the system, and set `ceiling` if they are small enough."""
        last = float(pairs.values[-1])
        slack = float(self._goal.allowed(pairs.values)[-1]) / 2
        shift = last + slack
        residuals, rounding = space.shifted_residuals(self._right_sides, shift)
        # Where the last value is itself only rounding, one product has shown all that is larger.
        is_rounding = abs(last) <= 2 * slack
        if is_rounding or np.linalg.norm(norms(residuals)) <= self._least_share + rounding:
            self.ceiling = shift - _LEEWAY * min(shift - space.next_value, abs(shift))
        return residuals

    def carry_over(self, space: Subspace, pairs: Eigenpairs) -> None:
        """Go on from the residuals, since the space is about to restart."""
        if not self.is_satisfied:
            self._right_sides = self.check(space, pairs)
