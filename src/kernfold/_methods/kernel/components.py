"""From a route's solution to the training rows' eigenvectors and scores, on any engine."""

import functools
import math
from typing import Any

import numpy as np
from scipy import linalg

from ..._arrays import Array, Block, namespace, to_device, to_host
from ..._engines import Rows, rows_of
from ..._engines.base import rows_per_block
from ..._moments.sums import Moments, block_moments
from ..._runtime.threads import even_spans, in_order
from ..projection import Projection, in_range, project, with_zeros
from .problem import Solution

LONGEST_BLOCK = 32768
"""The most rows of a block of scores. They are so narrow that shorter blocks are mostly Python."""

_MOST_FOLDED = 128
"""NumPy works along short rows several times slower, so up to so many are folded into one."""

_LEAST_ORTHOGONAL = 0.2
"""Scores that are projected anew are orthogonal to the last place if their deviations are within
this ratio. Smaller components hold some of the rounding of the large ones."""

_LEAST_ORTHOGONAL_OF_A_ROUTE = 1e-3
"""The same for a route's own scores, which it has made orthogonal already."""


def _folded(block: Block) -> Block:
    """Return the block with many of its rows in each row."""
    return block.reshape(-1, math.gcd(len(block), _MOST_FOLDED) * block.shape[1])


def _times(factors: Array, block: Block) -> Block:
    """Return each column times its factor."""
    folded = _folded(block)
    repeated = to_device(np.resize(factors, folded.shape[1]), like=block)
    return (folded * repeated).reshape(block.shape)


def _peaks(block: Block, weights: Block | None = None) -> Array:
    """Return each column's first entry of largest magnitude, among the rows that have a weight."""
    if weights is not None:
        block = block * to_device(weights > 0, like=block)[:, None]
    xp = namespace(block)
    width = block.shape[1]
    most = to_host(xp.amax(_folded(block), 0)).reshape(-1, width).max(axis=0)
    least = to_host(xp.amin(_folded(block), 0)).reshape(-1, width).min(axis=0)
    if (most != -least).all():
        return _larger(most, least)
    # The largest and the least tie, so their order decides.
    return to_host(block[abs(block).argmax(0), to_device(np.arange(width), like=block)])


def _larger(a: Array, b: Array) -> Array:
    return np.where(np.abs(b) > np.abs(a), b, a)


def _unit_columns(roots: Array, block: Block, positions: Any) -> Block:
    """Return scores over `roots`, with fixed noise in the further columns, which have no root."""
    nonzero = len(roots)
    zero = block.shape[1] - nonzero
    vectors = _times(np.r_[1 / roots, np.zeros(zero)], block)
    if zero:
        source = np.random.Generator(np.random.PCG64(0).advance(int(positions[0]) * zero))
        vectors[:, nonzero:] = to_device(source.random((len(block), zero)) - 0.5, like=block)
    return vectors


def affine(mix: Array, origin: Array, block: Block) -> Block:
    """Return ``block @ mix - origin``."""
    return block @ to_device(mix, like=block) - to_device(origin, like=block)


def _orthonormal(vectors: Any, weights: Array | None, nonzero: int, like: Rows) -> Any:
    """Centre the columns, and make each orthogonal to those before it.

    That takes the rounding of the large components out of the small ones, and makes null vectors of
    the noise in the columns past `nonzero`. If there is no room for all, the last one is constant.
    """
    table = rows_of(vectors, like.n_jobs)
    width = vectors.shape[1]
    step = rows_per_block(width, least=512)
    moments = table.reduce(block_moments, Moments.merge, weights, step=step)
    present = table.shape[0] if weights is None else np.count_nonzero(weights)
    centred = max(min(width, present - 1), nonzero)  # n rows have n − 1 centred directions.
    mix = np.zeros((width, width))
    if centred:
        mix[:centred, :centred] = linalg.inv(linalg.cholesky(moments.scatter[:centred, :centred]))
    origin = moments.mean @ mix
    origin[centred : centred + 1] = -(moments.count**-0.5)
    work = functools.partial(affine, mix, origin)
    return table.map(work, step=step, width=width, dtype=like.dtype)


