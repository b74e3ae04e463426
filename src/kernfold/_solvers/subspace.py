"""A growing orthonormal basis with its image under an operator, and its Ritz pairs."""

import math

import numpy as np
from scipy.linalg import lapack

from .._arrays import Array, Block, namespace
from .dense import leading
from .eigen import Eigenpairs, LowPrecision, Operator
from .vectors import Vectors

_MOST_ROUNDS = 30
"""Orthonormalisation takes two or three rounds, and a few more for each column that it replaces."""

_WELL_CONDITIONED = 0.02
"""One round makes unit columns orthonormal if their Gram matrix has no eigenvalue below this."""


class Subspace:
    """At most `capacity` orthonormal vectors, each with its product with the operator.

    Attributes
    ----------
    size : int
        The number of vectors.
    products : int
        The number of blocks that the operator has been applied to.
    next_value : float
        The Ritz value after those that `ritz_pairs` last gave.
    """

    def __init__(self, apply: Operator, n: int, capacity: int, vectors: Vectors) -> None:
        self.n = n
        self.capacity = min(capacity, n)
        self.size = 0
        self.products = 0
        self.next_value = -math.inf
        self._apply = apply
        self._vectors = vectors
        self._basis = vectors.empty(n, self.capacity)
        self._images = vectors.empty(n, self.capacity)
        self._projected = np.empty((self.capacity, self.capacity))
        self._product_error = np.zeros(self.capacity)

    def orthonormal(self, block: Block) -> Block:
        """Return orthonormal columns that span what `block` adds to the basis.

        Each round projects the basis out, and then applies SVQB: Stathopoulos and Wu, "A block
        orthogonalization procedure with constant synchronization requirements", SIAM J. Sci.
        Comput. 23 (2002). A column that adds nothing is replaced by a random one.
        """
        vectors = self._vectors
        xp = namespace(block)
        block = block[:, : self.n - self.size]
        basis = self._basis[:, : self.size]
        for attempt in range(_MOST_ROUNDS):
            overlaps = vectors.inner(basis, block)
            if self.size:
                projection = vectors.combine(basis, overlaps)
                block = xp.subtract(block, projection, out=projection)
            gram = vectors.inner(block, block)
            lengths = np.sqrt(gram.diagonal())
            # After the first round the columns had length 1, so a short one was all rounding.
            is_lost = lengths <= (1e-6 if attempt else 1e-100)
            if is_lost.any():
                fresh = vectors.random(self.n, len(is_lost), 31 * self.products + attempt + 1)
                block = xp.where(vectors.placed(is_lost), fresh, block)
                continue
            values, axes, _ = lapack.dsyevd(gram / lengths / lengths[:, None])
            mix = axes / np.sqrt(np.maximum(values, 1e-14)) / lengths[:, None]
            block = vectors.combine(block, mix)
            # The basis's own rounding passes to the block through this, and must not build up.
            inherited = overlaps @ mix
            if values[0] > _WELL_CONDITIONED and np.vdot(inherited, inherited) < 0.5:
                break
        return block

    def extend(self, block: Block, low_precision: LowPrecision | None = None) -> None:
        """Add a block that `orthonormal` returned, with its image, exact or in `low_precision`."""
        new = slice(self.size, self.size + block.shape[1])
        apply, error = low_precision or (self._apply, 0.0)
        self._basis[:, new] = block
        self._images[:, new] = apply(block)
        self._product_error[new] = error
        self.size = new.stop
        self.products += 1
        # These come from the earlier images, which weigh more in the answer and are the more exact.
        overlaps = self._vectors.inner(self._images[:, : self.size], self._basis[:, new])
        self._projected[: self.size, new] = overlaps
        self._projected[new, : self.size] = overlaps.T

    def restart(self) -> None:
        """Forget every vector."""
        self.size = 0

    def next_lanczos_block(self, width: int) -> Block:
        """Return the last `width` images, less their parts along the last two blocks of that width.

        This is the three-term recurrence. The earlier blocks hold next to nothing of the images, so
        one round of `orthonormal` then does the work of two.
        """
        last = slice(max(self.size - width, 0), self.size)
        last_two = slice(max(self.size - 2 * width, 0), self.size)
        coefficients = self._projected[last_two, last]
        projection = self._vectors.combine(self._basis[:, last_two], coefficients)
        return namespace(projection).subtract(self._images[:, last], projection, out=projection)

    def ritz_pairs(self, count: int) -> Eigenpairs:
        """Return the `count` leading Ritz pairs."""
        values, mix = leading(self._projected[: self.size, : self.size], count + 1)
        self.next_value = float(values[count]) if len(values) > count else -math.inf
        self._last_values = values[:count]
        self._last_mix = mix[:, :count]
        return Eigenpairs(
            self._last_values,
            self._vectors.combine(self._basis[:, : self.size], self._last_mix),
            self._vectors.combine(self._images[:, : self.size], self._last_mix),
            self.products,
            self._product_error[: self.size] @ np.abs(self._last_mix),
        )

    def shifted_residuals(self, right_sides: Block, shift: float) -> tuple[Block, float]:
        """Solve (shift − A) x = right_sides in the space, less the latest Ritz pairs.

        Return the part of the residuals that lies outside the space, and its rounding error.
        """
        vectors = self._vectors
        basis = self._basis[:, : self.size]
        mix = self._last_mix
        scale = float(np.abs(self._last_values).max()) + abs(shift) or 1.0
        # Along the pairs that are left out, the system is given the harmless eigenvalue `scale`.
        system = (mix * (self._last_values - shift + scale)) @ mix.T
        system -= self._projected[: self.size, : self.size]
        system.flat[:: self.size + 1] += shift

        coefficients = vectors.inner(basis, right_sides)
        solution = lapack.dgesv(system, _deflated(coefficients, mix))[2]
        solution = _deflated(solution, mix)
        residuals = right_sides + vectors.combine(self._images[:, : self.size], solution)
        residuals -= vectors.combine(basis, vectors.inner(basis, residuals))
        return residuals, 2.0**-48 * scale * float(np.linalg.norm(solution))

    def is_full(self, width: int) -> bool:
        """Tell whether `width` more vectors would not fit."""
        return self.size + width > self.capacity and self.capacity < self.n

    def make_room(self, width: int, count: int) -> None:
        """Restart with room for `width` more vectors, from the Ritz pairs that matter most.

        Those are the leading `count`, then the largest in magnitude: left out, they would have to
        be found again before the wanted ones could improve.
        """
        old_size = self.size
        self.size = max(count, min(self.capacity // 2, self.capacity - width))
        values, mix = leading(self._projected[:old_size, :old_size], None)
        by_magnitude = count + np.argsort(-np.abs(values[count:]), kind="stable")
        kept = np.r_[:count, by_magnitude[: self.size - count]]
        for block in (self._basis, self._images):
            block[:, : self.size] = self._vectors.combine(block[:, :old_size], mix[:, kept])
        self._projected[: self.size, : self.size] = np.diag(values[kept])
        self._product_error[: self.size] = self._product_error[:old_size] @ np.abs(mix[:, kept])


def _deflated(block: Array, axes: Array) -> Array:
    """Return small columns less their parts along some orthonormal axes."""
    return block - axes @ (axes.T @ block)
