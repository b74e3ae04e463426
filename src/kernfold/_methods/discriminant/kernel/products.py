"""The passes over a table that the iterative solver makes. Each costs n r, times the classes."""

import functools
import operator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ...._arrays import Array, Block, namespace, picked, row_weights, to_host
from ...._backends import class_moments
from ...._backends.operands import Operand
from ...._moments.by_class import class_sums
from ...._moments.sums import ClassMoments
from ...kernel_matrix import KernelMatrix, check_finite
from ...nystrom.covariance import NormalWork, normal_pass
from .regression import indicators_of, squared_errors_of
from .table import Table

_STORED_SHARE = 4
"""Values that are slow to compute are kept between passes, in up to this part of the limit."""


class Survey(NamedTuple):
    """What the first pass finds. Each has a row for each landmark, and a column for each class."""

    class_sums: Array
    """The weighted sum of the kernel's values with the class's rows."""
    cells: Array
    """The weight of the class's rows to which this landmark is the nearest."""

    def merge(self, other: "Survey") -> "Survey":
        """Return the survey of both sets of rows."""
        return Survey(self.class_sums + other.class_sums, self.cells + other.cells)


class Summary(NamedTuple):
    """The class moments of the rows' values, and the values of the tested rows block by block."""

    moments: ClassMoments
    tested: list[Array]

    def merge(self, other: "Summary") -> "Summary":
        """Return the summary of both sets of rows."""
        return Summary(self.moments.merge(other.moments), self.tested + other.tested)


@dataclass(frozen=True)
class _BlockWork(NormalWork):
    """The work on one block of each kind of pass."""

    n_classes: int

    def survey(self, block: Block, positions: Any, labels: Block, weights: Block | None) -> Survey:
        weights = row_weights(block, weights)
        indicators = indicators_of(labels, self.n_classes, like=weights)
        weighted = indicators * weights[:, None]
        found = self.normal_matvec(
            self.operand(block), positions, extra=weighted, find_nearest=True
        )
        assert found.nearest is not None
        cells = class_sums(weighted, found.nearest.cells, None, self.landmarks.size)
        return Survey(found.product, cells)

    def multiply(
        self, affine: tuple[Array, Array], block: Block, positions: Any, weights: Block | None
    ) -> Array:
        """Return Kᵀ D (K W − offset), and below it the sums of D (K W − offset)."""
        weights = row_weights(block, weights)
        found = self.normal_matvec(self.operand(block), positions, *affine, row_weights=weights)
        return namespace(weights).vstack([found.product, weights @ found.scores])

    def summary(
        self,
        affine: tuple[Array, Array],
        block: Block,
        positions: Any,
        labels: Block,
        weights: Block | None,
        is_tested: Block | None,
    ) -> Summary:
        values = self.normal_matvec(self.operand(block), positions, *affine).scores
        moments = class_moments(values, labels, weights, self.n_classes, "pooled")
        if is_tested is None:
            return Summary(moments, [])
        return Summary(moments, [picked(values, np.flatnonzero(is_tested))])

    def squared_errors(
        self,
        affine: tuple[Array, Array],
        shares: Array,
        block: Block,
        positions: Any,
        labels: Block,
    ) -> Array:
        values = self.normal_matvec(self.operand(block), positions, *affine).scores
        return squared_errors_of(shares, values, labels)


class LandmarkProducts:
    """Products with K(X, P), which is formed only if it is slow to compute and has room.

    Attributes
    ----------
    landmarks : Operand
    is_single : bool
        Whether the kernel's values are computed in float32.
    """

    def __init__(
        self, matrix: KernelMatrix, landmarks: Block, n_classes: int, allows_single: bool
    ) -> None:
        self.matrix = matrix
        self.landmarks = Operand(matrix.evaluator_for_sums, landmarks)
        self._backend = (
            matrix.backend.in_single(self.landmarks) if allows_single else matrix.backend
        )
        self.is_single = self._backend.dtype == np.float32
        self._n_classes = n_classes
        self._rows, self._step = normal_pass(
            matrix, self._backend, self.landmarks, matrix.rows, n_classes
        )
        self._started: _BlockWork | None = None

    @property
    def _work(self) -> _BlockWork:
        if self._started is None:
            store = None
            if self._rows.in_process:
                room = self.matrix.memory_limit // _STORED_SHARE
                store = self._backend.value_store(self.landmarks, self.matrix.n, room)
            self._started = _BlockWork(self._backend, self.landmarks, store, self._n_classes)
        return self._started

    def release(self) -> None:
        """Let go of any values that are kept."""
        self._started = None

    def _affine(self, mean: Array, coefficients: Array) -> tuple[Block, Block]:
        """Return W and the offset, which take the kernel's values about their `mean`."""
        return self.matrix.on_device(coefficients), self.matrix.on_device(mean @ coefficients)

    def _reduce(self, work: Any, merge: Any, *columns: Any) -> Any:
        self.matrix.entries += self.matrix.n * self.landmarks.size
        return self._rows.reduce(work, merge, self._rows.positions(), *columns, step=self._step)

    def survey(self, data: Table) -> Survey:
        """Sum the kernel's values by class, and weigh the rows nearest to each landmark."""
        survey = self._reduce(self._work.survey, Survey.merge, data.labels, data.weights)
        check_finite(survey.class_sums)
        self._rows = self._rows.unchecked()  # This pass has found any NaN.
        return survey

    def multiply(self, data: Table, mean: Array, coefficients: Array) -> Array:
        """Return the scatter of the kernel's values about their `mean`, times `coefficients`."""
        work = functools.partial(self._work.multiply, self._affine(mean, coefficients))
        sums = self._reduce(work, operator.add, data.weights)
        return sums[:-1] - np.outer(mean, sums[-1])

    def summary(self, data: Table, mean: Array, coefficients: Array, tested: Array) -> Summary:
        """Summarise the rows' values, which are taken about the `mean` of the kernel's."""
        is_tested = None
        if len(tested):
            is_tested = np.zeros(self.matrix.n, bool)
            is_tested[tested] = True
        work = functools.partial(self._work.summary, self._affine(mean, coefficients))
        return self._reduce(work, Summary.merge, data.labels, data.weights, is_tested)

    def squared_errors(self, data: Table, mean: Array, coefficients: Array, shares: Array) -> Array:
        """Return each row's squared distance from its fitted indicators."""
        affine = self._affine(mean, coefficients)
        work = functools.partial(self._work.squared_errors, affine, shares)
        self.matrix.entries += self.matrix.n * self.landmarks.size
        columns = (self._rows.positions(), data.labels)
        return to_host(
            self._rows.map(work, *columns, step=self._step, width=None, dtype=np.float64)
        )
