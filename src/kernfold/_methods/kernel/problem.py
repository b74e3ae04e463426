"""What a kernel PCA is asked, and what a look at a few rows tells every route."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ... import kernels
from ..._arrays import Array, Block, dense
from ..._engines import Rows, panels
from ..._engines.tiles import Tiler, function_centre
from ...errors import ComputationError, InvalidInputError
from .projection import Projection

UNIT = 2.0**-53
"""The relative rounding error of one operation in float64."""

NEGLIGIBLE = 1e-12
"""The share of the largest eigenvalue at or below which a component is a column of zeros."""


@dataclass(frozen=True)
class Request:
    """The checked arguments of a fit."""

    kernel: kernels._Kernel
    count: int | float | None
    """How many components: a number, a share of the variance, or None for all that are not 0."""
    tol: float
    memory_limit: int
    solver: str = "auto"
    max_iter: int | None = None
    rank: int | None = None
    symmetric: bool = True
    """Whether to refuse a precomputed matrix that is not. Its symmetric part is what is used."""


class Solution(NamedTuple):
    """The answer of every route."""

    route: str
    values: Array
    """Descending. Fewer than were asked for if the rest are zero."""
    projection: Projection
    """With a column for each value that is more than rounding noise."""
    error: float
    """A bound on ‖HKHv − λv‖ for those columns."""
    trace: float
    entries: int
    """The kernel values that were computed."""
    iterations: int = 1
    rank: int | None = None
    vectors: Array | None = None
    """An eigenvector for each value, over the problem's rows, if the route has them."""
    scores: Array | None = None
    """Likewise the training rows' scores, for the projection's columns."""


def sampled_positions(n: int, weights: Array | None, size: int, seed: int) -> Array:
    """Return the ascending positions of up to `size` rows with a weight, the same in every run."""
    present = n if weights is None or weights.all() else np.flatnonzero(weights)
    count = n if isinstance(present, int) else len(present)
    return np.sort(np.random.default_rng(seed).choice(present, min(size, count), replace=False))


def check_finite(*values: Any) -> None:
    """Refuse numbers that a kernel has pushed out of range."""
    if not all(np.isfinite(value).all() for value in values):
        raise ComputationError(
            "The kernel overflows, or is NaN, on this data. Scale the features, for instance with "
            "sklearn.preprocessing.StandardScaler, or lower gamma or degree."
        )


class Problem:
    """Weighted rows and a kernel about its centre.

    Attributes
    ----------
    total : float
        The sum of the weights.
    sample : block
        A few rows, on this machine.
    sample_values : ndarray
        Their kernel matrix, less terms that centring removes.
    size : float
        The largest magnitude in that matrix.
    grain : float
        The absolute error of a value that the user supplied, by a callable or in a matrix.
    definite : bool
        False if the kernel may have negative eigenvalues by its formula, or has on the sample.
    """

    def __init__(self, rows: Rows, weights: Array | None, request: Request) -> None:
        self.rows, self.weights, self.request = rows, weights, request
        self.n, kernel = rows.shape[0], request.kernel
        self.total = float(self.n if weights is None else weights.sum())
        self.compiled = panels.is_large(self.n) and rows.compiles
        self.precomputed = isinstance(kernel, kernels._Precomputed)
        if self.precomputed and rows.shape[1] != self.n:
            raise InvalidInputError(
                f'kernel="precomputed" takes the square matrix of the training rows; got shape '
                f'{rows.shape}. For a table of features, name a kernel such as "rbf".'
            )
        positions = sampled_positions(self.n, weights, 65, seed=0)
        self.sample: Block = rows.take(positions)
        self.grain, self.definite = 0.0, kernel._definite
        if self.precomputed:
            centre = dense(rows.take(np.zeros(1, int)))[0]
            self._take_given(dense(self.sample)[:, positions], rows.dtype)
        elif isinstance(kernel, kernels._Function):
            centre, given = function_centre(kernel, self.sample)
            self._take_given(given, given.dtype)
        else:
            centre = kernel._centre(self.sample)
        self.tiler = Tiler(kernel, centre)
        if not (self.precomputed or isinstance(kernel, kernels._Function)):
            lifted = self.tiler.lift(self.sample)
            self.sample_values: Array = self.tiler.tile(lifted, lifted)
        self.size = float(np.abs(self.sample_values).max())
        check_finite(self.size)

    def _take_given(self, values: Array, dtype: Any) -> None:
        largest = float(np.abs(values).max())
        check_finite(largest)
        self.grain = largest * (2.0**-24 if dtype == np.float32 else UNIT)
        self.sample_values = values.astype(np.float64) - float(values[0, 0])
        spectrum = self.sample_spectrum()
        # Values that passed through float32 on their way here do not make a kernel indefinite.
        self.definite = bool(spectrum[-1] >= -1e-6 * largest * math.sqrt(len(values)))

    def sample_spectrum(self) -> Array:
        """Return the eigenvalues of the sample's centred kernel matrix, descending."""
        values = self.sample_values - self.sample_values.mean(axis=0)
        return np.linalg.eigvalsh(values - values.mean(axis=1, keepdims=True))[::-1]

    def count_in(self, values: Array, trace: float) -> int:
        """Return how many of these descending eigenvalues the request keeps, at most."""
        count = self.request.count
        if isinstance(count, float):
            short = np.cumsum(values[values > 0]) < count * trace * (1 - 1e-13)
            return min(int(short.sum()) + 1, len(values))
        return len(values) if count is None else min(count, len(values))

    def live_count(self, values: Array, noise: float) -> int:
        """Return how many of these descending eigenvalues are more than rounding noise."""
        kernel_noise = self.total * self.rows.shape[1] * self.tiler.kernel._grain**2
        floor = max(NEGLIGIBLE * values.max(initial=0), noise, kernel_noise)
        return int((values > max(floor, self.grain * self.total)).sum())

    def grain_error(self, top: float) -> float:
        """Return what the rounding of the kernel's coordinates adds to a residual."""
        return self.tiler.kernel._grain * math.sqrt(self.total * max(top, 0))
