"""What the Displays need to know of a model, or of the pipeline that ends in it."""

from typing import Any

from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from .. import _checks, kernels
from .._arrays import shares
from .._estimators.base import Estimator
from .._estimators.catalogue import method_of
from .._estimators.pipelines import last_step
from . import _canvas, _inputs, _kernels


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


def axis_names(model: Any, count: int) -> list[str] | None:
    """Return the names of a model's axes, or None if they are just components."""
    label = "LD" if is_classifier(model) else method_of(model).axis_label
    return None if label is None else [f"{label}{axis + 1}" for axis in range(count)]


def title(model: Any) -> str:
    """Return the name of a fitted model's method, with its kernel if it has one."""
    method = method_of(model)
    if not hasattr(model, "kernel"):
        return method.short_title
    name = _kernels.name_of(model.kernel)
    if method.is_ordination and isinstance(model.kernel, kernels.Distance):
        return f"{method.short_title} ({_canvas.tidy(name, 32)})"
    gamma = getattr(model, "gamma_", None)
    width = f", γ = {gamma:.3g}" if gamma is not None and _kernels.has_gamma(model.kernel) else ""
    return f"{method.short_title} ({_canvas.tidy(name, 24).lower()}{width})"
