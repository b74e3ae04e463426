"""A precomputed kernel matrix as an operator, read through its engine's passes."""

import functools
from typing import Any, NamedTuple

import numpy as np

from ..._arrays import Array, Block, beside, dense, host
from ..._engines import Rows, rows_of
from ..._engines.base import rows_per_block
from ..._engines.tiles import Tiler
from ...errors import InvalidInputError
from .problem import Problem


class _Survey(NamedTuple):
    diagonal: float
    column_means: Array
    largest: float
    spread: float
    asymmetry: float


def _survey_block(
    tiler: Tiler, block: Block, mirror: Block, positions: Any, shares: Block
) -> _Survey:
    features, first = tiler.kernel._features(block, tiler.centre), int(positions[0])
    shares = beside(block, shares)
    return _Survey(
        float(shares @ features[:, first:].diagonal()),
        host(shares @ features),
        *(float(abs(part).max()) for part in (block, features, dense(block) - dense(mirror))),
    )


def _merge_surveys(a: _Survey, b: _Survey) -> _Survey:
    return _Survey(a[0] + b[0], a[1] + b[1], *map(max, a[2:], b[2:]))


def _symmetric(tiler: Tiler | None, block: Block, mirror: Block | None) -> Block:
    if tiler is None:  # the block has been through here before
        return block
    if mirror is not None:
        block = (dense(block) + dense(mirror)) / 2
    return tiler.kernel._features(block, tiler.centre)


def _times(tiler: Tiler | None, vectors: Array, block: Block, mirror: Block | None) -> Block:
    return _symmetric(tiler, block, mirror) @ beside(block, vectors)


class GivenGram:
    """The symmetric part of a precomputed matrix, less its first row and column.

    Attributes
    ----------
    diagonal : float
        The weighted mean of its diagonal.
    column_means : ndarray of shape (n,)
        The weighted mean of the rows as `transform` will see them, which is not made symmetric.
    size : float
        Its largest magnitude.
    """

    landmarks, entries = None, 0

    def __init__(self, problem: Problem, keep: bool) -> None:
        rows, tiler, n = problem.rows, problem.tiler, problem.n
        self._step, self._mirror = rows_per_block(n, least=16), rows.data.T
        shares = (np.ones(n) if problem.weights is None else problem.weights) / problem.total
        work = functools.partial(_survey_block, tiler)
        survey = rows.reduce(
            work, _merge_surveys, self._mirror, rows.positions(), shares, step=self._step
        )
        if problem.request.symmetric and survey.asymmetry > 1e-6 * survey.largest:
            raise InvalidInputError(
                f"A precomputed kernel matrix must be symmetric, but K[i, j] and K[j, i] differ by "
                f"up to {survey.asymmetry:.3g}. Check how it was made, or pass (K + K.T) / 2."
            )
        self.diagonal, self.column_means, self.size = *survey[:2], survey.spread
        self._rows: Rows = rows
        self._tiler: Tiler | None = tiler
        if survey.asymmetry:
            column = dense(host(rows.data[:, :1]))[:, 0]
            self._tiler = Tiler(tiler.kernel, (tiler.centre + column) / 2)
        else:
            self._mirror = None
        if keep:
            self._rows, self._tiler, self._mirror = (
                rows_of(self.symmetric(), rows.n_jobs),
                None,
                None,
            )

    def symmetric(self) -> Any:
        """Return the n × n matrix, in an array of the engine's kind."""
        work, n = functools.partial(_symmetric, self._tiler), self._rows.shape[0]
        return self._rows.map(work, self._mirror, step=self._step, width=n, dtype=np.float64)

    def multiply(self, vectors: Array) -> Array:
        """Return K V for an (n, b) array."""
        work, width = functools.partial(_times, self._tiler, vectors), vectors.shape[1]
        step = self._step if self._tiler else 4 * self._step
        return host(self._rows.map(work, self._mirror, step=step, width=width, dtype=np.float64))
