"""`explain`, and the record that it returns."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from ... import _checks
from ..._arrays import Array, dense, is_series, to_host
from ..._methods.analysis import influence
from ..._methods.discriminant.linear import Affine, LinearModel
from ..._methods.projection import Projection
from ..._runtime.threads import one_blas_thread
from ...errors import InvalidInputError
from ..base import Estimator
from ..pipelines import last_input, last_step
from ..printing import MOST_FEATURES, table_text
from ..rda import KernelRDA
from ..validation import designs, inputs, kernel_arguments

_MOST_COMPONENTS = 5
"""So many fit on a line of 100 letters."""


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """Which features make each axis of a model. It prints as a table, the leading feature first.

    Attributes
    ----------
    features : ndarray of shape (d,)
        The names of the columns that the model receives, or "x0", "x1", ...
    components : ndarray of shape (k,)
        "PC1", "PC2", ..., for a discriminant "LD1", "LD2", ..., or for constrained axes "RDA1", ...
    correlations : ndarray of shape (d, k)
        Of each feature with each score, or 0 where either is constant.
    sensitivities : ndarray of shape (d, k), or None
        The root mean square of ∂score / ∂feature, times sd(feature) / sd(score). None for a kernel
        that has no gradient.
    importances : ndarray of shape (d,), or None
        Σⱼ var(scoreⱼ) × sensitivity², scaled to sum to 1. For a discriminant, the variance is that
        between the classes of the fit. None where `sensitivities` is.
    """

    features: Array
    components: Array
    correlations: Array
    sensitivities: Array | None
    importances: Array | None

    def _ranking(self) -> Array:
        """Return the features' places: by importance, or else by their strongest correlation."""
        strongest = abs(self.correlations).max(axis=1, initial=0)
        weights = strongest if self.importances is None else self.importances
        return np.argsort(-weights, kind="stable")

    def _lines(self) -> Iterator[str]:
        shown = self._ranking()[:MOST_FEATURES]
        axes = self.components[:_MOST_COMPONENTS]
        titles = [f"r {axis}" for axis in axes]
        columns = [self.correlations[shown, : len(axes)]]
        if self.sensitivities is None or self.importances is None:
            key = (
                "r: the correlation with the score. There are no sensitivities without a gradient."
            )
        else:
            titles = ["importance", *titles, *(f"s {axis}" for axis in axes)]
            columns = [self.importances[shown], *columns, self.sensitivities[shown, : len(axes)]]
            key = "r: the correlation with the score. s: the score's sensitivity to the feature."
        cells = ([f"{value:z.3f}" for value in row] for row in np.column_stack(columns))
        yield table_text("Feature", titles, self.features[shown], cells)
        yield key
        if (len(shown), len(axes)) != self.correlations.shape:
            yield (
                f"These are the leading {len(shown)} of {len(self.features):,} features, on "
                f"{len(axes)} of {len(self.components):,} components. The record's fields have all."
            )

    def __repr__(self) -> str:
        return "\n".join(self._lines())


def _axes_of(model: Any) -> Affine | Projection:
    """Return the map that the `transform` of one of our estimators applies."""
    if isinstance(model, Estimator) and hasattr(model, "transform"):
        model._check_fitted()
        if hasattr(model, "_axes_"):  # a kernel discriminant
            axes = model._axes_
        elif hasattr(model, "_projection_"):  # the LDA of `compat`
            axes = model._projection_
        else:
            axes = model._model_
        count = model._n_features_out
        if isinstance(axes, Projection):
            return axes.leading(count)
        if isinstance(axes, Affine):
            return axes
        if isinstance(axes, LinearModel) and hasattr(model, "n_components_"):
            return axes.projection(count)
    wanted = "one of kernfold's with a working transform, or a pipeline that ends in one"
    raise _checks.refuse("model", model, wanted)


