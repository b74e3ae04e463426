"""Options on their way from a pipeline to its steps.

skl2onnx keeps one table of options for parsing, in the scope, and one for converting, in the
container. Either may be the caller's own dictionary, so they are replaced here and never changed.
"""

from collections.abc import Iterator
from typing import Any

from sklearn.base import is_classifier
from sklearn.compose import ColumnTransformer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import FeatureUnion, Pipeline

from .._estimators.base import Estimator


def final(model: Any) -> Any:
    """Return the estimator that makes the predictions of a pipeline or a search, however nested."""
    if isinstance(model, Pipeline):
        return final(model.steps[-1][1])
    if isinstance(model, GridSearchCV):
        return final(model.best_estimator_)
    return model


def give(scope: Any, model: Any, options: dict[str, Any]) -> None:
    """Set some options of one estimator, for this conversion alone."""
    table = scope.options or {}
    own = table.get(id(model), {})
    scope.options = table | {id(model): own | options}


def inherit(scope: Any, model: Any, options: dict[str, Any]) -> None:
    """Set those of the options that were not given for this very estimator."""
    table = scope.options or {}
    own = table.get(id(model), {})
    give(scope, model, options | own)


def share(scope: Any, container: Any) -> None:
    """Give both tables what either has. Some of skl2onnx's converters write to only one."""
    parsing = scope.options or {}
    converting = container.options or {}
    # A key that is a string is an option as the caller typed it. skl2onnx has already copied that
    # to the entry of its estimator, whose key is an id or a class.
    keys = [key for key in parsing | converting if not isinstance(key, str)]
    for holder in (scope, container):
        holder.options = {key: converting.get(key, {}) | parsing.get(key, {}) for key in keys}


def _transformers(holder: Any) -> Iterator[Any]:
    """Yield the steps whose `transform` a pipeline or a union calls."""
    if isinstance(holder, Pipeline):
        steps = holder.steps[:-1]
    elif isinstance(holder, FeatureUnion):
        steps = holder.transformer_list
    else:
        assert isinstance(holder, ColumnTransformer)
        steps = holder.transformers_
    for _, step, *_ in steps:
        yield step


def _for_last_step(options: dict[str, Any], step: Any) -> dict[str, Any]:
    """Return those of a pipeline's options that mean something to its last step."""
    last = final(step)
    if not (hasattr(last, "fit") and is_classifier(last)):
        return {name: value for name, value in options.items() if name == "score_samples"}
    # An ensemble asks every pipeline for raw scores, and expects probabilities if it has none.
    has_raw_scores = hasattr(last, "decision_function")
    if has_raw_scores and (options.get("raw_scores") or isinstance(last, Estimator)):
        return dict(options)
    return {name: value for name, value in options.items() if name != "raw_scores"}


def hand_down(scope: Any, holder: Any) -> None:
    """Give the steps of a pipeline, a union or a column transformer their options."""
    for step in _transformers(holder):
        # Otherwise skl2onnx would convert a discriminant as a classifier, even in the middle.
        if isinstance(final(step), Estimator) and is_classifier(final(step)):
            give(scope, step, {"transform": True})
    if isinstance(holder, Pipeline):
        step = holder.steps[-1][1]
        inherit(scope, step, _for_last_step(scope.get_options(holder), step))
        # If that step is a nested pipeline with none of our estimators, it will not come to this
        # function, and skl2onnx would not pass the options on to its last step.
        inherit(scope, final(step), _for_last_step(scope.options[id(step)], step))
