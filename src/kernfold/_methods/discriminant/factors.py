"""The moments of wide data, as factors that do not say which row is which.

The scatter of n centred rows Z is ZᵀZ, and so it is FᵀF for F = R Z with any orthogonal R. With the
eigenvectors of Z Zᵀ as the rows of R, the rows of F are the scatter's principal axes. They depend
on the scatter alone, so once R is thrown away they tell no more than the d × d matrix would.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from ..._arrays import Array, Block, leading_signs, squared_norms
from ..._moments.by_class import class_sums
from ..._moments.sums import ClassMoments, Detail, Means, merge_means, rounded_means
from .centred_rows import CentredRows

_ROUNDING = 1e-26
"""A factor with less than this share of the largest one's squared length is rounding: its entries
are within about 500 rounding errors of 0."""

_SPARSE_BELOW = 2 / 3
"""An entry of a sparse array takes 12 bytes and a dense cell 8, so fuller rows gain nothing."""


def would_fill_in(rows: Block) -> bool:
    """Tell whether the factors of some rows would take more room than the rows do."""
    return sparse.issparse(rows) and rows.nnz < _SPARSE_BELOW * rows.shape[0] * rows.shape[1]


def _unit_columns(rows: Array) -> Array:
    lengths = np.sqrt(squared_norms(rows.T))
    return rows / np.where(lengths > 0, lengths, 1)


def _principal_rotation(rows: Array, powers: Array | None) -> Array:
    """Return R, without those of its rows that map both `rows` and their `powers` to 0."""
    rows = _unit_columns(rows)
    _, eigenvectors = np.linalg.eigh(rows @ rows.T)
    rotation = eigenvectors.T[::-1]  # the largest eigenvalue first
    factors = rotation @ rows
    # LAPACK's choice of signs would depend on the order of the rows.
    rotation = rotation * leading_signs(factors.T)[:, None]
    sizes = squared_norms(factors)
    if powers is not None:
        sizes += squared_norms(rotation @ _unit_columns(powers))
    needed = sizes > _ROUNDING * sizes.max()
    needed[0] = True  # rows that are all alike keep one factor, of zeros
    return rotation[needed]


@dataclass(frozen=True)
class Rotation:
    """An orthogonal map of rows to the principal axes of their scatter, within each of some groups.

    Attributes
    ----------
    members : list of ndarray
        The positions of each group's rows.
    blocks : list of ndarray
        Each group's R.
    """

    members: list[Array]
    blocks: list[Array]

    @classmethod
    def of(cls, rows: Array, groups: Array, powers: Array | None = None) -> "Rotation":
        """Find the rotation of dense rows, given the number of each one's group."""
        members = [np.flatnonzero(groups == group) for group in np.unique(groups)]
        blocks = [
            _principal_rotation(rows[own], None if powers is None else powers[own])
            for own in members
        ]
        return cls(members, blocks)

    def __call__(self, rows: Array) -> Array:
        """Return ``R @ rows``."""
        pairs = zip(self.blocks, self.members, strict=True)
        return np.vstack([block @ rows[own] for block, own in pairs])

    def groups(self, groups: Array) -> Array:
        """Return the group of each factor, given that of each row."""
        firsts = [own[0] for own in self.members]
        return np.repeat(groups[firsts], [len(block) for block in self.blocks])


def rotated_rows(
    span: CentredRows, row_weights: Array, groups: Array
) -> tuple[CentredRows, Rotation]:
    """Return factors of ``Z.T @ diag(row_weights) @ Z`` in the place of Z, group by group."""
    rows = span.centred() * np.sqrt(row_weights)[:, None]
    rotation = Rotation.of(rows, groups)
    labels = rotation.groups(groups)
    weights = np.ones(len(labels))
    origins, offsets = rounded_means(span.origins, span.offsets)
    factors = CentredRows(
        rotation(rows), labels, weights, span.counts, origins, offsets, rotated=True
    )
    return factors, rotation


