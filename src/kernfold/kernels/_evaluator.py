"""A kernel that is ready to be evaluated, and its values on NumPy, sparse or PyTorch blocks."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._arrays import (
    Array,
    Block,
    floats,
    greater,
    is_tensor,
    namespace,
    number,
    shifted,
    spans,
    squared_norms,
    to_device,
    zeros,
)
from . import _maths
from ._formula import Expression, Formula, formula_of, trace
from ._reductions import COUNTS, Reduction

LARGEST_ROW_TERM = 1000.0
"""In ‖x‖² + ‖y‖² − 2 x·y, row terms beyond this cost two close rows over three digits."""

_WIDEST_IN_SINGLE = 1e9
"""Length scales up to this, and down to its reciprocal, have squares that float32 holds safely."""

_DIAGONAL_BLOCK = 8
"""Where a kernel gives only whole blocks, its diagonal is taken from blocks of so many rows."""


class Prepared(NamedTuple):
    """Some rows, with what the kernel needs of each worked out once."""

    raw: Block
    coords: Block
    """The numbers that the kernel's sum runs over, such as the rows less their centre."""
    row_terms: Block | None = None
    """One number for each row that the kernel's profile takes, such as its squared norm."""
    largest_row_term: Any = 0.0
    """The largest magnitude among those, if they belong to an expanded squared distance. That of
    rows on a device stays there until they are `settled`."""
    parts: tuple["Prepared", ...] = ()
    """The same for each elementary part of a composite kernel."""

    def changed(self, change: Callable[[Block], Block]) -> "Prepared":
        """Apply a function to each array. `largest_row_term` stays, as an upper bound."""
        raw = change(self.raw)
        coords = raw if self.coords is self.raw else change(self.coords)
        row_terms = None if self.row_terms is None else change(self.row_terms)
        parts = tuple(part.changed(change) for part in self.parts)
        return Prepared(raw, coords, row_terms, self.largest_row_term, parts)

    def settled(self) -> "Prepared":
        """Wait for `largest_row_term` now, so that no later tile has to."""
        parts = tuple(part.settled() for part in self.parts)
        return self._replace(largest_row_term=float(self.largest_row_term), parts=parts)

    def cut(self, where: slice | Array) -> "Prepared":
        """Return some of the rows."""
        return self.changed(lambda array: array[where])

    def to_device(self, like: Block) -> "Prepared":
        """Return the rows on the device that holds `like`."""
        return self.changed(lambda array: to_device(array, like)) if is_tensor(like) else self

    @property
    def size(self) -> int:
        """The number of rows."""
        return int(self.raw.shape[0])


def cancels(a: Prepared, b: Prepared) -> bool:
    """Tell whether squared distances must come from differences, and not from their expansion.

    The expansion loses digits only where two close rows are both far from the centre, or where a
    row term overflows. If only one side is on a device, the other decides, so that the host need
    not wait. Beside a near row, a row term that overflows gives the right limit there.
    """
    if is_tensor(a.largest_row_term) != is_tensor(b.largest_row_term):
        known = b if is_tensor(a.largest_row_term) else a
        return not known.largest_row_term <= LARGEST_ROW_TERM
    terms = (float(a.largest_row_term), float(b.largest_row_term))
    both_far = min(terms) > LARGEST_ROW_TERM
    overflows = not sum(terms) < 1e300
    return both_far or overflows


class _OnDemand:
    """A sequence whose entries are computed when they are read."""

    def __init__(self, entry: Callable[[int], Any]) -> None:
        self._entry = entry

    def __getitem__(self, index: int) -> Any:
        return self._entry(index)


