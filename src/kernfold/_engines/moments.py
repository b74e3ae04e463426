"""The moments pass: counts, means and scatter of rows or of their features."""

from dataclasses import dataclass

import numpy as np

from .._arrays import Array, Block, beside, host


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


def block_moments(features: Block, weights: Block | None = None) -> Moments:
    """Return the moments of a dense block whose rows already lie about the origin."""
    weights = np.ones(features.shape[0]) if weights is None else weights
    roots = features if (weights == 1).all() else features * beside(features, weights**0.5)[:, None]
    sums = beside(features, weights) @ features
    return Moments(float(weights.sum()), host(sums), host(roots.T @ roots))
