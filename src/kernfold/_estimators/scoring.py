"""The methods of a classifier that follow from its scores."""

import functools
import operator
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin

from .._arrays import Array, Block, floats, is_dask, is_tensor, row_weights, to_device
from .._methods.discriminant import scores
from ..errors import InvalidInputError
from .base import Estimator
from .validation import inputs, labels


def _hits(scorer: scores.Scorer, block: Block, codes: Array, weights: Array | None) -> Any:
    is_right = scores.best(scorer(block)) == to_device(codes, like=block)
    return row_weights(block, weights) @ floats(is_right)


def _are_usual(classes: Array, y: Any) -> bool:
    """Tell whether scikit-learn's metrics take the labels: whole numbers, or fixed-width text."""
    if isinstance(y, np.ndarray) and y.dtype.kind in "ST":
        return False
    if classes.dtype.kind == "O":
        return isinstance(classes[0], str)
    if classes.dtype.kind == "f":
        return not (classes % 1).any()
    return classes.dtype.kind in "biuU"


def _are_alike(label: Any, other: Any) -> bool:
    """Tell whether two labels are both text, both bytes, or both neither."""
    return all(isinstance(label, kind) == isinstance(other, kind) for kind in (str, bytes))


class ScoringClassifier(ClassifierMixin, Estimator):
    """A classifier whose `_model_` has `scores` and `full_scores`, each a function of a block."""

    classes_: Array
    _model_: Any

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _scored(self, X: Any, finish: scores.Scorer | None = None) -> Any:
        rows = self._new_rows(X)
        return scores.apply(rows, self._model_.scores, len(self.classes_), finish)

    def _full_scores(self, X: Any) -> Any:
        rows = self._new_rows(X)
        return scores.apply(rows, self._model_.full_scores, len(self.classes_))

    def _decision_scores(self, X: Any) -> Any:
        return self._full_scores(X)

    def predict(self, X: Any) -> Any:
        """Return each row's most probable class.

        Parameters
        ----------
        X : array-like or sparse array of shape (m, d)

        Returns
        -------
        ndarray of shape (m,)
        """
        codes = self._scored(X, scores.best)
        return labels.look_up(self.classes_, codes)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of the rows whose class is predicted right.

        Parameters
        ----------
        X : array-like or sparse array of shape (m, d)
        y : array-like of shape (m,)
        sample_weight : array-like of shape (m,), default=None

        Returns
        -------
        float
        """
        self._check_fitted()
        elsewhere = any(is_dask(value) or is_tensor(value) for value in (X, y, sample_weight))
        if not elsewhere and _are_usual(self.classes_, y):
            return super().score(X, y, sample_weight)
        # scikit-learn would refuse the labels, or bring them and the predictions to the host.
        X, y, sample_weight = inputs.in_step(X, y, sample_weight)
        rows = self._new_rows(X)
        weights = inputs.weights(sample_weight, rows.shape[0], y)
        tally = labels.tally(y, rows.shape[0], weights)
        names = tally.names
        if not len(names):
            raise InvalidInputError(
                "Every sample weight is zero. Give some rows a positive weight."
            )
        if not _are_alike(names[0], self.classes_[0]):
            raise InvalidInputError(
                f"y holds labels such as {labels.name_of(names[0])}, but the classes are such as "
                f"{labels.name_of(self.classes_[0])}. Give labels of the type that fit was given."
            )
        codes = labels.look_up(labels.places_or(-1, names, self.classes_), tally.codes)
        work = functools.partial(_hits, self._model_.scores)
        step = scores.scoring_step(rows, len(self.classes_))
        hits = rows.reduce(work, operator.add, codes, weights, step=step)
        return float(hits / tally.counts.sum())

    def predict_proba(self, X: Any) -> Any:
        """Return the posterior probability of each class, in the order of `classes_`.

        Parameters
        ----------
        X : array-like or sparse array of shape (m, d)

        Returns
        -------
        ndarray of shape (m, C)
        """
        return self._scored(X, scores.softmax)

    def predict_log_proba(self, X: Any) -> Any:
        """Return the logarithms of the posteriors, accurate even where those underflow.

        Parameters
        ----------
        X : array-like or sparse array of shape (m, d)

        Returns
        -------
        ndarray of shape (m, C)
        """
        rows = self._new_rows(X)
        finish = functools.partial(scores.log_softmax, eps=float(np.finfo(rows.dtype).eps))
        return scores.apply(rows, self._model_.scores, len(self.classes_), finish)

    def decision_function(self, X: Any) -> Any:
        """Return each class's score, or for two classes the second's less the first's.

        The scores are the log posteriors, up to a term that all classes share.

        Parameters
        ----------
        X : array-like or sparse array of shape (m, d)

        Returns
        -------
        ndarray of shape (m, C), or (m,) for two classes
        """
        self._check_fitted()
        if len(self.classes_) == 2:
            return self._scored(X, scores.difference)
        return self._decision_scores(X)
