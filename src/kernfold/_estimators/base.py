"""What every estimator shares: checking rows, taking on a fit as a whole, and saving."""

import copy
import functools
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, ClassVar, Self

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from .. import __version__
from .._arrays import Array, is_dask, is_tensor, to_host
from .._engines import Rows
from .._store import codec, file, migrations, schema
from .._store.schema import Source
from ..errors import (
    DimensionMismatchError,
    InvalidInputError,
    InvalidParameterError,
    ModelFileError,
    NotFittedError,
)
from .validation import inputs

_IS_COPYING = ContextVar("is_copying", default=False)
"""Whether the state that is asked for stays in this process, and so may hold training rows."""


def _is_fitted_name(name: str) -> bool:
    return name.endswith("_") and not name.endswith("__")


def _fit_for_a_frame(method: Callable[..., Any]) -> Callable[..., Any]:
    """Bring a method's tensor to the host, if `set_output` is about to make a frame of it."""

    @functools.wraps(method)
    def fetching(self: Any, *arguments: Any, **options: Any) -> Any:
        if not is_tensor(scores := method(self, *arguments, **options)):
            return scores
        chosen = getattr(self, "_sklearn_output_config", {})
        wanted = chosen.get("transform", get_config()["transform_output"])
        return scores if wanted == "default" else to_host(scores)

    return fetching


