"""What a fit keeps of the rows: their moments, or the rows themselves while those are smaller.

A model that is stored keeps no rows: see `without_rows`.
"""

import functools
import math
import operator
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from ..._arrays import (
    Array,
    Block,
    cast,
    dense,
    is_tensor,
    namespace,
    squared_norms,
    stacked,
    to_device,
    to_host,
)
from ..._backends import class_moments
from ..._engines import Rows, rows_of
from ..._engines.base import rows_per_block
from ..._messages import Message, Wording
from ..._moments.by_class import class_sums, less_by_class, rows_per_moments_block
from ..._moments.sums import ClassMoments, Detail, Means
from ..._runtime.machine import default_memory_limit, thread_count
from ...errors import MemoryLimitError
from .centred_rows import CentredRows
from .factors import FactoredMoments, would_fill_in

_MOST_BLOCK_PRODUCTS = 2**33
"""The most multiplications in one block of a moments pass, so that it ends within a second."""


@dataclass(frozen=True)
class Labelled:
    """A table with the class number and the weight of each row, wherever they live."""

    rows: Rows
    labels: Any
    weights: Any | None
    n_classes: int

    @property
    def wide(self) -> bool:
        """Whether there are more features than rows."""
        return self.rows.shape[1] > self.rows.shape[0]


@dataclass(frozen=True)
class KeptRows:
    """The rows of positive weight, on the host."""

    rows: Block
    labels: Array
    weights: Array
    counts: Array

    def renumbered(self, places: Array, n_classes: int) -> "KeptRows":
        """Return the same rows with class j as number ``places[j]`` of `n_classes`."""
        return _kept(self.rows, places[self.labels], self.weights, n_classes)

    def weighted(self, weights: Array) -> "KeptRows":
        """Return the rows with these weights, less those of weight 0."""
        chosen = weights > 0
        return _kept(self.rows[chosen], self.labels[chosen], weights[chosen], len(self.counts))

    def centred_rows(self) -> CentredRows:
        """Return the rows about the means of their classes."""
        return CentredRows.of(self.rows, self.labels, self.weights, len(self.counts))

    def labelled(self, n_jobs: int | None) -> Labelled:
        """Return the rows as a table for a pass."""
        return Labelled(rows_of(self.rows, n_jobs), self.labels, self.weights, len(self.counts))


ClassStatistics: TypeAlias = ClassMoments | KeptRows | FactoredMoments
"""What a fit knows of the rows, from which it can go on with more."""


def _kept(rows: Block, labels: Array, weights: Array, n_classes: int) -> KeptRows:
    return KeptRows(rows, labels, weights, np.bincount(labels, weights, n_classes))


def require_memory(entries: float, shape: tuple[int, int], side: int) -> None:
    """Refuse work on a table of `shape` whose matrices of `side` rows have too many `entries`."""
    needed = 8 * entries
    limit = default_memory_limit()
    if needed <= limit:
        return
    raise MemoryLimitError(
        Message(
            "Discriminant analysis of {n:,} rows and {width:,} features works on {side:,} × "
            "{side:,} matrices and needs about {needed:,.1f} GB, but {limit:,.1f} GB (half of the "
            "memory) is the limit.",
            "Use fewer features, for instance the components of {linear_pca}.",
            n=shape[0],
            width=shape[1],
            side=side,
            needed=needed / 1e9,
            limit=limit / 1e9,
            linear_pca=Wording("KernelPCA(kernel='linear')", "kernfold kpca --kernel linear"),
        )
    )


def _require_room_for_rows(n: int, width: int, is_sparse: bool) -> None:
    """Refuse wide data unless three n × n matrices fit, and three copies of dense rows."""
    entries = 3 * n * n
    if not is_sparse:
        entries += 3 * n * width
    require_memory(entries, (n, width), n)


def keep_rows(data: Labelled) -> KeptRows:
    """Copy wide data to the host."""
    n, width = data.rows.shape
    _require_room_for_rows(n, width, data.rows.sparse)
    weights = np.ones(n) if data.weights is None else np.array(to_host(data.weights))
    labels = np.array(to_host(data.labels), np.intp)
    kept = _kept(data.rows.take(np.arange(n)), labels, weights, data.n_classes)
    return kept if weights.all() else kept.weighted(weights)


