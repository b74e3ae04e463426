"""The test that groups are equally spread about their centroids.

See Anderson, "Distance-based tests for homogeneity of multivariate dispersions", Biometrics 62
(2006). It is an analysis of variance of the rows' distances, whose residuals are permuted.
"""

from dataclasses import dataclass

import numpy as np

from ..._arrays import Array, spans
from ..._backends.fallback import with_fallback
from ..._engines import Rows
from ..._runtime import progress
from ...errors import InvalidInputError
from ...kernels._base import Kernel
from .matrix import ROUNDING, OrdinationMatrix
from .permanova import refuse_no_residual
from .permutations import Permutations, f_ratios

_MOST_GROUPS = 256
"""The groups of one product. With more, their vectors would leave the cache."""

_ZERO = 1e-14
"""A squared distance under this share of the values that it is the difference of is rounding."""


@dataclass(frozen=True, eq=False)
class Spread:
    """The numbers of a test of dispersion."""

    distances: Array
    mean_distances: Array
    f: float
    df1: int
    df2: int
    p: float
    n_negative: int


def _squared_distances(matrix: OrdinationMatrix, groups: Array, sizes: Array) -> Array:
    """Return k(x, x) − 2 k(x, centroid) + k(centroid, centroid), for each row's own centroid.

    Under an indefinite kernel, that is the squared distance on the axes of positive eigenvalues,
    less that on the others.
    """
    n = matrix.n
    with_centroid = np.empty(n)
    batches = spans(len(sizes), max(min(matrix.memory_limit // (64 * n), _MOST_GROUPS), 1))
    progress.expect(len(batches))
    for batch in batches:
        is_member = groups[:, None] == np.r_[batch]
        products = matrix.times(matrix.onto(is_member / sizes[batch]))
        with_centroid[is_member.any(axis=1)] = products[is_member]
    of_centroid = (np.bincount(groups, with_centroid) / sizes)[groups]
    squares = matrix.diagonal - 2 * with_centroid + of_centroid
    noise = _ZERO * (abs(matrix.diagonal) + 2 * abs(with_centroid) + abs(of_centroid))
    return np.where(abs(squares) > noise, squares, 0)


@with_fallback
@np.errstate(over="ignore", invalid="ignore")
def spread(
    rows: Rows, kernel: Kernel, groups: Array, permutations: Permutations, memory_limit: int
) -> Spread:
    """Test groups that are numbered from 0. The `permutations` are those of the rows' numbers."""
    n = len(groups)
    sizes = np.bincount(groups)
    if len(sizes) == n:
        raise refuse_no_residual(n)
    squares = _squared_distances(OrdinationMatrix(rows, kernel, memory_limit), groups, sizes)
    distances = np.sqrt(squares.clip(0))
    means = np.bincount(groups, distances) / sizes
    residuals = distances - means[groups]
    within = float(residuals @ residuals)
    if within <= ROUNDING**2 * (distances @ distances) or sizes.max() < 3:
        raise InvalidInputError(
            "In each group, all the rows are equally far from its centroid, as two rows always "
            "are, so their spreads cannot be compared. The test needs larger groups."
        )

    between = [float(sizes @ (means - distances.mean()) ** 2)]
    for order in permutations.batches(1):
        between.append(float(np.bincount(groups, residuals[order[:, 0]]) ** 2 @ (1 / sizes)))
    del between[1]  # As they stand, the residuals have the mean 0 in every group.
    explained = np.array(between)
    left = np.r_[within, within - explained[1:]]
    (ratio,), (p,) = f_ratios(explained[:, None], left, ROUNDING * within)
    df1 = len(sizes) - 1
    df2 = n - len(sizes)
    n_negative = int((squares < 0).sum())
    return Spread(distances, means, float(ratio * df2 / df1), df1, df2, float(p), n_negative)
