"""The plans of the iterative route: its solver, its block, its tiles and its precision."""

import math
from dataclasses import replace
from typing import Literal

from ...._arrays import Array
from ...._solvers.davidson import start_width
from ...._solvers.eigen import Goal
from ...nystrom.memory import pool_bytes
from . import costs
from .plans import Iterative, ProblemSizes, Storage

_MOST_PRECONDITIONER_RANK = 2000
"""Beyond this the r × r algebra, which is serial, outweighs the products that it saves."""

_FEWEST_MIXED_PRODUCTS = 4
"""Mixed precision costs one more product, which fewer would not repay."""


def _tile_bytes(n: int) -> int:
    """Return the memory of one triangle of float64 tiles."""
    return 4 * n * (n + 256)


def _spare_bytes(sizes: ProblemSizes, rank: int, storage: Storage) -> int:
    """Return what the tiles and the preconditioner leave of the memory limit, for the basis."""
    preconditioner = 4 * sizes.n * rank + int(pool_bytes(rank, sizes.width)) // 2
    tiles = _tile_bytes(sizes.n) if storage == "tiles kept" else 0
    return sizes.memory_limit - preconditioner - tiles


def _capacity(sizes: ProblemSizes, storage: Storage, rank: int, block: int) -> int:
    """Return the most vectors of the basis: plenty if they fit, and never too few to restart."""
    width = max(sizes.n_components, block)
    room = min(_spare_bytes(sizes, rank, storage), sizes.vector_room - 4 * sizes.n * rank)
    fitting = int(room // (40 * sizes.n))  # with their images and temporaries
    return max(3 * width + 18, min(max(200, 10 * width), fitting))


def _cost_of_products(
    sizes: ProblemSizes, storage: Storage, block: int, products: float, is_mixed: bool
) -> float:
    n = sizes.n
    multiplying = costs.product_entry(block)
    if storage == "factored":
        return products * n * sizes.factor_width * (costs.FACTOR_ENTRY + 2 * multiplying)
    entries = sizes.near_share * n * n / 2
    if storage == "tiles kept":
        reading = costs.FROM_MEMORY if n > costs.CACHED_ROWS else costs.FROM_CACHE
        overlapped = math.hypot(reading, multiplying)
        return entries * (sizes.value_cost + costs.KEEPING + products * overlapped)
    in_double = 1 + costs.IN_SINGLE * (products - 0.5) if is_mixed else products
    return sizes.triangles * entries * in_double * (sizes.value_cost + multiplying)


def priced(sizes: ProblemSizes, storage: Storage, rank: int = 0, block: int = 0) -> Iterative:
    """Price the iteration that `rank` pivots precondition.

    By default, a block has one vector for each component.
    """
    block = block or sizes.n_components
    products = costs.products(sizes, rank, block)
    capacity = _capacity(sizes, storage, rank, block)
    may_mix = sizes.may_mix and rank > 0 and storage == "tiles recomputed"
    is_mixed = may_mix and products >= _FEWEST_MIXED_PRODUCTS

    cost = _cost_of_products(sizes, storage, block, products, is_mixed)
    basis = min(products * block, capacity)
    cost += costs.solver_algebra(sizes, block, basis, rank, products)
    if rank:
        cost += costs.pivots(sizes, sizes.n, rank, 1.2) + costs.eigenpairs(sizes, rank, rank)

    solver: Literal["Lanczos", "Davidson", "power"] = "Davidson" if rank else "Lanczos"
    return Iterative(
        cost=cost,
        solver="power" if sizes.solver == "power" else solver,
        storage=storage,
        precision="mixed" if is_mixed else "double",
        rank=rank,
        block=block,
        capacity=capacity,
        products=products,
    )


def _tile_storages(sizes: ProblemSizes) -> list[Storage]:
    if _tile_bytes(sizes.n) <= min(sizes.memory_limit * 3 // 4, sizes.tile_room):
        return ["tiles recomputed", "tiles kept"]
    return ["tiles recomputed"]


def plain(sizes: ProblemSizes) -> list[Iterative]:
    """Return the iterations with no preconditioner and a vector for each pair."""
    storages = _tile_storages(sizes)
    if math.isfinite(sizes.factor_width):
        storages.append("factored")
    return [priced(sizes, storage) for storage in storages]


def with_narrow_blocks(sizes: ProblemSizes) -> list[Iterative]:
    """Return those with fewer vectors than pairs, which pay where no value has to be computed.

    Three vectors cost little more than one, and many cost more than further products of a few.
    """
    count = sizes.n_components
    # At a loose tolerance a few close values would pass for copies, and Lanczos would search twice.
    narrowest = 0
    if sizes.digits <= 7:
        narrowest = min(6, count) if sizes.digits > 4 else count
    plans = []
    for block in sorted({max(3, count // 10), max(4, count // 4)} - {count}):
        if block >= narrowest and "tiles kept" in _tile_storages(sizes):
            plans.append(priced(sizes, "tiles kept", block=block))
        if block >= narrowest and math.isfinite(sizes.factor_width):
            plans.append(priced(sizes, "factored", block=max(block, 4)))
    return plans


def with_wide_blocks(sizes: ProblemSizes) -> list[Iterative]:
    """Return those with more vectors than pairs, which pay where a value is slow to compute."""
    blocks = (costs.WIDE_BLOCK, 2 * costs.WIDE_BLOCK, 4 * costs.WIDE_BLOCK)
    widest = sizes.memory_limit // (160 * sizes.n)
    fitting = [block for block in blocks if 2 * sizes.n_components <= block <= widest]
    return [priced(sizes, "tiles recomputed", block=block) for block in fitting]


def preconditioned(sizes: ProblemSizes, first_rank: int, cost_to_beat: float) -> list[Iterative]:
    """Return Davidson's method at rising ranks, until the pivots alone would cost too much."""
    n = sizes.n
    room = min(sizes.memory_limit, sizes.vector_room)
    most = min(n / 4, room / (16 * n), _MOST_PRECONDITIONER_RANK)
    plans = []
    rank = first_rank
    while rank <= most and costs.pivots(sizes, n, rank, 1.2) <= cost_to_beat:
        for storage in _tile_storages(sizes):
            if _spare_bytes(sizes, rank, storage) >= sizes.memory_limit // 3:
                plans.append(priced(sizes, storage, rank))
                cost_to_beat = min(cost_to_beat, plans[-1].cost)
        rank += rank // 2
    return plans


def revised(
    plan: Iterative, values: Array, goal: Goal, single_error: float, mixed_error: float
) -> Iterative:
    """Settle what needs an estimate of the eigenvalues, which with `plan.rank` pivots are `values`.

    `single_error` is that of a product with float32 tiles of float32 rows, and `mixed_error` that
    of float64 rows which are rounded first. Each is infinite where it does not apply.
    """
    if plan.rank and len(values) <= start_width(goal.count):
        plan = replace(plan, rank=0, solver="Lanczos")
    top = values[0]
    last = values[: goal.count][-1]
    single_meets_goal = 2 * single_error <= min(goal.tol * top, goal.own_share * last)
    if single_meets_goal and last > 1e-3 * top:
        return replace(plan, precision="single")
    # Low precision must gain four digits on every pair, and still leave the restart some to gain.
    mixed_helps = 2 * goal.tol * top < mixed_error < 1e-4 * last
    if plan.precision == "mixed" and plan.rank and mixed_helps:
        return plan
    return replace(plan, precision="double")
