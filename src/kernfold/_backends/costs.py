"""What a backend tells the planner, and the cost of one kernel value in nanoseconds on one core.

`benchmarks/sweep.py --all WORD` prints estimates beside times. Its cases "d=3", "d=300" and
"laplacian" support these coefficients.
"""

from typing import NamedTuple

from scipy import sparse

from .operands import Operand


class Costs(NamedTuple):
    """All that the planner knows of a backend, for one kernel and one kind of rows."""

    value: float
    """The cost of one kernel value. A device gives its own time multiplied by
    `Rows.lead_over_host`, the number of cores that it is taken to be worth."""
    fuses: bool = False
    """Whether a tile is multiplied while it is in cache, which makes small products cheap."""
    gains_in_single: bool = False
    """Whether products in float32 are about twice as quick."""
    skips_tiles: bool = False
    """Whether `symmetric_matvec` leaves out the tiles that a narrow kernel makes negligible."""
    stores_values: bool = False
    """Whether `value_store` gives room, so that later normal products compute no values."""
    triangles: int = 1
    """How many triangles of the matrix a symmetric product computes, unless its tiles are kept."""
    landmark_multiple: int = 64
    """A normal product takes about as long for any number of landmarks up to a multiple of this."""


class Linear(NamedTuple):
    """A fixed cost, and a cost for each number that a row stores."""

    fixed: float
    each: float

    def of(self, count: float) -> float:
        """Return the cost for so many numbers."""
        return self.fixed + self.each * count


DENSE = {
    "products": Linear(0.7, 0.032),
    "differences": Linear(0.7, 0.07),
    "ratios": Linear(0.7, 0.11),
    "function": Linear(8.0, 0.5),
    "precomputed": Linear(1.0, 0.0),
}
"""By the kind of the sum over the features."""

_SPARSE = DENSE | {
    "products": Linear(12.0, 0.05),
    "differences": Linear(20.0, 12.0),
    "ratios": Linear(20.0, 100.0),
}

_LEAST_ON_ARRAYS = 5.0
"""On arrays, each step of a profile is a sweep of its own over the tile."""

COMBINING_ON_ARRAYS = 2.0
"""For each part of a composite kernel."""


def kind_of(sample: Operand) -> str:
    """Return the key of an elementary kernel's cost, for rows that are not packed as integers."""
    evaluator = sample.evaluator
    reduction = evaluator.expansion or evaluator.reduction
    if reduction is None:
        return "precomputed" if evaluator.traits.precomputed else "function"
    return {"counts": "products", "abundances": "differences"}.get(reduction.kind, reduction.kind)


def on_arrays(sample: Operand) -> float:
    """Return the cost of a value that `KernelEvaluator.tile` computes."""
    if sample.evaluator.parts:
        return sum(on_arrays(part) + COMBINING_ON_ARRAYS for part in sample.parts)
    if sparse.issparse(sample.block):
        cost = _SPARSE[kind_of(sample)]
        stored = sample.block.nnz / sample.size
    else:
        cost = DENSE[kind_of(sample)]
        stored = sample.n_features
    return max(cost.fixed, _LEAST_ON_ARRAYS) + cost.each * stored
