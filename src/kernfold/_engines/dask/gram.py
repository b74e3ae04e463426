"""The symmetric pass on a cluster: a task for each pair of panels of rows."""

import functools
from typing import Any

import dask
import numpy as np
from dask.task_spec import DataNode, Task, TaskRef

from ..._arrays import Array, Block, spans, stacked
from ..._backends.fallback import with_fallback
from ..._backends.gram import GramOptions, HostGram
from ..._backends.llvm.layout import WIDTH
from ...kernels._evaluator import KernelEvaluator
from .chunks import chunk_of, cut_into, new_name, result_of

_PANEL_ROWS = 8192
"""A pair of such panels takes long enough to hide what the scheduler spends on a task."""

_MOST_PANELS = 32
"""That is 528 pairs, and 32 partial sums of each row in the workers' memory."""


def _panels(n: int) -> list[slice]:
    """Cut the rows by their number alone, so that the size of the cluster changes no bit."""
    # Up to 8 shorter ones keep a few workers evenly busy, and still suit the compiled loop.
    count = min(max(-(-n // _PANEL_ROWS), min(n // 2560, 8), 1), _MOST_PANELS)
    return spans(n, -(-n // (count * WIDTH)) * WIDTH)


@with_fallback
def _pair(
    evaluator: KernelEvaluator, options: GramOptions, *operands: Block
) -> tuple[Array, Array, int]:
    """Return what one panel, or two, add to the earlier's rows and the later's, and the cost."""
    rows, vectors = stacked(*operands[::2]), stacked(*operands[1::2])
    split = len(operands[1]) if len(operands) > 2 else 0
    with np.errstate(over="ignore", invalid="ignore"):  # the solver looks for overflow
        gram = HostGram(evaluator, rows, options._replace(split=split), n_jobs=1)
        images = gram.multiply(vectors)
    return images[:split], images[split:], gram.entries


def _panel_sum(number: int, *pairs: tuple[Array, Array, int]) -> tuple[Array, int]:
    """Add up a panel's part of its pairs with each panel in turn."""
    with np.errstate(over="ignore", invalid="ignore"):
        images = sum(pair[other <= number] for other, pair in enumerate(pairs))
    return np.asarray(images), sum(pair[2] for pair in pairs[: number + 1])


def _whole(*sums: tuple[Array, int]) -> tuple[Array, int]:
    images, entries = zip(*sums, strict=True)
    return np.concatenate(images), sum(entries)


class DaskGram:
    """`Gram` on a cluster. The rows stay on the workers, and each product sends the vectors."""

    def __init__(self, evaluator: KernelEvaluator, rows: Any, options: GramOptions) -> None:
        self._cuts, self.entries = _panels(rows.shape[0]), 0
        self.landmarks = cut_into(rows, tuple(c.stop - c.start for c in self._cuts)).persist()
        self._work = functools.partial(
            _pair, evaluator, options._replace(storage="tiles recomputed")
        )

    def multiply(self, vectors: Array) -> Array:
        """Return K V for an (n, b) array."""
        part, pair, total = map(new_name, ("vectors", "pair", "sum"))
        tasks, numbers = [], range(len(self._cuts))
        for i, cut in enumerate(self._cuts):
            tasks.append(DataNode((part, i), np.ascontiguousarray(vectors[cut])))
            for j in range(i + 1):
                sides = [(chunk_of(self.landmarks, k), TaskRef((part, k))) for k in sorted({j, i})]
                tasks.append(Task((pair, i, j), self._work, *sum(sides, ())))
            pairs = [TaskRef((pair, max(i, j), min(i, j))) for j in numbers]
            tasks.append(Task((total, i), _panel_sum, i, *pairs))
        keys = [(total, i) for i in numbers]
        # Dask would advise scattering the vectors, but they would then be lost with their worker.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}):
            images, entries = result_of(_whole, keys, tasks, [self.landmarks])
        self.entries += entries
        return images
