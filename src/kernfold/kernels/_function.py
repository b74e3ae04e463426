"""A kernel that the user gives as a function of two blocks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from .. import _checks
from .._arrays import Array, Block, dense, is_tensor, namespace, rounding_of, to_device, to_host
from ..errors import InvalidParameterError
from ._base import Kernel, Traits


@dataclass(frozen=True)
class Function(Kernel):
    """A symmetric function of two blocks of rows. It cannot be saved, except by pickle.

    Parameters
    ----------
    function : callable
        ``function(A, B)`` returns the ``len(A)`` × ``len(B)`` block, as scikit-learn's kernels do.
        It is called from several threads unless ``n_jobs=1``, each time with copies of the rows.
    definite : bool, default=False
        Declare it positive semi-definite, so that it takes `rank` and may take the quicker routes.
        A fit whose rows contradict that is an error.
    """

    function: Callable[[Block, Block], Block]
    definite: bool = False
    _reduction = None

    def __post_init__(self) -> None:
        self._check(definite=_checks.flag)
        if not callable(self.function):
            raise _checks.refuse("function", self.function, "a callable")

    @property
    def _traits(self) -> Traits:
        cause = "A callable kernel gives no gradient to search by"
        return Traits(definite=self.definite, declared=self.definite, no_gradient=cause)

    def _bound(self, names: Sequence[Any], adapt: Callable[[Any], Any]) -> Kernel:
        return Function(adapt(self.function), self.definite)

    def _centre_length(self, d: int) -> int:
        return 1

    def _offset(self, centre: Array) -> float:
        return float(centre[0])

    def _call(self, a: Block, b: Block) -> Block:
        left, right = (side.clone() if is_tensor(side) else side.copy() for side in (a, b))
        try:
            values = dense(self.function(left, left if a is b else right))
        except Exception as error:
            if sparse.issparse(a) or sparse.issparse(b):
                error.add_note(
                    "The kernel was given sparse rows. If it takes none, use X.toarray()."
                )
            raise
        values = to_device(values, like=a) if is_tensor(a) else np.asarray(to_host(values))
        if tuple(values.shape) != (a.shape[0], b.shape[0]):
            raise InvalidParameterError(
                f"kernel(A, B) must return the len(A) × len(B) block, here {a.shape[0]} × "
                f"{b.shape[0]}; {self.function!r} returned shape {tuple(values.shape)}. It is "
                "given blocks of rows, not single rows.",
                "kernel",
            )
        return values

    def _block(self, a: Block, b: Block, centre: Array) -> Block:
        xp = namespace(a)
        return xp.asarray(self._call(a, b), dtype=xp.float64) - float(centre[0])

    def _centre(self, sample: Block) -> Array:
        """Return a typical value, which the others are taken from."""
        return np.array([np.median(self._block(sample, sample, np.zeros(1)))])

    def _supplied(self, sample: Block, positions: Array) -> Block:
        given = self._call(sample, sample)
        values = np.asarray(given, np.float64)
        allowed = max(1e-5, 4 * rounding_of(given))
        if np.abs(values - values.T).max() > allowed * np.abs(values).max():
            raise InvalidParameterError(
                f"kernel must be symmetric, but {self.function!r} gives k(x, y) ≠ k(y, x). "
                "Average the two.",
                "kernel",
            )
        return given
