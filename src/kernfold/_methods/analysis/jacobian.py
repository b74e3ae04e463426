"""The derivative of each score with respect to each feature, at each row of a block."""

import dataclasses
import functools

import numpy as np
from scipy import sparse

from ..._arrays import (
    Array,
    Block,
    dense,
    directions,
    floats,
    namespace,
    spans,
    squared_norms,
    to_device,
    to_host,
)
from ..._backends.base import Backend
from ..._backends.operands import Operand
from ...kernels import Cosine, Linear, Polynomial, _maths
from ...kernels._gradient import PartTile, gradient, part_tiles
from ..projection import Projection, in_range
from .jacobian_blocks import BlockSizes
from .objectives import monomial_gradients


def _part_slopes(part: PartTile, axes: Block) -> Block:
    """Return the (k, m, width) derivatives of the scores through one elementary part of a kernel.

    `axes` holds the (k, L) weights of the landmarks, and `width` is that of the part's columns.
    """
    x = floats(part.left.raw)
    landmarks = floats(part.right.raw)
    coefficients = part.evaluator.kernel._gradient(part.values, x, landmarks).times(part.factor)
    if coefficients.is_radial:
        # Only differences count, and about the centre an offset costs them no digits.
        x = part.left.coords
        landmarks = part.right.coords

    # The weights go into the smaller factor of the product.
    m, n_landmarks = coefficients.of_row.shape
    if landmarks.shape[1] < m and not sparse.issparse(landmarks):
        weighted = (axes[:, None] * landmarks.T).reshape(-1, n_landmarks)
        slopes = (weighted @ coefficients.of_row.T).reshape(len(axes), -1, m).swapaxes(1, 2)
    else:
        weighted = (axes[:, None] * coefficients.of_row).reshape(-1, n_landmarks)
        slopes = (weighted @ landmarks).reshape(len(axes), m, -1)

    if coefficients.of_x is not None:
        for of_one_axis, factors in zip(slopes, axes @ coefficients.of_x.T, strict=True):
            _subtract_multiples(of_one_axis, x, factors)
    return slopes


def _subtract_multiples(out: Block, rows: Block, factors: Block) -> None:
    """Subtract each row, times its factor, from a dense block."""
    if sparse.issparse(rows):
        cells = rows.tocoo()
        np.subtract.at(out, (cells.row, cells.col), factors[cells.row] * cells.data)
    else:
        out -= factors[:, None] * rows


def _add_slopes(total: Block, part: PartTile, axes: Block) -> None:
    """Add one part's derivatives to the (k, m, d) `total`, at the features that it sees."""
    slopes = _part_slopes(part, axes)
    if part.evaluator.columns is None:
        total += slopes
        return
    columns = part.evaluator.columns.tolist()
    if len(set(columns)) == len(columns):
        total[:, :, columns] += slopes
    else:
        for place, column in enumerate(columns):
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
    gradients = (monomial_gradients(kernel, points, axis[None]) for axis in weights.T)
    return np.column_stack([squared_norms(each.T) for each in gradients])


@dataclasses.dataclass(frozen=True)
class Jacobian:
    """The scores of a block, and how steeply they change with each feature."""

    projection: Projection
    backend: Backend
    sizes: BlockSizes
    _kept: dict[int, Operand] = dataclasses.field(default_factory=dict)

    def __call__(self, block: Block) -> tuple[Block, Array | None]:
        """Return the (m, k) scores, and the (d, k) sums over the rows of their squared derivatives.

        The sums are None if the kernel has no gradient, or has `constant_slopes`.
        """
        if self.projection.landmarks is None:
            scores, squares = self._from_features(block)
        else:
            scores, squares = self._from_tiles(block)
        offset = to_device(self.projection.offset, like=block)
        return in_range(scores - offset, np.float64), squares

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
        n_landmarks, k = self.projection.weights.shape
        rows = Operand(evaluator, block)
        scores = to_device(np.zeros((m, k)), like=block)
        has_gradient = not evaluator.traits.no_gradient
        slopes = to_device(np.zeros((k, m, d)), like=block) if has_gradient else None
        for cut in spans(n_landmarks, self.sizes.strip):
            strip = self._strip(cut).to_device(block)
            axes = to_device(np.ascontiguousarray(self.projection.weights[cut].T), like=block)
            if slopes is None:
                scores += self.backend.tile(rows, strip) @ axes.T
            else:
                scores += self._add_strip(slopes, rows, strip, axes)
        if slopes is None:
            return scores, None
        return scores, to_host(namespace(slopes).einsum("kmd,kmd->dk", slopes, slopes))

    def _add_strip(self, slopes: Block, rows: Operand, strip: Operand, axes: Block) -> Block:
        """Add a strip of landmarks' terms to the derivatives, and return those of the scores."""
        sides = zip(rows.parts or [rows], strip.parts or [strip], strict=True)
        tiles = [self.backend.tile(left, right) for left, right in sides]
        values, parts = part_tiles(rows.evaluator, rows.prepared, strip.prepared, tiles)
        for part in parts:
            _add_slopes(slopes, part, axes)
        return values @ axes.T

    @functools.cached_property
    def _landmarks(self) -> Block:
        # Not before a block needs them: they may lie on a cluster, and the blocks run there.
        return to_host(self.projection.landmarks)

    def _strip(self, cut: slice) -> Operand:
        """Return some of the landmarks. The first ones stay prepared, as far as there is room."""
        strip = self._kept.get(cut.start) or Operand(
            self.projection.evaluator, self._landmarks[cut]
        )
        if cut.stop <= self.sizes.kept:
            self._kept[cut.start] = strip
        return strip


def combined_slopes(projection: Projection, block: Block, amounts: Block) -> Block:
    """Return the gradient at each row of its scores, summed with that row's (m, k) `amounts`."""
    kernel = projection.kernel
    x = dense(block)
    weights = to_device(projection.weights, like=block)
    if projection.landmarks is not None:
        evaluator = projection.evaluator
        rows = evaluator.prepare(x)
        landmarks = projection.landmark_operand.to_device(block).prepared
        values = evaluator.tile(rows, landmarks)
        found = gradient(evaluator, rows, landmarks, amounts @ weights.T, 0, values)
        return to_device(found.slopes / -2, like=block)
    if isinstance(kernel, Polynomial):
        slopes = monomial_gradients(kernel, to_host(x), to_host(amounts @ weights.T))
        return to_device(slopes, like=block)
    # A score is the kernel's value with its axis, which has length 1. Only the shape of the values
    # matters to the gradient of such a kernel.
    axis_weights, own_weights = kernel._gradient(amounts, x, weights.T).summed(amounts)
    return axis_weights @ weights.T - own_weights[:, None] * x


def constant_slopes(projection: Projection) -> Array | None:
    """Return the (d, k) derivatives if they are the same everywhere."""
    return projection.weights if type(projection.kernel) is Linear else None
