"""What every estimator shares: checking rows, taking on a fit as a whole, and saving."""

import copy
import functools
import inspect
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from .. import __version__
from .._arrays import Array, is_dask, is_tensor, to_host
from .._engines import Rows, rows_of
from .._store import codec, file, migrations, pickles, schema
from .._store.schema import Source
from ..errors import (
    DimensionMismatchError,
    InvalidInputError,
    InvalidParameterError,
    ModelFileError,
    NotFittedError,
)
from ..kernels._unfolded import narrowed
from .validation import inputs

_Class = TypeVar("_Class", bound=type)

_IS_COPYING = ContextVar("is_copying", default=False)
"""Whether the state that is asked for stays in this process, and so may hold training rows."""


def exported_from(module: str) -> Callable[[_Class], _Class]:
    """Return a decorator that gives a class the name of its public module, for pickles to hold."""

    def rename(kind: _Class) -> _Class:
        kind.__module__ = module
        return kind

    return rename


def _is_ours(kind: type) -> bool:
    return kind.__module__.partition(".")[0] == "kernfold"


def _fetching_for_frames(method: Callable[..., Any]) -> Callable[..., Any]:
    """Bring a method's tensor to the host, if `set_output` is about to make a frame of it."""

    @functools.wraps(method)
    def fetching(self: Any, *arguments: Any, **options: Any) -> Any:
        scores = method(self, *arguments, **options)
        if not is_tensor(scores):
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
    _source_: Source
    n_features_in_: int

    def __init_subclass__(cls, **options: Any) -> None:
        # This comes first, so that it lies inside scikit-learn's wrapper for `set_output`.
        for name in ("transform", "fit_transform"):
            if _is_ours(cls) and name in vars(cls):
                setattr(cls, name, _fetching_for_frames(vars(cls)[name]))
        super().__init_subclass__(**options)

    @classmethod
    def _own_class(cls) -> type:
        """Return this class, or for a user's subclass the class of kernfold's that it extends."""
        return next(kind for kind in cls.__mro__ if _is_ours(kind))

    @classmethod
    def _defaults(cls) -> dict[str, Any]:
        """Return the default of each argument of `_own_class`."""
        parameters = inspect.signature(cls._own_class()).parameters
        return {name: parameter.default for name, parameter in parameters.items()}

    def __getstate__(self) -> dict[str, Any]:
        is_copy = _IS_COPYING.get()
        learned = self._learned()
        everything = super().__getstate__()
        state = {name: value for name, value in everything.items() if name not in learned}
        if not is_copy:
            learned = self._to_store(learned)
        return state | pickles.state_of(self._schema, learned, is_copy)

    def __setstate__(self, state: dict[str, Any]) -> None:
        arguments = migrations.absent_arguments(self._defaults())
        super().__setstate__(arguments | pickles.attributes_from(self._schema, state))

    def __copy__(self) -> Self:
        twin = type(self).__new__(type(self))
        twin.__setstate__(self._whole_state())
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = type(self).__new__(type(self))
        memo[id(self)] = twin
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
        if self._narrows(rows):
            columns["_used_columns_"] = np.unique(rows.data.indices).astype(np.int64)
            rows = rows_of(narrowed(rows.data, columns["_used_columns_"]), rows.n_jobs)
        inputs.check_width(rows.shape[1])
        if (labels := inputs.numbered_columns(X)) is not None:
            columns["_column_labels_"] = labels
        if not isinstance(X, np.ndarray):
            stand_in = BaseEstimator()
            _check_names(stand_in, X, reset=True)
            columns.update(vars(stand_in))
        return rows, columns

    def _narrows(self, rows: Rows) -> bool:
        """Tell whether a fit takes only the columns that these rows use."""
        return False

    def _refuse_if_narrowed(self, what: str) -> None:
        """Refuse work that needs all the columns, if the fit took only those in use."""
        if hasattr(self, "_used_columns_"):
            raise InvalidInputError(
                f"{what} needs every column, and of {self.n_features_in_:,} the model kept only "
                "those in use. Drop the empty columns, or fold the fingerprints, and fit again."
            )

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
        labels = inputs.numbered_columns(X)
        if labels is not None and inputs.is_reordered(labels, getattr(self, "_column_labels_", [])):
            raise InvalidInputError(
                "X has the columns of the fit in another order. Their names are numbers, but they "
                "are names all the same. Put them in order, as X[train.columns] does."
            )
        if hasattr(self, "_used_columns_"):
            rows = rows_of(narrowed(rows.data, self._used_columns_), rows.n_jobs)
        source = getattr(self, "_source_", None)
        if source is not None and source.relative:
            rows = rows_of(rows.as_shares(), rows.n_jobs)
        if source is None or source.shift is None:
            return rows
        return rows.rescaled(source.shift, source.scale)

    def _new_rows(self, X: Any) -> Rows:
        """Check that the model is fitted, and that the rows suit it."""
        self._check_fitted()
        return self._matching_rows(X)

    def _learned(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if schema.is_fitted_name(name)}

    def _adopt(self, learned: dict[str, Any]) -> None:
        """Forget the last fit, and take on these attributes in one step. A subclass's stay."""
        own = {entry.attribute or name for name, entry in self._schema.items()}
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
        if wrong_width:
            raise DimensionMismatchError(str(error)) from error
        raise InvalidInputError(str(error)) from error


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
        arguments = {name: getattr(self, name) for name in sorted(self._defaults())}
        learned = self._learned()
        if compact:
            bulky = {entry.attribute or name for name, entry in self._schema.items() if entry.bulky}
            learned = {name: value for name, value in learned.items() if name not in bulky}
        learned = self._to_store(learned)

        arrays: dict[str, Array] = {}
        manifest: dict[str, Any] = {
            "class": self._own_class().__name__,
            "written_by": __version__,
            "output": getattr(self, "_sklearn_output_config", {}),
        }
        try:
            manifest["arguments"] = codec.encode_all(arguments, arrays)
        except codec.UnsupportedValueError as error:
            raise InvalidParameterError(str(error), error.name) from None
        try:
            manifest["entries"] = codec.encode_all(schema.entries_of(self._schema, learned), arrays)
        except codec.UnsupportedValueError as error:
            raise ModelFileError(str(error)) from None
        try:
            manifest["sizes"] = schema.checked_sizes(self._schema, learned, {})
        except ValueError as error:
            raise ModelFileError(f"The model cannot be saved: {error}. Fit it again.") from None
        file.write(path, manifest, arrays)