@dataclass(frozen=True)
class FactoredMoments:
    """What `ClassMoments` holds, with no d × d matrix.

    Attributes
    ----------
    counts, origins, offsets : ndarray
        As in `ClassMoments`.
    factors : ndarray of shape (m, d)
        F, such that FᵀF is the scatter within the classes.
    labels : ndarray of shape (m,), or None
        The class to whose own scatter each factor belongs. None if only their sum is known.
    powers : ndarray of shape (m, Q), or None
        Further columns P of the same factors, for each row's q (see `ClassMoments`) about its mean
        in the class. So a class's third moments are PᵀF.
    """

    counts: Array
    origins: Array
    offsets: Array
    factors: Array
    labels: Array | None = None
    powers: Array | None = None

    @classmethod
    def empty(cls, n_classes: int, width: int, detail: Detail) -> "FactoredMoments":
        """Return the moments of no rows."""
        means = np.zeros((n_classes, width))
        labels = None if detail == "pooled" else np.zeros(0, np.intp)
        n_powers = {"norms": 1, "squares": width}.get(detail)
        powers = None if n_powers is None else np.zeros((0, n_powers))
        return cls(np.zeros(n_classes), means, means, np.zeros((0, width)), labels, powers)

    @property
    def detail(self) -> Detail:
        """What was summed."""
        if self.powers is not None:
            return "norms" if self.powers.shape[1] == 1 else "squares"
        return "pooled" if self.labels is None else "classes"

    @property
    def _groups(self) -> Array:
        """The number of the scatter to which each factor belongs."""
        return np.zeros(len(self.factors), np.intp) if self.labels is None else self.labels

    def centred_rows(self) -> CentredRows:
        """Return the factors in the place of centred rows. Pooled ones count as the first class."""
        weights = np.ones(len(self.factors))
        return CentredRows(
            self.factors, self._groups, weights, self.counts, self.origins, self.offsets
        )

    def rotated(self) -> "FactoredMoments":
        """Return the same moments, with nothing in them that stands for one row."""
        origins, offsets = rounded_means(self.origins, self.offsets)
        if not len(self.factors):
            return replace(self, origins=origins, offsets=offsets)
        rotation = Rotation.of(self.factors, self._groups, self.powers)
        labels = None if self.labels is None else rotation.groups(self.labels)
        powers = None if self.powers is None else rotation(self.powers)
        factors = rotation(self.factors)
        return FactoredMoments(self.counts, origins, offsets, factors, labels, powers)

    def renumbered(self, places: Array, n_classes: int) -> "FactoredMoments":
        """Return the same moments with class j as number ``places[j]`` of `n_classes`."""
        means = self._without_scatter().renumbered(places, n_classes)
        labels = None if self.labels is None else places[self.labels]
        return FactoredMoments(
            means.counts, means.origins, means.offsets, self.factors, labels, self.powers
        )

    def _without_scatter(self) -> ClassMoments:
        return ClassMoments(self.counts, self.origins, self.offsets, np.empty(0))

    def _as_powers(self, products: Array) -> Array:
        """Sum products of entries over the features, if q is a squared norm."""
        return products.sum(axis=1, keepdims=True) if self.detail == "norms" else products

    def _mean_powers(self) -> Array:
        """Return the mean of q in each class."""
        squares = self._as_powers(self.factors**2)
        return _class_means(squares, self._groups, None, self.counts)

    def fourth_powers(self, scale: Array) -> float:
        """Return Σ ‖z · scale‖⁴ over the centred rows z. For "norms", `scale` is uniform or 0."""
        assert self.powers is not None
        squared_scale = scale.max(keepdims=True) ** 2 if self.detail == "norms" else scale**2
        # ‖z · scale‖² is q · squared_scale. Its squares are summed within and between the classes.
        within = np.square(self.powers @ squared_scale).sum()
        between = self.counts @ np.square(self._mean_powers() @ squared_scale)
        return float(within + between)

    def with_rows(self, batch: CentredRows) -> "FactoredMoments":
        """Return the moments with those of some more rows, each of which adds one factor.

        Two sets of n₁ and n₂ rows, whose means are a gap g apart, have the sum of their scatters
        plus g gᵀ n₁ n₂ / n. The batch's centred rows sum to 0, so adding g √(n₁ / n) to each of
        them adds that term.
        """
        labels = batch.labels
        root_weights = np.sqrt(batch.weights)[:, None]
        means, gaps, new_share = merge_means(
            Means(self.counts, self.origins, self.offsets),
            Means(batch.counts, batch.origins, batch.offsets),
        )
        old_share = 1 - new_share

        centred = batch.centred()
        added = root_weights * (centred + (np.sqrt(old_share) * gaps)[labels])
        all_labels = None if self.labels is None else np.concatenate([self.labels, labels])
        merged = FactoredMoments(*means, np.vstack([self.factors, added]), all_labels)
        if self.powers is None:
            return merged

        # About the new mean, an earlier row z becomes z + s, and its q gains 2 z s + s².
        shifts = -new_share * gaps
        old_powers = self.powers + 2 * self._as_powers(self.factors * shifts[self._groups])
        old_means = self._mean_powers() + self._as_powers(shifts**2)
        new_powers = self._as_powers((centred + (old_share * gaps)[labels]) ** 2)
        new_means = _class_means(new_powers, labels, batch.weights, batch.counts)
        # The new q are centred, and take on the gap between the means of q as the rows took on g.
        new_powers += (np.sqrt(old_share) * (new_means - old_means) - new_means)[labels]
        return replace(merged, powers=np.vstack([old_powers, root_weights * new_powers]))

    def multiplied_out(self) -> ClassMoments:
        """Return the same moments as d × d matrices."""
        if self.labels is None:
            return replace(self._without_scatter(), scatter=(self.factors.T @ self.factors)[None])
        members = [self.labels == label for label in range(len(self.counts))]
        scatter = np.array([self.factors[own].T @ self.factors[own] for own in members])
        moments = replace(self._without_scatter(), scatter=scatter)
        if self.powers is None:
            return moments
        third = np.array([self.powers[own].T @ self.factors[own] for own in members])
        means = self._mean_powers()
        fourth = self.powers.T @ self.powers + (means.T * self.counts) @ means
        return replace(moments, third=third, fourth=fourth)


def _class_means(rows: Array, labels: Array, weights: Array | None, counts: Array) -> Array:
    """Return each class's sum of rows over its count, or 0 for a class that has none."""
    sums = class_sums(rows, labels, weights, len(counts))
    return sums / np.where(counts > 0, counts, 1)[:, None]