class Estimator(BaseEstimator):
    """The base of the estimators.

    Whatever a fit learns lies in attributes that end with an underscore, private ones too, and
    `_schema` names them. A fit works out all of them and calls `_adopt` last, so one that fails has
    changed nothing.
    """

    _schema: ClassVar[schema.Schema]
    _own_attributes: ClassVar[frozenset[str]]
    _former_defaults: ClassVar[dict[str, Any]] = {}
    """What models did before an argument was added, where that is not its default today."""
    _source_: Source
    n_features_in_: int

    def __init_subclass__(cls, **options: Any) -> None:
        is_ours = cls.__module__.startswith("kernfold.")
        for name in {"transform", "fit_transform"} & set(vars(cls)) if is_ours else ():
            setattr(cls, name, _fit_for_a_frame(vars(cls)[name]))  # inside scikit-learn's wrapper
        super().__init_subclass__(**options)
        entries = getattr(cls, "_schema", {}).items()
        cls._own_attributes = frozenset(entry.attribute or name for name, entry in entries)
        # An argument reads as its default in a pickle, or a subclass, from before it was added.
        if is_ours:
            for name, default in (getattr(cls.__init__, "__kwdefaults__", None) or {}).items():
                setattr(cls, name, default)

    def __getstate__(self) -> dict[str, Any]:
        learned = self._learned() if _IS_COPYING.get() else self._to_store(self._learned())
        # Public attributes stay where the `__getstate__` of a subclass expects them.
        entries = schema.entries_of(self._schema, learned)
        # A subclass may not have set these, and a state without them would be taken for an old one.
        state = {name: getattr(self, name) for name in self._former_defaults}
        state |= {k: v for k, v in super().__getstate__().items() if not _is_fitted_name(k)}
        state |= {name: entries.pop(name) for name in [*entries] if _is_fitted_name(name)}
        return state | {"_stored": {"format": migrations.FORMAT_VERSION, "entries": entries}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        learned = {name: value for name, value in state.items() if _is_fitted_name(name)}
        rest = {name: value for name, value in state.items() if name not in learned}
        stored = rest.pop("_stored", {"format": 1, "learned": learned})
        migrations.check_version(stored["format"], "The pickled model")
        stored = migrations.upgraded(stored | {"entries": learned | stored.get("entries", {})})
        attributes = schema.attributes_of(self._schema, stored["entries"])
        super().__setstate__(self._former_defaults | rest | attributes)

    def __copy__(self) -> Self:
        twin = type(self).__new__(type(self))
        twin.__setstate__(self._whole_state())
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = memo[id(self)] = type(self).__new__(type(self))
        twin.__setstate__(copy.deepcopy(self._whole_state(), memo))
        return twin

    def _whole_state(self) -> dict[str, Any]:
        """Return the state of a copy: that of a pickle, with nothing hidden or left out."""
        token = _IS_COPYING.set(True)
        try:
            return self.__getstate__()
        finally:
            _IS_COPYING.reset(token)

    def _to_store(self, learned: dict[str, Any]) -> dict[str, Any]:
        """Return some fitted attributes as a file or a pickle holds them."""
        return learned

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model_")

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(
                f"This {type(self).__name__} is not fitted yet. Call fit before using it."
            )

    def _training_rows(self, X: Any) -> tuple[Rows, dict[str, Any]]:
        """Check rows to fit. Also return `n_features_in_` and any `feature_names_in_`."""
        rows = inputs.table(X, getattr(self, "n_jobs", None))
        columns: dict[str, Any] = {"n_features_in_": rows.shape[1]}
        if not isinstance(X, np.ndarray):
            stand_in = BaseEstimator()
            _check_names(stand_in, X, reset=True)
            columns.update(vars(stand_in))
        return rows, columns

    def _matching_rows(self, X: Any) -> Rows:
        """Check that rows have the columns that were seen before."""
        if hasattr(self, "feature_names_in_") or not isinstance(X, np.ndarray):
            _check_names(self, X, reset=False)
        rows = inputs.table(X, getattr(self, "n_jobs", None), lazy=True)
        if rows.shape[1] != self.n_features_in_:
            raise DimensionMismatchError(
                f"X has {rows.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input. Give the columns that it was fitted to."
            )
        source = getattr(self, "_source_", None)
        if source is None or source.shift is None:
            return rows
        return rows.rescaled(source.shift, source.scale)

    def _new_rows(self, X: Any) -> Rows:
        """Check that the model is fitted, and that the rows suit it."""
        self._check_fitted()
        return self._matching_rows(X)

    def _learned(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if _is_fitted_name(name)}

    def _adopt(self, learned: dict[str, Any]) -> None:
        """Forget the last fit, and take on these attributes in one step. A subclass's stay."""
        own = self._own_attributes
        kept = {name: value for name, value in vars(self).items() if name not in own}
        self.__dict__ = {**kept, **learned}


def _check_names(estimator: BaseEstimator, X: Any, reset: bool) -> None:
    if is_dask(X) and hasattr(X, "columns"):
        X = X._meta  # the same columns in a pandas frame, with no rows
    try:
        validate_data(estimator, X, reset=reset, skip_check_array=True, ensure_2d=False)
    except (TypeError, ValueError) as error:
        inputs.refuse_repeated_names(X, "X")
        wrong_width = not reset and np.shape(X)[1:] != (estimator.n_features_in_,)
        raise (DimensionMismatchError if wrong_width else InvalidInputError)(str(error)) from error


class SavableEstimator(Estimator):
    """An estimator with `save`."""

    def save(self, path: file.Place, *, compact: bool = False) -> None:
        """Write the fitted model to a file that `kernfold.load` opens.

        The file holds no code. If writing fails, an earlier file at `path` stays whole.

        An LDA or a QDA is stored as statistics of its classes, without the training rows, except
        for a QDA of wide sparse rows. A kernel model holds the rows that it needs for new ones.

        Parameters
        ----------
        path : str, path or binary file
            The file to write. One that is open is written from where it stands, and left open.
        compact : bool, default=False
            Keep only what new rows need.

        Raises
        ------
        InvalidParameterError
            If an argument of the model is code, such as a callable kernel or a splitter.
        ModelFileError
            If the file cannot be written.
        """
        if not hasattr(self, "n_features_in_"):
            self._check_fitted()
        own = next(c for c in type(self).__mro__ if c.__module__.startswith("kernfold."))
        arguments = {name: getattr(self, name) for name in own._get_param_names()}  # type: ignore[attr-defined]
        bulky = [e.attribute or name for name, e in self._schema.items() if compact and e.bulky]
        learned = {name: value for name, value in self._learned().items() if name not in bulky}
        learned = self._to_store(learned)
        entries = schema.entries_of(self._schema, learned)
        arrays: dict[str, Array] = {}
        manifest: dict[str, Any] = {"class": own.__name__, "written_by": __version__}
        manifest["output"] = getattr(self, "_sklearn_output_config", {})
        for part, values in (("arguments", arguments), ("entries", entries)):
            manifest[part] = {}
            for name, value in values.items():
                try:
                    manifest[part][name] = codec.encode(value, arrays, name)
                except codec.UnsupportedValueError as error:
                    message = (
                        f"The model cannot be saved: {name} holds {error}, and a model file holds "
                        "only numbers and text. Give it a plain value, or use pickle."
                    )
                    if part == "arguments":
                        raise InvalidParameterError(message, name) from None
                    raise ModelFileError(message) from None
        try:
            manifest["sizes"] = schema.checked_sizes(self._schema, learned, {})
        except ValueError as error:
            raise ModelFileError(f"The model cannot be saved: {error}. Fit it again.") from None
        file.write(path, manifest, arrays)
