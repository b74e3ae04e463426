"""Redundancy analysis in feature space: the principal axes of what a design explains.

See Legendre and Anderson, "Distance-based redundancy analysis", Ecological Monographs 69 (1999).
With an orthonormal basis Q of the centred design, an eigenpair (λ, u) of Qᵀ G Q gives the unit axis
that combines the rows' images with the weights Q u / √λ.
"""

import dataclasses
from typing import NamedTuple

import numpy as np

from ..._arrays import Array, leading_signs
from ..._backends.fallback import with_fallback
from ..._engines import Rows
from ..._messages import Message
from ...errors import InvalidInputError, InvalidParameterError, MemoryLimitError
from ...kernels._base import Kernel
from ..projection import Projection, with_zeros
from .design import Design, joined
from .matrix import OrdinationMatrix

_COPIES = 4
"""A fit holds about so many arrays with a column for each direction of the design."""


class ConstrainedAxes(NamedTuple):
    """Everything that a redundancy analysis finds."""

    projection: Projection
    values: Array
    """Descending, with 0 for the axes that are columns of zeros."""
    explained: float
    """The trace of Qᵀ G Q, with any negative eigenvalues."""
    total: float
    scores: Array


def _check_size(n: int, df: int, count: int | None, memory_limit: int) -> None:
    if count is not None and count > df:
        message = Message(
            "{n_components} is {count}, but the design has only {df} degree(s) of freedom, and "
            "gives an axis for each.",
            "Ask for fewer, or add a term.",
            count=count,
            df=df,
        )
        raise InvalidParameterError(message, "n_components")
    needed = 8 * _COPIES * n * df
    if needed > memory_limit:
        message = Message(
            "The {df:,} degrees of freedom of the design take {needed:,} bytes, and {memory_limit} "
            "is {limit:,}.",
            "Raise it, or leave out a factor of many levels.",
            df=df,
            needed=needed,
            limit=memory_limit,
        )
        raise MemoryLimitError(message)


@with_fallback
@np.errstate(over="ignore", invalid="ignore")
def constrained_axes(
    rows: Rows, kernel: Kernel, design: Design, count: int | None, memory_limit: int
) -> ConstrainedAxes:
    """Return so many axes, or with None all those whose eigenvalues are positive."""
    n = rows.shape[0]
    basis = joined(design.directions(design.terms, memory_limit))
    _check_size(n, basis.shape[1], count, memory_limit)
    basis = basis[design.cells]
    matrix = OrdinationMatrix(rows, kernel, memory_limit)
    projection = matrix.onto(np.column_stack([basis, np.full(n, 1 / n)]))
    products = matrix.times(projection)
    means = products.mean(axis=0)
    total, rounding = matrix.total(means[-1])
    images = products[:, :-1] - means[:-1]  # G Q

    small = basis.T @ images
    values, vectors = np.linalg.eigh((small + small.T) / 2)
    kept = np.flatnonzero(values > rounding)[::-1][:count]
    if not len(kept):
        raise InvalidInputError(
            "The design explains none of the differences between the rows, so it gives no axis. "
            "Choose other terms."
        )
    mix = vectors[:, kept] / np.sqrt(values[kept])
    mix *= leading_signs(images @ mix)
    projection = dataclasses.replace(
        projection,
        weights=projection.weights[:, :-1] @ mix,
        offset=means[:-1] @ mix,
        mean_norm=float(means[-1]),
    )
    width = count or len(kept)
    return ConstrainedAxes(
        projection=projection.widened(width),
        values=with_zeros(values[kept], width),
        explained=float(values.sum()),
        total=total,
        scores=with_zeros(images @ mix, width, rows.dtype),
    )
