"""What a kernel PCA is asked, and what a look at a few rows tells every route."""

import functools
import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ..._arrays import Array, Block, rounding_of
from ..._backends.llvm.nearby import has_gaps
from ..._backends.llvm.packing import Backend
from ..._engines import Rows
from ..._solvers.eigen import OWN_SHARE
from ...errors import ComputationError, InvalidInputError, InvalidParameterError, MemoryLimitError
from ...kernels._base import Kernel
from ...kernels._evaluator import KernelEvaluator
from ..projection import Projection
from . import bounds
from .planning.plan import Plan, pivot_room

_SAMPLE = 65
"""The rows that give the centre, and a first look at the kernel. It is odd, for their median."""

OWN_SCALE = 100
"""Under rank="auto", a residual may be so many times `tol` of its own eigenvalue. That is 1% at the
default `tol`, and asks nothing more of a component that has a hundredth of the largest variance."""


@dataclass(frozen=True)
class Request:
    """The checked arguments of a fit."""

    kernel: Kernel
    count: int | float | None
    """How many components: a number, a share of the variance, or None for all that are not 0."""
    tol: float
    memory_limit: int
    solver: str = "auto"
    max_iter: int | None = None
    rank: Any = None
    """None, a number of pivots, or "auto"."""
    symmetric: bool = True
    """Whether to refuse a precomputed matrix that is not. Its symmetric part is what is used."""

    @property
    def number(self) -> int | None:
        """The number of components, if that is how they were asked for."""
        return self.count if isinstance(self.count, int) else None

    @property
    def own_share(self) -> float:
        """The share of its own eigenvalue that an iteration may leave in a residual."""
        return min(OWN_SHARE, OWN_SCALE * self.tol) if self.rank == "auto" else OWN_SHARE

    def error_scales(self, values: Array) -> Array:
        """Return, for descending eigenvalues, the size that `tol` is a share of in each residual.

        No residual need be smaller than an eigenvalue that counts as zero.
        """
        if self.rank != "auto":
            return np.full(len(values), values[0])
        least = bounds.NEGLIGIBLE / self.tol * values[0]
        return np.minimum(np.maximum(OWN_SCALE * values, least), values[0])


class Solution(NamedTuple):
    """The answer of every route."""

    plan: Plan
    """The one that ran."""
    values: Array
    """Descending. Fewer than were asked for if the rest are zero."""
    projection: Projection
    """With a column for each value that is more than rounding noise."""
    bound: bounds.ErrorBound
    trace: float
    iterations: int = 1
    vectors: Array | None = None
    """An eigenvector for each value, over the problem's rows, if the route has them."""
    scores: Array | None = None
    """Likewise the training rows' scores, for the projection's columns."""
    complete: bool = True
    """False if the iteration ended before it had shown that no eigenvalue is skipped."""
    estimate: float = math.inf
    """The residual as it was measured on exact rows, with a margin, if the route did so."""
    excess: float = 0.0
    """The most that a measured residual is, as a multiple of what the request allows it."""

    def relative_estimate(self, dtype: Any) -> float:
        """Return the lesser of the estimate and the bound, over λ_max, for results of `dtype`."""
        if not self.numerical_rank:
            return 0.0
        measured = self.estimate / self.values[0] + bounds.output(dtype)
        return float(min(measured, self.bound.relative(self.values[0], dtype)))

    @property
    def numerical_rank(self) -> int:
        """The number of values that are more than rounding noise."""
        return len(self.projection.offset)


def sampled_positions(n: int, weights: Array | None, size: int, seed: int) -> Array:
    """Return the ascending positions of up to `size` rows with a weight, the same in every run."""
    present = n if weights is None or weights.all() else np.flatnonzero(weights)
    count = n if isinstance(present, int) else len(present)
    return np.sort(np.random.default_rng(seed).choice(present, min(size, count), replace=False))


