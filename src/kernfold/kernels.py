"""The kernels, as frozen objects that `KernelPCA` takes in place of a name.

Centring removes any term f(x) + f(y) + constant, so each kernel is free to leave such terms out,
and does where they would swamp its digits. What remains is stated once, for every engine, as

    curve(scale * pairing(coords(x), coords(y)), bias(x) + bias(y))

where `_lift` gives the coords and the bias, and `_form` gives the rest.
"""

import dataclasses as _dataclasses
import math as _math
import typing as _typing

import numpy as _np
from scipy.spatial import distance as _distance

from . import _arrays, _checks, _monomials

__all__ = ["RBF", "Cosine", "Laplacian", "Linear", "Polynomial", "Sigmoid"]

_Array: _typing.TypeAlias = _arrays.Array
_Block: _typing.TypeAlias = _arrays.Block

_DOT, _CITYBLOCK, _SQUARES = range(3)
"""Pairings: the sum over the features of a b, of |a - b|, and of (a - b)²."""

_IDENTITY, _EXPM1, _LOGISTIC, _POLYNOMIAL, _EXP = range(5)
"""Curves of t = scale * pairing and s = t + biases, with coefficients c.

They are t; exp(s) - 1; c₀ m / (1 + c₁ m) with m = exp(s) - 1; c₀ t + c₁ s² + c₂ s³ + …; exp(s).
"""


class _Form(_typing.NamedTuple):
    pairing: int
    scale: float
    curve: int
    coefficients: tuple[float, ...] = ()
    by_differences: "_Form | None" = None
    """The same values from the raw rows, with no bias: slower, but nothing cancels."""


class _Kernel:
    """What the engines and methods ask of a kernel."""

    _definite: _typing.ClassVar[bool] = True
    """False if the kernel's matrices may have negative eigenvalues."""

    _stays_sparse: _typing.ClassVar[bool] = False
    """Whether the explicit features of sparse rows are sparse."""

    _grain: _typing.ClassVar[float] = 0.0
    """The absolute rounding error of the coords, where it does not shrink with them."""

    def _check(self, **checks: _typing.Callable[[str, _typing.Any], float]) -> None:
        for name, check in checks.items():
            object.__setattr__(self, name, check(name, getattr(self, name)))

    def _centre(self, sample: _Block) -> _Array:
        """Return a point among the rows. A median ignores outliers, and keeps zeros zero."""
        middle, centre = sample.shape[0] // 2, _np.zeros(sample.shape[1])
        used = _np.flatnonzero((sample != 0).sum(axis=0) >= middle)
        centre[used] = _np.partition(_arrays.dense(sample[:, used]), middle, axis=0)[middle]
        return centre

    def _form(self, centre: _Array) -> _Form:
        return _Form(_DOT, 1.0, _IDENTITY)

    def _lift(self, block: _Block, centre: _Array) -> tuple[_Block, _Block | None]:
        return _arrays.shifted(block, centre), None

    def _feature_count(self, d: int) -> float:
        """Return the width of `_features`, which is infinite if there are none."""
        return _math.inf

    def _features(self, block: _Block, centre: _Array) -> _Block:
        """Return explicit features, whose dot products are the kernel's values."""
        return self._lift(block, centre)[0]

    def _better_gamma(self, sample: _Array, spread: float, isolated: bool) -> float | None:
        """Return a gamma that suits the rows, if this one is far from doing so.

        `spread` is the variance in feature space. `isolated` says that, if k(x, x) is 1, the rest
        of the matrix is nearly 0.
        """
        return None


@_dataclasses.dataclass(frozen=True)
class Linear(_Kernel):
    """The kernel x·y, which makes kernel PCA ordinary PCA."""

    _stays_sparse = True

    def _feature_count(self, d: int) -> float:
        return d


@_dataclasses.dataclass(frozen=True)
class Cosine(Linear):
    """The kernel x·y / (‖x‖ ‖y‖), which is 0 for a row of zeros."""

    _grain = 2.0**-52

    @staticmethod
    def _directions(block: _Block) -> _Block:
        xp = _arrays.namespace(block)
        # Dividing by the sum of magnitudes first keeps the squares within range.
        for length in (lambda b: abs(b).sum(1), lambda b: _arrays.squared_norms(b) ** 0.5):
            lengths = length(block)
            block = _arrays.scaled(block, 1 / xp.where(lengths > 1e-300, lengths, 1.0))
        return block

    def _centre(self, sample: _Block) -> _Array:
        return super()._centre(self._directions(sample))

    def _lift(self, block: _Block, centre: _Array) -> tuple[_Block, _Block | None]:
        return _arrays.shifted(self._directions(block), centre), None


