"""The Nyström covariance: the scatter FᵀF of the centred features, as an operator.

A product costs n r. With F = K(X, P) L⁻ᵀ, a pass computes each strip of K(X, P) once, multiplies it
by L⁻ᵀV, and multiplies the result back by the same strip. Neither F nor FᵀF is ever formed. See
Meanti and others, "Kernel methods through the roof" (arXiv:2006.10350).
"""

import functools
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..._arrays import Array, Block, row_weights, to_host
from ..._backends.base import Backend, NearestLandmarks, NormalProduct
from ..._backends.operands import Operand
from ..._engines import Rows
from ..kernel_matrix import KernelMatrix, check_finite
from .features import NystromFeatures
from .importance_sampling import PartialDraw, SamplingDesign, draw_from_block

_MOST_STORED = 2**28
"""The bytes of values that are kept between passes. More would be a large part of most tables."""


def normal_pass(
    matrix: KernelMatrix, backend: Backend, landmarks: Operand, rows: Rows, vectors: int
) -> tuple[Rows, int]:
    """Return the rows and their step, with room for normal products with so many vectors."""
    step = backend.block_rows("normal_matvec", landmarks, rows.shape[0], matrix.memory_limit)
    # A task holds up to six float64 copies of its rows.
    row_bytes = 48 * matrix.width + backend.bytes_per_row(landmarks, vectors)
    return rows.within(matrix.memory_limit, step * row_bytes), step


def nearest_landmarks(backend: Backend, landmarks: Operand, block: Block) -> NearestLandmarks:
    """Return each row's nearest landmark in feature space, and its squared distance from it."""
    rows = Operand(landmarks.evaluator, block)
    nearest = backend.normal_matvec(rows, landmarks, find_nearest=True).nearest
    assert nearest is not None
    return nearest


class _Sums(NamedTuple):
    """What the blocks of a product add up to. The last two come only from a pass that draws."""

    product: Array
    scores: Array
    diagonal: float = 0.0
    draw: PartialDraw | None = None

    def merge(self, other: "_Sums") -> "_Sums":
        draw = self.draw.merge(other.draw) if self.draw and other.draw else None
        return _Sums(
            self.product + other.product,
            self.scores + other.scores,
            self.diagonal + other.diagonal,
            draw,
        )


@dataclass(frozen=True)
class NormalWork:
    """What a pass of normal products needs for each block. It is all that is sent to a cluster."""

    backend: Backend
    landmarks: Operand
    store: Any
    """What `Backend.value_store` gave, or None."""

    def operand(self, block: Block) -> Operand:
        """Return a block of rows as an operand under the landmarks' kernel."""
        return Operand(self.landmarks.evaluator, block)

    def normal_matvec(
        self, rows: Operand, positions: Any, *affine: Array, **options: Any
    ) -> NormalProduct:
        """Call `Backend.normal_matvec`, with any stored values of the rows at these positions."""
        is_stored = self.store is not None and positions is not None
        store = self.store.at(int(positions[0])) if is_stored else None
        return self.backend.normal_matvec(rows, self.landmarks, *affine, store=store, **options)


class _BlockWork(NormalWork):
    """The work on one block of each kind of pass."""

    def sums(
        self,
        affine: tuple[Array, Array],
        sums_columns: bool,
        design: SamplingDesign | None,
        block: Block,
        weights: Block | None,
        positions: Any,
    ) -> _Sums:
        """Multiply by the scores. With `sums_columns`, the last column is Kᵀ times the weights."""
        rows = self.operand(block)
        weights = row_weights(block, weights)
        found = self.normal_matvec(
            rows,
            positions,
            *affine,
            row_weights=weights,
            extra=weights[:, None] if sums_columns else None,
            find_nearest=design is not None,
        )
        scores = weights @ found.scores
        if design is None:
            return _Sums(found.product, scores)
        assert found.nearest is not None
        draw = draw_from_block(design, positions, weights, found.nearest)
        return _Sums(found.product, scores, weights @ rows.diagonal(), draw)

    def scores(self, affine: tuple[Array, Array], block: Block, positions: Any) -> Block:
        return self.normal_matvec(self.operand(block), positions, *affine).scores

    def transposed(self, block: Block, vectors: Block, positions: Any) -> Array:
        return self.normal_matvec(self.operand(block), positions, extra=vectors).product


