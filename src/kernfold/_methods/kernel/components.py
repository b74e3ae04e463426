"""From a route's solution to the training rows' eigenvectors and scores, on any engine."""

import functools
import math
from typing import Any

import numpy as np
from scipy import linalg

from ..._arrays import Array, Block, leading_signs, namespace, to_device, to_host
from ..._backends.llvm.layout import rounded_up
from ..._engines import Rows, rows_of
from ..._engines.base import rows_per_block
from ..._moments.sums import Moments, block_moments
from ..._runtime.threads import even_spans, in_order
from ..projection import Projection, in_range, project, with_zeros
from .problem import Solution


def _folded(block: Block) -> Block:
    """Return many rows to a row. NumPy works along short rows several times slower."""
    return block.reshape(-1, math.gcd(len(block), 128) * block.shape[1])


def _times(factors: Array, block: Block) -> Block:
    """Return each column times its factor."""
    folded = _folded(block)
    return (folded * to_device(np.resize(factors, folded.shape[1]), like=block)).reshape(
        block.shape
    )


def _peaks(block: Block) -> Array:
    """Return each column's first entry of largest magnitude."""
    xp, width = namespace(block), block.shape[1]
    most, least = (to_host(end(_folded(block), 0)).reshape(-1, width) for end in (xp.amax, xp.amin))
    if ((most := most.max(axis=0)) != -(least := least.min(axis=0))).all():
        return _larger(most, least)
    return to_host(block[abs(block).argmax(0), to_device(np.arange(width), like=block)])


def _larger(a: Array, b: Array) -> Array:
    return np.where(np.abs(b) > np.abs(a), b, a)


def _counted_peaks(block: Block, weights: Block | None) -> Array:
    return _peaks(block if weights is None else block * to_device(weights > 0, like=block)[:, None])


def _filled(roots: Array, block: Block, positions: Any) -> Block:
    """Return scores over `roots`, with fixed noise in the columns that have no root."""
    nonzero, first = len(roots), int(positions[0])
    vectors = _times(np.r_[1 / roots, np.zeros(block.shape[1] - nonzero)], block)
    if dead := block.shape[1] - nonzero:
        source = np.random.Generator(np.random.PCG64(0).advance(first * dead))
        vectors[:, nonzero:] = to_device(source.random((len(block), dead)) - 0.5, like=block)
    return vectors


def affine(mix: Array, origin: Array, block: Block) -> Block:
    """Return ``block @ mix - origin``."""
    return block @ to_device(mix, like=block) - to_device(origin, like=block)


_affine = affine  # the name in pickled Dask graphs of format 1


def _orthonormal(vectors: Any, weights: Array | None, nonzero: int, like: Rows) -> Any:
    """Centre the columns, and make each orthogonal to those before it.

    That takes the rounding of the large components out of the small ones, and makes null vectors of
    the noise in the columns past `nonzero`. If there is no room for all, the last one is constant.
    """
    table, width = rows_of(vectors, like.n_jobs), vectors.shape[1]
    step = rows_per_block(width, least=512)
    moments = table.reduce(block_moments, Moments.merge, weights, step=step)
    present = table.shape[0] if weights is None else np.count_nonzero(weights)
    room = max(min(width, present - 1), nonzero)
    mix = np.zeros((width, width))
    if room:
        mix[:room, :room] = linalg.inv(linalg.cholesky(moments.scatter[:room, :room]))
    origin = moments.mean @ mix
    origin[room : room + 1] = -(moments.count**-0.5)
    work = functools.partial(affine, mix, origin)
    return table.map(work, step=step, width=width, dtype=like.dtype)


def _with_weightless(vectors: Array, counted: Array, from_scores: Array) -> Array:
    """Return eigenvectors over all rows. Those that are not `counted` lie where they project."""
    whole = with_zeros(from_scores, vectors.shape[1], vectors.dtype)
    whole[counted] = vectors[counted] if len(vectors) == len(whole) else vectors
    return whole


def _widened(scores: Any, width: int, like: Rows) -> Any:
    """Return scores with columns of zeros added, in the type of the results."""
    table = rows_of(scores, like.n_jobs)
    if (table.shape[1], table.dtype) == (width, like.dtype):
        return scores
    work = functools.partial(affine, np.eye(table.shape[1], width), np.zeros(width))
    return table.map(work, step=rows_per_block(width), width=width, dtype=like.dtype)


def _flipped(array: Any, signs: Array, n_jobs: int | None) -> Any:
    """Multiply each column by its sign, in place."""
    if not (isinstance(array, np.ndarray) and array.flags.c_contiguous):
        array *= to_device(signs, like=array)
        return array

    def flip(cut: slice) -> None:
        folded = _folded(array[cut])
        folded *= np.resize(signs, folded.shape[1])

    in_order(flip, even_spans(len(array), 32768), n_jobs, shown=False)
    return array


def training_components(
    solution: Solution, rows: Rows, weights: Array | None, width: int, memory_limit: int
) -> tuple[Projection, Any, Any]:
    """Return the finished projection, the eigenvectors and the scores, with `width` columns.

    With weights, an eigenvector has unit length once each row is repeated by its weight.
    """
    nonzero = solution.numerical_rank
    projection, roots = solution.projection.widened(width), np.sqrt(solution.values[:nonzero])
    if solution.scores is None:
        scores = project(projection, rows, memory_limit)
    elif solution.vectors is None:  # they are the route's own, in an array of the engine's kind
        scores = _widened(solution.scores, width, rows)
    else:
        scores = with_zeros(in_range(solution.scores, rows.dtype), width, rows.dtype)
        scores = rows.placed(scores)
    if solution.vectors is not None and solution.vectors.shape[1] == width:
        vectors = np.array(solution.vectors, rows.dtype, order="C")
        signs = leading_signs(vectors)
        if weights is not None and not weights.all():
            vectors = _with_weightless(vectors, weights > 0, to_host(scores)[:, :nonzero] / roots)
        vectors = rows.placed(vectors)
    else:
        table, step = (
            rows_of(scores, rows.n_jobs),
            rounded_up(rows_per_block(width, most=32768), 128),
        )
        work = functools.partial(_filled, roots)
        vectors = table.map(work, table.positions(), step=step, width=width)
        # A route's own scores are orthogonal already, unless they span many digits.
        if nonzero < width or roots[-1] < (0.2 if solution.scores is None else 1e-3) * roots[0]:
            vectors = _orthonormal(vectors, weights, nonzero, rows)
        table = rows_of(vectors, rows.n_jobs).unchecked()
        peaks = table.reduce(_counted_peaks, _larger, weights, step=step)
        signs = np.where(peaks < 0, -1.0, 1.0)
    vectors = _flipped(vectors, signs.astype(rows.dtype), rows.n_jobs)
    signs[nonzero:] = 1
    projection.flip(signs)
    return projection, vectors, _flipped(scores, signs.astype(rows.dtype), rows.n_jobs)
