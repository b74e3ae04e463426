"""What the Displays need to know of a model, or of the pipeline that ends in it."""

from typing import Any

from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from .. import _checks, kernels
from .._arrays import shares
from .._estimators.base import Estimator
from .._estimators.pipelines import last_step
from . import _canvas, _inputs, _kernels

_METHODS = {
    "KernelPCA": "Kernel PCA",
    "KernelRDA": "Kernel RDA",
    "LinearDiscriminantAnalysis": "LDA",
    "QuadraticDiscriminantAnalysis": "QDA",
    "KernelDiscriminantAnalysis": "Kernel LDA",
}

_OF_DISTANCES = {"KernelPCA": ("Principal coordinates", "PCoA"), "KernelRDA": ("db-RDA", "db-RDA")}
"""What a method and its axes are called under a distance."""


def standardised(model: Any, X: Any) -> Any:
    """Return `X` as `model` sees it: one from the command line standardises its own input."""
    source = getattr(model, "_source_", None)
    if source is not None and source.relative:
        X = shares(_inputs.numbers(X, "X"))
    if source is None or source.shift is None:
        return X
    return (_inputs.numbers(X, "X") - source.shift) / source.scale


def fitted(estimator: Any, needs: str, kind: str) -> Any:
    """Return the last step of `estimator`, if it is fitted and has the attribute `needs`."""
    model = last_step(estimator)
    if isinstance(model, Estimator):
        model._check_fitted()
    elif hasattr(model, "fit"):
        check_is_fitted(model)
    if not hasattr(model, needs):
        raise _checks.refuse("estimator", model, f"{kind}, or a pipeline that ends in one")
    return model


def _of_distances(model: Any) -> tuple[str, str] | None:
    has_distance = isinstance(getattr(model, "kernel", None), kernels.Distance)
    return _OF_DISTANCES.get(type(model).__name__) if has_distance else None


def is_ordination(model: Any) -> bool:
    """Tell whether a model's figure is a map, from which distances are read."""
    return hasattr(model, "terms_") or _of_distances(model) is not None


def axis_names(model: Any, count: int) -> list[str] | None:
    """Return the names of a model's axes, or None if they are just components."""
    if names := _of_distances(model):
        prefix = f"{names[1]} "
    elif hasattr(model, "terms_"):
        prefix = "RDA "
    elif is_classifier(model):
        prefix = "LD"
    else:
        return None
    return [f"{prefix}{axis + 1}" for axis in range(count)]


def title(model: Any) -> str:
    """Return the name of a fitted model's method, with its kernel if it has one."""
    method = _METHODS.get(type(model).__name__, type(model).__name__)
    if not hasattr(model, "kernel"):
        return method
    if names := _of_distances(model):
        return f"{names[0]} ({_canvas.tidy(_kernels.name_of(model.kernel), 32)})"
    name = _canvas.tidy(_kernels.name_of(model.kernel), 24).lower()
    gamma = getattr(model, "gamma_", None)
    width = f", γ = {gamma:.3g}" if gamma is not None and _kernels.has_gamma(model.kernel) else ""
    return f"{method} ({name}{width})"
