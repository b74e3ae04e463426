"""Tiles of a kernel matrix: a kernel's form, evaluated on NumPy, sparse or PyTorch blocks."""

import copy
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

from .. import kernels
from .._arrays import Array, Block, beside, dense, host, is_tensor, namespace, spans, squared_norms
from ..errors import InvalidParameterError

FAR = 1000.0
"""The bias beyond which a dot product of two close rows has lost over three digits."""

_DIAGONAL_BLOCK = 8
"""A callable gives only blocks, so its diagonal costs this many values a row."""


class Lifted(NamedTuple):
    """Some rows, with what the kernel needs of each worked out once."""

    raw: Block
    coords: Block
    bias: Block | None
    reach: float
    """The largest bias, if the kernel can work from differences instead, and otherwise 0."""

    def cut(self, where: slice | Array) -> "Lifted":
        """Return some of the rows. `reach` stays, as an upper bound."""
        bias = None if self.bias is None else self.bias[where]
        raw = self.raw[where]
        return Lifted(raw, raw if self.coords is self.raw else self.coords[where], bias, self.reach)

    @property
    def size(self) -> int:
        """The number of rows."""
        return int(self.raw.shape[0])


def cancels(a: Lifted, b: Lifted) -> bool:
    """Tell whether the tile has to come from differences.

    Digits go only where two close rows are both far from the centre, or a bias overflows.
    """
    return min(a.reach, b.reach) > FAR or not a.reach + b.reach < 1e300


class Tiler:
    """A kernel about its centre. Its values lack terms that centring would remove."""

    def __init__(self, kernel: kernels._Kernel, centre: Array) -> None:
        self.kernel, self.centre, self.form = kernel, centre, kernel._form(centre)

    @property
    def is_radial(self) -> bool:
        """Whether the values lie from -1 to 0, and are 0 on the diagonal."""
        return self.form.curve == kernels._EXPM1

    @property
    def diagonal_cost(self) -> int:
        """The kernel values that `diagonal` computes for each row."""
        return _DIAGONAL_BLOCK if isinstance(self.kernel, kernels._Function) else 1

    def plus_one(self) -> "Tiler":
        """Return the tiler of a radial kernel with its constant 1 put back, for a `Gram`."""
        twin, careful = copy.copy(self), self.form.by_differences
        careful = careful and careful._replace(curve=kernels._EXP)
        twin.form = self.form._replace(curve=kernels._EXP, by_differences=careful)
        return twin

    def lift(self, block: Block) -> Lifted:
        """Prepare rows for `tile`."""
        coords, bias = self.kernel._lift(block, self.centre)
        reach = 0.0 if self.form.by_differences is None or bias is None else -float(bias.min())
        return Lifted(block, coords, bias, reach)

    def tile(self, a: Lifted, b: Lifted) -> Block:
        """Return the dense block of values, with a row for each of `a`."""
        if isinstance(self.kernel, kernels._Function):
            xp = namespace(a.raw)
            values = xp.asarray(call(self.kernel, a.raw, b.raw), dtype=xp.float64)
            return values - float(self.centre[0])
        form = self.form
        careful = form.by_differences if cancels(a, b) else None
        if careful is not None:
            return _curve(careful, _pair(careful.pairing, a.raw, b.raw), ())
        biases = () if a.bias is None else (a.bias[:, None], b.bias)
        return _curve(form, _pair(form.pairing, a.coords, b.coords), biases)

    def diagonal(self, a: Lifted) -> Block:
        """Return each row's value with itself."""
        xp = namespace(a.raw)
        if isinstance(self.kernel, kernels._Function):
            parts = [a.cut(span) for span in spans(a.size, _DIAGONAL_BLOCK)]
            return xp.concatenate([self.tile(part, part).diagonal() for part in parts])
        if self.is_radial:
            return beside(a.raw, np.zeros(a.size))
        biases = () if a.bias is None else (2 * a.bias,)
        return _curve(self.form, squared_norms(a.coords), biases)


