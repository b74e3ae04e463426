"""The regression for few landmarks, from one eigendecomposition of their features' scatter.

One pass of n r² operations serves every ridge and every class, and is exact however small the
ridge is. It also gives the values of rows left out, in closed form.
"""

import functools
from dataclasses import replace

import numpy as np

from ...._arrays import Array, Block, namespace, to_host
from ...._backends import backend_for
from ...._engines import Rows, rows_of
from ...._engines.mapped import MappedRows
from ...._runtime.threads import lapack_threads
from ....errors import InvalidInputError
from ...kernel_matrix import KernelMatrix, check_finite
from ...nystrom.error_estimate import exact_traces
from ...nystrom.features import NystromFeatures
from ...nystrom.strata import Landmarks
from ...projection import Projection, projected_rows
from ..classes import describe
from ..ledoit_wolf import pooled_intensity
from ..linear import Affine
from ..statistics import moments_of
from .regression import IndicatorFit, Regression, squared_errors_of
from .table import Table

_LEAST_RIDGE = 1e-12
"""A ridge is at least this share of the largest eigenvalue, which keeps four digits of a leverage's
distance from 1."""

_RIDGE_MARGIN = 100
"""A ridge so many times below the least eigenvalue, or above the largest, changes nothing more."""


def feature_rows(features: NystromFeatures, rows: Rows, memory_limit: int) -> Rows:
    """Return the table of the rows' Nyström features."""
    n = rows.shape[0]
    backend = backend_for(n**2 / 2, rows.device)
    return MappedRows(
        features.within(rows, backend, memory_limit),
        functools.partial(features, backend=backend),
        features.rank,
        features.step(backend, n, memory_limit),
    )


def held_features(features: Rows, positions: Array) -> Array:
    """Return some rows of a table of features, on the host."""
    if not len(positions):
        return np.empty((0, features.shape[1]))
    some = features if len(positions) == features.shape[0] else features.subset(positions)
    width = features.shape[1]
    return to_host(some.map(_unchanged, step=some.reading_step, width=width, dtype=np.float64))


def _unchanged(block: Block) -> Block:
    return block


class DirectRegression(Regression):
    """The regression on the eigenvectors of the total scatter of the Nyström features.

    Parameters
    ----------
    matrix, data
        As for any `Regression`.
    features : NystromFeatures
    means : int
        How many of their landmarks are means of several rows.
    tested : ndarray of shape (m,)
        The ascending positions of the rows whose values every fit should give.

    Attributes
    ----------
    tested_features : ndarray of shape (m, r)
        Those rows' features, about the mean.
    """

    def __init__(
        self,
        matrix: KernelMatrix,
        data: Table,
        features: NystromFeatures,
        means: int,
        tested: Array,
    ) -> None:
        if not features.rank:
            raise InvalidInputError(
                "The kernel cannot tell any of these rows apart. Check that the features vary."
            )
        self.landmarks = Landmarks(features.landmarks, min(means, features.rank + 1))
        self.matrix = matrix
        self.data = data
        self.features = features
        self.rank = features.rank

        # Each row's features are worked out once.
        table = feature_rows(features, data.rows, matrix.memory_limit)
        of_tested = held_features(table, tested)
        self._fitted = replace(data, rows=table)
        if len(tested) == matrix.n:
            self._fitted = replace(data, rows=rows_of(of_tested, data.rows.n_jobs))
        elif len(tested):
            self._fitted = self._fitted.with_a_weight()
        matrix.entries += matrix.n * (self.rank + 1)

        self._moments = moments_of(self._fitted, "pooled")
        self._counts = self._moments.counts
        self._within = self._moments.scatter[0]
        check_finite(self._within)
        centroids = self._moments.origins + self._moments.offsets
        self._mean = self._counts @ centroids / self._counts.sum()
        gaps = centroids - self._mean
        total = self._within + gaps.T @ (self._counts[:, None] * gaps)
        with lapack_threads(self.rank, data.rows.n_jobs):
            total = matrix.on_device(total)
            eigenvalues, self._eigenvectors = map(to_host, namespace(total).linalg.eigh(total))
        self._gaps = gaps @ self._eigenvectors
        self.tested_features = of_tested - self._mean
        self._eigenvalues = eigenvalues.clip(0)
        self._least_ridge = _LEAST_RIDGE * self._eigenvalues[-1]
        self.mean_scatter = max(self._within.trace(), self._least_ridge) / self.rank

    def ridge_range(self) -> tuple[float, float]:
        """Return the least and the largest ridge that are worth trying."""
        least = max(self._eigenvalues[0] / _RIDGE_MARGIN, self._least_ridge)
        return least, self._eigenvalues[-1] * _RIDGE_MARGIN

    def ledoit_wolf(self) -> float:
        """Return Ledoit and Wolf's shrinkage for the features."""
        return pooled_intensity(describe(self._moments), "identity", self._fitted)

    @functools.cached_property
    def turned_features(self) -> Array:
        """The `tested_features` along the eigenvectors."""
        with lapack_threads(self.rank, self.data.rows.n_jobs):
            return self.tested_features @ self._eigenvectors

    def gains(self, ridge: float) -> Array:
        """Return the eigenvalues of the inverse of the scatter plus the ridge."""
        return 1 / (self._eigenvalues + max(ridge, self._least_ridge))

    def _turned_coefficients(self, ridge: float) -> Array:
        return self.gains(ridge)[:, None] * self._gaps.T * self._counts

    def coefficients(self, ridge: float) -> Array:
        """Return the regression's (r, C) coefficients of the features."""
        return self._eigenvectors @ self._turned_coefficients(ridge)

    def whitened(self, ridge: float) -> tuple[Affine, Array]:
        """Return the map that whitens features under a ridge, and the coefficients after it."""
        roots = np.sqrt(self.gains(ridge))
        whiten = Affine(self._mean, self._eigenvectors * roots, np.zeros(self.rank))
        return whiten, self._turned_coefficients(ridge) / roots[:, None]

    def fit(self, ridge: float) -> IndicatorFit:
        """Solve the regression, in r² C operations."""
        ridge = max(ridge, self._least_ridge)
        turned = self._turned_coefficients(ridge)
        coefficients = self._eigenvectors @ turned
        scatter = coefficients.T @ (self._within @ coefficients) + ridge * (turned.T @ turned)
        means = self._gaps @ turned
        values = self.tested_features @ coefficients
        return IndicatorFit(ridge, coefficients, self._counts, means, scatter, values)

    def projection(self, fit: IndicatorFit, axes: Array) -> Projection:
        """Return the map from rows to their values times `axes`."""
        return self.features.projection(fit.coefficients @ axes, self._mean)

    def squared_errors(self, fit: IndicatorFit) -> Array:
        """Return each row's squared distance from its fitted indicators."""
        projection = self.projection(fit, np.eye(len(fit.counts)))
        values = projected_rows(projection, self.data.rows, self.matrix.memory_limit, np.float64)
        work = functools.partial(squared_errors_of, fit.shares)
        self.matrix.entries += self.matrix.n * (self.rank + 1)
        step = values.reading_step
        return to_host(values.map(work, self.data.labels, step=step, width=None, dtype=np.float64))

    def missed_share(self, probe: KernelMatrix) -> float:
        """Return the share of some rows' variance in feature space that the landmarks miss."""
        traces = exact_traces(probe, self.features)
        return traces.residual / traces.total if traces.total > 0 else 0.0
