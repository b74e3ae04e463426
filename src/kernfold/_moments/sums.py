"""Counts, means and scatter matrices, of all rows or of each class, and how two sets merge.

Those of a block lie where the block does, and merge there. An engine brings the total to the host.
"""

from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from .._arrays import (
    Array,
    Block,
    dense,
    is_tensor,
    namespace,
    number,
    row_weights,
    scaled,
    to_device,
)

Detail: TypeAlias = Literal["pooled", "classes", "norms", "squares"]
"""How much is summed: one scatter for all classes, or one for each; with "norms" and "squares"
also the third and fourth moments that involve each row's squared norm, or each squared entry."""


@dataclass(frozen=True)
class Moments:
    """Weighted sums of rows taken about a common origin. Two results merge into one."""

    count: float
    sums: Array
    squares: Array

    @property
    def mean(self) -> Array:
        """The mean row, relative to the origin."""
        return self.sums / self.count

    @property
    def scatter(self) -> Array:
        """The sum of the outer products of the rows about their mean."""
        return self.squares - np.outer(self.sums, self.mean)

    def merge(self, other: "Moments") -> "Moments":
        """Return the moments of both sets of rows."""
        return Moments(
            self.count + other.count, self.sums + other.sums, self.squares + other.squares
        )


def outer_sum(rows: Block, weights: Block | None) -> Block:
    """Return the weighted sum of the rows' outer products, by one symmetric rank-k update."""
    if weights is not None:
        rows = scaled(rows, namespace(rows).sqrt(to_device(weights, like=rows)))
    return dense(rows.T @ rows)


def block_moments(features: Block, weights: Block | None = None) -> Moments:
    """Return the moments of a dense block whose rows already lie about the origin."""
    counts = row_weights(features, weights)
    squares = outer_sum(features, None if weights is None else counts)
    return Moments(number(counts.sum()), counts @ features, squares)


class Means(NamedTuple):
    """The count and the mean of one set of rows, or of each of C sets.

    Attributes
    ----------
    counts : number, or ndarray of shape (C,)
    origins, offsets : ndarray of shape (d,) or (C, d)
        The mean is their sum. Kept apart, they lose no digits to a large origin.
    """

    counts: Any
    origins: Array
    offsets: Array


def merge_means(first: Means, second: Means) -> tuple[Means, Array, Array]:
    """Return the means of the union of two sets, their gap g, and the second set's share n₂ / n.

    g is the second mean less the first, or 0 if either set is empty. The mean of the union is the
    first mean plus g n₂ / n. Its scatter is the sum of the two scatters plus g gᵀ n₁ n₂ / n (Chan,
    Golub and LeVeque, 1979). The share has a last axis of length 1, so that it multiplies g.
    """
    xp = namespace(first.origins)
    counts = first.counts + second.counts
    first_has_rows = xp.asarray(first.counts > 0)[..., None]
    second_has_rows = xp.asarray(second.counts > 0)[..., None]
    share = xp.asarray(second.counts / xp.where(counts > 0, counts, 1))[..., None]
    gaps = (second.origins - first.origins) + (second.offsets - first.offsets)
    gaps = xp.where(first_has_rows & second_has_rows, gaps, 0)
    origins = xp.where(first_has_rows, first.origins, second.origins)
    offsets = xp.where(first_has_rows, first.offsets + share * gaps, second.offsets)
    return Means(counts, origins, offsets), gaps, share


