"""Rows about their class means, for data with more features than rows."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ..._arrays import Array, Block, dense, spans
from ..._moments.by_class import class_origins, class_sums, less_by_class

_SPARSE_PRODUCT_ROWS = 256
"""Sparse rows are multiplied so many at a time: a full result takes more room sparse than dense."""


@dataclass(frozen=True)
class CentredRows:
    """The n × d matrix Z of class-centred rows, as ``rows - pending[labels]``.

    Attributes
    ----------
    rows : ndarray or CSR array of shape (n, d)
    labels, weights : ndarray of shape (n,)
    counts, origins, offsets : ndarray
        As in `ClassMoments`.
    rotated : bool
        Whether `rows` are the principal axes of the scatter, in place of the rows themselves.
    """

    rows: Block
    labels: Array
    weights: Array
    counts: Array
    origins: Array
    offsets: Array
    rotated: bool = False

    @classmethod
    def of(cls, rows: Block, labels: Array, weights: Array, n_classes: int) -> "CentredRows":
        """Centre rows of positive weight."""
        counts = np.bincount(labels, weights, n_classes)
        origins = class_origins(rows, labels, weights, n_classes)
        rows = less_by_class(rows, origins, labels)
        offsets = class_sums(rows, labels, weights, n_classes)
        offsets /= np.where(counts > 0, counts, 1)[:, None]
        if not sparse.issparse(rows):
            rows = less_by_class(rows, offsets, labels)
        return cls(rows, labels, weights, counts, origins, offsets)

    def only(self, chosen: Array) -> "CentredRows":
        """Return the rows at these ascending positions."""
        if len(chosen) == len(self.labels):
            return self
        present, labels = np.unique(self.labels[chosen], return_inverse=True)
        by_class = (self.counts[present], self.origins[present], self.offsets[present])
        return CentredRows(self.rows[chosen], labels, self.weights[chosen], *by_class, self.rotated)

    @property
    def pending(self) -> Array:
        """The part of each class's mean that is still in `rows`, to keep sparse rows sparse."""
        return self.offsets if sparse.issparse(self.rows) else np.zeros_like(self.offsets)

    def centred(self) -> Array:
        """Return Z as a new dense array."""
        return less_by_class(dense(self.rows), self.pending, self.labels)

    def squares(self) -> Array:
        """Return each class's weighted sum of squares of each feature, of shape (C, d)."""
        sums = class_sums(self.rows * self.rows, self.labels, self.weights, len(self.counts))
        return np.maximum(sums - self.counts[:, None] * self.pending**2, 0)

    def products(self, vectors: Array) -> Array:
        """Return ``vectors @ Z.T``."""
        return vectors @ self.rows.T - (vectors @ self.pending.T)[:, self.labels]

    def combine(self, amounts: Array) -> Array:
        """Return ``amounts @ Z``."""
        by_class = class_sums(amounts.T, self.labels, None, len(self.counts))
        return amounts @ self.rows - by_class.T @ self.pending

    def gram(self, scale: Array, members: Array | slice = slice(None)) -> Array:
        """Return the inner products of the rows at `members`, with the features scaled."""
        if not sparse.issparse(self.rows):
            rows = self.rows[members] * scale
            return rows @ rows.T
        rows = sparse.csr_array(self.rows[members] * scale)
        columns = rows.T.tocsr()
        labels = self.labels[members]
        means = self.offsets * scale
        # For a row x with the mean m, and y with m′: (x − m)·(y − m′) = x·y − x·m′ − m·(y − m′).
        with_means = rows @ means.T
        centred_with_means = with_means - (means @ means.T)[labels]
        gram = np.empty((len(labels), len(labels)))
        for cut in spans(len(labels), _SPARSE_PRODUCT_ROWS):
            gram[cut] = dense(rows[cut] @ columns)
            gram[cut] -= with_means[cut][:, labels] + centred_with_means.T[labels[cut]]
        return gram
