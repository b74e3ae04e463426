"""The scatter of the pivots' features as an operator, at a cost of n r for each product.

With F = K(X, P) L⁻ᵀ, a pass computes each strip of K(X, P) once, multiplies it by L⁻ᵀV, and
multiplies the result back by the same strip. Neither F nor FᵀF is ever formed.
See Meanti and others, "Kernel methods through the roof" (arXiv:2006.10350).
"""

import functools
import operator
from typing import Any, NamedTuple

import numpy as np

from ..._arrays import Array, Block, to_host
from ..._backends.llvm.packing import Backend
from ..._backends.two_sided import TwoSided
from ..._engines import Rows, rows_of
from ..._engines.cpu import CpuRows
from ..kernel.problem import Problem, check_finite
from .features import NystromFeatures
from .importance_sampling import Screened, Screening, screened

_MOST_KEPT = 2**28
"""The bytes of values that are kept between passes. More would be a large part of most tables."""


class _Sums(NamedTuple):
    image: Array
    scores: Array
    screened: Screened | None

    def merge(self, other: "_Sums") -> "_Sums":
        screened = self.screened and other.screened and self.screened.merge(other.screened)
        return _Sums(self.image + other.image, self.scores + other.scores, screened)


def _block_sums(
    product: TwoSided,
    affine: tuple[Array, Array],
    is_first: bool,
    screening: Screening | None,
    block: Block,
    weights: Block | None,
    positions: Any,
) -> _Sums:
    masses = np.ones(block.shape[0]) if weights is None else to_host(weights)
    extra = masses[:, None] if is_first else None
    found = product(block, *affine, masses, extra, bool(screening), positions)
    drawn = None
    if screening:
        drawn = screened(screening, positions, masses, found.diagonal, found.nearest, found.cells)
    return _Sums(found.image, masses @ to_host(found.scores), drawn)


def _block_scores(
    product: TwoSided, affine: tuple[Array, Array], block: Block, positions: Any
) -> Block:
    return product(block, *affine, positions=positions).scores


def _block_image(product: TwoSided, block: Block, loads: Array, positions: Any) -> Array:
    return product(block, extra=loads, positions=positions).image


class Span:
    """The features of weighted `rows`, whose weights are scaled to the problem's total.

    Attributes
    ----------
    mean : ndarray of shape (r,)
        The mean feature: a guess until the first product, and then exact.
    screened : Screened or None
        From the first product, if it was given a `screening`.
    """

    def __init__(
        self,
        problem: Problem,
        pivots: NystromFeatures,
        backend: Backend,
        rows: Rows,
        weights: Array | None = None,
        mean: Array | None = None,
        screening: Screening | None = None,
    ) -> None:
        self._problem, self.pivots, self._weights = problem, pivots, weights
        self._product = TwoSided(problem.evaluator, pivots.landmarks, backend, problem.is_narrow)
        self._step = self._product.step(problem.sample, problem.request.memory_limit, rows.shape[0])
        self._rows = rows.within(problem.request.memory_limit, 48 * self._step * problem.width)
        self._total = rows.shape[0] if weights is None else float(weights.sum())
        self._screening, self.backend, self.products = screening, backend, 0
        self.screened: Screened | None = None
        self.mean = np.zeros(pivots.rank) if mean is None else mean

    def keeping(self) -> "Span":
        """Return it, set to keep dear values for further passes, if the rows are the host's."""
        if isinstance(self._rows, CpuRows):
            room = min(self._problem.request.memory_limit // 16, _MOST_KEPT)
            self._product.keep(self._rows.shape[0], room)
        return self

    def _count_values(self, rows: int) -> None:
        self._problem.entries += rows * (self.pivots.rank + 1)

    def _affine(self, axes: Array) -> tuple[Array, Array]:
        return self.pivots.mix.T @ axes, (self.pivots.origin + self.mean) @ axes

    def multiply(self, axes: Array) -> Array:
        """Return the scatter about the mean, times an (r, b) array."""
        self._count_values(self._rows.shape[0])
        is_first, mix = not self.products, self.pivots.mix
        screening = self._screening if is_first else None
        work = functools.partial(
            _block_sums, self._product, self._affine(axes), is_first, screening
        )
        columns = self._weights, self._rows.positions()
        image, sums, screened = self._rows.reduce(work, _Sums.merge, *columns, step=self._step)
        check_finite(image)
        if is_first:
            self._with_anchor = float(image[0, -1]) / self._total - self._problem.is_narrow
        image, self.products = mix @ image, self.products + 1
        if is_first:
            self._mixed, image = image[:, -1] / self._total, image[:, :-1]
            self.mean, self.screened = self._mixed - self.pivots.origin, screened
            self._rows = self._rows.unchecked()
        return (image - np.outer(self._mixed, sums)) * (self._problem.total / self._total)

    @property
    def trace(self) -> float:
        """That of the centred kernel matrix, or more by what the pivots miss of the mean."""
        assert self.screened is not None
        from_anchor = self.pivots.map.at_first - 2 * self._with_anchor - self.mean @ self.mean
        return float(self.screened.diagonal / self._total + from_anchor) * self._problem.total

    def scores(self, axes: Array, dtype: Any = np.float64) -> Any:
        """Return the centred features times `axes`, in an array of the engine's kind."""
        self._count_values(self._rows.shape[0])
        work = functools.partial(_block_scores, self._product, self._affine(axes))
        return self._rows.map(
            work, self._rows.positions(), step=self._step, width=axes.shape[1], dtype=dtype
        )

    def scores_of(self, block: Block, axes: Array) -> Array:
        """Return the same for a few rows on the host."""
        self._count_values(block.shape[0])
        work = functools.partial(_block_scores, self._product, self._affine(axes))
        table = rows_of(block, self._rows.n_jobs).unchecked()
        return table.map(work, None, step=min(self._step, 1024), width=axes.shape[1])

    def image(self, loads: Array) -> Array:
        """Return Fᵀ times an (n, b) array whose columns sum to 0."""
        self._count_values(self._rows.shape[0])
        work, columns = (
            functools.partial(_block_image, self._product),
            (loads, self._rows.positions()),
        )
        return self.pivots.mix @ self._rows.reduce(work, operator.add, *columns, step=self._step)
