"""From a route's solution to the training rows' eigenvectors and scores, on any engine."""

import functools
from typing import Any

import numpy as np
from scipy import linalg

from ..._arrays import Array, Block, beside, host, leading_signs, namespace
from ..._engines import Rows, rows_of
from ..._engines.base import rows_per_block
from ..._engines.moments import Moments, block_moments
from .problem import Solution
from .projection import Projection, in_range, project, with_zeros


def _peaks(block: Block) -> Array:
    """Return each column's first entry of largest magnitude."""
    return host(block[abs(block).argmax(0), beside(block, np.arange(block.shape[1]))])


def _larger(a: Array, b: Array) -> Array:
    return np.where(np.abs(b) > np.abs(a), b, a)


def _counted_peaks(block: Block, weights: Block | None) -> Array:
    return _peaks(block if weights is None else block * beside(block, weights > 0)[:, None])


def _filled(roots: Array, block: Block, positions: Any) -> Block:
    """Return scores over `roots`, with fixed noise in the columns that have no root."""
    live, first = len(roots), int(positions[0])
    vectors = namespace(block).empty_like(block)
    vectors[:, :live] = block[:, :live] / beside(block, roots)
    if dead := block.shape[1] - live:
        source = np.random.Generator(np.random.PCG64(0).advance(first * dead))
        vectors[:, live:] = beside(block, source.random((len(block), dead)) - 0.5)
    return vectors


def _affine(mix: Array, origin: Array, block: Block) -> Block:
    return block @ beside(block, mix) - beside(block, origin)


def _orthonormal(vectors: Any, weights: Array | None, live: int, like: Rows) -> Any:
    """Centre the columns, and make each orthogonal to those before it.

    That takes the rounding of the large components out of the small ones, and makes null vectors of
    the noise in the columns past `live`. If there is no room for all, the last one is constant.
    """
    table, width = rows_of(vectors, like.n_jobs), vectors.shape[1]
    step = rows_per_block(width, least=512)
    moments = table.reduce(block_moments, Moments.merge, weights, step=step)
    present = table.shape[0] if weights is None else np.count_nonzero(weights)
    room = max(min(width, present - 1), live)
    mix = np.zeros((width, width))
    if room:
        mix[:room, :room] = linalg.inv(linalg.cholesky(moments.scatter[:room, :room]))
    origin = moments.mean @ mix
    origin[room : room + 1] = -(moments.count**-0.5)
    work = functools.partial(_affine, mix, origin)
    return table.map(work, step=step, width=width, dtype=like.dtype)


def _with_weightless(vectors: Array, counted: Array, from_scores: Array) -> Array:
    """Return eigenvectors over all rows. Those that are not `counted` lie where they project."""
    whole = with_zeros(from_scores, vectors.shape[1], vectors.dtype)
    whole[counted] = vectors[counted] if len(vectors) == len(whole) else vectors
    return whole


def training_components(
    solution: Solution, rows: Rows, weights: Array | None, width: int, memory_limit: int
) -> tuple[Projection, Any, Any]:
    """Return the finished projection, the eigenvectors and the scores, with `width` columns.

    With weights, an eigenvector has unit length once each row is repeated by its weight.
    """
    live = len(solution.projection.offset)
    projection, roots = solution.projection.widened(width), np.sqrt(solution.values[:live])
    if solution.scores is None:
        scores = project(projection, rows, memory_limit)
    else:
        scores = with_zeros(in_range(solution.scores, rows.dtype), width, rows.dtype)
        scores = rows.placed(scores)
    if solution.vectors is not None and solution.vectors.shape[1] == width:
        vectors = np.array(solution.vectors, rows.dtype, order="C")
        signs = leading_signs(vectors)
        if weights is not None and not weights.all():
            vectors = _with_weightless(vectors, weights > 0, host(scores)[:, :live] / roots)
        vectors = rows.placed(vectors)
    else:
        table, step = rows_of(scores, rows.n_jobs), rows_per_block(width, most=32768)
        work = functools.partial(_filled, roots)
        vectors = table.map(work, table.positions(), step=step, width=width)
        if live < width or roots[-1] < 0.2 * roots[0]:
            vectors = _orthonormal(vectors, weights, live, rows)
        peaks = rows_of(vectors, rows.n_jobs).reduce(_counted_peaks, _larger, weights, step=step)
        signs = np.where(peaks < 0, -1.0, 1.0)
    vectors *= beside(vectors, signs.astype(rows.dtype))
    signs[live:] = 1
    projection.flip(signs)
    scores *= beside(scores, signs.astype(rows.dtype))
    return projection, vectors, scores
