"""The choice of a route, as a pure function of the facts and of how fast the first pivots gain."""

import math
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from ...._arrays import Array
from ...._solvers.davidson import start_width
from ...._solvers.eigen import Goal
from ....errors import MemoryLimitError
from . import costs
from .costs import COSTS, Probe

_MOST_PIVOTS = 4000
"""Beyond this the r × r algebra, which is serial, takes longer than users wait for a trial."""

POOL_ROWS = 7
"""The rows for each pivot that a search's pool is sure to have room for."""

_FEW_ROWS = {True: 2400, False: 1400}
"""With the compiled loops or without: products with fewer rows cost less than pivots could save."""

_LARGE_TILES, _WORTH_KEEPING = 2**28, 1.4
"""So many bytes of tiles are kept only if recomputing them would cost this many times as much."""


class Facts(NamedTuple):
    """What the planner knows of a problem."""

    rows: int
    components: int
    """The number wanted, or a guess at it."""
    entry: float
    """The cost of one kernel value."""
    memory_limit: int
    definite: bool = True
    features: float = math.inf
    """The number of explicit features."""
    stored: float = math.inf
    """The explicit features that a row stores, if F Fᵀ V can be had without tiles."""
    width: float = 0.0
    """The numbers that a row stores."""
    compiled: bool = True
    tile_room: float = math.inf
    """The bytes that the engine has for kept tiles, where those do not lie on the host."""
    mixed: bool = False
    """Whether most products of a float64 fit may come from float32 tiles."""
    digits: float = 10.0
    """The decimal digits that the tolerance asks for."""
    solver: str = "auto"
    single: bool = False
    """Whether the passes of the approximate route are likely to be in float32."""
    near: float = 1.0
    """The share of the tiles that a narrow kernel does not make negligible."""
    probe: Probe | None = None

    @property
    def pivots(self) -> bool:
        """Whether to consider pivots. Rows that are their own features are a factor already."""
        few = _FEW_ROWS[self.compiled and self.tile_room > 0]
        small = self.rows < few and 24 * self.rows**2 <= self.memory_limit
        return self.definite and math.isinf(self.stored) and not small


@dataclass(frozen=True, kw_only=True)
class Plan:
    """A route, and what the low-rank route may spend in trying to do better."""

    cost: float = 0.0
    most_pivots: int = 0
    """The rank up to which the low-rank route costs less. 0 if it is not worth a try."""
    free_pivots: int = 0
    """The rank up to which trying costs too little to matter."""
    rank: int = 0
    """The pivots that the route itself uses."""

    def __str__(self) -> str:
        return {Dense: "dense", Explicit: "explicit features"}.get(type(self), "low rank")


class Dense(Plan):
    """Hand the whole matrix to LAPACK."""


class Explicit(Plan):
    """Do ordinary PCA of the explicit features."""


class LowRank(Plan):
    """Do ordinary PCA of the pivots' features."""


class Nystrom(LowRank):
    """Find the leading axes of the pivots' features, and measure how far they are from exact."""


@dataclass(frozen=True, kw_only=True)
class Iterative(Plan):
    """Multiply the matrix by `block` vectors at a time, and hold up to `capacity`."""

    solver: Literal["Lanczos", "Davidson", "power"]
    storage: Literal["tiles kept", "tiles recomputed", "factored"]
    precision: Literal["double", "mixed", "single"]
    block: int
    capacity: int
    passes: float

    def __str__(self) -> str:
        return f"iterative ({self.solver}), {self.storage}"


def dense(facts: Facts) -> Dense:
    """Price the dense route."""
    n, entry = facts.rows, facts.entry / 2 + COSTS.centring
    return Dense(cost=n * n * entry + 0.9 * costs.eigenpairs(n, facts.components))


def explicit(facts: Facts) -> Explicit:
    """Price the explicit route."""
    width = min(facts.features, 1e9)
    passing = facts.rows * width * costs.linear(COSTS.explicit_feature, width)
    return Explicit(cost=passing + costs.eigenpairs(width, facts.components))


