"""The error E = K − F Fᵀ of a Nyström approximation, measured on a few exact rows of K.

"Exact" means rows of K itself and not of F Fᵀ. Their values may still be rounded to float32.

For a vector v, the entry (E v)ᵢ is largest where the landmarks fit worst, so an even draw of rows
reads too low. Since (E v)ᵢ² ≤ Eᵢᵢ vᵀEv, rows drawn in proportion to Eᵢᵢ give bounded terms. Sums
over them are those of Horvitz and Thompson, J. Amer. Statist. Assoc. 47 (1952).
"""

import functools
import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..._arrays import Array, Block, floats, namespace, picked, row_weights, to_device, to_host
from ..._backends.base import BLOCK_MULTIPLE, Backend
from ..._backends.operands import Operand
from ..._engines import Rows
from ..._moments.sums import Moments, block_moments
from ..._runtime import progress
from ..._solvers.dense import largest_eigenvalue
from ..kernel_matrix import KernelMatrix, check_finite
from .covariance import nearest_landmarks, normal_pass
from .features import NystromFeatures
from .importance_sampling import Draw, PartialDraw, SamplingDesign, distance_floor, draw_from_block

_SOLVER_SHARE = 0.25
"""The share of a thinned sample that looks for a solver's error, which may lie on any row."""

_STANDARD_ERRORS = 3.5
"""The margin on a norm starts with so many standard errors of its square."""

_RARE_TERMS = 1.25
"""It is then multiplied by this, for the terms that are too rare for a sample to show.
`benchmarks/trust.py` counts how often the margin falls short."""

_MOST_SINGLE_ROUNDING = 1e-4
"""Rows so far out that float32 would blur their neighbours by more are measured in float64."""

_MOST_ROWS_FOR_NORM = 1500
"""The most rows of E whose largest eigenvalue is worked out."""


class EstimatedNorms(NamedTuple):
    """Estimates of the norms of some vectors over the whole table."""

    plain: Array
    with_margin: Array


