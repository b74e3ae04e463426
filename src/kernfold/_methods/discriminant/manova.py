"""Wilks' test that the class means are equal, with Rao's approximation by an F distribution."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from ..._arrays import Array
from .classes import Classes


@dataclass(frozen=True)
class WilksTest:
    """The statistics, or in `note` the reason why there are none."""

    canonical_correlations: Array | None = None
    wilks: float | None = None
    f: float | None = None
    df1: float | None = None
    df2: float | None = None
    p: float | None = None
    note: str = ""


def wilks_test(classes: Classes) -> WilksTest:
    """Test the data as it is: priors, shrinkage and the ridge would void the F distribution."""
    counts, freedom, width = classes.counts, classes.freedom, int(classes.varying.sum())
    if not 0 < width <= freedom:
        return WilksTest(
            note=f"Wilks' test is not valid: it needs from 1 to n − C = {freedom:g} features "
            f"that vary, and there are {width:,}."
        )
    covariance = classes.covariance(classes.loads(), np.zeros_like(classes.total))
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
    p, q = root.rank, len(counts) - 1
    ratios = np.linalg.svdvals(white * np.sqrt(counts / freedom)[:, None])[: min(p, q)] ** 2
    power = np.sqrt((p * p * q * q - 4) / (p * p + q * q - 5)) if p * p + q * q > 5 else 1.0
    df1, df2 = float(p * q), float((freedom - (p - q + 1) / 2) * power - p * q / 2 + 1)
    log_wilks = -np.log1p(ratios).sum()
    f = float(np.expm1(-log_wilks / power) * df2 / df1)
    correlations = np.sqrt(ratios / (1 + ratios))
    return WilksTest(
        correlations, float(np.exp(log_wilks)), f, df1, df2, float(special.fdtrc(df1, df2, f))
    )
