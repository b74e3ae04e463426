"""What the pivots so far tell of the wanted eigenvalues, and so of the residual trace to aim at."""

import numpy as np

from ..._arrays import Array
from ..._solvers.eigen import accuracy_needed
from ..nystrom.landmarks import LandmarkChooser, TraceTarget
from .problem import Problem

_GROWTH = 1.3
"""The estimate is worked out again once there are so many times as many features to go by."""


class PoolSpectrum:
    """A chooser of landmarks for a problem, with the eigenvalues of its pool.

    Attributes
    ----------
    chooser : LandmarkChooser
    """

    def __init__(self, problem: Problem) -> None:
        self.chooser = LandmarkChooser(problem, greedy=problem.request.rank is None)
        self._problem = problem
        self._values = np.zeros(1)
        self._features_used = 0

    def values(self) -> Array:
        """Return the pool's estimate, from below, of the eigenvalues that are wanted."""
        problem = self._problem
        cholesky = self.chooser.cholesky
        # The features come in order of falling variance, so the first hold the leading axes.
        number = problem.request.number
        wanted = cholesky.rank if number is None else min(2 * number + 24, cholesky.rank)
        if wanted <= _GROWTH * self._features_used:
            return self._values

        features = cholesky.leading_features(wanted)
        shares = cholesky.weights / cholesky.weights.sum()
        centred = features - (features @ shares)[:, None]
        centred *= np.sqrt(problem.total_weight * shares)
        values = np.r_[np.linalg.eigvalsh(centred @ centred.T)[::-1], 0.0]
        kept = problem.request.count_in(values, values.sum() + cholesky.residual_trace)
        self._values = values[:kept]
        self._features_used = wanted
        return self._values

    def target(self) -> TraceTarget:
        """Return the residual trace that would prove every wanted pair to meet `tol`."""
        request = self._problem.request
        values = self.values()
        needed = accuracy_needed(values, request.tol, request.own_share)
        return TraceTarget(aim=request.tol * values[-1], acceptable=needed[-1], scale=values[0])

    def count_for(self, share: float, most_rank: int) -> int:
        """Return about how many components explain a share of the variance."""
        # The pivots should miss well under the rest. The anchored trace is up to twice the centred.
        self.chooser.grow_to_trace((1 - share) * self.chooser.trend.first_trace / 5, most_rank)
        self._features_used = 0
        return len(self.values())
