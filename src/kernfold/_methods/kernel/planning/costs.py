"""What the steps of the routes cost, in nanoseconds on one core, beyond the kernel's own values.

Only the ratios matter, but for the warning of a long fit. No cost depends on the number of threads,
so neither does the route. `benchmarks/sweep.py --all WORD` prints estimates beside times, and each
coefficient names the word of the cases that support it.
"""

import math

from .plans import ProblemSizes

FLOP = 0.016
"""An operation in a large matrix product, at the rate of `dgemm`."""

CENTRING = 6.0
"""For each entry of a dense matrix."""

KEEPING = 1.6
"""To write a value to a kept tile: "n=6000", "n=15000"."""

FROM_MEMORY = 0.85
"""To read it again."""

FROM_CACHE = 0.35
"""The same, for a table of up to `CACHED_ROWS`, whose tiles stay in the last cache."""

CACHED_ROWS = 2500

FACTOR_ENTRY = 0.8
"""To read an entry of F for both halves of F (Fᵀ V): "d=2000"."""

IN_SINGLE = 0.5
"""The share of a product's cost that is left in float32."""

WIDE_BLOCK = 18
"""From so many vectors on, a block is wider than any that only fills the registers."""

_PIVOT = 8e4
"""Python's and LAPACK's share of one pivot: "gamma=0.003"."""

_LANCZOS_STEP = 4.6e5
_DAVIDSON_STEP = 1.4e6
"""A solver's work between two products, apart from that on its long vectors: "n=1000", "n=3000"."""

_MOST_PRODUCTS = 30.0
"""No spectrum is taken to need more products than this for ten digits."""

_NARROW_PRODUCTS = 2.5
"""The further products for each further time that a narrow block goes into the wanted pairs."""

_WIDENING = 0.8
"""The digits that a product gains with each tenfold of vectors, on a spectrum like 1 / j."""

_NEAR_ROWS = 2500
"""The rows by which blocks reach beyond the pairs that matter: "map"."""


def product_entry(vectors: int) -> float:
    """Return the cost of multiplying one value and its mirror image by so many vectors."""
    return 0.12 + 0.088 * vectors


def explicit_feature(count: float) -> float:
    """Return the cost of one explicit feature of a row, with its part of the scatter: "poly"."""
    return 3.0 + 0.032 * count


def nystrom_feature(rank: int) -> float:
    """Return the cost of mixing one of a row's Nyström features: "gamma=0.003"."""
    return 1.5 + 0.0288 * rank


def near_share(pairs: float, n: int, d: int) -> float:
    """Return the share of the blocks that hold a share of `pairs` of rows, which lie close."""
    return min(pairs ** (1 / d) + (_NEAR_ROWS / n) ** (1 / d), 1.0) ** d


def eigenpairs(sizes: ProblemSizes, n: float, count: float) -> float:
    """Return the cost of LAPACK, doubled since it leaves other cores idle: "n=300", "k=150"."""
    is_few = count <= n / 6
    return sizes.lead_over_host * n * n * (80.0 + 0.09 * n if is_few else 170.0 + 0.16 * n)


def pivots(sizes: ProblemSizes, n: int, rank: int, passes: float) -> float:
    """Return the cost of finding `rank` pivots, and of passes that work out their features."""
    pool = min(n, max(1000, 5 * rank))
    per_row = rank * (sizes.value_cost + nystrom_feature(rank))
    return (passes * n + 3 * pool) * per_row + sizes.lead_over_host * _PIVOT * rank


def _digits_per_product(sizes: ProblemSizes, rank: int) -> float:
    """Return the digits that a product gains, if `rank` pivots precondition it: "gamma=5.0"."""
    # The flatness is the variance beyond the first pivots, over that of the wanted components. The
    # preconditioner's error is its mean missed eigenvalue, over the least that is wanted.
    if sizes.trend is not None and sizes.least_value > 0:
        flatness = sizes.trend.last_trace / (sizes.least_value * sizes.n_components)
        relative_error = sizes.trend.trace_at(rank) / (sizes.least_value * max(rank, 1))
    else:
        flatness = 16 / min(sizes.n_components, 4)
        relative_error = 10 / max(rank, 1)
    digits = 10 / min(8.0 + 2.2 * math.sqrt(flatness), _MOST_PRODUCTS)
    if rank:
        digits += 0.5 * math.log10(1 + 1 / max(relative_error, 1e-12))
    return digits


def products(sizes: ProblemSizes, rank: int, block: int) -> float:
    """Return the products that an iteration with blocks of so many vectors should take."""
    gain = _digits_per_product(sizes, rank)
    if block >= max(WIDE_BLOCK, 2 * sizes.n_components):
        gain += _WIDENING * math.log10(block / sizes.n_components)
        return max(2, sizes.digits / gain + 1.3)
    with_a_vector_each = max(2, sizes.digits / gain + 0.3)
    pairs_per_vector = sizes.n_components / block
    slope = _NARROW_PRODUCTS if pairs_per_vector > 1 else 0.35 * with_a_vector_each
    return with_a_vector_each + slope * (pairs_per_vector - 1)


def solver_algebra(sizes: ProblemSizes, block: int, size: float, rank: int, steps: float) -> float:
    """Return the cost of the solver's own work, on a basis of `size` vectors."""
    # A step reads the basis seven times and the preconditioner four, as if for 8 more vectors.
    reading = 1.5 * FLOP * sizes.n * (7 * size + 4 * rank) * (block + 8)
    on_host = sizes.lead_over_host * (_DAVIDSON_STEP if rank else _LANCZOS_STEP)
    ritz_steps = steps / 2 if rank else 4
    return steps * (on_host + reading) + ritz_steps * eigenpairs(sizes, size, sizes.n_components)
