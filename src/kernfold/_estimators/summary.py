"""The record that `summary` returns, and its text."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._arrays import Array
from .printing import MOST_FEATURES, cell_text, p_is, p_text, table_text


@dataclass(frozen=True, eq=False, repr=False)
class Summary:
    """What an analyst reports of a linear discriminant analysis. It prints as tables.

    The tests and the canonical correlations describe the data, as a MANOVA does: priors, shrinkage
    and the ridge play no part in them. What is not valid, or was left out of the model's file, is
    None, and `note` says why.

    Attributes
    ----------
    classes, priors : ndarray of shape (C,)
    features : ndarray of shape (d,)
        The names of the columns, or "x0", "x1", ...
    means : ndarray of shape (C, d)
    standardized_coefficients : ndarray of shape (d, k)
        `scalings_` times each feature's pooled within-class standard deviation.
    explained_variance_ratio : ndarray of shape (k,)
    canonical_correlations : ndarray of shape (min(C − 1, rank of X),), or None
    wilks : float or None
        Wilks' lambda, det(within-class scatter) / det(total scatter).
    f, df1, df2, p : float or None
        Rao's F for the hypothesis that the class means are equal, its degrees of freedom, and the
        p-value.
    note : str
    structure : ndarray of shape (d, k), or None
        The pooled within-class correlation of each feature with each axis, or 0 for a feature that
        does not vary within the classes.
    axis_wilks, axis_chi2, axis_df, axis_p : ndarray like `canonical_correlations`, or None
        Bartlett's test that the means do not differ along a canonical axis and those after it.
    feature_f, feature_p : ndarray of shape (d,), or None
        Each feature's one-way analysis of variance. NaN for a constant.
    """

    classes: Array
    features: Array
    priors: Array
    means: Array
    standardized_coefficients: Array
    explained_variance_ratio: Array
    canonical_correlations: Array | None
    wilks: float | None
    f: float | None
    df1: float | None
    df2: float | None
    p: float | None
    note: str
    structure: Array | None = None
    axis_wilks: Array | None = None
    axis_chi2: Array | None = None
    axis_df: Array | None = None
    axis_p: Array | None = None
    feature_f: Array | None = None
    feature_p: Array | None = None

    def _feature_tables(self, axes: list[str]) -> Iterator[str]:
        coefficients = self.standardized_coefficients
        importances = coefficients**2 @ self.explained_variance_ratio
        shown = np.sort(np.argsort(-importances, kind="stable")[:MOST_FEATURES])
        names = self.features[shown]
        yield table_text("Means", self.classes, names, self.means.T[shown])
        yield table_text("Standardized coefficients", axes, names, coefficients[shown])
        if self.structure is not None:
            yield table_text("Structure matrix", axes, names, self.structure[shown])
        if self.feature_f is not None and self.feature_p is not None:
            tests = zip(self.feature_f[shown], map(p_text, self.feature_p[shown]), strict=True)
            yield table_text("One-way ANOVA", ["F", "p"], names, tests)
        if len(shown) < len(self.features):
            yield (
                f"These {len(shown)} of {len(self.features):,} features weigh most. The fields "
                "means, standardized_coefficients, structure, feature_f and feature_p have all."
            )

    def _tests(self) -> Iterator[str]:
        if self.canonical_correlations is None or self.p is None:
            yield self.note
            return
        correlations = ", ".join(map(cell_text, self.canonical_correlations))
        yield (
            f"Wilks' lambda = {self.wilks:.6g}, F({self.df1:.0f}, {self.df2:.1f}) = {self.f:.6g}, "
            f"{p_is(self.p)}\nCanonical correlations: {correlations}"
        )
        if self.axis_p is not None:
            last = len(self.axis_p)
            spans = [f"{first} to {last}" for first in range(1, last)] + [str(last)]
            columns: Any = self.axis_wilks, self.axis_chi2, self.axis_df, map(p_text, self.axis_p)
            titles = ["Wilks' lambda", "chi-squared", "df", "p"]
            yield table_text("Test of axes", titles, spans, zip(*columns, strict=True))

    def __repr__(self) -> str:
        shares = self.explained_variance_ratio
        axes = [f"LD{axis + 1}" for axis in range(len(shares))]
        parts = [
            table_text("Class", self.classes, ["prior"], self.priors[None]),
            *self._feature_tables(axes),
            table_text("Axis", axes, ["share of between-class variance"], shares[None]),
            *self._tests(),
        ]
        return "\n\n".join(parts)
