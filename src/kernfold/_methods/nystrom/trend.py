"""How the residual trace of a pivoted Cholesky factorisation falls with its rank."""

import math
from typing import NamedTuple

_BASELINE = 0.7
"""The slope is taken from a point below this share of the last rank, lest noise swamp it."""


class PivotTrend(NamedTuple):
    """The traces so far, which are extrapolated as trace(r) = trace(0) exp(−c rᵖ).

    A smooth kernel on a surface follows that law, with p about 1 over its dimension.
    """

    history: tuple[tuple[int, float], ...]
    """Pairs of a rank and its residual trace, from rank 0 on."""

    @property
    def first_trace(self) -> float:
        """The trace before any pivot."""
        return self.history[0][1]

    @property
    def last_trace(self) -> float:
        """The trace that the pivots so far leave."""
        return self.history[-1][1]

    @property
    def rank(self) -> int:
        """The number of pivots so far."""
        return self.history[-1][0]

    def _gain_and_power(self) -> tuple[float, float]:
        """Return c rᵖ at the last rank, and p."""
        gain = math.log(self.first_trace / self.last_trace)
        earlier = (point for point in reversed(self.history) if point[0] <= _BASELINE * self.rank)
        earlier_rank, earlier_trace = next(earlier)
        if not (earlier_rank and self.last_trace < earlier_trace < self.first_trace):
            return gain, 1.0
        earlier_gain = math.log(self.first_trace / earlier_trace)
        power = math.log(gain / earlier_gain) / math.log(self.rank / earlier_rank)
        return gain, min(max(power, 0.3), 1.5)

    def trace_at(self, rank: int) -> float:
        """Return the residual trace that `rank` pivots should leave."""
        if not 0 < self.last_trace < self.first_trace:
            return self.last_trace
        gain, power = self._gain_and_power()
        return self.first_trace * math.exp(-gain * (rank / self.rank) ** power)

    def rank_for(self, trace: float) -> float:
        """Return the rank at which the residual trace should have fallen to `trace`."""
        if self.last_trace <= trace:
            return self.rank
        if not 0 < trace < self.last_trace < self.first_trace:
            return math.inf
        gain, power = self._gain_and_power()
        return self.rank * (math.log(self.first_trace / trace) / gain) ** (1 / power)
