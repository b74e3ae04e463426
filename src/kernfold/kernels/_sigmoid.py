"""The sigmoid kernel."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _checks
from .._arrays import Array, Block, namespace, squared_norms
from ._base import Traits
from ._description import Description
from ._polynomial import OfDotProduct


@dataclass(frozen=True)
class Sigmoid(OfDotProduct):
    """The kernel tanh(γ x·y + coef0). It is indefinite.

    Parameters
    ----------
    gamma : float, default=0.1
    coef0 : float, default=1.0
    """

    gamma: float = 0.1
    coef0: float = 1.0
    _traits = Traits(definite=False)
    _description = Description("sigmoid, tanh(γ x·y + {coef0:g})", spread="the mean of ‖x‖²")

    def __post_init__(self) -> None:
        self._check(gamma=_checks.number, coef0=_checks.number)

    def _slope(self, products: Block) -> Block:
        small = namespace(products).exp(-2 * abs(self.gamma * products + self.coef0))
        return 4 * self.gamma * small / (1 + small) ** 2

    def _offset(self, centre: Array) -> float:
        return math.tanh(self._origin(centre)[0])

    def _origin(self, centre: Array) -> tuple[float, float]:
        """Return the a of tanh(a + s) - tanh(a), and the factor that makes s an exponent."""
        a = float(np.clip(self._argument(centre), -300, 300))  # exp(-2a) stays in range
        return a, -math.copysign(2, a)

    def _prepare(self, block: Block, centre: Array) -> tuple[Block, Block]:
        coords, row_terms = super()._prepare(block, centre)
        a, factor = self._origin(centre)
        clipped_off = float(self._argument(centre) - a)
        return coords, factor * (row_terms + clipped_off / 2)

    def _constants(self, centre: Array) -> tuple[float, ...]:
        a, factor = self._origin(centre)
        e = math.exp(factor * a)
        return factor * self.gamma, factor * e / (1 + e) ** 2, e / (1 + e)

    @staticmethod
    def _profile(xp: Any, s: Any, u: Any, v: Any, c: Any) -> Any:
        """Return tanh(a + t) − tanh(a), as a rational function of m = exp(∓2t) − 1."""
        m = xp.expm1(xp.minimum(s * c[0] + (u + v), 700.0))
        return m * c[1] / (m * c[2] + 1.0)

    def _better_gamma(self, sample: Array, spread: float, isolated: bool) -> float | None:
        size = float(squared_norms(sample).mean())
        if abs(spread) < 1e-3 and abs(self.gamma) * size > 3:  # tanh has levelled off
            return 1 / size
        return super()._better_gamma(sample, spread, isolated)
