"""Checks of the arguments that the kernel estimators share."""

import dataclasses
import re
from typing import Any, Self

import numpy as np

from ... import _checks, kernels
from ..._arrays import Array
from ..._engines import Rows
from ..._messages import Message, Wording
from ..._methods.analysis.gamma import default_gamma, scale_rule
from ..._runtime.machine import default_memory_limit
from ...errors import InvalidInputError, InvalidParameterError, _warn
from ...kernels._base import with_argument
from ...kernels._description import Description
from ...kernels._unfolded import is_unfolded
from ..base import Estimator
from . import domains, inputs

_SIZE = re.compile(
    r"\s*(?P<number>\d+\.?\d*|\.\d+)\s*(?:(?P<prefix>[kmgt])(?P<binary>i?))?b?\s*", re.IGNORECASE
)
_POWERS = {"": 0, "k": 1, "m": 2, "g": 3, "t": 4}

_UNDER_RANK_ON_GPU = 4 * 10**9
"""This has room for over 4,000 landmarks, and leaves the rest of the device to rows and scores."""


def _bytes_in(text: str) -> float | None:
    """Return the bytes that text such as "2GB" stands for, or None if it is no size."""
    match = _SIZE.fullmatch(text)
    if match is None:
        return None
    base = 1024 if match["binary"] else 1000
    power = _POWERS[(match["prefix"] or "").lower()]
    return float(match["number"]) * base**power


def memory_limit(value: Any) -> int:
    """Return the bytes of a number, of text such as "2GB" or "512 MiB", or of the default."""
    if value is None:
        return default_memory_limit()
    size: Any = _bytes_in(value) if isinstance(value, str) else value
    if not _checks.is_number(size) or size < 1:
        wanted = _checks.none_or('a number of bytes, or text such as "2GB"', ", ")
        raise _checks.refuse("memory_limit", value, wanted)
    return int(size)


def memory_limit_of_fit(value: Any, rows: Rows, has_rank: bool = False) -> int:
    """Do as `memory_limit` does. On a GPU, the default is no more than the device has room for."""
    limit = memory_limit(value)
    if value is not None or rows.device is None or rows.device.type == "cpu":
        return limit
    return int(min(limit, rows.tile_room, _UNDER_RANK_ON_GPU if has_rank else limit))


def tolerance(value: Any, rows: Rows, rank: Any = None) -> float:
    """Return `tol`, or its default for the rows' type and the `rank`."""
    if value is not None:
        return _checks.positive("tol", value)
    if rank == "auto":
        return 1e-4
    return 1e-5 if rows.dtype == np.float32 else 1e-10


def _resolved_gamma(gamma: Any, kind: Any, rows: Rows, weights: Array | None) -> Any:
    """Apply the rule that `gamma` names, if it names one, for a kernel of this class."""
    if gamma is None:
        return default_gamma(kind(), rows, weights)
    if not isinstance(gamma, str):
        return gamma
    if gamma == "scale":
        return scale_rule(rows, weights)
    if gamma == "auto":
        return 1 / rows.shape[1]
    raise _checks.refuse("gamma", gamma, _checks.none_or('a number, "scale" or "auto"', ", "))


def _unknown_kernel(kernel: Any) -> InvalidParameterError:
    formulas = ", ".join(repr(name) for name in kernels._BY_NAME if name != "precomputed")
    others = Wording(
        """, 'precomputed', an object such as kernels.Distance("braycurtis"), or a callable"""
    )
    wanted = Message("one of {formulas}{others}", formulas=formulas, others=others)
    return _checks.refuse("kernel", kernel, wanted)


def kernel_of(
    kernel: Any,
    gamma: Any,
    degree: Any,
    coef0: Any,
    rows: Rows,
    weights: Array | None,
    names: Any = None,
) -> kernels._Kernel:
    """Return the kernel object that the arguments describe, with a rule for gamma resolved.

    `names` are those of the columns, if they have any.
    """
    if callable(kernel) and not isinstance(kernel, type):
        if not isinstance(kernel, kernels._Kernel):
            kernel = kernels.Function(kernel)
        columns = range(rows.shape[1]) if names is None else list(names)
        return kernel._bound(columns, rows.adapted)
    if not isinstance(kernel, str) or kernel not in kernels._BY_NAME:
        raise _unknown_kernel(kernel)
    kind: Any = kernels._BY_NAME[kernel]
    fields = {field.name for field in dataclasses.fields(kind)} - {"nu"}
    if "gamma" in fields:
        gamma = _resolved_gamma(gamma, kind, rows, weights)
    given = {"gamma": gamma, "degree": degree, "coef0": coef0}
    return kind(**{name: given[name] for name in fields})


