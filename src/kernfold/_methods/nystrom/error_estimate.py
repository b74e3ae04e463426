"""The error of a Nyström approximation, measured on a few exact rows of K.

With E = K − FFᵀ, the residual at row i is (E v)ᵢ. It is largest where the pivots fit worst, and an
even draw of rows reads too low. Since (E v)ᵢ² ≤ Eᵢᵢ vᵀEv, rows drawn in proportion to Eᵢᵢ give
bounded terms. Sums are those of Horvitz and Thompson, J. Amer. Statist. Assoc. 47 (1952).
"""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..._arrays import Array, Block, to_host
from ..._backends.llvm.packing import Backend, Packed
from ..._backends.two_sided import TwoSided
from ..._engines import Rows, rows_of
from ..._moments.sums import Moments, block_moments
from ..._solvers.dense import leading
from ..kernel.problem import Problem
from .features import NystromFeatures
from .importance_sampling import Draw

_EVEN = 0.25
"""The share of a draw that goes by weight alone. The iteration's own error lies on every row."""

_STANDARD_ERRORS, _FLOOR = 3.5, 1.25
"""The margin: so many standard errors of the square, and then this factor for the terms too rare
for a draw to show. `benchmarks/trust.py` counts how often that falls short."""

_MOST_ROUNDING = 1e-4
"""Rows so far out that float32 would blur their neighbours by more are measured in float64."""

_MOST_FOR_NORM = 1500
"""The rows of E whose eigenvalue is worked out, at most."""


