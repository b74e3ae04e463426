"""The choice of a route, as a pure function of a problem's sizes."""

import math
from dataclasses import replace

from ...._messages import Argument, Message
from ....errors import MemoryLimitError
from ...nystrom.memory import most_landmarks
from . import costs, iteration
from .plans import AutoRank, Dense, Explicit, Iterative, LowRank, Nystrom, Plan, ProblemSizes

_MOST_PIVOTS = 4000
"""Beyond this the r × r algebra, which is serial, takes longer than users wait for an attempt."""

FEW_ROWS_IF_FUSED = 2400
"""With fewer rows, a backend's fused products on kept tiles cost less than pivots could save."""

FEW_ROWS = 1400
"""The same for any other products."""

_LARGE_TILES = 2**28
"""From so many bytes on, kept tiles take memory that the user will notice."""

_WORTH_KEEPING = 1.4
"""They are then kept only if recomputing them would cost this many times as much."""


def choose(sizes: ProblemSizes) -> list[Plan]:
    """Return the plans to try in turn. Any but the last may give up.

    The last cannot, unless all components are wanted and there is no room for the whole matrix.
    """
    if isinstance(sizes.rank, int):
        free_rank = min(sizes.rank, first_pivots(sizes))
        return [LowRank(most_rank=sizes.rank, free_rank=free_rank), Nystrom(rank=sizes.rank)]
    if sizes.wants_all:
        return _for_all_components(sizes)
    plans = _exact(sizes)
    if sizes.rank == "auto" and suits_pivots(sizes):
        return [AutoRank(budget=plans[-1].cost, lead_over_host=sizes.lead_over_host), *plans]
    return plans


def first_pivots(sizes: ProblemSizes) -> int:
    """Return the fewest pivots that make a preconditioner, and tell of the spectrum."""
    return max(40, sizes.n_components * 3 // 2 + 16)


def suits_pivots(sizes: ProblemSizes) -> bool:
    """Tell whether to consider pivots. Rows that are their own features are a factor already."""
    few = FEW_ROWS_IF_FUSED if sizes.fuses and sizes.tile_room > 0 else FEW_ROWS
    is_small = sizes.n < few and 24 * sizes.n**2 <= sizes.memory_limit
    return sizes.definite and math.isinf(sizes.factor_width) and not is_small


def dense(sizes: ProblemSizes) -> Dense:
    """Price the dense route."""
    filling = sizes.n * sizes.n * (sizes.value_cost / 2 + costs.CENTRING)
    solving = costs.eigenpairs(sizes, sizes.n, sizes.n_components)
    return Dense(cost=sizes.lead_over_host * filling + 0.9 * solving)


def explicit(sizes: ProblemSizes) -> Explicit:
    """Price the explicit route."""
    features = min(sizes.explicit_features, 1e9)
    summing = sizes.n * features * costs.explicit_feature(features)
    return Explicit(cost=summing + costs.eigenpairs(sizes, features, sizes.n_components))


def _direct(sizes: ProblemSizes) -> list[Plan]:
    """Return the routes that need no iteration, and have room."""
    plans: list[Plan] = []
    # A basis that holds a large share of all n directions is no smaller than the matrix.
    room = sizes.memory_limit if 3 * sizes.n_components > sizes.n else sizes.memory_limit // 4
    if 8 * sizes.n**2 <= room:
        plans.append(dense(sizes))
    if 8 * sizes.explicit_features**2 <= sizes.memory_limit // 8:
        plans.append(explicit(sizes))
    return plans


def _refuse_dense(sizes: ProblemSizes) -> MemoryLimitError:
    message = Message(
        "{dense} needs {needed:,} bytes for {n:,} rows, and {memory_limit} is {limit:,}.",
        "Use {auto}, which needs no such matrix.",
        dense=Argument.of("eigen_solver", "dense"),
        auto=Argument.of("eigen_solver", "auto"),
        needed=8 * sizes.n**2,
        n=sizes.n,
        limit=sizes.memory_limit,
    )
    return MemoryLimitError(message)


def candidates(sizes: ProblemSizes) -> list[Plan]:
    """Return every exact plan that cannot give up, and suits the solver and the memory limit."""
    if sizes.solver == "dense":
        if 8 * sizes.n**2 > sizes.memory_limit:
            raise _refuse_dense(sizes)
        return [dense(sizes)]
    plans: list[Plan] = [*iteration.plain(sizes)]
    if sizes.solver != "auto":
        return plans
    plans += iteration.with_narrow_blocks(sizes)
    if suits_pivots(sizes):
        cheapest = min(plan.cost for plan in plans)
        plans += iteration.preconditioned(sizes, first_pivots(sizes), cheapest)
    else:
        plans += iteration.with_wide_blocks(sizes)
    return plans + _direct(sizes)


def _exact(sizes: ProblemSizes) -> list[Plan]:
    """Return the cheapest of the candidates, after the low-rank route if that is worth a try."""

    def price(plan: Plan) -> float:
        keeps_tiles = isinstance(plan, Iterative) and plan.storage == "tiles kept"
        is_large = 4 * sizes.n**2 >= _LARGE_TILES
        return plan.cost * _WORTH_KEEPING if keeps_tiles and is_large else plan.cost

    best = min(candidates(sizes), key=price)
    plans = [best]
    if sizes.solver == "auto" and suits_pivots(sizes):
        plans = [*_low_rank_to_beat(sizes, best), best]
    uses_pivots = len(plans) > 1 or (isinstance(best, Iterative) and best.rank > 0)
    if uses_pivots and sizes.trend is None:
        return [replace(plan, awaits_pivots=True) for plan in plans]
    return plans


def _for_all_components(sizes: ProblemSizes) -> list[Plan]:
    """Return the routes that find every component, which no iteration does."""
    direct = [plan for plan in candidates(sizes) if not isinstance(plan, Iterative)]
    best = min(direct, key=lambda plan: plan.cost, default=dense(sizes))
    plans: list[Plan] = []
    if isinstance(best, Dense) and suits_pivots(sizes._replace(factor_width=math.inf)):
        plans += _low_rank_to_beat(sizes._replace(n_components=1), best)
    return [*plans, best] if direct else plans


def _highest_rank(sizes: ProblemSizes, n: int, budget: float, most: float) -> int:
    """Return about the highest rank, up to `most`, at which the low-rank route is in budget."""
    rank = 0
    while True:
        higher = max(32, rank + rank // 8)
        cost = costs.pivots(sizes, n, higher, 2.1) + costs.eigenpairs(sizes, higher, 1)
        if higher > most or cost >= budget:
            return rank
        rank = higher


def _low_rank_to_beat(sizes: ProblemSizes, rival: Plan) -> list[LowRank]:
    """Return the low-rank plan with the ranks at which it beats a rival, if there are enough."""
    room = min(sizes.n / 3, most_landmarks(sizes.memory_limit, sizes.width), _MOST_PIVOTS)
    # At about equal cost the low-rank route is the better, since its model is small.
    most = _highest_rank(sizes, sizes.n, 1.1 * rival.cost, room)
    rival_is_as_small = isinstance(rival, Explicit) and sizes.explicit_features < 2 * most
    if most < max(100, 2 * sizes.n_components) or rival_is_as_small:
        return []
    # A failed attempt never leaves its pool. Pivots that the rival needs anyway are free too.
    free = min(_highest_rank(sizes, min(sizes.n, 4000), rival.cost / 20, room), most)
    needed_anyway = rival.rank if isinstance(rival, Iterative) else 0
    return [LowRank(most_rank=most, free_rank=max(free, needed_anyway))]
