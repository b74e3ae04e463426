"""The rows to fit, gathered in a file on disk that the estimators read as a memory map."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._arrays import Array
from ..._engines import rows_of
from ..._estimators.catalogue import method_of
from ..._estimators.validation.kernel_arguments import description_of, is_precomputed
from ..._methods.copies import fingerprints
from ..._store.schema import Source
from ..errors import UsageError
from ..guards.extremes import warn_of_extremes
from ..guards.identifiers import warn_of_identifiers
from ..guards.shapes import warn_of_distances, warn_of_samples_in_columns
from ..guards.summaries import warn_of_summaries
from ..report.report import Report
from ..scratch import Spool, row_blocks
from ..words import counted, listed, shown, typed
from ..workspace import Workspace
from .columns import Roles
from .distances import mirrored, refuse_gaps
from .features import BIT, TRUTHS, FeatureReader, centres, learn_levels
from .labels import Labels, likeness
from .profile import Profile, describe_reading

KEEP_ROWS = (
    "To keep them, fill the gaps with --impute median, or leave the emptiest columns out with "
    "--ignore."
)


@dataclass(frozen=True)
class Training:
    """The rows that are fitted, in their order in the table.

    Attributes
    ----------
    X : memmap of shape (n, d)
        Filled, and standardised if `source` says so.
    raw : memmap of shape (n, d), or None
        The same with its gaps and unscaled, if cells were filled or coded. A fold starts from it.
    y : memmap of shape (n,), or None
        The rows' entries of `Labels.values`.
    rows : memmap of shape (n,)
        Their positions in the table.
    source : Source
        What a saved model keeps of the table.
    has_gaps : bool
        Whether any cell was filled.
    two_valued : ndarray of shape (d,)
        Whether a feature runs from 0 to 1 with nothing between, as bits and coded text do.
    """

    X: Array
    raw: Array | None
    y: Array | None
    rows: Array
    features: FeatureReader
    source: Source
    has_gaps: bool
    two_valued: Array

    def rows_with_unique_text(self) -> Array:
        """Return the positions of the rows that are alone in having some value of text."""
        if self.raw is None:
            return np.empty(0, np.intp)
        ones = (np.flatnonzero(self.raw[:, j] == 1) for j in np.flatnonzero(self.features.coded))
        return np.unique(np.array([rows[0] for rows in ones if len(rows) == 1], np.intp))

    def annotate(self, model: Any) -> None:
        """Make a model that was fitted to these rows take the table's own columns instead.

        Its notes also learn how many landmarks are no training rows, which only the rows can tell.
        """
        model._source_ = self.source
        landmarks = _landmarks_of(model)
        if landmarks is not None:
            is_row = np.isin(fingerprints(rows_of(landmarks)), fingerprints(rows_of(self.X)))
            self.source.notes["landmarks_moved"] = int((~is_row).sum())
        if self.features.table.named:
            model.feature_names_in_ = np.array(self.features.names, dtype=object)


def _landmarks_of(model: Any) -> Array | None:
    """Return the points that stand in for the rows in an approximate fit, if it is one."""
    if getattr(model, "_lags_", 0):  # Its landmarks are wider than the rows.
        return None
    if hasattr(model, "_leverage_"):
        return model._leverage_.landmarks
    if not hasattr(model, "solve_report_") or not model.solve_report_.rank:
        return None
    if method_of(model).classifies:
        return model._axes_.landmarks
    return None if model.rank is None else model._model_.landmarks


def gather(
    work: Workspace,
    roles: Roles,
    labels: Labels | None,
    kernel: Any,
    *,
    standardize: bool,
    supervised: bool,
) -> Training:
    """Collect the rows that have every feature, and their label too if `supervised`."""
    report = work.report
    impute = work.job.choice.impute
    needed = labels if supervised else None
    features = mirrored(_features(work, roles, needed, kernel))
    if is_precomputed(kernel):
        refuse_gaps(features)
    are_distances = is_precomputed(kernel) or warn_of_distances(
        work.table, features.numeric, report
    )
    X, rows, profile = _write_rows(features, needed, keep_gaps=bool(impute))
    raw = None
    has_gaps = bool(impute and profile.rows_with_gaps)
    _refuse_too_few(features, profile, len(X))
    if not are_distances:
        if work.job.reading.transpose is None and roles.label is None:
            warn_of_samples_in_columns(X, features, report)
        features.warn_of_empty(report)
        warn_of_identifiers(features, report)
        summaries = warn_of_summaries(features, roles.carried, rows, report)
        warn_of_extremes(X, rows, features, summaries, report)
    if impute:
        features.fill = _fill(X, features, impute)
    if has_gaps or features.levels:  # Keep the raw rows, for each fold to prepare anew.
        raw = X
        X, rows, profile = _write_rows(features, needed, keep_gaps=False)

    describe_reading(features, roles, profile, impute, report)
    _describe_rows_fitted(features, profile, len(X), standardize, report)

    shift, scale = profile.standardisation() if standardize else (None, None)
    if shift is not None and scale is not None:
        for span in row_blocks(X):
            X[span] = (X[span] - shift) / scale
    y = None if labels is None else _taken(labels.values, rows)
    source = Source(shift, scale, _notes(work, roles, features, profile), features.relative)
    return Training(X, raw, y, rows, features, source, has_gaps, profile.bits | features.coded)


def _to_keep_rows(features: FeatureReader) -> str:
    if description_of(features.kernel).for_counts:
        return "If an empty cell means that none was counted, write 0 in it."
    return KEEP_ROWS


def _describe_rows_fitted(
    features: FeatureReader, profile: Profile, n: int, standardize: bool, report: Report
) -> None:
    unlabelled = profile.count - n
    if unlabelled:
        report.say("no label", f"{counted(unlabelled, 'row')}, left out of the fit and predicted")
    report.record(rows_fitted=n, rows_without_label=unlabelled, standardized=standardize)
    if 2 * profile.count < features.table.n_rows:
        gaps = profile.emptiest(features)
        advice = _to_keep_rows(features)
        report.warn(f"Most rows are left out for a missing feature ({gaps}). {advice}")


def _taken(values: Array, rows: Array) -> Array:
    """Return ``values[rows]``, on disk."""
    spool = Spool()
    for part in row_blocks(rows):
        spool.add(values[rows[part]])
    return spool.finish()


def _features(work: Workspace, roles: Roles, needed: Labels | None, kernel: Any) -> FeatureReader:
    """Give each value of a column of text a feature, if a row to fit has that value."""
    table = work.table
    choice = work.job.choice
    if not roles.textual:
        return FeatureReader(table, roles.features, kernel=kernel, relative=choice.relative)
    if choice.relative:
        raise UsageError(
            f"--relative takes counts, and column {shown(table.names[roles.textual[0]])} is text. "
            "Leave it out."
        )
    numeric = sorted(set(roles.features) - set(roles.textual))

    def fitted(span: slice) -> Array:
        wanted = np.ones(span.stop - span.start, bool)
        if needed is not None:
            wanted &= needed.values[span] >= 0
        if not choice.impute:
            cells = table.texts(span, roles.textual)
            gaps = set(filter(table.markers.is_missing, set(cells.flat)))
            if gaps:
                wanted &= [gaps.isdisjoint(row) for row in cells]
            if numeric:
                wanted &= ~np.isnan(table.numbers(span, numeric)).any(axis=1)
        return wanted

    merge = choice.merge_labels
    levels = learn_levels(table, roles.features, roles.textual, fitted, merge, work.report)
    if description_of(kernel).for_bits:
        levels |= {at: BIT for at, found in levels.items() if {*map(likeness, found)} <= {*TRUTHS}}
    return FeatureReader(table, roles.features, levels, merge, kernel=kernel)


def _write_rows(
    features: FeatureReader, needed: Labels | None, keep_gaps: bool
) -> tuple[Array, Array, Profile]:
    """Return the rows that have a label if one is `needed`, and their positions in the table."""
    width = len(features.names)
    profile = Profile(width)
    values = Spool()
    rows = Spool()
    for span in features.table.batches("Reading features", width):
        block, wanted = profile.add(features.with_gaps(span), features.fill)
        if keep_gaps:
            wanted[:] = True
        if needed is not None:
            wanted &= needed.values[span] >= 0
        values.add(block if wanted.all() else block[wanted])
        rows.add(span.start + np.flatnonzero(wanted))
    return values.finish(), rows.finish(), profile


def _refuse_too_few(features: FeatureReader, profile: Profile, n: int) -> None:
    if n >= 2:
        return
    table = features.table
    gaps = profile.gaps_by_column(features)
    if empty := [name for name, count in gaps.items() if count == table.n_rows]:
        raise _empty(empty)
    if profile.count > n or (not gaps and table.n_rows > n):
        advice = "The others have no label: check --label."
    elif gaps:
        advice = (
            f"The others miss a feature ({profile.emptiest(features)}). {_to_keep_rows(features)}"
        )
    else:
        advice = "Give a table with more rows."
    raise UsageError(
        f"{table.path} has {counted(n, 'row')} to fit, and at least 2 are needed. {advice}"
    )


def _empty(names: list[str]) -> UsageError:
    return UsageError(
        f"No row to fit has a value in {listed(map(shown, names))}. Leave such a column out, as "
        f"with --ignore {typed(names[0])}."
    )


def _fill(X: Array, features: FeatureReader, rule: str) -> Array:
    fill = centres(X, rule)
    if empty := [features.column_of(j) for j in np.flatnonzero(np.isnan(fill)).tolist()]:
        raise _empty(empty)
    return fill


def _notes(
    work: Workspace, roles: Roles, features: FeatureReader, profile: Profile
) -> dict[str, Any]:
    """Return what `apply` needs to know. A model file may have only the first six entries.

    The ranges are rounded, since the exact ends are cells of the table, and all those of a row
    that is extreme throughout.
    """
    table = work.table
    reading = work.job.reading
    choice = work.job.choice
    low, high = profile.rough_range()
    return {
        "label": None if roles.label is None else table.names[roles.label],
        "positions": np.array(roles.features),
        "width": len(table.names),
        "low": low,
        "high": high,
        "typical": profile.rough_typical(),
        "columns": [table.names[j] for j in roles.features] if features.levels else None,
        "features": features.names if features.levels else None,
        "levels": features.levels,
        "fill": features.fill,
        "impute": choice.impute,
        "merge_labels": choice.merge_labels,
        "missing": reading.missing,
        "not_missing": reading.not_missing,
        "transpose": bool(reading.transpose),
        "no_samples": list(filter(None, table.no_samples)),
        "sheet": table.facts.get("sheet") if reading.sheet else None,
        "decimal": reading.decimal,
    }
