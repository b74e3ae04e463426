"""The tables of a report: components and loadings, and all that is printed of a discriminant."""

from typing import Any

import numpy as np

from ..._arrays import Array
from ..._estimators.catalogue import method_of
from ..._estimators.functions.box import box_m
from ..._estimators.functions.explanation import Explanation
from ..._estimators.printing import p_is, p_text
from ..._estimators.summary import Summary
from ...errors import InvalidInputError
from ..validation.refit import ROWS_AT_ONCE
from ..words import listed
from .report import Report
from .table import Column, ReportTable, columns_of

_MOST_COVARIANCE_CELLS = 2**25
"""In the covariances of all classes, which Box's test holds at once."""

_SUMMARY_FIELDS = (
    "canonical_correlations", "wilks", "f", "df1", "df2", "p", "note", "means",
    "standardized_coefficients", "structure", "axis_wilks", "axis_chi2", "axis_df", "axis_p",
    "feature_f", "feature_p",
)  # fmt: skip


def components(model: Any, standardized: bool, report: Report) -> None:
    """Report the variance along each component of a kernel PCA."""
    values = model.eigenvalues_
    shares = model.explained_variance_ratio_
    # Standardising divides by n. The same divisor gives the correlation matrix's eigenvalues.
    variances = values / model.n_samples_ if standardized else model.explained_variance_
    report.record(n_components=len(values), eigenvalues=values, explained_variance_ratio=shares)
    report.record(variances=variances)
    columns = [Column("variance", variances, ".6g"), Column("explained", shares, ".1%")]
    columns += [Column("cumulative", shares.cumsum(), ".1%"), Column("eigenvalue", values, ".6g")]
    note = f"the variance is the kernel matrix's eigenvalue over {'n' if standardized else 'n - 1'}"
    report.table(
        ReportTable(
            "Components", note, "component", method_of(model).axis_names(len(values)), columns
        )
    )
    if round(shares.sum(), 3) > 1:
        report.say("over 100%", "shares are of the sum of all eigenvalues, and some are negative")


def loadings(model: Any, found: Explanation, names: list[str], report: Report) -> None:
    """Report which features make each axis."""
    fields = ("correlations", "sensitivities", "importances")
    report.record(loadings={name: getattr(found, name) for name in fields})
    # The more features share the effect, the smaller each one's part.
    digits = max(len(str(len(names))) - 1, 1)
    axes = method_of(model).axis_names(len(found.components))
    order = found._ranking()
    note = "each feature's correlation with the scores"
    columns = columns_of(axes, found.correlations, "z.3f")
    if found.importances is not None:
        columns.insert(0, Column("importance", found.importances, f".{digits}%"))
        note = "each feature's share of what moves the scores, and its correlation with them"
    report.table(ReportTable("Loadings", note, "feature", names, columns, order))
    # Along a straight axis, a sensitivity only restates the coefficient.
    if found.sensitivities is not None and model.kernel != "linear":
        note = "how far the scores move with a feature, in deviations, even along a curve"
        columns = columns_of(axes, found.sensitivities, f".{digits + 2}f")
        report.table(ReportTable("Sensitivities", note, "feature", names, columns, order))


def equal_covariances(X: Array, y: Array, counts: Array, report: Report) -> None:
    """Report Box's test, or why there is none."""
    test = None
    d = X.shape[1]
    text = "not defined: each class needs more rows than there are features"
    if len(y) > ROWS_AT_ONCE or len(counts) * d * min(d, counts.min()) > _MOST_COVARIANCE_CELLS:
        text = "not computed for so large a table, where the least difference is significant"
    elif counts.min() > min(d, np.count_nonzero(np.ptp(X[: 4 * d], axis=0))):
        try:
            test = box_m(X, y)
        except InvalidInputError:
            text = "not defined, since some feature or sum of features is constant in a class"
    report.record(box_m=None if test is None else vars(test))
    if test:
        text = f"{test.statistic:.6g}, chi-squared({test.df}) = {test.chi2:.6g}, {p_is(test.p)}"
        text += " (null: equal covariances)"
    report.say("Box's M", text)


