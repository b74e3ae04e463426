"""`kernfold apply`."""

import collections
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from .._arrays import Array
from ._accuracy import confusion, report_accuracy
from ._columns import Finder, Roles, chosen_features, settle
from ._describe import feature_names, load_fitted, notes_of
from ._labels import Labels, class_name, read_classes, read_colours
from ._options import Job, UsageError, counted, listed, shown
from ._report import Report
from ._session import Batch, Session, results_of, session
from ._training import Profile, describe_reading


def run(job: Job, path: Path, n_jobs: int | None, report: Report) -> None:
    """Apply a saved model to a table, a batch at a time."""
    model = load_fitted(path)
    model.n_jobs = n_jobs
    if hasattr(model, "set_output"):
        model.set_output(transform="default")
    names = [name.casefold() for name in getattr(model, "feature_names_in_", ())]
    with session(job, report, path, expected=frozenset(names)) as work:
        roles, labels = _roles(work, model), None
        if roles.label is not None and hasattr(model, "classes_"):
            labels = read_classes(work.table, roles.label, False, report)
        elif roles.label is not None and job.outputs.plot:
            labels = read_colours(work.table, roles.label, False, report)
        batches = _watched(work, model, path, roles, labels)
        if not job.outputs.table:
            collections.deque(batches, maxlen=0)
        work.deliver(model, roles, labels, batches)


def _roles(work: Session, model: Any) -> Roles:
    """Find the model's features: by name, or by position where either side has no names."""
    table, choice, notes = work.table, work.job.choice, notes_of(model)
    finder, label, names = Finder(table), work.label(), feature_names(model)
    named = hasattr(model, "feature_names_in_")
    same_shape = not (named or table.named) and notes.get("width") == len(table.names)
    if label is None and notes.get("label") and (same_shape or (named and table.named)):
        label = finder.by_name(notes["label"])
    found = [finder.by_name(name) for name in names]
    if choice.columns:
        features = chosen_features(table, choice, label)
    elif table.named and (named or None not in found):
        if missing := [name for name, j in zip(names, found, strict=True) if j is None]:
            raise UsageError(
                f"{table.path} lacks {counted(len(missing), 'column')} that the model needs: "
                f"{listed(map(shown, missing), 30)}. Add what is missing. If the features have "
                "other names here, list them all with --columns, in the order that kernfold info "
                "shows."
            )
        features = [j for j in found if j is not None]
    elif same_shape and not choice.ignore:
        features = notes["positions"].tolist()
    else:
        features = chosen_features(table, choice, label)
        if len(features) == len(names) and named:
            work.report.warn(
                f"{table.path} has no header, so its columns of numbers are taken in order for "
                f"{listed(names)}. Give another order with --columns."
            )
    if len(features) != len(names):
        raise UsageError(
            f"The model takes {counted(len(names), 'feature')} ({listed(names)}), but "
            f"{counted(len(features), 'column')} of {table.path} would be used. Choose them with "
            "--columns, in the model's order, or leave some out with --ignore."
        )
    return settle(table, features, label, work.report)


def _watched(
    work: Session, model: Any, path: Path, roles: Roles, labels: Labels | None
) -> Iterator[Batch]:
    """Score each batch, and after the last one report on the rows and what was predicted."""
    report, notes, profile = work.report, notes_of(model), Profile(len(roles.features))
    classes = getattr(model, "classes_", np.array([-1, 1]))
    predictions = np.zeros(len(classes), np.int64)
    matrix = np.zeros((len(classes), len(classes)), np.int64)
    known = _places_among(labels, classes) if hasattr(model, "classes_") else None
    for span in work.table.batches("Scoring"):
        block = work.table.numbers(span, roles.features)
        complete = profile.add(block)
        results = results_of(model, work.send, block[complete])
        if "predicted" in results:
            predicted = classes.searchsorted(results["predicted"])
            predictions += np.bincount(predicted, minlength=len(classes))
            if labels is not None and known is not None:
                actual = known[labels.values[span][complete]]
                matrix += confusion(actual[actual >= 0], predicted[actual >= 0], len(classes))
        yield span, complete, results

    describe_reading(work.table, roles, profile, report)
    if not profile.count:
        report.warn("Every row misses a feature, so the result has no scores.")
    elif notes:
        _warn_of_ranges([work.table.names[j] for j in roles.features], profile, notes, report)
    report.heading(f"Applied the {type(model).__name__} in {path}")
    report.say("scored", counted(profile.count, "row"))
    report.record(model=type(model).__name__, rows_scored=profile.count)
    if predictions.any():
        names = classes if hasattr(model, "classes_") else ["novel (-1)", "normal (1)"]
        tally = (f"{name}: {n:,}" for name, n in zip(names, predictions, strict=True))
        report.say("predicted", listed(tally))
        report.record(classes=classes, predicted_counts=predictions)
    if matrix.any():
        report_accuracy(matrix, "with a known label, which the fit may have seen", classes, report)


def _places_among(labels: Labels | None, classes: Array) -> Array | None:
    """Map the table's codes, -1 included, to places among a model's classes, or to -1."""
    if labels is None or labels.classes is None:
        return None
    places = {class_name(name): place for place, name in enumerate(classes)}
    return np.array([*(places.get(str(name), -1) for name in labels.classes), -1])


def _warn_of_ranges(
    names: list[str], profile: Profile, notes: dict[str, Any], report: Report
) -> None:
    low, high, usual = notes["low"], notes["high"], notes["typical"]
    extent = high - low

    def beyond(values: Array, margin: float) -> Array:
        return (values < low - margin * extent) | (values > high + margin * extent)

    far = beyond(profile.mean, 0.25) | beyond(profile.low, 5) | beyond(profile.high, 5)
    # A smaller unit can land inside a range that reaches down to zero, and shows in the size.
    sizes = profile.typical
    shrunk = (sizes > 0) & (sizes < usual / 30) & (np.maximum(-profile.low, profile.high) < usual)
    for j in np.flatnonzero((far | (shrunk & (profile.count >= 3))) & (extent > 0))[:10]:
        report.warn(
            f"Column {shown(names[j])} has the range {profile.low[j]:.6g} to "
            f"{profile.high[j]:.6g}, far from the training data's {low[j]:.6g} to {high[j]:.6g}. "
            "Check its units."
        )