def call(kernel: kernels._Function, a: Block, b: Block) -> Block:
    """Return the user's kernel on two blocks, in the type that it chose."""
    left = _read_only(a)
    values = dense(kernel.function(left, left if a is b else _read_only(b)))
    values = beside(a, values) if is_tensor(a) else np.asarray(host(values))
    if tuple(values.shape) != (a.shape[0], b.shape[0]):
        raise InvalidParameterError(
            f"kernel(A, B) must return the len(A) × len(B) block, here {a.shape[0]} × "
            f"{b.shape[0]}; {kernel.function!r} returned shape {tuple(values.shape)}. It is given "
            "blocks of rows, not single rows.",
            "kernel",
        )
    return values


def _read_only(block: Block) -> Block:
    return np.broadcast_to(block, block.shape) if isinstance(block, np.ndarray) else block


def _pair(pairing: int, a: Block, b: Block) -> Block:
    if pairing == kernels._DOT:
        return dense(a @ b.T)
    if is_tensor(a):
        power = 1 if pairing == kernels._CITYBLOCK else 2
        return namespace(a).cdist(a, b, power, "donot_use_mm_for_euclid_dist") ** power
    if sparse.issparse(a) or sparse.issparse(b):
        return _sparse_distances(pairing, sparse.csr_array(a), sparse.csr_array(b))
    return cdist(a, b, "cityblock" if pairing == kernels._CITYBLOCK else "sqeuclidean")


def _sparse_distances(pairing: int, a: Block, b: Block) -> Array:
    """Subtract each row of the shorter block from the other, which keeps both sparse."""
    if a.shape[0] > b.shape[0]:
        return _sparse_distances(pairing, b, a).T
    out, first = np.empty((a.shape[0], b.shape[0])), np.zeros(b.shape[0], int)
    for i in range(a.shape[0]):
        differences = b - a[first + i]
        is_square = pairing == kernels._SQUARES
        out[i] = squared_norms(differences) if is_square else abs(differences).sum(axis=1)
    return out


def _is_spread(exponents: Array) -> bool:
    """Tell whether each row and column has a sizeable value, so the quicker `exp` will do."""
    if exponents.size < 4096:
        return False
    lowest = (exponents[:, :8].min(axis=1).max(), exponents[:8].min(axis=0).max())
    return bool(max(lowest) < -0.1)


def _curve(form: kernels._Form, pairs: Block, biases: tuple[Block, ...]) -> Block:
    """Apply the form's curve, overwriting `pairs`."""
    if form.curve == kernels._IDENTITY:
        return pairs
    xp, c = namespace(pairs), form.coefficients
    pairs *= form.scale
    linear = c[0] * pairs if form.curve == kernels._POLYNOMIAL else None
    for bias in biases:
        pairs += bias
    if linear is not None:
        series = xp.zeros_like(pairs)
        for coefficient in c[:0:-1]:
            series += coefficient
            series *= pairs
        return linear + series * pairs
    if form.curve == kernels._EXP:  # denormal values would slow the products
        return xp.exp(xp.clip(pairs, -50.0, None, out=pairs), out=pairs)
    if form.curve == kernels._EXPM1:
        if xp is np and _is_spread(pairs):
            return np.subtract(np.exp(pairs, out=pairs), 1, out=pairs)
        return xp.expm1(pairs, out=pairs)
    m = xp.expm1(xp.clip(pairs, None, 700.0, out=pairs), out=pairs)
    return c[0] * m / (1 + c[1] * m)


def moved(lifted: Lifted, block: Block) -> Lifted:
    """Return lifted rows on the device of `block`."""
    if not is_tensor(block):
        return lifted
    raw, coords, bias = (None if x is None else beside(block, x) for x in lifted[:3])
    return Lifted(raw, coords, bias, lifted.reach)


def function_centre(kernel: kernels._Function, sample: Block) -> tuple[Array, Array]:
    """Try the user's kernel on a few rows. Return its centre, and the block that it gave."""
    values = np.asarray(host(call(kernel, sample, sample)))
    if np.abs(values - 1.0 * values.T).max() > 1e-5 * np.abs(values).max():
        raise InvalidParameterError(
            f"kernel must be symmetric, but {kernel.function!r} gives k(x, y) ≠ k(y, x). "
            "Average the two.",
            "kernel",
        )
    return np.array([np.median(values)], dtype=np.float64), values
