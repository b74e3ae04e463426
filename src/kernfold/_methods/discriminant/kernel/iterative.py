"""The regression for many landmarks, by preconditioned conjugate gradients in n r for each step."""

import copy

import numpy as np

from ...._arrays import Array, Block, to_host
from ...._backends.operands import Operand
from ...kernel_matrix import KernelMatrix
from ...nystrom.strata import Landmarks
from ...projection import Projection
from .preconditioner import LEAST_SHIFT, Preconditioner
from .products import LandmarkProducts
from .regression import IndicatorFit, Regression
from .table import NO_ROWS, Table

_NEGLIGIBLE_GAIN = 2e-3
"""The iteration ends when a step lowers the penalised squared error by less than this share, on
average over the classes. The error on new rows has by then settled within about 1%."""

_NEGLIGIBLE_ERROR = 1e-3
"""A gain is measured against an error of at least this share of the indicator's variance."""

MOST_STEPS = 40
"""Five to ten are usual. Only a ridge that hardly smooths the fit needs more."""

_MOST_SINGLE_ROUNDING = 1e-5
"""Values in float32 must be as exact as this, a tenth of the preconditioner's least shift."""


def _suits_single(matrix: KernelMatrix, landmarks: Block, ridge_per_row: float) -> bool:
    """Tell whether the ridge keeps the coefficients so small that float32 values will do."""
    shift = ridge_per_row * landmarks.shape[0]
    is_shifted_enough = shift >= LEAST_SHIFT[np.float32] / 3 * matrix.sample_variance
    return is_shifted_enough and matrix.single_rounding(landmarks) <= _MOST_SINGLE_ROUNDING


def _dots(first: Array, second: Array) -> Array:
    """Return the dot product of each pair of columns."""
    return np.einsum("ij,ij->j", first, second)


def _quotients(numerators: Array, denominators: Array) -> Array:
    """Divide, with 0 for a class whose direction has vanished."""
    return np.divide(numerators, denominators, np.zeros(len(numerators)), where=denominators > 0)


