"""The kernel matrix of a table, which is never formed, and what a few rows tell of it."""

import math
from typing import Any

import numpy as np
from scipy import sparse

from .._arrays import Array, Block, rounding_of, spans, to_device
from .._backends import backend_for
from .._backends.base import Backend
from .._backends.operands import Operand
from .._engines import Rows, rows_of
from .._messages import Argument, Message, Wording
from .._runtime.threads import in_order
from ..errors import ComputationError, InvalidInputError, InvalidParameterError
from ..kernels._base import CENTRE_SAMPLE, Kernel
from ..kernels._evaluator import KernelEvaluator
from . import rounding
from .sampling import sampled_positions

_STRIP_ROWS = 256
"""The threads share the matrix of a sample in strips of so many rows."""


def check_finite(*values: Any) -> None:
    """Refuse numbers that a kernel has pushed out of range."""
    if not all(np.isfinite(value).all() for value in values):
        raise ComputationError(
            Message(
                "The kernel overflows, or is NaN, on this data.",
                "Scale the features{how}, or lower {gamma} or {degree}.",
                how=Wording(", for instance with sklearn.preprocessing.StandardScaler"),
            )
        )


def with_a_weight(rows: Rows, weights: Array | None, kernel: Kernel) -> tuple[Rows, Array | None]:
    """Leave out the rows that have no weight, and the weights if they are then all 1.

    The rows of a precomputed matrix stay, since its columns would have to go too.
    """
    if weights is not None and not weights.all() and not kernel._traits.precomputed:
        rows = rows.subset(np.flatnonzero(weights))
        weights = weights[weights > 0]
    if weights is not None and (weights == 1).all():
        return rows, None
    return rows, weights


