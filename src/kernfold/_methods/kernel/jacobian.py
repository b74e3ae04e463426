"""The derivative of each score with respect to each feature, at each row of a block."""

import dataclasses
import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ..._arrays import (
    Array,
    Block,
    beside,
    dense,
    floats,
    host,
    is_tensor,
    namespace,
    spans,
)
from ..._engines import Rows
from ..._jit.layout import WIDTH
from ..._tiles.backends import Backend, Packed
from ..._tiles.products import KernelProduct
from ...kernels import Linear, Polynomial
from ...kernels._base import Rates
from ...kernels._gradient import gradient
from ...kernels._tiler import Tiler
from .objectives import _feature_gradients
from .projection import Projection, block_scores

_TILE_ENTRIES = 2**17
"""The kernel values of a block, so that the few sweeps over them stay in cache."""

_LONG_BLOCK = 256
"""With so many rows, a product with wide landmarks takes far longer than reading them."""

_MOST_ENTRIES = 2**22
"""The derivatives that are held at a time."""

_FEW_FEATURES = 64
"""Up to about so many, the fused product is the quicker."""


class _Leaf(NamedTuple):
    """One part of a kernel: its share of the derivatives, and the features that it sees."""

    rates: Rates
    x: Block
    landmarks: Block
    columns: Array | None

    def slopes(self, axes: Block) -> Block:
        """Return the (g, m, width) derivatives of the scores with these (g, L) weights."""
        (pulls, backs, _), landmarks = self.rates, self.landmarks
        (m, size), count = pulls.shape, len(axes)
        # The weights go into the smaller factor of the product.
        if landmarks.shape[1] < m and not sparse.issparse(landmarks):
            weighted = (axes[:, None] * landmarks.T).reshape(-1, size)
            slopes = (weighted @ pulls.T).reshape(count, -1, m).swapaxes(1, 2)
        else:
            slopes = ((axes[:, None] * pulls).reshape(-1, size) @ landmarks).reshape(count, m, -1)
        for own, back in zip(slopes, () if backs is None else axes @ backs.T, strict=False):
            if sparse.issparse(self.x):
                cells = self.x.tocoo()
                np.subtract.at(own, (cells.row, cells.col), back[cells.row] * cells.data)
            else:
                own -= back[:, None] * self.x
        return slopes


def _leaves(
    backend: Backend, x: Packed, landmarks: Packed, columns: Array | None = None
) -> tuple[Block, list[_Leaf]]:
    """Return the kernel's values, and its parts with the chain rule applied to each."""
    tiler = x.tiler
    if not tiler.parts:
        values, raw = backend.tile(x, landmarks), (floats(x.rows.raw), floats(landmarks.rows.raw))
        rates = tiler.kernel._rates(values, *raw)
        # Only differences count, and about the centre an offset costs them no digits.
        own, others = (x.rows.coords, landmarks.rows.coords) if rates.backs is rates.pulls else raw
        return values, [_Leaf(rates, own, others, columns)]
    every = np.arange(x.rows.raw.shape[1]) if columns is None else columns
    some = tiler.kernel._selected(every[None])[0]
    seen = columns if np.array_equal(some, every) else some
    found = [_leaves(backend, *pair, seen) for pair in zip(x.parts, landmarks.parts, strict=True)]
    true = [values + part.offset for (values, _), part in zip(found, tiler.parts, strict=True)]
    shares = tiler.kernel._shares(1, 0, true, [0, 0])
    leaves = [
        leaf._replace(rates=leaf.rates.times(share))
        for (share, _), (_, own) in zip(shares, found, strict=True)
        for leaf in own
    ]
    return tiler.combine([values for values, _ in found]), leaves


def _summed(leaves: list[_Leaf], axes: Block, d: int) -> Block:
    if len(leaves) == 1 and leaves[0].columns is None:
        return leaves[0].slopes(axes)
    total = beside(axes, np.zeros((len(axes), leaves[0].x.shape[0], d)))
    for leaf in leaves:
        slopes = leaf.slopes(axes)
        if leaf.columns is None:
            total += slopes
        elif len(set(leaf.columns)) == len(leaf.columns):
            total[:, :, leaf.columns.tolist()] += slopes
        else:
            for place, column in enumerate(leaf.columns.tolist()):
                total[:, :, column] += slopes[:, :, place]
    return total


