"""From a route's solution to the training rows' eigenvectors and scores, on any engine."""

import functools
from typing import Any

import numpy as np

from ..._arrays import Array, to_device, to_host
from ..._engines import Rows, rows_of
from ..._engines.base import rows_per_block
from ..._runtime.threads import even_spans, in_order
from ..projection import Projection, in_range, project, with_zeros
from .eigenvectors import LONGEST_BLOCK, FromScores, affine, eigenvectors_of, folded, peaks
from .problem import Solution

_LEAST_ORTHOGONAL = 0.2
"""Scores that are projected anew are orthogonal to the last place if their deviations are within
this ratio. Smaller components hold some of the rounding of the large ones."""

_LEAST_ORTHOGONAL_OF_A_ROUTE = 1e-3
"""The same for a route's own scores, which it has made orthogonal already."""


def _flipped(array: Any, signs: Array, n_jobs: int | None) -> Any:
    """Multiply each column by its sign, in place."""
    if not (isinstance(array, np.ndarray) and array.flags.c_contiguous):
        array *= to_device(signs, like=array)
        return array

    def flip(cut: slice) -> None:
        long_rows = folded(array[cut])
        long_rows *= np.resize(signs, long_rows.shape[1])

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
    largest = to_host(peaks(vectors))
    if weights is None or weights.all():
        return rows.placed(vectors), largest

    # The solver had no part in the rows without a weight. They lie where they project.
    nonzero = solution.numerical_rank
    projected = to_host(scores)[:, :nonzero] / np.sqrt(solution.values[:nonzero])
    whole = with_zeros(projected, width, rows.dtype)
    has_weight = weights > 0
    vectors = to_host(vectors)
    whole[has_weight] = vectors[has_weight] if len(vectors) == len(whole) else vectors
    return rows.placed(whole), largest


def _from_scores(solution: Solution, scores: Rows, weights: Array | None) -> FromScores:
    """Return the map from the scores to the eigenvectors that they are multiples of."""
    roots = np.sqrt(solution.values[: solution.numerical_rank])
    least_ratio = _LEAST_ORTHOGONAL if solution.scores is None else _LEAST_ORTHOGONAL_OF_A_ROUTE
    if len(roots) < scores.shape[1] or roots[-1] < least_ratio * roots[0]:
        return FromScores(roots).orthonormal(scores, weights)
    return FromScores(roots)


def training_components(
    solution: Solution, rows: Rows, weights: Array | None, width: int, memory_limit: int
) -> tuple[Projection, Any, Any]:
    """Return the finished projection, the eigenvectors and the scores, with `width` columns.

    With weights, an eigenvector has unit length once each row is repeated by its weight. Its first
    entry of largest magnitude is positive. On a device, the eigenvectors may be `OnDemand`.
    """
    projection = solution.projection.widened(width)
    scores = _scores(solution, projection, rows, memory_limit)

    def table_of(scores: Any) -> Rows:
        return rows_of(scores, rows.n_jobs).unchecked().within(memory_limit)

    def orient(largest: Array) -> tuple[Array, Any]:
        """Flip the projection. Return the eigenvectors' signs, and the flipped scores."""
        signs = np.where(largest < 0, -1.0, 1.0)
        # A column of zeros would become −0.
        of_scores = np.where(np.arange(width) < solution.numerical_rank, signs, 1)
        projection.flip(of_scores)
        return signs, _flipped(scores, of_scores.astype(rows.dtype), rows.n_jobs)

    if solution.vectors is not None and solution.vectors.shape[1] == width:
        vectors, largest = _vectors_of_solver(solution, scores, rows, weights)
        signs, scores = orient(largest)
        return projection, _flipped(vectors, signs.astype(rows.dtype), rows.n_jobs), scores

    from_scores = _from_scores(solution, table_of(scores), weights)
    signs, scores = orient(from_scores.peaks(table_of(scores), weights))
    vectors = eigenvectors_of(table_of(scores), from_scores.flipped(signs), memory_limit)
    return projection, vectors, scores
