"""Landmarks at the means of the rows nearest to them, which cuts the error at the same rank.

See Zhang, Tsang and Kwok, "Improved Nyström low-rank approximation and error analysis", ICML 2008.
"""

import functools

import numpy as np
from scipy import sparse

from ..._arrays import (
    Array,
    Block,
    floats,
    picked,
    row_weights,
    shifted,
    squared_norms,
    to_device,
    to_host,
)
from ..._backends.base import Backend
from ..._backends.operands import Operand
from ..._moments.by_class import class_sums
from ..kernel_matrix import KernelMatrix
from .covariance import nearest_landmarks, normal_pass

ROWS_PER_MEAN = 16
"""More rows hardly lower the error, on flights, photo patches, Fashion-MNIST or a Swiss roll."""

_LLOYD_STEPS = 2
"""Nor do more steps."""

_LEAST_DISTANCE = 1e-4
"""Squared distances below this may be float32's rounding. Such a smooth kernel needs few
landmarks anyway."""

_AXES = 96
"""Wide rows find their nearest landmark along so many axes, which costs a fraction of all."""

_MOST_BLOCK_ROWS = 2048
"""The samples here are short, and blocks of up to so many rows give each thread a few."""

_CHECKED_ROWS = 256
"""So many rows tell whether a kernel is too narrow for means."""


def suits(matrix: KernelMatrix) -> bool:
    """Tell whether means of rows make good landmarks.

    The rows must be dense. The kernel must be stationary, so that a mean is like the rows near it.
    """
    return matrix.evaluator.traits.stationary and not sparse.issparse(matrix.sample)


