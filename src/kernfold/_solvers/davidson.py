"""Block Davidson, started and preconditioned by an approximation of the operator.

See Morgan and Scott, "Generalizations of Davidson's method for computing eigenvalues of sparse
symmetric matrices", SIAM J. Sci. Stat. Comput. 7 (1986).
"""

import math
from typing import Literal

import numpy as np

from .._arrays import Array, Block, namespace
from .convergence import Convergence
from .eigen import Eigenpairs, Goal, LowPrecision, Operator
from .guard import Guard
from .preconditioner import Preconditioner
from .subspace import Subspace
from .vectors import norms

_GUARDS = 2
"""One guard vector would have to gain four digits. Two gain two each, in fewer products."""

_GUARDS_IF_EARLY = 4
"""So many keep up with a search that stops early."""

_LEAST_OVERLAP = 0.7
"""A pair that overlaps the start by less than this was found by chance, and may have twins."""


def start_width(count: int) -> int:
    """Return how many pairs of the preconditioner start a search for `count`."""
    return -(-(count + 2) // 4) * 4


def davidson(
    apply: Operator,
    preconditioner: Preconditioner,
    goal: Goal,
    capacity: int,
    low: LowPrecision | None = None,
    width: int = 0,
) -> Eigenpairs:
    """Return the largest eigenpairs of a symmetric operator.

    The preconditioner's leading pairs start the search. Its others turn each residual into a step,
    so that a product lowers the residuals by about its relative error. A `Guard` finds any
    eigenvector that it lacks altogether.

    Parameters
    ----------
    apply : callable
        Maps an (n, b) block V to A V.
    preconditioner : Preconditioner
        With more pairs than `start_width(goal.count)`. The basis lives where its factor does.
    goal : Goal
    capacity : int
        The most vectors to hold, at least three times that width.
    low : LowPrecision, optional
        Used as far as it can go. The search then restarts with one exact product, after which the
        steps are so short that the error of low precision on them no longer matters.
    width : int, optional
        How many pairs start the search, if more than `start_width(goal.count)` should.
    """
    width = max(width, start_width(goal.count))
    return _Search(apply, preconditioner, goal, capacity, low, width).run()


class _Search:
    """The state of one run of Davidson's method."""

    def __init__(
        self,
        apply: Operator,
        preconditioner: Preconditioner,
        goal: Goal,
        capacity: int,
        low: LowPrecision | None,
        width: int,
    ) -> None:
        n = len(preconditioner.factor)
        self._preconditioner = preconditioner
        self._vectors = preconditioner.vectors
        self._goal = goal
        self._width = width
        self._count = goal.count  # It grows if the last value has close neighbours.
        self._space = Subspace(apply, n, capacity, self._vectors)
        self._convergence = Convergence(goal)

        self._right_sides = self._vectors.random(
            n, _GUARDS_IF_EARLY if goal.stops_early else _GUARDS
        )
        self._guard = Guard(self._right_sides, goal)
        # These are the pairs that the search had when the guard's vectors were drawn.
        self._earlier_values = preconditioner.values[: goal.count]
        self._earlier_vectors = preconditioner.eigenvectors(width)

        self._low = low
        self._next_precision = low  # None is an exact product.
        self._previous_residual = math.inf

    def run(self) -> Eigenpairs:
        """Extend the space by a block of steps at a time, until the goal and the guard are met."""
        space = self._space
        block = self._first_block()
        while True:
            space.extend(space.orthonormal(block), self._next_precision)
            pairs = self._ritz_pairs()
            residuals = pairs.residuals
            is_unconverged = self._convergence.record(pairs, residuals) > 1
            guard_residuals = self._check_guard(pairs)
            has_converged = self._convergence.is_reached(pairs)
            is_exhausted = space.products >= self._goal.max_products or space.size == space.n
            if (has_converged and self._guard.is_satisfied) or is_exhausted:
                return pairs._replace(ceiling=self._guard.ceiling)

            action = "step" if has_converged else self._choose_precision(pairs, residuals)
            if action == "restart":
                block = self._restart_exactly(pairs, residuals)
                continue
            if action == "wait for the guard":
                is_unconverged[:] = False
            block = self._steps(pairs, residuals, is_unconverged, guard_residuals)
            if space.is_full(block.shape[1]):
                self._guard.carry_over(space, pairs)
                space.make_room(block.shape[1], self._width)

    def _first_block(self) -> Block:
        """Return the preconditioner's leading vectors, and steps for the guard if it needs any."""
        values = self._preconditioner.values
        last = values[self._count - 1]
        ceiling = values[self._count] + self._preconditioner.error  # Weyl's inequality
        if ceiling < last:
            self._guard.ceiling = ceiling
            return self._earlier_vectors
        steps = self._preconditioner.precondition(self._right_sides, last, self._width)
        return namespace(steps).hstack([self._earlier_vectors, steps])

    def _ritz_pairs(self) -> Eigenpairs:
        """Return the wanted Ritz pairs, with up to two more that lie close to the last."""
        goal = self._goal
        pairs = self._space.ritz_pairs(self._count)
        while self._count < goal.count + 2:
            if not pairs.values[goal.count - 1] - self._space.next_value < goal.cluster_width:
                break
            self._count += 1
            self._guard.ceiling = math.inf
            pairs = self._space.ritz_pairs(self._count)
        return pairs

    def _check_guard(self, pairs: Eigenpairs) -> Block | None:
        """Return the guard's residuals, or None if it has shown that no eigenvalue is skipped."""
        if self._guard.is_satisfied:
            return None
        residuals = self._guard.check(self._space, pairs)
        if not self._guard.is_satisfied:
            return residuals
        if not self._has_new_direction(pairs):
            return None
        # b random vectors find no more than b copies of an eigenvalue, so draw others.
        width = min(2 * residuals.shape[1], max(self._count, self._right_sides.shape[1]))
        fresh = self._vectors.random(self._space.n, width, self._space.products)
        self._guard = Guard(fresh, self._goal)
        self._earlier_values = pairs.values
        self._earlier_vectors = pairs.vectors
        return fresh

    def _has_new_direction(self, pairs: Eigenpairs) -> bool:
        """Tell whether the pairs hold a new direction, with a larger value than earlier ones."""
        count = self._goal.count
        overlaps = self._vectors.inner(self._earlier_vectors, pairs.vectors[:, :count])
        least_cosine = np.linalg.svd(overlaps, compute_uv=False)[-1]
        earlier = self._earlier_values[:count]
        has_risen = pairs.values[:count] - earlier > self._goal.allowed(earlier)
        return bool(least_cosine < _LEAST_OVERLAP and has_risen.any())

    def _choose_precision(
        self, pairs: Eigenpairs, residuals: Block
    ) -> Literal["step", "restart", "wait for the guard"]:
        """Set the precision of the next product, and say what that product should be."""
        low = self._low
        if low is None:
            return "step"
        allowed = self._goal.allowed(pairs.values)
        residual = float(norms(residuals).max())
        next_residual = residual**2 / self._previous_residual
        self._previous_residual = residual

        # A step is about as long as the residual over the eigenvalue. Below this residual, low
        # precision errs on it by less than a quarter of what is allowed.
        harmless = float((allowed * pairs.values).min()) / (4 * low.error)
        is_inexact = bool((pairs.product_error > allowed / 2).any())
        self._next_precision = low if is_inexact or residual <= harmless else None
        if not is_inexact:
            return "step"

        is_at_its_limit = residual <= low.error
        is_nearly_harmless = 0 < 4 * next_residual <= harmless
        if self._guard.is_satisfied and (is_at_its_limit or is_nearly_harmless):
            return "restart"
        return "wait for the guard" if is_at_its_limit else "step"

    def _restart_exactly(self, pairs: Eigenpairs, residuals: Block) -> Block:
        """Empty the space, and return its best vectors, one step on, for an exact product."""
        assert self._low is not None
        block = self._space.ritz_pairs(self._width).vectors
        steps = self._preconditioner.precondition(residuals, pairs.values, self._width)
        block[:, : self._count] += steps / self._vectors.placed(pairs.values)
        self._space.restart()
        self._next_precision = None
        if self._guard.ceiling > pairs.values[-1] - self._low.error:
            # The next eigenvalue is too close to the last for low precision to tell them apart.
            self._guard = Guard(self._right_sides, self._goal)
            self._low = None
        return block

    def _steps(
        self,
        pairs: Eigenpairs,
        residuals: Block,
        is_unconverged: Array,
        guard_residuals: Block | None,
    ) -> Block:
        """Return the preconditioned residuals of the unconverged pairs, and of the guard."""
        scale = float(self._preconditioner.values[0])
        block = residuals[:, self._vectors.placed(is_unconverged)] / scale
        shifts = pairs.values[is_unconverged]
        if guard_residuals is not None:
            block = namespace(block).hstack([block, guard_residuals])
            shifts = np.r_[shifts, np.full(guard_residuals.shape[1], pairs.values[-1])]
        return self._preconditioner.precondition(block, shifts, self._width)
