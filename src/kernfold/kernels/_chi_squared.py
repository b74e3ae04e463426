"""The chi-squared kernel, for histograms."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._arrays import Array, Block
from .._messages import Message
from .._runtime import deferred
from ..errors import InvalidInputError
from ._base import Traits
from ._description import Description
from ._radial import Radial
from ._reductions import Reduction, not_negative, scaled_sum

_LARGEST = 1e18
"""The square of a sum of two cells must fit float32."""


def _term(xp: Any, a: Any, b: Any) -> Any:
    gap = a - b
    return xp.moderate_divide(gap * gap, a + b)


def _refuse_huge(most: float) -> None:
    if most > _LARGEST:
        raise InvalidInputError(
            Message(
                "The chi-squared kernel takes cells up to {limit:g}, but X has {most:g}.",
                "Divide X by a constant, and multiply {gamma} by it.",
                limit=_LARGEST,
                most=most,
            )
        )


@dataclass(frozen=True)
class ChiSquared(Radial):
    """The kernel exp(−γ Σ (xᵢ − yᵢ)² / (xᵢ + yᵢ)), where 0 / 0 is 0. No cell may be negative.

    Parameters
    ----------
    gamma : float, default=0.1
        Above 0. For rows that sum to 1, the sum lies from 0 to 2, and 1 is a good first try.
    """

    _reduction = Reduction(_term, scaled_sum, "ratios")
    _traits = Traits(
        stationary=True, no_gradient="The chi-squared kernel has no gradient at an empty bin"
    )
    _description = Description(
        "chi-squared, exp(−γ Σ (xᵢ − yᵢ)² / (xᵢ + yᵢ))",
        spread="the mean chi-squared distance of a row from the mean row",
        for_counts=True,
        non_negative=True,
        can_be_standardised=False,
    )

    def _centre(self, sample: Block) -> Array:
        return np.zeros(sample.shape[1])

    def _prepare(self, block: Block, centre: Array) -> tuple[Block, None]:
        deferred.check(block.max(), _refuse_huge)
        return not_negative(block, "The chi-squared kernel"), None
