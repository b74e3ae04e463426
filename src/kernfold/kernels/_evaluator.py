"""Tiles of a kernel matrix: a kernel's profile, evaluated on NumPy, sparse or PyTorch blocks."""

from typing import Any, NamedTuple

import numpy as np

from .._arrays import (
    Array,
    Block,
    floats,
    is_tensor,
    namespace,
    shifted,
    spans,
    squared_norms,
    to_device,
)
from . import _maths
from ._reductions import COUNTS

MOST_BIAS = 1000.0
"""The bias beyond which a dot product of two close rows has lost over three digits."""

_WIDEST_IN_SINGLE = 1e9

_DIAGONAL_BLOCK = 8
"""Where a kernel gives only blocks, its diagonal costs this many values a row."""


class Prepared(NamedTuple):
    """Some rows, with what the kernel needs of each worked out once."""

    raw: Block
    coords: Block
    bias: Block | None = None
    max_bias: float = 0.0
    """The largest magnitude of a bias, if the reduction is expanded."""
    parts: tuple["Prepared", ...] = ()
    """The same for each part of a composite kernel."""

    def changed(self, change: Any) -> "Prepared":
        """Apply a function to each array. `max_bias` stays, as an upper bound."""
        raw, bias = change(self.raw), None if self.bias is None else change(self.bias)
        coords = raw if self.coords is self.raw else change(self.coords)
        return Prepared(
            raw, coords, bias, self.max_bias, tuple(p.changed(change) for p in self.parts)
        )

    def cut(self, where: slice | Array) -> "Prepared":
        """Return some of the rows."""
        return self.changed(lambda part: part[where])

    def to_device(self, block: Block) -> "Prepared":
        """Return the rows on the device of `block`."""
        return self.changed(lambda part: to_device(part, like=block)) if is_tensor(block) else self

    @property
    def size(self) -> int:
        """The number of rows."""
        return int(self.raw.shape[0])


def cancels(a: Prepared, b: Prepared) -> bool:
    """Tell whether the tile has to come from differences.

    Digits go only where two close rows are both far from the centre, or a bias overflows.
    """
    return min(a.max_bias, b.max_bias) > MOST_BIAS or not a.max_bias + b.max_bias < 1e300


class KernelEvaluator:
    """A kernel about its centre. Its values lack terms that centring would remove.

    With `whole`, a stationary kernel has its constant 1 put back, which only a `Gram` takes.
    """

    def __init__(self, kernel: Any, centre: Array, whole: bool = False) -> None:
        self.kernel = kernel
        self.centre, self.constants = centre, kernel._constants(centre)
        self.traits, self.reduction = kernel._traits, kernel._reduction
        self.expansion = self.reduction and self.reduction.expansion
        self.profile = kernel._whole_profile if whole else kernel._profile
        self.offset = 0.0 if whole else kernel._offset(centre)
        self.parts = (
            [KernelEvaluator(*part) for part in kernel._split(centre)] if kernel._parts else []
        )
        self.diagonal_cost = 1 if self.reduction or self.parts else _DIAGONAL_BLOCK
        self.counts: bool = any(part.counts for part in self.parts) or self.reduction == COUNTS
        """Whether rows of bytes are best left as they are."""

    def combine(self, values: list[Block]) -> Block:
        """Return a composite kernel's values from those of its parts."""
        return self.kernel._combine(values, [part.offset for part in self.parts])

    def prepare(self, block: Block) -> Prepared:
        """Prepare rows for `tile`."""
        block = block if self.counts else floats(block)
        if self.parts:
            selected = self.kernel._selected(block)
            parts = tuple(part.prepare(selected) for part in self.parts)
            return Prepared(block, block, None, max(part.max_bias for part in parts), parts)
        if not self.expansion:
            return Prepared(block, *self.kernel._prepare(block, self.centre))
        coords = shifted(block, self.centre)
        bias = self.constants[0] * squared_norms(coords)
        return Prepared(block, coords, bias, float(abs(bias).max()))

    @property
    def suits_single(self) -> bool:
        """Whether it is stationary, and so wide that float32 holds the squares of its distances."""
        if not self.traits.stationary:
            return False
        rate = abs(self.constants[0]) ** (1 / (self.reduction.power or 1))
        return bool(1 / _WIDEST_IN_SINGLE < rate < _WIDEST_IN_SINGLE)

    def exposure(self, rows: Prepared) -> float:
        """Return about the square of what a stationary kernel's values gain from rounded rows.

        That is in units of the rounding, for rows that are rounded about their centre.
        """
        if self.expansion or not self.traits.stationary:
            return rows.max_bias
        rate, power = abs(self.constants[0]), self.reduction.power
        if not power:  # a sum of (a − b)² / (a + b)
            return 2 * rate * float(rows.raw.max())
        return rate ** (2 / power) * float(squared_norms(shifted(rows.raw, self.centre)).max())

    def tile(self, a: Prepared, b: Prepared) -> Block:
        """Return the dense block of values, with a row for each of `a`."""
        if self.parts:
            return self.combine([*map(KernelEvaluator.tile, self.parts, a.parts, b.parts)])
        if self.reduction is None:
            return self.kernel._block(a.raw, b.raw, self.centre)
        if cancels(a, b):
            reduction, sums = self.reduction, self.reduction.sums(a.raw, b.raw)
        else:
            reduction = self.expansion or self.reduction
            sums = reduction.sums(a.coords, b.coords)
        rest = None if a.bias is None else a.bias[:, None], b.bias, self.constants
        return self.profile(_maths, reduction.finish(sums, *rest), *rest)

    def diagonal(self, a: Prepared) -> Block:
        """Return each row's value with itself."""
        if self.parts:
            return self.combine([*map(KernelEvaluator.diagonal, self.parts, a.parts)])
        if self.reduction is None and not self.traits.precomputed:
            parts = [a.cut(span) for span in spans(a.size, _DIAGONAL_BLOCK)]
            return namespace(a.raw).concatenate([self.tile(p, p).diagonal() for p in parts])
        if not (self.reduction and self.reduction.is_product):
            return to_device(np.zeros(a.size), like=a.raw)
        return self.profile(_maths, squared_norms(a.coords), a.bias, a.bias, self.constants)