def _search_bytes(rank: float, width: float) -> float:
    """Return the peak of a search: three copies of the pool's features, and four of its rows."""
    return 24 * POOL_ROWS * rank * (rank + width * 4 / 3)


def pivot_room(memory_limit: int, width: float) -> int:
    """Return the most pivots that a search has room for, if a row stores `width` numbers."""
    half = width * 2 / 3
    return max(int(math.sqrt(memory_limit / _search_bytes(1, 0) + half**2) - half), 1)


def _tile_bytes(n: int) -> int:
    return 4 * n * (n + 256)


def _spare_bytes(facts: Facts, rank: int, storage: str) -> int:
    """Return what the tiles and the preconditioner leave of the memory limit, for the basis."""
    held = 4 * facts.rows * rank + int(_search_bytes(rank, facts.width)) // 2
    return facts.memory_limit - held - _tile_bytes(facts.rows) * (storage == "tiles kept")


def iterative(facts: Facts, storage: str, rank: int = 0, block: int = 0) -> Iterative:
    """Price the iteration that `rank` pivots precondition, by default with a vector a pair."""
    n, count = facts.rows, facts.components
    block = block or count
    passes = costs.products(count, facts.digits, rank, facts.probe, block)
    roomy = min(max(200, 10 * max(count, block)), _spare_bytes(facts, rank, storage) // (40 * n))
    capacity, product = max(3 * max(count, block) + 18, roomy), costs.linear(COSTS.product, block)
    mixed = facts.mixed and rank > 0 and storage == "tiles recomputed" and passes >= 4
    entries = facts.near * n * n / 2
    if storage == "factored":
        cost = passes * n * facts.stored * (COSTS.factor + 2 * product)
    elif storage == "tiles kept":
        fetch = COSTS.from_memory if n > COSTS.cached_rows else COSTS.from_cache
        cost = entries * (facts.entry + COSTS.keeping + passes * math.hypot(fetch, product))
    else:
        whole = 1 + COSTS.low_precision * (passes - 0.5) if mixed else passes
        cost = entries * whole * (facts.entry + product)
    cost += costs.basis(n, count, block, min(passes * block, capacity), rank, passes)
    if rank:
        cost += costs.pivots(n, facts.entry, rank, 1.2) + costs.eigenpairs(rank, rank)
    solver = "power" if facts.solver == "power" else "Davidson" if rank else "Lanczos"
    choices = {"solver": solver, "storage": storage, "precision": "mixed" if mixed else "double"}
    return Iterative(cost=cost, rank=rank, block=block, capacity=capacity, passes=passes, **choices)  # type: ignore[arg-type]


def probe_rank(facts: Facts) -> int:
    """Return the fewest pivots that make a preconditioner, and tell of the spectrum."""
    return max(40, facts.components * 3 // 2 + 16)


def _narrow_blocks(facts: Facts) -> list[int]:
    """Three vectors cost little more than one. Many cost more than further products of a few."""
    count = facts.components
    widths = sorted({max(3, count // 10), max(4, count // 4)} - {count})
    # At a loose tolerance a few close values would pass for copies, and Lanczos search twice.
    least = 0 if facts.digits > 7 else min(6, count) if facts.digits > 4 else count
    return [width for width in widths if width >= least]


def candidates(facts: Facts) -> list[Plan]:
    """Return every plan that suits the solver and the memory limit."""
    n, limit = facts.rows, facts.memory_limit
    if facts.solver == "dense":
        if 8 * n * n > limit:
            raise MemoryLimitError(
                f'eigen_solver="dense" needs {8 * n * n:,} bytes for {n:,} rows, and memory_limit '
                f'is {limit:,}. Use eigen_solver="auto", which needs no such matrix.'
            )
        return [dense(facts)]
    kept = ["tiles kept"] * (_tile_bytes(n) <= min(limit * 3 // 4, facts.tile_room))
    tiled, factored = ["tiles recomputed", *kept], ["factored"] * math.isfinite(facts.stored)
    plans: list[Plan] = [iterative(facts, storage) for storage in tiled + factored]
    if facts.solver != "auto":
        return plans
    for width in _narrow_blocks(facts):
        plans += [iterative(facts, storage, 0, width) for storage in kept]
        plans += [iterative(facts, storage, 0, max(width, 4)) for storage in factored]
    for width in (costs.WIDE_BLOCK, 2 * costs.WIDE_BLOCK, 4 * costs.WIDE_BLOCK):
        # Where a value is dear and no pivots help, further vectors cost less than further passes.
        if not facts.pivots and 2 * facts.components <= width <= limit // (160 * n):
            plans.append(iterative(facts, "tiles recomputed", 0, width))
    rank = probe_rank(facts)
    while facts.pivots and rank <= min(n / 4, limit / (16 * n), _MOST_PIVOTS / 2):
        if costs.pivots(n, facts.entry, rank, 1.2) > min(plan.cost for plan in plans):
            break
        roomy = [storage for storage in tiled if _spare_bytes(facts, rank, storage) >= limit // 3]
        plans += [iterative(facts, storage, rank) for storage in roomy]
        rank += rank // 2
    # A basis that holds a large share of all n directions is no smaller than the matrix.
    if 8 * n * n <= (limit if 3 * facts.components > n else limit // 4):
        plans.append(dense(facts))
    if 8 * facts.features**2 <= limit // 8:
        plans.append(explicit(facts))
    return plans


def choose(facts: Facts) -> Plan:
    """Return the cheapest plan, with the ranks up to which pivots are worth trying first."""
    dear = _WORTH_KEEPING if 4 * facts.rows**2 >= _LARGE_TILES else 1

    def price(plan: Plan) -> float:
        return plan.cost * (dear if getattr(plan, "storage", None) == "tiles kept" else 1)

    best = min(candidates(facts), key=price)
    return with_pivots(facts, best) if facts.solver == "auto" and facts.pivots else best


def _largest_rank(n: int, entry: float, budget: float, most: float) -> int:
    rank = 0
    while (more := max(32, rank + rank // 8)) <= most:
        if costs.pivots(n, entry, more, 2.1) + costs.eigenpairs(more, 1) >= budget:
            break
        rank = more
    return rank


def with_pivots(facts: Facts, best: Plan) -> Plan:
    """Return the plan with the ranks up to which the low-rank route may try to beat it."""
    room = min(facts.rows / 3, pivot_room(facts.memory_limit, facts.width), _MOST_PIVOTS)
    # At about equal cost the low-rank route is the better, since its model is small.
    most = _largest_rank(facts.rows, facts.entry, 1.1 * best.cost, room)
    has_fewer = isinstance(best, Explicit) and facts.features < 2 * most
    if most < max(100, 2 * facts.components) or has_fewer:
        return best
    free = _largest_rank(min(facts.rows, 4000), facts.entry, best.cost / 20, room)
    return replace(best, most_pivots=most, free_pivots=min(free, most))


def revise(plan: Iterative, values: Array, goal: Goal, single: float, mixed: float) -> Iterative:
    """Settle what needs an estimate of the eigenvalues, which with `plan.rank` pivots are `values`.

    `single` is the error of float32 tiles of float32 rows, and `mixed` that of float64 rows. Each
    is infinite where it does not apply.
    """
    if plan.rank and len(values) <= start_width(goal.count):
        plan = replace(plan, rank=0, solver="Lanczos")
    top = values[0]
    last = values[: goal.count][-1]
    if 2 * single <= min(goal.tol * top, goal.own_share * last) and last > 1e-3 * top:
        return replace(plan, precision="single")
    helps = plan.precision == "mixed" and plan.rank and 2 * goal.tol * top < mixed < 1e-4 * last
    return plan if helps else replace(plan, precision="double")
