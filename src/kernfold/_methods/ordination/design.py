"""The terms of a linear model, and the directions that each of them adds.

Rows that agree in every variable form a *cell*. A direction is constant within a cell, so it is
stored with one entry for each, and a permutation only deals the cells to other rows.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy import linalg

from ..._arrays import Array
from ..._messages import Message
from ...errors import InvalidInputError, MemoryLimitError

_ALIASED = 1e-7
"""A column adds nothing if the earlier ones leave less of its length. R's `qr` has this limit."""

_COPIES = 6
"""The factorisation holds about so many copies of the model's columns."""


class Variable(NamedTuple):
    """A factor, whose `values` are places in its `levels`, or a covariate, which has no levels."""

    values: Array
    levels: Array | None = None


def combinations(columns: Iterable[Array], n: int) -> Array:
    """Return each row's number among the distinct rows of some columns."""
    numbers = np.zeros(n, np.int64)
    for column in columns:
        distinct, places = np.unique(column, return_inverse=True)
        numbers = np.unique(numbers * len(distinct) + places, return_inverse=True)[1]
    return numbers


class Design:
    """Some variables, and the terms that are made of them.

    Attributes
    ----------
    variables : dict
        Those that the terms use, by name.
    terms : dict
        By its own name, the names of each term's variables. An interaction has several.
    cells : ndarray of shape (n,)
        The cell of each row, in the narrowest type of integer.
    sizes : ndarray
        The rows of each cell.
    """

    def __init__(self, variables: dict[str, Variable], terms: dict[str, list[str]]) -> None:
        self.variables = variables
        self.terms = terms
        columns = [variable.values for variable in variables.values()]
        cells = combinations(columns, len(columns[0]))
        _, self._first_rows, self.sizes = np.unique(cells, return_index=True, return_counts=True)
        self.cells = cells.astype(np.min_scalar_type(-len(self.sizes)))

    @property
    def is_one_factor(self) -> bool:
        """Whether the only term tells every cell from every other."""
        are_factors = all(variable.levels is not None for variable in self.variables.values())
        return are_factors and len(self.terms) == 1

    @property
    def outermost_terms(self) -> list[str]:
        """The terms that are no part of an interaction."""
        parts = {term: set(names) for term, names in self.terms.items()}
        return [term for term in parts if not any(parts[term] < other for other in parts.values())]

    def _levels_and_slopes(self, term: str) -> tuple[Array, Array]:
        """Return each cell's level of a term's factors together, and its covariates' product."""
        factors = []
        slopes = np.ones(len(self.sizes))
        for name in self.terms[term]:
            variable = self.variables[name]
            values = variable.values[self._first_rows]
            if variable.levels is None:
                # A power of 2 keeps the squares in range, and rounds nothing.
                slopes *= np.ldexp(values, -np.frexp(abs(values).max())[1])
            else:
                factors.append(values)
        return combinations(factors, len(slopes)), slopes

    def _columns(self, term: str) -> Array:
        """Return a term's centred columns of unit length, with each cell weighted by its rows."""
        levels, slopes = self._levels_and_slopes(term)
        columns = np.zeros((len(levels), levels.max() + 1))
        columns[np.arange(len(levels)), levels] = slopes
        columns = columns[:, np.ptp(columns, axis=0) > 0]
        columns -= self.sizes @ columns / len(self.cells)
        columns *= np.sqrt(self.sizes)[:, None]
        return columns / np.linalg.norm(columns, axis=0)

    def directions(self, order: Iterable[str], memory_limit: int) -> list[Array]:
        """Return what each term adds to the constant and to the terms before it.

        Each has shape (cells, degrees of freedom). Indexed by `cells`, their columns are
        orthonormal and sum to 0.
        """
        self._check_room(memory_limit)
        roots = np.sqrt(self.sizes)[:, None]
        basis = roots / np.sqrt(len(self.cells))
        found = []
        for term in order:
            added = _beyond(basis, self._columns(term))
            basis = np.hstack([basis, added])
            found.append(added / roots)
        return found

    def _check_room(self, memory_limit: int) -> None:
        width = sum(int(self._levels_and_slopes(term)[0].max()) + 1 for term in self.terms)
        needed = 8 * _COPIES * len(self.sizes) * width
        if needed > memory_limit:
            message = Message(
                "The terms have {width:,} levels in all, which take {needed:,} bytes, and "
                "{memory_limit} is {limit:,}.",
                "Raise it, or leave out a factor that has a level for nearly every row.",
                width=width,
                needed=needed,
                limit=memory_limit,
            )
            raise MemoryLimitError(message)


def _beyond(basis: Array, columns: Array) -> Array:
    """Return an orthonormal basis of what some unit columns have outside an orthonormal `basis`."""
    if not columns.shape[1]:
        return columns
    rest = columns - basis @ (basis.T @ columns)
    added, triangle, _ = linalg.qr(rest, mode="economic", pivoting=True)
    added = added[:, abs(triangle.diagonal()) > _ALIASED]
    # What was left of a column may be short, and the rounding in it has grown with its length.
    return added - basis @ (basis.T @ added)


def joined(directions: list[Array]) -> Array:
    """Return the directions of the whole model, and refuse one that has none."""
    basis = np.hstack(directions)
    if not basis.shape[1]:
        raise InvalidInputError("No term of the design varies between the rows. Name another.")
    return basis
