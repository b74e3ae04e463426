"""Testing a classifier on rows that it was not fitted to: the usual folds, --cv and --group."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone

from ..._arrays import Array
from ..._estimators.catalogue import method_of
from ...errors import ComputationError
from ..models import tuned_arguments
from ..prepare.training import Training
from ..words import counted
from ..workspace import Batch, Workspace
from .accuracy import HeldOutPredictions, held_out
from .folds import (
    FOLDS,
    Scheme,
    check_fits,
    chosen_scheme,
    distinct_classes,
    sets_of_copies,
    usual_scheme,
    with_copies,
)
from .refit import LabelledRows, Predictions, Preparation, Refitter

_ONE_BY_ONE = "one row at a time"

_MOST_LEAK = 0.02
"""The largest √d / n at which the closed form is trusted, where it leaks the row left out.

On noise, the leak raises the accuracy by about an eighth of that ratio.
"""

_MOST_REFITS_FOR_COPIES = 250
"""The closed form takes out one row, so a row with copies needs a refit.

A limit on those refits keeps the time linear in the rows.
"""

_MOST_KERNEL_REFITS_FOR_COPIES = 20
"""A kernel's fits cost more. Each of 20 is still fitted to 95% of the rows that have copies."""

_MOST_TUNED_REFITS = 200
"""The closed form keeps a gamma and a shrinkage that the row helped to choose. On noise that adds
about 1 / √n to the accuracy. Up to so many rows, a search for each takes under a minute."""


def choose_scheme(
    work: Workspace, cv: int | str | None, training: Training, sample: LabelledRows, counts: Array
) -> Scheme:
    """Choose the folds. That comes before the fit, so that a refusal comes at once."""
    group = work.group()
    if group is not None:
        return chosen_scheme(cv or FOLDS, sample.y, sample.groups, work.table.names[group])
    y = distinct_classes(sample.y, sample.originals)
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
    # The closed form holds the features fixed. Leaving out any row changes the values that fill
    # gaps, but only a row that alone has some value of text changes the coding.
    if training.has_gaps:
        return _refitting_all(sample, "has no closed form with filled gaps")
    return Scheme(_ONE_BY_ONE, list(training.rows_with_unique_text()[:, None]), closed_form=True)


def _distinct_counts(sample: LabelledRows, counts: Array) -> Array:
    """Return the rows of each class without the copies, which tell a fit nothing new."""
    if sample.originals is None:
        return counts
    return np.bincount(distinct_classes(sample.y, sample.originals), minlength=len(counts))


def _refitting_all(sample: LabelledRows, reason: str) -> Scheme:
    n = len(distinct_classes(sample.y, sample.originals))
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
    """Name the case, if this is one, in which `leave_one_out_proba` differs from refitting."""
    n = counts.sum()
    method = method_of(model)
    degrees_of_freedom = n - len(counts)
    if not method.has_axes:  # QDA
        if counts.min() < 3:
            return "for QDA with a class of two rows"
        if not model.pooling:
            degrees_of_freedom = counts.min() - 1
    if (
        method.has_kernel
        and n <= _MOST_TUNED_REFITS
        and {"gamma", "shrinkage"} & {*tuned_arguments(model)}
    ):
        return "for a kernel that is tuned on so few rows"
    # The closed form keeps each feature's variance from the whole fit, which has seen the row and
    # its label. Those variances are the target of diagonal shrinkage, and the ridge of a singular
    # covariance. In either case noise is classified better than by chance.
    width = model.solve_report_.rank if method.has_kernel else model.n_features_in_
    if model.shrinkage_:
        leaks = getattr(model, "shrinkage_target", None) == "diagonal"
    else:
        leaks = width >= degrees_of_freedom
    if leaks and np.sqrt(width) > _MOST_LEAK * n:
        return "for so many features"
    return None


def validate(
    work: Workspace,
    model: Any,
    training: Training,
    sample: LabelledRows,
    counts: Array,
    scheme: Scheme,
) -> HeldOutPredictions | None:
    """Predict the rows of each fold by a fit like `model` without them."""
    unfitted = clone(model)
    by_formula = None
    prepare = None
    if method_of(model).has_axes:
        unfitted.set_params(n_components=None, min_class_size=1)
    if scheme.name == _ONE_BY_ONE:
        # As in the closed form. Priors refitted without the row would be biased against its class.
        unfitted.priors = model.priors_
    distinct_counts = _distinct_counts(sample, counts)
    flaw = _flaw_of_closed_form(model, distinct_counts) if scheme.closed_form else None
    if flaw:
        scheme = _refitting_all(sample, f"has no closed form {flaw}")
    if scheme.closed_form:
        try:
            probabilities = model.leave_one_out_proba(work.send(sample.X), model.classes_[sample.y])
            by_formula = Predictions.of(probabilities)
        except ComputationError:
            scheme = _refitting_all(sample, "has no closed form here without --shrinkage")
    if scheme.closed_form and sample.originals is not None:
        scheme = _refitting_copies(scheme, sample.originals, model)
    if training.raw is not None:
        scaled = training.source.shift is not None
        prepare = Preparation(work.job.choice.impute, training.features.coded, scaled)
        sample = replace(sample, X=training.raw)
    work.report.record(closed_form=scheme.closed_form)
    refitter = Refitter(unfitted, work.send, sample, counts, prepare)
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
