"""The choice of a route, from sizes and from how fast the pivots gain. It touches no data.

Costs are nanoseconds on one core. Only their ratios matter, but for the warning of a long fit. They
never depend on the number of threads, so neither does the route. `benchmarks/sweep.py` tests them.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

from ...errors import MemoryLimitError

_FLOP = 0.025
"""An operation in a large matrix product."""

_MOST_PIVOTS = 4000


class Sizes(NamedTuple):
    """What the planner knows of a problem."""

    rows: int
    components: int
    """The number wanted, or a guess at it."""
    entry: float
    """The cost of one kernel value."""
    features: float
    """The number of explicit features, which is infinite if there are none."""
    stored: float
    """The explicit features that a row stores, if F Fᵀ V can be had without tiles; or infinity."""
    pivots: bool
    """Whether the kernel is known to be positive semi-definite."""
    memory_limit: int
    tile_room: float = math.inf
    """The bytes that the engine has for kept tiles, where those do not lie on this machine."""


@dataclass(frozen=True)
class Plan:
    """A route, and what the low-rank route may spend in trying to do better.

    Attributes
    ----------
    route : {"dense", "explicit", "iterative"}
    cost : float
    most_pivots : int
        The rank up to which the low-rank route costs less. 0 if it is not worth a try.
    free_pivots : int
        The rank up to which trying costs too little to matter.
    guess_rank : int
        The pivots that precondition the iteration. 0 for none.
    keep, factored : bool
        Keep the tiles; or multiply by the features and their transpose, with no tiles.
    capacity : int
        The vectors that the iteration may hold.
    """

    route: str
    cost: float
    most_pivots: int = 0
    free_pivots: int = 0
    guess_rank: int = 0
    keep: bool = False
    factored: bool = False
    capacity: int = 0


def entry_cost(width: float, pairing: str, compiled: bool = True) -> float:
    """Return the cost of one kernel value between rows that store `width` numbers."""
    fixed, each = {
        "dot": (1.2, 2.1 * _FLOP),
        "differences": (1.0, 0.1),
        "sparse": (12.0, 0.05),
        "sparse differences": (20.0, 12.0),
        "callable": (8.0, 0.5),
        "given": (1.0, 0.0),
    }[pairing]
    return (fixed if compiled else max(fixed, 8.0)) + each * width


def _eigh(n: float, count: float) -> float:
    return 40 * n**2 + n**3 * (0.035 if count <= n / 8 else 0.1)


def dense(sizes: Sizes) -> Plan:
    """Return the plan that hands the whole matrix to LAPACK."""
    n = sizes.rows
    return Plan("dense", n * n * (sizes.entry + 5) + _eigh(n, sizes.components))


def explicit(sizes: Sizes) -> Plan:
    """Return the plan that is ordinary PCA of the explicit features."""
    width = min(sizes.features, 1e9)
    return Plan(
        "explicit", sizes.rows * width * (3 + _FLOP * width) + _eigh(width, sizes.components)
    )


def _low_rank_cost(sizes: Sizes, rank: int) -> float:
    pool = min(sizes.rows, max(2000, 6 * rank))
    per_row = rank * (sizes.entry + 0.5 + 1.2 * _FLOP * rank)
    return 2.5 * sizes.rows * per_row + 2 * pool * per_row + 2 * _eigh(rank, 1) + 1.5e4 * rank


def _largest_rank(sizes: Sizes, budget: float, most: float) -> int:
    rank = 0
    while (more := max(32, rank + rank // 8)) <= most and _low_rank_cost(sizes, more) < budget:
        rank = more
    return rank


def iterative(sizes: Sizes, guess_rank: int, keep: bool, factored: bool = False) -> Plan:
    """Return the plan that multiplies the matrix by blocks of vectors."""
    n, block = sizes.rows, sizes.components
    capacity = max(3 * block + 18, min(max(200, 10 * block), sizes.memory_limit // (64 * n)))
    passes = 6 if guess_rank else 8 + 30 / math.sqrt(block + 1)
    product = 0.15 + 4.2 * _FLOP * block
    if factored:
        multiplying = passes * n * sizes.stored * (1 + 2 * product)
    elif keep:
        multiplying = n * n / 2 * (sizes.entry + 1.0 + passes * (0.2 + product))
    else:
        multiplying = n * n / 2 * passes * (sizes.entry + product)
    basis = min(passes * block, capacity)
    algebra = passes * (3e5 + 8 * _FLOP * n * basis * max(block, 8)) + 4 * _eigh(basis, block)
    guessing = _low_rank_cost(sizes, guess_rank) / 2 + _eigh(guess_rank, guess_rank)
    return Plan(
        "iterative",
        multiplying + algebra + (guessing if guess_rank else 0),
        guess_rank=guess_rank,
        keep=keep,
        factored=factored,
        capacity=capacity,
    )


def candidates(sizes: Sizes, solver: str = "auto") -> list[Plan]:
    """Return every plan that suits `solver` and the memory limit."""
    n, limit = sizes.rows, sizes.memory_limit
    if solver == "dense":
        if 8 * n * n > limit:
            raise MemoryLimitError(
                f'eigen_solver="dense" needs {8 * n * n:,} bytes for {n:,} rows, and memory_limit '
                f'is {limit:,}. Use eigen_solver="auto", which needs no such matrix.'
            )
        return [dense(sizes)]
    plans = [iterative(sizes, 0, keep=False)]
    if 4 * n * (n + 256) <= min(limit * 3 // 4, sizes.tile_room):
        plans.append(iterative(sizes, 0, keep=True))
    if math.isfinite(sizes.stored):
        plans.append(iterative(sizes, 0, keep=False, factored=True))
    if solver != "auto":
        return plans
    rank = int(min(max(2 * sizes.components + 60, 4 * math.sqrt(n)), n / 4, limit / (16 * n), 1200))
    if sizes.pivots and rank >= 2 * sizes.components + 20:
        plans += [iterative(sizes, rank, plan.keep) for plan in plans if not plan.factored]
    # A basis that holds a large share of all n directions is no smaller than the matrix.
    if 8 * n * n <= limit // 3 or (8 * n * n <= limit and 3 * sizes.components > n):
        plans.append(dense(sizes))
    if 8 * sizes.features**2 <= limit // 8:
        plans.append(explicit(sizes))
    return plans


def _is_thrifty(sizes: Sizes, plan: Plan, plans: list[Plan]) -> bool:
    """Tell whether a plan saves enough time for the memory that it takes."""
    if not plan.keep or 4 * sizes.rows**2 < 2**28:
        return True
    return 1.4 * plan.cost < min(other.cost for other in plans if not other.keep)


def choose(sizes: Sizes, solver: str = "auto") -> Plan:
    """Return the cheapest plan, with the ranks up to which pivots are worth trying first."""
    plans = candidates(sizes, solver)
    best = min((plan for plan in plans if _is_thrifty(sizes, plan, plans)), key=lambda p: p.cost)
    return with_pivots(sizes, best) if solver == "auto" and sizes.pivots else best


def with_pivots(sizes: Sizes, best: Plan) -> Plan:
    """Return the plan with the ranks up to which the low-rank route may try to beat it."""
    room = min(sizes.rows / 3, math.sqrt(sizes.memory_limit / 160), _MOST_PIVOTS)
    most = _largest_rank(sizes, best.cost, room)
    if most < max(100, 2 * sizes.components) or (
        best.route == "explicit" and sizes.features < 2 * most
    ):
        return best
    pool_only = sizes._replace(rows=min(sizes.rows, 4000))
    free = min(_largest_rank(pool_only, best.cost / 20, room), most)
    return replace(best, most_pivots=most, free_pivots=free)


def predicted_rank(history: list[tuple[int, float]], target: float) -> float:
    """Return the rank at which the missed trace should reach `target`.

    `history` has (rank, missed trace) from rank 0 on. The digits gained are taken to grow as a
    power of the rank, as they do for a smooth kernel on a surface.
    """
    (_, first), (rank, missed) = history[0], history[-1]
    before, earlier = next(point for point in reversed(history) if point[0] <= 0.7 * rank)
    if not 0 < target < missed < first:
        return rank if missed <= target else math.inf
    gained, power = math.log(first / missed), 1.0
    if before and missed < earlier < first:
        power = math.log(gained / math.log(first / earlier)) / math.log(rank / before)
    return rank * (math.log(first / target) / gained) ** (1 / min(max(power, 0.3), 1.5))
