"""What the engines and methods ask of a kernel.

Centring removes any term f(x) + f(y) + constant, so each kernel is free to leave such terms out,
and does where they would swamp its digits. What remains is stated once, for every engine, as

    profile(xp, s, u, v, c)

s is the `_reduction` of two rows' coordinates, u and v are their biases, and c holds the constants.
On arrays `xp` is `_maths`, and computes. In the compiled loops it is `_jit.maths`, and emits code.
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
from ._reductions import DOT, Reduction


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


class Rates(NamedTuple):
    """The gradient of each k(x, row) of a tile with respect to x is ``pull × row − back × x``."""

    pulls: Block
    backs: Block | None
    """None for 0. It is `pulls` itself if the kernel depends only on the difference of the rows."""
    itself: Any = 0
    """The gradient of k(x, x) is ``2 × itself × x``."""

    def times(self, factors: Any) -> "Rates":
        """Return the rates of the tile's values, each times its factor or all times one."""
        if isinstance(factors, int | float) and factors == 1:
            return self
        pulls = self.pulls * factors
        if self.backs is None or self.backs is self.pulls:
            return Rates(pulls, None if self.backs is None else pulls)
        return Rates(pulls, self.backs * factors)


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

        a, b = (_as_block(side) for side in (A, A if B is None else B))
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
        kernel = self._bound(names[0] if names else range(a.shape[1]), lambda same: same)
        evaluator = KernelEvaluator(
            kernel, kernel._plain_centre(to_host(b[:65])), whole=kernel._traits.stationary
        )
        return evaluator.tile(evaluator.prepare(a), evaluator.prepare(b)) + evaluator.offset

    def __add__(self, other: "Kernel") -> "Kernel":
        from ._composite import _Sum

        return _Sum(self, other)

    def __radd__(self, other: Any) -> "Kernel":
        return self if _checks.is_integer(other) and not other else self + other  # for `sum`

    def __mul__(self, other: "Kernel | float") -> "Kernel":
        from ._composite import _Multiple, _Product

        return _Product(self, other) if callable(other) else _Multiple(self, other)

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
        from ._composite import _Columns

        return _Columns(self, columns)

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
        parts = {name: part for name, part in own.items() if deep and hasattr(part, "get_params")}
        inner = {f"{n}__{k}": v for n, part in parts.items() for k, v in part.get_params().items()}
        return own | inner | ({"gamma": self.gamma} if deep and hasattr(self, "gamma") else {})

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
        return ()

    def _leaves(self) -> Iterator[Any]:
        yield self

    @property
    def _traits(self) -> Traits:
        return Traits()

    _reduction: Reduction | None = DOT
    """None for a kernel that gives whole blocks, by `_block`."""

    def _check(self, **checks: Callable[[str, Any], Any]) -> None:
        for name, check in checks.items():
            object.__setattr__(self, name, check(name, getattr(self, name)))

    def _centre(self, sample: Block) -> Array:
        """Return a point among the rows. A median ignores outliers, and keeps zeros zero."""
        middle, centre = sample.shape[0] // 2, np.zeros(sample.shape[1])
        used = np.flatnonzero((sample != 0).sum(axis=0) >= middle)
        centre[used] = np.partition(dense(sample[:, used]), middle, axis=0)[middle]
        return centre

    def _plain_centre(self, sample: Block) -> Array:
        """Return a centre about which the values lack no more than the constant `_offset`."""
        return self._centre(sample)

    def _offset(self, centre: Array) -> float:
        return float(self._traits.stationary)

    def _centre_length(self, d: int) -> int:
        return d

    def _prepare(self, block: Block, centre: Array) -> tuple[Block, Block | None]:
        """Return the rows' coordinates, and a bias for each."""
        return block, None

    def _constants(self, centre: Array) -> tuple[float, ...]:
        """Return c. The loops take it as data, so other values compile nothing."""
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

    def _rates(self, values: Block, x: Block, rows: Block) -> Rates:
        """Return the derivatives of a tile of `values`, unless `_traits` says `no_gradient`."""
        raise NotImplementedError

    def _pulls(self, a: Block, values: Block, x: Block, rows: Block) -> tuple[Block, Block, Any]:
        """Return w, s, t for the gradients Σ w row − s x of Σ a k(x, row), and 2 t x of k(x, x)."""
        pulls, backs, itself = self._rates(values, x, rows)
        weighted = a * pulls
        if backs is None:
            return weighted, 0 * a[:, 0], itself
        return weighted, (weighted if backs is pulls else a * backs).sum(1), itself

    def _better_gamma(self, sample: Array, spread: float, isolated: bool) -> float | None:
        """Return a gamma that suits the rows, if this one is far from doing so.

        `spread` is the variance in feature space. `isolated` says that, if k(x, x) is 1, the rest
        of the matrix is nearly 0.
        """
        return None
