"""Small tables that are drawn from the one that a search works on."""

import numpy as np

from ...._arrays import Array
from ...._engines import rows_of
from ...kernel_matrix import KernelMatrix
from ...sampling import members_of, sampled_positions, stratified_positions
from .table import Table

SAMPLE_ROWS = 400
"""Every width of the kernel can be tried on so many rows within half a second."""

_FEWEST_OF_A_CLASS = 10
"""A sample has so many rows of each class that it takes, if the table has."""

_MOST_CLASSES = 40
"""It takes at most so many classes, the largest."""

_PROBE_ROWS = 256
"""So many rows measure the share of the variance that landmarks miss within about a tenth."""

_PAIRED_ROWS = 64
"""The rows of a class are paired within batches of so many, whose matrix takes little room."""

_LEAST_WITHIN = 1e-12
"""The variance within the classes counts as at least this share of the whole."""


def sample_positions(data: Table) -> Array:
    """Return the positions of up to `SAMPLE_ROWS` rows that have a weight."""
    largest = np.argsort(-data.sizes, kind="stable")[:_MOST_CLASSES]
    offered = np.flatnonzero(np.isin(data.labels, largest) & (data.weights > 0))
    _, strata = np.unique(data.labels[offered], return_inverse=True)
    return offered[stratified_positions(strata, SAMPLE_ROWS, _FEWEST_OF_A_CLASS)]


def probe_of(matrix: KernelMatrix, data: Table) -> KernelMatrix:
    """Return the matrix of a few of the rows in `data`, under the same kernel."""
    size = min(_PROBE_ROWS, max(int(np.sqrt(matrix.memory_limit)) // 16, 16))
    positions = sampled_positions(data.rows.shape[0], data.weights, size, seed=1)
    rows = rows_of(data.rows.sampled(positions), data.rows.n_jobs)
    return KernelMatrix(rows, data.weights[positions], matrix.evaluator.kernel, matrix.memory_limit)


def within_class_variance(matrix: KernelMatrix, data: Table) -> float:
    """Estimate the mean squared distance of a row's image from the mean image of its class.

    That is half of the mean squared distance between two rows of a class.
    """
    sample, _ = data.fetched(sample_positions(data))
    variances = []
    weights = []
    for members in members_of(sample.labels):
        for batch in np.array_split(members, -(-len(members) // _PAIRED_ROWS)):
            if len(batch) < 2:
                continue
            rows = matrix.operand(sample.rows.take(batch))
            values = matrix.backend.tile(rows, rows)
            of_pairs = np.outer(sample.weights[batch], sample.weights[batch])
            np.fill_diagonal(of_pairs, 0)
            variances.append(np.average(values.diagonal()[:, None] - values, weights=of_pairs))
            weights.append(sample.weights[batch].sum())
    variance = float(np.average(variances, weights=weights)) if variances else 0.0
    return max(variance, _LEAST_WITHIN * matrix.sample_variance)
