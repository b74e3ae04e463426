"""The choice of a route, from sizes and from how fast the pivots gain. It touches no data.

Costs are nanoseconds on one core. Only their ratios matter, but for the warning of a long fit. They
never depend on the number of threads, so neither does the route. `benchmarks/sweep.py` tests them.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

from ...errors import MemoryLimitError

_FLOP = 0.016
"""An operation in a large matrix product."""

_MOST_PIVOTS = 4000


class Probe(NamedTuple):
    """What the first pivots tell of the spectrum."""

    history: list[tuple[int, float]]
    """(rank, missed trace) from rank 0 on."""
    least: float
    """The least eigenvalue that is wanted."""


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
    """Whether to consider pivots, which need a kernel that is positive semi-definite."""
    memory_limit: int
    tile_room: float = math.inf
    """The bytes that the engine has for kept tiles, where those do not lie on this machine."""
    rough: float = 1.0
    """The cost of a pass with float32 tiles over that of a plain one, if most passes can be so."""
    digits: float = 10.0
    """The decimal digits that the tolerance asks for."""
    probe: Probe | None = None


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
    rough : bool
        Take most products from float32 tiles.
    block : int
        The vectors in a product.
    """

    route: str
    cost: float
    most_pivots: int = 0
    free_pivots: int = 0
    guess_rank: int = 0
    keep: bool = False
    factored: bool = False
    capacity: int = 0
    rough: bool = False
    block: int = 0


def entry_cost(width: float, pairing: str, compiled: bool = True) -> float:
    """Return the cost of one kernel value between rows that store `width` numbers."""
    fixed, each = {
        "dot": (0.7, 2 * _FLOP),
        "differences": (0.7, 0.07),
        "sparse": (12.0, 0.05),
        "sparse differences": (20.0, 12.0),
        "callable": (8.0, 0.5),
        "given": (1.0, 0.0),
    }[pairing]
    return (fixed if compiled else max(fixed, 5.0)) + each * width


def _eigh(n: float, count: float) -> float:
    """Return the cost of LAPACK, doubled since it leaves the other cores idle."""
    return 2 * (40 * n**2 + n**3 * 0.045 if count <= n / 6 else 85 * n**2 + n**3 * 0.08)


def dense(sizes: Sizes) -> Plan:
    """Return the plan that hands the whole matrix to LAPACK."""
    n = sizes.rows
    return Plan("dense", n * n * (sizes.entry / 2 + 6) + 0.9 * _eigh(n, sizes.components))


def explicit(sizes: Sizes) -> Plan:
    """Return the plan that is ordinary PCA of the explicit features."""
    width = min(sizes.features, 1e9)
    return Plan(
        "explicit", sizes.rows * width * (3 + 2 * _FLOP * width) + _eigh(width, sizes.components)
    )


def _pivots_cost(sizes: Sizes, rank: int, passes: float) -> float:
    """Return the cost of finding `rank` pivots, and of passes that work out their features."""
    pool = min(sizes.rows, max(1000, 5 * rank))
    per_row = rank * (sizes.entry + 1.5 + 1.8 * _FLOP * rank)
    return (passes * sizes.rows + 3 * pool) * per_row + 8e4 * rank


def _low_rank_cost(sizes: Sizes, rank: int) -> float:
    return _pivots_cost(sizes, rank, 2.1) + _eigh(rank, 1)


