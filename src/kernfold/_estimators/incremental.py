"""Fitting a discriminant classifier in batches."""

from dataclasses import replace
from typing import Any, Self

import numpy as np

from .. import _checks
from .._arrays import Array
from .._methods.discriminant.classes import Settings, describe
from .._methods.discriminant.statistics import (
    ClassStatistics,
    KeptRows,
    Labelled,
    detail_of,
    extended,
    statistics_of,
)
from .._moments.sums import Detail
from ..errors import (
    ComputationError,
    InvalidInputError,
    InvalidParameterError,
    NotFittedError,
)
from .discriminant import Classifier, detail_for, fitting
from .validation import class_sizes, inputs, labels

_KEPT = ("n_features_in_", "feature_names_in_", "_column_labels_", "_source_")
"""The attributes that pass from one batch to the next as they are."""


def _check_detail(statistics: ClassStatistics, detail: Detail) -> None:
    """Refuse to go on from statistics that lack the moments that the arguments need."""
    if isinstance(statistics, KeptRows) or detail not in ("norms", "squares"):
        return
    if statistics.origins.shape[1] > 1 and detail_of(statistics) != detail:
        raise InvalidParameterError(
            "shrinkage='auto' cannot go on from the rows seen so far, whose fourth moments were "
            "not kept: the shrinkage arguments were different then, or fit saved the memory on a "
            "large problem. Set shrinkage to a number, or give every batch to partial_fit.",
            "shrinkage",
        )


def _without_unready_classes(unready: Array, priors: Array, settings: Settings) -> Settings:
    """Return the settings under which some classes have probability 0, and add no axes."""
    priors = np.where(unready, 0, priors)
    if not priors.any():
        raise InvalidInputError("Every class that has enough rows so far has a prior of 0.")
    count = settings.n_components
    if count is not None:
        n_ready = int((~unready).sum())
        count = min(count, n_ready - 1)
    return replace(settings, priors=priors / priors.sum(), n_components=count)


def _with_spare_class(n_classes: int) -> int:
    """Return the classes for which statistics have room.

    With only one, its own scatter could not be told from a scatter that is pooled over all classes.
    """
    return max(n_classes, 2)


class IncrementalClassifier(Classifier):
    """A classifier with `partial_fit`."""

    _declared_: bool
    _waiting_: str

    def _check_fitted(self) -> None:
        if hasattr(self, "_waiting_"):
            raise NotFittedError(
                f"This {type(self).__name__} is not fitted yet: partial_fit has not seen enough "
                f"rows. {self._waiting_}"
            )
        super()._check_fitted()

    def _class_names(self, found: Array, classes: Any) -> tuple[Array, bool]:
        """Return the classes after a batch with the labels `found`, and whether they are final."""
        known = getattr(self, "classes_", found[:0])
        are_final = getattr(self, "_declared_", False)
        if classes is None:
            names = known if are_final else labels.union(known, found)
            return names, are_final
        names = labels.declared(classes)
        lacks_some = not set(known) <= set(names)
        adds_some = are_final and len(names) > len(known)
        if len(names) < 2 or lacks_some or adds_some:
            wanted = "the same two or more labels in every call, with all those seen before"
            raise _checks.refuse("classes", classes, wanted)
        return names, True

    def _try_to_solve(
        self, statistics: ClassStatistics, names: Array, sizes: Array, settings: Settings
    ) -> dict[str, Any]:
        """Return the fitted attributes, or in `_waiting_` why the rows so far are not enough."""
        classes = describe(statistics) if statistics.counts.any() else None
        counts = statistics.counts[: len(names)]
        least = self._min_class_size()
        ready = class_sizes.large_enough(counts, sizes, least)
        # With fewer than two classes ready, checking all of them gives the reason.
        checked = ready if ready.sum() > 1 else slice(None)
        try:
            class_sizes.check(names[checked], counts[checked], sizes[checked], least)
            assert classes is not None
            settings = self._for_classes(settings, names, len(classes.total))
            if not ready.all():
                settings = _without_unready_classes(~ready, classes.priors(settings), settings)
            return self._solved(classes, names, settings)
        except (InvalidInputError, InvalidParameterError, ComputationError) as error:
            return {"_waiting_": str(error)}

    def _renumbered(self, earlier: ClassStatistics, names: Array) -> ClassStatistics:
        """Return the statistics of the earlier batches, with classes numbered as in `names`."""
        n_classes = _with_spare_class(len(names))
        places = labels.places(self.classes_, names)
        # Any spare classes of the statistics are empty, and may go to any places that are free.
        n_spare = len(earlier.counts) - len(places)
        free = np.setdiff1d(np.arange(n_classes), places)
        return earlier.renumbered(np.concatenate([places, free[:n_spare]]), n_classes)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add a batch of rows to those seen so far, by `fit` or by earlier calls.

        Any split of the rows gives the model that `fit` gives. It predicts as soon as two classes
        have enough rows, and gives the others probability 0 until they do. Before that it is
        unfitted, and `NotFittedError` says why.

        Parameters
        ----------
        X : array-like or sparse array of shape (n, d)
        y : array-like of shape (n,)
        classes : array-like, default=None
            Every label that will occur. Once it is given, any other label is refused. Without it,
            classes are added as they appear.
        sample_weight : array-like of shape (n,), default=None
            Counts, as in `fit`, but never taken for shares.

        Returns
        -------
        self
        """
        settings = self._settings()
        if settings.shrinkage == "cv":
            wanted = "None, a number or 'auto' for partial_fit, since 'cv' needs all the rows"
            raise _checks.refuse("shrinkage", "cv", wanted)
        X, y, sample_weight = inputs.in_step(X, y, sample_weight)
        detail = detail_for(settings)
        earlier = None
        if hasattr(self, "classes_"):
            earlier = self._kept_statistics("partial_fit")
            _check_detail(earlier, detail)
            rows = self._matching_rows(X)
            learned = {name: getattr(self, name) for name in _KEPT if hasattr(self, name)}
        else:
            rows, learned = self._training_rows(X)
        n, width = rows.shape
        weights = inputs.weights(sample_weight, n, y)
        tally = labels.tally(y, n, weights)
        names, are_final = self._class_names(tally.names, classes)
        if are_final:
            self._for_classes(settings, names, width)
        elif len(tally.names) > class_sizes.MANY:
            class_sizes.refuse_continuous(tally)

        places = labels.places(tally.names, names)
        codes = labels.look_up(places, tally.codes) if len(places) else tally.codes
        batch = Labelled(rows, codes, weights, _with_spare_class(len(names)))
        sizes = np.zeros(len(names))
        sizes[places] = tally.sizes
        most_rows = n
        if earlier is not None:
            sizes[labels.places(self.classes_, names)] += self._class_rows_
            most_rows = max(n, int(earlier.counts.sum()))

        with fitting(rows, min(width, most_rows)):
            if earlier is None:
                statistics = statistics_of(batch, detail)
            else:
                statistics = extended(self._renumbered(earlier, names), batch, detail)
            learned.update(self._try_to_solve(statistics, names, sizes, settings))
        learned.update(
            classes_=names, _class_rows_=sizes, _statistics_=statistics, _declared_=are_final
        )
        self._adopt(learned)
        return self