def seeded(matrix: KernelMatrix, landmarks: Array, rows: Block, count: int) -> Array | None:
    """Add some of `rows` to the landmarks until they number `count`, unless too few lie apart.

    They are drawn as in k-means++ (Arthur and Vassilvitskii, SODA 2007), in batches, and by the
    fourth power of their distance in feature space. As seeds they match those of pivoted Cholesky,
    at a cost of r² and not r³, on flights, photo patches, Fashion-MNIST and a Swiss roll.
    """
    random = np.random.default_rng(count - 1)
    backend = matrix.backend_for(len(rows) * (count - 1)).in_single(matrix.operand(rows))
    distances = np.full(len(rows), np.inf)
    newest = landmarks
    while len(landmarks) < count:
        distances = np.minimum(distances, _squared_distances(matrix, backend, rows, newest))
        candidates = np.flatnonzero(distances > _LEAST_DISTANCE)
        batch = min(count - len(landmarks), len(landmarks) // 5 + 16)
        if len(candidates) < batch:
            return None
        # The earliest of these exponential clocks are a weighted draw without replacement.
        clocks = random.exponential(size=len(candidates)) / distances[candidates] ** 2
        drawn = to_host(picked(rows, candidates[np.argsort(clocks)[: 2 * batch]]))
        newest = _distinct(drawn)[:batch]
        landmarks = np.vstack([landmarks, newest])
    return landmarks


def _distinct(rows: Array) -> Array:
    """Return the first copy of each row, in their order."""
    firsts: dict[bytes, int] = {}
    for position, row in enumerate(rows):
        firsts.setdefault(row.tobytes(), position)
    return rows[list(firsts.values())]


def _squared_distances(
    matrix: KernelMatrix, backend: Backend, rows: Block, landmarks: Array
) -> Array:
    """Return each row's squared distance in feature space from the nearest of the landmarks."""
    operand = Operand(matrix.evaluator_for_sums, landmarks)
    table, step = normal_pass(matrix, backend, operand, matrix.table_of(rows), vectors=0)
    work = functools.partial(_block_distances, backend, operand)
    return to_host(table.map(work, step=min(step, _MOST_BLOCK_ROWS), width=None))


def _block_distances(backend: Backend, landmarks: Operand, block: Block) -> Block:
    return nearest_landmarks(backend, landmarks, block).squared_distances


def lloyd(
    matrix: KernelMatrix, landmarks: Array, rows: Block, weights: Array | None = None
) -> Array:
    """Return the landmarks after a few of Lloyd's steps on `rows`, in the space of the features.

    Any `weights` of the rows should be about 1 or more.
    """
    centre = matrix.evaluator.centre
    step = int(np.clip(2**21 // len(landmarks), 256, _MOST_BLOCK_ROWS))
    table = matrix.table_of(rows)
    cell_sums = _cell_sums
    if table.device is not None:
        table = table.within(matrix.memory_limit, 8 * step * (len(landmarks) + 6 * matrix.width))
        cell_sums = _cell_sums_on_device
    means = landmarks - centre
    scale = float(np.abs(means).max()) or 1.0  # It keeps the squares within float32's range.
    axes = _main_axes(means / scale)
    for _ in range(_LLOYD_STEPS):
        # The nearest mean m has the largest x·m − ‖m‖² / 2, which is a product with [x, 1].
        projected = means / scale if axes is None else means @ axes / scale
        lifted = np.vstack([projected.T / scale, squared_norms(projected) / -2]).astype(np.float32)
        work = functools.partial(cell_sums, lifted, axes, centre)
        sums, counts = table.reduce(work, _added, weights, step=step)
        # Each mean counts as a row, so that one with an empty cell stays where it is.
        means = (sums + means) / (counts[:, None] + 1)
    return means + centre


def are_better_than_rows(matrix: KernelMatrix, means: Array, rows: Block) -> bool:
    """Tell whether means of `rows` capture more variance than as many rows would.

    A landmark that is a row captures at least that row's variance, which is 1. Under a very narrow
    kernel, a mean may be near no row at all, and then captures nothing.
    """
    if not matrix.is_narrow:
        return True
    few = rows[:_CHECKED_ROWS]
    backend = matrix.backend_for(len(few) * len(means))
    values_with_nearest = 1 - _squared_distances(matrix, backend, few, means) / 2
    return bool(matrix.n * np.mean(values_with_nearest**2) > len(means))


def _main_axes(points: Array) -> Array | None:
    """Return orthonormal directions of most variance, if they are far fewer than the features."""
    if min(points.shape) <= 2 * _AXES:
        return None
    after_a_power_step = points.T @ (points @ points[:_AXES].T)
    return np.linalg.qr(after_a_power_step)[0].astype(np.float32)


def _added(a: tuple[Array, Array], b: tuple[Array, Array]) -> tuple[Array, Array]:
    return a[0] + b[0], a[1] + b[1]


def _cell_sums(
    lifted: Array, axes: Array | None, centre: Array, block: Array, weights: Array | None
) -> tuple[Array, Array]:
    """Return the sum about `centre`, and the weight, of the rows that are nearest to each mean."""
    m = len(block)
    n_means = lifted.shape[1]
    rows = np.empty(block.shape, np.float32)
    np.subtract(block, centre, out=rows, casting="same_kind")
    projected = np.ones((m, len(lifted)), np.float32)
    projected[:, :-1] = rows if axes is None else rows @ axes
    # In pieces, the products are still in cache when their largest entries are looked for.
    pieces = np.array_split(projected, 16)
    cells = np.concatenate([(piece @ lifted).argmax(axis=1) for piece in pieces])
    entries = np.ones(m, np.float32) if weights is None else weights.astype(np.float32)
    indicators = sparse.csc_array((entries, cells, np.arange(m + 1)), (n_means, m))
    return indicators @ rows, np.bincount(cells, entries, n_means)


def _cell_sums_on_device(
    lifted: Array, axes: Array | None, centre: Array, block: Block, weights: Block | None
) -> tuple[Block, Block]:
    """Do as `_cell_sums` does, in float64, so that no setting of PyTorch's changes the result."""
    rows = shifted(block, centre)
    projected = rows if axes is None else rows @ floats(to_device(axes, like=rows))
    slopes, intercepts = floats(to_device(lifted, like=rows)).split([len(lifted) - 1, 1])
    cells = intercepts.addmm(projected, slopes).argmax(1)
    weights = row_weights(rows, weights)
    counts = class_sums(weights[:, None], cells, None, lifted.shape[1])[:, 0]
    return class_sums(rows, cells, weights, lifted.shape[1]), counts