def _flipped(array: Any, signs: Array, n_jobs: int | None) -> Any:
    """Multiply each column by its sign, in place."""
    if not (isinstance(array, np.ndarray) and array.flags.c_contiguous):
        array *= to_device(signs, like=array)
        return array

    def flip(cut: slice) -> None:
        folded = _folded(array[cut])
        folded *= np.resize(signs, folded.shape[1])

    in_order(flip, even_spans(len(array), LONGEST_BLOCK), n_jobs, shown=False)
    return array


def _scores(solution: Solution, projection: Projection, rows: Rows, memory_limit: int) -> Any:
    """Return the rows' scores, as wide as the projection, in an array of their engine's kind."""
    width = len(projection.offset)
    if solution.scores is None:
        return project(projection, rows, memory_limit)
    if solution.vectors is not None:  # They come from a solver, and lie with its vectors.
        return rows.placed(with_zeros(in_range(solution.scores, rows.dtype), width, rows.dtype))
    table = rows_of(solution.scores, rows.n_jobs)
    if table.shape[1] == width and table.dtype == rows.dtype:
        return solution.scores
    work = functools.partial(affine, np.eye(table.shape[1], width), np.zeros(width))
    return table.map(work, step=rows_per_block(width), width=width, dtype=rows.dtype)


def _vectors_of_solver(
    solution: Solution, scores: Any, rows: Rows, weights: Array | None
) -> tuple[Any, Array]:
    """Return a solver's eigenvectors over all the rows, and the peak of each."""
    assert solution.vectors is not None
    width = solution.vectors.shape[1]
    vectors = with_zeros(solution.vectors, width, rows.dtype)
    peaks = _peaks(vectors)
    if weights is None or weights.all():
        return rows.placed(vectors), peaks

    # The solver had no part in the rows without a weight. They lie where they project.
    nonzero = solution.numerical_rank
    projected = to_host(scores)[:, :nonzero] / np.sqrt(solution.values[:nonzero])
    whole = with_zeros(projected, width, rows.dtype)
    has_weight = weights > 0
    vectors = to_host(vectors)
    whole[has_weight] = vectors[has_weight] if len(vectors) == len(whole) else vectors
    return rows.placed(whole), peaks


def _vectors_from_scores(
    solution: Solution, scores: Any, rows: Rows, weights: Array | None
) -> tuple[Any, Array]:
    """Return the eigenvectors that the scores are multiples of, and the peak of each."""
    table = rows_of(scores, rows.n_jobs)
    width = table.shape[1]
    nonzero = solution.numerical_rank
    roots = np.sqrt(solution.values[:nonzero])
    step = -(-rows_per_block(width, most=LONGEST_BLOCK) // _MOST_FOLDED) * _MOST_FOLDED
    work = functools.partial(_unit_columns, roots)
    vectors = table.map(work, table.positions(), step=step, width=width)

    least_ratio = _LEAST_ORTHOGONAL if solution.scores is None else _LEAST_ORTHOGONAL_OF_A_ROUTE
    if nonzero < width or roots[-1] < least_ratio * roots[0]:
        vectors = _orthonormal(vectors, weights, nonzero, rows)
    table = rows_of(vectors, rows.n_jobs).unchecked()
    return vectors, table.reduce(_peaks, _larger, weights, step=step)


def training_components(
    solution: Solution, rows: Rows, weights: Array | None, width: int, memory_limit: int
) -> tuple[Projection, Any, Any]:
    """Return the finished projection, the eigenvectors and the scores, with `width` columns.

    With weights, an eigenvector has unit length once each row is repeated by its weight. Its first
    entry of largest magnitude is positive.
    """
    projection = solution.projection.widened(width)
    scores = _scores(solution, projection, rows, memory_limit)
    if solution.vectors is not None and solution.vectors.shape[1] == width:
        vectors, peaks = _vectors_of_solver(solution, scores, rows, weights)
    else:
        vectors, peaks = _vectors_from_scores(solution, scores, rows, weights)

    signs = np.where(peaks < 0, -1.0, 1.0)
    vectors = _flipped(vectors, signs.astype(rows.dtype), rows.n_jobs)
    signs[solution.numerical_rank :] = 1  # A column of zeros would become −0.
    projection.flip(signs)
    return projection, vectors, _flipped(scores, signs.astype(rows.dtype), rows.n_jobs)