class Witnesses(NamedTuple):
    """Rows that were drawn from a table, with what the pivots miss of each."""

    rows: Block
    masses: Array
    """The weight in the table that each stands for."""
    chances: Array
    residual_diagonal: Array

    @classmethod
    def of(cls, problem: Problem, pivots: NystromFeatures, table: Rows, draw: Draw) -> "Witnesses":
        """Fetch the rows of a draw from the table, and work out their residual diagonal."""
        rows = table.take(draw.positions)
        missed = _mapped(problem, pivots, rows, _residual_diagonal, None)
        return cls(rows, draw.weights / draw.chances, draw.chances, missed)

    def features(self, problem: Problem, pivots: NystromFeatures) -> Array:
        """Return their features, in float64."""
        return _mapped(problem, pivots, self.rows, NystromFeatures.__call__, pivots.rank)

    @property
    def trace(self) -> float:
        """The estimate of the trace of E."""
        return float(self.masses @ self.residual_diagonal)

    def thinned(self, size: int, seed: int = 0, vectors: Array | None = None) -> "Witnesses":
        """Return at most `size` of them, drawn systematically by what they can add to a residual.

        `vectors` are the entries, at these rows, of any vectors whose residuals will be measured.
        """
        if len(self.masses) <= size:
            return self
        missed = self.masses * self.residual_diagonal
        shares = _shares(missed)
        if vectors is not None:
            # E is small between distant rows, so a vector that lives on a few rows has its residual
            # there too, however little of the trace they hold. Half of the draw goes by Eᵢᵢ vᵢ².
            by_vector = _shares(missed[:, None] * vectors**2)
            shares = (shares + _shares(by_vector.max(axis=1))) / 2
        sizes = (1 - _EVEN) * shares + _EVEN * _shares(self.masses)
        chances = np.zeros(len(sizes))
        for _ in range(4):  # what the certain rows cannot use goes to the others
            sure = chances >= 1
            chances = np.where(sure, 1, sizes * ((size - sure.sum()) / sizes[~sure].sum()))
        order, chances = np.argsort(self.residual_diagonal), chances.clip(None, 1)
        ends = np.floor(np.cumsum(chances[order]) + np.random.default_rng(seed).random())
        kept = np.sort(order[np.diff(ends, prepend=0) > 0][:size])
        masses, chances = self.masses[kept] / chances[kept], (self.chances * chances)[kept]
        return Witnesses(self.rows[kept], masses, chances, self.residual_diagonal[kept])

    def norm(self, problem: Problem, pivots: NystromFeatures, resolution: float) -> float:
        """Return an estimate, from above, of ‖E‖, which need be no finer than `resolution`.

        A group of rows that the pivots miss has an eigenvalue of E to itself. Each witness adds
        its own share of the trace, so there are enough to bring that below the resolution.
        """
        if 2 * self.trace <= resolution:
            return 2 * self.trace
        most = min(_MOST_FOR_NORM, math.isqrt(problem.request.memory_limit // 128))
        few = self.thinned(int(np.clip(6 * self.trace / resolution, min(128, most), most)))
        backend, evaluator = Backend.of(len(few.masses) * pivots.rank), problem.evaluator
        packed, features = (
            Packed(evaluator, evaluator.prepare(few.rows)),
            few.features(problem, pivots),
        )
        firsts = backend.tile(packed, Packed(evaluator, evaluator.prepare(pivots.landmarks[:1])))[
            :, 0
        ]
        matrix = backend.tile(packed, packed) - features @ features.T
        matrix -= np.add.outer(firsts, firsts - pivots.map.at_first)
        roots = np.sqrt(few.masses)
        problem.entries += len(roots) ** 2
        matrix *= np.outer(roots, roots)
        return max(float(leading(matrix, 1)[0][0]), 0.0)

    def length(self, misfits: Array) -> tuple[Array, Array]:
        """Return the norm over the table of each column less its mean, and that with its margin."""
        terms = self.masses[:, None] * (misfits - np.average(misfits, 0, self.masses)) ** 2
        squares, spare = terms.sum(axis=0), 1 - self.chances
        usual = spare @ terms / (spare.sum() or 1)
        error = np.sqrt(spare @ (terms - usual) ** 2)
        return np.sqrt(squares), _FLOOR * np.sqrt(squares + _STANDARD_ERRORS * error)


def _shares(amounts: Array) -> Array:
    """Return each column over its sum, or 0 for a column of zeros."""
    totals = amounts.sum(axis=0)
    return amounts / np.where(totals > 0, totals, 1)


def _mapped(
    problem: Problem,
    pivots: NystromFeatures,
    rows: Block,
    work: Callable[..., Array],
    width: int | None,
) -> Array:
    """Map a few rows on the host's threads, by ``work(pivots, block, backend)``."""
    m, table = rows.shape[0], rows_of(rows, pivots.within(problem).n_jobs).unchecked()
    step = min(pivots.step(problem.request.memory_limit), 384 if m > 1536 else 128)
    problem.entries += m * (pivots.rank + 1)
    work = functools.partial(work, pivots, backend=Backend.of(m * pivots.rank))
    return table.map(work, step=step, width=width)


def _residual_diagonal(pivots: NystromFeatures, block: Block, backend: Backend) -> Array:
    return np.abs(pivots.map(block, backend).residual_diagonal)


def _block_images(
    product: TwoSided, block: Block, scores: Block, weights: Block | None
) -> tuple[Array, Moments]:
    scores, weights = np.asarray(to_host(scores), np.float64), to_host(weights)
    loads = scores if weights is None else scores * weights[:, None]
    return product(block, extra=loads).image, block_moments(scores, weights)


def _merge_images(a: tuple[Array, Moments], b: tuple[Array, Moments]) -> tuple[Array, Moments]:
    return a[0] + b[0], a[1].merge(b[1])


def exact_images(
    problem: Problem, backend: Backend, at: Block, rows: Rows, scores: Any, weights: Array | None
) -> tuple[Array, Moments]:
    """Return K(`at`, rows) times the weighted `scores`, and the moments of those."""
    if not problem.single_rounding(at) < _MOST_ROUNDING:
        backend = backend._replace(dtype=np.float64)
    product = TwoSided(problem.evaluator, at, backend, problem.is_narrow)
    step = product.step(problem.sample, problem.request.memory_limit, rows.shape[0])
    problem.entries += rows.shape[0] * at.shape[0]
    rows = rows.within(problem.request.memory_limit, 48 * step * problem.width)
    return rows.reduce(
        functools.partial(_block_images, product), _merge_images, scores, weights, step=step
    )
