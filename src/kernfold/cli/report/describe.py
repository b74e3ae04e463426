"""What a fitted model found, for the report of a fit and for `kernfold info`."""

import copy
from pathlib import Path
from typing import Any

from ... import kernels
from ..._arrays import Array
from ..._estimators.functions.loading import load
from ..._estimators.privacy import RowsHeld, rows_held
from ..options.job import counted, listed, typed
from ..validation.refit import LabelledRows
from . import findings
from .report import Report

_TITLES = {
    "KernelPCA": "Kernel PCA",
    "KernelPCADetector": "Novelty detection by kernel PCA",
    "LinearDiscriminantAnalysis": "Linear discriminant analysis",
    "QuadraticDiscriminantAnalysis": "Quadratic discriminant analysis",
    "KernelDiscriminantAnalysis": "Kernel discriminant analysis",
}
STATISTICS = {"error": "the reconstruction error", "t2": "Hotelling's T²"}
FROM_SPREAD = "from the rows' spread"
"""The name of the rule of ``gamma=None``."""

_REMEMBERED = ("missing", "not_missing", "impute", "transpose", "merge_labels", "sheet", "decimal")


def title_of(model: Any) -> str:
    """Return the name of a model's method."""
    kind = type(model).__name__
    coordinates = kind == "KernelPCA" and isinstance(model.kernel, kernels.Distance)
    return "Principal coordinates analysis" if coordinates else _TITLES[kind]


def gamma_rule(model: Any) -> str | None:
    """Return the name of the rule that gave a model its gamma, or None if that was a number."""
    if "gamma_rule" in notes_of(model):
        return str(notes_of(model)["gamma_rule"])
    if not isinstance(model.kernel, str):  # A kernel object has a gamma of its own.
        return None
    if model.gamma is None:
        return FROM_SPREAD
    return model.gamma if isinstance(model.gamma, str) else None


def describe_kernel(model: Any, report: Report) -> None:
    """Report a model's kernel, the route of its fit, and the error bound."""
    text = str(model.kernel)
    gamma = getattr(model, "gamma_", None)
    if text in ("linear", "cosine", "precomputed"):
        gamma = None
    if isinstance(model.kernel, kernels.Matern):
        text = f"matern, nu {model.kernel.nu:g}"
    if gamma is not None and isinstance(model.kernel, str | kernels.Matern):
        rule = gamma_rule(model)
        text += f", gamma {gamma:.6g}" + f" ({rule})" * isinstance(rule, str)
    if isinstance(model.kernel, kernels.Distance):
        report.say("distance", model.kernel.metric)
        report.record(distance=model.kernel.metric)
    else:
        report.say("kernel", text)
    report.record(kernel=str(model.kernel), gamma=gamma)
    solved = model.solve_report_
    pivots = f", {counted(solved.rank, 'pivot')}" if solved.rank else ""
    report.say("route", f"{solved.route}{pivots}")
    if hasattr(model, "classes_"):
        report.say("pivots miss", f"{solved.residual:.1e} of the variance in feature space")
    else:
        report.say("error bound", f"{solved.residual:.1e} of the largest eigenvalue, proved")
        if solved.estimate < solved.residual:
            how = "measured on a sample of rows, not proved"
            report.say("error estimate", f"{solved.estimate:.1e}, {how}")
        report.record(error_estimate=solved.estimate)
    report.record(route=solved.route, error_bound=solved.residual, pivots=solved.rank)


def _classes(model: Any, report: Report, sample: LabelledRows | None, counts: Array | None) -> None:
    report.record(classes=model.classes_, priors=model.priors_, shrinkage=model.shrinkage_)
    if model.shrinkage is not None:
        rule = f" ({model.shrinkage})" if isinstance(model.shrinkage, str) else ""
        target = getattr(model, "shrinkage_target", "identity")
        towards = f", towards the {target}" * bool(model.shrinkage_)
        report.say("shrinkage", f"{model.shrinkage_:.4g}{rule}{towards}")
        report.record(shrinkage_target=target)
    summary = model.summary() if hasattr(model, "summary") else None
    if summary is not None:
        findings.wilks(summary, report)
    if sample is not None and counts is not None and not hasattr(model, "kernel"):
        findings.equal_covariances(sample.X, sample.y, counts, report)
    if hasattr(model, "explained_variance_ratio_"):
        findings.axes(model, summary, report)
    findings.classes(model, counts, report)
    if summary is not None:
        findings.features(model, summary, feature_names(model), report)


