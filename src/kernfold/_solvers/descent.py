"""Many small minimisations in lock step, so that one matrix product serves all of them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._arrays import Array

MEMORY = 5
"""The earlier steps that correct each new one."""

_MOST_PROBES = 500
_FLAT = 1e-6
"""A search whose curvature falls to this share of its first has run off to where nothing pulls."""


class Probe(NamedTuple):
    """What is known of each problem at one point."""

    values: Array
    noise: Array
    """The rounding error of the values."""
    gradients: Array
    curvatures: Array
    """The plain step is minus the gradient over this."""
    tolerances: Array
    """A plain step no longer than this ends the search."""

    def only(self, chosen: Array) -> "Probe":
        """Return the probe of some of the problems."""
        return Probe(*(part[chosen] for part in self))


def _directions(at: Probe, steps: Array, changes: Array) -> Array:
    """Return the plain steps, corrected by the two loops of L-BFGS. The history is newest first."""
    overlaps = np.vecdot(steps, changes)
    inverses = np.divide(1, overlaps, out=np.zeros_like(overlaps), where=overlaps > 0)
    direction, amounts = -at.gradients, []
    for j in range(MEMORY):
        amounts.append(inverses[:, j] * np.vecdot(steps[:, j], direction))
        direction = direction - amounts[j][:, None] * changes[:, j]
    direction /= at.curvatures[:, None]
    for j in reversed(range(MEMORY)):
        excess = amounts[j] - inverses[:, j] * np.vecdot(changes[:, j], direction)
        direction += excess[:, None] * steps[:, j]
    return direction


def minimise(probe: Callable[[Array, Array], Probe], starts: Array) -> tuple[Array, Probe, Array]:
    """Descend from each row of `starts`, and never go uphill by more than rounding.

    Parameters
    ----------
    probe : callable
        Takes some points, and the numbers of the problems that they belong to.
    starts : ndarray of shape (m, d)

    Returns
    -------
    points : ndarray of shape (m, d)
        Where each search ended. One that ran off is back at its start.
    probe : Probe
        Of the last points that were reached.
    converged : ndarray of shape (m,)
    """
    m, d = starts.shape
    points, at = starts.copy(), probe(starts, np.arange(m))
    floors, converged = _FLAT * at.curvatures, np.zeros(m, bool)
    steps, changes = np.zeros((2, m, MEMORY, d))
    active, shares = np.arange(m), np.ones(m)
    for _ in range(_MOST_PROBES):
        here = at.only(active)
        plain = np.linalg.norm(here.gradients / here.curvatures[:, None], axis=1)
        lost = ~(here.curvatures > np.maximum(floors[active], 0)) | ~np.isfinite(
            here.values + plain
        )
        points[active[lost]] = starts[active[lost]]
        converged[active] = ~lost & (plain <= here.tolerances)
        going = ~lost & ~converged[active]
        if not len(active := active[going]):
            break
        here = here.only(going)
        moves = _directions(here, steps[active], changes[active]) * shares[active, None]
        there = probe(points[active] + moves, active)
        promised = 1e-4 * np.vecdot(moves, here.gradients)
        better = there.values <= here.values + promised + here.noise
        moved, change = active[better], (there.gradients - here.gradients)[better]
        points[moved] += moves[better]
        for part, new in zip(at, there.only(better), strict=True):
            part[moved] = new
        steps[moved, 1:], changes[moved, 1:] = steps[moved, :-1], changes[moved, :-1]
        steps[moved, 0], changes[moved, 0] = moves[better], change
        # Where the slope did not ease, the history is no guide, and longer steps are in order.
        eased = np.vecdot(moves[better], change) > 0
        steps[moved[~eased]] = 0
        shares[moved] = np.where(eased, 1, 2 * shares[moved])
        shares[active[~better]] /= 4
    return points, at, converged