@_dataclasses.dataclass(frozen=True)
class _Radial(_Kernel):
    """exp(-γ distance), less its constant 1."""

    gamma: float = 0.1
    _metric: _typing.ClassVar[str]

    def __post_init__(self) -> None:
        self._check(gamma=_checks.positive)

    def _better_gamma(self, sample: _Array, spread: float, isolated: bool) -> float | None:
        if spread >= 1e-3 and not isolated:
            return None
        distances = _distance.pdist(sample, self._metric)
        return 1 / float(_np.median(distances[distances > 0])) if distances.any() else None


@_dataclasses.dataclass(frozen=True)
class RBF(_Radial):
    """The Gaussian kernel exp(−γ ‖x − y‖²).

    Parameters
    ----------
    gamma : float, default=0.1
        Above 0. The larger it is, the more local the kernel.

    Examples
    --------
    >>> from kernfold import KernelPCA, kernels
    >>> KernelPCA(kernel=kernels.RBF(gamma=0.5)).fit([[0.0], [1.0], [3.0]]).gamma_
    0.5
    """

    _metric = "sqeuclidean"

    def _form(self, centre: _Array) -> _Form:
        return _Form(_DOT, 2 * self.gamma, _EXPM1, (), _Form(_SQUARES, -self.gamma, _EXPM1))

    def _lift(self, block: _Block, centre: _Array) -> tuple[_Block, _Block | None]:
        coords = _arrays.shifted(block, centre)
        return coords, -self.gamma * _arrays.squared_norms(coords)

    def _pulls(self, a: _Block, values: _Block, x: _Block, rows: _Block) -> tuple[_Block, _Block]:
        """Return w and s such that k(x, x) − 2 Σ a k(x, row) has the gradient 2 (s x − Σ w row)."""
        pulls = a * (values + 1)
        pulls *= 2 * self.gamma
        return pulls, pulls.sum(1)


@_dataclasses.dataclass(frozen=True)
class Laplacian(_Radial):
    """The kernel exp(−γ ‖x − y‖₁).

    Parameters
    ----------
    gamma : float, default=0.1
        Above 0. The larger it is, the more local the kernel.
    """

    _metric = "cityblock"

    def _form(self, centre: _Array) -> _Form:
        return _Form(_CITYBLOCK, -self.gamma, _EXPM1)

    def _lift(self, block: _Block, centre: _Array) -> tuple[_Block, _Block | None]:
        return block, None


class _OfDotProduct(_Kernel):
    """g(γ x·y + coef0), expanded about its value at the centre."""

    gamma: float
    coef0: float

    def _centre(self, sample: _Block) -> _Array:
        # Expanding about a point pays when the rows huddle round it, and costs digits otherwise.
        centre = super()._centre(sample)
        spread = _arrays.squared_norms(_arrays.shifted(sample, centre)).max()
        return centre if centre @ centre > 4 * spread else _np.zeros_like(centre)

    def _argument(self, centre: _Array) -> _np.float64:
        return _np.float64(self.gamma * (centre @ centre) + self.coef0)

    def _lift(self, block: _Block, centre: _Array) -> tuple[_Block, _Block | None]:
        coords = _arrays.shifted(block, centre)
        return coords, coords @ _arrays.beside(coords, self.gamma * centre)

    def _slope(self, products: _Block) -> _Block:
        """Return the derivative of the kernel with respect to x·y."""
        raise NotImplementedError

    def _pulls(self, a: _Block, values: _Block, x: _Block, rows: _Block) -> tuple[_Block, _Block]:
        """Do as `RBF._pulls` does."""
        return a * self._slope(x @ rows.T), self._slope(_arrays.squared_norms(x))

    def _better_gamma(self, sample: _Array, spread: float, isolated: bool) -> float | None:
        size = float(_arrays.squared_norms(sample).mean())
        flat = size > 0 and abs(self.gamma) * size < 1e-3 * abs(self.coef0)
        return abs(self.coef0) / size if flat else None


