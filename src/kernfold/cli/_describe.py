"""What a fitted model found, for the report of a fit and for `kernfold info`."""

import copy
from pathlib import Path
from typing import Any

import numpy as np

from .._arrays import Array
from .._estimators.loading import load
from ._options import counted, listed
from ._report import Report

_TITLES = {
    "KernelPCA": "Kernel PCA",
    "KernelPCADetector": "Novelty detection by kernel PCA",
    "LinearDiscriminantAnalysis": "Linear discriminant analysis",
    "QuadraticDiscriminantAnalysis": "Quadratic discriminant analysis",
    "KernelDiscriminantAnalysis": "Kernel discriminant analysis",
}
_MOST_ROWS = 20


def _excerpt(header: list[Any], rows: list[list[Any]], report: Report) -> None:
    rest = [[f"and {len(rows) - _MOST_ROWS:,} more", *[""] * (len(header) - 1)]]
    report.table([header, *rows[:_MOST_ROWS], *(rest if len(rows) > _MOST_ROWS else [])])


def _share(value: float) -> str:
    return f"{value:.1%}" if np.isfinite(value) else "n/a"


def describe_kernel(model: Any, report: Report) -> None:
    """Report a model's kernel, the route of its fit, and the error bound."""
    text, gamma = str(model.kernel), getattr(model, "gamma_", None)
    if text in ("linear", "cosine", "precomputed"):
        gamma = None
    elif isinstance(model.kernel, str):
        rule = f" ({model.gamma})" if isinstance(model.gamma, str) else ""
        text += f", gamma {gamma:.6g}{rule}"
    report.say("kernel", text)
    report.record(kernel=str(model.kernel), gamma=gamma)
    solved = model.solve_report_
    pivots = f", {counted(solved.rank, 'pivot')}" if solved.rank else ""
    report.say("route", f"{solved.route}{pivots}")
    if hasattr(model, "classes_"):
        report.say("pivots miss", f"{solved.residual:.1e} of the variance in feature space")
    else:
        report.say("error bound", f"{solved.residual:.1e}")
    report.record(route=solved.route, error_bound=solved.residual, pivots=solved.rank)


def _components(model: Any, report: Report) -> None:
    values, shares = model.eigenvalues_, model.explained_variance_ratio_
    report.record(n_components=len(values), eigenvalues=values, explained_variance_ratio=shares)
    rows = [
        [f"kpc{j + 1}", f"{value:.6g}", _share(share), _share(total)]
        for j, (value, share, total) in enumerate(zip(values, shares, shares.cumsum(), strict=True))
    ]
    _excerpt(["", "eigenvalue", "variance explained", "cumulative"], rows, report)


def _test(summary: Any, report: Report) -> None:
    facts = ("canonical_correlations", "wilks", "f", "df1", "df2", "p", "note")
    tables = ("means", "standardized_coefficients")
    report.record(summary={name: getattr(summary, name) for name in facts + tables})
    if summary.wilks is None:
        report.say("Wilks' lambda", summary.note)
        return
    chance = f"p = {summary.p:.3g}" if summary.p else "p < 1e-300"
    test = f"F({summary.df1:.0f}, {summary.df2:.1f}) = {summary.f:.6g}, {chance}"
    report.say("Wilks' lambda", f"{summary.wilks:.4g}, {test}")
    correlations = listed(f"{value:.4f}" for value in summary.canonical_correlations)
    report.say("canonical corr.", correlations)


def _coefficients(summary: Any, names: list[str], report: Report) -> None:
    weights = summary.standardized_coefficients[:, :6]
    order = np.argsort(-(weights**2) @ summary.explained_variance_ratio[:6], kind="stable")
    order = order if len(order) > _MOST_ROWS else np.sort(order)
    header = ["standardized coefficient", *(f"ld{j + 1}" for j in range(weights.shape[1]))]
    _excerpt(header, [[names[j], *(f"{w:.3f}" for w in weights[j])] for j in order], report)
    if len(summary.classes) <= 8:
        means = [[names[j], *(f"{mean:.5g}" for mean in summary.means[:, j])] for j in order]
        _excerpt(["mean", *summary.classes], means, report)


