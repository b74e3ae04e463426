"""The driver of a kernel discriminant: tune on rows left out, and then fit to all the rows."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from ...._arrays import Array, Block
from ...._backends.fallback import with_fallback
from ...._messages import Argument, Message, Wording
from ...._runtime import progress
from ....errors import ConvergenceWarning, _warn
from ...bandwidth import check_bandwidth
from ...kernel.fit import SolveReport
from ...nystrom import memory
from . import small_tables, solvers
from .grouping import Grouping, warn_of_untested
from .held_out import HeldOut, held_out_of
from .iterative import MOST_STEPS, IterativeRegression
from .large_tables import LargeSearch
from .leave_one_out import Recipe
from .left_out import Omissions, omissions_of
from .model import Discriminant, discriminant_of
from .regression import IndicatorFit, Regression
from .request import Request
from .table import Table
from .trials import Trial

_USELESS = 0.9
"""A fit whose loss is over this share of a guess's has found next to nothing."""

_MOST_UNEQUAL = 1e6
"""A column whose spread is so many times smaller than another's lies below the least ridge."""

_TUNING_COST = 8
"""The search takes about so many times as long for each of its rows as the last fit does."""


@dataclass(frozen=True)
class Fit:
    """Everything that a kernel discriminant finds.

    Attributes
    ----------
    accuracy : float
        On the rows left out.
    accuracies : dict
        That under each shrinkage that a search tried, in rising order.
    means : int
        How many of the landmarks are means of several rows.
    """

    discriminant: Discriminant
    recipe: Recipe
    shrinkage: float
    accuracy: float
    accuracies: dict[float, float]
    means: int
    report: SolveReport


class _Found(NamedTuple):
    """The trial that won, and the fit like it to all the rows."""

    trial: Trial
    regression: Regression
    fit: IndicatorFit
    ending: str
    """Why the landmarks ended, unless they turn out to have reached `tol`."""
    missed_share: float
    landmarks_by_class: bool


@with_fallback
def _on_small_table(
    data: Table, omissions: Omissions, groups: Array | None, request: Request
) -> _Found:
    trial = small_tables.best_trial(data, omissions, groups, request)
    regression = trial.regression
    matrix = regression.matrix
    most = min(request.rank or matrix.n, solvers.room_for_direct(matrix) - 1)
    ending = "stopped at rank" if regression.rank >= most else "stopped at rounding"
    return _Found(trial, regression, trial.fit, ending, regression.missed_share(matrix), False)


@with_fallback
def _on_large_table(table: Table, held_out: HeldOut, request: Request) -> _Found:
    search = LargeSearch(held_out, request)
    tuning = _TUNING_COST * held_out.data.rows.shape[0]
    with progress.part(tuning / (tuning + table.rows.shape[0])):
        trial, ending = search.run()
    regression, fit = search.fit_to(table)
    return _Found(trial, regression, fit, ending, search.missed_share(regression), True)


def _warn_of_units(sample: Block) -> None:
    """Warn if a column is so small beside another that not even the linear limit can see it."""
    if sparse.issparse(sample):
        return
    spreads = np.ptp(sample, axis=0)
    spreads = spreads[spreads > 0]
    if len(spreads) and spreads.max() > _MOST_UNEQUAL * np.median(spreads):
        message = Message(
            "One column varies {ratio:.0e} times as much as most others, which the kernel then "
            "cannot see.",
            "Standardise the features{how}.",
            ratio=spreads.max() / np.median(spreads),
            how=Wording(", for instance with sklearn.preprocessing.StandardScaler"),
        )
        _warn(message)


def _search(table: Table, grouping: Grouping, request: Request) -> _Found:
    """Divide the rows, which reads any splits once and for all, and search."""
    n = table.rows.shape[0]
    matrix = with_fallback(request.matrix)(table.rows, table.weights, 1)
    width = matrix.width
    if request.searches_gamma:
        _warn_of_units(matrix.sample)
    if request.rank is not None:
        memory.check_rank(request.rank, n, request.memory_limit, width)
    if n > small_tables.MOST_ROWS:
        with progress.part(0):
            held_out = held_out_of(table, grouping, request, width)
        warn_of_untested(held_out.against_grouping, table.sizes)
        return _on_large_table(table, held_out, request)
    data, _ = table.fetched(np.arange(n))
    with progress.part(0):
        omissions = omissions_of(data, grouping)
    warn_of_untested(omissions.against_grouping, table.sizes)
    return _on_small_table(data, omissions, grouping.groups, request)


def _warn_of_arguments(found: _Found, request: Request) -> None:
    """Warn where something that the user fixed has held the fit back."""
    regression = found.regression
    matrix = regression.matrix
    is_useless = found.trial.loss > _USELESS * special.entr(request.priors).sum()
    if is_useless and not request.searches_gamma:
        check_bandwidth(matrix, matrix.total_weight * matrix.sample_variance)

    lacks_room = solvers.room_for_direct(matrix) <= regression.rank + 1 < matrix.n
    is_short = found.ending == "stopped at rank" and found.missed_share > request.tol
    if request.rank and regression.rank < request.rank and is_short and lacks_room:
        memory.warn_of_lower_rank(regression.rank, request.rank, found.missed_share)

    has_stalled = isinstance(regression, IterativeRegression) and not regression.has_converged
    if has_stalled and request.shrinkage != "cv":
        message = Message(
            "The fit was still gaining after {steps} steps, so it is smoother than {given} asks.",
            "Give a larger shrinkage, or leave it to the search.",
            steps=MOST_STEPS,
            given=Argument.of("shrinkage", request.shrinkage),
        )
        _warn(message, ConvergenceWarning)


def fit(table: Table, grouping: Grouping, request: Request) -> Fit:
    """Fit a kernel discriminant. Any weights of the table are on the host."""
    if table.weights is not None and not table.weights.all():
        grouping = grouping.among(np.flatnonzero(table.weights))
    found = _search(table.with_a_weight(), grouping, request)
    trial = found.trial
    regression = found.regression
    discriminant = discriminant_of(regression, found.fit, trial.calibration, request.priors)
    _warn_of_arguments(found, request)

    missed = found.missed_share
    route = "low rank, " + ("reached tol" if missed <= request.tol else found.ending)
    passes = sum(matrix.entries for matrix in request.matrices) / regression.matrix.n**2
    accuracies = {
        regression.shrinkage_of(ridge * found.fit.counts.sum()): score.accuracy
        for ridge, score in sorted(trial.path.items())
        if request.shrinkage == "cv"
    }
    given = request.shrinkage
    return Fit(
        discriminant,
        Recipe(
            found.fit.counts, float(found.fit.ridge), trial.calibration, found.landmarks_by_class
        ),
        regression.shrinkage_of(found.fit.ridge) if isinstance(given, str) else given,
        trial.score.accuracy,
        accuracies,
        regression.landmarks.means,
        SolveReport(route, missed, passes, regression.rank, missed),
    )
