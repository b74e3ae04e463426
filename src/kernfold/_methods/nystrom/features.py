"""The Nyström features of a set of pivots.

The kernel is anchored at one row x₀, as k(x, y) − k(x, x₀) − k(x₀, y) + k(x₀, x₀). That is positive
semi-definite, centres to the same matrix, and has no large constant part to swamp the digits.
"""

import functools
from dataclasses import dataclass

from ..._arrays import Array, Block
from ..._backends.llvm.layout import WIDTH, rounded_up
from ..._backends.llvm.packing import Backend
from ..._backends.triangular import TriangularMap
from ..._engines import Rows
from ...kernels._base import Kernel
from ...kernels._evaluator import KernelEvaluator
from ..kernel.problem import Problem
from ..projection import Projection, fields_of


@dataclass(frozen=True)
class NystromFeatures:
    """Coordinates of a row's image, less the anchor's, in an orthonormal basis of the pivots'.

    They are ``mix @ k(landmarks, x) - origin``.

    Attributes
    ----------
    kernel, centre
        As a `KernelEvaluator` takes them.
    landmarks : block of shape (r + 1, d)
        The anchor, then the pivots.
    mix : ndarray of shape (r, r + 1)
        Row j is 0 beyond column j + 1, and sums to 0.
    origin : ndarray of shape (r,)
    """

    kernel: Kernel
    centre: Array
    landmarks: Block
    mix: Array
    origin: Array

    __getstate__ = fields_of

    @functools.cached_property
    def map(self) -> TriangularMap:
        """The function that works the features out."""
        return TriangularMap(
            KernelEvaluator(self.kernel, self.centre), self.landmarks, self.mix, self.origin
        )

    @property
    def rank(self) -> int:
        """The number of features."""
        return len(self.mix)

    def first(self, rank: int) -> "NystromFeatures":
        """Return the map of at most the first `rank` pivots."""
        parts = self.landmarks[: rank + 1], self.mix[:rank, : rank + 1], self.origin[:rank]
        return NystromFeatures(self.kernel, self.centre, *parts)

    def step(self, memory_limit: int) -> int:
        """Return enough rows for a block to outweigh the merging of its r × r moments."""
        # An odd number of panels: rows of a power of 2 in length would share lines of the cache.
        fitting = memory_limit // (64 * (self.rank + 1) * WIDTH)
        return WIDTH * min(max(fitting - 1, 0) | 1, 7 if self.rank < 400 else 15)

    def task_bytes(self, memory_limit: int) -> int:
        """Return the memory of a block's values, its features, and three copies of its moments."""
        return 8 * (self.rank + 1) * (2 * self.step(memory_limit) + 3 * self.rank)

    def within(self, problem: Problem) -> Rows:
        """Return the problem's rows, with no more threads than have room for such blocks."""
        limit = problem.request.memory_limit
        return problem.rows.within(limit, self.task_bytes(limit))

    def summing_step(self, problem: Problem, n: int) -> int:
        """Return the rows of a block, for a pass over `n` rows that keeps no features."""
        if not self.map.is_fused(problem.backend, problem.sample):
            return self.step(problem.request.memory_limit)
        # The features then take no room, and only the copies of the rows limit a block.
        entries = min(2**19, problem.request.memory_limit // 32)
        most = min(8192, entries // problem.rows.shape[1], 2**30 // (self.rank + 1) ** 2)
        return rounded_up(max(min(max(-(-n // 8), 2048), most), 1), WIDTH)

    def __call__(self, block: Block, backend: Backend) -> Block:
        """Return the (m, r) features."""
        return self.map(block, backend, features=True).features

    def projection(self, axes: Array, mean: Array) -> Projection:
        """Write axes and a mean, given in the features, as combinations of the landmarks."""
        weights, offset = self.mix.T @ axes, (self.origin + mean) @ axes
        combination = mean @ self.mix
        combination[0] += 1
        norm = float(self.map.at_first + mean @ (2 * self.origin + mean))
        return Projection(
            self.kernel, self.centre, self.landmarks, weights, offset, combination, norm
        )