@dataclasses.dataclass(frozen=True)
class Jacobian:
    """The derivatives of a projection whose kernel has a gradient."""

    projection: Projection
    backend: Backend
    memory_limit: int

    @property
    def _entries(self) -> int:
        return min(_MOST_ENTRIES, self.memory_limit // 64)

    @property
    def step(self) -> int:
        """The rows of a block."""
        size, d = len(self.projection.mean), self.projection.n_features
        long = self.projection.landmarks is not None
        rows = max(_TILE_ENTRIES // max(size, d), min(d, _LONG_BLOCK) * long, WIDTH)
        return max(min(rows // WIDTH * WIDTH, self._entries // max(size, d)), 1)

    def _groups(self, block: Block, leaves: list[_Leaf], weights: Array) -> Iterator[Block]:
        (m, d), axes = block.shape, beside(block, np.ascontiguousarray(weights.T))
        for group in spans(len(axes), max(self._entries // (m * max(len(weights), d)), 1)):
            yield _summed(leaves, axes[group], d)

    def __call__(self, block: Block) -> tuple[Block, Iterator[Block]]:
        """Return the (m, k) scores, and their (g, m, d) derivatives, g components at a time."""
        projection, kernel = self.projection, self.projection.kernel
        tiler, weights = projection.tiler, projection.weights
        if projection.landmarks is not None:
            landmarks = projection._product._packed
            if is_tensor(block):
                landmarks = Packed(tiler, landmarks.rows.beside(block))
            values, leaves = _leaves(self.backend, Packed(tiler, tiler.prepare(block)), landmarks)
            scores = values @ beside(block, weights) - beside(block, projection.offset)
            return scores, self._groups(block, leaves, weights)
        scores = block_scores(projection, self.backend, self.memory_limit, np.float64, block)
        if isinstance(kernel, Polynomial):
            points = dense(host(block))
            return scores, (_feature_gradients(kernel, points, w[None])[None] for w in weights.T)
        # A score is the kernel's value with its axis: for the cosine, times the axis's length.
        axes = beside(block, weights.T)
        leaf = _Leaf(kernel._rates(scores, block, axes), block, axes, None)
        return scores, self._groups(block, [leaf], np.diag(np.linalg.norm(weights, axis=0)))


@dataclasses.dataclass(frozen=True)
class FusedJacobian:
    """The same for few features, where forming tiles would cost several times their products.

    The pulls are the values of another kernel, so the compiled product with that one gives every
    derivative at once, if its weights are each axis times each feature of the landmarks.
    """

    projection: Projection
    backend: Backend
    memory_limit: int

    def suits(self, rows: Rows) -> bool:
        """Tell whether there is such a kernel, and the weights are few enough."""
        projection, (size, k) = self.projection, self.projection.weights.shape
        if projection.landmarks is None or rows.sparse or sparse.issparse(projection.landmarks):
            return False
        width = k * (rows.shape[1] + 1)
        few = rows.shape[1] <= _FEW_FEATURES and 64 * size * width <= self.memory_limit
        return bool(few and self.backend.compiled and projection.kernel._derived())

    @property
    def step(self) -> int:
        """The rows of a block."""
        return self.projection._product.step

    @functools.cached_property
    def _factors(self) -> tuple[Tiler, KernelProduct, Array]:
        projection, landmarks = self.projection, floats(host(self.projection.landmarks))
        factor, kernel = projection.kernel._derived()  # type: ignore[misc]
        tiler = Tiler(kernel, kernel._plain_centre(landmarks[:65]), kernel._traits.stationary)
        features = np.column_stack([landmarks - tiler.centre, np.ones(len(landmarks))])
        weights = (factor * projection.weights.T[:, None] * features.T).reshape(-1, len(features))
        return tiler, KernelProduct(tiler, landmarks), weights.T

    def __call__(self, block: Array) -> tuple[Array, Iterator[Array]]:
        """Return what `Jacobian` does."""
        (tiler, product, weights), (m, d) = self._factors, block.shape
        sums = product(block, weights, self.backend, self.memory_limit)
        sums = (sums + tiler.offset * weights.sum(0) if tiler.offset else sums).T.reshape(
            -1, d + 1, m
        )
        backs = sums[:, d:] * (block - tiler.centre).T if tiler.traits.stationary else 0
        scores = block_scores(self.projection, self.backend, self.memory_limit, np.float64, block)
        return scores, iter([(sums[:, :d] - backs).swapaxes(1, 2)])


def jacobian_of(projection: Projection, rows: Rows, memory_limit: int) -> Jacobian | FusedJacobian:
    """Return the quicker of the two for these rows."""
    fused = FusedJacobian(projection, backend := projection.backend(rows), memory_limit)
    return fused if fused.suits(rows) else Jacobian(projection, backend, memory_limit)


def combined_slopes(projection: Projection, block: Block, amounts: Block) -> Block:
    """Return the gradient at each row of its scores, summed with that row's (m, k) `amounts`."""
    kernel, tiler, x = projection.kernel, projection.tiler, dense(block)
    weights = beside(block, projection.weights)
    if projection.landmarks is not None:
        rows, landmarks = tiler.prepare(x), projection._product._packed.rows.beside(block)
        found = gradient(
            tiler, rows, landmarks, amounts @ weights.T, 0, tiler.tile(rows, landmarks)
        )
        return beside(block, found.slopes / -2)
    if isinstance(kernel, Polynomial):
        return beside(block, _feature_gradients(kernel, host(x), host(amounts @ weights.T)))
    # A score is the kernel's value with its axis, which has length 1.
    pulls, back, _ = kernel._pulls(amounts, amounts, x, weights.T)
    return pulls @ weights.T - back[:, None] * x


def constant_slopes(projection: Projection) -> Array | None:
    """Return the (d, k) derivatives if they are the same everywhere."""
    return projection.weights if type(projection.kernel) is Linear else None


def squared_sums(groups: Iterator[Any]) -> Array:
    """Return the (d, k) sums over a block's rows of the squares of what `Jacobian` gives."""
    return np.concatenate([host(namespace(g).einsum("kmd,kmd->kd", g, g)) for g in groups]).T
