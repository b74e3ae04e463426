"""What the routes cost, in nanoseconds on one core.

Only the ratios matter, but for the warning of a long fit. No cost depends on the number of threads,
so neither does the route. `benchmarks/sweep.py --all WORD` prints estimates beside times, and each
group of coefficients names the word of the cases that support it.
"""

import math
from typing import NamedTuple


class Costs(NamedTuple):
    """The coefficients. A pair is a fixed part, and a part for each feature or vector."""

    flop: float = 0.016
    """An operation in a large matrix product: the rate of `dgemm`."""
    # A kernel value: "d=3" against "d=300", "laplacian".
    products: tuple[float, float] = 0.7, 0.032
    differences: tuple[float, float] = 0.7, 0.07
    sparse_products: tuple[float, float] = 12.0, 0.05
    sparse_differences: tuple[float, float] = 20.0, 12.0
    ratios: tuple[float, float] = 0.7, 0.11
    sparse_ratios: tuple[float, float] = 20.0, 100.0
    words: tuple[float, float] = 0.9, 0.04
    """For each 64 bits of rows that are packed as integers."""
    set_bits: tuple[float, float] = 0.9, 0.01
    """For each bit that is set, where few are."""
    combining: float = 2.0
    """For each part of a sum or a product."""
    function: tuple[float, float] = 8.0, 0.5
    precomputed: tuple[float, float] = 1.0, 0.0
    uncompiled: float = 5.0
    # LAPACK, for each n² and n³, doubled since it leaves the other cores idle: "n=300", "k=150".
    few_pairs: tuple[float, float] = 80.0, 0.09
    all_pairs: tuple[float, float] = 170.0, 0.16
    centring: float = 6.0
    """For each entry of a dense matrix."""
    # An explicit or pivot feature of a row, and a pivot's own overhead: "poly", "gamma=0.003".
    explicit_feature: tuple[float, float] = 3.0, 0.032
    pivot_feature: tuple[float, float] = 1.5, 0.0288
    pivot: float = 8e4
    # An entry in a product: "n=6000", "n=15000", "d=2000".
    product: tuple[float, float] = 0.12, 0.088
    keeping: float = 1.6
    from_memory: float = 0.85
    from_cache: float = 0.35
    cached_rows: int = 2500
    """Up to here, kept tiles stay in the last cache."""
    factor: float = 0.8
    low_precision: float = 0.5
    """The share of the cost that is left in float32."""
    # The solver between two products, apart from its matrix products: "n=1000", "n=3000".
    lanczos_step: float = 4.6e5
    davidson_step: float = 1.4e6
    # The products that ten digits take, at first and by the root of the flatness: "gamma=5.0".
    passes: tuple[float, float] = 8.0, 2.2
    most_products: float = 30.0
    narrow_products: float = 2.5
    """The further products for each time that a narrow block goes into the pairs."""
    widening: float = 0.8
    """The digits that a product gains with each tenfold of vectors, on a spectrum like 1 / j."""
    near_rows: int = 2500
    """The rows by which blocks reach beyond the pairs that matter: "map"."""
    trial: float = 8e6
    """Python's share of one trial of the approximate route."""
    unnoticed: float = 1e8
    """A cost that nobody waits for."""


COSTS = Costs()

WIDE_BLOCK = 18
"""From here on, a block is wider than any that only fills the registers."""


class Probe(NamedTuple):
    """What the first pivots tell of the spectrum."""

    history: list[tuple[int, float]]
    """(rank, residual trace) from rank 0 on."""
    least: float
    """The least eigenvalue that is wanted."""


def linear(pair: tuple[float, float], size: float) -> float:
    """Return a fixed part, plus a part for each of `size`."""
    return pair[0] + pair[1] * size


def entry(width: float, kind: str, sparse: bool, compiled: bool) -> float:
    """Return the cost of one kernel value of some `kind`, for rows that store `width` numbers."""
    fixed, each = getattr(COSTS, f"sparse_{kind}" if sparse else kind, None) or getattr(COSTS, kind)
    return (fixed if compiled else max(fixed, COSTS.uncompiled)) + each * width


def near_share(pairs: float, n: int, d: int) -> float:
    """Return the share of the blocks that hold a share of `pairs` of rows, which lie close."""
    return min(pairs ** (1 / d) + (COSTS.near_rows / n) ** (1 / d), 1.0) ** d


def eigenpairs(n: float, count: float) -> float:
    """Return the cost of LAPACK."""
    return n * n * linear(COSTS.few_pairs if count <= n / 6 else COSTS.all_pairs, n)


def pivots(n: int, value: float, rank: int, passes: float) -> float:
    """Return the cost of finding `rank` pivots, and of passes that work out their features."""
    pool = min(n, max(1000, 5 * rank))
    per_row = rank * (value + linear(COSTS.pivot_feature, rank))
    return (passes * n + 3 * pool) * per_row + COSTS.pivot * rank


def products(count: int, digits: float, rank: int, probe: Probe | None, block: int) -> float:
    """Return the products that an iteration should take, with `rank` pivots to precondition it."""
    flatness, off = 16 / min(count, 4), 10 / max(rank, 1)
    if probe is not None and probe.least > 0:
        flatness = probe.history[-1][1] / (probe.least * count)
        off = trace_at(probe.history, rank) / (probe.least * max(rank, 1))
    gain = 10 / min(linear(COSTS.passes, math.sqrt(flatness)), COSTS.most_products)
    if rank:
        gain += 0.5 * math.log10(1 + 1 / max(off, 1e-12))
    if block >= max(WIDE_BLOCK, 2 * count):
        return max(2, digits / (gain + COSTS.widening * math.log10(block / count)) + 1.3)
    passes, ratio = max(2, digits / gain + 0.3), count / block
    return passes + (COSTS.narrow_products if ratio > 1 else 0.35 * passes) * (ratio - 1)


def basis(n: int, count: int, block: int, size: float, rank: int, steps: float) -> float:
    """Return the cost of the solver's algebra on a basis of `size` vectors."""
    # A step reads the basis seven times and the preconditioner four, as if for 8 more vectors.
    reading = 1.5 * COSTS.flop * n * (7 * size + 4 * rank) * (block + 8)
    step = COSTS.davidson_step if rank else COSTS.lanczos_step
    return steps * (step + reading) + eigenpairs(size, count) * (steps / 2 if rank else 4)


def _trend(history: list[tuple[int, float]]) -> tuple[float, float]:
    """Return the digits that the pivots have gained, and the power of the rank that they follow.

    That is how they grow for a smooth kernel on a surface.
    """
    (_, first), (rank, left) = history[0], history[-1]
    before, earlier = next(point for point in reversed(history) if point[0] <= 0.7 * rank)
    gained, power = math.log(first / left), 1.0
    if before and left < earlier < first:
        power = math.log(gained / math.log(first / earlier)) / math.log(rank / before)
    return gained, min(max(power, 0.3), 1.5)


def trace_at(history: list[tuple[int, float]], rank: int) -> float:
    """Return the residual trace that `rank` pivots should leave."""
    (_, first), (reached, left) = history[0], history[-1]
    if not 0 < left < first:
        return left
    gained, power = _trend(history)
    return first * math.exp(-gained * (rank / reached) ** power)


def rank_for(history: list[tuple[int, float]], target: float) -> float:
    """Return the rank at which the residual trace should reach `target`."""
    (_, first), (rank, left) = history[0], history[-1]
    if not 0 < target < left < first:
        return rank if left <= target else math.inf
    gained, power = _trend(history)
    return rank * (math.log(first / target) / gained) ** (1 / power)
