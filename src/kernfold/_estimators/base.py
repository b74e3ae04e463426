"""What every estimator shares: checking rows, taking on a fit as a whole, and saving."""

import os
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from .. import __version__
from .._arrays import Array, is_dask
from .._engines import Rows
from .._store import codec, file
from ..errors import (
    DimensionMismatchError,
    InvalidInputError,
    InvalidParameterError,
    ModelFileError,
    NotFittedError,
)
from . import inputs


@dataclass(frozen=True)
class Source:
    """What the command line knew of the table that a model was fitted to.

    Attributes
    ----------
    shift, scale : ndarray of shape (d,), or None
        The model was fitted to ``(X - shift) / scale``, and does the same to the rows it is given.
    notes : dict
        Plain values and arrays that only the command line reads, such as the columns' ranges.
    """

    shift: Array | None
    scale: Array | None
    notes: dict[str, Any]


def _is_fitted_name(name: str) -> bool:
    return name.endswith("_") and not name.endswith("__")


class Estimator(BaseEstimator):
    """The base of the estimators.

    Whatever a fit learns lies in attributes that end with an underscore, private ones too. A fit
    works out all of them and calls `_adopt` last, so one that fails has changed nothing.
    """

    _source_: Source
    n_features_in_: int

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
        """Forget the last fit, and take on these attributes in one step."""
        kept = {name: value for name, value in vars(self).items() if not _is_fitted_name(name)}
        self.__dict__ = {**kept, **learned}


def _check_names(estimator: BaseEstimator, X: Any, reset: bool) -> None:
    if is_dask(X) and hasattr(X, "columns"):
        X = X._meta  # the same columns in a pandas frame, with no rows
    try:
        validate_data(estimator, X, reset=reset, skip_check_array=True, ensure_2d=False)
    except (TypeError, ValueError) as error:
        wrong_width = not reset and np.shape(X)[1:] != (estimator.n_features_in_,)
        raise (DimensionMismatchError if wrong_width else InvalidInputError)(str(error)) from error


class SavableEstimator(Estimator):
    """An estimator with `save`.

    The names of its learned attributes, and the names and fields of its records, are part of the
    file format: renaming one takes a new format version and a migration.
    """

    _records: ClassVar[tuple[type, ...]] = ()
    """The dataclasses that may appear in its arguments and learned attributes."""

    _bulky: ClassVar[tuple[str, ...]] = ()
    """The learned attributes that new rows do not need."""

    @classmethod
    def _record_table(cls) -> dict[str, type]:
        return {record.__name__: record for record in (Source, *cls._records)}

    def save(self, path: str | os.PathLike[str], *, compact: bool = False) -> None:
        """Write the fitted model to a file that `kernfold.load` opens.

        The file holds no code. If writing fails, an earlier file at `path` stays whole.

        Parameters
        ----------
        path : str or path
            The file to write.
        compact : bool, default=False
            Keep only what new rows need.

        Raises
        ------
        InvalidParameterError
            If an argument of the model is code, such as a callable kernel.
        ModelFileError
            If the file cannot be written.
        """
        if not self._learned():
            self._check_fitted()
        own = next(c for c in type(self).__mro__ if c.__module__.startswith("kernfold."))
        arguments = {name: getattr(self, name) for name in own._get_param_names()}  # type: ignore[attr-defined]
        learned = {k: v for k, v in self._learned().items() if not (compact and k in self._bulky)}
        arrays: dict[str, Array] = {}
        manifest: dict[str, Any] = {"class": own.__name__, "written_by": __version__}
        manifest["output"] = getattr(self, "_sklearn_output_config", {})
        for part, values in (("arguments", arguments), ("learned", learned)):
            manifest[part] = {}
            for name, value in values.items():
                try:
                    manifest[part][name] = codec.encode(value, arrays, self._record_table())
                except codec.UnsupportedValueError as error:
                    message = (
                        f"The model cannot be saved: {name} holds {error}, and a model file holds "
                        "only numbers and text. Refit with a plain value, or use pickle."
                    )
                    if part == "arguments":
                        raise InvalidParameterError(message, name) from None
                    raise ModelFileError(message) from None
        file.write(path, manifest, arrays)
