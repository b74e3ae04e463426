"""The ranks that the approximate route tries, and when it gives way to an exact one."""

import math

from ..._backends.llvm.layout import DEEP
from ..._solvers.davidson import start_width
from ..kernel.planning import costs
from ..kernel.planning.costs import COSTS
from ..kernel.planning.plan import Facts

_AIM, _AIM_OF_FEW, _FEW = 0.63, 0.5, 400
"""The share of `tol` that a trial must reach. The rest is for its own noise, and for the margin.
With few pivots, more of them cost less than the exact rows that would narrow the margin."""

_GAMBLE, _DEAR = 0.76, 0.25
"""A trial within this share of `tol` passes more often than not. It is taken if another would cost
such a share of the solution."""

PROMISING = 0.8
"""If an error is below this share of `tol` without its margin, more exact rows may settle it."""

PASSES = 4
"""Two products, the scores, and the exact rows."""

_PANEL = 64
"""The loops take landmarks so many at a time, and the anchor is one of them."""

_USUAL_POWER, _POWERS = 2.0, (0.5, 6.0)
"""The error falls as a power of the rank: about this one on real tables, seldom beyond these."""

_LONGEST_STEP, _LAST_STEP = 4, 5
"""A trend is trusted up to so many times the rank that it was measured at: further, if that would
save a trial."""

_TO_SPARE = 1.08
"""A rank is so many times the least that should do: more pivots cost less than another trial."""

_BASELINE = 0.7
"""A slope is taken from below this share of the last rank, lest the trials' noise swamp it."""

_WAGER = 0.1
"""The share of an exact fit's cost that trials may take before their trend must promise a gain."""


def exact_rows(rank: int) -> tuple[int, int]:
    """Return how many exact rows to measure the error on, and then if only the margin fails it."""
    return (128 if rank < 256 else 256), 768


def trial_rows(n: int) -> int:
    """Return the rows of a trial. More make it surer, and cost a long table little."""
    return min(max(n // 24, 8000), 40_000)


def steering_rows(facts: Facts) -> int:
    """Return the rows that make the preconditioner, for a fraction of what one pass costs."""
    return min(facts.rows // 12, 60_000)


def _pass_cost(facts: Facts, rank: int) -> float:
    entry = facts.entry + costs.linear(COSTS.product, start_width(facts.components))
    return facts.rows * rank * entry * (COSTS.low_precision if facts.single else 1)


def _trial_cost(facts: Facts, rank: int) -> float:
    """Return the cost of finding `rank` pivots, and of trying them on the sample."""
    sample = facts._replace(rows=trial_rows(facts.rows) + 8 * rank)
    search = costs.pivots(rank if facts.single else 2 * rank, facts.entry, rank, 1)
    return COSTS.trial + search + 4 * _pass_cost(sample, rank)


def _solve_cost(facts: Facts, rank: int) -> float:
    """Return the cost of solving in the span of `rank` pivots, and of measuring the error."""
    summing = costs.pivots(facts.rows, facts.entry, rank, 2.5)
    computed = 1.3 if facts.width > DEEP else PASSES - 1  # the values of wide rows are kept
    return min(computed * _pass_cost(facts, rank), summing) + _pass_cost(facts, 256)


def sums_scatter(facts: Facts, rank: int, asked: int | str | None) -> bool:
    """Tell whether to sum the whole scatter. For a given rank that also proves a tighter bound."""
    summing = facts.rows * rank * (facts.entry + 1.5 * costs.linear(COSTS.pivot_feature, rank))
    return summing < max(2 * _pass_cost(facts, rank), COSTS.unnoticed * (asked != "auto"))


class Climb:
    """The trials so far, within the cost of an exact fit, and with `room` for so many pivots."""

    def __init__(self, facts: Facts, budget: float, room: int) -> None:
        self.facts, self._budget, self.room, self._spent = facts, budget, room, 0.0
        self._history: list[tuple[int, float]] = []

    def _whole_panels(self, rank: float) -> int:
        return min(math.ceil((rank + 1) / _PANEL) * _PANEL - 1, self.room)

    def first_rank(self) -> int:
        """Return the fewest pivots that tell how the error falls."""
        return self._whole_panels(3 * self.facts.components + 16)

    def record(self, rank: int, error: float, count: int) -> None:
        """Take note of a trial, which found that `count` components are wanted."""
        self._history.append((rank, error))
        self._spent += _trial_cost(self.facts, rank)
        self.facts = self.facts._replace(components=max(count, self.facts.components))

    def _power(self) -> float:
        """Return how fast the error falls. It falls ever faster, so the last slope is too low."""
        rank, error = self._history[-1]
        earlier = (point for point in reversed(self._history) if point[0] <= _BASELINE * rank)
        before, was = next(earlier, (rank, error))
        if before == rank or not (0 < was < math.inf and 0 < error < math.inf):
            return _USUAL_POWER
        power = 1.15 * math.log(was / error) / math.log(rank / before)
        return min(max(power, _POWERS[0]), _POWERS[1])

    def _aim(self) -> float:
        rank = self._history[-1][0]
        is_dear = _trial_cost(self.facts, rank) > _DEAR * _solve_cost(self.facts, rank)
        return _AIM_OF_FEW if rank < _FEW else _GAMBLE if is_dear else _AIM

    def _foreseen(self, tol: float) -> float:
        rank, error = self._history[-1]
        if error == math.inf:
            return 2 * rank
        return _TO_SPARE * rank * (error / (self._aim() * tol)) ** (1 / self._power())

    def is_enough(self, tol: float) -> bool:
        """Tell whether to solve from the pivots of the last trial."""
        rank, error = self._history[-1]
        return error <= self._aim() * tol or rank >= self.room

    def next_rank(self, tol: float) -> int:
        """Return the rank of the next trial."""
        rank, foreseen = self._history[-1][0], self._foreseen(tol)
        is_far = foreseen > _LAST_STEP * rank
        return self._whole_panels(_LONGEST_STEP * rank if is_far else max(foreseen, 1.1 * rank))

    def is_worth(self, rank: int, tol: float) -> bool:
        """Tell whether to try `rank`, and not turn to the exact fit."""
        if self._spent + _trial_cost(self.facts, rank) <= _WAGER * self._budget:
            return True
        if not self._history:
            return False
        needed = int(min(max(self._foreseen(tol), rank), self.facts.rows))
        return (
            1.5 * _trial_cost(self.facts, needed) + _solve_cost(self.facts, needed) < self._budget
        )

    def further_rank(self, rank: int, excess: float) -> int | None:
        """Return the rank to try after an error of `excess` times `tol` on the table, if any."""
        self._spent += _solve_cost(self.facts, rank)
        rank = self._whole_panels(rank * min(max((1.5 * excess) ** (1 / self._power()), 1.15), 2))
        return rank if _solve_cost(self.facts, rank) + self._spent / 2 < self._budget else None
