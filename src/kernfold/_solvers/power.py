"""Power iteration with deflation, one eigenpair at a time."""

from dataclasses import replace

import numpy as np

from .._arrays import Array
from .dense import leading
from .eigen import Eigenpairs, Goal, Operator, random_block

_LOOSEST = 1e-8
"""A start holds about 1 / √n of each eigenvector, and a looser search could end before a larger
eigenvalue has grown out of that."""


def power(apply: Operator, n: int, goal: Goal) -> Eigenpairs:
    """Return the largest eigenpairs of a symmetric operator, which may be indefinite.

    Parameters
    ----------
    apply : callable
        Maps an (n, 1) block V to A V.
    n : int
        The size of A.
    goal : Goal
        Its `max_products` is for each pair.
    """
    asked, goal = goal, replace(goal, tol=min(goal.tol, _LOOSEST))
    vectors, images = np.empty((n, goal.count), order="F"), np.empty((n, goal.count), order="F")
    values, shift, products = np.zeros(goal.count), 0.0, 0
    for j, start in enumerate(random_block(n, goal.count).T):
        found = vectors[:, :j]
        vector, previous = _unit(_without(found, start), found), None
        for _ in range(goal.max_products):
            image = apply(vector[:, None])[:, 0]
            vectors[:, j], images[:, j], values[j] = vector, image, vector @ image
            products += 1
            deflated = _without(found, image)
            residual = np.linalg.norm(deflated - values[j] * vector)
            # Each pair's error leaks into the others when they are put in order at the end.
            if residual <= goal.allowed(values[: j + 1])[j] / np.sqrt(goal.count):
                break
            # Unshifted, a negative eigenvalue of large magnitude would win.
            shift = max(shift, -_lowest_seen(vector, deflated, previous))
            previous = vector, deflated
            vector = _unit(deflated + shift * vector, found)
    values, mix = leading((vectors.T @ images + images.T @ vectors) / 2, None)
    unseen = float(asked.allowed(values)[-1]) / 2 * (asked.tol > goal.tol)
    return Eigenpairs(values, vectors @ mix, images @ mix, products, ceiling=values[-1] + unseen)


def _without(found: Array, vector: Array) -> Array:
    return vector - found @ (found.T @ vector)


def _unit(vector: Array, found: Array) -> Array:
    vector = _without(found, vector / np.linalg.norm(vector))
    return vector / np.linalg.norm(vector)


def _lowest_seen(vector: Array, image: Array, previous: tuple[Array, Array] | None) -> float:
    """Return a Rayleigh quotient that falls towards the lowest eigenvalue while that one gains."""
    lowest = float(vector @ image)
    if previous is not None:
        overlap = previous[0] @ vector
        step, step_image = previous[0] - overlap * vector, previous[1] - overlap * image
        if step @ step > 1e-20:
            lowest = min(lowest, float(step @ step_image / (step @ step)))
    return lowest
