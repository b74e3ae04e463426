"""Block Davidson, started and preconditioned by an approximation of the operator."""

from typing import NamedTuple

import numpy as np

from .._arrays import Array
from .._engines.tall import combine, inner
from .eigen import Eigenpairs, Goal, Operator, Rough, norms, random_block
from .subspace import Progress, Subspace


class Approximation(NamedTuple):
    """The matrix F Fᵀ, which has eigenvectors ``F @ axes / sqrt(values)``."""

    factor: Array
    """F, of shape (n, r). float32 is enough: it only steers the search."""
    values: Array
    """Descending, and above zero."""
    axes: Array


def davidson(
    apply: Operator,
    guess: Approximation,
    goal: Goal,
    capacity: int,
    n_jobs: int | None = 1,
    rough: Rough | None = None,
) -> Eigenpairs:
    """Return the largest eigenpairs of a symmetric operator that `guess` approximates from below.

    The leading pairs of the guess start the search. The others turn each residual r into the step
    (θ - F Fᵀ)⁻¹ r, so that a product gains about the factor by which the guess is off.

    Parameters
    ----------
    apply : callable
        Maps an (n, b) block V to A V.
    guess : Approximation
        With more pairs than `start_width(goal.count)`.
    goal : Goal
    capacity : int
        The most vectors to hold, at least three times that width.
    n_jobs : int or None
        Threads for the algebra on the basis.
    rough : Rough, optional
        Used as far as it can go. The search then restarts with one exact product, after which the
        steps are so short that the rough operator's error on them no longer matters.
    """
    factor, n, width = guess.factor, len(guess.factor), start_width(goal.count)
    tail, tail_axes = guess.values[width:, None], guess.axes[:, width:]

    def expand(mix: Array) -> Array:
        return combine(factor, mix.astype(factor.dtype), n_jobs)

    def steps(residuals: Array, values: Array) -> Array:
        along = tail_axes.T @ inner(factor, residuals.astype(factor.dtype), n_jobs)
        return residuals + expand(tail_axes @ (along / np.maximum(values - tail, 0.02 * tail)))

    space, progress = Subspace(apply, n, capacity, n_jobs), Progress(goal)
    # The noise gives the search a hold on any direction that the guess lacks altogether.
    block = expand(guess.axes[:, :width] / np.sqrt(guess.values[:width]))
    block = block + 1e-4 * random_block(n, width)
    cheap, before = rough, np.inf
    while True:
        space.extend(space.orthonormal(block), cheap)
        pairs = space.best(goal.count)
        defects = pairs.defects
        excess = progress.excess(pairs, defects)
        if progress.is_over(space, pairs):
            return pairs
        if rough is not None:
            allowed, worst = goal.allowed(pairs.values), float(norms(defects).max())
            # A step is about as long as the residual over the eigenvalue.
            short = float((allowed * pairs.values).min()) / (4 * rough.error)
            blurred, expected, before = (pairs.blur > allowed / 2).any(), worst**2 / before, worst
            cheap = rough if blurred or worst <= short else None
            if blurred and (0 < 4 * expected <= short or worst <= rough.error):
                block, cheap = space.best(width).vectors, None
                block[:, : goal.count] += steps(defects, pairs.values) / pairs.values
                space.size = 0
                continue
        open_ = excess > 1
        block = steps(defects[:, open_] / guess.values[0], pairs.values[open_])
        space.make_room(block.shape[1], width)


def start_width(count: int) -> int:
    """Return how many pairs of the guess start a search for `count`."""
    return -(-(count + 2) // 4) * 4
