"""What the command line reads from a fitted model, and from the notes that it keeps in one."""

import copy
from pathlib import Path
from typing import Any

from .._estimators.functions.loading import load
from .._estimators.kernel_lda import SearchedKernel

STATISTICS = {
    "leverage": "the kernel's ridge leverage",
    "error": "the reconstruction error",
    "t2": "Hotelling's T²",
    "mahalanobis": "the squared Mahalanobis distance",
}
"""The words for each statistic that a detector may watch."""

FROM_SPREAD = "from the rows' spread"
"""The name of the rule of ``gamma=None``."""

FROM_SPACING = "from the rows' spread and spacing"
"""The name of that rule in a detector that watches the ridge leverage."""


def load_fitted(path: Path) -> Any:
    """Open a model, and refuse one that was saved before it had seen enough rows."""
    model = load(path)
    model._check_fitted()
    return model


def notes_of(model: Any) -> dict[str, Any]:
    """Return what the command line kept of a model's table: nothing, if Python fitted it."""
    return model._source_.notes if hasattr(model, "_source_") else {}


def is_relative(model: Any) -> bool:
    """Tell whether a model takes each row as shares of its total."""
    return hasattr(model, "_source_") and model._source_.relative


def feature_names(model: Any) -> list[str]:
    """Return the names of a model's features, or names from their positions if it has none."""
    if hasattr(model, "feature_names_in_"):
        return list(model.feature_names_in_)
    notes = notes_of(model)
    if notes.get("features"):
        return list(notes["features"])
    positions = notes.get("positions", range(model.n_features_in_))
    return [f"column{j + 1}" for j in positions]


def column_names(model: Any) -> list[str]:
    """Return the names of the columns that a model needs. One of text gives several features."""
    return notes_of(model).get("columns") or feature_names(model)


def without_feature_names(model: Any) -> Any:
    """Return a copy of `model` that takes a bare array, whose columns were matched already."""
    model = copy.copy(model)
    vars(model).pop("feature_names_in_", None)
    return model


def gamma_rule(model: Any) -> str | None:
    """Return the name of the rule that gave a model its gamma, or None if that was a number."""
    if "gamma_rule" in notes_of(model):
        return str(notes_of(model)["gamma_rule"])
    if not isinstance(model.kernel, str):  # A kernel object has a gamma of its own.
        return None
    if getattr(model, "gamma", None) is None:
        return FROM_SPACING if hasattr(model, "_leverage_") else FROM_SPREAD
    return model.gamma if isinstance(model.gamma, str) else None


def landmark_count(model: Any) -> int:
    """Return the landmarks of a Nyström fit. With the anchor, they are one more than its rank."""
    return int(model.solve_report_.rank) + 1


def tuned_arguments(model: Any) -> list[str]:
    """Name what a kernel discriminant chose on rows left out."""
    if not hasattr(model, "held_out_score_"):
        return []
    is_named = isinstance(model.kernel, str) and model.gamma == "search"
    searches_gamma = is_named or isinstance(model.kernel, SearchedKernel)
    chosen = {
        "gamma": model.gamma_ is not None and (searches_gamma or gamma_rule(model) == "search"),
        "shrinkage": model.shrinkage == "cv",
        "landmarks": model.rank is None and model._recipe_.landmarks_by_class,
    }
    return [name for name, is_chosen in chosen.items() if is_chosen]
