"""Fitting a classifier: to all the training rows, and without each fold in turn."""

import contextlib
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from ..._arrays import Array, spans, to_host
from ..._estimators.catalogue import method_of
from ..._methods.discriminant.kernel.grouping import UNTESTED
from ...errors import InvalidInputError
from ..compute import Send, on_host
from ..prepare.features import centres, filled
from ..prepare.profile import Profile
from ..scratch import Spool
from .folds import FOLDS, copies_outside, group_folds

ROWS_AT_ONCE = 2**22
"""The labels, or the values of a block of rows, that are held in memory together."""


@dataclass(frozen=True)
class LabelledRows:
    """Training rows, as arrays of one length that may be reordered together.

    Attributes
    ----------
    y : ndarray of shape (n,)
        Places among the classes.
    rows : ndarray of shape (n,)
        Positions in the table.
    originals : ndarray of shape (n,), or None
        A number that a row shares with its copies alone, if any row has some.
    """

    X: Array
    y: Array
    rows: Array
    groups: Array | None = None
    originals: Array | None = None

    def only(self, part: slice) -> "LabelledRows":
        """Return a view of some rows."""
        groups = None if self.groups is None else self.groups[part]
        originals = None if self.originals is None else self.originals[part]
        return LabelledRows(self.X[part], self.y[part], self.rows[part], groups, originals)

    @contextlib.contextmanager
    def moved_to_end(self, rows: Array) -> Iterator[int]:
        """Swap `rows` to the end for a while, so that the rest is a view and not a copy."""
        cut = len(self.y) - len(rows)
        early = rows[rows < cut]
        late = np.setdiff1d(np.arange(cut, len(self.y)), rows)

        def swap() -> None:
            for part in spans(len(early), ROWS_AT_ONCE // self.X.shape[1] + 1):
                for array in (a for a in vars(self).values() if a is not None):
                    array[early[part]], array[late[part]] = array[late[part]], array[early[part]]

        swap()
        try:
            yield cut
        finally:
            swap()


@dataclass(frozen=True)
class Preparation:
    """The steps from raw features to fitted ones, which each fold must learn from its own rows."""

    impute: str | None
    coded: Array
    standardize: bool

    def __call__(self, X: Array, cut: int) -> Array:
        """Return all of X, prepared by what is learned from its first `cut` rows."""
        fill = None if self.impute is None else np.nan_to_num(centres(X[:cut], self.impute))
        profile = Profile(X.shape[1])
        step = ROWS_AT_ONCE // X.shape[1] + 1
        for part in spans(cut, step):
            profile.add(X[part], fill)
        # These rows would give no feature to a value that they lack, or to a column of gaps.
        kept = ~(self.coded & (profile.high == 0)) & (profile.gaps < cut)
        shift, scale = profile.standardisation() if self.standardize else (0, 1)
        spool = Spool()
        for part in spans(len(X), step):
            spool.add(((filled(X[part], fill) - shift) / scale)[:, kept])
        return spool.finish()


def fitted(unfitted: Any, send: Send, classes: Array, sample: LabelledRows) -> Any:
    """Fit a copy of `unfitted`. Its own folds, if it has any, keep the groups whole."""
    model = clone(unfitted)
    X = sample.X
    y = sample.y
    options = {}
    if method_of(model).has_kernel:
        if sample.groups is not None and np.ptp(sample.groups):
            options["groups"] = sample.groups
    elif model.shrinkage == "cv" and sample.groups is not None and np.ptp(sample.groups):
        every = np.arange(len(y))
        splits = [
            (np.delete(every, np.r_[fold, copies_outside(fold, sample.originals)]), fold)
            for fold in group_folds(y, sample.groups, FOLDS)
        ]
        model.cv = [(train, test) for train, test in splits if len(train)] or unfitted.cv
    _fit(model, send, classes, X, y, **options)
    model.cv = unfitted.cv  # The splits are as long as the table, and of no use in a saved model.
    return model


def _fit(model: Any, send: Send, classes: Array, X: Array, y: Array, **options: Any) -> None:
    if len(y) <= ROWS_AT_ONCE // 16:  # So few labels take little memory even as text.
        model.fit(send(X), classes[y], **options)
        return
    # Many labels go as numbers, and very many in parts, since a fit holds its labels in memory.
    in_parts = send is on_host and hasattr(model, "partial_fit") and model.shrinkage != "cv"
    if in_parts and len(y) > ROWS_AT_ONCE:
        for part in spans(len(y), ROWS_AT_ONCE):
            model.partial_fit(X[part], y[part])
    else:
        model.fit(send(X), y, **options)
    model.classes_ = classes[model.classes_]


class Predictions(NamedTuple):
    """For each row, the place of its most probable class, and that probability."""

    classes: Array
    confidences: Array

    @classmethod
    def of(cls, probabilities: Any) -> "Predictions":
        """Return those of a model's (m, C) probabilities."""
        probabilities = to_host(probabilities)
        return cls(probabilities.argmax(axis=1), probabilities.max(axis=1))


def predictions(model: Any, send: Send, X: Array) -> Predictions:
    """Return a model's predictions, a part of the rows at a time."""
    parts = spans(len(X), ROWS_AT_ONCE // len(model.classes_) + 1)
    found = [Predictions.of(model.predict_proba(send(X[part]))) for part in parts]
    return Predictions(*map(np.concatenate, zip(*found, strict=True)))


@dataclass(frozen=True)
class Refitter:
    """Refits the model `unfitted` to parts of `sample`, with `counts` rows in its classes."""

    unfitted: Any
    send: Send
    sample: LabelledRows
    counts: Array
    prepare: Preparation | None = None

    def _not_fitted(self, fold: Array) -> tuple[Array, Array]:
        """Return the other rows that a fit without `fold` omits, and mark the classes it lacks.

        Those rows are not tested either.
        """
        y = self.sample.y
        excluded = copies_outside(fold, self.sample.originals)
        removed = np.bincount(y[np.r_[fold, excluded]], minlength=len(self.counts))
        left = self.counts - removed
        absent = left < getattr(self.unfitted, "min_class_size", 2)
        # QDA cannot fit a class to one row, so that row is excluded too.
        if left[absent].any():
            excluded = np.union1d(excluded, np.setdiff1d(np.flatnonzero(absent[y]), fold))
        return excluded, absent

    def without(self, fold: Array) -> tuple[Array, Array, Predictions, Array]:
        """Return a fold's rows, their classes, their predictions, and the classes not fitted."""
        sample = self.sample
        excluded, absent = self._not_fitted(fold)
        excluded_rows = sample.rows[excluded]
        unfitted = clone(self.unfitted)
        if unfitted.priors is not None:
            unfitted.priors = np.asarray(unfitted.priors)[~absent].tolist()
        with sample.moved_to_end(np.concatenate([fold, excluded])) as cut:
            if not cut:
                raise InvalidInputError("Every row is held out, or is a copy of one that is.")
            X = sample.X if self.prepare is None else self.prepare(sample.X, cut)
            ready = replace(sample, X=X)
            classes = np.arange(len(self.counts))
            with warnings.catch_warnings():
                # That a fold's own groups are too few would be untrue of the user's table.
                warnings.filterwarnings("ignore", UNTESTED)
                model = fitted(unfitted, self.send, classes, ready.only(slice(cut)))
            places, confidences = predictions(model, self.send, X[cut:])
            tested = ~np.isin(sample.rows[cut:], excluded_rows)
            rows = sample.rows[cut:][tested]
            actual = sample.y[cut:][tested]
        predicted = Predictions(model.classes_[places[tested]], confidences[tested])
        return rows, actual, predicted, np.flatnonzero(absent)