class KernelEvaluator:
    """A kernel about its centre. Its values lack terms f(x) + f(y) that centring would remove.

    Parameters
    ----------
    kernel : Kernel
    centre : ndarray
        What the kernel's `_centre` gave for a sample of the rows.
    with_constant : bool, default=False
        Give a stationary kernel's true values k, and not k − 1.
    columns : ndarray, optional
        For a part of a composite kernel, the columns that it sees, unless it sees all.

    Attributes
    ----------
    offset : float
        The constant that the values lack.
    constants : tuple of float
        Those of the formula, or of the `combination`.
    reduction, expansion : Reduction or None
        The sum over the features, and a quicker form of it that can cancel. A kernel that is
        composite, or gives only whole blocks, has neither.
    parts : list of KernelEvaluator
        The elementary kernels that a composite one is made of.
    takes_bytes : bool
        Whether rows of small integers are best left as they are, and not made float64.
    """

    def __init__(
        self, kernel: Any, centre: Array, with_constant: bool = False, columns: Array | None = None
    ) -> None:
        self.kernel = kernel
        self.centre = centre
        self.columns = columns
        self.traits = kernel._traits
        self.offset = 0.0 if with_constant else kernel._offset(centre)
        self.constants = kernel._constants(centre)
        self.reduction = kernel._reduction
        self.expansion = self.reduction.expansion if self.reduction else None
        self._with_constant = with_constant
        self.parts: list[KernelEvaluator] = []
        if kernel._parts:
            for part, its_centre, its_columns in kernel._elementary_parts(centre):
                self.parts.append(KernelEvaluator(part, its_centre, columns=its_columns))
        self.takes_bytes: bool = self.reduction == COUNTS or any(p.takes_bytes for p in self.parts)

    def with_constant(self, wanted: bool) -> "KernelEvaluator":
        """Return the evaluator of the same stationary kernel, with or without its constant 1."""
        if wanted == self._with_constant:
            return self
        return KernelEvaluator(self.kernel, self.centre, wanted)

    @property
    def has_constant(self) -> bool:
        """Whether this is a stationary kernel that was asked for its true values."""
        return self._with_constant

    def formula(self, reduction: Reduction) -> Formula:
        """Return an elementary kernel's formula, by its `reduction` or by its `expansion`."""
        kernel = self.kernel
        profile = kernel._profile_with_constant if self._with_constant else kernel._profile
        return formula_of(reduction, profile, len(self.constants))

    @functools.cached_property
    def combination(self) -> Expression:
        """A composite kernel as a function of the values of its `parts`, and of its `constants`."""

        def combined(xp: Any, values: Sequence[Any], constants: Sequence[Any]) -> Any:
            return self.kernel._from_parts(iter(values), iter(constants))

        return trace(combined, len(self.parts), len(self.constants))

    def combine(self, values_of_part: Callable[[int], Block]) -> Block:
        """Return a composite kernel's values, from a function that gives each part's by number."""
        return self.combination.evaluate(_maths, _OnDemand(values_of_part), self.constants)

    def selected(self, block: Block) -> Block:
        """Return the columns of a block that this part of a composite kernel sees."""
        return block if self.columns is None else block[:, to_device(self.columns, like=block)]

    def prepare(self, block: Block) -> Prepared:
        """Work out what `tile` needs of each row."""
        if not self.takes_bytes:
            block = floats(block)
        if self.parts:
            parts = tuple(part.prepare(part.selected(block)) for part in self.parts)
            largest = functools.reduce(greater, (part.largest_row_term for part in parts))
            return Prepared(block, block, None, largest, parts)
        if not self.expansion:
            coords, row_terms = self.kernel._prepare(block, self.centre)
            return Prepared(block, coords, row_terms)
        coords = shifted(block, self.centre)
        row_terms = self.constants[0] * squared_norms(coords)
        return Prepared(block, coords, row_terms, number(abs(row_terms).max()))

    def tile(self, a: Prepared, b: Prepared) -> Block:
        """Return the dense block of values, with a row for each of `a`."""
        if self.parts:
            return self.combine(lambda i: self.parts[i].tile(a.parts[i], b.parts[i]))
        if self.reduction is None:
            return self.kernel._block(a.raw, b.raw, self.centre)
        if cancels(a, b):
            reduction = self.reduction
            totals = reduction.sums(a.raw, b.raw)
        else:
            reduction = self.expansion or self.reduction
            totals = reduction.sums(a.coords, b.coords)
        left_terms = None if a.row_terms is None else a.row_terms[:, None]
        profile = self.formula(reduction).profile
        return profile.evaluate(_maths, totals, left_terms, b.row_terms, self.constants)

    @property
    def has_zero_diagonal(self) -> bool:
        """Whether `diagonal` is 0 for every row, as it is for a function of a distance."""
        return self.traits.precomputed or bool(self.reduction and not self.reduction.is_product)

    @property
    def diagonal_cost(self) -> int:
        """The kernel values that `diagonal` computes for each row."""
        return 1 if self.reduction or self.parts else _DIAGONAL_BLOCK

    def diagonal(self, a: Prepared) -> Block:
        """Return each row's value with itself. It never includes a stationary kernel's 1."""
        if self.parts:
            return self.combine(lambda i: self.parts[i].diagonal(a.parts[i]))
        if self.has_zero_diagonal:
            return zeros((a.size,), np.float64, like=a.raw)
        if self.reduction is None:
            groups = [a.cut(span) for span in spans(a.size, _DIAGONAL_BLOCK)]
            diagonals = [self.tile(group, group).diagonal() for group in groups]
            return namespace(a.raw).concatenate(diagonals)
        totals = squared_norms(a.coords)
        profile = self.formula(self.reduction).profile
        return profile.evaluate(_maths, totals, a.row_terms, a.row_terms, self.constants)

    @property
    def suits_single(self) -> bool:
        """Whether it is stationary, and so wide that float32 holds the squares of its distances."""
        if not self.traits.stationary:
            return False
        inverse_length = abs(self.constants[0]) ** (1 / (self.reduction.power or 1))
        return bool(1 / _WIDEST_IN_SINGLE < inverse_length < _WIDEST_IN_SINGLE)

    def squared_radius(self, rows: Prepared) -> Any:
        """Return the largest squared distance of a row from the centre, in length scales.

        If rows are rounded about their centre, the exponent of a stationary kernel moves by about
        the root of this, in units of that rounding.
        """
        if self.expansion or not self.traits.stationary:
            return rows.largest_row_term
        rate = abs(self.constants[0])
        power = self.reduction.power
        if not power:  # The terms are (a − b)² / (a + b), which grow as the cells do.
            return 2 * rate * number(rows.raw.max())
        return rate ** (2 / power) * number(squared_norms(shifted(rows.raw, self.centre)).max())
