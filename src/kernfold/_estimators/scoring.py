"""The methods of a classifier that follow from its scores."""

import functools
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin

from .._arrays import Array
from .._methods.discriminant import scores
from . import labels
from .base import Estimator


class ScoringClassifier(ClassifierMixin, Estimator):
    """A classifier whose `_model_` has `scores` and `full_scores`, each a function of a block."""

    classes_: Array
    _model_: Any

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _scored(self, X: Any, finish: scores.Scorer) -> Any:
        rows = self._new_rows(X)
        return scores.apply(rows, self._model_.scores, len(self.classes_), finish)

    def _full_scores(self, X: Any) -> Any:
        rows = self._new_rows(X)
        return scores.apply(rows, self._model_.full_scores, len(self.classes_))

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
        return self._full_scores(X)
