"""The last step of a pipeline, and what that step receives."""

from typing import Any

from sklearn.pipeline import Pipeline


def _steps(estimator: Any) -> list[Any]:
    """Return the estimators that act, in order, with pipelines inside pipelines laid flat."""
    if not isinstance(estimator, Pipeline):
        return [estimator]
    active = (step for _, step in estimator.steps if step not in (None, "passthrough"))
    return [inner for step in active for inner in _steps(step)]


def last_step(estimator: Any) -> Any:
    """Return `estimator`, or its last step if it is a pipeline."""
    steps = _steps(estimator)
    return steps[-1] if steps else estimator


def _column_names(X: Any) -> Any:
    names = list(getattr(X, "columns", ()))
    return names if names and all(isinstance(name, str) for name in names) else None


def last_input(estimator: Any, X: Any) -> tuple[Any, Any]:
    """Return what the last step receives when `estimator` is given `X`, and its names or None."""
    names = _column_names(X)
    for step in _steps(estimator)[:-1]:
        X = step.transform(X)
        try:
            names = _column_names(X) or step.get_feature_names_out(names)
        except AttributeError:  # the step, or one inside it, does not name its results
            names = None
    return X, names
