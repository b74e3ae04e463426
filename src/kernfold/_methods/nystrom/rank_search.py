"""The search for the least rank that meets a tolerance, and when to give it up.

A caller tries landmarks of one rank after another on a subsample, and reports each trial's error.
The error falls about as a power of the rank, from which this file predicts the rank to try next.
It touches no data, and does not know what the error is an error of.
"""

import copy
import math
from typing import Protocol

FEWEST_TRIAL_ROWS = 8000
"""A trial on so many rows predicts the error to within about a tenth."""

_MOST_TRIAL_ROWS = 40_000
"""More would hardly make a trial surer."""

_TRIAL_ROWS_PER_LANDMARK = 16
"""The error falls faster with the rank than a sample's noise does, so higher ranks need more."""

_AIM = 0.63
"""The share of the tolerance at which the next rank aims. The rest is left for the trial's own
noise, and for the margin of the measurement on the table."""

_SMALL_RANK = 400
"""Below this rank, more landmarks cost less than the exact rows that would narrow that margin."""

_AIM_AT_SMALL_RANK = 0.5
"""So with few landmarks, the aim is this share."""

_CLOSE_ENOUGH = 1.4
"""A trial whose error is within this multiple of the aim is the last. Its landmarks usually meet
the tolerance on the table, and another trial would cost more than the rare second solution."""

_USUAL_POWER = 2.0
"""The error falls as about this power of the rank on real tables."""

_LEAST_POWER = 0.5
_MOST_POWER = 6.0
"""A measured power is seldom beyond these, unless it is noise."""

_STEEPENING = 1.15
"""The error falls ever faster, so the next slope is about so many times the last."""

_BASELINE = 0.7
"""A slope is taken from a trial below this share of the last rank, lest their noise swamp it."""

_LONGEST_STEP = 4
"""The trend is trusted up to so many times the rank at which it was measured."""

_LONGEST_LAST_STEP = 5
"""It is trusted a little further, if that would reach the tolerance and so save a trial."""

_TO_SPARE = 1.08
"""A rank is so many times the least that should do: more landmarks cost less than another trial."""

_FREE_SHARE = 0.1
"""The share of the budget that trials may take before their trend must promise a gain."""


def trial_rows(n: int, rank: int) -> int:
    """Return the rows of a trial. A 24th of a long table costs little beside a pass over all."""
    wanted = min(_TRIAL_ROWS_PER_LANDMARK * rank, n // 24)
    return min(max(wanted, FEWEST_TRIAL_ROWS), _MOST_TRIAL_ROWS)


class RankCosts(Protocol):
    """What a rank costs the caller, in the unit of the budget."""

    def trial(self, rank: int) -> float:
        """Return the cost of choosing landmarks of this rank, and trying them on the subsample."""
        ...

    def solution(self, rank: int) -> float:
        """Return the cost of solving with them on the table, and measuring the error there."""
        ...


class RankSearch:
    """The trials so far, and what to do next.

    Parameters
    ----------
    tol : float
        The error to reach.
    costs : RankCosts
        The caller may replace them as it learns more.
    budget : float
        The cost of the exact method that the caller would otherwise use.
    n : int
        The rows of the table.
    most_rank : int
    landmark_multiple : int
        Ranks are rounded up so that the landmarks, with the anchor, number a multiple of this.

    Attributes
    ----------
    spent : float
        The cost of the trials and the failed solutions so far. The caller may add its own.
    """

    def __init__(
        self,
        tol: float,
        costs: RankCosts,
        budget: float,
        n: int,
        most_rank: int,
        landmark_multiple: int,
    ) -> None:
        self.costs = costs
        self.most_rank = most_rank
        self._tol = tol
        self._budget = budget
        self._n = n
        self._multiple = landmark_multiple
        self.spent = 0.0
        self._trials: list[tuple[int, float]] = []

    def rounded(self, rank: float) -> int:
        """Return the rank to use in place of this one."""
        return min(math.ceil((rank + 1) / self._multiple) * self._multiple - 1, self.most_rank)

    def record(self, rank: int, error: float) -> None:
        """Take note of a trial. An infinite error says only that its rank is far too low."""
        self._trials.append((rank, error))
        self.spent += self.costs.trial(rank)

    def branched(self) -> "RankSearch":
        """Return a search that goes on from this one's trials, and leaves them as they are."""
        branch = copy.copy(self)
        branch._trials = list(self._trials)
        return branch

    @property
    def has_trend(self) -> bool:
        """Whether there have been enough trials to tell how the error falls."""
        return sum(error < math.inf for _, error in self._trials) > 1

    def predicted_error(self, rank: int) -> float:
        """Return the error at a higher rank, if it went on falling just as it has."""
        last_rank, error = self._trials[-1]
        return error * (last_rank / rank) ** (self._power() / _STEEPENING)

    def is_enough(self) -> bool:
        """Tell whether to solve on the table with the landmarks of the last trial."""
        rank, error = self._trials[-1]
        return error <= _CLOSE_ENOUGH * self._aim() or rank >= self.most_rank

    def next_rank(self) -> int:
        """Return the rank of the next trial."""
        rank, _ = self._trials[-1]
        predicted = self._predicted_rank()
        if predicted > _LONGEST_LAST_STEP * rank:
            return self.rounded(_LONGEST_STEP * rank)
        return self.rounded(max(predicted, 1.1 * rank))

    def is_worth_trying(self, rank: int) -> bool:
        """Tell whether to try `rank`, and not turn to the exact method."""
        if self.spent + self.costs.trial(rank) <= _FREE_SHARE * self._budget:
            return True
        if not self._trials:
            return False
        needed = int(min(max(self._predicted_rank(), rank), self._n))
        # The trials on the way to that rank cost about half as much again as its own.
        return 1.5 * self.costs.trial(needed) + self.costs.solution(needed) < self._budget

    def rank_after_failure(self, rank: int, excess: float) -> int | None:
        """Return the rank to try after an error of `excess` times the tolerance on the table.

        Return None if the exact method would now be the quicker.
        """
        self.spent += self.costs.solution(rank)
        growth = (1.5 * excess) ** (1 / self._power())  # It aims at two thirds of the tolerance.
        higher = self.rounded(rank * min(max(growth, 1.15), 2))
        # Half of what has been spent counts against it, so that failures cannot go on for ever.
        is_cheaper = self.costs.solution(higher) + self.spent / 2 < self._budget
        return higher if is_cheaper else None

    def _aim(self) -> float:
        """Return the error that a trial of about the last one's rank should reach."""
        rank, _ = self._trials[-1]
        return (_AIM_AT_SMALL_RANK if rank < _SMALL_RANK else _AIM) * self._tol

    def _power(self) -> float:
        """Return the power of the rank as which the error should go on falling."""
        rank, error = self._trials[-1]
        for earlier_rank, earlier_error in reversed(self._trials):
            if earlier_rank <= _BASELINE * rank:
                if not (0 < earlier_error < math.inf and 0 < error < math.inf):
                    break
                power = (
                    _STEEPENING * math.log(earlier_error / error) / math.log(rank / earlier_rank)
                )
                return min(max(power, _LEAST_POWER), _MOST_POWER)
        return _USUAL_POWER

    def _predicted_rank(self) -> float:
        """Return the rank at which a trial should reach its aim."""
        rank, error = self._trials[-1]
        if error == math.inf:
            return 2 * rank
        return _TO_SPARE * rank * (error / self._aim()) ** (1 / self._power())
