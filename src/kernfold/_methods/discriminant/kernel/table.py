"""Rows with their classes, and the tables that are cut from them."""

import functools
import operator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ...._arrays import Array, Block, to_host
from ...._engines import Rows, rows_of
from ...sampling import UNUSUAL_SEED, allotted, uniform_variates
from ..statistics import Labelled

NO_ROWS: Array = np.empty(0, int)


@dataclass(frozen=True)
class Table(Labelled):
    """Labelled rows with the totals of their classes.

    The user's whole table may have its labels on a cluster, and None for its weights. Every other
    table has both as arrays on the host.

    Attributes
    ----------
    counts, sizes : ndarray of shape (C,)
        The weight of each class, and the number of its rows that have any.
    """

    weights: Any
    counts: Array
    sizes: Array

    @classmethod
    def of(cls, rows: Rows, labels: Array, weights: Array, n_classes: int) -> "Table":
        """Return the table of labels and weights that are on the host."""
        counts = np.bincount(labels, weights, n_classes)
        sizes = np.bincount(labels[weights > 0], minlength=n_classes)
        return cls(rows, labels, weights, n_classes, counts, sizes)

    @property
    def total_weight(self) -> float:
        """That of all the classes."""
        return float(self.counts.sum())

    def with_a_weight(self) -> "Table":
        """Return the table of the rows that have a weight, left where they are."""
        if self.weights is None or self.weights.all():
            return self
        kept = np.flatnonzero(self.weights)
        labels = to_host(self.labels)[kept]
        return replace(self, rows=self.rows.subset(kept), labels=labels, weights=self.weights[kept])

    def fetched(self, positions: Array) -> tuple["Table", Array]:
        """Return some rows on the host, and the former number of each of their classes."""
        classes, labels = np.unique(to_host(self.labels[positions]), return_inverse=True)
        rows = rows_of(self.rows.take(positions), self.rows.n_jobs)
        weights = np.ones(len(positions)) if self.weights is None else self.weights[positions]
        return Table.of(rows, labels, weights, len(classes)), classes

    def drawn(self, size: int, least: int) -> tuple["Table", Array]:
        """Return about `size` rows, with about `least` of each class or more, and their positions.

        Rows on a cluster are fetched, and any others stay where they are.
        """
        n = self.rows.shape[0]
        if n <= size:
            positions = np.arange(n)
            labels = to_host(self.labels)
        else:
            sizes = self.sizes.astype(int)
            work = functools.partial(_draw, allotted(size, sizes, sizes, least) / sizes)
            columns = (self.rows.positions(), self.labels)
            step = self.rows.reading_step
            draws = self.rows.reduce(work, operator.add, *columns, step=step)
            positions, labels = map(np.concatenate, zip(*draws, strict=True))

        rows = self.rows
        if not rows.in_process:
            rows = rows_of(rows.take(positions), rows.n_jobs)
        elif len(positions) < n:
            rows = rows.subset(positions)
        weights = np.ones(len(positions)) if self.weights is None else self.weights[positions]
        return Table.of(rows, labels, weights, self.n_classes), positions


class _Draw(NamedTuple):
    """The rows that were drawn from one block."""

    positions: Array
    labels: Array


def _draw(chances: Array, _block: Block, positions: Any, labels: Block) -> list[_Draw]:
    """Draw each row with the chance of its class."""
    labels = to_host(labels)
    chosen = np.flatnonzero(uniform_variates(UNUSUAL_SEED, positions) < chances[labels])
    return [_Draw(int(positions[0]) + chosen, labels[chosen])]
