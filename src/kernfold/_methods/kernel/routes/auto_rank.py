"""The search for as few pivots as a tolerance takes: on a sample first, and then on the table."""

import dataclasses
import math

from ...._runtime import progress
from ...nystrom import rank_search as ladder
from ...nystrom.features import NystromFeatures
from ...nystrom.landmarks import PivotSearch
from ...nystrom.subsample import Miniature, Trial
from ..planning.costs import rank_for
from ..planning.plan import Facts
from ..problem import Problem, Solution, check_finite
from .low_rank import low_rank
from .nystrom import attempt

_FINE = 1e-2
"""Below this residual trace, over λ_max, the error lies in a table's tails and not in its bulk.
Pivots then do best where Cholesky puts them: moved to means, they err up to 1,000 times more."""

_WORTH_PROVING = 1e-3
"""A residual trace so small is a useful bound, which only the whole scatter can prove."""

_QUICK_RANK = 500
"""So many of Cholesky's pivots take less time than anyone notices."""

_MORE_TO_PROVE = 2
"""The whole table, with its tails, may take so many times the pivots that exhaust a sample."""


def _placed(miniature: Miniature, search: PivotSearch, rank: int) -> tuple[NystromFeatures, bool]:
    """Return `rank` pivots, and whether their bound is worth proving.

    They are rows where those will miss little, and otherwise means of rows.
    """
    history = search.probe(min(rank, _QUICK_RANK)).history
    if rank_for(history, _FINE * search.values()[0]) <= rank:
        search.refine(rank, rank, 1)
        search.grow_to(rank)
        proves = search.cholesky.residual_trace <= _WORTH_PROVING * search.values()[0]
        return search.finished(), proves
    if (pivots := miniature.spread(search.cholesky.features(), rank)) is None:
        search.grow_to(rank)
    seeds = search.finished()
    return pivots or miniature.settled(seeds), False


def of_rank(problem: Problem, facts: Facts, search: PivotSearch, rank: int) -> Solution:
    """Solve from `rank` pivots, in float64, so that `transform` repeats the training scores."""
    miniature = Miniature(problem)
    with progress.part(0):
        pivots, proves = _placed(miniature, search, rank)
        trial = miniature.trial(pivots, facts.components, single=False)
    while True:
        found = attempt(problem, facts, miniature, trial, proves)
        if not (found.is_short and trial.error < math.inf):
            return found.solution
        trial = _widened(trial)


def _widened(trial: Trial) -> Trial:
    """Ask for more components, or for all that the pivots have if the trial knows too few."""
    count = trial.count + 2 + trial.count // 4
    return dataclasses.replace(
        trial, count=count, error=trial.error if count < len(trial.known.values) else math.inf
    )


@progress.muted
def _promising(miniature: Miniature, climb: ladder.Climb, tol: float) -> tuple[Trial | None, bool]:
    """Return the first trial that promises `tol`, or the last for which there is room.

    Also return whether the sample ran out of rows that are more than rounding noise to its pivots.
    """
    seeds, rank = None, climb.first_rank()
    while climb.is_worth(rank, tol):
        progress.describe(f"trying rank {rank}")
        # Lloyd's steps start from the rows each time: beside means, a new row would win no cell.
        if not (seeds and (pivots := miniature.spread(seeds, rank))):
            pivots = miniature.settled(seeds := miniature.grown(seeds, rank))
        if not pivots.rank:
            break
        trial = miniature.trial(pivots, climb.facts.components)
        climb.record(pivots.rank, trial.error, trial.count)
        if climb.is_enough(tol):
            return trial, False
        if pivots.rank < rank:
            return trial, True
        rank = climb.next_rank(tol)
    return None, False


def _proved(problem: Problem, rank: int, room: int) -> Solution | None:
    """Try the exact low-rank route, on a table whose sample `rank` pivots have exhausted.

    Those pivots are all but dependent, and magnify the rounding of the rows that the sample lacks.
    The exact route draws from every row and takes the best first, which keeps its pivots apart.
    """
    most = min(_MORE_TO_PROVE * rank + _QUICK_RANK, room)
    return low_rank(problem, PivotSearch(problem), most, most)


def to_tolerance(problem: Problem, facts: Facts, budget: float, long: bool) -> Solution | None:
    """Add pivots until the estimate meets `tol`. Return None if that would cost over `budget`.

    If the pivots can grow no further, return None too, unless the exact fit would be `long`.
    """
    tol, miniature = problem.request.tol, Miniature(problem)
    climb = ladder.Climb(facts, budget, min(problem.pivot_room, problem.n // 2))
    trial, exhausted = _promising(miniature, climb, tol)
    if trial is None:
        return None
    if trial.pivots.rank >= climb.room and trial.error > tol and not long:
        return None
    if exhausted and (found := _proved(problem, trial.pivots.rank, climb.room)):
        return found
    while True:
        solution, witnesses, is_short = attempt(problem, facts, miniature, trial)
        excess = max(solution.relative_estimate(problem.rows.dtype) / tol, solution.excess)
        pivots = trial.pivots
        check_finite(excess)
        if (excess <= 1 and not is_short) or solution.iterations == problem.request.max_iter:
            return solution
        if is_short and trial.error < math.inf:
            trial = _widened(trial)
            continue
        if (rank := climb.further_rank(pivots.rank, excess)) is None:
            return None
        with progress.part(0):
            # These are not moved, lest a few rows that the sample lacks lose their pivot.
            more = miniature.grown(pivots, rank, witnesses)
        if more.rank < rank and not exhausted:
            exhausted = True
            if found := _proved(problem, more.rank, climb.room):
                return found
        if more.rank == pivots.rank:
            return solution if long else None
        del solution
        with progress.part(0):
            trial = miniature.trial(more, trial.count)
