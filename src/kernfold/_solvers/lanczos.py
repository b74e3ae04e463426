"""Block Lanczos with full reorthogonalisation and thick restarts.

See Wu and Simon, "Thick-restart Lanczos method for large symmetric eigenvalue problems", SIAM J.
Matrix Anal. Appl. 22 (2000).
"""

from .._arrays import Block
from .convergence import Convergence
from .eigen import Eigenpairs, Goal, Operator
from .guard import Guard
from .subspace import Subspace
from .vectors import Vectors


def lanczos(
    apply: Operator, start: Block, goal: Goal, capacity: int, vectors: Vectors
) -> Eigenpairs:
    """Return the largest eigenpairs of a symmetric operator, which may be indefinite.

    Parameters
    ----------
    apply : callable
        Maps an (n, b) block V to A V.
    start : array of shape (n, b)
        A block of b finds no more than b copies of a repeated eigenvalue. So if b is below
        `goal.count` and it does find as many, the search is made again with a whole block.
    goal : Goal
    capacity : int
        The most vectors to hold, at least 3 `goal.count`.
    vectors : Vectors
        Where `start` and the basis live.
    """
    n, width = start.shape
    pairs = _search(apply, start, goal, capacity, vectors)
    if width >= goal.count or not _has_cluster(pairs, width, goal):
        return pairs
    again = _search(apply, vectors.random(n, goal.count), goal, capacity, vectors)
    return again._replace(products=pairs.products + again.products)


def _has_cluster(pairs: Eigenpairs, width: int, goal: Goal) -> bool:
    """Tell whether some `width` values in a row lie so close that they may hide one more."""
    spreads = pairs.values[: goal.count - width + 1] - pairs.values[width - 1 :]
    # To hide one more value, a cluster must fool every vector of the block at once. With this
    # margin, the chance of that is about 1e-9.
    margin = max(1e9 ** (1 / max(width, 3)), 30)
    return not (spreads > margin * goal.allowed(pairs.values)[: len(spreads)]).all()


def _products_until_next_check(space: Subspace, width: int, convergence: Convergence) -> float:
    """Return how long to wait. For a small operator, Ritz pairs cost as much as a product."""
    if space.n >= max(1500, 150 * (space.size + width)):
        return 0
    return min(convergence.products_left(), space.products + 1)


def _search(
    apply: Operator, start: Block, goal: Goal, capacity: int, vectors: Vectors
) -> Eigenpairs:
    n, width = start.shape
    space = Subspace(apply, n, capacity, vectors)
    convergence = Convergence(goal)
    block = space.orthonormal(start)
    guard = Guard(block, goal)
    next_check = max(2 * goal.count / width - 1, 2)
    while True:
        space.extend(block)
        is_last = space.products >= goal.max_products or space.size == n
        if space.products >= next_check or is_last:
            pairs = space.ritz_pairs(goal.count)
            convergence.record(pairs, pairs.residuals)
            has_converged = convergence.is_reached(pairs)
            if has_converged:
                guard.check(space, pairs)
            if is_last or (has_converged and guard.is_satisfied):
                return pairs._replace(ceiling=guard.ceiling)
            next_check = space.products + _products_until_next_check(space, width, convergence)

        block = space.orthonormal(space.next_lanczos_block(block.shape[1]))
        if space.is_full(block.shape[1]):
            guard.carry_over(space, space.ritz_pairs(goal.count))
            space.make_room(block.shape[1], goal.count)
