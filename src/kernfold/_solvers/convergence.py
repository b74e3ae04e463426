"""When an iteration is over, and how far it still has to go."""

import math

import numpy as np

from .._arrays import Array, Block
from .eigen import Eigenpairs, Goal
from .vectors import norms

_PATIENCE = 20
"""An iteration has stalled if so many products have not lowered its residual by a tenth."""

_NEAR_ROUNDING = 30
"""A stall is put down to rounding only if the residual is within so many times the allowance."""

_FIRST_RATE = 3.5
"""Until a rate has been seen, a product is taken to lower the log of the residual by this much."""


class Convergence:
    """Follows the residuals of an iteration."""

    def __init__(self, goal: Goal) -> None:
        self._goal = goal
        self._history: list[tuple[int, float]] = []

    def record(self, pairs: Eigenpairs, residuals: Block) -> Array:
        """Take note of the residuals, and return each as a multiple of what the goal allows it."""
        allowed = np.maximum(self._goal.allowed(pairs.values), 1e-300)
        excess = (norms(residuals) + pairs.product_error) / allowed
        self._history.append((pairs.products, float(excess.max())))
        return excess

    def is_reached(self, pairs: Eigenpairs) -> bool:
        """Tell whether the last residuals meet the goal, or rounding keeps them from it."""
        _, worst = self._history[-1]
        if worst <= 1 or self._has_stalled(pairs):
            return True
        if not self._goal.stops_early or len(self._history) < 2:
            return False
        _, previous = self._history[-2]
        return worst**2 / max(previous, 1e-300) <= 1  # One more step at the last rate would do.

    def _has_stalled(self, pairs: Eigenpairs) -> bool:
        products, worst = self._history[-1]
        earlier = [excess for at, excess in self._history if at <= products - _PATIENCE]
        if not earlier or worst <= 0.9 * min(earlier):
            return False
        residual = worst * self._goal.allowed(pairs.values).min()
        return bool(residual < _NEAR_ROUNDING * self._goal.rounding(pairs.values))

    def products_left(self) -> float:
        """Estimate the products still needed, from below: the rate grows as they go on."""
        products, worst = self._history[-1]
        if worst <= 1:
            return 0
        rate = _FIRST_RATE
        if len(self._history) > 1:
            earlier_products, earlier_worst = self._history[-2]
            last_rate = math.log(earlier_worst / worst) / (products - earlier_products)
            rate = 1 + 1.1 * max(last_rate, 0)
        return math.log(worst) / rate
