"""`kernfold info`: describe a saved model."""

from pathlib import Path
from typing import Any

from ..._estimators.privacy import rows_held
from ..models import feature_names, load_fitted, notes_of
from ..report.describe import describe, report_rows_held
from ..report.report import Report
from ..words import counted, listed, typed

_REMEMBERED = ("missing", "not_missing", "impute", "transpose", "merge_labels", "sheet", "decimal")
"""The options that a model keeps in its notes, and that `apply` repeats."""

_MOST_NAMES_SHOWN = 100


def _as_typed(name: str, value: Any) -> str:
    flag = "--" + name.replace("_", "-")
    if value is True:
        return flag
    text = value if isinstance(value, str) else ",".join(value)
    return f"{flag}={typed(text)}"


def run(path: Path, report: Report) -> None:
    """Describe a saved model."""
    model = load_fitted(path)
    notes = notes_of(model)
    names = feature_names(model)
    label = notes.get("label")
    report.where_in_full = "--json gives them all."
    report.record(features=names, label=label, arguments=model.get_params())
    report.heading(f"{path} holds a {type(model).__name__}")
    report.say(counted(len(names), "feature"), listed(names, _MOST_NAMES_SHOWN))
    if columns := notes.get("columns"):
        report.say(counted(len(columns), "column"), listed(columns, _MOST_NAMES_SHOWN))
        report.record(columns=columns)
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