def limits_of(detector: Any) -> dict[str, float]:
    """Return the limit on each statistic that a detector watches."""
    if detector.statistic == "both":
        return {"error": detector.error_limit_, "t2": detector.t2_limit_}
    return {detector.statistic: -detector.offset_}


def notes_of(model: Any) -> dict[str, Any]:
    """Return what the command line kept of a model's table: nothing, if Python fitted it."""
    return model._source_.notes if hasattr(model, "_source_") else {}


def feature_names(model: Any) -> list[str]:
    """Return the names of a model's features, or names from their places if it has none."""
    notes = notes_of(model)
    numbered = [f"column{j + 1}" for j in notes.get("positions", range(model.n_features_in_))]
    return list(getattr(model, "feature_names_in_", notes.get("features") or numbered))


def column_names(model: Any) -> list[str]:
    """Return the names of the columns that a model needs. One of text gives several features."""
    return notes_of(model).get("columns") or feature_names(model)


def nameless(model: Any) -> Any:
    """Return a copy of `model` that takes a bare array, whose columns were matched already."""
    model = copy.copy(model)
    vars(model).pop("feature_names_in_", None)
    return model


def describe(
    model: Any, report: Report, sample: LabelledRows | None = None, counts: Array | None = None
) -> None:
    """Report what a model of any class found. `counts` holds the classes' rows in `sample`."""
    scaled = hasattr(model, "_source_") and model._source_.shift is not None
    kind = type(model).__name__
    report.heading(title_of(model) + " of standardised features" * scaled)
    report.record(model=kind, standardized=scaled)
    if hasattr(model, "kernel"):
        describe_kernel(model, report)
    if hasattr(model, "false_alarm_rate"):
        report.say("false alarm rate", f"{model.false_alarm_rate:g}")
        for name, limit in (limits := limits_of(model)).items():
            report.say("limit", f"{limit:.6g}, on {STATISTICS[name]}")
        report.record(false_alarm_rate=model.false_alarm_rate, limit=-model.offset_, limits=limits)
    elif hasattr(model, "classes_"):
        _classes(model, report, sample, counts)
    else:
        findings.components(model, scaled, report)


def load_fitted(path: Path) -> Any:
    """Open a model, and refuse one that was saved before it had seen enough rows."""
    model = load(path)
    model._check_fitted()
    return model


def report_rows_held(model: Any, held: RowsHeld, report: Report) -> None:
    """Say how many training rows a model's file gives to anyone who has it."""
    rows, means = held
    if (moved := notes_of(model).get("landmarks_moved")) is not None:
        rows += means - moved
        means = moved
    report.record(rows_held=rows, means_held=means)
    text = counted(rows, "training row") if rows else "no training rows"
    if means:
        landmarks = f"{counted(means, 'landmark')}, each a mean of a few training rows"
        landmarks += " or one of them" * (moved is None)
        text = f"{text}, and {landmarks}" if rows else landmarks
    report.say("the model holds", text)


def _as_typed(name: str, value: Any) -> str:
    flag = "--" + name.replace("_", "-")
    if value is True:
        return flag
    return f"{flag}={typed(value if isinstance(value, str) else ','.join(value))}"


def run(path: Path, report: Report) -> None:
    """Describe a saved model."""
    model = load_fitted(path)
    notes = notes_of(model)
    report.rest = "--json gives them all."
    names = feature_names(model)
    label = notes.get("label")
    arguments = model.get_params()
    report.record(features=names, label=label, arguments=arguments)
    report.heading(f"{path} holds a {type(model).__name__}")
    report.say(counted(len(names), "feature"), listed(names, 100))
    if notes.get("columns"):
        report.say(counted(len(notes["columns"]), "column"), listed(notes["columns"], 100))
        report.record(columns=notes["columns"])
    if label is not None:
        report.say("label", label)
    if options := {name: notes[name] for name in _REMEMBERED if notes.get(name)}:
        report.say("apply repeats", " ".join(_as_typed(*option) for option in options.items()))
        report.record(options=options)
    if hasattr(model, "n_samples_"):
        report.say("fitted to", counted(model.n_samples_, "row"))
        report.record(rows_fitted=model.n_samples_)
    held = rows_held(model, as_loaded=True)
    report_rows_held(model, held, report)
    if needless := held.rows - rows_held(model).rows:
        report.warn(
            f"An earlier release wrote this file, with {counted(needless, 'training row')} that "
            "it does not need. To clean it, load it and save it again: "
            "kernfold.load(path).save(path)."
        )
    describe(model, report)