class NystromCovariance:
    """The scatter of some weighted rows' features, scaled to the total weight of the whole table.

    Parameters
    ----------
    matrix : KernelMatrix
    features : NystromFeatures
    backend : Backend
    rows : Rows
        The matrix's own, or a subsample.
    weights : ndarray or None
    mean : ndarray of shape (r,)
        A guess at the mean feature. The products are taken about it, so that nothing large cancels.
    design : SamplingDesign, optional
        With it, the first product also draws an importance sample.
    keeps_values : bool
        Whether values that are slow to compute are kept for later passes.

    Attributes
    ----------
    mean : ndarray of shape (r,)
        The guess until the first product, and then the exact mean.
    draw : PartialDraw
        From the first product, if there is a `design`.
    trace : float
        Likewise. It is that of the centred kernel matrix, or more by what F misses of the mean.
    """

    def __init__(
        self,
        matrix: KernelMatrix,
        features: NystromFeatures,
        backend: Backend,
        rows: Rows,
        weights: Array | None,
        mean: Array,
        design: SamplingDesign | None = None,
        keeps_values: bool = False,
    ) -> None:
        self.features = features
        self.backend = backend
        self.mean = mean
        self.draw: PartialDraw
        self._matrix = matrix
        self._mix = features.mix_beside(matrix.rows.data)
        self._weights = weights
        self._total_weight = rows.shape[0] if weights is None else float(weights.sum())
        self._design = design
        self._uncentred_mean: Array | None = None  # `mean` + `origin`, from the first product

        landmarks = Operand(matrix.evaluator_for_sums, features.landmarks)
        self._rows = rows
        store = None
        if keeps_values and rows.in_process:
            room = min(matrix.memory_limit // 16, _MOST_STORED)
            store = backend.value_store(landmarks, rows.shape[0], room)
        self._work = _BlockWork(backend, landmarks, store)

    def _pass_over(self, rows: Rows, vectors: int) -> tuple[Rows, int]:
        """Count the values of a pass with so many vectors, and return its rows and its step."""
        self._matrix.entries += rows.shape[0] * (self.features.rank + 1)
        return normal_pass(self._matrix, self.backend, self._work.landmarks, rows, vectors)

    def _affine(self, axes: Array) -> tuple[Block, Block]:
        """Return W and the offset, so that K W − offset is the centred features times `axes`."""
        coefficients = self._mix.T @ self._matrix.on_device(axes)
        offset = (self.features.origin + self.mean) @ axes
        return coefficients, self._matrix.on_device(offset)

    def _in_features(self, products: Array) -> Array:
        """Turn products with the kernel's values into those with the uncentred features."""
        return to_host(self._mix @ self._matrix.on_device(products))

    def multiply(self, axes: Array) -> Array:
        """Return the scatter about the mean, times an (r, b) array."""
        is_first = self._uncentred_mean is None
        design = self._design if is_first else None
        work = functools.partial(self._work.sums, self._affine(axes), is_first, design)
        rows, step = self._pass_over(self._rows, axes.shape[1])
        sums = rows.reduce(work, _Sums.merge, self._weights, rows.positions(), step=step)
        check_finite(sums.product)

        product = self._in_features(sums.product)
        if is_first:
            self._learn_from_first_pass(sums, product[:, -1])
            product = product[:, :-1]
        assert self._uncentred_mean is not None
        # With scores s about any point, Σ (f − mean) s is Σ f s − mean Σ s.
        centred = product - np.outer(self._uncentred_mean, sums.scores)
        return centred * (self._matrix.total_weight / self._total_weight)

    def _learn_from_first_pass(self, sums: _Sums, feature_sums: Array) -> None:
        self._uncentred_mean = feature_sums / self._total_weight
        self.mean = self._uncentred_mean - self.features.origin
        self._rows = self._rows.unchecked()  # This pass has found any NaN.
        if sums.draw is not None:
            self.draw = sums.draw
        self._mean_diagonal = sums.diagonal / self._total_weight
        self._mean_anchor_value = float(sums.product[0, -1]) / self._total_weight
        if self._work.landmarks.evaluator.has_constant:
            self._mean_anchor_value -= 1

    @property
    def trace(self) -> float:
        """The sum of the images' squared distances from the anchor, less that of the mean."""
        rest = self.features.anchor_diagonal - 2 * self._mean_anchor_value - self.mean @ self.mean
        return float(self._mean_diagonal + rest) * self._matrix.total_weight

    def scores(self, axes: Array, dtype: Any = np.float64) -> Any:
        """Return the centred features times `axes`, in an array of the engine's kind."""
        work = functools.partial(self._work.scores, self._affine(axes))
        rows, step = self._pass_over(self._rows, axes.shape[1])
        return rows.map(work, rows.positions(), step=step, width=axes.shape[1], dtype=dtype)

    def scorer(self, axes: Array) -> Callable[[Block], Block]:
        """Return the function that gives the same for a block, in a pass that is the caller's."""
        return functools.partial(self._work.scores, self._affine(axes), positions=None)

    def scores_of(self, block: Block, axes: Array) -> Array:
        """Return the same for a few rows, on the host."""
        table, step = self._pass_over(self._matrix.table_of(block), axes.shape[1])
        return to_host(table.map(self.scorer(axes), step=min(step, 1024), width=axes.shape[1]))

    def transposed_product(self, vectors: Block) -> Array:
        """Return Fᵀ times an (n, b) array whose columns sum to 0."""
        rows, step = self._pass_over(self._rows, vectors.shape[1])
        work = self._work.transposed
        total = rows.reduce(work, operator.add, vectors, rows.positions(), step=step)
        return self._in_features(total)
