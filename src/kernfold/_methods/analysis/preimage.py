"""From a point of the fitted subspace back to the input whose image lies nearest."""

import functools
from typing import Any

import numpy as np

from ..._arrays import Array, Block, dense, is_dask, namespace, to_device, to_host
from ..._engines import Rows
from ..._messages import Argument, Message
from ..._solvers.descent import MEMORY, minimise
from ...errors import ConvergenceWarning, InvalidParameterError, _warn
from ...kernels._base import Kernel
from ..projection import Projection, block_scores, in_range
from .objectives import Objective, objective_of


def check_kernel(kernel: Kernel) -> None:
    """Refuse a kernel that has no pre-images."""
    cause = kernel._traits.no_gradient
    if cause:
        raise InvalidParameterError(
            f'{cause}, so there is no pre-image. Fit to the features with kernel="rbf", "linear", '
            '"poly", "matern" or another that is smooth.',
            "kernel",
        )


def _searched(objective: Objective, scores: Block, starts: Array | None) -> tuple[Array, Array]:
    """Return the pre-images, and which converged. A given start that leads nowhere is replaced."""
    targets = objective.targets(scores)
    first = objective.starts(scores, targets) if starts is None else starts
    points, at, converged = minimise(functools.partial(objective.evaluate, targets), first)
    converged &= ~objective.is_faint(at)
    failed = np.flatnonzero(~converged)
    if starts is not None and len(failed):
        others, found = _searched(objective, scores[to_device(failed, like=scores)], None)
        points[failed[found]] = others[found]
        converged[failed] = found
    return points, converged


def _found(objective: Objective, scores: Block, block: Block | None) -> tuple[Block, Array]:
    projection = objective.projection
    if projection.kernel._traits.linear:
        origin = to_device(projection.centre + projection.mean, like=scores)
        features = scores @ to_device(projection.weights, like=scores).T + origin
        return projection.kernel._preimages(features, block), np.ones(len(scores), bool)  # type: ignore[attr-defined]
    points, converged = _searched(
        objective, scores, None if block is None else dense(to_host(block))
    )
    return to_device(points, like=scores), converged


def _scores_of(objective: Objective, block: Block) -> Block:
    projection = objective.projection
    return block_scores(projection, objective.backend, objective.memory_limit, np.float64, block)


@np.errstate(all="ignore")
def _block_preimages(
    objective: Objective, of_scores: bool, units: tuple[Any, Any], dtype: Any, block: Block
) -> Block:
    """Return the pre-images in the caller's `units`, and a last column of 1 where one converged."""
    if of_scores:
        points, converged = _found(objective, block, None)
    else:
        points, converged = _found(objective, _scores_of(objective, block), block)
    shift, scale = units
    if shift is not None:
        points = points * to_device(scale, like=points) + to_device(shift, like=points)
    flags = to_device(converged[:, None].astype(np.float64), like=points)
    return namespace(points).concatenate([in_range(points, dtype), flags], axis=1)


def _search_width(projection: Projection) -> int:
    """Return the length of a row's longest array: a number for every landmark, or its history."""
    return max(len(projection.mean), 2 * MEMORY * projection.n_features)


def search_step(projection: Projection, memory_limit: int) -> int:
    """Return the rows of a block, each of which holds up to 16 such arrays."""
    width = _search_width(projection)
    return max(min(max(2**18 // width, 16), memory_limit // (128 * width), 4096), 1)


def preimages(
    projection: Projection,
    spread: float,
    rows: Rows,
    memory_limit: int,
    of_scores: bool,
    units: tuple[Any, Any],
) -> Any:
    """Return the pre-images, and warn of the rows whose search did not converge.

    Parameters
    ----------
    projection : Projection
    spread : float
        The root of the variance that the components explain.
    rows : Rows
        Scores if `of_scores`, and otherwise inputs, from each of which its own search starts.
    memory_limit : int
    of_scores : bool
    units : tuple
        A shift and a scale for the results, or None twice.
    """
    d = projection.n_features
    objective = objective_of(projection, spread, rows, memory_limit)
    work = functools.partial(_block_preimages, objective, of_scores, units, rows.dtype)
    step = search_step(projection, memory_limit)
    rows = rows.within(memory_limit, 128 * step * _search_width(projection))
    found = rows.map(work, step=step, width=d + 1)
    if projection.kernel._traits.linear:
        return found[:, :d]
    found = found.persist() if is_dask(found) else found  # or the report would search twice
    failed = np.flatnonzero(to_host(found[:, d]) == 0)
    if len(failed):
        _warn_of_failures(failed)
    return found[:, :d]


def _warn_of_failures(failed: Array) -> None:
    named = ", ".join(map(str, failed[:10]))
    message = Message(
        "The search for a pre-image did not converge for {count:,} row(s): {named} (counting from "
        "0). Their results are only rough.",
        "Check that they are on the scale of the training data, or fit with a smaller {gamma} or "
        "{rbf}.",
        count=len(failed),
        named=f"{named}, …" if len(failed) > 10 else named,
        rbf=Argument.of("kernel", "rbf"),
    )
    _warn(message, ConvergenceWarning)


def gaps(objective: Objective, block: Block) -> Block:
    """Return each row less its pre-image, or without those, less the landmark nearest in image."""
    scores = _scores_of(objective, block)
    if not objective.projection.kernel._traits.no_gradient:
        return dense(block) - _found(objective, scores, block)[0]
    return dense(block) - to_device(objective.starts(scores, objective.targets(scores)), like=block)