def wilks(summary: Summary, report: Report) -> None:
    """Report the test that the classes' means are equal."""
    report.record(summary={name: getattr(summary, name) for name in _SUMMARY_FIELDS})
    if summary.p is None:
        report.say("Wilks' lambda", summary.note.replace("save(compact=True)", "--compact"))
        return
    test = f"F({summary.df1:.0f}, {summary.df2:.1f}) = {summary.f:.6g}, {p_is(summary.p)}"
    report.say("Wilks' lambda", f"{summary.wilks:.4g}, {test} (null: equal means)")


def axes(model: Any, summary: Summary | None, report: Report) -> None:
    """Report each discriminant axis's share, and its test if there is one."""
    shares = model.explained_variance_ratio_
    report.record(n_components=len(shares), explained_variance_ratio=shares)
    names = method_of(model).axis_names(len(shares))
    parts = [f"{name} {share:.1%}" for name, share in zip(names, shares, strict=True)]
    short = f"{listed(parts, 6)} of the variance"
    whole = f"{listed(parts, len(parts))} of the variance"
    report.say("between classes", short, whole)
    if summary is None or summary.axis_p is None:
        return
    columns = [
        Column("correlation", summary.canonical_correlations, ".4f"),
        Column("Wilks' lambda", summary.axis_wilks, ".4g"),
        Column("chi-squared", summary.axis_chi2, ".6g"),
        Column("df", summary.axis_df, ".0f"),
        Column("p", summary.axis_p, p_text),
    ]
    # They are the MANOVA's, and differ from ld1, ... under shrinkage or other priors.
    numbers = range(1, len(summary.axis_p) + 1)
    note = "Bartlett's test of each with those after it"
    report.table(ReportTable("Canonical axes", note, "axis", numbers, columns))


def classes(model: Any, counts: Array | None, report: Report) -> None:
    """Report each class's size, prior and centroid."""
    columns = [Column("prior", model.priors_, ".3f")]
    note = ""
    if counts is not None:
        report.record(class_counts=counts)
        columns.append(Column("rows", counts, ","))
    if method_of(model).has_axes:
        centroids = model._model_.centroids[:, : model.n_components_]
        report.record(centroids=centroids)
        columns += columns_of(method_of(model).axis_names(model.n_components_), centroids, "z.3f")
        note = "with their centroids on the axes"
    report.table(ReportTable("Classes", note, "class", model.classes_, columns))


def features(model: Any, summary: Summary, names: list[str], report: Report) -> None:
    """Report each feature's coefficients, correlations and means."""
    weights = summary.standardized_coefficients
    axes = method_of(model).axis_names(model.n_components_)
    # A feature that differs only between the classes separates them best, but its standardized
    # coefficient is 0, as is its deviation within them. It is listed first, with no number.
    constant_within = ~weights.any(axis=1) & (np.ptp(summary.means, axis=0) > 0)

    def by_axis(title: str, note: str, values: Array) -> None:
        sizes = np.where(constant_within, np.inf, values**2 @ summary.explained_variance_ratio)
        columns = columns_of(axes, np.where(constant_within[:, None], np.nan, values), "z.3f")
        report.table(
            ReportTable(title, note, "feature", names, columns, np.argsort(-sizes, kind="stable"))
        )

    by_axis("Standardized coefficients", "per deviation within the classes", weights)
    if summary.structure is not None:
        by_axis("Structure matrix", "correlations within the classes", summary.structure)
    columns = columns_of(summary.classes, summary.means.T, ".5g")
    note = ""
    order = np.argsort(-(weights**2) @ summary.explained_variance_ratio, kind="stable")
    if summary.feature_f is not None:
        columns[:0] = Column("F", summary.feature_f, ".5g"), Column("p", summary.feature_p, p_text)
        note = "of each class, beside the feature's one-way ANOVA"
        order = np.argsort(-summary.feature_f, kind="stable")
    report.table(ReportTable("Means", note, "feature", names, columns, order))