@dataclass(frozen=True)
class ClassMoments:
    """Weighted moments of rows about the mean of their class. Two results merge into one.

    Attributes
    ----------
    counts : ndarray of shape (C,)
    origins, offsets : ndarray of shape (C, d)
        A point near each class, and the class's mean less that point. Kept apart, they lose no
        digits to a timestamp, and a feature that is constant in a class has a scatter of exactly 0.
    scatter : ndarray of shape (1, d, d) or (C, d, d)
        The sum of z zᵀ over the centred rows z, of all classes or of each.
    third, fourth : ndarray of shape (C, Q, d) and (Q, Q), or None
        The sums of q zᵀ and q qᵀ, where q is ‖z‖² (Q = 1) or the squares of z's entries (Q = d).
    """

    counts: Array
    origins: Array
    offsets: Array
    scatter: Array
    third: Array | None = None
    fourth: Array | None = None

    @property
    def means(self) -> Means:
        """The count and the mean of each class."""
        return Means(self.counts, self.origins, self.offsets)

    def merge(self, other: "ClassMoments") -> "ClassMoments":
        """Return the moments of both sets of rows."""
        means, gaps, share = merge_means(self.means, other.means)
        roots = namespace(gaps).sqrt(self.counts[:, None] * share)
        scatter = outer_products(gaps * roots, len(self.scatter))
        scatter += self.scatter
        scatter += other.scatter
        if self.third is None:
            return ClassMoments(*means, scatter)
        # Each set's rows are now measured from the common mean, and so are shifted.
        own_third, own_fourth = shifted_powers(self, -share * gaps)
        other_third, other_fourth = shifted_powers(other, (1 - share) * gaps)
        return ClassMoments(*means, scatter, own_third + other_third, own_fourth + other_fourth)

    def about_means(self) -> "ClassMoments":
        """Return the same moments with the means as `origins`. A pass leaves a row there."""
        origins, offsets = rounded_means(self.origins, self.offsets)
        return replace(self, origins=origins, offsets=offsets)

    def renumbered(self, places: Array, n_classes: int) -> "ClassMoments":
        """Return the same moments with class j as number ``places[j]`` of `n_classes`."""

        def moved(values: Array) -> Array:
            out = np.zeros((n_classes, *values.shape[1:]))
            out[places] = values
            return out

        return ClassMoments(
            moved(self.counts),
            moved(self.origins),
            moved(self.offsets),
            moved(self.scatter) if len(self.scatter) > 1 else self.scatter,
            None if self.third is None else moved(self.third),
            self.fourth,
        )


def rounded_means(origins: Array, offsets: Array) -> tuple[Array, Array]:
    """Return ``origins + offsets`` and exactly what its rounding loses, by Knuth's two-sum.

    The pair holds the means to as many digits as the arguments do, and does not reveal `origins`.
    """
    means = origins + offsets
    added = means - origins
    return means, (origins - (means - added)) + (offsets - added)


def outer_products(rows: Array, groups: int) -> Array:
    """Return the outer products of one row for each class: summed if `groups` is 1."""
    if groups == 1:
        # For so few rows, GEMM beats SYRK and its mirroring. NumPy takes it only for a copy.
        columns = rows.T if is_tensor(rows) else rows.T.copy()
        return (columns @ rows)[None]
    return rows[:, :, None] * rows[:, None, :]


def shifted_powers(
    moments: ClassMoments, shifts: Array, sums: Array | None = None
) -> tuple[Array, Array]:
    """Return `third` and `fourth` once each class's row of `shifts` is added to its rows.

    `sums` are the sums of each class's rows before the shift. They are 0 by default.

    With z′ = z + s, a squared entry becomes q′ = q + 2 s z + s². If q is a squared norm, each term
    is also summed over the features. The results are Σ q′ z′ᵀ and Σ q′ q′ᵀ, multiplied out.
    """
    assert moments.third is not None
    assert moments.fourth is not None
    by_norm = len(moments.fourth) == 1
    counts = moments.counts[:, None, None]
    shift = shifts[:, :, None]

    def as_q(values: Array) -> Array:
        return values.sum(axis=1, keepdims=True) if by_norm else values

    def times_shift(values: Array) -> Array:
        return shift.mT @ values if by_norm else shift * values

    squared_shift = as_q(shift**2)
    totals = as_q(moments.scatter.diagonal(0, 1, 2)[:, :, None])  # Σ (q + 2 s z)
    cross = times_shift(moments.scatter)  # Σ (s z) zᵀ
    third = moments.third + 2 * cross
    if sums is not None:
        totals = totals + 2 * times_shift(sums[:, :, None])
        third += squared_shift * sums[:, None, :]
    third += (totals + counts * squared_shift) * shift.mT

    # What the fourth moments gain is symmetric, so it is some matrix plus its transpose.
    half = 2 * times_shift((moments.third + cross).mT)
    half = half + (totals + counts * squared_shift / 2) * squared_shift.mT
    return third, moments.fourth + (half + half.mT).sum(axis=0)
