"""`box_m`, the test of LDA's assumption that the classes share a covariance."""

from dataclasses import dataclass
from typing import Any

from ..._methods.discriminant.classes import describe
from ..._methods.discriminant.manova import box_test
from ..._methods.discriminant.quadratic import SingularClassError
from ..._methods.discriminant.statistics import Labelled, statistics_of
from ...errors import InvalidInputError
from ..discriminant import fitting
from ..validation import class_sizes, inputs, labels


@dataclass(frozen=True)
class BoxTest:
    """The result of `box_m`.

    Attributes
    ----------
    statistic : float
        M = (n − C) ln det Σ − ∑ (nⱼ − 1) ln det Σⱼ, where Σ is the pooled covariance.
    chi2 : float
        M times Box's correction for small classes.
    df : int
    p : float
    """

    statistic: float
    chi2: float
    df: int
    p: float


def _singular(tally: labels.Tally, label: int) -> InvalidInputError:
    return InvalidInputError(
        f"Box's M is not defined: the covariance of class {labels.name_of(tally.names[label])}, "
        f"with {tally.sizes[label]:g} row(s), is singular. Each class needs more rows than "
        "features, and every feature must vary in it. Use fewer features, or drop that class."
    )


def box_m(X: Any, y: Any) -> BoxTest:
    """Test that the classes have equal covariances, as LDA assumes and QDA does not.

    The test assumes Gaussian classes, and long tails alone make it reject. With many rows it also
    finds differences too small to matter. Features, or combinations of them, that vary within no
    class are left out, and do not count towards `df`.

    Parameters
    ----------
    X : array-like or sparse array of shape (n, d)
    y : array-like of shape (n,)
        Class labels.

    Returns
    -------
    record
        Frozen, with Box's M as `statistic`, its approximation `chi2`, `df` and `p`.

    Raises
    ------
    InvalidInputError
        If a class's covariance is singular, as when it has no more rows than features.

    References
    ----------
    G. E. P. Box, "A general distribution theory for a class of likelihood criteria", Biometrika 36
    (1949).

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from kernfold import box_m
    >>> test = box_m(*load_iris(return_X_y=True))
    >>> round(test.chi2, 2), test.df
    (140.94, 20)
    """
    X, y = inputs.in_step(X, y)
    rows = inputs.table(X)
    tally = labels.tally(y, rows.shape[0])
    class_sizes.refuse_continuous(tally)
    if tally.sizes.min() < 2:
        raise _singular(tally, int(tally.sizes.argmin()))
    class_sizes.check(tally.names, tally.counts, tally.sizes, None)
    with fitting(rows, min(rows.shape)):
        data = Labelled(rows, tally.codes, None, len(tally.names))
        classes = describe(statistics_of(data, "classes"))
        if not classes.within.any():
            raise _singular(tally, 0)
        try:
            return BoxTest(*box_test(classes))
        except SingularClassError as error:
            raise _singular(tally, error.args[0]) from None
