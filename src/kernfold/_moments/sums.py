"""What a moments pass gives: counts, means and scatter, whole or by class, which merge."""

from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np

from .._arrays import Array, Block, dense, scaled, to_device, to_host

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


def outer_sum(rows: Block, weights: Array | None) -> Array:
    """Return the weighted sum of the rows' outer products, by one symmetric rank-k update."""
    if weights is not None:
        rows = scaled(rows, to_device(np.sqrt(weights), like=rows))
    return dense(to_host(rows.T @ rows))


def block_moments(features: Block, weights: Block | None = None) -> Moments:
    """Return the moments of a dense block whose rows already lie about the origin."""
    counts = np.ones(features.shape[0]) if weights is None else to_host(weights)
    sums = to_host(to_device(counts, like=features) @ features)
    unequal = weights is not None and not (counts == 1).all()
    return Moments(float(counts.sum()), sums, outer_sum(features, counts if unequal else None))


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

    def merge(self, other: "ClassMoments") -> "ClassMoments":
        """Return the moments of both sets of rows."""
        counts = self.counts + other.counts
        share = (other.counts / np.where(counts > 0, counts, 1))[:, None]
        mine = (self.counts > 0)[:, None]
        gaps = (other.origins - self.origins) + (other.offsets - self.offsets)
        gaps *= mine & (other.counts > 0)[:, None]
        origins = np.where(mine, self.origins, other.origins)
        offsets = np.where(mine, self.offsets + share * gaps, other.offsets)
        scatter = outer_products(gaps * np.sqrt(self.counts[:, None] * share), len(self.scatter))
        scatter += self.scatter
        scatter += other.scatter
        if self.third is None:
            return ClassMoments(counts, origins, offsets, scatter)
        first, second = (
            shifted_powers(self, -share * gaps),
            shifted_powers(other, (1 - share) * gaps),
        )
        return ClassMoments(counts, origins, offsets, scatter, *map(np.add, first, second))

    def about_means(self) -> "ClassMoments":
        """Return the same moments with the means as `origins`, where a pass has one of the rows."""
        origins, offsets = rounded_means(self.origins, self.offsets)
        return replace(self, origins=origins, offsets=offsets)

    def renumbered(self, places: Array, n_classes: int) -> "ClassMoments":
        """Return the same moments with class j as number ``places[j]`` of `n_classes`."""

        def spread(values: Array) -> Array:
            out = np.zeros((n_classes, *values.shape[1:]))
            out[places] = values
            return out

        return ClassMoments(
            spread(self.counts),
            spread(self.origins),
            spread(self.offsets),
            spread(self.scatter) if len(self.scatter) > 1 else self.scatter,
            None if self.third is None else spread(self.third),
            self.fourth,
        )


def rounded_means(origins: Array, offsets: Array) -> tuple[Array, Array]:
    """Return ``origins + offsets`` and exactly what its rounding loses, by Knuth's two-sum.

    The pair holds the means to as many digits as before, and no longer the points they came from.
    """
    means = origins + offsets
    added = means - origins
    return means, (origins - (means - added)) + (offsets - added)


def outer_products(rows: Array, groups: int) -> Array:
    """Return the outer products of one row for each class: summed if `groups` is 1."""
    if groups == 1:
        return (rows.T.copy() @ rows)[None]  # for so few rows, GEMM beats SYRK and its mirroring
    return rows[:, :, None] * rows[:, None, :]


def shifted_powers(
    moments: ClassMoments, shifts: Array, sums: Array | None = None
) -> tuple[Array, Array]:
    """Return `third` and `fourth` once `shifts` is added to the rows, which sum to `sums` or 0."""
    assert moments.third is not None
    assert moments.fourth is not None
    by_norm = len(moments.fourth) == 1
    counts, step = moments.counts[:, None, None], shifts[:, :, None]

    def gathered(values: Array) -> Array:
        return values.sum(axis=1, keepdims=True) if by_norm else values

    def along(values: Array) -> Array:
        return step.mT @ values if by_norm else step * values

    # Each row's q becomes q + 2 along(z) + gain.
    gain = gathered(step**2)
    totals = gathered(moments.scatter.diagonal(axis1=1, axis2=2)[:, :, None])
    turned = along(moments.scatter)
    third = moments.third + 2 * turned
    if sums is not None:
        totals = totals + 2 * along(sums[:, :, None])
        third += gain * sums[:, None, :]
    third += (totals + counts * gain) * step.mT
    half = 2 * along((moments.third + turned).mT) + (totals + counts * gain / 2) * gain.mT
    return third, moments.fourth + (half + half.mT).sum(axis=0)
