"""The call into the compiled loop that sums rows, and their products, about their class's point."""

from typing import Any

import numpy as np

from .._arrays import Array
from .native import scatter as native
from .panels import aligned, rounded_up

_MOST_FEATURES = 320
"""On wider rows BLAS's symmetric product is quicker by more than a second reading of them costs."""


def suits(block: Any) -> bool:
    """Tell whether the compiled loop can sum a block, and the block is long enough to repay it."""
    plain = isinstance(block, np.ndarray) and block.flags.aligned and block.dtype == np.float64
    return plain and block.size >= 2**16 and block.shape[1] <= _MOST_FEATURES


def sums_and_squares(
    block: Array,
    members: Array,
    labels: Array,
    weights: Array | None,
    origins: Array,
    norms: bool = False,
) -> tuple[Array, Array]:
    """Return the weighted sums of z by class, and of z zᵀ, for z = row - the origin of its class.

    Parameters
    ----------
    block : ndarray of shape (n, d)
    members : ndarray of shape (m,)
        The positions of the rows to sum.
    labels, weights : ndarray of shape (m,)
        Those of the members. The weights may be None.
    origins : ndarray of shape (C, d)
    norms : bool
        Give z one more entry, ‖z‖², in the products.
    """
    (n_classes, d), m = origins.shape, len(members)
    size, (down, along) = d + norms, (stride // block.itemsize for stride in block.strides)
    width = rounded_up(size, native.LANES)
    starts = np.zeros(m + native.RUN, np.int64)
    np.multiply(members, down, out=starts[:m])
    points, sums = aligned(2, n_classes, width, zeroed=True)
    points[:, :d] = origins
    squares = aligned(width, width, zeroed=True)
    native.scatter(weights is not None, norms)(
        block, starts, along, np.ascontiguousarray(labels, np.int64),
        sums if weights is None else np.sqrt(weights, dtype=np.float64), m, d, width,
        points, sums, aligned(native.room(width), zeroed=True), squares,
    )  # fmt: skip
    return sums[:, :d], mirrored(squares[:size, :size])


def mirrored(lower: Array) -> Array:
    """Return the symmetric matrix that has this lower triangle."""
    return np.where(np.tri(len(lower), dtype=bool), lower, lower.T)
