"""The symmetric product on a cluster: a task for each pair of panels of rows."""

import functools
from typing import Any, NamedTuple

import dask
import numpy as np
from dask.task_spec import DataNode, Task, TaskRef

from ..._arrays import Array, Block, spans, stacked
from ..._backends.base import BLOCK_MULTIPLE, Backend
from ..._backends.fallback import with_fallback
from ..._backends.gram import GramOptions
from ...kernels._evaluator import KernelEvaluator
from .chunks import chunk_of, cut_into, new_name, result_of

_PANEL_ROWS = 8192
"""A pair of such panels takes long enough to hide what the scheduler spends on a task."""

_MOST_PANELS = 32
"""That is 528 pairs, and 32 partial sums of each row in the workers' memory."""

_SHORT_PANELS = 8
"""A short table is cut into up to so many panels, which keep a few workers evenly busy."""

_SHORTEST_PANEL = 2560
"""A backend needs about so many rows to reach its full speed."""


def _panels(n: int) -> list[slice]:
    """Cut the rows by their number alone, so that the size of the cluster changes no bit."""
    count = max(-(-n // _PANEL_ROWS), min(n // _SHORTEST_PANEL, _SHORT_PANELS), 1)
    count = min(count, _MOST_PANELS)
    return spans(n, -(-n // (count * BLOCK_MULTIPLE)) * BLOCK_MULTIPLE)


class _PairProducts(NamedTuple):
    """What the block between two panels adds to the rows of each."""

    earlier: Array
    """It is empty for a panel's block with itself."""
    later: Array
    entries: int


@with_fallback
def _pair(
    backend: Backend, evaluator: KernelEvaluator, options: GramOptions, *operands: Block
) -> _PairProducts:
    """Multiply by one block. The operands are the rows and the vectors of one panel, or of two."""
    rows = stacked(*operands[::2])
    vectors = stacked(*operands[1::2])
    split = len(operands[1]) if len(operands) > 2 else 0
    with np.errstate(over="ignore", invalid="ignore"):  # The solver looks for overflow.
        gram = backend.symmetric_matvec(evaluator, rows, options._replace(split=split), n_jobs=1)
        products = gram.multiply(vectors)
    return _PairProducts(products[:split], products[split:], gram.entries)


def _panel_sum(number: int, *pairs: _PairProducts) -> tuple[Array, int]:
    """Add up a panel's share of its pairs with each panel in turn, and count their values once."""
    shares = [pair.later if other <= number else pair.earlier for other, pair in enumerate(pairs)]
    with np.errstate(over="ignore", invalid="ignore"):
        total = np.asarray(sum(shares))
    return total, sum(pair.entries for pair in pairs[: number + 1])


def _joined(*sums: tuple[Array, int]) -> tuple[Array, int]:
    products, entries = zip(*sums, strict=True)
    return np.concatenate(products), sum(entries)


class DaskGram:
    """`Gram` on a cluster. The rows stay on the workers, and each product sends the vectors."""

    def __init__(
        self, backend: Backend, evaluator: KernelEvaluator, rows: Any, options: GramOptions
    ) -> None:
        self._panels = _panels(rows.shape[0])
        self.rows = cut_into(rows, tuple(p.stop - p.start for p in self._panels)).persist()
        self.entries = 0
        options = options._replace(storage="tiles recomputed")
        self._work = functools.partial(_pair, backend, evaluator, options)

    def multiply(self, vectors: Array) -> Array:
        """Return K V for an (n, b) array."""
        part, pair, total = map(new_name, ("vectors", "pair", "sum"))
        numbers = range(len(self._panels))
        tasks = []
        for i, panel in enumerate(self._panels):
            tasks.append(DataNode((part, i), np.ascontiguousarray(vectors[panel])))
            for j in range(i + 1):
                operands = []
                for side in sorted({j, i}):
                    operands += [chunk_of(self.rows, side), TaskRef((part, side))]
                tasks.append(Task((pair, i, j), self._work, *operands))
            pairs = [TaskRef((pair, max(i, j), min(i, j))) for j in numbers]
            tasks.append(Task((total, i), _panel_sum, i, *pairs))
        keys = [(total, i) for i in numbers]
        # Dask would advise scattering the vectors, but they would then be lost with their worker.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}):
            products, entries = result_of(_joined, keys, tasks, [self.rows])
        self.entries += entries
        return products
