"""Block Davidson, started and preconditioned by an approximation of the operator."""

from typing import NamedTuple

import numpy as np

from .._arrays import Array
from .._engines.tall import combine, inner
from .eigen import Eigenpairs, Goal, Operator, random_block
from .subspace import Progress, Subspace


class Approximation(NamedTuple):
    """The matrix F Fᵀ, which has eigenvectors ``F @ axes / sqrt(values)``."""

    factor: Array
    """F, of shape (n, r). float32 is enough: it only steers the search."""
    values: Array
    """Descending, and above zero."""
    axes: Array


def davidson(
    apply: Operator, guess: Approximation, goal: Goal, capacity: int, n_jobs: int | None = 1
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
    while True:
        space.extend(space.orthonormal(block))
        pairs = space.best(goal.count)
        defects = pairs.defects
        excess = progress.excess(pairs, defects)
        if progress.is_over(space, pairs):
            return pairs
        open_ = excess > 1
        block = steps(defects[:, open_] / guess.values[0], pairs.values[open_])
        space.make_room(block.shape[1], width)


def start_width(count: int) -> int:
    """Return how many pairs of the guess start a search for `count`."""
    return -(-(count + 2) // 4) * 4
