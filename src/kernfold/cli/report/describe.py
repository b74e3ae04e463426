"""What a fitted model found, for the report of a fit and for `kernfold info`."""

from typing import Any

from ... import kernels
from ..._arrays import Array
from ..._estimators.catalogue import method_of
from ..._estimators.privacy import RowsHeld
from ..kernel_facts import lacks_gamma
from ..models import (
    STATISTICS,
    feature_names,
    gamma_rule,
    is_relative,
    landmark_count,
    notes_of,
    tuned_arguments,
)
from ..validation.refit import LabelledRows
from ..words import counted
from . import findings, ordination
from .report import Report


def describe_kernel(model: Any, report: Report) -> None:
    """Report a model's kernel, the route of its fit, and the error bound."""
    _describe_formula(model, report)
    if hasattr(model, "_leverage_"):
        report.say("compared with", counted(len(model._leverage_.whitener), "landmark"))
        report.record(landmarks=len(model._leverage_.whitener))
    elif hasattr(model, "terms_"):
        ordination.describe_constraints(model, report)
    else:
        _describe_route(model, report)


def _describe_formula(model: Any, report: Report) -> None:
    text = str(model.kernel)
    gamma = None if lacks_gamma(model.kernel) else getattr(model, "gamma_", None)
    if isinstance(model.kernel, kernels.Matern):
        text = f"matern, nu {model.kernel.nu:g}"
    if gamma is not None and isinstance(model.kernel, str | kernels.Matern):
        text += f", gamma {gamma:.6g}"
        if rule := gamma_rule(model):
            text += f" ({rule})"
    if isinstance(model.kernel, kernels.Distance):
        added = model.kernel.pseudocount
        report.say("distance", model.kernel.metric + (f", pseudocount {added:g}" if added else ""))
        report.record(distance=model.kernel.metric)
    else:
        report.say("kernel", text)
    report.record(kernel=str(model.kernel), gamma=gamma)


def _describe_route(model: Any, report: Report) -> None:
    solved = model.solve_report_
    route = solved.route
    if solved.rank:
        route += f", {counted(landmark_count(model), 'landmark')} (rank {solved.rank:,})"
        report.record(landmarks=landmark_count(model))
    report.say("route", route)
    if method_of(model).classifies:
        report.say("landmarks miss", f"{solved.residual:.1e} of the variance in feature space")
    else:
        report.say("error bound", f"{solved.residual:.1e} of the largest eigenvalue, proved")
        if solved.estimate < solved.residual:
            how = "measured on a sample of rows, not proved"
            report.say("error estimate", f"{solved.estimate:.1e}, {how}")
        report.record(error_estimate=solved.estimate)
    report.record(route=solved.route, error_bound=solved.residual, pivots=solved.rank)


def _describe_classifier(
    model: Any, report: Report, sample: LabelledRows | None, counts: Array | None
) -> None:
    report.record(classes=model.classes_, priors=model.priors_, shrinkage=model.shrinkage_)
    if model.shrinkage is not None:
        rule = f" ({model.shrinkage})" if isinstance(model.shrinkage, str) else ""
        target = getattr(model, "shrinkage_target", "identity")
        towards = f", towards the {target}" if model.shrinkage_ else ""
        report.say("shrinkage", f"{model.shrinkage_:.4g}{rule}{towards}")
        report.record(shrinkage_target=target)
    if tuned := tuned_arguments(model):
        report.say("chosen", f"{', '.join(tuned)}, on rows left out of the fit")
        report.record(chosen=tuned)
    summary = model.summary() if hasattr(model, "summary") else None
    if summary is not None:
        findings.wilks(summary, report)
    if sample is not None and counts is not None and not method_of(model).has_kernel:
        findings.equal_covariances(sample.X, sample.y, counts, report)
    if hasattr(model, "explained_variance_ratio_"):
        findings.axes(model, summary, report)
    findings.classes(model, counts, report)
    if summary is not None:
        findings.features(model, summary, feature_names(model), report)


def _describe_detector(model: Any, report: Report) -> None:
    limits = model._limits()
    report.say("false alarm rate", f"{model.false_alarm_rate:g}")
    if model._lags_:
        report.say("lags", f"each row is seen with the {model._lags_:,} before it")
    if (run := getattr(model, "run_length_", 1)) > 1:
        report.say("order", f"the rows form a process, so they were left out in runs of {run:,}")
    report.record(lags=model._lags_, run_length=run)
    for name, limit in limits.items():
        report.say("limit", f"{limit:.6g}, on {STATISTICS[name]}")
    report.record(false_alarm_rate=model.false_alarm_rate, limit=-model.offset_, limits=limits)


def describe(
    model: Any, report: Report, sample: LabelledRows | None = None, counts: Array | None = None
) -> None:
    """Report what a model of any class found. `counts` holds the classes' rows in `sample`."""
    scaled = hasattr(model, "_source_") and model._source_.shift is not None
    method = method_of(model)
    report.heading(f"{method.title} of standardised features" if scaled else method.title)
    report.record(model=type(model).__name__, standardized=scaled)
    if is_relative(model):
        report.say("relative", "each row is taken as shares of its total")
        report.record(relative=True)
    if method.has_kernel:
        describe_kernel(model, report)
    if method.detects_novelty:
        _describe_detector(model, report)
    elif method.classifies:
        _describe_classifier(model, report, sample, counts)
    else:
        findings.components(model, scaled, report)
        ordination.describe_negative(model, report)


def report_rows_held(model: Any, held: RowsHeld, report: Report) -> None:
    """Say how many training rows a model's file gives to anyone who has it."""
    rows, means = held
    moved = notes_of(model).get("landmarks_moved")
    if moved is not None:  # The landmarks that k-means did not move are training rows.
        rows += means - moved
        means = moved
    report.record(rows_held=rows, means_held=means)
    text = counted(rows, "training row") if rows else "no training rows"
    if means:
        landmarks = f"{counted(means, 'landmark')}, each a mean of a few training rows"
        if moved is None:
            landmarks += " or one of them"
        text = f"{text}, and {landmarks}" if rows else landmarks
    report.say("the model holds", text)
