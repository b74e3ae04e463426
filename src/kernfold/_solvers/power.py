"""Power iteration with deflation, one eigenpair at a time."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._arrays import Block, namespace
from .dense import leading
from .eigen import Eigenpairs, Goal, Operator
from .vectors import Vectors

_LOOSEST = 1e-8
"""A start holds about 1 / √n of each eigenvector, and a looser search could end before a larger
eigenvalue has grown out of that."""


class _Iterate(NamedTuple):
    """A unit vector, and its image less the parts along the vectors that were found before."""

    vector: Block
    image: Block


def power(apply: Operator, n: int, goal: Goal, vectors: Vectors) -> Eigenpairs:
    """Return the largest eigenpairs of a symmetric operator, which may be indefinite.

    Parameters
    ----------
    apply : callable
        Maps an (n, 1) block V to A V.
    n : int
        The size of A.
    goal : Goal
        Its `max_products` is for each pair.
    vectors : Vectors
    """
    strict = replace(goal, tol=min(goal.tol, _LOOSEST))
    basis = vectors.empty(n, goal.count)
    images = vectors.empty(n, goal.count)
    values = np.zeros(goal.count)
    shift = 0.0
    products = 0
    for j, start in enumerate(vectors.random(n, goal.count).T):
        found = basis[:, :j]
        vector = _unit(_without(found, start), found)
        previous = None
        for _ in range(goal.max_products):
            image = apply(vector[:, None])[:, 0]
            products += 1
            basis[:, j] = vector
            images[:, j] = image
            values[j] = float(vector @ image)
            current = _Iterate(vector, _without(found, image))
            residual = _length(current.image - float(values[j]) * vector)
            # Each pair's error leaks into the others when they are put in order at the end.
            if residual <= strict.allowed(values[: j + 1])[j] / np.sqrt(goal.count):
                break
            # Unshifted, a negative eigenvalue of large magnitude would win.
            shift = max(shift, -_lowest_quotient(current, previous))
            previous = current
            vector = _unit(current.image + shift * vector, found)

    projected = vectors.inner(basis, images)
    values, mix = leading((projected + projected.T) / 2, None)
    ceiling = values[-1]
    if goal.tol > strict.tol:
        ceiling += float(goal.allowed(values)[-1]) / 2
    return Eigenpairs(
        values, vectors.combine(basis, mix), vectors.combine(images, mix), products, ceiling=ceiling
    )


def _length(vector: Block) -> float:
    return float(namespace(vector).linalg.norm(vector))


def _without(found: Block, vector: Block) -> Block:
    return vector - found @ (found.T @ vector)


def _unit(vector: Block, found: Block) -> Block:
    vector = _without(found, vector / _length(vector))
    return vector / _length(vector)


def _lowest_quotient(current: _Iterate, previous: _Iterate | None) -> float:
    """Return a Rayleigh quotient that falls towards the lowest eigenvalue while that one gains."""
    lowest = float(current.vector @ current.image)
    if previous is None:
        return lowest
    overlap = previous.vector @ current.vector
    step = previous.vector - overlap * current.vector
    step_image = previous.image - overlap * current.image
    squared_length = float(step @ step)
    if squared_length > 1e-20:
        return min(lowest, float(step @ step_image) / squared_length)
    return lowest
