"""The Nyström approximation of the centred matrix, as the iterative route's preconditioner."""

import dataclasses
import functools
import math

import numpy as np

from ...._arrays import Block, cast, namespace, to_host
from ...._backends.base import BLOCK_MULTIPLE, Backend
from ...._runtime import progress
from ...._runtime.threads import even_spans, in_order
from ...._solvers.dense import leading
from ...._solvers.preconditioner import Preconditioner
from ...._solvers.vectors import Vectors
from ...nystrom.features import NystromFeatures
from ..centring import Centring
from ..problem import Problem

_LEAST_VALUE = 1e-6
"""Below this share of the largest, an eigenvalue of a float32 factor is its rounding."""

_SINGLE_ERROR = 1e-4
"""That rounding moves no eigenvalue by more than this share of the largest."""


def _features_and_residuals(
    scaled: NystromFeatures, scale: float, backend: Backend, block: Block
) -> Block:
    """Return features that were divided by √scale, and in a last column what they miss."""
    mapped = scaled.mapped(block, backend, keep=True)
    squared_norms = mapped.squared_lengths - mapped.residual_diagonal
    residuals = abs(mapped.squared_lengths / scale - squared_norms)
    return namespace(block).concatenate([mapped.features, residuals[:, None]], axis=1)


def _centre_and_weight(problem: Problem, factor: Block, shares: Block, vectors: Vectors) -> None:
    """Turn F into S (I − 1pᵀ) F, in place."""
    mean = vectors.inner(cast(shares[:, None], np.float32), factor)
    mean = vectors.placed(mean.astype(np.float32))
    weights = problem.weights
    roots = None if weights is None else vectors.placed(np.sqrt(weights, dtype=np.float32))

    def centre(cut: slice) -> None:
        factor[cut] -= mean
        if roots is not None:
            factor[cut] *= roots[cut, None]

    cuts = even_spans(problem.n, 2**19 // factor.shape[1] + 1)
    in_order(centre, cuts, 1 if problem.rows.device else problem.rows.n_jobs, shown=False)


def nystrom_preconditioner(
    problem: Problem, features: NystromFeatures, centring: Centring, vectors: Vectors
) -> Preconditioner:
    """Return the approximation of the matrix of `centring.apply`, with its factor in float32."""
    progress.describe(f"preconditioner at rank {features.rank}")
    backend = problem.backend
    root = math.sqrt(centring.scale)
    scaled = dataclasses.replace(features, mix=features.mix / root, origin=features.origin / root)
    work = functools.partial(_features_and_residuals, scaled, centring.scale, backend)

    # No moments are merged here, so short blocks will do, and they share the rows out more evenly.
    step = min(features.step(backend, problem.n, problem.memory_limit), 5 * BLOCK_MULTIPLE)
    step = max(step, min(2**16, problem.memory_limit // 64) // features.rank)
    rows = features.within(problem.rows, backend, problem.memory_limit)
    columns = vectors.placed(rows.map(work, step=step, width=features.rank + 1, dtype=np.float32))
    factor = columns[:, :-1]
    mean_residual = to_host(centring.shares @ cast(columns[:, -1], np.float64))
    residual_trace = problem.total_weight * float(mean_residual)

    _centre_and_weight(problem, factor, centring.shares, vectors)
    values, axes = leading(vectors.inner(factor, factor), None)
    kept = max(int((values > _LEAST_VALUE * values[0]).sum()), 1)
    error = residual_trace + _SINGLE_ERROR * values[0]
    return Preconditioner(factor, values[:kept], axes[:, :kept], vectors, error)
