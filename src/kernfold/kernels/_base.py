"""What the backends and the methods ask of a kernel.

Centring removes any term f(x) + f(y) + constant, so each kernel is free to leave such terms out,
and does where they would swamp its digits. What remains is stated once, as

    k(x, y) = profile(xp, s, u, v, c)

Here s is the kernel's `_reduction`, a sum over the features of the two rows. u and v are the row
terms of x and y, c holds the constants, and `xp` offers functions such as exp. `_formula.py` traces
this into an expression, which every backend can run.
"""

import copy
import dataclasses
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from .. import _checks
from .._arrays import Array, Block, dense, floats, is_tensor, shifted, to_host
from ..errors import DimensionMismatchError, InvalidParameterError
from ._description import Description
from ._reductions import DOT, Reduction
from ._unfolded import is_unfolded, narrowed

CENTRE_SAMPLE = 65
"""The number of rows from which a kernel's centre is taken. It is odd, for their median."""


class Traits(NamedTuple):
    """What the methods may assume of a kernel."""

    definite: bool = True
    """False if its matrices may have negative eigenvalues."""
    stationary: bool = False
    """It falls from 1 to 0 with a distance, and its profile leaves out the 1."""
    linear: bool = False
    """Its coordinates are its features, so they stay sparse and pre-images need no search."""
    distances: bool = False
    """It is −½ d², which has shares of variance even if it is indefinite."""
    declared: bool = False
    """It is definite only by the user's word, which the rows may contradict."""
    precomputed: bool = False
    """The rows are its values with the training rows."""
    input_error: float = 0.0
    """The absolute rounding error of its coordinates, where that does not shrink with them."""
    no_gradient: str = ""
    """Why it has no gradient, if it has none."""


class GradientCoefficients(NamedTuple):
    """The gradient of each k(x, row) of a tile with respect to x is ``of_row × row − of_x × x``."""

    of_row: Block
    of_x: Block | None
    """None for 0. It is `of_row` itself if the kernel depends only on x − row."""
    of_diagonal: Any = 0
    """The gradient of k(x, x) is ``2 × of_diagonal × x``."""

    @property
    def is_radial(self) -> bool:
        """Whether each gradient lies along row − x."""
        return self.of_x is self.of_row

    def times(self, factors: Any) -> "GradientCoefficients":
        """Return the coefficients of the tile's values, each times its factor or all times one."""
        if isinstance(factors, int | float) and factors == 1:
            return self
        of_row = self.of_row * factors
        if self.of_x is None:
            return GradientCoefficients(of_row, None)
        return GradientCoefficients(of_row, of_row if self.is_radial else self.of_x * factors)

    def summed(self, amounts: Block) -> tuple[Block, Block]:
        """Return w and s of the gradient Σ w row − s x of ``Σ amounts × k(x, row)``, for each x."""
        weighted = self.times(amounts)
        if weighted.of_x is None:
            return weighted.of_row, 0 * amounts[:, 0]
        return weighted.of_row, weighted.of_x.sum(1)


def _as_block(rows: Any) -> Block:
    if sparse.issparse(rows):
        return floats(sparse.csr_array(rows))
    return floats(rows if is_tensor(rows) else np.asarray(rows))


def with_argument(kernel: Any, name: str, value: Any) -> Any:
    """Return a copy of a kernel, ours or scikit-learn's, with another value of one argument."""
    if isinstance(kernel, Kernel):
        return kernel._replaced(name, value)
    if not hasattr(kernel, "set_params"):
        raise InvalidParameterError(
            f"kernel={kernel!r} has no argument {name!r}. Only an object has arguments of its own, "
            "such as kernfold.kernels.Matern().",
            f"kernel__{name}",
        )
    return copy.deepcopy(kernel).set_params(**{name: value})


