"""The classical statistics: tests of the classes' means and covariances, and the structure matrix.

The tests take the data as it is: priors, shrinkage and the ridge would void their distributions.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from ..._arrays import Array
from .classes import Classes, Settings
from .covariance import Covariance, inverse_roots
from .quadratic import comparable_roots

_LEAST_GAP = 1e-5
"""Class means that differ by less than this share of a feature's deviation differ by rounding."""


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


def _within_covariance(classes: Classes) -> Covariance:
    return classes.covariance(classes.coefficients(), np.zeros_like(classes.total))


def _tests_of_ratios(ratios: Array, p: int, q: int, freedom: float) -> WilksTest:
    """Return the tests, given the eigenvalues of the between-class scatter over the within-class.

    There are `p` independent features, `q` + 1 classes, and `freedom` = n − C.
    """
    log_terms = np.log1p(ratios)  # Wilks' Λ is the product of the 1 / (1 + ratio)
    log_wilks = -log_terms.sum()
    multiplier = freedom - (p - q + 1) / 2

    # Rao (1951): F = (Λ^(−1/t) − 1) df₂ / df₁.
    t = np.sqrt((p * p * q * q - 4) / (p * p + q * q - 5)) if p * p + q * q > 5 else 1.0
    df1 = float(p * q)
    df2 = float(multiplier * t - p * q / 2 + 1)
    f = float(np.expm1(-log_wilks / t) * df2 / df1)

    # Bartlett (1947): χ² is the multiplier times −ln Λ of an axis and those after it.
    tails = log_terms[::-1].cumsum()[::-1]
    axes_before = np.arange(len(ratios))
    chi2 = multiplier * tails
    df = (p - axes_before) * (q - axes_before)
    return WilksTest(
        canonical_correlations=np.sqrt(ratios / (1 + ratios)),
        wilks=float(np.exp(log_wilks)),
        f=f,
        df1=df1,
        df2=df2,
        p=float(special.fdtrc(df1, df2, f)),
        axis_wilks=np.exp(-tails),
        axis_chi2=chi2,
        axis_df=df,
        axis_p=special.chdtrc(df, chi2),
    )


def wilks_test(classes: Classes) -> WilksTest:
    """Test the means by Rao's F, and each axis with those after it by Bartlett's χ²."""
    counts = classes.counts
    freedom = classes.freedom
    width = int(classes.varying.sum())
    if not 0 < width <= freedom:
        return WilksTest(
            note=f"Wilks' test is not valid: it needs from 1 to n − C = {freedom:g} features "
            f"that vary, and there are {width:,}."
        )
    covariance = _within_covariance(classes)
    root = covariance.root()
    gaps = classes.gaps(counts)
    white = root.whiten(gaps)
    if root.rank < width:
        in_null_space = gaps - covariance.times(root.lift(white))
        if (np.abs(in_null_space) > _LEAST_GAP * np.sqrt(classes.total)).any():
            return WilksTest(
                note="Wilks' test is not valid: the classes differ in a feature, or a combination "
                "of features, that does not vary within them."
            )
    q = int(np.count_nonzero(counts)) - 1
    singular_values = np.linalg.svdvals(white * np.sqrt(counts / freedom)[:, None])
    ratios = singular_values[: min(root.rank, q)] ** 2
    return _tests_of_ratios(ratios, root.rank, q, freedom)


def feature_tests(classes: Classes) -> tuple[Array, Array]:
    """Return the F and the p-value of each feature's one-way analysis of variance.

    They are NaN for a constant. One that is constant only within the classes has an infinite F.
    """
    counts = classes.counts
    q = np.count_nonzero(counts) - 1
    between = counts @ classes.gaps(counts) ** 2 / q
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        f = between / classes.within
    return f, special.fdtrc(q, classes.freedom, f)


def structure(classes: Classes, axes: Array) -> Array:
    """Return the pooled within-class correlation of each feature with each of the (d, k) axes.

    It is 0 where either does not vary within the classes.
    """
    products = _within_covariance(classes).times(axes.T)
    products *= inverse_roots(np.vecdot(products, axes.T))[:, None]
    return (products * inverse_roots(classes.within)).T.clip(-1, 1)


def box_test(classes: Classes) -> tuple[float, float, int, float]:
    """Return Box's M, its χ², the degrees of freedom and the p-value.

    Directions in which no class varies are left out. A class that lacks another is a
    `SingularClassError`.
    """
    freedoms = classes.counts - 1
    nothing_added = np.zeros_like(classes.total)
    each_class = [classes.coefficients(0.0, label) for label in range(len(freedoms))]
    covariances = [(one, nothing_added) for one in [*each_class, classes.coefficients()]]
    *own, pooled = comparable_roots(covariances, classes, Settings())
    log_ratios = [pooled.log_det - root.log_det for root in own]
    statistic = max(float(freedoms @ log_ratios), 0.0)

    # Box (1949): M (1 − correction) has about a χ² distribution.
    p = pooled.rank
    q = len(freedoms) - 1
    smallness = (1 / freedoms).sum() - 1 / classes.freedom
    correction = smallness * (2 * p**2 + 3 * p - 1) / (6 * (p + 1) * q)
    chi2 = float(statistic * (1 - correction))
    df = p * (p + 1) * q // 2
    return statistic, chi2, df, float(special.chdtrc(df, chi2))
