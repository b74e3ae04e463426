"""What a kernel PCA is asked, and what every route answers."""

import functools
import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..._arrays import Array, Block
from ..._engines import Rows
from ..._solvers.eigen import OWN_SHARE
from ...kernels._base import Kernel
from .. import rounding
from ..kernel_matrix import KernelMatrix
from ..projection import Projection
from . import bounds
from .planning.plans import Plan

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
    """None for an exact fit, the rank of a Nyström approximation, or "auto"."""
    symmetric: bool = True
    """Whether to refuse a precomputed matrix that is not. Its symmetric part is what is used."""

    @property
    def number(self) -> int | None:
        """The number of components, if that is how they were asked for."""
        return self.count if isinstance(self.count, int) else None

    @property
    def share(self) -> float | None:
        """The share of the variance, if that is how they were asked for."""
        return self.count if isinstance(self.count, float) else None

    @property
    def own_share(self) -> float:
        """The share of its own eigenvalue that an iteration may leave in a residual."""
        return min(OWN_SHARE, OWN_SCALE * self.tol) if self.rank == "auto" else OWN_SHARE

    def error_scales(self, values: Array) -> Array:
        """Return, for descending eigenvalues, the size that `tol` is a share of in each residual.

        That is λ_max. Under rank="auto" it is `OWN_SCALE` times the pair's own eigenvalue if that
        is less, but no residual need be smaller than an eigenvalue that counts as zero.
        """
        if self.rank != "auto":
            return np.full(len(values), values[0])
        least = bounds.NEGLIGIBLE / self.tol * values[0]
        return np.minimum(np.maximum(OWN_SCALE * values, least), values[0])

    def count_in(self, values: Array, trace: float) -> int:
        """Return how many of these descending eigenvalues it keeps, at most."""
        if self.share is not None:
            falls_short = np.cumsum(values[values > 0]) < self.share * trace * (1 - 1e-13)
            return min(int(falls_short.sum()) + 1, len(values))
        return len(values) if self.number is None else min(self.number, len(values))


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
    rank: int | None = None
    """That of the Nyström approximation, if the answer comes from one."""
    vectors: Block | None = None
    """An eigenvector for each value, over the problem's rows, if the route has them."""
    scores: Any = None
    """Likewise the training rows' scores, for the projection's columns and perhaps more of 0."""
    complete: bool = True
    """False if the iteration ended before it had shown that no eigenvalue is skipped."""
    estimate: float = math.inf
    """The largest error that `routes/measurement.py` found, if the route measured any."""
    excess: float = 0.0
    """The most that a measured residual is, as a multiple of what the request allows it."""

    @property
    def numerical_rank(self) -> int:
        """The number of values that are more than rounding noise."""
        return len(self.projection.offset)

    def relative_estimate(self, dtype: Any) -> float:
        """Return the lesser of the estimate and the bound, over λ_max, for results of `dtype`."""
        if not self.numerical_rank:
            return 0.0
        measured = self.estimate / self.values[0] + rounding.of_stored_vectors(dtype)
        return float(min(measured, self.bound.relative(self.values[0], dtype)))


class Problem(KernelMatrix):
    """A kernel matrix, and the request for its eigenpairs."""

    def __init__(self, rows: Rows, weights: Array | None, request: Request) -> None:
        super().__init__(rows, weights, request.kernel, request.memory_limit)
        self.request = request
        self.costs = self.backend.costs(self.operand(self.sample))

    @functools.cached_property
    def near_pairs(self) -> float:
        """The share of the pairs of rows whose value is not negligible, if tiles can be skipped."""
        if not (self.is_narrow and self.costs.skips_tiles):
            return 1.0
        rows = self.evaluator.prepare(self.sample)
        values = self.evaluator.with_constant(True).tile(rows, rows)
        return float((values > bounds.negligible_value(self.request.tol, self.n)).mean())

    def numerical_rank(self, values: Array, noise: float) -> int:
        """Return how many of these descending eigenvalues are more than rounding noise."""
        negligible = bounds.NEGLIGIBLE * values.max(initial=0)
        of_coordinates = (
            self.total_weight * self.rows.shape[1] * self.evaluator.traits.input_error**2
        )
        of_supplied_values = self.total_weight * self.input_error
        return int((values > max(negligible, noise, of_coordinates, of_supplied_values)).sum())

    def coordinate_rounding(self, top: float) -> float:
        """Return what the rounding of the kernel's coordinates adds to a residual."""
        return rounding.of_coordinates(self.evaluator.traits.input_error, self.total_weight, top)

    def has_shares(self, solution: Solution) -> bool:
        """Tell whether the eigenvalues are shares of a variance.

        They are for a kernel of distances, and for one that is definite. A kernel whose values the
        user gives counts as definite if neither the sample nor the solution says otherwise.
        """
        traits = self.evaluator.traits
        if traits.distances or not self.definite:
            return traits.distances
        if traits.definite:
            return True
        values = solution.values
        error_of_a_value = max(self.input_error, self.decimal_place / 2)
        slack = 1e-6 * np.abs(values).sum() + error_of_a_value * self.total_weight
        return bool(values.min() >= -slack and values.sum() <= solution.trace + slack)