@dataclass(frozen=True)
class ImportanceSample:
    """Rows that were drawn from a table, with what some landmarks miss of each.

    Attributes
    ----------
    rows : block of shape (m, d)
        On the table's device, if it has one.
    weights : ndarray of shape (m,)
        The weight in the table that each stands for: its own, over its inclusion probability.
    probabilities : ndarray of shape (m,)
    residual_diagonal : ndarray of shape (m,)
        Their entries of the diagonal of E.
    """

    matrix: KernelMatrix
    features: NystromFeatures
    rows: Block
    weights: Array
    probabilities: Array
    residual_diagonal: Array

    @classmethod
    def of(
        cls, matrix: KernelMatrix, features: NystromFeatures, table: Rows, draw: Draw
    ) -> "ImportanceSample":
        """Fetch the rows of a draw from the table, and work out their residual diagonal."""
        rows = table.sampled(draw.positions)
        diagonal = to_host(_mapped(matrix, features, rows, _residual_diagonal, width=None))
        weights = draw.weights / draw.probabilities
        return cls(matrix, features, rows, weights, draw.probabilities, diagonal)

    def drawn_again(self, design: SamplingDesign) -> "ImportanceSample":
        """Draw as many rows from the table by E's own diagonal, which costs n r²."""
        matrix = self.matrix
        floor = distance_floor(self.residual_trace / matrix.total_weight)
        rate = design.expected / (self.residual_trace + floor * matrix.total_weight)
        design = design._replace(rate=rate, floor=floor)

        rows = self.features.within(matrix.rows, matrix.backend, matrix.memory_limit)
        step = self.features.step(matrix.backend, matrix.n, matrix.memory_limit)
        work = functools.partial(_drawn_by_residual, design, self.features, matrix.backend)
        draw = rows.reduce(work, PartialDraw.merge, matrix.weights, rows.positions(), step=step)
        matrix.entries += 2 * matrix.n * (self.features.rank + 1)
        return ImportanceSample.of(matrix, self.features, matrix.rows, draw.finished())

    def row_features(self) -> Array:
        """Return the rows' features, in float64 on the host."""
        return to_host(self._row_features())

    def _row_features(self) -> Block:
        work = NystromFeatures.__call__
        return _mapped(self.matrix, self.features, self.rows, work, self.features.rank)

    @property
    def residual_trace(self) -> float:
        """The estimate of the trace of E."""
        return float(self.weights @ self.residual_diagonal)

    @property
    def share_of_rows_missed(self) -> float:
        """The share of the table's rows over which the trace of E is in effect spread.

        It is 1 if the landmarks miss as much of every row, and p if they miss only a share p.
        """
        squares = float(self.weights @ self.residual_diagonal**2) * self.matrix.total_weight
        return self.residual_trace**2 / squares if squares else 1.0

    def thinned(
        self, size: int, seed: int = 0, vectors: Array | None = None, steps: Array | None = None
    ) -> "ImportanceSample":
        """Return at most `size` of the rows, drawn systematically by what they can add to E v.

        `vectors` are the entries, at these rows, of any v whose E v will be measured. `steps`
        are what the last step of an iteration added to those entries.
        """
        if len(self.weights) <= size:
            return self
        probabilities = _inclusion_probabilities(self._importances(vectors, steps), size)
        # Systematic sampling, along the rows in order of their entries of E's diagonal.
        order = np.argsort(self.residual_diagonal)
        ends = np.floor(np.cumsum(probabilities[order]) + np.random.default_rng(seed).random())
        kept = np.sort(order[np.diff(ends, prepend=0) > 0][:size])
        return ImportanceSample(
            self.matrix,
            self.features,
            picked(self.rows, kept),
            self.weights[kept] / probabilities[kept],
            (self.probabilities * probabilities)[kept],
            self.residual_diagonal[kept],
        )

    def _importances(self, vectors: Array | None, steps: Array | None) -> Array:
        missed_variances = self.weights * self.residual_diagonal
        shares = _shares(missed_variances)
        if vectors is not None:
            # E is small between distant rows, so a vector that lives on a few rows has its E v
            # there too, however little of the trace they hold. Half of the draw goes by Eᵢᵢ vᵢ².
            by_vector = _shares(missed_variances[:, None] * vectors**2)
            shares = (shares + _shares(by_vector.max(axis=1))) / 2
        for_solver = _shares(self.weights)
        if steps is not None:
            # An iteration ends with most error where it still moved most. That may be a rare group
            # which the preconditioner's rows misjudged, however well the landmarks serve it.
            moved = self.weights * (steps**2).sum(axis=1)
            for_solver = _shares(for_solver + _shares(moved))
        return (1 - _SOLVER_SHARE) * shares + _SOLVER_SHARE * for_solver

    def centred_norms(self, entries: Array) -> EstimatedNorms:
        """Estimate the norms of some vectors less their means, from their entries at these rows."""
        terms = self.weights[:, None] * (entries - np.average(entries, 0, self.weights)) ** 2
        squares = terms.sum(axis=0)
        # This is Hájek's estimate of the variance. A row that was certain to be drawn adds none.
        uncertainty = 1 - self.probabilities
        mean_term = uncertainty @ terms / (uncertainty.sum() or 1)
        standard_errors = np.sqrt(uncertainty @ (terms - mean_term) ** 2)
        with_margin = _RARE_TERMS * np.sqrt(squares + _STANDARD_ERRORS * standard_errors)
        return EstimatedNorms(np.sqrt(squares), with_margin)

    def error_norm(self, resolution: float) -> float:
        """Return an estimate, from above, of the spectral norm ‖E‖, to within about `resolution`.

        A group of rows that the landmarks miss has an eigenvalue of E to itself. Each row of the
        sample adds its own share of the trace, so enough are kept to bring that below `resolution`.
        """
        if 2 * self.residual_trace <= resolution:
            return 2 * self.residual_trace
        most = min(_MOST_ROWS_FOR_NORM, math.isqrt(self.matrix.memory_limit // 128))
        enough = 6 * self.residual_trace / resolution
        few = self.thinned(int(np.clip(enough, min(128, most), most)))
        roots = self.matrix.on_device(np.sqrt(few.weights))
        weighted = few._error_matrix()
        weighted *= roots[:, None] * roots
        return max(largest_eigenvalue(weighted), 0.0)

    def _error_matrix(self) -> Block:
        """Return E between these rows: the anchored kernel, less the products of their features."""
        size = len(self.weights)
        backend = self.matrix.backend_for(size * self.features.rank)
        rows = self.matrix.operand(self.rows)
        features = self._row_features()
        anchor = self.matrix.operand(self.features.landmarks[:1]).to_device(self.rows)
        anchor_values = backend.tile(rows, anchor)[:, 0]
        error = self.matrix.values_among(rows)
        error -= features @ features.T
        error -= anchor_values[:, None] + (anchor_values - self.features.anchor_diagonal)
        return error

    def exact_products(
        self, backend: Backend, table: Rows, vectors: "TableVectors", weights: Array | None
    ) -> tuple[Array, Moments]:
        """Return the exact K(these rows, table) times the weighted `vectors`, and their moments."""
        matrix = self.matrix
        rows = to_host(self.rows)  # They take the place of landmarks.
        if not matrix.single_rounding(rows) < _MOST_SINGLE_ROUNDING:
            backend = backend.with_dtype(np.float64)
        sample = Operand(matrix.evaluator_for_sums, rows)
        table, step = normal_pass(matrix, backend, sample, table, vectors.width)
        matrix.entries += table.shape[0] * sample.size
        work = functools.partial(_block_products, backend, sample, vectors.of_block)
        return table.reduce(work, _merged_products, vectors.whole, weights, step=step)


class TableVectors(NamedTuple):
    """Some vectors with an entry for each row of a table: held whole, or made for each block."""

    width: int
    whole: Any = None
    of_block: Callable[[Block], Block] | None = None


def _shares(amounts: Array) -> Array:
    """Return each column over its sum, or 0 for a column of zeros."""
    totals = amounts.sum(axis=0)
    return amounts / np.where(totals > 0, totals, 1)


def _inclusion_probabilities(importances: Array, size: int) -> Array:
    """Return probabilities in proportion to the importances, which sum to about `size`."""
    probabilities = np.zeros(len(importances))
    for _ in range(4):  # What the certain rows cannot use goes to the others.
        is_certain = probabilities >= 1
        rate = (size - is_certain.sum()) / importances[~is_certain].sum()
        probabilities = np.where(is_certain, 1, importances * rate)
    return probabilities.clip(None, 1)


def _mapped(
    matrix: KernelMatrix,
    features: NystromFeatures,
    rows: Block,
    work: Callable[..., Block],
    width: int | None,
) -> Block:
    """Map a few rows where they lie, by ``work(features, block, backend)``."""
    m = rows.shape[0]
    backend = matrix.backend_for(m * features.rank)
    table = features.within(matrix.table_of(rows), backend, matrix.memory_limit)
    short_enough_to_share = BLOCK_MULTIPLE * (3 if m > 12 * BLOCK_MULTIPLE else 1)
    step = min(features.step(backend, m, matrix.memory_limit), short_enough_to_share)
    matrix.entries += m * (features.rank + 1)
    return table.map(functools.partial(work, features, backend=backend), step=step, width=width)


def _residual_diagonal(features: NystromFeatures, block: Block, backend: Backend) -> Block:
    return abs(features.mapped(block, backend).residual_diagonal)


def _drawn_by_residual(
    design: SamplingDesign,
    features: NystromFeatures,
    backend: Backend,
    block: Block,
    weights: Block | None,
    positions: Any,
) -> PartialDraw:
    """Draw from a block, with each row's entry of E's diagonal in the place of its distance."""
    nearest = nearest_landmarks(backend, features.operand, block)
    missed = nearest._replace(squared_distances=_residual_diagonal(features, block, backend))
    return draw_from_block(design, positions, row_weights(block, weights), missed)


def _block_products(
    backend: Backend,
    sample: Operand,
    vectors_of: Callable[[Block], Block] | None,
    block: Block,
    vectors: Block | None,
    weights: Block | None,
) -> tuple[Block, Moments]:
    vectors = floats(to_device(vectors, like=block)) if vectors_of is None else vectors_of(block)
    weighted = vectors if weights is None else vectors * to_device(weights, like=block)[:, None]
    found = backend.normal_matvec(Operand(sample.evaluator, block), sample, extra=weighted)
    return found.product, block_moments(vectors, weights)


def _merged_products(a: tuple[Array, Moments], b: tuple[Array, Moments]) -> tuple[Array, Moments]:
    return a[0] + b[0], a[1].merge(b[1])


class Traces(NamedTuple):
    """The exact traces of E, and of the centred kernel matrix."""

    residual: float
    total: float


def _block_traces(
    features: NystromFeatures, backend: Backend, block: Block, weights: Block | None
) -> Array:
    """Return the weighted sums of the residual diagonal, the squared lengths and the features."""
    mapped = features.mapped(block, backend, keep=True)
    weights = row_weights(block, weights)
    columns = (abs(mapped.residual_diagonal), mapped.squared_lengths, mapped.features)
    return namespace(block).hstack([weights @ column for column in columns])


def exact_traces(matrix: KernelMatrix, features: NystromFeatures) -> Traces:
    """Sum both traces over every row, which costs n r²."""
    progress.describe(f"checking rank {features.rank}")
    backend = matrix.backend
    rows = features.within(matrix.rows, backend, matrix.memory_limit)
    step = features.step(backend, matrix.n, matrix.memory_limit)
    work = functools.partial(_block_traces, features, backend)
    sums = rows.reduce(work, operator.add, matrix.weights, step=step)
    matrix.entries += matrix.n * (features.rank + 1)
    check_finite(sums)
    feature_sums = sums[2:]
    of_the_mean = feature_sums @ (feature_sums / matrix.total_weight)
    return Traces(float(sums[0]), float(sums[1] - of_the_mean))
