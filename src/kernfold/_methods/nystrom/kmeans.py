"""Pivots moved to the means of the rows nearest to them, which cuts the error at the same rank.

See Zhang, Tsang and Kwok, "Improved Nyström low-rank approximation and error analysis", ICML 2008.
"""

import functools

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from ..._arrays import Array, squared_norms
from ..._backends.llvm.packing import Backend, Packed
from ..._backends.two_sided import TwoSided
from ..._engines import rows_of
from ..kernel import bounds
from ..kernel.problem import Problem
from .cholesky import triangular_inverse
from .features import NystromFeatures

ROWS_A_MEAN, _STEPS = 16, 2
"""More of either hardly lowers the error, on flights, photo patches, Fashion-MNIST or a roll."""

FEWEST = 8
"""Means of fewer rows than this give the leading components a larger error than rows do."""

_APART = 1e-4
"""Squared distances below this may be float32's rounding. So smooth a kernel needs few pivots."""

_AXES = 96
"""Wide rows find their nearest pivot along so many axes, which costs a fraction of all."""


def suits(problem: Problem) -> bool:
    """Tell whether a mean of rows is as good a pivot as a row: it must be dense, and near them."""
    return problem.evaluator.traits.stationary and not sparse.issparse(problem.sample)


def spread(problem: Problem, landmarks: Array, rows: Array, rank: int) -> Array | None:
    """Add `rows` to the landmarks up to `rank`, unless too few of them lie apart.

    They are drawn as in k-means++ (Arthur and Vassilvitskii, SODA 2007), but by the fourth power of
    their distance in feature space. As seeds they match those of pivoted Cholesky, at a cost of r²
    and not r³, on flights, photo patches, Fashion-MNIST and a roll.
    """
    table, random = rows_of(rows, problem.rows.n_jobs).unchecked(), np.random.default_rng(rank)
    backend, new, nearest = Backend.of(len(rows) * rank), landmarks, np.full(len(rows), np.inf)
    backend = backend._replace(dtype=np.float32 if problem.evaluator.suits_single else np.float64)
    while (lacking := rank + 1 - len(landmarks)) > 0:
        product = TwoSided(problem.evaluator, new, backend, problem.is_narrow)
        step = min(product.step(rows, problem.request.memory_limit, len(rows)), 2048)
        work = functools.partial(_nearest, product)
        nearest = np.minimum(nearest, table.map(work, step=step, width=None))
        apart, count = np.flatnonzero(nearest > _APART), min(lacking, len(landmarks) // 5 + 16)
        if len(apart) < count:
            return None
        clocks = random.exponential(size=len(apart)) / nearest[apart] ** 2
        drawn = apart[np.argsort(clocks)[: 2 * count]]
        firsts = {row.tobytes(): at for at, row in reversed([*enumerate(rows[drawn])])}
        new = rows[drawn[sorted(firsts.values())[:count]]]
        landmarks = np.vstack([landmarks, new])
    return landmarks


def _nearest(product: TwoSided, block: Array) -> Array:
    return product(block, screened=True).nearest


def settled(
    problem: Problem, landmarks: Array, rows: Array, fewest: int = FEWEST
) -> NystromFeatures | None:
    """Return the pivots after Lloyd's steps on `rows`, unless they are then all but dependent.

    They stay where they are unless the table has the `fewest` rows for each.
    """
    if problem.n < fewest * len(landmarks):
        return _through(problem, landmarks)
    centre, table = problem.evaluator.centre, rows_of(rows, problem.rows.n_jobs).unchecked()
    places, step = landmarks - centre, int(np.clip(2**21 // len(landmarks), 256, 2048))
    size = float(np.abs(places).max()) or 1.0
    axes = _main_axes(places / size)
    for _ in range(_STEPS):
        seen = places / size if axes is None else places @ axes / size
        lifted = np.vstack([seen.T / size, squared_norms(seen) / -2]).astype(np.float32)
        work = functools.partial(_cell_sums, lifted, axes, centre)
        sums, counts = table.reduce(work, _added, step=step)
        # Each pivot counts as a row, so that one with an empty cell stays where it is.
        places = (sums + places) / (counts[:, None] + 1)
    return _through(problem, places + centre)


def _main_axes(places: Array) -> Array | None:
    """Return orthonormal directions of most variance, if they are far fewer than the features."""
    if min(places.shape) <= 2 * _AXES:
        return None
    return np.linalg.qr(places.T @ (places @ places[:_AXES].T))[0].astype(np.float32)


def _added(a: tuple[Array, Array], b: tuple[Array, Array]) -> tuple[Array, Array]:
    return a[0] + b[0], a[1] + b[1]


def _cell_sums(
    lifted: Array, axes: Array | None, centre: Array, block: Array
) -> tuple[Array, Array]:
    """Return the sum and the number of the rows about `centre` that are nearest to each place."""
    rows, count = np.empty(block.shape, np.float32), lifted.shape[1]
    np.subtract(block, centre, out=rows, casting="same_kind")
    seen = np.ones((len(rows), len(lifted)), np.float32)
    seen[:, :-1] = rows if axes is None else rows @ axes
    nearest = np.concatenate([(part @ lifted).argmax(axis=1) for part in np.array_split(seen, 16)])
    members = np.ones(len(rows), np.float32), nearest, np.arange(len(rows) + 1)
    sums = sparse.csc_array(members, shape=(count, len(rows))) @ rows
    return sums, np.bincount(nearest, minlength=count)


def _through(problem: Problem, landmarks: Array) -> NystromFeatures | None:
    """Return the features of an anchor and some pivots, unless those are all but dependent."""
    evaluator = problem.evaluator
    packed = Packed(evaluator, evaluator.prepare(landmarks))
    values = Backend.of(len(landmarks) ** 2).tile(packed, packed)
    firsts, problem.entries = values[0, 1:] - values[0, 0], problem.entries + values.size
    anchored = values[1:, 1:] - values[0, 1:]
    anchored -= firsts[:, None]
    noise = bounds.length_rounding(anchored.diagonal().max(), packed.rows.max_bias)
    lower, failed = lapack.dpotrf(anchored.T, lower=1, overwrite_a=1)
    if failed or not lower.diagonal().min() ** 2 > 1000 * noise:
        return None
    inverse = triangular_inverse(lower)
    mix = np.column_stack([-inverse.sum(axis=1), inverse])
    return NystromFeatures(evaluator.kernel, evaluator.centre, landmarks, mix, inverse @ firsts)
