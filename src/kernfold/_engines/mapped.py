"""The features of a table's rows, as a table that is never held whole."""

import functools
from collections.abc import Callable
from typing import Any, Self

from .._arrays import Array, Block
from .._backends.base import Backend
from .._backends.fallback import with_fallback
from .._backends.gram import Gram, GramOptions
from ..kernels._evaluator import KernelEvaluator
from .base import Rows, T


def _on_features(
    work: Callable[..., T], feature_map: Callable[[Block], Block], block: Block, *columns: Any
) -> T:
    return work(feature_map(block), *columns)


class MappedRows(Rows):
    """Another engine's rows, seen through a feature map that every pass applies to each block.

    Parameters
    ----------
    rows : Rows
    feature_map : callable
        Takes a block and returns its dense float64 features, on the same device. It can be pickled.
    width : int
        The number of features.
    step : int
        The most rows whose features suit one block.
    """

    def __init__(
        self, rows: Rows, feature_map: Callable[[Block], Block], width: int, step: int
    ) -> None:
        self._rows = rows
        self._feature_map = feature_map
        self._step = step
        self.data = rows.data
        self.dtype = rows.dtype
        self.n_jobs = rows.n_jobs
        self.device = rows.device
        self.in_process = rows.in_process
        self.shape = rows.shape_with(width)

    @property
    def sparse(self) -> bool:
        """Features are dense."""
        return False

    @property
    def most_rows(self) -> float:
        """Those of the table underneath."""
        return self._rows.most_rows

    def positions(self) -> Any:
        """Return the row numbers of the table underneath."""
        return self._rows.positions()

    @with_fallback
    def take(self, index: Array) -> Block:
        """Return the features of the rows at `index`."""
        return self._feature_map(self._rows.take(index))

    def subset(self, index: Array) -> Self:
        """Return the table of the features of the rows at `index`."""
        return type(self)(self._rows.subset(index), self._feature_map, self.shape[1], self._step)

    def reduce(
        self, work: Callable[..., T], merge: Callable[[T, T], T], *columns: Any, step: int
    ) -> T:
        """Merge what `work` gives for the features of each block."""
        mapped = functools.partial(_on_features, work, self._feature_map)
        return self._rows.reduce(mapped, merge, *columns, step=min(step, self._step))

    def map(
        self,
        work: Callable[..., Block],
        *columns: Any,
        step: int,
        width: int | None,
        dtype: Any = None,
    ) -> Any:
        """Stack what `work` gives for the features of each block."""
        mapped = functools.partial(_on_features, work, self._feature_map)
        return self._rows.map(
            mapped, *columns, step=min(step, self._step), width=width, dtype=dtype
        )

    def gram(self, backend: Backend, evaluator: KernelEvaluator, options: GramOptions) -> Gram:
        """Refuse: features stand in for a kernel matrix, and have none of their own."""
        raise TypeError("Mapped rows have no kernel matrix. Use the table underneath.")