@_dataclasses.dataclass(frozen=True)
class Polynomial(_OfDotProduct):
    """The kernel (γ x·y + coef0)^degree. It is indefinite if `coef0` is negative.

    Parameters
    ----------
    degree : int, default=3
        From 1 to 1,000.
    gamma : float, default=0.1
        Above 0.
    coef0 : float, default=1.0
    """

    degree: int = 3
    gamma: float = 0.1
    coef0: float = 1.0

    def __post_init__(self) -> None:
        self._check(degree=_checks.integer, gamma=_checks.positive, coef0=_checks.number)
        if self.degree > 1000:
            raise _checks.refuse("degree", self.degree, "at most 1000")

    @property
    def _definite(self) -> bool:  # type: ignore[override]
        return self.coef0 >= 0

    def _taylor(self, at: _np.float64) -> list[float]:
        p = self.degree
        return [float(_math.comb(p, j) * at ** (p - j)) for j in range(1, p + 1)]

    def _form(self, centre: _Array) -> _Form:
        return _Form(_DOT, self.gamma, _POLYNOMIAL, tuple(self._taylor(self._argument(centre))))

    def _feature_count(self, d: int) -> float:
        if not self._definite:
            return _math.inf
        return min(_math.comb(d + self.degree, d) - 1, 2**63)

    def _slope(self, products: _Block) -> _Block:
        return self.degree * self.gamma * (self.gamma * products + self.coef0) ** (self.degree - 1)

    def _features(self, block: _Block, centre: _Array) -> _Block:
        """Return the weighted monomials of each row, less those of the centre."""
        root, block = _math.sqrt(self.gamma), _arrays.dense(block)
        steps, coefficients = _arrays.shifted(block, centre), self._taylor(_np.float64(self.coef0))
        return _monomials.changes(root * block, root * steps, root * centre, coefficients)


@_dataclasses.dataclass(frozen=True)
class Sigmoid(_OfDotProduct):
    """The kernel tanh(γ x·y + coef0). It is indefinite.

    Parameters
    ----------
    gamma : float, default=0.1
    coef0 : float, default=1.0
    """

    gamma: float = 0.1
    coef0: float = 1.0
    _definite = False

    def __post_init__(self) -> None:
        self._check(gamma=_checks.number, coef0=_checks.number)

    def _slope(self, products: _Block) -> _Block:
        small = _arrays.namespace(products).exp(-2 * abs(self.gamma * products + self.coef0))
        return 4 * self.gamma * small / (1 + small) ** 2

    def _pivot(self, centre: _Array) -> tuple[float, float]:
        """Return the a of tanh(a + s) - tanh(a), and the factor that makes s an exponent."""
        a = float(_np.clip(self._argument(centre), -300, 300))  # exp(-2a) stays in range
        return a, -_math.copysign(2, a)

    def _form(self, centre: _Array) -> _Form:
        a, factor = self._pivot(centre)
        e = _math.exp(factor * a)
        return _Form(_DOT, factor * self.gamma, _LOGISTIC, (factor * e / (1 + e) ** 2, e / (1 + e)))

    def _lift(self, block: _Block, centre: _Array) -> tuple[_Block, _Block | None]:
        (coords, bias), (a, factor) = super()._lift(block, centre), self._pivot(centre)
        assert bias is not None
        return coords, factor * (bias + float(self._argument(centre) - a) / 2)

    def _better_gamma(self, sample: _Array, spread: float, isolated: bool) -> float | None:
        size = float(_arrays.squared_norms(sample).mean())
        if abs(spread) < 1e-3 and abs(self.gamma) * size > 3:  # tanh has levelled off
            return 1 / size
        return super()._better_gamma(sample, spread, isolated)


@_dataclasses.dataclass(frozen=True)
class _Function(_Kernel):
    """The user's own ``function(A, B)``, less its value at one row, which serves as centre."""

    function: _typing.Callable[[_Block, _Block], _Block]
    _definite = False

    def _lift(self, block: _Block, centre: _Array) -> tuple[_Block, _Block | None]:
        return block, None


@_dataclasses.dataclass(frozen=True)
class _Precomputed(_Kernel):
    """Rows that are kernel values already. The centre is the first row of the training matrix."""

    _definite = False

    def _features(self, block: _Block, centre: _Array) -> _Block:
        block = _arrays.dense(block)
        features = block - block[:, :1]
        features -= _arrays.beside(block, centre - centre[0])
        return features


_BY_NAME: dict[str, type[_Kernel]] = {
    "linear": Linear,
    "poly": Polynomial,
    "rbf": RBF,
    "sigmoid": Sigmoid,
    "cosine": Cosine,
    "laplacian": Laplacian,
    "precomputed": _Precomputed,
}
