"""The classical statistics: tests of the classes' means and covariances, and the structure matrix.

The tests take the data as it is: priors, shrinkage and the ridge would void their distributions.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from ..._arrays import Array
from .classes import Classes, Settings
from .covariance import inverse_roots
from .quadratic import comparable_roots


@dataclass(frozen=True)
class WilksTest:
    """The statistics, or in `note` the reason why there are none."""

    canonical_correlations: Array | None = None
    wilks: float | None = None
    f: float | None = None
    df1: float | None = None
    df2: float | None = None
    p: float | None = None
    axis_wilks: Array | None = None
    axis_chi2: Array | None = None
    axis_df: Array | None = None
    axis_p: Array | None = None
    note: str = ""


def wilks_test(classes: Classes) -> WilksTest:
    """Test the means by Rao's F, and each axis with those after it by Bartlett's χ²."""
    counts, freedom, width = classes.counts, classes.freedom, int(classes.varying.sum())
    if not 0 < width <= freedom:
        return WilksTest(
            note=f"Wilks' test is not valid: it needs from 1 to n − C = {freedom:g} features "
            f"that vary, and there are {width:,}."
        )
    covariance = classes.covariance(classes.coefficients(), np.zeros_like(classes.total))
    root = covariance.root()
    gaps = (classes.means - classes.centre(counts)) * classes.varying
    white = root.whiten(gaps)
    if root.rank < width:
        missed = gaps - covariance.times(root.lift(white))
        if (np.abs(missed) > 1e-5 * np.sqrt(classes.total)).any():
            return WilksTest(
                note="Wilks' test is not valid: the classes differ in a feature, or a combination "
                "of features, that does not vary within them."
            )
    p, q = root.rank, int(np.count_nonzero(counts)) - 1
    ratios = np.linalg.svdvals(white * np.sqrt(counts / freedom)[:, None])[: min(p, q)] ** 2
    power = np.sqrt((p * p * q * q - 4) / (p * p + q * q - 5)) if p * p + q * q > 5 else 1.0
    df1, df2 = float(p * q), float((freedom - (p - q + 1) / 2) * power - p * q / 2 + 1)
    log_wilks = -np.log1p(ratios).sum()
    f = float(np.expm1(-log_wilks / power) * df2 / df1)
    overall = float(np.exp(log_wilks)), f, df1, df2, float(special.fdtrc(df1, df2, f))
    tails, before = np.log1p(ratios)[::-1].cumsum()[::-1], np.arange(len(ratios))
    chi2, df = (freedom - (p - q + 1) / 2) * tails, (p - before) * (q - before)
    by_axis = np.exp(-tails), chi2, df, special.chdtrc(df, chi2)
    return WilksTest(np.sqrt(ratios / (1 + ratios)), *overall, *by_axis)


def feature_tests(classes: Classes) -> tuple[Array, Array]:
    """Return the F and the p-value of each feature's one-way analysis of variance.

    They are NaN for a constant. One that is constant only within the classes has an infinite F.
    """
    counts, q = classes.counts, np.count_nonzero(classes.counts) - 1
    between = counts @ (classes.means - classes.centre(counts)) ** 2 / q
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        f = between * classes.varying / classes.within
    return f, special.fdtrc(q, classes.freedom, f)


def structure(classes: Classes, axes: Array) -> Array:
    """Return the pooled within-class correlation of each feature with each of the (d, k) axes.

    It is 0 where either does not vary within the classes.
    """
    products = classes.covariance(classes.coefficients(), np.zeros_like(classes.total)).times(
        axes.T
    )
    products *= inverse_roots(np.vecdot(products, axes.T))[:, None]
    return (products * inverse_roots(classes.within)).T.clip(-1, 1)


def box_test(classes: Classes) -> tuple[float, float, int, float]:
    """Return Box's M, its χ², the degrees of freedom and the p-value.

    Directions in which no class varies are left out. A class that lacks another is a
    `SingularClassError`.
    """
    freedoms, nothing = classes.counts - 1, np.zeros_like(classes.total)
    coefficients = [
        *(classes.coefficients(0.0, label) for label in range(len(freedoms))),
        classes.coefficients(),
    ]
    *own, pooled = comparable_roots([(one, nothing) for one in coefficients], classes, Settings())
    statistic = max(float(freedoms @ [pooled.log_det - root.log_det for root in own]), 0.0)
    p, q = pooled.rank, len(freedoms) - 1
    bias = ((1 / freedoms).sum() - 1 / classes.freedom) * (2 * p**2 + 3 * p - 1) / (6 * (p + 1) * q)
    chi2, df = float(statistic * (1 - bias)), p * (p + 1) * q // 2
    return statistic, chi2, df, float(special.chdtrc(df, chi2))