class IterativeRegression(Regression):
    """The regression on the kernel's values with the landmarks, with coefficients that sum to 0.

    Parameters
    ----------
    matrix, data
        As for any `Regression`.
    landmarks : Landmarks
    tested : ndarray of shape (m,)
        The ascending positions of the rows whose values every fit should give.
    mean_scatter : float
    ridge : float
        The preconditioner and the precision suit ridges within about ten times of this one.

    Attributes
    ----------
    has_converged : bool
        Whether the last fit ended within `MOST_STEPS`.
    """

    def __init__(
        self,
        matrix: KernelMatrix,
        data: Table,
        landmarks: Landmarks,
        tested: Array,
        mean_scatter: float,
        ridge: float,
    ) -> None:
        self.matrix = matrix
        self.landmarks = landmarks
        self.rank = landmarks.points.shape[0] - 1
        self.has_converged = True
        allows_single = _suits_single(matrix, landmarks.points, ridge / data.total_weight)
        self._products = LandmarkProducts(matrix, landmarks.points, data.n_classes, allows_single)
        self._last_coefficients: Array | None = None
        self._factored: Preconditioner | None = None
        self._take_on(data, tested, mean_scatter, ridge)

    def _take_on(self, data: Table, tested: Array, mean_scatter: float, ridge: float) -> None:
        self.data = data
        self.mean_scatter = mean_scatter
        self._tested = tested
        self._usual_ridge = ridge
        survey = self._products.survey(data)
        self._counts = survey.cells.sum(axis=0)
        self._mean = survey.class_sums.sum(axis=1) / self._counts.sum()
        self._right_side = survey.class_sums - np.outer(self._mean, self._counts)
        # A landmark that is nearest to no row still stands for a fraction of one.
        lightest = survey.cells[survey.cells > 0].min() / 2
        self._cell_weights = survey.cells.sum(axis=1).clip(lightest)
        self._cell_classes = survey.cells / self._cell_weights[:, None]

    def reweighted(self, data: Table) -> "IterativeRegression":
        """Return the regression of the same rows under like weights, which can share its arrays."""
        growth = data.total_weight / self.data.total_weight
        twin = copy.copy(self)
        twin._take_on(data, NO_ROWS, growth * self.mean_scatter, growth * self._usual_ridge)
        return twin

    def start_from(self, fit: IndicatorFit) -> None:
        """Start the next fit from one on the same landmarks."""
        self._last_coefficients = fit.coefficients

    def release(self) -> None:
        """Let go of the factor, and of any values that are kept."""
        self._factored = None
        self._products.release()

    @property
    def _preconditioner(self) -> Preconditioner:
        if self._factored is None:
            self._factored = Preconditioner(
                self.matrix,
                self._products.landmarks,
                self._cell_weights,
                self._usual_ridge,
                np.float32 if self._products.is_single else np.float64,
            )
        return self._factored

    def _normal_matrix_times(self, coefficients: Array, ridge: float) -> Array:
        of_rows = self._products.multiply(self.data, self._mean, coefficients)
        return of_rows + ridge * self._preconditioner.kernel_times(coefficients)

    def _solve(self, ridge: float) -> Array:
        """Run conjugate gradients for all the classes at once."""
        # With nothing better, start from the regression of the cells' classes on the landmarks.
        # That is already the answer if every row is a landmark.
        start = self._last_coefficients
        if start is None:
            start = self._preconditioner.solve(self._cell_classes)
        image = self._normal_matrix_times(start, ridge)
        slopes = _dots(self._right_side, start)
        lengths = _quotients(slopes, _dots(start, image))
        coefficients = lengths * start
        residual = self._right_side - lengths * image
        variances = self._counts * (1 - self._counts / self._counts.sum())
        errors = variances - lengths * slopes

        direction = np.zeros_like(start)
        last_sizes = np.zeros(len(variances))
        self.has_converged = False
        for _ in range(MOST_STEPS):
            preconditioned = self._preconditioner(residual)
            sizes = _dots(residual, preconditioned)
            direction = preconditioned + _quotients(sizes, last_sizes) * direction
            last_sizes = sizes

            image = self._normal_matrix_times(direction, ridge)
            slopes = _dots(residual, direction)
            lengths = _quotients(slopes, _dots(direction, image))
            coefficients += lengths * direction
            residual -= lengths * image

            gains = lengths * slopes
            errors -= gains
            if np.mean(gains / errors.clip(_NEGLIGIBLE_ERROR * variances)) < _NEGLIGIBLE_GAIN:
                self.has_converged = True
                break
        # The values of a row must sum to 0, which steps of unequal length have slightly upset.
        return coefficients - np.outer(coefficients.sum(axis=1), self._counts / self._counts.sum())

    def fit(self, ridge: float) -> IndicatorFit:
        """Solve the regression, from the last solution if there is one."""
        coefficients = self._last_coefficients = self._solve(ridge)
        summary = self._products.summary(self.data, self._mean, coefficients, self._tested)
        moments = summary.moments
        penalty = coefficients.T @ self._preconditioner.kernel_times(coefficients)
        scatter = moments.scatter[0] + ridge * (penalty + penalty.T) / 2
        means = moments.origins + moments.offsets
        values = np.concatenate([means[:0], *summary.tested])
        return IndicatorFit(ridge, coefficients, self._counts, means, scatter, values)

    def projection(self, fit: IndicatorFit, axes: Array) -> Projection:
        """Return the map from rows to their values times `axes`. Its mean is the landmarks'."""
        evaluator = self.matrix.evaluator
        landmarks = self._products.landmarks
        weights = fit.coefficients @ axes
        shares = self._preconditioner.shares
        mean_norm = shares @ self._preconditioner.with_mean - landmarks.evaluator.has_constant
        offset = self._mean @ weights
        return Projection(
            evaluator.kernel, evaluator.centre, landmarks.block, weights, offset, shares, mean_norm
        )

    def squared_errors(self, fit: IndicatorFit) -> Array:
        """Return each row's squared distance from its fitted indicators."""
        return self._products.squared_errors(self.data, self._mean, fit.coefficients, fit.shares)

    def missed_share(self, probe: KernelMatrix) -> float:
        """Return a bound on the share of some rows' variance that the landmarks miss."""
        landmarks = self._products.landmarks
        factor = self._preconditioner
        rows = Operand(landmarks.evaluator, probe.rows.sampled(np.arange(probe.n)))
        backend = probe.backend_for(probe.n * landmarks.size)
        values = to_host(backend.tile(landmarks.to_device(rows.block), rows))
        self.matrix.entries += values.size
        diagonal = to_host(rows.diagonal()) + landmarks.evaluator.has_constant
        lengths = diagonal - 2 * factor.shares @ values + factor.shares @ factor.with_mean
        values = values - factor.with_mean[:, None]
        explained = _dots(values, factor.solve(values))
        total = lengths.sum()
        return float(np.clip(1 - explained.sum() / total, 0, 1)) if total > 0 else 0.0