def _classes(model: Any, counts: Array | None, report: Report) -> None:
    report.record(classes=model.classes_, priors=model.priors_, shrinkage=model.shrinkage_)
    if model.shrinkage is not None:
        rule = f" ({model.shrinkage})" if isinstance(model.shrinkage, str) else ""
        report.say("shrinkage", f"{np.mean(model.shrinkage_):.4g}{rule}")
    if hasattr(model, "explained_variance_ratio_"):
        shares = model.explained_variance_ratio_
        report.record(n_components=len(shares), explained_variance_ratio=shares)
        axes = listed((f"ld{j + 1} {_share(share)}" for j, share in enumerate(shares)), 6)
        report.say("between classes", f"{axes} of the variance")
    summary = model.summary() if hasattr(model, "summary") else None
    if summary is not None:
        _test(summary, report)
    header = ["class", "prior"]
    rows = [[name, f"{p:.3f}"] for name, p in zip(model.classes_, model.priors_, strict=True)]
    if counts is not None:
        report.record(class_counts=counts)
        header.append("rows")
        rows = [[*row, f"{count:,}"] for row, count in zip(rows, counts, strict=True)]
    _excerpt(header, rows, report)
    if summary is not None:
        _coefficients(summary, feature_names(model), report)


def notes_of(model: Any) -> dict[str, Any]:
    """Return what the command line kept of a model's table: nothing, if Python fitted it."""
    return model._source_.notes if hasattr(model, "_source_") else {}


def feature_names(model: Any) -> list[str]:
    """Return the names of a model's features, or names from their places if it has none."""
    places = notes_of(model).get("positions", range(model.n_features_in_))
    return list(getattr(model, "feature_names_in_", [f"column{j + 1}" for j in places]))


def nameless(model: Any) -> Any:
    """Return a copy of `model` that takes a bare array, whose columns were matched already."""
    model = copy.copy(model)
    vars(model).pop("feature_names_in_", None)
    return model


def describe(model: Any, report: Report, counts: Array | None = None) -> None:
    """Report what a model of any class found. `counts` holds the rows of each class."""
    scaled = hasattr(model, "_source_") and model._source_.shift is not None
    kind = type(model).__name__
    report.heading(_TITLES[kind] + " of standardised features" * scaled)
    report.record(model=kind, standardized=scaled)
    if hasattr(model, "kernel"):
        describe_kernel(model, report)
    if hasattr(model, "false_alarm_rate"):
        report.say("false alarm rate", f"{model.false_alarm_rate:g}")
        report.say("limit", f"{-model.offset_:.6g}, on the reconstruction error")
        report.record(false_alarm_rate=model.false_alarm_rate, limit=-model.offset_)
    elif hasattr(model, "classes_"):
        _classes(model, counts, report)
    else:
        _components(model, report)


def load_fitted(path: Path) -> Any:
    """Open a model, and refuse one that was saved before it had seen enough rows."""
    model = load(path)
    model._check_fitted()
    return model


def run(path: Path, report: Report) -> None:
    """Describe a saved model."""
    model = load_fitted(path)
    names, label = feature_names(model), notes_of(model).get("label")
    arguments = model.get_params()
    report.record(features=names, label=label, arguments=arguments)
    report.heading(f"{path} holds a {type(model).__name__}")
    report.say(counted(len(names), "feature"), listed(names, 100))
    if label is not None:
        report.say("label", label)
    if hasattr(model, "n_samples_"):
        report.say("fitted to", counted(model.n_samples_, "row"))
        report.record(rows_fitted=model.n_samples_)
    describe(model, report)
