"""From a function that scores a block to the results that callers ask for."""

import functools
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from ..._arrays import Array, Block, namespace
from ..._engines import Rows

_LARGEST_EXPONENT = 709.0
"""The exponential of a larger number overflows float64."""

_BLOCK_ENTRIES = 2**18
"""The entries of a block, or of its scores, that stay in a core's second cache: 2 MB."""

_MOST_SCORE_ENTRIES = 2**22
"""The entries that the scores of a block may take when there are very many classes: 32 MB."""

Scorer: TypeAlias = Callable[[Block], Block]
"""Gives a new float64 array with a row for each row of a block. It can be pickled."""


def log_of(priors: Array) -> Array:
    """Return the logarithms, with −∞ for a prior of 0."""
    return np.log(priors, out=np.full(len(priors), -np.inf), where=priors > 0)


def best(scores: Block) -> Block:
    """Return the number of each row's most probable class."""
    if scores.shape[1] == 2:
        xp = namespace(scores)
        return xp.asarray(scores[:, 1] > scores[:, 0], dtype=xp.int64)
    if not isinstance(scores, np.ndarray) or scores.flags.c_contiguous:
        return scores.argmax(1)
    # argmax would go row by row, which is slow for scores that are stored by class. So the classes
    # are numbered backwards, and the largest number among a row's best is its first best class.
    last = scores.shape[1] - 1
    backwards = np.arange(last, -1, -1, dtype=np.min_scalar_type(last))
    is_best = scores == scores.max(1, keepdims=True)
    return last - (is_best * backwards).max(1)


def difference(scores: Block) -> Block:
    """Return the second class's score less the first's."""
    return scores[:, 1] - scores[:, 0]


def _below_best(scores: Block) -> Block:
    """Return the (C, m) scores less each row's best."""
    # With the classes down the rows, reductions over them run along long contiguous lines.
    columns = np.ascontiguousarray(scores.T) if isinstance(scores, np.ndarray) else scores.T
    return columns - namespace(scores).amax(columns, 0)


def softmax(scores: Block) -> Block:
    """Return the posterior probabilities."""
    xp = namespace(scores)
    if scores.shape[1] == 2:  # one exponential serves both
        gaps = difference(scores)
        odds = xp.exp(gaps.clip(None, _LARGEST_EXPONENT))
        total = 1 + odds
        first = xp.where(gaps >= _LARGEST_EXPONENT, 0.0, 1 / total)
        return xp.stack([first, odds / total], 1)
    odds = _below_best(scores)
    xp.exp(odds, out=odds)
    odds /= odds.sum(0)
    return odds.T


def log_softmax(scores: Block, eps: float) -> Block:
    """Return the logarithms of the posteriors, which do not underflow.

    A posterior that rounds to 1 in a type with the precision `eps` has the logarithm 0.
    """
    xp = namespace(scores)
    gaps = _below_best(scores)
    log_totals = xp.log(xp.exp(gaps).sum(0))
    log_totals = xp.where(log_totals <= eps / 2, 0, log_totals)
    return (gaps - log_totals).T


def _finished(finish: Scorer, scorer: Callable[..., Block], *block_and_columns: Any) -> Block:
    return finish(scorer(*block_and_columns))


def scoring_step(rows: Rows, n_outputs: int) -> int:
    """Return how many rows to score at a time."""
    n_outputs = max(n_outputs, 1)
    for_rows = _BLOCK_ENTRIES // rows.shape[1]
    # Python's overhead for a block grows with the classes. So with many, a block keeps 512 rows
    # even if its scores outgrow the cache.
    for_scores = max(_BLOCK_ENTRIES // n_outputs, min(512, _MOST_SCORE_ENTRIES // n_outputs))
    return max(16, min(16384, for_rows, for_scores))


def apply(
    rows: Rows,
    scorer: Callable[..., Block],
    n_outputs: int,
    finish: Scorer | None = None,
    columns: tuple[Any, ...] = (),
) -> Any:
    """Return ``finish(scorer(block, *columns))`` for all the rows, block by block."""
    work = scorer if finish is None else functools.partial(_finished, finish, scorer)
    return rows.map(
        work,
        *columns,
        step=scoring_step(rows, n_outputs),
        width=None if finish in (best, difference) else n_outputs,
        dtype=np.intp if finish is best else None,
    )
