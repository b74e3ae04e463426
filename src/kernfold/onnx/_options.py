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
    """Return the estimator that answers for a pipeline or a search, however they are nested."""
    if isinstance(model, Pipeline):
        return final(model.steps[-1][1])
    if isinstance(model, GridSearchCV):
        return final(model.best_estimator_)
    return model


def give(scope: Any, model: Any, options: dict[str, Any]) -> None:
    """Set some options of one estimator, for this conversion alone."""
    table = scope.options or {}
    scope.options = table | {id(model): table.get(id(model), {}) | options}


def inherit(scope: Any, model: Any, options: dict[str, Any]) -> None:
    """Set those of the options that were not given for this very estimator."""
    give(scope, model, options | (scope.options or {}).get(id(model), {}))


def share(scope: Any, container: Any) -> None:
    """Give both tables what either has. Some of skl2onnx's converters write to only one."""
    parsing = scope.options or {}
    converting = container.options or {}
    # Under a name lies the caller's option as it was typed, which skl2onnx has filed by now.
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
    # An ensemble asks every pipeline for raw scores, and means its probabilities if it has none.
    raw = hasattr(last, "decision_function") and (
        options.get("raw_scores") or isinstance(last, Estimator)
    )
    return {name: value for name, value in options.items() if raw or name != "raw_scores"}


def hand_down(scope: Any, holder: Any) -> None:
    """Give the steps of a pipeline, a union or a column transformer their options."""
    for step in _transformers(holder):
        # Unaided, skl2onnx takes a discriminant for a classifier wherever it stands.
        if isinstance(final(step), Estimator) and is_classifier(final(step)):
            give(scope, step, {"transform": True})
    if isinstance(holder, Pipeline):
        step = holder.steps[-1][1]
        inherit(scope, step, _for_last_step(scope.get_options(holder), step))
        # skl2onnx hands down nothing further if the step is a holder of none of ours.
        inherit(scope, final(step), _for_last_step(scope.options[id(step)], step))