class Kernel:
    """The base of the kernels, which are frozen dataclasses."""

    __array_ufunc__ = None  # so that a NumPy number times a kernel is a kernel

    def __call__(self, A: Any, B: Any = None) -> Any:
        """Return the block of the kernel's true values.

        Parameters
        ----------
        A : array-like, sparse array or tensor of shape (m, d)
        B : array-like, sparse array or tensor of shape (n, d), optional
            By default, `A`.

        Returns
        -------
        array of shape (m, n)
            Or a number, for two single rows.
        """
        from ._evaluator import KernelEvaluator

        a = _as_block(A)
        b = a if B is None else _as_block(B)
        if a.ndim == b.ndim == 1:
            return float(self(a[None], b[None])[0, 0])
        if self._traits.precomputed:
            raise InvalidParameterError(
                "A precomputed kernel has no formula to call. Give it to KernelPCA.", "kernel"
            )
        if not (a.ndim == b.ndim == 2 and a.shape[1] == b.shape[1]):
            raise DimensionMismatchError(
                f"A kernel takes two tables of the same features; got shapes {tuple(a.shape)} and "
                f"{tuple(b.shape)}."
            )
        names = [list(side.columns) for side in (A, B) if hasattr(side, "columns")]
        if names and names[0] != names[-1]:
            raise DimensionMismatchError(
                "The two frames differ in their columns, or in their order. Use B[A.columns]."
            )
        if not a.shape[0] * b.shape[0]:
            return np.empty((a.shape[0], b.shape[0]))
        if is_unfolded(a) and is_unfolded(b) and self._description.ignores_empty_columns:
            used = np.union1d(a.indices, b.indices)
            a = narrowed(a, used)
            b = narrowed(b, used)
        kernel = self._bound(names[0] if names else range(a.shape[1]), lambda same: same)
        centre = kernel._plain_centre(to_host(b[:CENTRE_SAMPLE]))
        evaluator = KernelEvaluator(kernel, centre, with_constant=kernel._traits.stationary)
        return evaluator.tile(evaluator.prepare(a), evaluator.prepare(b)) + evaluator.offset

    def __add__(self, other: "Kernel") -> "Kernel":
        from ._composite import _Sum, joined, within_limits

        return within_limits(joined(_Sum, self, other))

    def __radd__(self, other: Any) -> "Kernel":
        return self if _checks.is_integer(other) and not other else self + other  # for `sum`

    def __mul__(self, other: "Kernel | float") -> "Kernel":
        from ._composite import _Multiple, _Product, joined, within_limits

        product = joined(_Product, self, other) if callable(other) else _Multiple(self, other)
        return within_limits(product)

    __rmul__ = __mul__

    def on(self, columns: Any) -> "Kernel":
        """Return this kernel of some columns alone.

        Parameters
        ----------
        columns : sequence of int or str, or a mask
            Positions, or the names of a frame's columns.

        Returns
        -------
        kernel object
        """
        from ._composite import _Columns, within_limits

        return within_limits(_Columns(self, columns))

    def __sklearn_clone__(self) -> Self:
        return self

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the arguments, which an estimator offers as ``kernel__gamma`` and the like.

        Parameters
        ----------
        deep : bool, default=True
            Add those of its parts: `k1` and `k2` of a sum or a product, and otherwise `kernel`.

        Returns
        -------
        dict
        """
        own = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}  # type: ignore[arg-type]
        if not deep:
            return own
        arguments = dict(own)
        for name, part in own.items():
            if hasattr(part, "get_params"):
                arguments |= {f"{name}__{key}": value for key, value in part.get_params().items()}
        if hasattr(self, "gamma"):
            arguments["gamma"] = self.gamma
        return arguments

    def _replaced(self, name: str, value: Any) -> "Kernel":
        """Return a copy with another value for one of `get_params`."""
        if name not in (known := self.get_params()):
            raise InvalidParameterError(
                f"The kernel {self!r} has no argument {name!r}, only {list(known)}.",
                f"kernel__{name}",
            )
        own, _, inner = name.partition("__")
        value = with_argument(getattr(self, own), inner, value) if inner else value
        return dataclasses.replace(self, **{own: value})  # type: ignore[type-var]

    def _bound(self, names: Sequence[Any], adapt: Callable[[Any], Any]) -> "Kernel":
        """Return the kernel for columns of these names, with any user's function `adapt`ed."""
        return self

    @property
    def _parts(self) -> tuple["Kernel", ...]:
        """The kernels that a composite one joins."""
        return ()

    def _leaves(self) -> Iterator[Any]:
        """Yield the elementary kernels that this one is made of."""
        yield self

    def _elementary_parts(
        self, centre: Array, columns: Array | None = None
    ) -> Iterator[tuple["Kernel", Array, Array | None]]:
        """Yield each of `_leaves` with its centre, and the columns that it sees or None for all."""
        yield self, centre, columns

    def _from_parts(self, values: Iterator[Any], constants: Iterator[Any]) -> Any:
        """Return the kernel's value, taking what it needs of the leaves' values and constants."""
        return next(values)

    @property
    def _traits(self) -> Traits:
        return Traits()

    _description = Description()
    """What the command line and its reports know of the kernel."""

    _reduction: Reduction | None = DOT
    """None for a kernel that gives whole blocks, by `_block`."""

    def _check(self, **checks: Callable[[str, Any], Any]) -> None:
        for name, check in checks.items():
            object.__setattr__(self, name, check(name, getattr(self, name)))

    def _centre(self, sample: Block) -> Array:
        """Return a point among the rows. A median ignores outliers, and keeps zeros zero."""
        middle = sample.shape[0] // 2
        centre = np.zeros(sample.shape[1])
        used = np.flatnonzero((sample != 0).sum(axis=0) >= middle)
        centre[used] = np.partition(dense(sample[:, used]), middle, axis=0)[middle]
        return centre

    def _plain_centre(self, sample: Block) -> Array:
        """Return a centre about which the values lack no more than the constant `_offset`."""
        return self._centre(sample)

    def _offset(self, centre: Array) -> float:
        """Return the constant that the profile leaves out."""
        return float(self._traits.stationary)

    def _centre_length(self, d: int) -> int:
        """Return the length of the centre, for rows of `d` features."""
        return d

    def _prepare(self, block: Block, centre: Array) -> tuple[Block, Block | None]:
        """Return the rows' coordinates, and the row term of each."""
        return block, None

    def _constants(self, centre: Array) -> tuple[float, ...]:
        """Return c. Compiled code takes it as data, so other values compile nothing new."""
        return ()

    @staticmethod
    def _profile(xp: Any, s: Any, u: Any, v: Any, c: Any) -> Any:
        return s

    def _block(self, a: Block, b: Block, centre: Array) -> Block:
        """Return the float64 values of a kernel that has no reduction."""
        raise NotImplementedError

    def _supplied(self, sample: Block, positions: Array) -> Block | None:
        """Return the sample's matrix as it was given, if the values come from the user."""
        return None

    def _feature_count(self, d: int) -> float:
        """Return the width of `_features`, which is infinite if there are none."""
        return math.inf

    def _features(self, block: Block, centre: Array) -> Block:
        """Return explicit features, whose dot products are the kernel's values."""
        return shifted(block, centre)

    def _gradient(self, values: Block, x: Block, rows: Block) -> GradientCoefficients:
        """Return the gradients of a tile of `values`, unless `_traits` says `no_gradient`."""
        raise NotImplementedError

    def _better_gamma(self, sample: Array, spread: float, isolated: bool) -> float | None:
        """Return a gamma that suits the rows, if this one is far from doing so.

        `spread` is the variance in feature space. `isolated` says that, if k(x, x) is 1, the rest
        of the matrix is nearly 0.
        """
        return None
