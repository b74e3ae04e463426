"""`permanova` and `dispersion_test`, and the records that they return."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np

from ... import _checks
from ..._arrays import Array
from ..._methods.ordination.design import Design
from ..._methods.ordination.dispersion import Spread, spread
from ..._methods.ordination.permanova import Partition, partition
from ..._methods.ordination.permutations import Permutations, is_fixed_within
from ..._runtime.progress import progress_bar
from ..._runtime.threads import one_blas_thread
from ...errors import _warn
from ..printing import printable, table_text
from ..rda import BRAY_CURTIS, KernelRDA
from ..validation import designs

_MOST_PERMUTATIONS = 10**7
"""Each keeps a number for each term. So many resolve a p of one in a million."""

ORDERS = {"terms": "after those above it", "margin": "after all the others"}
"""How each choice of `by` tests a term."""


def permutations_in_words(count: int, exact: bool) -> str:
    """Say what a p-value comes from."""
    return f"all {count + 1:,} distinct permutations" if exact else f"{count:,} permutations"


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Permanova(Partition):
    """A permutational analysis of variance. It prints as a table.

    Attributes
    ----------
    terms : ndarray of shape (t,)
        With ``by="margin"``, only those that are no part of an interaction.
    df : ndarray of shape (t,)
        0 for a term that adds nothing to those that it is tested after.
    sum_of_squares, r2 : ndarray of shape (t,)
        `r2` is the share of the total.
    f, p : ndarray of shape (t,)
        The pseudo-F and its p-value. NaN where `df` is 0.
    residual_df : int
    residual_sum_of_squares, total_sum_of_squares : float
    total_df : int
    by : str
    permutations : int
        Those that were tried besides the observed order.
    exact : bool
        Whether they were all the distinct ones.
    """

    total_df: int
    by: str
    permutations: int
    exact: bool

    def _lines(self) -> Iterator[str]:
        total = self.total_sum_of_squares
        residual = self.residual_sum_of_squares
        tests = [(f"{f:.5g}", f"{p:.3g}") for f, p in zip(self.f, self.p, strict=True)]
        parts = [*zip(self.df, self.sum_of_squares, tests, strict=True)]
        parts += [(self.residual_df, residual, ("", "")), (self.total_df, total, ("", ""))]
        cells = (
            [str(df), squares, f"{squares / total:z.4f}", *test] for df, squares, test in parts
        )
        titles = ["df", "sum of squares", "R2", "F", "p"]
        table = table_text("Term", titles, [*self.terms, "Residual", "Total"], cells)
        yield from map(str.rstrip, table.splitlines())
        source = permutations_in_words(self.permutations, self.exact)
        yield f"Each term is tested {ORDERS[self.by]}, by {source}."
        for term in self.terms[self.df == 0]:
            yield f"{printable(term)} is aliased: it adds nothing to those terms."

    def __repr__(self) -> str:
        return "\n".join(self._lines())


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class DispersionTest(Spread):
    """A test that some groups are equally spread. It prints as a table.

    Attributes
    ----------
    distances : ndarray of shape (n,)
        Of each row from its group's centroid.
    mean_distances : ndarray of shape (g,)
    f : float
    df1, df2 : int
    p : float
    n_negative : int
        The rows whose squared distance is negative, as it can be under a distance that is not
        Euclidean. It counts as 0.
    groups : ndarray of shape (g,)
        The sorted labels.
    permutations : int
    exact : bool
        As in the result of `permanova`.
    """

    groups: Array
    permutations: int
    exact: bool

    def __repr__(self) -> str:
        source = permutations_in_words(self.permutations, self.exact)
        lines = [
            table_text("Group", ["mean distance"], self.groups, self.mean_distances[:, None]),
            f"F({self.df1}, {self.df2}) = {self.f:.5g}, p = {self.p:.3g}, by {source}.",
        ]
        if self.n_negative:
            lines.append(f"{self.n_negative:,} negative squared distance(s) count as 0.")
        return "\n".join(lines)


def _count(permutations: Any) -> int:
    if not (_checks.is_integer(permutations) and 1 <= permutations <= _MOST_PERMUTATIONS):
        wanted = f"an integer from 1 to {_MOST_PERMUTATIONS:,}"
        raise _checks.refuse("permutations", permutations, wanted)
    return int(permutations)


def _strata(X: Any, strata: Any, n: int) -> Array | None:
    return None if strata is None else designs.factor(X, strata, "strata", n).values


def _warn_of_fixed_terms(design: Design, strata: Array) -> None:
    """Name the terms that no permutation within the strata can move."""
    for term, names in design.terms.items():
        if is_fixed_within(strata, [design.variables[name].values for name in names]):
            _warn(
                f"{term!r} is the same throughout each stratum, so no permutation within them "
                "changes it, and its p tests nothing. To test it, give one row for each stratum."
            )


def permanova(
    X: Any,
    design: Any,
    *,
    kernel: Any = BRAY_CURTIS,
    terms: Any = None,
    by: str = "terms",
    permutations: int = 999,
    strata: Any = None,
    memory_limit: int | str | None = None,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> Permanova:
    """Test whether the terms of a design explain the distances between rows, as ``adonis2`` does.

    A term's sum of squares is the trace of the centred kernel matrix over the directions that the
    term adds. That matrix is never held. The permutations are the same on every run, and
    p = (1 + those at least as extreme) / (1 + their number).

    Parameters
    ----------
    X : array-like of shape (n, d)
        As for `KernelPCA`. For ``Distance("precomputed")``, the n × n distances.
    design : array-like of shape (n,), mapping or frame
        A class for each row, or named columns. Columns of numbers are covariates, and any others
        are factors.
    kernel : str, kernel object or callable, default=Distance("braycurtis")
        As for `KernelPCA`. A name has its default arguments.
    terms : sequence of str, optional
        The columns to use, in order, with "a:b" for an interaction, and "a*b" for "a", "b" and
        "a:b". By default, every column.
    by : {"terms", "margin"}, default="terms"
        Test each term after those before it, or after all the others. The second leaves out any
        term that is part of an interaction.
    permutations : int, default=999
        If the design has no more distinct ones than this, all of them are used, and p is exact.
    strata : array-like of shape (n,), optional
        A block for each row. Rows are permuted only within their blocks.
    memory_limit : int or str, optional
    n_jobs : int, optional
    verbose : bool, default=False
        As for `KernelPCA`.

    Returns
    -------
    record
        For each of its `terms`: `df`, `sum_of_squares`, `r2`, `f` and `p`. A term that adds nothing
        has a `df` of 0, and NaN for the last two. It also has `residual_df`,
        `residual_sum_of_squares`, `total_df`, `total_sum_of_squares`, `by`, the `permutations`
        that were used, and whether p is `exact`.

    References
    ----------
    M. Anderson, "A new method for non-parametric multivariate analysis of variance", Austral
    Ecology 26 (2001).

    Examples
    --------
    >>> from kernfold import permanova
    >>> counts = [[9, 1, 0], [7, 2, 1], [8, 0, 2], [1, 6, 5], [0, 9, 3], [2, 5, 7]]
    >>> found = permanova(counts, ["dry"] * 3 + ["wet"] * 3)
    >>> found.r2.round(3), found.p, found.exact
    (array([0.867]), array([0.1]), True)
    """
    marginal = _checks.choice("by", by, ORDERS) == "margin"
    wanted = _count(permutations)
    checker = KernelRDA(kernel=kernel, memory_limit=memory_limit, n_jobs=n_jobs)
    with one_blas_thread(), progress_bar("Permuting", bool(verbose)):
        rows, _, kernel, limit = checker._checked_inputs(X)
        n = rows.shape[0]
        checked = designs.design_of(X, design, terms, n)
        blocks = _strata(X, strata, n)
        if blocks is not None:
            _warn_of_fixed_terms(checked, blocks)
        tried = Permutations(checked.cells, blocks, wanted)
        found = partition(rows, kernel, checked, marginal, tried, limit)
    return Permanova(
        **vars(found), total_df=n - 1, by=by, permutations=tried.count, exact=tried.are_all
    )


def dispersion_test(
    X: Any,
    groups: Any,
    *,
    kernel: Any = BRAY_CURTIS,
    permutations: int = 999,
    strata: Any = None,
    memory_limit: int | str | None = None,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> DispersionTest:
    """Test whether groups are equally spread about their centroids.

    A difference in spread can make `permanova` significant where the centroids agree. This is
    vegan's ``permutest`` of ``betadisper(type="centroid")``: an analysis of variance of the rows'
    distances from their centroids, whose residuals are permuted.

    Parameters
    ----------
    X : array-like of shape (n, d)
    groups : array-like of shape (n,)
        A class for each row.
    kernel : str, kernel object or callable, default=Distance("braycurtis")
    permutations : int, default=999
    strata : array-like of shape (n,), optional
    memory_limit : int or str, optional
    n_jobs : int, optional
    verbose : bool, default=False
        As for `permanova`.

    Returns
    -------
    record
        With each row's `distances` from its centroid; the sorted `groups` and their
        `mean_distances`; and `f`, `df1`, `df2`, `p`, `permutations` and `exact`. Under a distance
        that is not Euclidean, a squared distance can be negative. It then counts as 0, and
        `n_negative` says how many do.

    References
    ----------
    M. Anderson, "Distance-based tests for homogeneity of multivariate dispersions", Biometrics 62
    (2006).

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from kernfold import dispersion_test
    >>> X, species = load_iris(return_X_y=True)
    >>> dispersion_test(X, species, kernel="linear").mean_distances.round(2)
    array([0.48, 0.71, 0.82])
    """
    wanted = _count(permutations)
    checker = KernelRDA(kernel=kernel, memory_limit=memory_limit, n_jobs=n_jobs)
    with one_blas_thread(), progress_bar("Dispersion", bool(verbose)):
        rows, _, kernel, limit = checker._checked_inputs(X)
        n = rows.shape[0]
        codes, names = designs.groups_of(X, groups, "groups", n)
        blocks = _strata(X, strata, n)
        tried = Permutations(np.arange(n), blocks, wanted)
        found = spread(rows, kernel, codes, tried, limit)
    if blocks is not None and is_fixed_within(blocks, [codes]):
        found = dataclasses.replace(found, p=np.nan)  # Every permuted F would be 0.
        _warn(
            "Each stratum lies within one group, so no permutation compares the groups' spreads, "
            "and there is no p. To test them, give one row for each stratum."
        )
    assert names is not None
    return DispersionTest(
        **vars(found), groups=names, permutations=tried.count, exact=tried.are_all
    )