def _largest_rank(sizes: Sizes, budget: float, most: float) -> int:
    rank = 0
    while (more := max(32, rank + rank // 8)) <= most and _low_rank_cost(sizes, more) < budget:
        rank = more
    return rank


def _passes(sizes: Sizes, guess_rank: int) -> float:
    """Return the products that an iteration should take, by a rule fitted to the sweep."""
    flatness, off = 4.0, 10 / max(guess_rank, 1)
    if sizes.probe is not None and sizes.probe.least > 0:
        history, least = sizes.probe
        flatness = history[-1][1] / (least * sizes.components)
        off = missed_at(history, guess_rank) / (least * max(guess_rank, 1))
    elif sizes.components < 4:
        flatness = 16 / sizes.components
    gain = 10 / min(8 + 2.2 * math.sqrt(flatness), 30)
    if guess_rank:
        gain += 0.5 * math.log10(1 + 1 / max(off, 1e-12))
    return max(2, sizes.digits / gain + 0.3)


def iterative(
    sizes: Sizes, guess_rank: int, keep: bool, factored: bool = False, block: int = 0
) -> Plan:
    """Return the plan that multiplies the matrix by blocks of vectors, by default one a pair."""
    n, count = sizes.rows, sizes.components
    block = block or count
    passes, ratio = _passes(sizes, guess_rank), count / block
    passes = passes + 2.5 * (ratio - 1) if ratio > 1 else passes * (0.65 + 0.35 * ratio)
    capacity = max(3 * count + 18, min(max(200, 10 * count), sizes.memory_limit // (64 * n)))
    product = 0.12 + 5.5 * _FLOP * block
    mixed = 1 + sizes.rough * (passes - 0.5)
    rough = bool(guess_rank) and not keep and passes >= 4 and mixed < passes
    if factored:
        multiplying = passes * n * sizes.stored * (0.8 + 2 * product)
    elif keep:
        fetch = 0.85 if n > 2500 else 0.35  # from memory, or the last cache
        multiplying = n * n / 2 * (sizes.entry + 1.6 + passes * math.hypot(fetch, product))
    else:
        multiplying = n * n / 2 * (mixed if rough else passes) * (sizes.entry + product)
    basis = min(passes * block, capacity)
    algebra = passes * (
        (1.4e6 if guess_rank else 4.6e5)
        + 1.5 * _FLOP * n * (7 * basis + 4 * guess_rank) * (block + 8)
    )
    algebra += _eigh(basis, count) * (passes / 2 if guess_rank else 4)
    if guess_rank:
        algebra += _pivots_cost(sizes, guess_rank, 1.2) + _eigh(guess_rank, guess_rank)
    cost = multiplying + algebra
    return Plan("iterative", cost, 0, 0, guess_rank, keep, factored, capacity, rough, block)


def probe_rank(sizes: Sizes) -> int:
    """Return the fewest pivots that make a guess, and tell of the spectrum."""
    return max(40, sizes.components * 3 // 2 + 16)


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
    # Three vectors cost little more than one. Many cost more than further products of a few.
    cheap, count = [plan for plan in plans if plan.keep or plan.factored], sizes.components
    widths = {max(3, count // 10), max(4, count // 4)}
    if sizes.digits <= 7:  # a few close values would pass for copies, and Lanczos search twice
        widths = {width for width in widths if width >= count or (width >= 6 and sizes.digits > 4)}
    for width in sorted(widths - {count}):
        plans += [
            iterative(sizes, 0, plan.keep, plan.factored, max(width, 4) if plan.factored else width)
            for plan in cheap
        ]
    tiled, rank = {plan.keep for plan in plans if not plan.factored}, probe_rank(sizes)
    while sizes.pivots and rank <= min(n / 4, limit / (16 * n), _MOST_PIVOTS / 2):
        if _pivots_cost(sizes, rank, 1.2) > min(plan.cost for plan in plans):
            break
        plans += [iterative(sizes, rank, keep) for keep in sorted(tiled)]
        rank += rank // 2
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
    # Rows that are their own features are a factor already: pivots would only find another.
    sizes = sizes._replace(pivots=sizes.pivots and math.isinf(sizes.stored))
    plans = candidates(sizes, solver)
    best = min((plan for plan in plans if _is_thrifty(sizes, plan, plans)), key=lambda p: p.cost)
    return with_pivots(sizes, best) if solver == "auto" and sizes.pivots else best


def pivot_room(memory_limit: int) -> int:
    """Return the most pivots that a search has room for: it holds features of 10 rows a pivot."""
    return math.isqrt(memory_limit // 160)


def with_pivots(sizes: Sizes, best: Plan) -> Plan:
    """Return the plan with the ranks up to which the low-rank route may try to beat it."""
    room = min(sizes.rows / 3, pivot_room(sizes.memory_limit), _MOST_PIVOTS)
    # At about equal cost the low-rank route is the better, since its model is small.
    most = _largest_rank(sizes, 1.1 * best.cost, room)
    if most < max(100, 2 * sizes.components) or (
        best.route == "explicit" and sizes.features < 2 * most
    ):
        return best
    pool_only = sizes._replace(rows=min(sizes.rows, 4000))
    free = min(_largest_rank(pool_only, best.cost / 20, room), most)
    return replace(best, most_pivots=most, free_pivots=free)


def _trend(history: list[tuple[int, float]]) -> tuple[float, float]:
    """Return the digits that the pivots have gained, and the power of the rank that they follow.

    That is how they grow for a smooth kernel on a surface.
    """
    (_, first), (rank, missed) = history[0], history[-1]
    before, earlier = next(point for point in reversed(history) if point[0] <= 0.7 * rank)
    gained, power = math.log(first / missed), 1.0
    if before and missed < earlier < first:
        power = math.log(gained / math.log(first / earlier)) / math.log(rank / before)
    return gained, min(max(power, 0.3), 1.5)


def missed_at(history: list[tuple[int, float]], rank: int) -> float:
    """Return the trace that `rank` pivots should miss, from (rank, missed trace) so far."""
    (_, first), (reached, missed) = history[0], history[-1]
    if not 0 < missed < first:
        return missed
    gained, power = _trend(history)
    return first * math.exp(-gained * (rank / reached) ** power)


def predicted_rank(history: list[tuple[int, float]], target: float) -> float:
    """Return the rank at which the missed trace should reach `target`."""
    (_, first), (rank, missed) = history[0], history[-1]
    if not 0 < target < missed < first:
        return rank if missed <= target else math.inf
    gained, power = _trend(history)
    return rank * (math.log(first / target) / gained) ** (1 / power)