def variates(seed: int, positions: Any) -> Array:
    """Return a uniform variate for each of some consecutive rows, the same under any chunking."""
    return np.random.Generator(np.random.PCG64(seed).advance(int(positions[0]))).random(
        len(positions)
    )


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
        A few rows, on the host.
    width : float
        The numbers that one of them stores.
    pivot_room : int
        The most pivots that the memory limit allows.
    sample_values : ndarray
        Their kernel matrix, less terms that centring removes.
    size : float
        The largest magnitude in that matrix.
    input_error : float
        The absolute error of a value that the user supplied, by a callable or in a matrix.
    quantum : float
        The last decimal place of such values, if they seem to have been rounded to one.
    definite : bool
        False if the kernel may have negative eigenvalues by its formula, or has on the sample.
    entries : int
        The kernel values computed so far, to which every pass adds.
    """

    def __init__(self, rows: Rows, weights: Array | None, request: Request) -> None:
        self.rows, self.weights, self.request = rows, weights, request
        self.n, kernel = rows.shape[0], request.kernel
        self.total = float(self.n if weights is None else weights.sum())
        self.backend, traits = Backend.of(self.n**2 / 2, rows.compiles), kernel._traits
        if traits.precomputed and rows.shape[1] != self.n:
            raise InvalidInputError(
                f"A precomputed kernel takes the square matrix of the training rows; got shape "
                f'{rows.shape}. For a table of features, name a kernel such as "rbf".'
            )
        positions = sampled_positions(self.n, weights, _SAMPLE, seed=0)
        self.sample: Block = (sample := rows.take(positions))
        self.width = (sample.nnz if sparse.issparse(sample) else sample.size) / len(positions)
        self.pivot_room = pivot_room(request.memory_limit, self.width)
        self.entries = 0 if traits.precomputed else len(positions) ** 2
        self.input_error, self.quantum, self.definite = 0.0, 0.0, traits.definite
        supplied = kernel._supplied(sample, positions)
        centre = kernel._centre(rows.take(np.zeros(1, int)) if traits.precomputed else sample)
        self.evaluator = KernelEvaluator(kernel, centre)
        if supplied is None:
            prepared = self.evaluator.prepare(sample)
            self.sample_values: Array = self.evaluator.tile(prepared, prepared)
        else:
            unit = rounding_of(rows.data if traits.precomputed else supplied)
            self._take_supplied(np.asarray(supplied, np.float64), unit)
        self.size = float(np.abs(self.sample_values).max())
        check_finite(self.size)
        if traits.declared:
            self.check_declaration(self.sample_spectrum()[-1] / len(positions))

    def check_declaration(self, least: float) -> None:
        """Refuse a kernel that was declared definite, if a squared length is plainly negative."""
        if self.evaluator.traits.declared and least < -(1e-6 * self.size + 4 * self.input_error):
            raise InvalidParameterError(
                "The kernel was declared definite, but on these rows it has a negative eigenvalue. "
                "Check the function, or leave out definite=True and any rank.",
                "kernel",
            )

    def _take_supplied(self, values: Array, unit: float) -> None:
        check_finite(largest := float(np.abs(values).max()))
        self.input_error = bounds.supplied_rounding(values, unit)
        self.sample_values = values - values[0, 0]
        # Values that passed through float32 on their way here do not make a kernel indefinite.
        noise = max(1e-6 * largest * math.sqrt(len(values)), self.input_error * len(values))
        least, self.quantum = self.sample_spectrum()[-1], bounds.quantum(values, unit)
        if noise < -least <= noise + self.quantum / 2 * len(values):  # the entries were rounded
            self.input_error, noise = self.input_error + self.quantum / math.sqrt(12), -least
        self.definite = bool(least >= -noise)

    @property
    def is_narrow(self) -> bool:
        """Whether most values are near -1, so that sums would swell before they cancel."""
        return self.evaluator.traits.stationary and bool(self.sample_values.mean() < -0.5)

    @functools.cached_property
    def near_pairs(self) -> float:
        """The share of the pairs of rows whose value is not negligible, where tiles can tell."""
        evaluator, least = self.evaluator, bounds.negligible_value(self.request.tol, self.n)
        if not (self.is_narrow and self.backend.compiled and has_gaps(evaluator, self.sample)):
            return 1.0
        rows = evaluator.prepare(self.sample)
        return float(
            (
                KernelEvaluator(evaluator.kernel, evaluator.centre, True).tile(rows, rows) > least
            ).mean()
        )

    def single_rounding(self, rows: Block) -> float:
        """Return the relative error of float32 values near any of some rows, at the worst."""
        if not self.evaluator.suits_single:
            return math.inf
        prepared = self.evaluator.prepare(rows)
        bias = self.backend.lost_to_bias(self.evaluator, rows, prepared.max_bias)
        return bounds.single_rounding(self.evaluator.exposure(prepared), bias)

    @property
    def sample_variance(self) -> float:
        """The sample's estimate of the variance in feature space."""
        values = self.sample_values
        return float(values.trace() - values.sum() / len(values)) / max(len(values) - 1, 1)

    def sample_spectrum(self) -> Array:
        """Return the eigenvalues of the sample's centred kernel matrix, descending."""
        values = self.sample_values - self.sample_values.mean(axis=0)
        return np.linalg.eigvalsh(values - values.mean(axis=1, keepdims=True))[::-1]

    def most_pivots(self, usual: int) -> int:
        """Return the rank that was asked, or else the `usual` one, as far as memory allows."""
        rank, limit = self.request.rank, self.request.memory_limit
        if isinstance(rank, int) and 16 * min(rank, self.n) ** 2 > limit:
            raise MemoryLimitError(
                f"memory_limit is {limit:,} bytes, which has room for {self.pivot_room:,} pivots, "
                f"and is far too little for rank={rank}. Lower the one or raise the other."
            )
        return min(rank or usual, self.pivot_room)

    def count_in(self, values: Array, trace: float) -> int:
        """Return how many of these descending eigenvalues the request keeps, at most."""
        count = self.request.count
        if isinstance(count, float):
            short = np.cumsum(values[values > 0]) < count * trace * (1 - 1e-13)
            return min(int(short.sum()) + 1, len(values))
        return len(values) if count is None else min(count, len(values))

    def numerical_rank(self, values: Array, noise: float) -> int:
        """Return how many of these descending eigenvalues are more than rounding noise."""
        kernel_noise = self.total * self.rows.shape[1] * self.evaluator.traits.input_error**2
        floor = max(bounds.NEGLIGIBLE * values.max(initial=0), noise, kernel_noise)
        return int((values > max(floor, self.input_error * self.total)).sum())

    def coordinate_rounding(self, top: float) -> float:
        """Return what the rounding of the kernel's coordinates adds to a residual."""
        return bounds.coordinate_rounding(self.evaluator.traits.input_error, self.total, top)
