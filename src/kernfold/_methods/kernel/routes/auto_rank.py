"""The route for ``rank="auto"``: as few landmarks as meet `tol`, on a subsample and then the table.

1. Trials on a subsample raise the rank until one predicts an error well within `tol`. Where a trial
   shows that the error lies on a few rows, further landmarks are drawn from the whole table.
2. The table is solved with that trial's landmarks, and the error is measured on exact rows of K.
3. If it is too large, rows that were drawn to measure it become landmarks too. One more trial gives
   their preconditioner and their precision, and step 2 is repeated.

`RankSearch` says when to give up, because an exact fit would cost less than going on.
"""

import math

from ...._runtime import progress
from ...kernel_matrix import check_finite
from ...nystrom.features import NystromFeatures
from ...nystrom.landmarks import LandmarkChooser
from ...nystrom.rank_search import RankSearch
from ..planning.nystrom_costs import PASSES, NystromCosts
from ..planning.plans import AutoRank, LowRank, ProblemSizes
from ..pool_spectrum import PoolSpectrum
from ..problem import Problem, Solution
from .given_rank import QUICK_RANK
from .low_rank import low_rank
from .nystrom import sample_of_the_table, solve_in_span
from .trial import RankTrial, rank_trial

_GROWTH_IN_TAILS = 2
"""Where the error lies in a table's tails, pivots from there can gain much faster than the earlier
trials did. So the rank at most doubles."""

_MORE_TO_PROVE = 2
"""The whole table, with its tails, may need this multiple of the pivots that exhaust a sample."""


def auto_rank(problem: Problem, plan: AutoRank, sizes: ProblemSizes) -> Solution | None:
    """Return a solution whose measured error meets `tol`, or None to leave it to an exact fit.

    If the landmarks can grow no further and the exact fit would be long, return the best there is.
    """
    return _AutoRank(problem, plan, sizes).run()


def by_exact_low_rank(problem: Problem, rank: int, most_rank: int) -> Solution | None:
    """Try the low-rank route, on a table whose sample has only rounding noise left after `rank`.

    Those landmarks are all but dependent, and magnify the rounding of the rows that the sample
    lacks. The low-rank route screens every row, which keeps its pivots apart.
    """
    most = min(_MORE_TO_PROVE * rank + QUICK_RANK, most_rank)
    return low_rank(problem, LowRank(most_rank=most, free_rank=most), PoolSpectrum(problem))


class _AutoRank:
    """The state of one search."""

    def __init__(self, problem: Problem, plan: AutoRank, sizes: ProblemSizes) -> None:
        self._problem = problem
        self._plan = plan
        self._chooser = LandmarkChooser(problem, greedy=False)
        self._costs = NystromCosts(sizes)
        self._search = RankSearch(
            problem.request.tol,
            self._costs,
            plan.budget,
            problem.n,
            most_rank=min(self._chooser.room, problem.n // 2),
            landmark_multiple=problem.costs.landmark_multiple,
        )
        self._has_tried_low_rank = False

    def run(self) -> Solution | None:
        trial, is_exhausted = self._first_promising_trial()
        if trial is None:
            return None
        is_out_of_room = trial.features.rank >= self._search.most_rank
        will_miss = is_out_of_room and trial.error > self._problem.request.tol
        if will_miss and not self._plan.exact_fit_is_long:
            return None
        proved = self._try_low_rank(trial.features.rank) if is_exhausted else None
        return proved or self._solve_on_the_table(trial)

    @progress.muted
    def _first_promising_trial(self) -> tuple[RankTrial | None, bool]:
        """Return the first trial that promises `tol`, or the last for which there is room.

        Also return whether the landmarks fell short of their rank, for want of rows that they miss.
        """
        search = self._search
        # These are the fewest landmarks that tell how the error falls.
        rank = search.rounded(3 * self._costs.sizes.n_components + 16)
        has_tried_tails = False
        while search.is_worth_trying(rank):
            progress.describe(f"trying rank {rank}")
            features = self._chooser.for_trial(rank)
            if not features.rank:
                break
            trial = self._tried(features, search)
            if search.is_enough():
                return trial, False
            if features.rank < rank:
                return trial, True
            if trial.errs_in_tails and search.has_trend and not has_tried_tails:
                has_tried_tails = True
                if extended := self._with_pivots_from_the_tails(trial):
                    return extended, False
            rank = search.next_rank()
        return None, False

    def _tried(self, features: NystromFeatures, search: RankSearch) -> RankTrial:
        """Try some landmarks on the subsample, and tell a search of their error."""
        count = self._costs.sizes.n_components
        trial = rank_trial(self._problem, self._chooser.subsample, features, count)
        search.record(features.rank, trial.error)
        if trial.count > count:
            sizes = self._costs.sizes._replace(n_components=trial.count)
            self._costs = self._costs._replace(sizes=sizes)
            # A search in the tails may be abandoned, so the main one learns the new costs too.
            self._search.costs = search.costs = self._costs
        return trial

    def _with_pivots_from_the_tails(self, trial: RankTrial) -> RankTrial | None:
        """Add landmarks from the whole table's worst served rows, until a trial promises `tol`.

        Return None as soon as they do worse than the subsample's landmarks are expected to.
        """
        search = self._search.branched()
        while True:
            old_rank = trial.features.rank
            rank = min(search.next_rank(), search.rounded(_GROWTH_IN_TAILS * old_rank))
            if not search.is_worth_trying(rank):
                break
            progress.describe(f"trying rank {rank}")
            sample = sample_of_the_table(self._problem, trial)
            search.spent += self._costs.solution(old_rank) / PASSES
            features = self._chooser.extended(trial.features, rank, sample)
            trial = self._tried(features, search)
            is_behind = trial.error > self._search.predicted_error(features.rank)
            is_last = search.is_enough() or features.rank < rank
            if is_last and (trial.error <= self._problem.request.tol or not is_behind):
                self._search = search
                return trial
            if is_behind:
                break
        self._search.spent = search.spent
        return None

    def _try_low_rank(self, rank: int) -> Solution | None:
        if self._has_tried_low_rank:
            return None
        self._has_tried_low_rank = True
        return by_exact_low_rank(self._problem, rank, self._search.most_rank)

    def _solve_on_the_table(self, trial: RankTrial) -> Solution | None:
        """Solve and measure, with more components or more landmarks until the answer is good."""
        problem = self._problem
        request = problem.request
        subsample = self._chooser.subsample
        while True:
            solution, sample, lacks_variance = solve_in_span(
                problem, self._plan, self._costs, subsample, trial
            )
            excess = max(
                solution.relative_estimate(problem.rows.dtype) / request.tol, solution.excess
            )
            check_finite(excess)
            if (excess <= 1 and not lacks_variance) or solution.iterations == request.max_iter:
                return solution
            if lacks_variance and trial.error < math.inf:
                del solution  # Its scores are as long as the table.
                trial = trial.with_more_components()
                continue

            old_rank = trial.features.rank
            rank = self._search.rank_after_failure(old_rank, excess)
            if rank is None:
                return None
            with progress.part(0):
                features = self._chooser.extended(trial.features, rank, sample)
            proved = self._try_low_rank(features.rank) if features.rank < rank else None
            if proved:
                return proved
            if features.rank == old_rank:
                return solution if self._plan.exact_fit_is_long else None
            del solution
            trial = rank_trial(problem, subsample, features, trial.count)
