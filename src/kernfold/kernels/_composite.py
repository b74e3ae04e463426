"""Sums, products and multiples of kernels, and kernels of some of the columns.

Each part has the values that it would have alone. The terms f(x) + f(y) that a part leaves out are
harmless in a sum, but not in a product. So the factors of a product take a centre about which they
lack only a constant, and the product puts that back.
"""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _checks
from .._arrays import Array, Block
from ..errors import InvalidParameterError
from ._base import Kernel, Traits

_LONG_CHAIN = 8
"""Past this depth a sum or a product grows as a tree, and so stays shallow however long it is."""

_MOST_DEPTH = 100
"""Each level takes a few of the 1,000 calls that Python lets nest."""

_MOST_PARTS = 10_000
"""Enough for a term for each column of a wide table. Squaring a kernel over and over passes it."""


class Composite(Kernel):
    """A function of the values of the kernels among its fields.

    Its centre holds each part's centre in turn, with its length before it.
    """

    _reduction = None

    def __post_init__(self) -> None:
        for part in self._parts:
            if not isinstance(part, Kernel) or part._traits.precomputed:
                wanted = "a kernel object that is not precomputed (put a callable in Function)"
                raise _checks.refuse("kernel", part, wanted)

    @property
    def _named_parts(self) -> dict[str, Kernel]:
        return {name: part for name, part in vars(self).items() if name in ("kernel", "k1", "k2")}

    @property
    def _parts(self) -> tuple[Kernel, ...]:
        return tuple(self._named_parts.values())

    @property
    def _traits(self) -> Traits:
        each = [part._traits for part in self._parts]
        return Traits(
            definite=all(traits.definite for traits in each),
            distances=any(traits.distances for traits in each),
            declared=any(traits.declared for traits in each),
            no_gradient=max(traits.no_gradient for traits in each),
        )

    @property
    def gamma(self) -> float:
        """The gamma of its one part that has a gamma."""
        gammas = [part.gamma for part in self._leaves() if hasattr(part, "gamma")]
        if len(gammas) != 1:
            raise AttributeError(f"This kernel has {len(gammas)} parts with a gamma.")
        return float(gammas[0])

    def _leaves(self) -> Iterator[Any]:
        for part in self._parts:
            yield from part._leaves()

    def _with_parts(self, change: Callable[[Any], Kernel]) -> Any:
        parts = {name: change(part) for name, part in self._named_parts.items()}
        return dataclasses.replace(self, **parts)  # type: ignore[type-var]

    def _replaced(self, name: str, value: Any) -> Kernel:
        if name != "gamma" or not hasattr(self, "gamma"):
            return super()._replaced(name, value)
        return self._with_parts(lambda k: k._replaced(name, value) if hasattr(k, name) else k)

    def _bound(self, names: Sequence[Any], adapt: Callable[[Any], Any]) -> Kernel:
        return self._with_parts(lambda part: part._bound(names, adapt))

    def _selected(self, block: Block) -> Block:
        """Return the columns that the parts see."""
        return block

    def _joined(self, centres: list[Array]) -> Array:
        return np.concatenate([np.r_[len(centre), centre] for centre in centres])

    def _split(self, centre: Array) -> Iterator[tuple[Kernel, Array]]:
        """Yield each part with its own centre."""
        rest = centre
        for part in self._parts:
            length = int(rest[0])
            yield part, rest[1 : 1 + length]
            rest = rest[1 + length :]

    def _elementary_parts(
        self, centre: Array, columns: Array | None = None
    ) -> Iterator[tuple[Kernel, Array, Array | None]]:
        for part, own in self._split(centre):
            yield from part._elementary_parts(own, columns)

    def _centre(self, sample: Block) -> Array:
        return self._joined([part._centre(self._selected(sample)) for part in self._parts])

    def _plain_centre(self, sample: Block) -> Array:
        return self._joined([part._plain_centre(self._selected(sample)) for part in self._parts])

    def _centre_length(self, d: int) -> int:
        width = self._selected(np.empty((0, d))).shape[1]
        return sum(1 + part._centre_length(width) for part in self._parts)

    def _offsets(self, centre: Array) -> list[float]:
        """Return the constant that each part leaves out."""
        return [part._offset(own) for part, own in self._split(centre)]

    def _offset(self, centre: Array) -> float:
        return sum(self._offsets(centre))

    def _own_constants(self, centre: Array) -> Sequence[float]:
        """Return the constants that `_combine` takes."""
        return ()

    def _constants(self, centre: Array) -> tuple[float, ...]:
        """Return the constants of all the sums and products, in the order of `_from_parts`."""
        constants: list[float] = []
        for part, own in self._split(centre):
            if part._parts:
                constants += part._constants(own)
        return (*constants, *self._own_constants(centre))

    def _from_parts(self, values: Iterator[Any], constants: Iterator[Any]) -> Any:
        operands = [part._from_parts(values, constants) for part in self._parts]
        return self._combine(operands, constants)

    def _supplied(self, sample: Block, positions: Array) -> None:
        for part in self._parts:  # each checks what it is given
            part._supplied(self._selected(sample), positions)

    def _combine(self, values: Sequence[Any], constants: Iterator[Any]) -> Any:
        """Return its value from those of its parts, taking its `_own_constants` in turn."""
        return values[0]


def _depth(kernel: Kernel) -> int:
    return 1 + max(map(_depth, kernel._parts), default=0)


