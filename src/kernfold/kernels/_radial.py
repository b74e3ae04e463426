"""The kernels that fall exponentially with a distance."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _checks
from .._arrays import Array, Block
from ._base import GradientCoefficients, Kernel, Traits
from ._description import Description
from ._reductions import L1, SQEUCLIDEAN, Reduction


@dataclass(frozen=True)
class Radial(Kernel):
    """exp(−γ distance), or another falling function of a distance, less its constant 1."""

    gamma: float = 0.1
    _traits = Traits(stationary=True)

    def __post_init__(self) -> None:
        self._check(gamma=_checks.positive)

    def _constants(self, centre: Array) -> tuple[float, ...]:
        return (-self.gamma,)

    @staticmethod
    def _profile(xp: Any, s: Any, u: Any, v: Any, c: Any) -> Any:
        return xp.expm1(s)

    @staticmethod
    def _profile_with_constant(xp: Any, s: Any, u: Any, v: Any, c: Any) -> Any:
        """Return the profile with its constant 1, which every stationary kernel offers."""
        return xp.exp(s)

    def _better_gamma(self, sample: Array, spread: float, isolated: bool) -> float | None:
        if spread >= 1e-3 and not isolated:
            return None
        assert isinstance(self._reduction, Reduction)
        distances = self._reduction.sums(sample, sample)
        return 1 / float(np.median(distances[distances > 0])) if distances.any() else None


@dataclass(frozen=True)
class RBF(Radial):
    """The Gaussian kernel exp(−γ ‖x − y‖²).

    Parameters
    ----------
    gamma : float, default=0.1
        Above 0. The larger it is, the more local the kernel.

    Examples
    --------
    >>> from kernfold import KernelPCA, kernels
    >>> KernelPCA(kernel=kernels.RBF(gamma=0.5)).fit([[0.0], [1.0], [3.0]]).gamma_
    0.5
    """

    _reduction = SQEUCLIDEAN
    _description = Description(
        "Gaussian, exp(−γ‖x − y‖²)", spread="the sum of the features' variances"
    )

    def _gradient(self, values: Block, x: Block, rows: Block) -> GradientCoefficients:
        of_row = values + 1
        of_row *= 2 * self.gamma
        return GradientCoefficients(of_row, of_row)


@dataclass(frozen=True)
class Laplacian(Radial):
    """The kernel exp(−γ ‖x − y‖₁).

    Parameters
    ----------
    gamma : float, default=0.1
        Above 0. The larger it is, the more local the kernel.
    """

    _reduction = L1
    _traits = Traits(stationary=True, no_gradient="The Laplacian kernel is not differentiable")
    _description = Description(
        "Laplacian, exp(−γ‖x − y‖₁)",
        spread="the mean city-block distance of a row from the mean row",
    )
