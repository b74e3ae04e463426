"""The route that is ordinary PCA of Nyström features whose error is proved to meet `tol`.

What the features miss of K is positive semi-definite. So its trace, which is summed in the same
pass as their scatter, bounds the error of every eigenvalue and every residual.

The features come in order of falling variance. Products of two late ones move the answer only to
second order, so they are left out and bounded. That saves about a fifth of a long fit.
"""

import math

from ...._runtime import progress
from ...._solvers.eigen import accuracy_needed
from ...nystrom.moments import feature_moments
from ..bounds import NEGLIGIBLE
from ..planning.plans import LowRank
from ..pool_spectrum import PoolSpectrum
from ..problem import Problem, Solution
from .explicit import PrincipalAxes, principal_axes

_LATE_SHARE = 0.02
"""The share of the residual trace's aim that leaving out the late products should add."""

_ROUNDING_SHARE = 0.01
"""If the features' rounding would take more of `tol` than this, the pivots are reordered. The share
is small because the scores of a small component magnify that rounding."""


def _limit_rounding(problem: Problem, spectrum: PoolSpectrum) -> float:
    """Reorder the pivots if they magnify rounding too much, and return what it then adds."""
    cholesky = spectrum.chooser.cholesky
    error = cholesky.feature_rounding()
    if error <= _ROUNDING_SHARE * problem.request.tol * spectrum.values()[0]:
        return error
    cholesky.reorder()
    return cholesky.feature_rounding()


def _leading_count(spectrum: PoolSpectrum) -> int:
    """Return how many features must count as leading, by the pool's estimate of the bound."""
    values = spectrum.values()
    cholesky = spectrum.chooser.cholesky
    if not values[-1] > 0:
        return cholesky.rank
    # This inverts `bounds.of_late_features`, which is about λ_max (t / λ)².
    allowed = _LATE_SHARE * spectrum.target().aim
    return cholesky.rank_for(values[-1] * math.sqrt(allowed / values[0]))


def _meets_tolerance(problem: Problem, found: PrincipalAxes, trace_rounding: float) -> bool:
    request = problem.request
    residual_trace = found.bound.truncation
    is_rounding = residual_trace <= 4 * trace_rounding
    values = found.values[: found.axes.shape[1]]
    if not len(values):
        return is_rounding
    needed = accuracy_needed(values, request.tol, request.own_share)
    allowed = needed[-1]
    if request.count is None or len(values) < request.count:
        # An eigenvalue that the features lack may only be one that counts as zero.
        allowed = min(allowed, NEGLIGIBLE * values[0])
    return (is_rounding or residual_trace <= allowed) and sum(found.bound) <= needed[0]


def low_rank(problem: Problem, plan: LowRank, spectrum: PoolSpectrum) -> Solution | None:
    """Solve from the pivots of a Cholesky factorisation. Return None if they miss `tol`."""
    chooser = spectrum.chooser
    rounds = chooser.rounds_to_trace(spectrum.target, plan.most_rank, plan.free_rank)
    for failures, is_promising in enumerate(rounds):
        if not is_promising:
            break
        feature_rounding = _limit_rounding(problem, spectrum)
        features = chooser.cholesky.features()
        progress.expect(1.3)  # The scores follow.
        # Once the pool's estimates have failed, every product is summed.
        leading = features.rank if failures else _leading_count(spectrum)
        summed = feature_moments(problem, features, leading)
        found = principal_axes(problem, summed, chooser.cholesky.cancellation, feature_rounding)
        if _meets_tolerance(problem, found, chooser.trace_rounding):
            projection = features.projection(found.axes, summed.moments.mean)
            return Solution(
                plan, found.values, projection, found.bound, found.trace, rank=features.rank
            )
        progress.expect(math.inf)
    return None
