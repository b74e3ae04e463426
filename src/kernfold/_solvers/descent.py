"""Many small minimisations by L-BFGS, in lock step, so that one matrix product serves them all.

See Nocedal and Wright, "Numerical Optimization", 2nd edition (2006), chapters 3 and 7.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._arrays import Array

MEMORY = 5
"""The number of earlier steps that correct each new one."""

_MOST_EVALUATIONS = 500
"""A search that has not converged after so many trial points is given up."""

_FLAT = 1e-6
"""A search has diverged onto a plateau once its curvature is this share of that at its start."""

_SUFFICIENT_DECREASE = 1e-4
"""Armijo's constant: a step must gain this share of the decrease that the gradient predicts."""

_GROWTH = 2
"""The factor by which the step length grows after a step along which the function is concave."""

_SHRINKAGE = 4
"""The factor by which the step length shrinks after a step that is rejected."""


class Evaluation(NamedTuple):
    """What is known of each problem's function at one point."""

    values: Array
    noise: Array
    """The rounding error of the values."""
    gradients: Array
    curvatures: Array
    """The Hessian is taken to be this times the identity, before L-BFGS corrects it."""
    tolerances: Array
    """A search ends once the length of its gradient, over the curvature, is at most this."""

    def only(self, chosen: Array) -> "Evaluation":
        """Return the evaluation of some of the problems."""
        return Evaluation(*(part[chosen] for part in self))

    def update(self, chosen: Array, new: "Evaluation") -> None:
        """Overwrite the evaluation of some of the problems."""
        for part, new_part in zip(self, new, strict=True):
            part[chosen] = new_part


class _History:
    """Each problem's latest steps s, and the changes y of its gradient over them, newest first.

    A pair whose step is 0 has no effect.
    """

    def __init__(self, m: int, d: int) -> None:
        self._steps = np.zeros((m, MEMORY, d))
        self._changes = np.zeros((m, MEMORY, d))

    def add(self, problems: Array, steps: Array, changes: Array) -> None:
        """Record a step of some problems, and drop their oldest."""
        for history, newest in ((self._steps, steps), (self._changes, changes)):
            history[problems, 1:] = history[problems, :-1]
            history[problems, 0] = newest

    def forget(self, problems: Array) -> None:
        """Drop all the steps of some problems."""
        self._steps[problems] = 0

    def directions(self, problems: Array, at: Evaluation) -> Array:
        """Return the directions of descent, by the two-loop recursion of L-BFGS."""
        s = self._steps[problems]
        y = self._changes[problems]
        overlaps = np.vecdot(s, y)
        rho = np.divide(1, overlaps, out=np.zeros_like(overlaps), where=overlaps > 0)
        direction = -at.gradients
        alphas = []
        for j in range(MEMORY):
            alpha = rho[:, j] * np.vecdot(s[:, j], direction)
            direction = direction - alpha[:, None] * y[:, j]
            alphas.append(alpha)
        direction /= at.curvatures[:, None]
        for j in reversed(range(MEMORY)):
            beta = rho[:, j] * np.vecdot(y[:, j], direction)
            direction += (alphas[j] - beta)[:, None] * s[:, j]
        return direction


def _outcomes(at: Evaluation, least_curvatures: Array) -> tuple[Array, Array]:
    """Tell which searches have diverged, and which have converged."""
    distances = np.linalg.norm(at.gradients / at.curvatures[:, None], axis=1)
    is_curved = at.curvatures > least_curvatures
    is_finite = np.isfinite(at.values + distances)
    diverged = ~(is_curved & is_finite)
    converged = ~diverged & (distances <= at.tolerances)
    return diverged, converged


def minimise(
    evaluate: Callable[[Array, Array], Evaluation], starts: Array
) -> tuple[Array, Evaluation, Array]:
    """Descend from each row of `starts`, and never go uphill by more than rounding.

    Each round tries one step for every search that is still active. The line search is thus spread
    over the rounds: a rejected step is tried again, shorter, in the next one.

    Parameters
    ----------
    evaluate : callable
        Takes some points, and the numbers of the problems that they belong to.
    starts : ndarray of shape (m, d)

    Returns
    -------
    points : ndarray of shape (m, d)
        Where each search ended. One that diverged is back at its start.
    evaluation : Evaluation
        At the last points that were reached.
    converged : ndarray of shape (m,)
    """
    m, d = starts.shape
    points = starts.copy()
    active = np.arange(m)
    current = evaluate(starts, np.arange(m))
    least_curvatures = np.maximum(_FLAT * current.curvatures, 0)
    converged = np.zeros(m, bool)
    history = _History(m, d)
    step_lengths = np.ones(m)
    for _ in range(_MOST_EVALUATIONS):
        # Retire the searches that have ended.
        here = current.only(active)
        diverged, arrived = _outcomes(here, least_curvatures[active])
        points[active[diverged]] = starts[active[diverged]]
        converged[active] = arrived
        goes_on = ~(diverged | arrived)
        active = active[goes_on]
        if not len(active):
            break
        here = here.only(goes_on)

        # Try a step, and accept it by Armijo's rule.
        steps = history.directions(active, here) * step_lengths[active, None]
        there = evaluate(points[active] + steps, active)
        required_change = _SUFFICIENT_DECREASE * np.vecdot(steps, here.gradients)
        accepted = there.values <= here.values + required_change + here.noise
        step_lengths[active[~accepted]] /= _SHRINKAGE

        moved = active[accepted]
        steps = steps[accepted]
        changes = (there.gradients - here.gradients)[accepted]
        points[moved] += steps
        current.update(moved, there.only(accepted))
        history.add(moved, steps, changes)

        # L-BFGS needs sᵀy > 0. Where that fails, it starts afresh with a longer step.
        is_convex = np.vecdot(steps, changes) > 0
        history.forget(moved[~is_convex])
        step_lengths[moved] = np.where(is_convex, 1, _GROWTH * step_lengths[moved])
    return points, current, converged
