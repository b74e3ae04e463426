"""A growing orthonormal basis with its image, and the eigenpairs that it holds."""

import math

import numpy as np
from scipy.linalg import lapack

from .._arrays import Array
from .._engines.tall import combine, inner
from .dense import leading
from .eigen import Eigenpairs, Goal, Operator, Rough, norms, random_block


class Subspace:
    """At most `capacity` orthonormal vectors, each with its product with the operator."""

    def __init__(self, apply: Operator, n: int, capacity: int, n_jobs: int | None) -> None:
        self._apply, self._n_jobs = apply, n_jobs
        self.n, self.capacity, self.size, self.products = n, min(capacity, n), 0, 0
        self._basis = np.empty((n, self.capacity), order="F")
        self._images = np.empty((n, self.capacity), order="F")
        self._projected = np.empty((self.capacity, self.capacity))
        self._blur = np.zeros(self.capacity)

    def orthonormal(self, block: Array) -> Array:
        """Return orthonormal columns that span what `block` adds to the basis.

        A column that adds nothing is replaced by a random one, so the block keeps its width.
        """
        block = block[:, : self.n - self.size]
        basis, n_jobs = self._basis[:, : self.size], self._n_jobs
        for attempt in range(30):
            overlaps = inner(basis, block, n_jobs)
            if self.size:
                held = combine(basis, overlaps, n_jobs)
                block = np.subtract(block, held, out=held)
            gram = inner(block, block, n_jobs)
            lengths = np.sqrt(gram.diagonal())
            lost = lengths <= (1e-6 if attempt else 1e-100)
            if lost.any():
                fresh = random_block(self.n, len(lost), 31 * self.products + attempt + 1)
                block = np.where(lost, fresh, block)
                continue
            sizes, axes, _ = lapack.dsyevd(gram / lengths / lengths[:, None])
            mix = axes / np.sqrt(np.maximum(sizes, 1e-14)) / lengths[:, None]
            block = combine(block, mix, n_jobs)
            # The basis's own rounding passes to the block through this, and must not build up.
            passed = overlaps @ mix
            if sizes[0] > 0.02 and np.vdot(passed, passed) < 0.5:
                break
        return block

    def extend(self, block: Array, rough: Rough | None = None) -> None:
        """Add a block that `orthonormal` returned, with its image, exact or `rough`."""
        new = slice(self.size, self.size + block.shape[1])
        apply, self._blur[new] = rough or (self._apply, 0.0)
        self._basis[:, new], self._images[:, new] = block, apply(block)
        self.size, self.products = new.stop, self.products + 1
        # From the earlier images, which weigh more in the answer and so are the more exact.
        overlaps = inner(self._images[:, : self.size], self._basis[:, new], self._n_jobs)
        self._projected[: self.size, new], self._projected[new, : self.size] = overlaps, overlaps.T

    def remainder(self, width: int) -> Array:
        """Return the last `width` images, less what the last two blocks of that width hold of them.

        In a Krylov space the earlier blocks hold next to nothing, so one round of `orthonormal`
        does the work of two.
        """
        new, near = (slice(max(self.size - count * width, 0), self.size) for count in (1, 2))
        held = combine(self._basis[:, near], self._projected[near, new], self._n_jobs)
        return np.subtract(self._images[:, new], held, out=held)

    def _rotated(self, mix: Array) -> tuple[Array, Array]:
        basis, images = self._basis[:, : self.size], self._images[:, : self.size]
        return combine(basis, mix, self._n_jobs), combine(images, mix, self._n_jobs)

    def best(self, count: int) -> Eigenpairs:
        """Return the `count` leading Ritz pairs."""
        values, mix = leading(self._projected[: self.size, : self.size], count)
        blur = self._blur[: self.size] @ np.abs(mix)
        return Eigenpairs(values, *self._rotated(mix), self.products, blur)

    def make_room(self, width: int, count: int) -> None:
        """Restart, if `width` more vectors would not fit, from the Ritz pairs that matter most.

        Those are the leading `count`, then the largest in magnitude: left out, they would have to
        be found again before the wanted ones could improve.
        """
        if self.size + width <= self.capacity:
            return
        values, mix = leading(self._projected[: self.size, : self.size], None)
        others = count + np.argsort(-np.abs(values[count:]), kind="stable")
        self.size, old = max(count, min(self.capacity // 2, self.capacity - width)), self.size
        kept = np.r_[:count, others[: self.size - count]]
        for part in (self._basis, self._images):
            part[:, : self.size] = combine(part[:, :old], mix[:, kept], self._n_jobs)
        self._projected[: self.size, : self.size] = np.diag(values[kept])
        self._blur[: self.size] = self._blur[:old] @ np.abs(mix[:, kept])


class Progress:
    """Follows the residuals of an iteration, and says when it is over."""

    def __init__(self, goal: Goal) -> None:
        self._goal = goal
        self._history: list[tuple[int, float]] = []

    def excess(self, pairs: Eigenpairs, defects: Array) -> Array:
        """Return each residual as a multiple of what is allowed."""
        excess = (norms(defects) + pairs.blur) / np.maximum(
            self._goal.allowed(pairs.values), 1e-300
        )
        self._history.append((pairs.products, float(excess[: self._goal.count].max())))
        return excess

    def is_over(self, space: Subspace, pairs: Eigenpairs) -> bool:
        """Tell whether the goal is met, or can no longer be."""
        goal, (products, worst) = self._goal, self._history[-1]
        earlier = [excess for at, excess in self._history if at <= products - 20]
        near_noise = worst * goal.allowed(pairs.values).min() < 30 * goal.rounding(pairs.values)
        stalled = near_noise and bool(earlier) and worst > 0.9 * min(earlier)
        return worst <= 1 or stalled or products >= goal.max_products or space.size == space.n

    def steps_left(self) -> float:
        """Estimate the products still needed, from below: the rate grows as they go on."""
        (now, worst), rate = self._history[-1], 3.5
        if len(self._history) > 1:
            before, was = self._history[-2]
            rate = 1 + 1.1 * max(math.log(was / worst) / (now - before), 0)
        return math.log(worst) / rate
