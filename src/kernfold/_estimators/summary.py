"""The record that `summary` returns, and its text."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._arrays import Array

_MOST_FEATURES = 30


def _table(title: str, columns: Iterable[Any], rows: Iterable[Any], values: Array) -> str:
    cells = [[title, *map(str, columns)]]
    cells += [[str(r), *(f"{v:.6g}" for v in line)] for r, line in zip(rows, values, strict=True)]
    # Labels are the user's text: keep line breaks and terminal codes in them from acting.
    cells = [[c if c.isprintable() else repr(c) for c in line] for line in cells]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])])
        for line in cells
    )


@dataclass(frozen=True, eq=False, repr=False)
class Summary:
    """What an analyst reports of a linear discriminant analysis. It prints as tables.

    The test and the canonical correlations describe the data, as a MANOVA does: priors, shrinkage
    and the ridge play no part in them. Where they are not valid they are None, and `note` says why.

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

    def _test(self) -> str:
        if self.canonical_correlations is None:
            return self.note
        p = f"p = {self.p:.3g}" if self.p else "p < 1e-300"
        return (
            f"Wilks' lambda = {self.wilks:.6g}, F({self.df1:.0f}, {self.df2:.1f}) = {self.f:.6g}, "
            f"{p}\nCanonical correlations: "
            + ", ".join(f"{value:.6g}" for value in self.canonical_correlations)
        )

    def __repr__(self) -> str:
        coefficients, shares = self.standardized_coefficients, self.explained_variance_ratio
        axes = [f"LD{axis + 1}" for axis in range(len(shares))]
        shown = np.sort(np.argsort(-(coefficients**2) @ shares, kind="stable")[:_MOST_FEATURES])
        parts = [
            _table("Class", self.classes, ["prior"], self.priors[None]),
            _table("Means", self.classes, self.features[shown], self.means.T[shown]),
            _table("Standardized coefficients", axes, self.features[shown], coefficients[shown]),
            _table("Axis", axes, ["share of between-class variance"], shares[None]),
            self._test(),
        ]
        if len(shown) < len(self.features):
            parts.insert(3, f"These {len(shown)} of {len(self.features):,} features weigh most.")
        return "\n\n".join(parts)
