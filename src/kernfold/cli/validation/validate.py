"""Testing a classifier on rows that it was not fitted to: the usual folds, --cv and --group."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone

from ..._arrays import Array, to_host
from ...errors import ComputationError
from ..models import method_of
from ..prepare.training import Training
from ..words import counted
from ..workspace import Batch, Workspace
from .accuracy import HeldOutPredictions, held_out
from .folds import (
    FOLDS,
    Scheme,
    check_fits,
    chosen_scheme,
    distinct,
    sets_of_copies,
    usual_scheme,
    with_copies,
)
from .refit import LabelledRows, Preparation, Refitter

_ONE_BY_ONE = "one row at a time"

_MOST_LEAK = 0.02
"""Of √d / n. The closed form's gain in accuracy on noise is about an eighth of that ratio."""

_MOST_REFITS_FOR_COPIES, _MOST_KERNEL_REFITS_FOR_COPIES = 250, 20
"""The closed form takes out one row, so a row with copies needs a refit. A limit on those keeps the
time linear in the rows. A kernel's fits cost more, and each of 20 still has 95% of such rows."""


def choose_scheme(
    work: Workspace, cv: int | str | None, training: Training, sample: LabelledRows, counts: Array
) -> Scheme:
    """Choose the folds. That comes before the fit, so that a refusal comes at once."""
    if (group := work.group()) is not None:
        return chosen_scheme(cv or FOLDS, sample.y, sample.groups, work.table.names[group])
    y = distinct(sample.y, sample.originals)
    if cv is None:
        counts = _distinct_counts(sample, counts)
        if small := int(((counts > 0) & (counts <= 2)).sum()):
            rows = "rows" if sample.originals is None else "different rows"
            work.report.warn(
                f"The accuracy leaves out {counted(small, 'class')} of at most two {rows}, since "
                "none can be spared from the fit."
            )
        scheme = usual_scheme(y, counts, sample.X.shape[1])
        return with_copies(scheme, sample.originals)
    if cv != "loo":
        return with_copies(chosen_scheme(cv, y, None, ""), sample.originals)
    # The closed form holds the features fixed. Any row moves a fill, but few rows change a coding.
    if training.has_gaps:
        return _refitting_all(sample, "has no closed form with filled gaps")
    return Scheme(_ONE_BY_ONE, list(training.sole_holders()[:, None]), closed_form=True)


def _distinct_counts(sample: LabelledRows, counts: Array) -> Array:
    """Return the rows of each class without the copies, which tell a fit nothing new."""
    if sample.originals is None:
        return counts
    return np.bincount(distinct(sample.y, sample.originals), minlength=len(counts))


def _refitting_all(sample: LabelledRows, reason: str) -> Scheme:
    n = len(distinct(sample.y, sample.originals))
    check_fits(n, f"--cv loo {reason}, so it")
    return with_copies(Scheme(_ONE_BY_ONE, list(np.arange(n)[:, None])), sample.originals)


def _refitting_copies(scheme: Scheme, originals: Array, model: Any) -> Scheme:
    """Add the folds that hold out the rows with copies."""
    most = (
        _MOST_KERNEL_REFITS_FOR_COPIES if method_of(model).has_kernel else _MOST_REFITS_FOR_COPIES
    )
    name = scheme.name
    if np.count_nonzero(np.bincount(originals) > 1) > most:
        name += f", and those with copies in {most} folds"
    return Scheme(name, scheme.folds + sets_of_copies(originals, most), closed_form=True)


def _flaw_of_closed_form(model: Any, counts: Array) -> str | None:
    """Say when `leave_one_out_proba` would not stand for a refit."""
    n = counts.sum()
    fewest = counts.sum() - len(counts)
    if not method_of(model).has_axes:
        if counts.min() < 3:
            return "for QDA with a class of two rows"
        fewest = counts.min() - 1 if not model.pooling else fewest
    # It keeps each feature's variance in the ridge and in a diagonal target, and those have seen
    # the row and its label. Where they steer the fit, noise is classified better than by chance.
    width = model.solve_report_.rank if method_of(model).has_kernel else model.n_features_in_
    diagonal = getattr(model, "shrinkage_target", None) == "diagonal"
    steered = diagonal if model.shrinkage_ else width >= fewest
    return "for so many features" if steered and np.sqrt(width) > _MOST_LEAK * n else None


def validate(
    work: Workspace,
    model: Any,
    training: Training,
    sample: LabelledRows,
    counts: Array,
    scheme: Scheme,
) -> HeldOutPredictions | None:
    """Predict the rows of each fold by a fit like `model` without them."""
    blank = clone(model)
    by_formula = None
    prepare = None
    if method_of(model).has_axes:
        blank.set_params(n_components=None, min_class_size=1)
    if scheme.name == _ONE_BY_ONE:
        # As in the closed form. Priors that lost the row would all lean against its class.
        blank.priors = model.priors_
    distinct_counts = _distinct_counts(sample, counts)
    if scheme.closed_form and (flaw := _flaw_of_closed_form(model, distinct_counts)):
        scheme = _refitting_all(sample, f"has no closed form {flaw}")
    if scheme.closed_form:
        try:
            chances = model.leave_one_out_proba(work.send(sample.X), model.classes_[sample.y])
            by_formula = to_host(chances).argmax(axis=1)
        except ComputationError:
            scheme = _refitting_all(sample, "has no closed form here without --shrinkage")
    if scheme.closed_form and sample.originals is not None:
        scheme = _refitting_copies(scheme, sample.originals, model)
    if training.raw is not None:
        scaled = training.source.shift is not None
        prepare = Preparation(work.job.choice.impute, training.features.coded, scaled)
        sample = replace(sample, X=training.raw)
    work.report.record(closed_form=scheme.closed_form)
    refitter = Refitter(blank, work.send, sample, counts, prepare)
    return held_out(refitter, scheme, by_formula, model.classes_, work.report)


def with_held_out(
    batches: Iterator[Batch], tested: HeldOutPredictions | None, classes: Array
) -> Iterator[Batch]:
    """Put each row's class by the fit that left it out after the prediction of the whole fit."""
    for span, complete, results in batches:
        guesses = np.zeros(len(complete), np.intp)
        if tested is not None:
            known = tested.guesses[span]
            guesses[: len(known)] = known
        column = np.ma.array(classes[guesses - 1], mask=guesses == 0)[complete]
        items = list(results.items())
        at = list(results).index("predicted") + 1
        yield span, complete, dict([*items[:at], ("held_out", column), *items[at:]])
