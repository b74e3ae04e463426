"""The two statistics of kernel PCA, and the features that are to blame for them.

The reconstruction error sees a move away from the components, and Hotelling's T² one along them.
"""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..._arrays import Array, Block, dense, directions, is_empty, squared_norms, to_device
from ..._backends.base import Backend
from ..._engines import Rows
from ...kernels import Cosine, Tanimoto
from ..analysis import preimage
from ..analysis.jacobian import combined_slopes
from ..analysis.novelty import block_errors
from ..analysis.objectives import Objective, objective_of
from ..kernel.fit import Fit
from ..kernel.problem import Request
from ..projection import Projection, block_scores, in_range

_SHARE_OF_VARIANCE = 0.9
"""What n_components="auto" keeps, if it can."""

_MOST_COMPONENTS = 100
"""It keeps no more than so many, since in many dimensions that share takes a share of the rows."""

_ROWS_PER_COMPONENT = 10
"""With fewer rows for each, the last components are noise, and differ too much from fold to fold
for a limit from one fit to hold for another."""


def most_components(fitted_rows: int) -> int:
    """Return the most that n_components="auto" keeps, if a fold's fit has so many rows."""
    return max(min(fitted_rows // _ROWS_PER_COMPONENT, _MOST_COMPONENTS), 1)


def enough_components(found: Fit, request: Request) -> int:
    """Return how many of the components that were found n_components="auto" keeps."""
    total = found.values.sum() if math.isnan(found.trace) else found.trace
    return dataclasses.replace(request, count=_SHARE_OF_VARIANCE).count_in(found.values, total)


def hides_empty_rows(kernel: Any) -> bool:
    """Tell whether a row of zeros has an image of length 0, where all the others have length 1.

    That image lies near the mean of the others, and so would pass as normal.
    """
    return isinstance(kernel, Tanimoto | Cosine)


@dataclasses.dataclass(frozen=True)
class Components:
    """A kernel PCA, as a source of the statistics "error" and "t2".

    Attributes
    ----------
    projection : Projection
    variances : ndarray of shape (k,), or None
        Those of the training scores, which only T² needs.
    spread : float
        The root of their sum, which only the blame needs.
    empty_is_novel : bool
        Whether a row of zeros is given an image of length 1, at a right angle to all others.
    """

    projection: Projection
    variances: Array | None
    spread: float = 0.0
    empty_is_novel: bool = False

    def backend(self, rows: Rows) -> Backend:
        """Return the backend for a pass over `rows`."""
        return self.projection.backend(rows)

    def in_blocks(self, rows: Rows, memory_limit: int, blames: bool) -> tuple[Rows, int]:
        """Return the rows and the length of a block, for a pass that gives values or blame."""
        if blames:
            return rows, preimage.search_step(self.projection, memory_limit)
        rows = self.projection.within(rows, memory_limit)
        return rows, self.projection.step(rows, memory_limit)

    def _whitened(self, backend: Backend, memory_limit: int, block: Block) -> Block:
        """Return the scores over their standard deviations, or 0 for a component that is 0."""
        assert self.variances is not None
        scores = block_scores(self.projection, backend, memory_limit, np.float64, block)
        deviations = np.sqrt(np.where(self.variances > 0, self.variances, np.inf))
        return scores / to_device(deviations, like=block)

    def values(
        self, name: str, backend: Backend, memory_limit: int, dtype: Any, block: Block
    ) -> Block:
        """Return one statistic of a block."""
        if name == "t2":
            return in_range(squared_norms(self._whitened(backend, memory_limit, block)), dtype)
        errors = block_errors(self.projection, backend, memory_limit, dtype, block)
        return errors + is_empty(block) if self.empty_is_novel else errors

    def gaps_for(self, rows: Rows, memory_limit: int) -> Callable[[str, Block], Block]:
        """Return the function that gives a statistic's gaps, for each block of a pass."""
        objective = objective_of(self.projection, self.spread, rows, memory_limit)
        return functools.partial(self._gaps, objective)

    def _gaps(self, objective: Objective, name: str, block: Block) -> Block:
        """Return a vector for each row, whose squares are in proportion to the blame.

        For T² they are the slopes of the scores along the row's whitened scores. With the linear
        kernel, that is the complete decomposition of Alcala and Qin, "Analysis and generalization
        of fault diagnosis methods for process monitoring" (2011).
        """
        if name == "error":
            return preimage.gaps(objective, block)
        whitened = self._whitened(objective.backend, objective.memory_limit, block)
        if not self.projection.kernel._traits.no_gradient:
            return combined_slopes(self.projection, block, directions(whitened))
        at_the_mean = 0 * whitened[:1]
        middle = objective.starts(at_the_mean, objective.targets(at_the_mean))
        return dense(block) - to_device(middle, like=block)
