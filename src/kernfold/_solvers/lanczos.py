"""Block Lanczos with full reorthogonalisation and thick restarts.

See Wu and Simon, "Thick-restart Lanczos method for large symmetric eigenvalue problems", SIAM J.
Matrix Anal. Appl. 22 (2000).
"""

from .._arrays import Array
from .eigen import Eigenpairs, Goal, Operator, random_block
from .guard import Guard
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
        A block of b finds no more than b copies of a repeated eigenvalue. So if b is below
        `goal.count` and it does find as many, the search is made again with a whole block.
    goal : Goal
    capacity : int
        The most vectors to hold, at least 3 `goal.count`.
    n_jobs : int or None
        Threads for the algebra on the basis.
    """
    pairs, (n, width) = _search(apply, start, goal, capacity, n_jobs), start.shape
    if width >= goal.count:
        return pairs
    spreads = pairs.values[: goal.count - width + 1] - pairs.values[width - 1 :]
    # To hide one more value, a cluster must fool every vector of the block at once.
    margin = max(1e9 ** (1 / max(width, 3)), 30)
    if (spreads > margin * goal.allowed(pairs.values)[: len(spreads)]).all():
        return pairs
    again = _search(apply, random_block(n, goal.count), goal, capacity, n_jobs)
    return again._replace(products=pairs.products + again.products)


def _search(
    apply: Operator, start: Array, goal: Goal, capacity: int, n_jobs: int | None
) -> Eigenpairs:
    space, progress = Subspace(apply, len(start), capacity, n_jobs), Progress(goal)
    block, next_check = space.orthonormal(start), max(2 * goal.count / start.shape[1] - 1, 2)
    guard = Guard(block, goal)
    while True:
        space.extend(block)
        is_last = space.products >= goal.max_products or space.size == space.n
        if space.products >= next_check or is_last:
            pairs = space.best(goal.count)
            progress.excess(pairs, pairs.residuals)
            if settled := progress.is_settled(pairs):
                guard.check(space, pairs)
            if is_last or (settled and guard.is_clear):
                return pairs._replace(ceiling=guard.ceiling)
            # Looking costs as much as a product when the operator is small.
            dear = space.n < max(1500, 150 * (space.size + start.shape[1]))
            next_check = space.products + (
                min(progress.steps_left(), space.products + 1) if dear else 0
            )
        block = space.orthonormal(space.remainder(block.shape[1]))
        if space.is_full(block.shape[1]):
            guard.carry_over(space, space.best(goal.count))
            space.make_room(block.shape[1], goal.count)
