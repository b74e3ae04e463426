"""Rows with their classes, and the tables that are cut from them."""

import functools
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ...._arrays import Array, Block, cast, least_places, numbered, stacked, to_device, to_host
from ...._engines import Rows, rows_of
from ...sampling import UNUSUAL_SEED, allotted, uniform_variates
from ..statistics import Labelled

NO_ROWS: Array = np.empty(0, int)

_SPARE_ROOM = 2
"""A draw of some hundred rows or more never has so many times as many as were asked for."""


@dataclass(frozen=True)
class Table(Labelled):
    """Labelled rows with the totals of their classes.

    The user's whole table may have its labels on a cluster or a device, and None for its weights.
    Every other table has both as arrays on the host.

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
            chances = allotted(size, sizes, sizes, least) / sizes
            most = _SPARE_ROOM * size
            draw = self.rows.reduce(
                functools.partial(_draw, chances, most),
                functools.partial(_merged, most),
                self.rows.positions(),
                self.labels,
                step=self.rows.reading_step,
            )
            positions = draw.positions[draw.keys < 1]
            labels = draw.labels[draw.keys < 1]

        rows = self.rows
        if not rows.in_process:
            rows = rows_of(rows.take(positions), rows.n_jobs)
        elif len(positions) < n:
            rows = rows.subset(positions)
        weights = np.ones(len(positions)) if self.weights is None else self.weights[positions]
        return Table.of(rows, labels, weights, self.n_classes), positions


class _Draw(NamedTuple):
    """Some rows, of which those with a key below 1 are drawn."""

    positions: Block
    labels: Block
    keys: Block

    def least(self, most: int) -> "_Draw":
        places = least_places(self.keys, most, below=1)
        return _Draw._make(field[places] for field in self)


def _merged(most: int, a: _Draw, b: _Draw) -> _Draw:
    return _Draw._make(map(stacked, a, b)).least(most)


def _draw(chances: Array, most: int, block: Block, positions: Any, labels: Block) -> _Draw:
    """Draw each row with the chance of its class."""
    labels = cast(to_device(labels, like=block), np.int64)
    variates = uniform_variates(UNUSUAL_SEED, positions, like=block)
    keys = variates / to_device(chances, like=block)[labels]
    return _Draw(int(positions[0]) + numbered(len(keys), like=block), labels, keys).least(most)
