"""How far a row's image lies from the fitted subspace."""

import functools
from typing import Any

import numpy as np
from scipy import sparse

from ..._arrays import Block, namespace, squared_norms, to_device
from ..._backends.base import Backend
from ..._engines import Rows
from ..._messages import Argument, Message
from ...errors import InvalidParameterError, _warn
from ...kernels._base import Kernel
from ..projection import Projection, in_range
from ..rounding import UNIT


def check_kernel(kernel: Kernel) -> None:
    """Refuse a kernel that does not give the length of a new row's image."""
    if kernel._traits.precomputed:
        raise InvalidParameterError(
            "A reconstruction error needs k(x, x), which the rows of a precomputed matrix do not "
            "hold. Fit to the features, with a named or callable kernel.",
            "kernel",
        )


def scores_and_distances(
    projection: Projection, block: Block, backend: Backend, memory_limit: int
) -> tuple[Block, Block, Block]:
    """Return the scores, each image's squared distance from the mean, and that one's rounding."""
    weights = np.column_stack([projection.weights, projection.mean])
    if projection.landmarks is None:
        features = projection.kernel._features(block, projection.centre)
        diagonal = squared_norms(features)
        products = features @ to_device(weights, like=block)
    else:
        diagonal = projection.diagonal(block)
        products = projection.combine(block, weights, backend, memory_limit)
    scores = products[:, :-1] - to_device(projection.offset, like=block)
    with_mean = products[:, -1]
    noise = 64 * UNIT * (abs(diagonal) + 2 * abs(with_mean) + abs(projection.mean_norm))
    return scores, diagonal - 2 * with_mean + projection.mean_norm, noise


def _squared_residuals(projection: Projection, block: Block) -> tuple[Block, Block]:
    """Return the errors of explicit features, and their rounding.

    Subtracting before squaring keeps a small error beside components of a huge variance.
    """
    weights = to_device(projection.weights, like=block)
    mean = projection.mean
    features = projection.kernel._features(block, projection.centre) - to_device(mean, like=block)
    noise = (2**12 * UNIT) ** 2 * (squared_norms(features) + float(mean @ mean))
    return squared_norms(features - features @ weights @ weights.T), noise


def block_errors(
    projection: Projection, backend: Backend, memory_limit: int, dtype: Any, block: Block
) -> Block:
    """Return each image's squared distance from the subspace, or 0 where that is only rounding."""
    stays_sparse = sparse.issparse(block) and projection.kernel._traits.linear
    with np.errstate(over="ignore", invalid="ignore"):
        if projection.landmarks is None and not stays_sparse:
            errors, noise = _squared_residuals(projection, block)
        else:
            scores, distances, noise = scores_and_distances(
                projection, block, backend, memory_limit
            )
            errors = distances - squared_norms(scores)
        in_range(errors, dtype)
    size = errors if projection.kernel._traits.definite else abs(errors)
    return namespace(block).where(size > noise, errors, 0.0)


def errors(projection: Projection, rows: Rows, memory_limit: int) -> Any:
    """Return the reconstruction errors of `rows`, in an array of their engine's kind."""
    backend = projection.backend(rows)
    work = functools.partial(block_errors, projection, backend, memory_limit, rows.dtype)
    rows = projection.within(rows, memory_limit)
    return rows.map(work, step=projection.step(rows, memory_limit), width=None)


def warn_if_blind(projection: Projection) -> None:
    """Warn of components that span all of a linear kernel's space, so that every error is 0."""
    d = len(projection.centre)
    if projection.kernel._traits.linear and projection.weights.any(axis=0).sum() >= d:
        message = Message(
            "The components span all {d} feature(s), so every error is 0 and no row will ever "
            "raise an alarm.",
            "Give {n_components} below {d}, {t2} or {rbf}.",
            d=d,
            t2=Argument.of("statistic", "t2"),
            rbf=Argument.of("kernel", "rbf"),
        )
        _warn(message)
