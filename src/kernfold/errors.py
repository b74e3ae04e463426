"""The errors and warnings of kernfold. All of them are also exported from `kernfold`."""

import inspect as _inspect
import warnings as _warnings

from sklearn import exceptions as _sklearn

__all__ = [
    "BandwidthWarning",
    "ComputationError",
    "ConvergenceWarning",
    "DimensionMismatchError",
    "DomainWarning",
    "EmptyInputError",
    "InvalidInputError",
    "InvalidParameterError",
    "KernfoldError",
    "MemoryLimitError",
    "ModelFileError",
    "NonFiniteError",
    "NotFittedError",
]


class KernfoldError(Exception):
    """The base of every error that kernfold raises."""


class InvalidParameterError(KernfoldError, ValueError, TypeError):
    """An argument has a value that cannot be used.

    Parameters
    ----------
    message : str
        The cause and the way out.
    name : str
        The parameter at fault, kept as the attribute `name`.
    """

    def __init__(self, message: str, name: str = "") -> None:
        super().__init__(message)
        self.name = name


class InvalidInputError(KernfoldError, ValueError):
    """The data cannot be used."""


class EmptyInputError(InvalidInputError):
    """The data has no rows or no columns."""


class NonFiniteError(InvalidInputError):
    """The data holds NaN or infinity. The message gives the row and the column."""


class DimensionMismatchError(InvalidInputError):
    """The data has the wrong width, or two arrays differ in length."""


class _NotNumericError(InvalidInputError, TypeError):
    """The data holds something other than numbers."""


class NotFittedError(KernfoldError, _sklearn.NotFittedError):
    """A model was used before `fit`."""


class ComputationError(KernfoldError, ArithmeticError, ValueError):
    """The answer does not exist in floating point: a kernel overflows, or an axis collapsed."""


class MemoryLimitError(KernfoldError, MemoryError):
    """The work cannot be done within the memory limit. Raised before anything is allocated."""


class ModelFileError(KernfoldError, OSError):
    """A model file is missing, damaged, foreign or too new, or cannot be written."""


class ConvergenceWarning(_sklearn.ConvergenceWarning):
    """An iteration stopped short of its tolerance."""


class BandwidthWarning(UserWarning):
    """`gamma` is so large or small that the kernel says little about the data."""


class DomainWarning(UserWarning):
    """Some rows or columns are not of the kind that the kernel is for, such as counts or bits."""


def _warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the line that called into kernfold."""
    frame = _inspect.currentframe()
    level = 1
    ours = ("kernfold.", "sklearn.utils.", "contextlib")  # the last two wrap our methods
    while frame and frame.f_globals.get("__name__", "").startswith(ours):
        frame = frame.f_back
        level += 1
    _warnings.warn(message, category, stacklevel=level)
