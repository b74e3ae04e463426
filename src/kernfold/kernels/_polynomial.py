"""The polynomial kernel, and what it shares with any function of a dot product."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _checks
from .._arrays import Array, Block, dense, shifted, squared_norms, to_device
from . import _monomials
from ._base import GradientCoefficients, Kernel, Traits
from ._description import Description


class OfDotProduct(Kernel):
    """g(γ x·y + coef0), expanded about its value at the centre."""

    gamma: float
    coef0: float

    def _centre(self, sample: Block) -> Array:
        # Expanding about a point pays when the rows huddle round it, and costs digits otherwise.
        centre = super()._centre(sample)
        spread = squared_norms(shifted(sample, centre)).max()
        return centre if centre @ centre > 4 * spread else np.zeros_like(centre)

    def _plain_centre(self, sample: Block) -> Array:
        return np.zeros(sample.shape[1])

    def _argument(self, centre: Array) -> np.float64:
        return np.float64(self.gamma * (centre @ centre) + self.coef0)

    def _prepare(self, block: Block, centre: Array) -> tuple[Block, Block]:
        coords = shifted(block, centre)
        return coords, coords @ to_device(self.gamma * centre, like=coords)

    def _slope(self, products: Block) -> Block:
        """Return the derivative of the kernel with respect to x·y."""
        raise NotImplementedError

    def _gradient(self, values: Block, x: Block, rows: Block) -> GradientCoefficients:
        return GradientCoefficients(
            self._slope(dense(x @ rows.T)), None, self._slope(squared_norms(x))
        )

    def _better_gamma(self, sample: Array, spread: float, isolated: bool) -> float | None:
        size = float(squared_norms(sample).mean())
        flat = size > 0 and abs(self.gamma) * size < 1e-3 * abs(self.coef0)
        return abs(self.coef0) / size if flat else None


@dataclass(frozen=True)
class Polynomial(OfDotProduct):
    """The kernel (γ x·y + coef0)^degree. It is indefinite if `coef0` is negative.

    Parameters
    ----------
    degree : int, default=3
        From 1 to 1,000.
    gamma : float, default=0.1
        Above 0.
    coef0 : float, default=1.0
    """

    degree: int = 3
    gamma: float = 0.1
    coef0: float = 1.0
    _description = Description(
        "polynomial, (γ x·y + {coef0:g}) to the power {degree}", spread="the mean of ‖x‖²"
    )

    def __post_init__(self) -> None:
        self._check(degree=_checks.integer, gamma=_checks.positive, coef0=_checks.number)
        if self.degree > 1000:
            raise _checks.refuse("degree", self.degree, "at most 1000")

    @property
    def _traits(self) -> Traits:
        return Traits(definite=self.coef0 >= 0)

    def _offset(self, centre: Array) -> float:
        return float(self._argument(centre) ** self.degree)

    def _taylor(self, at: np.float64) -> list[float]:
        """Return the Taylor coefficients of tᵖ about `at`, from the first power up."""
        p = self.degree
        return [float(math.comb(p, j) * at ** (p - j)) for j in range(1, p + 1)]

    def _constants(self, centre: Array) -> tuple[float, ...]:
        return (self.gamma, *self._taylor(self._argument(centre)))

    @staticmethod
    def _profile(xp: Any, s: Any, u: Any, v: Any, c: Any) -> Any:
        """Return Taylor's series in the argument's change. Its first term needs no row terms."""
        s = s * c[0]
        if len(c) == 2:
            return s * c[1]
        change = s + (u + v)
        series = change * c[-1]
        for coefficient in c[-2:1:-1]:
            series = (series + coefficient) * change
        return series * change + s * c[1]

    def _feature_count(self, d: int) -> float:
        return min(math.comb(d + self.degree, d) - 1, 2**63) if self.coef0 >= 0 else math.inf

    def _slope(self, products: Block) -> Block:
        return self.degree * self.gamma * (self.gamma * products + self.coef0) ** (self.degree - 1)

    def _features(self, block: Block, centre: Array) -> Block:
        """Return the weighted monomials of each row, less those of the centre."""
        root = math.sqrt(self.gamma)
        block = dense(block)
        steps = shifted(block, centre)
        coefficients = self._taylor(np.float64(self.coef0))
        return _monomials.changes(root * block, root * steps, root * centre, coefficients)