class KernelMatrix:
    """Weighted rows and a kernel about its centre, with a backend to compute their values.

    Attributes
    ----------
    n : int
        The number of rows.
    total_weight : float
    sample : block
        A few rows, on the host.
    width : float
        The numbers that one of them stores.
    sample_values : ndarray
        Their kernel matrix, less terms that centring removes.
    largest_value : float
        The largest magnitude in that matrix.
    input_error : float
        The absolute error of a value that the user supplied, by a callable or in a matrix.
    decimal_place : float
        The last decimal place of such values, if they seem to have been rounded to one.
    definite : bool
        False if the kernel may have negative eigenvalues by its formula, or has on the sample.
    entries : int
        The kernel values that have been computed so far, to which every pass adds.
    """

    def __init__(
        self, rows: Rows, weights: Array | None, kernel: Kernel, memory_limit: int
    ) -> None:
        self.rows = rows.within(memory_limit)
        self.weights = weights
        self.memory_limit = memory_limit
        self.n = rows.shape[0]
        self.total_weight = float(self.n if weights is None else weights.sum())
        self.backend = backend_for(self.n**2 / 2, rows.device)
        traits = kernel._traits
        if traits.precomputed:
            _check_square(rows)

        positions = sampled_positions(self.n, weights, CENTRE_SAMPLE, seed=0)
        self.sample: Block = rows.take(positions)
        stored = self.sample.nnz if sparse.issparse(self.sample) else self.sample.size
        self.width = stored / len(positions)
        self.entries = 0 if traits.precomputed else len(positions) ** 2

        supplied = kernel._supplied(self.sample, positions)
        centre = kernel._centre(rows.take(np.zeros(1, int)) if traits.precomputed else self.sample)
        self.evaluator = KernelEvaluator(kernel, centre)
        self.input_error = 0.0
        self.decimal_place = 0.0
        self.definite = traits.definite
        if supplied is None:
            prepared = self.evaluator.prepare(self.sample)
            self.sample_values: Array = self.evaluator.tile(prepared, prepared)
        else:
            unit = rounding_of(rows.data if traits.precomputed else supplied)
            self._examine_supplied(np.asarray(supplied, np.float64), unit)
        self.largest_value = float(np.abs(self.sample_values).max())
        check_finite(self.largest_value)
        if traits.declared:
            self.check_declaration(self.sample_spectrum()[-1] / len(positions))

    def _examine_supplied(self, values: Array, unit: float) -> None:
        """Find how exact the user's values are, and whether they are definite to within that."""
        size = len(values)
        largest = float(np.abs(values).max())
        check_finite(largest)
        self.sample_values = values - values[0, 0]
        self.input_error = rounding.of_supplied_values(values, unit)
        self.decimal_place = rounding.last_decimal_place(values, unit)

        # Values that passed through float32 on their way here do not make a kernel indefinite.
        noise = max(1e-6 * largest * math.sqrt(size), self.input_error * size)
        deficit = -self.sample_spectrum()[-1]
        is_from_decimals = noise < deficit <= noise + self.decimal_place / 2 * size
        if is_from_decimals:
            self.input_error += self.decimal_place / math.sqrt(12)  # a uniform error's deviation
        self.definite = bool(deficit <= noise or is_from_decimals)

    def check_declaration(self, least: float) -> None:
        """Refuse a kernel that was declared definite, if a squared length is plainly negative."""
        allowed = 1e-6 * self.largest_value + 4 * self.input_error
        if self.evaluator.traits.declared and least < -allowed:
            raise InvalidParameterError(
                "The kernel was declared definite, but on these rows it has a negative eigenvalue. "
                "Check the function, or leave out definite=True and any rank.",
                "kernel",
            )

    def on_device(self, array: Block) -> Block:
        """Return an array where samples are worked on: on the rows' device, or else the host."""
        return to_device(array, like=self.rows.data)

    def table_of(self, sample: Block) -> Rows:
        """Return some rows that are known to be finite, as a table in that place."""
        table = rows_of(self.on_device(sample), self.rows.n_jobs)
        return table.unchecked().within(self.memory_limit)

    def backend_for(self, values: float) -> Backend:
        """Return the backend for so many values in that place."""
        return backend_for(values, self.rows.device)

    def operand(self, block: Block) -> Operand:
        """Return some rows as an operand under this kernel."""
        return Operand(self.evaluator, block)

    def values_among(self, operand: Operand) -> Block:
        """Return the whole matrix of a few rows, where samples are worked on."""
        self.entries += operand.size**2
        backend = self.backend_for(operand.size**2)
        placed = operand.to_device(self.rows.data)
        if self.rows.device is not None or operand.size <= _STRIP_ROWS:
            return backend.tile(placed, placed)
        values = np.empty((operand.size, operand.size))

        def fill(strip: slice) -> None:
            values[strip] = backend.tile(operand.cut(strip), operand)

        in_order(fill, spans(operand.size, _STRIP_ROWS), self.rows.n_jobs, shown=False)
        return values

    @property
    def is_narrow(self) -> bool:
        """Whether the kernel is stationary and mostly near 0, so that k − 1 is mostly near −1."""
        return self.evaluator.traits.stationary and bool(self.sample_values.mean() < -0.5)

    @property
    def evaluator_for_sums(self) -> KernelEvaluator:
        """The kernel for long products. If it is narrow, it has its constant 1 put back.

        On sorted rows, sums of k − 1 would otherwise swell before they cancel, and lose digits.
        """
        return self.evaluator.with_constant(self.is_narrow)

    def single_rounding(self, block: Block) -> float:
        """Return the relative error of float32 values near any of some rows, at the worst."""
        if not self.evaluator.suits_single:
            return math.inf
        rows = self.operand(block)
        backend = self.backend.with_dtype(np.float32)
        cancellation = backend.rounding(rows, rows.prepared.largest_row_term)
        return rounding.of_single_values(self.evaluator.squared_radius(rows.prepared), cancellation)

    @property
    def sample_variance(self) -> float:
        """The sample's estimate of the variance in feature space."""
        values = self.sample_values
        return float(values.trace() - values.sum() / len(values)) / max(len(values) - 1, 1)

    def sample_spectrum(self) -> Array:
        """Return the eigenvalues of the sample's centred kernel matrix, descending."""
        values = self.sample_values - self.sample_values.mean(axis=0)
        return np.linalg.eigvalsh(values - values.mean(axis=1, keepdims=True))[::-1]


def _check_square(rows: Rows) -> None:
    if rows.shape[0] != rows.shape[1]:
        raise InvalidInputError(
            Message(
                "A precomputed kernel takes the square matrix of the training rows; got shape "
                "{shape}.",
                "For a table of features, name a kernel, as in {example}.",
                shape=str(rows.shape),
                example=Argument.of("kernel", "rbf"),
            )
        )
