"""`kernfold apply`: score the rows of a table with a fitted model."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..._estimators.catalogue import method_of
from ..._estimators.validation.kernel_arguments import is_precomputed
from ...kernels import Distance
from ..alarms import Alarms
from ..errors import UsageError
from ..guards.reach import FarRows, warn_of_ranges
from ..models import column_names, is_relative, load_fitted, notes_of
from ..options.job import Job
from ..prepare.columns import Finder, Roles, checked_roles, chosen_features
from ..prepare.distances import mirrored
from ..prepare.features import FeatureReader
from ..prepare.labels import Labels, read_classes, read_colours
from ..prepare.profile import Profile, describe_reading
from ..report.report import Report
from ..validation.confusions import ConfusionCounter
from ..words import counted, listed, shown
from ..workspace import Batch, Workspace, open_workspace, result_width, results_of


def run(job: Job, path: Path, report: Report) -> None:
    """Apply a saved model to a table, a batch at a time."""
    model = load_fitted(path)
    model.n_jobs = job.compute.jobs
    apply(job, model, path, f"Applied the {type(model).__name__} in {path}", report)


def apply(job: Job, model: Any, source: Path, heading: str, report: Report) -> None:
    """Score the job's table with a fitted model, and report the results under `heading`.

    `source` is the file that the model came from, which no output may overwrite.
    """
    if hasattr(model, "set_output"):
        model.set_output(transform="default")
    notes = notes_of(model)
    job = _as_in_training(job, model)
    names = column_names(model)
    expected: frozenset[str] = frozenset()
    if hasattr(model, "feature_names_in_"):
        expected = frozenset(map(str.casefold, names))
    with open_workspace(job, report, source, expected=expected) as work:
        roles = _roles(work, model)
        labels = None
        merge = job.choice.merge_labels
        if roles.label is not None and method_of(model).classifies:
            labels = read_classes(work.table, roles.label, merge, report)
        elif roles.label is not None and job.outputs.drawn:
            labels = read_colours(work.table, roles.label, merge, report)
        levels = notes.get("levels", {})
        fill = notes.get("fill")
        kernel = getattr(model, "kernel", None)
        features = mirrored(FeatureReader(work.table, roles.features, levels, merge, fill, kernel))
        features.relative = is_relative(model)
        alarms = None
        if method_of(model).detects_novelty:
            alarms = Alarms(model, work.table, features.names, work.send)
        batches = _scored_and_reported(work, model, heading, roles, features, labels, alarms)
        if not job.outputs.table:
            for _ in batches:  # Nothing will write them, but the report needs the pass.
                pass
        work.deliver(model, roles, features, labels, batches, alarms=alarms)


def _as_in_training(job: Job, model: Any) -> Job:
    """Add the options that the model remembers to those that were typed."""
    notes = notes_of(model)
    kernel = getattr(model, "kernel", None)
    typed = job.reading
    reading = replace(
        typed,
        missing=(*notes.get("missing", ()), *typed.missing),
        not_missing=(*notes.get("not_missing", ()), *typed.not_missing),
        transpose=notes.get("transpose") if typed.transpose is None else typed.transpose,
        usual_sheet=notes.get("sheet"),
        usual_decimal=notes.get("decimal"),
        no_samples=tuple(notes.get("no_samples", ())),
        distances=isinstance(kernel, Distance) and is_precomputed(kernel),
        fitted_names=tuple(getattr(model, "feature_names_in_", ())),
    )
    merge = job.choice.merge_labels or notes.get("merge_labels", False)
    return replace(job, reading=reading, choice=replace(job.choice, merge_labels=merge))


def _roles(work: Workspace, model: Any) -> Roles:
    """Find the model's features: by name, or by position where either side has no names."""
    table = work.table
    choice = work.job.choice
    notes = notes_of(model)
    finder = Finder(table)
    label = work.label()
    names = column_names(model)
    named = hasattr(model, "feature_names_in_")
    same_shape = not (named or table.named) and notes.get("width") == len(table.names)
    names_compare = same_shape or (named and table.named)
    if label is None and notes.get("label") and names_compare:
        label = finder.by_name(notes["label"])
    found = [finder.by_name(name) for name in names]
    # A column that is spelled as one feature cannot also stand for another, as T would for t.
    uses = Counter(found)
    found = [
        j if j is not None and (uses[j] == 1 or table.names[j] == name) else None
        for name, j in zip(names, found, strict=True)
    ]
    if choice.columns:
        features = chosen_features(table, choice, {label}, work.report)
    elif table.named and (named or None not in found):
        if missing := [name for name, j in zip(names, found, strict=True) if j is None]:
            raise UsageError(
                f"{table.path} lacks {counted(len(missing), 'column')} that the model needs: "
                f"{listed(map(shown, missing), 30)}. Add what is missing. If the features have "
                "other names here, list them all with --columns, in the order that kernfold info "
                "shows." + finder.transpose_advice(missing[0])
            )
        features = [j for j in found if j is not None]
    elif same_shape and not choice.ignore:
        features = notes["positions"].tolist()
    else:
        features = chosen_features(table, choice, {label}, work.report)
        if len(features) == len(names) and named:
            work.report.warn(
                f"{table.path} has no header, so its columns of numbers are taken in order for "
                f"{listed(names)}. Give another order with --columns."
            )
    if len(features) != len(names):
        raise UsageError(
            f"The model takes {counted(len(names), 'column')} ({listed(names)}), but "
            f"{counted(len(features), 'column')} of {table.path} would be used. Choose them with "
            "--columns, in the model's order, or leave some out with --ignore."
        )
    textual = [features[at] for at in notes.get("levels", ())]
    return checked_roles(work.table, features, textual, label, work.report)


