"""The derivative of each score with respect to each feature, at each row of a block."""

import dataclasses
import functools
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..._arrays import (
    Array,
    Block,
    dense,
    directions,
    floats,
    is_tensor,
    namespace,
    spans,
    squared_norms,
    to_device,
    to_host,
)
from ..._backends.llvm.layout import WIDTH
from ..._backends.llvm.packing import ARRAYS, Backend, Packed
from ...kernels import Cosine, Linear, Polynomial, _maths
from ...kernels._base import Rates
from ...kernels._gradient import gradient
from ..projection import Projection, in_range
from .jacobian_sizes import Sizes
from .objectives import _feature_gradients


class _Leaf(NamedTuple):
    """One part of a kernel: its share of the derivatives, and the features that it sees."""

    rates: Rates
    x: Block
    landmarks: Block
    columns: Array | None

    def slopes(self, axes: Block) -> Block:
        """Return the (k, m, width) derivatives of the scores with these (k, L) weights."""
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
    evaluator = x.evaluator
    if not evaluator.parts:
        values, raw = backend.tile(x, landmarks), (floats(x.rows.raw), floats(landmarks.rows.raw))
        rates = evaluator.kernel._rates(values, *raw)
        # Only differences count, and about the centre an offset costs them no digits.
        own, others = (x.rows.coords, landmarks.rows.coords) if rates.backs is rates.pulls else raw
        return values, [_Leaf(rates, own, others, columns)]
    every = np.arange(x.rows.raw.shape[1]) if columns is None else columns
    some = evaluator.kernel._selected(every[None])[0]
    seen = columns if np.array_equal(some, every) else some
    found = [_leaves(backend, *pair, seen) for pair in zip(x.parts, landmarks.parts, strict=True)]
    true = [values + part.offset for (values, _), part in zip(found, evaluator.parts, strict=True)]
    shares = evaluator.kernel._shares(1, 0, true, [0, 0])
    leaves = [
        leaf._replace(rates=leaf.rates.times(share))
        for (share, _), (_, own) in zip(shares, found, strict=True)
        for leaf in own
    ]
    return evaluator.combine([values for values, _ in found]), leaves


def _add_slopes(total: Block, leaf: _Leaf, axes: Block) -> None:
    """Add one part's derivatives to the (k, m, d) `total`, at the features that it sees."""
    slopes = leaf.slopes(axes)
    if leaf.columns is None:
        total += slopes
    elif len(set(leaf.columns)) == len(leaf.columns):
        total[:, :, leaf.columns.tolist()] += slopes
    else:
        for place, column in enumerate(leaf.columns.tolist()):
            total[:, :, column] += slopes[:, :, place]


def _squares_under_cosine(weights: Array, block: Block) -> Array:
    """Return the (d, k) sums over the rows of the squared derivatives of the scores u · w.

    With u = x / ‖x‖, the gradient is (w − (u · w) u) / ‖x‖. Its square is expanded, so that
    sparse rows stay sparse.
    """
    units = directions(block)
    along = units @ to_device(weights, like=block)
    squares = squared_norms(block)
    inverse = _maths.safe_divide(namespace(squares).sign(squares), squares)[:, None]
    cross = to_host(units.T @ (along * inverse))
    radial = to_host((units * units).T @ (along**2 * inverse))
    return (weights**2 * float(inverse.sum()) - 2 * weights * cross + radial).clip(0)


def _squares_of_monomials(kernel: Polynomial, weights: Array, block: Block) -> Array:
    """Return the same sums for a polynomial's explicit features, one axis at a time."""
    points = dense(to_host(block))
    gradients = (_feature_gradients(kernel, points, axis[None]) for axis in weights.T)
    return np.column_stack([squared_norms(each.T) for each in gradients])


