"""The route that is ordinary PCA of Nyström features whose error is proved to meet `tol`.

What the features miss of K is positive semi-definite. So its trace, which is summed in the same pass
as their scatter, bounds the error of every eigenvalue and every residual.
"""

import math

from ...._runtime import progress
from ...._solvers.eigen import accuracy_needed
from ...nystrom.covariance import feature_moments
from ..bounds import NEGLIGIBLE
from ..planning.plans import LowRank
from ..pool_spectrum import PoolSpectrum
from ..problem import Problem, Solution
from .explicit import PrincipalAxes, principal_axes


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
    """Solve from the pivots of a Cholesky factorisation. Return None if they fall short of `tol`."""
    chooser = spectrum.chooser
    for is_promising in chooser.rounds_to_trace(spectrum.target, plan.most_rank, plan.free_rank):
        if not is_promising:
            break
        features = chooser.cholesky.features()
        progress.expect(1.3)  # The scores follow.
        moments, residual_trace = feature_moments(problem, features)
        found = principal_axes(problem, moments, residual_trace, chooser.cholesky.cancellation)
        if _meets_tolerance(problem, found, chooser.trace_rounding):
            projection = features.projection(found.axes, moments.mean)
            return Solution(
                plan, found.values, projection, found.bound, found.trace, rank=features.rank
            )
        progress.expect(math.inf)
    return None
