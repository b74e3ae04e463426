"""What a detector is asked."""

from dataclasses import dataclass

from ..._arrays import Array
from ..kernel.problem import Request
from . import leverage

STATISTICS = {"auto": (), "error": ("error",), "t2": ("t2",), "both": ("error", "t2")}
"""What each choice of `statistic` watches. For "auto", that depends on the kernel and the rows."""


@dataclass(frozen=True)
class DetectorRequest:
    """The checked arguments of a fit."""

    kernel_pca: Request
    """Its `count` is None for n_components="auto"."""
    statistic: str
    rate: float
    folds: int
    groups: Array | None
    """The number of each row's group."""
    given_splits: list[tuple[Array, Array]] | None
    lags: int
    chooses_gamma: bool
    """Whether the kernel's gamma is the default one, which the leverage may narrow."""
    judges_rows: bool
    """Whether the outliers among the training rows are wanted."""

    @property
    def has_leverage(self) -> bool:
        """Whether the kernel's statistic is the ridge leverage, which needs no components."""
        is_free = self.statistic == "auto" and self.kernel_pca.count is None
        return is_free and leverage.suits(self.kernel_pca.kernel)
