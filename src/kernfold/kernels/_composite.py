"""Sums, products and multiples of kernels, and kernels of some of the columns.

Each part is evaluated as it would be alone. The terms f(x) + f(y) that a part leaves out survive a
sum, but not a product: a product's factors take a centre about which they lack only a constant.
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

Shares = list[tuple[Block, Any]]
"""For each part, what multiplies its values in a gradient, and what multiplies its diagonal."""

_LONG_SUM = 8
"""Past this depth a sum grows as a tree, so that a term for each column strains no recursion."""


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
        if len(gammas := [part.gamma for part in self._leaves() if hasattr(part, "gamma")]) != 1:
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
        for part in self._parts:
            own, centre = np.split(centre[1:], [int(centre[0])])
            yield part, own

    def _centre(self, sample: Block) -> Array:
        return self._joined([part._centre(self._selected(sample)) for part in self._parts])

    def _plain_centre(self, sample: Block) -> Array:
        return self._joined([part._plain_centre(self._selected(sample)) for part in self._parts])

    def _centre_length(self, d: int) -> int:
        width = self._selected(np.empty((0, d))).shape[1]
        return sum(1 + part._centre_length(width) for part in self._parts)

    def _offset(self, centre: Array) -> float:
        return float(
            self._combine([part._offset(own) for part, own in self._split(centre)], [0, 0])
        )

    def _supplied(self, sample: Block, positions: Array) -> None:
        for part in self._parts:  # each checks what it is given
            part._supplied(self._selected(sample), positions)

    def _combine(self, values: Sequence[Any], offsets: Sequence[float]) -> Any:
        """Return its values from those of its parts, which lack these constants."""
        return values[0]

    def _shares(
        self, amounts: Block, own: Any, values: list[Block], diagonals: list[Block]
    ) -> Shares:
        """Apply the chain rule, given the parts' true values."""
        return [(amounts, own)] * len(values)


def _depth(kernel: Kernel) -> int:
    return 1 + max(map(_depth, kernel._parts), default=0)


def _factor(kernel: Kernel) -> str:
    return f"({kernel!r})" if isinstance(kernel, _Sum) else repr(kernel)


@dataclass(frozen=True, repr=False)
class _Sum(Composite):
    k1: Kernel
    k2: Kernel

    def __repr__(self) -> str:
        return f"{self.k1!r} + {self.k2!r}"

    def __add__(self, other: Kernel) -> Kernel:
        if max(_LONG_SUM, _depth(self.k2)) < _depth(self.k1):
            return _Sum(self.k1, self.k2 + other)
        return _Sum(self, other)

    def _combine(self, values: Sequence[Any], offsets: Sequence[float]) -> Any:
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

    def _combine(self, values: Sequence[Any], offsets: Sequence[float]) -> Any:
        return values[0] * (values[1] + offsets[1]) + offsets[0] * values[1]

    def _shares(
        self, amounts: Block, own: Any, values: list[Block], diagonals: list[Block]
    ) -> Shares:
        return [(amounts * values[other], own * diagonals[other]) for other in (1, 0)]


@dataclass(frozen=True, repr=False)
class _Multiple(Composite):
    kernel: Kernel
    factor: float

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check(factor=_checks.positive)

    def __repr__(self) -> str:
        return f"{self.factor!r} * {_factor(self.kernel)}"

    def _combine(self, values: Sequence[Any], offsets: Sequence[float]) -> Any:
        return self.factor * values[0]

    def _shares(
        self, amounts: Block, own: Any, values: list[Block], diagonals: list[Block]
    ) -> Shares:
        return [(self.factor * amounts, self.factor * own)]


@dataclass(frozen=True, repr=False)
class _Columns(Composite):
    kernel: Kernel
    columns: tuple[Any, ...]

    def __post_init__(self) -> None:
        super().__post_init__()
        given: Any = self.columns
        if (
            isinstance(given, slice)
            and given.stop is not None
            and min(given.start or 0, given.stop) >= 0
        ):
            given = range(given.stop)[given]
        columns = list(given) if np.iterable(given) and not isinstance(given, str) else [given]
        if columns and all(isinstance(column, bool | np.bool_) for column in columns):
            columns = list(map(bool, columns)) * any(columns)
        elif all(isinstance(c, str) or _checks.is_integer(c) for c in columns):
            columns = [str(c) if isinstance(c, str) else int(c) for c in columns]
        else:
            columns = []
        if not columns:
            raise _checks.refuse("columns", self.columns, "some positions, names or a mask")
        object.__setattr__(self, "columns", tuple(columns))

    def __repr__(self) -> str:
        inner = f"({self.kernel!r})" if self.kernel._parts else repr(self.kernel)
        first, last = self.columns[0], self.columns[-1]
        is_run = isinstance(first, int) and isinstance(last, int) and len(self.columns) > 3
        is_run = is_run and self.columns == tuple(range(first, last + 1))
        return f"{inner}.on({range(first, last + 1) if is_run else list(self.columns)!r})"

    def _bound(self, names: Sequence[Any], adapt: Callable[[Any], Any]) -> Kernel:
        if isinstance(self.columns[0], bool):
            if len(self.columns) != len(names):
                wanted = f"a mask with an entry for each of the {len(names)} columns of X"
                raise _checks.refuse("columns", self.columns, wanted)
            return self.kernel.on(np.flatnonzero(self.columns))._bound(names, adapt)
        places = {name: at for at, name in enumerate(names) if isinstance(name, str)}
        positions = [places.get(c, len(names)) if isinstance(c, str) else c for c in self.columns]
        for column, at in zip(self.columns, positions, strict=True):
            if not -len(names) <= at < len(names):
                has = f"only {len(names)} columns"
                if isinstance(column, str):
                    has = (
                        "no column of that name"
                        if places
                        else "no names: give a frame, or positions"
                    )
                raise InvalidParameterError(
                    f"The kernel is to work on column {column!r}, but X has {has}.", "kernel"
                )
        inner = self.kernel._bound([names[at] for at in positions], adapt)
        return _Columns(inner, tuple(at % len(names) for at in positions))

    def _selected(self, block: Block) -> Block:
        return block[:, list(self.columns)]