@dataclasses.dataclass(frozen=True)
class Jacobian:
    """The scores of a block, and how steeply they change with each feature."""

    projection: Projection
    backend: Backend
    sizes: Sizes
    _kept: dict[int, Packed] = dataclasses.field(default_factory=dict)

    def __call__(self, block: Block) -> tuple[Block, Array | None]:
        """Return the (m, k) scores, and the (d, k) sums over the rows of their squared derivatives.

        The sums are None if the kernel has no gradient, or has `constant_slopes`.
        """
        projection = self.projection
        explicit = projection.landmarks is None
        scores, squares = self._from_features(block) if explicit else self._from_tiles(block)
        return in_range(scores - to_device(projection.offset, like=block), np.float64), squares

    def _from_features(self, block: Block) -> tuple[Block, Array | None]:
        kernel = self.projection.kernel
        weights = self.projection.weights
        scores = kernel._features(block, self.projection.centre) @ to_device(weights, like=block)
        if isinstance(kernel, Polynomial):
            return scores, _squares_of_monomials(kernel, weights, block)
        if isinstance(kernel, Cosine):
            return scores, _squares_under_cosine(weights, block)
        return scores, None

    def _from_tiles(self, block: Block) -> tuple[Block, Array | None]:
        evaluator = self.projection.evaluator
        m, d = block.shape
        count, k = self.projection.weights.shape
        rows = Packed(evaluator, evaluator.prepare(block))
        # The loops pad a short side of a tile with rows for which there is no room.
        backend = self.backend if min(self.sizes.block, self.sizes.strip) >= WIDTH else ARRAYS
        scores = to_device(np.zeros((m, k)), like=block)
        slopes = (
            None if evaluator.traits.no_gradient else to_device(np.zeros((k, m, d)), like=block)
        )
        for cut in spans(count, self.sizes.strip):
            strip = self._strip(cut, block)
            axes = to_device(np.ascontiguousarray(self.projection.weights[cut].T), like=block)
            if slopes is None:
                scores += backend.tile(rows, strip) @ axes.T
                continue
            values, leaves = _leaves(backend, rows, strip)
            scores += values @ axes.T
            while leaves:  # each is let go, so that two strips' rates are never held together
                _add_slopes(slopes, leaves.pop(), axes)
        if slopes is None:
            return scores, None
        return scores, to_host(namespace(slopes).einsum("kmd,kmd->dk", slopes, slopes))

    @functools.cached_property
    def _landmarks(self) -> Block:
        # Not before a block needs them: they may lie on a cluster, and the blocks run there.
        return to_host(self.projection.landmarks)

    def _strip(self, cut: slice, block: Block) -> Packed:
        """Return some of the landmarks, prepared, on the device of `block`."""
        evaluator = self.projection.evaluator
        strip = self._kept.get(cut.start) or Packed(
            evaluator, evaluator.prepare(self._landmarks[cut])
        )
        if cut.stop <= self.sizes.kept:
            self._kept[cut.start] = strip
        return Packed(evaluator, strip.rows.to_device(block)) if is_tensor(block) else strip


def combined_slopes(projection: Projection, block: Block, amounts: Block) -> Block:
    """Return the gradient at each row of its scores, summed with that row's (m, k) `amounts`."""
    kernel, evaluator, x = projection.kernel, projection.evaluator, dense(block)
    weights = to_device(projection.weights, like=block)
    if projection.landmarks is not None:
        rows, landmarks = evaluator.prepare(x), projection._product._packed.rows.to_device(block)
        found = gradient(
            evaluator, rows, landmarks, amounts @ weights.T, 0, evaluator.tile(rows, landmarks)
        )
        return to_device(found.slopes / -2, like=block)
    if isinstance(kernel, Polynomial):
        return to_device(
            _feature_gradients(kernel, to_host(x), to_host(amounts @ weights.T)), like=block
        )
    # A score is the kernel's value with its axis, which has length 1.
    pulls, back, _ = kernel._pulls(amounts, amounts, x, weights.T)
    return pulls @ weights.T - back[:, None] * x


def constant_slopes(projection: Projection) -> Array | None:
    """Return the (d, k) derivatives if they are the same everywhere."""
    return projection.weights if type(projection.kernel) is Linear else None
