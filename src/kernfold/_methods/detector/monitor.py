"""The passes that give a detector's statistics for new rows, and the features to blame."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from ..._arrays import Block, directions, namespace, squared_norms
from ..._backends.base import Backend
from ..._engines import Rows
from ..projection import in_range
from .components import Components
from .leverage import Leverage
from .limits import Limits
from .mahalanobis import Mahalanobis
from .wide_mahalanobis import WideMahalanobis

Watched: TypeAlias = str | Limits
"""The name of one statistic, or the limits of several, of which the worst counts in each row."""


@dataclasses.dataclass(frozen=True)
class Monitor:
    """What a detector has fitted: a source of the kernel's statistics, and perhaps the distance."""

    kernel_model: Components | Leverage
    mahalanobis: Mahalanobis | WideMahalanobis | None
    memory_limit: int

    def _statistic(self, name: str, backend: Backend, dtype: Any, block: Block) -> Block:
        if name != "mahalanobis":
            return self.kernel_model.values(name, backend, self.memory_limit, dtype, block)
        assert self.mahalanobis is not None
        return self.mahalanobis.values(dtype, block)

    def _each(
        self, watched: Watched, backend: Backend, dtype: Any, block: Block
    ) -> dict[str, Block]:
        """Return the one statistic as it is, or each of several on their common scale."""
        if isinstance(watched, str):
            return {watched: self._statistic(watched, backend, dtype, block)}
        return {
            name: watched.scaled(name, self._statistic(name, backend, dtype, block))
            for name in watched.limits
        }

    @np.errstate(over="ignore", invalid="ignore", under="ignore")
    def block_values(self, watched: Watched, backend: Backend, dtype: Any, block: Block) -> Block:
        """Return `values` for one block."""
        each = self._each(watched, backend, dtype, block).values()
        return in_range(functools.reduce(namespace(block).maximum, each), dtype)

    def values(self, watched: Watched, rows: Rows) -> Any:
        """Return each row's statistic, in an array of the engine's kind."""
        backend = self.kernel_model.backend(rows)
        work = functools.partial(self.block_values, watched, backend, rows.dtype)
        rows, step = self.kernel_model.in_blocks(rows, self.memory_limit, blames=False)
        return rows.map(work, step=step, width=None)

    def _shares(self, name: str, kernel_gaps: Callable[[str, Block], Block], block: Block) -> Block:
        """Return each feature's share of one statistic. Those of a row sum to 1."""
        if name == "mahalanobis":
            assert self.mahalanobis is not None
            gaps = directions(self.mahalanobis.gaps(block))
        else:
            gaps = directions(kernel_gaps(name, block))
        # A row with no gaps has nothing to tell its features apart by.
        even = (1 - squared_norms(gaps)).round() / gaps.shape[1]
        return gaps**2 + even[:, None]

    @np.errstate(all="ignore")
    def _blame(
        self,
        watched: Watched,
        backend: Backend,
        kernel_gaps: Callable[[str, Block], Block],
        dtype: Any,
        with_values: bool,
        block: Block,
    ) -> Block:
        """Return `contributions` for one block."""
        xp = namespace(block)
        worst: Any = None
        blame = None
        for name, values in self._each(watched, backend, dtype, block).items():
            shared = self._shares(name, kernel_gaps, block) * values[:, None]
            blame = shared if worst is None else xp.where((values > worst)[:, None], shared, blame)
            worst = values if worst is None else xp.maximum(worst, values)
        if not with_values:
            return blame
        return xp.concatenate([blame, in_range(worst, dtype)[:, None]], axis=1)

    def contributions(self, watched: Watched, rows: Rows, with_values: bool = False) -> Any:
        """Share each row's `values` among its features.

        With `with_values`, a last column holds the values themselves, which saves a second pass.
        """
        backend = self.kernel_model.backend(rows)
        kernel_gaps = self.kernel_model.gaps_for(rows, self.memory_limit)
        work = functools.partial(
            self._blame, watched, backend, kernel_gaps, rows.dtype, with_values
        )
        rows, step = self.kernel_model.in_blocks(rows, self.memory_limit, blames=True)
        return rows.map(work, step=step, width=rows.shape[1] + with_values)
