"""What the Nyström route costs at each rank, in nanoseconds on one core."""

from typing import NamedTuple

from ...._solvers.davidson import start_width
from ...nystrom.rank_search import trial_rows
from . import costs
from .plans import ProblemSizes

PASSES = 4
"""A solution takes two products, a pass for the scores, and one for the exact rows."""

_EXACT_ROWS = 256
"""The usual number of those. It repeats `routes/measurement.py`, which is out of reach here."""

_TRIAL = 8e6
"""Python's share of one trial."""

_UNNOTICED = 1e8
"""A cost that nobody waits for."""


class NystromCosts(NamedTuple):
    """The `RankCosts` of kernel PCA."""

    sizes: ProblemSizes

    def _product(self, n: int, rank: int) -> float:
        """Return the cost of one normal product."""
        sizes = self.sizes
        entry = sizes.value_cost + costs.product_entry(start_width(sizes.n_components))
        return n * rank * entry * (costs.IN_SINGLE if sizes.likely_single else 1)

    def trial(self, rank: int) -> float:
        """Return the cost of choosing landmarks, and of trying them on the subsample."""
        # k-means++ finds the landmarks of a kernel that suits float32 at about half the cost.
        pool = rank if self.sizes.likely_single else 2 * rank
        choosing = costs.pivots(self.sizes, pool, rank, passes=1)
        trying = PASSES * self._product(trial_rows(self.sizes.n, rank) + 8 * rank, rank)
        return self.sizes.lead_over_host * _TRIAL + choosing + trying

    def solution(self, rank: int) -> float:
        """Return the cost of solving on the table in the cheaper way, and measuring the error."""
        n = self.sizes.n
        products = 1.3 if self.sizes.stores_values else PASSES - 1
        by_iteration = products * self._product(n, rank)
        by_summing = costs.pivots(self.sizes, n, rank, passes=2.5)
        return min(by_iteration, by_summing) + self._product(n, _EXACT_ROWS)

    def favours_summing(self, rank: int) -> bool:
        """Tell whether to sum the whole covariance, and not to iterate on it.

        That also proves a tighter bound, for which a given rank may spend an unnoticed time.
        """
        sizes = self.sizes
        summing = sizes.n * rank * (sizes.value_cost + 1.5 * costs.nystrom_feature(rank))
        free = 0 if sizes.rank == "auto" else _UNNOTICED
        return summing < max(2 * self._product(sizes.n, rank), free)
