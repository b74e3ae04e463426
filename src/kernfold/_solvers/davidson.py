"""Block Davidson, started and preconditioned by an approximation of the operator.

See Morgan and Scott, "Generalizations of Davidson's method for computing eigenvalues of sparse
symmetric matrices", SIAM J. Sci. Stat. Comput. 7 (1986).
"""

import math
from typing import NamedTuple

import numpy as np

from .._arrays import Array
from .eigen import Eigenpairs, Goal, LowPrecision, Operator, norms, random_block
from .guard import Guard
from .subspace import Progress, Subspace
from .vectors import combine, inner

_GUARDS = {False: 2, True: 4}
"""One guard vector would have to gain four digits. Two gain two each, in fewer products, and four
keep up with a search that stops early."""

_FORESEEN = 0.7
"""A pair that overlaps the start by less than this was found by chance, and may have twins."""


def start_width(count: int) -> int:
    """Return how many pairs of the preconditioner start a search for `count`."""
    return -(-(count + 2) // 4) * 4


class Preconditioner(NamedTuple):
    """The matrix F Fᵀ, which has eigenvectors ``F @ axes / sqrt(values)``."""

    factor: Array
    """F, of shape (n, r). float32 is enough: it only steers the search."""
    values: Array
    """Descending, and above zero."""
    axes: Array
    error: float = math.inf
    """A bound on the norm of what it lacks of the operator."""

    def leading(self, width: int, n_jobs: int | None) -> Array:
        """Return the first eigenvectors."""
        mix = self.axes[:, :width] / np.sqrt(self.values[:width])
        return combine(self.factor, mix.astype(self.factor.dtype), n_jobs).astype(np.float64)

    def steps(self, residuals: Array, shifts: Array, width: int, n_jobs: int | None) -> Array:
        """Return θ (θ − F Fᵀ)⁻¹ r for each residual and shift, without the first `width` pairs."""
        factor, tail, axes = self.factor, self.values[width:, None], self.axes[:, width:]
        along = axes.T @ inner(factor, residuals.astype(factor.dtype), n_jobs)
        mix = axes @ (along / np.maximum(shifts - tail, 0.02 * tail))
        return residuals + combine(factor, mix.astype(factor.dtype), n_jobs)


def davidson(
    apply: Operator,
    known: Preconditioner,
    goal: Goal,
    capacity: int,
    n_jobs: int | None = 1,
    low: LowPrecision | None = None,
    width: int = 0,
) -> Eigenpairs:
    """Return the largest eigenpairs of a symmetric operator, of which an approximation is `known`.

    Its leading pairs start the search, and the others turn each residual into a step, so that a
    product gains about the factor by which it is off. What it lacks altogether, a `Guard` finds.

    Parameters
    ----------
    apply : callable
        Maps an (n, b) block V to A V.
    known : Preconditioner
        With more pairs than `start_width(goal.count)`.
    goal : Goal
    capacity : int
        The most vectors to hold, at least three times that width.
    n_jobs : int or None
        Threads for the algebra on the basis.
    low : LowPrecision, optional
        Used as far as it can go. The search then restarts with one exact product, after which the
        steps are so short that the error of low precision on them no longer matters.
    width : int, optional
        How many pairs start the search, if more than `start_width(goal.count)` should.
    """
    n, count, width = len(known.factor), goal.count, max(width, start_width(goal.count))
    space, progress = Subspace(apply, n, capacity, n_jobs), Progress(goal)
    block, randoms = known.leading(width, n_jobs), random_block(n, _GUARDS[goal.early])
    start, guard, last = (
        (known.values[:count], block),
        Guard(randoms, goal),
        known.values[count - 1],
    )
    if (ceiling := known.values[count] + known.error) < last:  # by Weyl's inequality
        guard.ceiling = ceiling
    else:
        block = np.hstack([block, known.steps(randoms, last, width, n_jobs)])
    cheap, before = low, np.inf
    while True:
        space.extend(space.orthonormal(block), cheap)
        pairs = space.best(count)
        while count < goal.count + 2 and pairs.values[goal.count - 1] - space.runner_up < goal.band:
            count, guard.ceiling = count + 1, math.inf
            pairs = space.best(count)
        residuals, last = pairs.residuals, pairs.values[-1]
        open_ = progress.excess(pairs, residuals) > 1
        if not guard.is_clear:
            guarding = guard.check(space, pairs)
            if guard.is_clear and _is_news(pairs, *start, goal, n_jobs):
                # b vectors find no more than b copies of an eigenvalue, so draw others.
                more = min(2 * guarding.shape[1], max(count, randoms.shape[1]))
                start, guarding = pairs[:2], random_block(n, more, space.products)
                guard = Guard(guarding, goal)
        settled = progress.is_settled(pairs)
        if (settled and guard.is_clear) or space.products >= goal.max_products or space.size == n:
            return pairs._replace(ceiling=guard.ceiling)
        if low is not None and not settled:
            allowed, worst = goal.allowed(pairs.values), float(norms(residuals).max())
            # A step is about as long as the residual over the eigenvalue.
            short = float((allowed * pairs.values).min()) / (4 * low.error)
            inexact, expected = (pairs.product_error > allowed / 2).any(), worst**2 / before
            cheap, before = low if inexact or worst <= short else None, worst
            if inexact and guard.is_clear and (0 < 4 * expected <= short or worst <= low.error):
                block, cheap, space.size = space.best(width).vectors, None, 0
                block[:, :count] += (
                    known.steps(residuals, pairs.values, width, n_jobs) / pairs.values
                )
                if guard.ceiling > last - low.error:  # a tie that low precision cannot settle
                    guard, low = Guard(randoms, goal), None
                continue
            open_ &= not (inexact and worst <= low.error)
        block, shifts = residuals[:, open_] / known.values[0], pairs.values[open_]
        if not guard.is_clear:
            block = np.hstack([block, guarding])
            shifts = np.r_[shifts, np.full(guarding.shape[1], last)]
        block = known.steps(block, shifts, width, n_jobs)
        if space.is_full(block.shape[1]):
            guard.carry_over(space, pairs)
            space.make_room(block.shape[1], width)


def _is_news(
    pairs: Eigenpairs, values: Array, vectors: Array, goal: Goal, n_jobs: int | None
) -> bool:
    """Tell whether the pairs hold a direction, with a larger value, that earlier ones did not."""
    overlaps = np.linalg.svd(
        inner(vectors, pairs.vectors[:, : goal.count], n_jobs), compute_uv=False
    )
    gains = pairs.values[: goal.count] - values[: goal.count]
    return overlaps[-1] < _FORESEEN and bool((gains > goal.allowed(values[: goal.count])).any())
