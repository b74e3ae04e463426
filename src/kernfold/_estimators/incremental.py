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

_KEPT = ("n_features_in_", "feature_names_in_", "_source_")


def _check_detail(statistics: ClassStatistics, detail: Detail) -> None:
    if isinstance(statistics, KeptRows) or detail not in ("norms", "squares"):
        return
    if statistics.origins.shape[1] > 1 and detail_of(statistics) != detail:
        raise InvalidParameterError(
            "shrinkage='auto' cannot go on from the rows seen so far, whose fourth moments were "
            "not kept: the shrinkage arguments were different then, or fit saved the memory on a "
            "large problem. Set shrinkage to a number, or give every batch to partial_fit.",
            "shrinkage",
        )


def _ruling_out(unready: Array, priors: Array, settings: Settings) -> Settings:
    """Return the settings under which some classes have probability 0, and add no axes."""
    priors = np.where(unready, 0, priors)
    if not priors.any():
        raise InvalidInputError("Every class that has enough rows so far has a prior of 0.")
    count = settings.n_components and min(settings.n_components, int((~unready).sum()) - 1)
    return replace(settings, priors=priors / priors.sum(), n_components=count)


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
        known, final = getattr(self, "classes_", found[:0]), getattr(self, "_declared_", False)
        if classes is None:
            return (known if final else labels.union(known, found)), final
        names = labels.declared(classes)
        if len(names) < 2 or not set(known) <= set(names) or (final and len(names) > len(known)):
            wanted = "the same two or more labels in every call, with all those seen before"
            raise _checks.refuse("classes", classes, wanted)
        return names, True

    def _attempt(
        self, statistics: ClassStatistics, names: Array, sizes: Array, settings: Settings
    ) -> dict[str, Any]:
        """Return the fitted attributes, or in `_waiting_` what more rows may yet mend."""
        classes = describe(statistics) if statistics.counts.any() else None
        counts, least = statistics.counts[: len(names)], self._min_class_size()
        ready = class_sizes.large_enough(counts, sizes, least)
        try:
            chosen = ready if ready.sum() > 1 else slice(None)
            class_sizes.check(names[chosen], counts[chosen], sizes[chosen], least)
            assert classes is not None
            settings = self._for_classes(settings, names, len(classes.total))
            if not ready.all():
                settings = _ruling_out(~ready, classes.priors(settings), settings)
            return self._solved(classes, names, settings)
        except (InvalidInputError, InvalidParameterError, ComputationError) as error:
            return {"_waiting_": str(error)}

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
        detail, earlier = detail_for(settings), None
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
        names, final = self._class_names(tally.names, classes)
        if final:
            self._for_classes(settings, names, width)
        elif len(tally.names) > class_sizes.MANY:
            class_sizes.refuse_continuous(tally)
        own, sizes = labels.places(tally.names, names), np.zeros(len(names))
        sizes[own] = tally.sizes
        codes = labels.look_up(own, tally.codes) if len(own) else tally.codes
        # Room for two classes from the start tells a scatter for each from one for all.
        batch = Labelled(rows, codes, weights, max(len(names), 2))
        with fitting(rows, min(width, n if earlier is None else max(n, int(earlier.counts.sum())))):
            if earlier is None:
                statistics = statistics_of(batch, detail)
            else:
                places = np.arange(len(earlier.counts))
                places[: len(self.classes_)] = labels.places(self.classes_, names)
                sizes[places[: len(self.classes_)]] += self._class_rows_
                if len(self.classes_) == 1:
                    places[1] = places[0] == 0
                statistics = extended(earlier.renumbered(places, batch.n_classes), batch, detail)
            learned.update(self._attempt(statistics, names, sizes, settings))
        learned.update(
            classes_=names, _class_rows_=sizes, _statistics_=statistics, _declared_=final
        )
        self._adopt(learned)
        return self