def moments_step(data: Labelled, detail: Detail, copies: int = 1) -> int:
    """Return the rows in a block of a moments pass, once its results are known to fit in memory."""
    n, width = data.rows.shape
    step = rows_per_moments_block(width, data.n_classes, detail, data.rows.sparse)
    if data.rows.in_place and data.weights is None and copies == 1:
        # Nothing copies such a block whole, so only the time to answer Ctrl-C limits its length.
        # Eight blocks still keep several threads busy.
        longest = min(n // 8, 6 * step, _MOST_BLOCK_PRODUCTS // width**2)
        step = max(step, longest)
    if detail == "pooled":
        matrices = 1
    elif detail == "squares":
        matrices = 2 * data.n_classes  # the third moments are as large as the scatter
    else:
        matrices = data.n_classes
    threads = min(thread_count(data.rows.n_jobs), math.ceil(n / step))
    results_held = 2 + 2 * threads
    require_memory(results_held * copies * matrices * width**2, (n, width), width)
    return step


def moments_of(data: Labelled, detail: Detail) -> ClassMoments:
    """Make one moments pass."""
    work = functools.partial(class_moments, n_classes=data.n_classes, detail=detail)
    step = moments_step(data, detail)
    labels = data.labels
    if detail != "pooled" and is_tensor(labels):  # The host cuts each block into its classes.
        labels = to_host(labels)

    def summed(rows: Rows) -> ClassMoments:
        return rows.reduce(work, ClassMoments.merge, labels, data.weights, step=step)

    # Without weights any NaN shows in the scatter, and only then does a second pass find its cell.
    unchecked = data.rows.unchecked()
    if data.weights is None and unchecked is not data.rows:
        with np.errstate(invalid="ignore"):
            moments = summed(unchecked)
        if np.isfinite(moments.scatter.diagonal(axis1=1, axis2=2)).all():
            return moments
    return summed(data.rows)


def statistics_of(data: Labelled, detail: Detail) -> ClassStatistics:
    """Reduce the rows to their moments, or keep them if they are the smaller of the two."""
    return keep_rows(data) if data.wide else moments_of(data, detail)


def detail_of(moments: ClassMoments | FactoredMoments) -> Detail:
    """Tell what was summed."""
    if isinstance(moments, FactoredMoments):
        return moments.detail
    if moments.fourth is not None:
        return "norms" if len(moments.fourth) == 1 else "squares"
    return "pooled" if len(moments.scatter) == 1 else "classes"


def without_rows(
    statistics: ClassStatistics, detail: Detail
) -> ClassMoments | FactoredMoments | None:
    """Return the statistics in a form in which nothing stands for one row.

    Kept rows turn into moments of this `detail`, or into None if that would fill in sparse rows.
    """
    if isinstance(statistics, ClassMoments):
        return statistics.about_means()
    if isinstance(statistics, FactoredMoments):
        return statistics.rotated()
    if would_fill_in(statistics.rows):
        return None
    nothing = FactoredMoments.empty(len(statistics.counts), statistics.rows.shape[1], detail)
    return _with_rows(nothing, statistics).rotated()


def _with_rows(moments: FactoredMoments, kept: KeptRows) -> FactoredMoments:
    return moments.with_rows(kept.centred_rows()) if len(kept.labels) else moments


def _extended_factors(statistics: FactoredMoments, batch: Labelled) -> ClassStatistics:
    n = len(statistics.factors) + batch.rows.shape[0]
    width = batch.rows.shape[1]
    if n >= width:
        more = moments_of(
            batch, statistics.detail
        )  # first, since it checks the room for the matrices
        return statistics.multiplied_out().merge(more)
    _require_room_for_rows(n, width, is_sparse=False)
    return _with_rows(statistics, keep_rows(batch))


def extended(statistics: ClassStatistics, batch: Labelled, detail: Detail) -> ClassStatistics:
    """Add a batch. Kept rows turn into moments of this `detail` once they outnumber features."""
    if isinstance(statistics, ClassMoments):
        return statistics.merge(moments_of(batch, detail_of(statistics)))
    if isinstance(statistics, FactoredMoments):
        return _extended_factors(statistics, batch)
    if not len(statistics.labels):
        return statistics_of(batch, detail)
    n = len(statistics.labels) + batch.rows.shape[0]
    width = batch.rows.shape[1]
    if n >= width:
        earlier = moments_of(statistics.labelled(batch.rows.n_jobs), detail)
        return earlier.merge(moments_of(batch, detail))
    is_sparse = sparse.issparse(statistics.rows) or batch.rows.sparse
    _require_room_for_rows(n, width, is_sparse)
    more = keep_rows(batch)
    if is_sparse:
        rows = stacked(sparse.csr_array(statistics.rows), sparse.csr_array(more.rows))
    else:
        rows = np.vstack([statistics.rows, more.rows])
    labels = np.concatenate([statistics.labels, more.labels])
    weights = np.concatenate([statistics.weights, more.weights])
    return _kept(rows, labels, weights, batch.n_classes)


def _block_fourth_powers(
    block: Block, labels: Block, weights: Block | None, means: Means, scales: Array
) -> Array:
    labels = cast(to_device(labels, like=block), np.int64)
    rows = less_by_class(dense(block), means.origins, labels)
    rows = less_by_class(rows, means.offsets, labels)
    scales = to_device(scales, like=rows)
    rows *= scales[labels] if len(scales) > 1 else scales
    powers = squared_norms(rows) ** 2
    if weights is not None:
        weights = to_device(weights, like=rows)
        powers = namespace(rows).where(weights > 0, powers, 0)  # a row of weight 0 may overflow
    return class_sums(powers[:, None], labels, weights, len(means.counts))[:, 0]


def fourth_powers(data: Labelled, moments: ClassMoments, scales: Array) -> Array:
    """Pass over the rows for each class's sum of ‖(x − μ) · scale‖⁴.

    `scales` has one row for all classes, or one for each.
    """
    work = functools.partial(_block_fourth_powers, means=moments.means, scales=scales)
    step = rows_per_block(data.rows.shape[1], least=256)
    return data.rows.reduce(work, operator.add, data.labels, data.weights, step=step)