def rank_of(value: Any, kernel: kernels._Kernel) -> int | str | None:
    """Check `rank`. Only a kernel that is positive semi-definite by its formula takes a number."""
    if value is None or (isinstance(value, str) and value == "auto"):
        return value
    if not _checks.is_integer(value) or value < 1:
        wanted = _checks.none_or('"auto" or an integer of at least 1', ", ")
        raise _checks.refuse("rank", value, wanted)
    if not kernel._traits.definite:
        reason = Message(
            '"auto" for a kernel that may be indefinite, since no bound would hold{hint}',
            hint=Wording(
                " (a callable that is definite can say so, in kernels.Function(f, definite=True))"
            ),
        )
        raise _checks.refuse("rank", value, _checks.none_or(reason))
    return int(value)


def is_precomputed(kernel: Any) -> bool:
    """Tell whether the `kernel` argument makes X a square matrix."""
    if isinstance(kernel, kernels._Kernel):
        return kernel._traits.precomputed
    return isinstance(kernel, str) and kernel == "precomputed"


def description_of(kernel: Any) -> Description:
    """Return the `Description` of a `kernel` argument: an empty one if it is not kernfold's."""
    if isinstance(kernel, str):
        kernel = kernels._BY_NAME.get(kernel)
    return getattr(kernel, "_description", Description())


def _check_square_frame(X: Any) -> None:
    """Refuse a frame whose rows have the names of its columns, but in another order."""
    if not hasattr(X, "iat"):
        return
    index, columns = (list(map(str, labels)) for labels in (X.index, X.columns))
    is_unnamed = list(map(str, range(len(index)))) in (index, columns)
    if not is_unnamed and inputs.is_reordered(index, columns):
        raise InvalidInputError(
            "The rows of X have the names of its columns, but in another order. Put them in one "
            "order, as X.loc[X.columns] does."
        )


class KernelArguments(Estimator):
    """An estimator whose `kernel` may be a frozen object, with arguments of its own."""

    kernel: Any
    memory_limit: Any

    def set_params(self, **params: Any) -> Self:
        """Set arguments. ``kernel__gamma`` and the like replace a kernel object with a new one.

        Parameters
        ----------
        **params
            The new values, by name.

        Returns
        -------
        self
        """
        of_kernel = [name for name in params if name.startswith("kernel__")]
        for name in sorted(of_kernel, key=len):  # a part is replaced before its own arguments are
            kernel = params.get("kernel", self.kernel)
            params["kernel"] = with_argument(
                kernel, name.removeprefix("kernel__"), params.pop(name)
            )
        return super().set_params(**params)

    def _memory_limit(self) -> int:
        return memory_limit(self.memory_limit)

    def _training_rows(self, X: Any) -> tuple[Rows, dict[str, Any]]:
        if is_precomputed(self.kernel) and getattr(X, "ndim", 2) == 1:
            raise InvalidInputError(
                f"A precomputed kernel takes a square matrix; got shape {tuple(X.shape)}. For the "
                "result of pdist, use scipy.spatial.distance.squareform."
            )
        if is_precomputed(self.kernel):
            _check_square_frame(X)
        rows, columns = super()._training_rows(X)
        if rows.device is not None:
            rows = rows.within(self._memory_limit())
        return rows, columns

    def _narrows(self, rows: Rows) -> bool:
        return is_unfolded(rows.data) and description_of(self.kernel).ignores_empty_columns

    def _matching_rows(self, X: Any) -> Rows:
        rows = super()._matching_rows(X)
        if is_precomputed(self.kernel) and isinstance(self.kernel, kernels.Distance):
            domains.check_new_distances(rows)
        return rows

    def _warn_of_ignored(self, given: dict[str, Any]) -> None:
        defaults = self._defaults()
        for name, value in given.items():
            is_default = np.ndim(value) == 0 and value == defaults[name]
            if value is not None and not is_default:
                _warn(
                    f"{name}={value!r} has no effect beside the kernel {self.kernel!r}. "
                    f"Give it to the kernel, or in a search use kernel__{name}."
                )

    def _kernel(
        self, rows: Rows, weights: Array | None, names: Any, **instead: Any
    ) -> kernels._Kernel:
        """Return the kernel of a fit, and check that its arguments and the rows suit it."""
        given = {name: getattr(self, name) for name in ("gamma", "degree", "coef0")} | instead
        if callable(self.kernel):
            self._warn_of_ignored(given)
        kernel = kernel_of(self.kernel, **given, rows=rows, weights=weights, names=names)
        domains.check_training_rows(kernel, rows, names)
        return kernel


def transformer_tags(tags: Any, kernel: Any) -> Any:
    """Return scikit-learn's tags of a transformer, filled in for one with this `kernel`."""
    tags.input_tags.sparse = True
    tags.input_tags.pairwise = is_precomputed(kernel)
    tags.transformer_tags.preserves_dtype = ["float64", "float32"]
    return tags
