"""A growing orthonormal basis with its image, and the eigenpairs that it holds."""

import math

import numpy as np
from scipy.linalg import lapack

from .._arrays import Array
from .dense import leading
from .eigen import Eigenpairs, Goal, LowPrecision, Operator, norms, random_block
from .vectors import combine, inner


class Subspace:
    """At most `capacity` orthonormal vectors, each with its product with the operator."""

    def __init__(self, apply: Operator, n: int, capacity: int, n_jobs: int | None) -> None:
        self._apply, self._n_jobs = apply, n_jobs
        self.n, self.capacity, self.size, self.products = n, min(capacity, n), 0, 0
        self._basis = np.empty((n, self.capacity), order="F")
        self._images = np.empty((n, self.capacity), order="F")
        self._projected = np.empty((self.capacity, self.capacity))
        self._product_error = np.zeros(self.capacity)
        self.runner_up = -math.inf
        """The Ritz value after those that `best` last gave."""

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

    def extend(self, block: Array, low_precision: LowPrecision | None = None) -> None:
        """Add a block that `orthonormal` returned, with its image, exact or in `low_precision`."""
        new = slice(self.size, self.size + block.shape[1])
        apply, self._product_error[new] = low_precision or (self._apply, 0.0)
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
        values, mix = leading(self._projected[: self.size, : self.size], count + 1)
        self.runner_up = float(values[count]) if len(values) > count else -math.inf
        values, mix = self._found = values[:count], mix[:, :count]
        product_error = self._product_error[: self.size] @ np.abs(mix)
        return Eigenpairs(values, *self._rotated(mix), self.products, product_error)

    def shifted_residuals(self, right: Array, shift: float) -> tuple[Array, float]:
        """Solve (shift − A) x = right in the space, less the pairs that `best` last gave.

        Return the part of the residuals that lies outside the space, and its rounding error.
        """
        (values, mix), size, n_jobs = self._found, self.size, self._n_jobs
        basis, top = self._basis[:, :size], float(np.abs(values).max()) + abs(shift) or 1.0
        system = (mix * (values - shift + top)) @ mix.T - self._projected[:size, :size]
        system.flat[:: size + 1] += shift
        loads = inner(basis, right, n_jobs)
        solved = lapack.dgesv(system, loads - mix @ (mix.T @ loads))[2]
        solved -= mix @ (mix.T @ solved)
        residuals = right + combine(self._images[:, :size], solved, n_jobs)
        residuals -= combine(basis, inner(basis, residuals, n_jobs), n_jobs)
        return residuals, 2.0**-48 * top * float(np.linalg.norm(solved))

    def is_full(self, width: int) -> bool:
        """Tell whether `width` more vectors would not fit."""
        return self.size + width > self.capacity and self.capacity < self.n

    def make_room(self, width: int, count: int) -> None:
        """Restart with room for `width` more vectors, from the Ritz pairs that matter most.

        Those are the leading `count`, then the largest in magnitude: left out, they would have to
        be found again before the wanted ones could improve.
        """
        values, mix = leading(self._projected[: self.size, : self.size], None)
        others = count + np.argsort(-np.abs(values[count:]), kind="stable")
        self.size, old = max(count, min(self.capacity // 2, self.capacity - width)), self.size
        kept = np.r_[:count, others[: self.size - count]]
        for part in (self._basis, self._images):
            part[:, : self.size] = combine(part[:, :old], mix[:, kept], self._n_jobs)
        self._projected[: self.size, : self.size] = np.diag(values[kept])
        self._product_error[: self.size] = self._product_error[:old] @ np.abs(mix[:, kept])


class Progress:
    """Follows the residuals of an iteration, and says when it is over."""

    def __init__(self, goal: Goal) -> None:
        self._goal = goal
        self._history: list[tuple[int, float]] = []

    def excess(self, pairs: Eigenpairs, residuals: Array) -> Array:
        """Return each residual as a multiple of what is allowed."""
        excess = (norms(residuals) + pairs.product_error) / np.maximum(
            self._goal.allowed(pairs.values), 1e-300
        )
        self._history.append((pairs.products, float(excess.max())))
        return excess

    def is_settled(self, pairs: Eigenpairs) -> bool:
        """Tell whether the residuals meet the goal, or rounding keeps them from it."""
        goal, (products, worst) = self._goal, self._history[-1]
        earlier = [excess for at, excess in self._history if at <= products - 20]
        near_noise = worst * goal.allowed(pairs.values).min() < 30 * goal.rounding(pairs.values)
        stalled = near_noise and bool(earlier) and worst > 0.9 * min(earlier)
        foreseen = worst**2 / max(self._history[-2:][0][1], 1e-300)
        return worst <= 1 or stalled or (goal.early and foreseen <= 1)

    def steps_left(self) -> float:
        """Estimate the products still needed, from below: the rate grows as they go on."""
        (now, worst), rate = self._history[-1], 3.5
        if worst <= 1:
            return 0
        if len(self._history) > 1:
            before, was = self._history[-2]
            rate = 1 + 1.1 * max(math.log(was / worst) / (now - before), 0)
        return math.log(worst) / rate
