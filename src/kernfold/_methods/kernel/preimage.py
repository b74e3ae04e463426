"""From a point of the fitted subspace back to the input whose image lies nearest."""

import functools
from typing import Any

import numpy as np

from ... import kernels
from ..._arrays import Array, Block, beside, dense, host, is_dask, namespace, squared_norms
from ..._engines import Rows
from ..._solvers.descent import MEMORY, minimise
from ...errors import ConvergenceWarning, InvalidParameterError, _warn
from .novelty import block_errors
from .objectives import Objective, objective_of
from .projection import Projection, block_scores, in_range


def has_preimages(kernel: kernels._Kernel) -> bool:
    """Tell whether the kernel has an inverse, or a gradient to search by."""
    return isinstance(kernel, kernels.Linear) or hasattr(kernel, "_pulls")


def check_kernel(kernel: kernels._Kernel) -> None:
    """Refuse a kernel that has no pre-images."""
    if has_preimages(kernel):
        return
    cause = {
        kernels._Precomputed: "A precomputed kernel matrix has no input space to go back to",
        kernels._Function: "A callable kernel gives no gradient to search by",
    }.get(type(kernel), f"The {type(kernel).__name__} kernel is not differentiable")
    raise InvalidParameterError(
        f'{cause}, so there is no pre-image. Fit to the features with kernel="rbf", "linear", '
        '"poly", "sigmoid" or "cosine".',
        "kernel",
    )


def _searched(objective: Objective, scores: Block, starts: Array | None) -> tuple[Array, Array]:
    """Return the pre-images, and which converged. A given start that leads nowhere is replaced."""
    targets = objective.targets(scores)
    first = objective.starts(scores, targets) if starts is None else starts
    points, at, converged = minimise(functools.partial(objective.probe, targets), first)
    converged &= ~objective.is_faint(at)
    if starts is not None and len(again := np.flatnonzero(~converged)):
        others, found = _searched(objective, scores[beside(scores, again)], None)
        points[again[found]], converged[again] = others[found], found
    return points, converged


def _solved(projection: Projection, scores: Block, block: Block | None) -> Block:
    """Return the pre-images of the linear kernel, or of the cosine with the lengths of `block`."""
    origin = beside(scores, projection.centre + projection.mean)
    points = scores @ beside(scores, projection.weights).T + origin
    if not isinstance(projection.kernel, kernels.Cosine):
        return points
    directions = kernels.Cosine._directions
    if block is None:
        return directions(points)
    return directions(points) * (directions(block) * block).sum(1)[:, None]


def _found(objective: Objective, scores: Block, block: Block | None) -> tuple[Block, Array]:
    if isinstance(objective.projection.kernel, kernels.Linear):
        return _solved(objective.projection, scores, block), np.ones(len(scores), bool)
    points, converged = _searched(objective, scores, None if block is None else dense(host(block)))
    return beside(scores, points), converged


def _scores_of(objective: Objective, block: Block) -> Block:
    return block_scores(objective.projection, False, objective.memory_limit, np.float64, block)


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
        points = points * beside(points, scale) + beside(points, shift)
    flags = beside(points, converged[:, None].astype(np.float64))
    return namespace(points).concatenate([in_range(points, dtype), flags], axis=1)


def _step(projection: Projection, memory_limit: int) -> int:
    """Return the rows of a block. Each holds a few numbers for every landmark, and its history."""
    width = max(len(projection.mean), 2 * MEMORY * len(projection.centre))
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
    objective, d = objective_of(projection, spread, memory_limit), len(projection.centre)
    work = functools.partial(_block_preimages, objective, of_scores, units, rows.dtype)
    found = rows.map(work, step=_step(projection, memory_limit), width=d + 1)
    if isinstance(projection.kernel, kernels.Linear):
        return found[:, :d]
    found = found.persist() if is_dask(found) else found  # or the report would search twice
    if len(failed := np.flatnonzero(host(found[:, d]) == 0)):
        named = ", ".join(map(str, failed[:10])) + ", …" * (len(failed) > 10)
        _warn(
            f"The search for a pre-image did not converge for {len(failed):,} row(s): {named} "
            "(counting from 0). Their results are only rough. Check that they are on the scale of "
            'the training data, or fit with a smaller gamma or kernel="rbf".',
            ConvergenceWarning,
        )
    return found[:, :d]


@np.errstate(all="ignore")
def _block_contributions(objective: Objective, dtype: Any, block: Block) -> Block:
    projection, scores = objective.projection, _scores_of(objective, block)
    errors = block_errors(projection, False, objective.memory_limit, dtype, block)
    if has_preimages(projection.kernel):
        normal = _found(objective, scores, block)[0]
    else:
        normal = beside(block, objective.starts(scores, objective.targets(scores)))
    gaps = kernels.Cosine._directions(dense(block) - normal)
    # A row that is its own pre-image has nothing to tell its features apart by.
    even = (1 - squared_norms(gaps)).round() / gaps.shape[1]
    return (gaps**2 + even[:, None]) * errors[:, None]


def contributions(projection: Projection, spread: float, rows: Rows, memory_limit: int) -> Any:
    """Share each row's error among its features, by their squared gaps from its pre-image.

    Without pre-images, the landmark whose image lies nearest stands in.
    """
    objective = objective_of(projection, spread, memory_limit)
    work = functools.partial(_block_contributions, objective, rows.dtype)
    return rows.map(work, step=_step(projection, memory_limit), width=rows.shape[1])