def _scored_and_reported(
    work: Workspace,
    model: Any,
    heading: str,
    roles: Roles,
    features: FeatureReader,
    labels: Labels | None,
    alarms: Alarms | None,
) -> Iterator[Batch]:
    """Score each batch, and after the last one report on the rows and what was predicted."""
    report = work.report
    notes = notes_of(model)
    profile = Profile(len(features.names))
    classes = getattr(model, "classes_", np.array([-1, 1]))  # A detector predicts −1 or 1.
    far = FarRows(model, notes)
    predictions = np.zeros(len(classes), np.int64)
    if not method_of(model).classifies:
        labels = None
    confusions = None if labels is None else ConfusionCounter(labels, classes, features.merge)
    for span in work.table.batches("Scoring", result_width(model)):
        block, complete = profile.add(features.with_gaps(span), features.fill)
        block = block if complete.all() else block[complete]
        far.add(block, span.start + np.flatnonzero(complete))
        if alarms is None:
            results = results_of(model, work.send, block)
        else:
            complete, results = alarms.judge(span, complete, block)
        if "predicted" in results:
            predicted = classes.searchsorted(results["predicted"])
            predictions += np.bincount(predicted, minlength=len(classes))
            if confusions is not None:
                confusions.add(confusions.labels.values[span][complete], predicted)
        yield span, complete, results

    describe_reading(features, roles, profile, notes.get("impute"), report)
    # To a detector, a column that is out of range is a finding, and its report has those.
    _warn_of_rows(features, profile, far, {} if alarms else notes, report)
    report.heading(heading)
    report.say("scored", counted(profile.count, "row"))
    report.record(model=type(model).__name__, rows_scored=profile.count)
    if predictions.any():
        names = classes if method_of(model).classifies else ["novel (-1)", "normal (1)"]
        counts = (f"{name}: {n:,}" for name, n in zip(names, predictions, strict=True))
        report.say("predicted", listed(counts))
        report.record(classes=classes, predicted_counts=predictions)
    if confusions is not None:
        confusions.report(report)
    if alarms is not None:
        alarms.report(report)


def _warn_of_rows(
    features: FeatureReader, profile: Profile, far: FarRows, notes: dict[str, Any], report: Report
) -> None:
    """Warn where the new rows are unlike those of the fit."""
    features.warn_of_unseen(report)
    features.warn_of_empty(report)
    if not profile.count:
        report.warn("Every row misses a feature, so the result has no scores.")
        return
    other_units = False
    if notes and not is_precomputed(features.kernel):
        other_units = warn_of_ranges(features.names, profile, notes, report)
    # A column in other units puts every row far away, which need not be said twice.
    if not other_units or far.count <= max(1, profile.count / 2):
        far.warn(features.table, report)