def _between_classes(model: Any, axes: Affine | Projection) -> Array | None:
    """Return a multiple of each axis's variance between the classes, if the model has classes."""
    if not is_classifier(model):
        return None
    if not hasattr(model, "_projection_"):
        return model._model_.shares[: model._n_features_out]
    # In `compat` the shares are scikit-learn's, which under shrinkage hold variance within classes.
    assert isinstance(axes, Affine)
    priors = model.priors_.astype(np.float64)
    centroids = axes(model.means_.astype(np.float64))
    return priors @ (centroids - np.average(centroids, axis=0, weights=priors)) ** 2


def _of_variables(model: Any, X: Any, variables: Any) -> tuple[list[str], influence.Influence]:
    """Return the names of some other variables of the rows, and their correlations."""
    designs.check_order(X, variables, "variables")
    scores = np.asarray(to_host(model.transform(X)), np.float64)
    columns = designs.named_columns(variables, "variables")
    if is_series(variables) and variables.name is not None:
        columns = {str(variables.name): variables}
    elif columns is None:
        table = np.atleast_2d(np.transpose(dense(to_host(variables))))
        columns = {f"x{j}": column for j, column in enumerate(table)}
    checked = {
        name: designs.variable(column, f"the variable {name!r}", len(scores))
        for name, column in columns.items()
    }
    names, numbers = designs.as_numbers(checked)
    _check_length(len(scores))
    return names, influence.of_variables(numbers, scores)


def _check_length(n: int) -> None:
    if n < 2:
        raise InvalidInputError(
            f"An explanation measures how rows vary, so it needs at least 2; got {n} sample. "
            "Give the training rows, or others like them."
        )


def _named(model: Any, names: Any, found: influence.Influence) -> Explanation:
    d, k = found.correlations.shape
    if names is None:
        names = [f"x{column}" for column in range(d)]
    prefix = "LD" if is_classifier(model) else "RDA" if isinstance(model, KernelRDA) else "PC"
    components = [f"{prefix}{number}" for number in range(1, k + 1)]
    return Explanation(np.array(names, object), np.array(components, object), *found)


def explain(model: Any, X: Any, variables: Any = None) -> Explanation:
    """Say which features make each axis of a fitted model.

    Correlations give the direction of a straight relation. Sensitivities come from the exact
    gradient, and also see a curved one, such as a radius.

    Parameters
    ----------
    model : fitted transformer of kernfold's, or a pipeline that ends in one
        `KernelPCA`, `KernelRDA`, `LDA`, `KernelDiscriminantAnalysis`, or a peer in `compat`.
    X : array-like of shape (n, d)
        The rows over which to measure, as `transform` takes them: usually the training rows.
        Every row counts.
    variables : frame, mapping or array-like of shape (n, v), optional
        Other columns of the same rows, to correlate with the axes in place of the features, as
        vegan's ``envfit`` does. A factor gives a column of 0 and 1 for each of its levels.

    Returns
    -------
    record
        With `features` (d,) and `components` (k,), their names; `correlations` and
        `sensitivities` (d, k); and `importances` (d,). The last two are None for `variables`, and
        for a kernel that has no gradient. The features are those that the last step of a pipeline
        receives.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from kernfold import KernelPCA, explain
    >>> X = load_iris(as_frame=True).data
    >>> found = explain(KernelPCA(2).fit(X), X)
    >>> found.features[found.importances.argmax()]
    'petal length (cm)'
    """
    last = last_step(model)
    axes = _axes_of(last)
    if variables is not None:
        return _named(last, *_of_variables(model, X, variables))
    last._refuse_if_narrowed("An explanation")
    X, names = last_input(model, X)
    with one_blas_thread():
        rows = Estimator._new_rows(last, *inputs.in_step(X))
        _check_length(rows.shape[0])
        between = _between_classes(last, axes)
        if isinstance(axes, Affine):
            found = influence.of_affine(axes, rows, between)
        else:
            limit = kernel_arguments.memory_limit(getattr(last, "memory_limit", None))
            found = influence.of_projection(axes, rows, between, limit)
    return _named(last, getattr(last, "feature_names_in_", names), found)
