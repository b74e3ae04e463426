"""Permutational analysis of variance.

See McArdle and Anderson, "Fitting multivariate models to community data: a comment on
distance-based redundancy analysis", Ecology 82 (2001). The rows are permuted as they are, for every
term.
"""

from dataclasses import dataclass

import numpy as np

from ..._arrays import Array
from ..._backends.fallback import with_fallback
from ..._engines import Rows
from ..._messages import Message, Wording
from ...errors import InvalidInputError
from ...kernels._base import Kernel
from .design import Design, joined
from .matrix import OrdinationMatrix
from .permutations import Permutations, f_ratios
from .sums import Directions, sums_of_squares


@dataclass(frozen=True, eq=False)
class Partition:
    """The numbers of a PERMANOVA table. A term that adds no direction has NaN for `f` and `p`."""

    terms: Array
    df: Array
    sum_of_squares: Array
    r2: Array
    f: Array
    p: Array
    residual_df: int
    residual_sum_of_squares: float
    total_sum_of_squares: float


def _directions(design: Design, marginal: bool, memory_limit: int) -> tuple[list[str], Directions]:
    """Return the terms to test, and their directions. The last sum is that of the whole model."""
    terms = list(design.terms)
    blocks = design.directions(terms, memory_limit)
    whole = joined(blocks)
    if len(terms) == 1:
        return terms, Directions(whole, np.ones((whole.shape[1], 1)))
    if marginal:
        tested = design.outermost_terms
        orders = ([*(other for other in terms if other != term), term] for term in tested)
        blocks = [*(design.directions(order, memory_limit)[-1] for order in orders), whole]
        terms = tested
    owners = np.repeat(np.eye(len(blocks), len(terms) + 1), [b.shape[1] for b in blocks], axis=0)
    if not marginal:
        owners[:, -1] = 1
    return terms, Directions(np.hstack(blocks), owners)


def refuse_no_residual(n: int) -> InvalidInputError:
    """Return the error for a design that fits every row."""
    return InvalidInputError(
        Message(
            "The design has as many parameters as there are rows, {n:,}, so it leaves no residual "
            "to test against.",
            "Leave out a term, or any column that names the rows.{numbers}",
            n=n,
            numbers=Wording(' Give a measurement as a named column, as in {"depth": values}.'),
        )
    )


@with_fallback
@np.errstate(over="ignore", invalid="ignore")
def partition(
    rows: Rows,
    kernel: Kernel,
    design: Design,
    marginal: bool,
    permutations: Permutations,
    memory_limit: int,
) -> Partition:
    """Test each term after those before it, or if `marginal` after all the others."""
    n = rows.shape[0]
    if design.is_one_factor and len(design.sizes) == n:  # Its directions would be n × n.
        raise refuse_no_residual(n)
    terms, directions = _directions(design, marginal, memory_limit)
    counts = directions.owners.sum(axis=0).astype(int)
    df = counts[: len(terms)]
    residual_df = n - 1 - int(counts[-1])
    if not residual_df:
        raise refuse_no_residual(n)

    matrix = OrdinationMatrix(rows, kernel, memory_limit)
    sums, mean_value = sums_of_squares(matrix, design, directions, permutations)
    total, rounding = matrix.total(mean_value)
    explained = sums[:, : len(terms)]
    residual = total - sums[:, -1]
    ratios, p = f_ratios(explained, residual, rounding)
    return Partition(
        terms=np.array(terms, object),
        df=df,
        sum_of_squares=explained[0].copy(),
        r2=explained[0] / total,
        f=ratios * residual_df / np.where(df, df, np.nan),
        p=np.where(df, p, np.nan),
        residual_df=residual_df,
        residual_sum_of_squares=float(residual[0]) if abs(residual[0]) > rounding else 0.0,
        total_sum_of_squares=total,
    )
