"""How far a row's image lies from the fitted subspace, and how far is too far."""

import dataclasses
import functools
import math
from typing import Any

import numpy as np
from scipy import sparse

from ... import kernels
from ..._arrays import Array, Block, beside, host, namespace, squared_norms
from ..._engines import Rows
from ...errors import InvalidParameterError, _warn
from .fit import fit
from .problem import UNIT, Request
from .projection import Projection, in_range


def check_kernel(kernel: kernels._Kernel) -> None:
    """Refuse a kernel that does not give the length of a new row's image."""
    if isinstance(kernel, kernels._Precomputed):
        raise InvalidParameterError(
            'A reconstruction error needs k(x, x), which the rows of kernel="precomputed" do not '
            "hold. Fit to the features, with a named or callable kernel.",
            "kernel",
        )


def scores_and_distances(
    projection: Projection, block: Block, compiled: bool, memory_limit: int
) -> tuple[Block, Block, Block]:
    """Return the scores, each image's squared distance from the mean, and that one's rounding."""
    weights = np.column_stack([projection.weights, projection.mean])
    if projection.landmarks is None:
        features = projection.kernel._features(block, projection.centre)
        own, products = squared_norms(features), features @ beside(block, weights)
    else:
        own = projection.tiler.diagonal(projection.tiler.lift(block))
        products = projection.combine(block, weights, compiled, memory_limit)
    scores, with_mean = products[:, :-1] - beside(block, projection.offset), products[:, -1]
    noise = 64 * UNIT * (abs(own) + 2 * abs(with_mean) + abs(projection.mean_norm))
    return scores, own - 2 * with_mean + projection.mean_norm, noise


def _squared_residuals(projection: Projection, block: Block) -> tuple[Block, Block]:
    """Return the errors of explicit features, and their rounding.

    Subtracting before squaring keeps a small error beside components of a huge variance.
    """
    weights, mean = beside(block, projection.weights), projection.mean
    features = projection.kernel._features(block, projection.centre) - beside(block, mean)
    noise = (2**12 * UNIT) ** 2 * (squared_norms(features) + float(mean @ mean))
    return squared_norms(features - features @ weights @ weights.T), noise


def block_errors(
    projection: Projection, compiled: bool, memory_limit: int, dtype: Any, block: Block
) -> Block:
    """Return each image's squared distance from the subspace, or 0 where that is only rounding."""
    stays_sparse = sparse.issparse(block) and projection.kernel._stays_sparse
    with np.errstate(over="ignore", invalid="ignore"):
        if projection.landmarks is None and not stays_sparse:
            errors, noise = _squared_residuals(projection, block)
        else:
            found = scores_and_distances(projection, block, compiled, memory_limit)
            errors, noise = found[1] - squared_norms(found[0]), found[2]
        in_range(errors, dtype)
    size = errors if projection.kernel._definite else abs(errors)
    return namespace(block).where(size > noise, errors, 0.0)


def errors(projection: Projection, rows: Rows, memory_limit: int) -> Any:
    """Return the reconstruction errors of `rows`, in an array of their engine's kind."""
    compiled = projection.is_long(rows)
    work = functools.partial(block_errors, projection, compiled, memory_limit, rows.dtype)
    return rows.map(work, step=projection.step(rows), width=None)


def warn_if_blind(projection: Projection) -> None:
    """Warn of components that span all of a linear kernel's space, so that every error is 0."""
    d = len(projection.centre)
    if isinstance(projection.kernel, kernels.Linear) and projection.weights.any(axis=0).sum() >= d:
        _warn(
            f"The components span all {d} feature(s), so every error is 0 and no row will ever "
            f'raise an alarm. Give n_components below {d}, or use kernel="rbf".',
        )


def held_out_errors(rows: Rows, request: Request, folds: int) -> Array:
    """Return each row's error under a fit without the run of consecutive rows that holds it."""
    positions, parts = np.arange(rows.shape[0]), []
    for held in np.array_split(positions, folds):
        kept = rows.subset(np.delete(positions, held))
        count = request.count
        count = min(count, kept.shape[0]) if isinstance(count, int) else count
        projection = fit(kept, None, dataclasses.replace(request, count=count), False).projection
        parts.append(host(errors(projection, rows.subset(held), request.memory_limit)))
    return np.concatenate(parts)


def limit(held_out: Array, rate: float) -> float:
    """Return the error that one more such row exceeds with a chance of at most `rate`.

    It is as likely to take any of the n + 1 places among the others. With too few of those for so
    small a rate, the largest error stands in.
    """
    n = len(held_out)
    if (place := math.ceil((n + 1) * (1 - rate) - 1e-9)) > n:
        _warn(
            f"{n} rows are too few to set a limit for false_alarm_rate={rate:g}: expect a rate of "
            f"about {1 / (n + 1):.2g}. Give {math.ceil(1 / rate):,} rows or more, or raise it.",
        )
    return float(np.sort(held_out)[min(max(place, 1), n) - 1])
