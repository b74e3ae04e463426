"""Block Lanczos with full reorthogonalisation and thick restarts."""

from .._arrays import Array
from .eigen import Eigenpairs, Goal, Operator
from .subspace import Progress, Subspace


def lanczos(
    apply: Operator, start: Array, goal: Goal, capacity: int, n_jobs: int | None = 1
) -> Eigenpairs:
    """Return the largest eigenpairs of a symmetric operator, which may be indefinite.

    Parameters
    ----------
    apply : callable
        Maps an (n, b) block V to A V.
    start : ndarray of shape (n, b)
        With b at least `goal.count`, so that no copy of a repeated eigenvalue is missed.
    goal : Goal
    capacity : int
        The most vectors to hold, at least 3 b.
    n_jobs : int or None
        Threads for the algebra on the basis.
    """
    space, progress = Subspace(apply, len(start), capacity, n_jobs), Progress(goal)
    block, next_check = space.orthonormal(start), 1.0
    while True:
        image = space.extend(block)
        if space.products >= min(next_check, goal.max_products) or space.size == space.n:
            pairs = space.best(goal.count)
            progress.excess(pairs, pairs.defects)
            if progress.is_over(space, pairs):
                return pairs
            # Looking costs as much as a product when the operator is small.
            dear = space.size + start.shape[1] > space.n / 150
            next_check = space.products + (0.8 * progress.steps_left() if dear else 0)
        block = space.orthonormal(image)
        space.make_room(block.shape[1], goal.count)
