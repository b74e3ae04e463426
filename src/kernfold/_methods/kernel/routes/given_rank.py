"""The route for ``rank=r``, where pivots of that rank cannot be proved to meet `tol`."""

import math

from ...._runtime import progress
from ...nystrom.features import NystromFeatures
from ..planning.nystrom_costs import NystromCosts
from ..planning.plans import Nystrom, ProblemSizes
from ..pool_spectrum import PoolSpectrum
from ..problem import Problem, Solution
from .nystrom import solve_in_span
from .trial import rank_trial

QUICK_RANK = 500
"""So many of Cholesky's pivots take less time than anyone notices."""

_FINE = 1e-2
"""Below this residual trace, over λ_max, the error lies in a table's tails and not in its bulk.
Pivots then do best where Cholesky puts them: moved to means, they err up to 1,000 times more."""

_WORTH_PROVING = 1e-3
"""A residual trace so small is a useful bound, which only the whole covariance can prove."""


@progress.muted
def _landmarks(spectrum: PoolSpectrum, rank: int) -> tuple[NystromFeatures, bool]:
    """Return landmarks of a rank, and whether their residual trace is worth proving.

    They are pivots where those will miss little, and otherwise means of rows.
    """
    chooser = spectrum.chooser
    chooser.grow_to_rank(min(rank, QUICK_RANK))
    if chooser.trend.rank_for(_FINE * spectrum.values()[0]) > rank:
        return chooser.of_rank(rank), False
    chooser.grow_to_target(spectrum.target, rank, rank, margin=1)
    chooser.grow_to_rank(rank)
    is_worth_proving = chooser.cholesky.residual_trace <= _WORTH_PROVING * spectrum.values()[0]
    return chooser.cholesky.features(), is_worth_proving


def given_rank(
    problem: Problem, plan: Nystrom, sizes: ProblemSizes, spectrum: PoolSpectrum
) -> Solution:
    """Solve in float64, so that `transform` repeats the training scores."""
    subsample = spectrum.chooser.subsample
    features, proves_trace = _landmarks(spectrum, plan.rank)
    spectrum.chooser.release_pivots()
    costs = NystromCosts(sizes)
    trial = rank_trial(problem, subsample, features, sizes.n_components, allow_single=False)
    while True:
        attempt = solve_in_span(problem, plan, costs, subsample, trial, proves_trace)
        if not (attempt.lacks_variance and trial.error < math.inf):
            return attempt.solution
        del attempt  # Its scores are as long as the table.
        trial = trial.with_more_components()