def within_limits(kernel: Kernel) -> Kernel:
    """Return a kernel that an operator has just made, unless it is too deep or too large."""
    if _depth(kernel) > _MOST_DEPTH or sum(1 for _ in kernel._leaves()) > _MOST_PARTS:
        raise InvalidParameterError(
            f"A kernel may have {_MOST_PARTS:,} parts, nested {_MOST_DEPTH} deep, and this one has "
            "more. Build it with sum or math.prod, which keep it shallow, or write it as one "
            "kernels.Function.",
            "kernel",
        )
    return kernel


def joined(kind: Any, left: Kernel, right: Any) -> Kernel:
    """Return the sum or the product of two kernels, as the class `kind` says."""
    if isinstance(left, kind) and max(_LONG_CHAIN, _depth(left.k2)) < _depth(left.k1):
        return kind(left.k1, joined(kind, left.k2, right))
    return kind(left, right)


def _factor(kernel: Kernel) -> str:
    return f"({kernel!r})" if isinstance(kernel, _Sum) else repr(kernel)


@dataclass(frozen=True, repr=False)
class _Sum(Composite):
    k1: Kernel
    k2: Kernel

    def __repr__(self) -> str:
        return f"{self.k1!r} + {self.k2!r}"

    def _combine(self, values: Sequence[Any], constants: Iterator[Any]) -> Any:
        return values[0] + values[1]


@dataclass(frozen=True, repr=False)
class _Product(Composite):
    k1: Kernel
    k2: Kernel
    _centre = Composite._plain_centre

    def __repr__(self) -> str:
        return f"{_factor(self.k1)} * {_factor(self.k2)}"

    @property
    def _traits(self) -> Traits:
        traits = super()._traits  # a distance is definite only once it is centred
        return traits._replace(definite=traits.definite and not traits.distances, distances=False)

    def _offset(self, centre: Array) -> float:
        first, second = self._offsets(centre)
        return first * second

    def _own_constants(self, centre: Array) -> Sequence[float]:
        return self._offsets(centre)

    def _combine(self, values: Sequence[Any], constants: Iterator[Any]) -> Any:
        """Return (k₁ + o₁) (k₂ + o₂) − o₁ o₂, where each factor lacks its constant o."""
        first_offset = next(constants)
        second_offset = next(constants)
        return values[0] * (values[1] + second_offset) + values[1] * first_offset


@dataclass(frozen=True, repr=False)
class _Multiple(Composite):
    kernel: Kernel
    factor: float

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check(factor=_checks.positive)

    def __repr__(self) -> str:
        return f"{self.factor!r} * {_factor(self.kernel)}"

    def _offset(self, centre: Array) -> float:
        return self.factor * super()._offset(centre)

    def _own_constants(self, centre: Array) -> Sequence[float]:
        return (self.factor,)

    def _combine(self, values: Sequence[Any], constants: Iterator[Any]) -> Any:
        return values[0] * next(constants)


def _checked_columns(given: Any) -> tuple[Any, ...]:
    """Return some positions or names, or a mask, as a tuple of plain values."""
    listed = given
    if isinstance(given, slice) and given.stop is not None:
        counts_from_the_start = min(given.start or 0, given.stop) >= 0
        listed = range(given.stop)[given] if counts_from_the_start else given
    is_several = np.iterable(listed) and not isinstance(listed, str)
    columns = list(listed) if is_several else [listed]

    if all(isinstance(column, bool | np.bool_) for column in columns):
        if any(columns):
            return tuple(map(bool, columns))
    elif all(isinstance(column, str) or _checks.is_integer(column) for column in columns):
        return tuple(str(column) if isinstance(column, str) else int(column) for column in columns)
    raise _checks.refuse("columns", given, "some positions, names or a mask")


def _position(column: int | str, names: Sequence[Any], by_name: dict[str, int]) -> int:
    """Return the position of one column among those of a table, counted from its start."""
    if not isinstance(column, str):
        if -len(names) <= column < len(names):
            return column % len(names)
        lack = f"only {len(names)} columns"
    elif column in by_name:
        return by_name[column]
    else:
        lack = "no column of that name" if by_name else "no names: give a frame, or positions"
    raise InvalidParameterError(
        f"The kernel is to work on column {column!r}, but X has {lack}.", "kernel"
    )


@dataclass(frozen=True, repr=False)
class _Columns(Composite):
    kernel: Kernel
    columns: tuple[Any, ...]

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "columns", _checked_columns(self.columns))

    def __repr__(self) -> str:
        inner = f"({self.kernel!r})" if self.kernel._parts else repr(self.kernel)
        first = self.columns[0]
        if isinstance(first, int) and len(self.columns) > 3:
            consecutive = range(first, first + len(self.columns))
            if self.columns == tuple(consecutive):
                return f"{inner}.on({consecutive!r})"
        return f"{inner}.on({list(self.columns)!r})"

    def _bound(self, names: Sequence[Any], adapt: Callable[[Any], Any]) -> Kernel:
        if not isinstance(self.columns[0], bool):
            by_name = {name: at for at, name in enumerate(names) if isinstance(name, str)}
            positions = [_position(column, names, by_name) for column in self.columns]
        elif len(self.columns) == len(names):
            positions = np.flatnonzero(self.columns).tolist()
        else:
            wanted = f"a mask with an entry for each of the {len(names)} columns of X"
            raise _checks.refuse("columns", self.columns, wanted)
        inner = self.kernel._bound([names[at] for at in positions], adapt)
        return _Columns(inner, tuple(positions))

    def _selected(self, block: Block) -> Block:
        return block[:, list(self.columns)]

    def _elementary_parts(
        self, centre: Array, columns: Array | None = None
    ) -> Iterator[tuple[Kernel, Array, Array | None]]:
        own = np.array(self.columns)
        return super()._elementary_parts(centre, own if columns is None else columns[own])
