"""Which rows are left out together, by the user's word."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ...._arrays import Array
from ....errors import InvalidInputError, InvalidParameterError


class Split(NamedTuple):
    """The positions of the rows that one fit omits, and of those among them that test it."""

    omitted: Array
    tested: Array

    @classmethod
    def of_folds(cls, n: int, train: Array, test: Array) -> "Split":
        """Return the split of `n` rows that a splitter gave. No tested row is fitted."""
        is_omitted = np.ones(n, bool)
        is_omitted[train] = False
        is_omitted[test] = True
        return cls(np.flatnonzero(is_omitted), np.unique(test))

    def among(self, positions: Array) -> "Split":
        """Return the split of the rows at some ascending positions."""
        return Split(*(np.flatnonzero(np.isin(positions, rows)) for rows in self))


@dataclass(frozen=True)
class Grouping:
    """The arguments `cv` and `groups`.

    Attributes
    ----------
    folds : int
        A large table holds out one part in so many, unless there are `splits`.
    groups : ndarray of shape (n,), or None
        The number of each row's group.
    splits : iterable of Split, or None
        It can be read only once.
    """

    folds: int = 5
    groups: Array | None = None
    splits: Iterable[Split] | None = None

    def among(self, positions: Array) -> "Grouping":
        """Return the grouping of the rows at some ascending positions."""
        groups = None if self.groups is None else self.groups[positions]
        splits = None if self.splits is None else (s.among(positions) for s in self.splits)
        return replace(self, groups=groups, splits=splits)

    @property
    def is_given(self) -> bool:
        """Whether the user has said which rows belong together."""
        return self.groups is not None or self.splits is not None

    def refusal(self) -> Exception:
        """Return the error for a table in which no row can be tested."""
        cause = "No row can be left out while another row of its class stays in the fit"
        if self.splits is not None:
            return InvalidParameterError(f"{cause}, under the splits of cv. Give others.", "cv")
        return InvalidInputError(
            f"{cause}, since each class lies in one group. Give rows of several groups for each "
            "class, or leave out the groups."
        )


def independent_rows(weights: Array) -> float:
    """Return Kish's effective size of a sample with these weights."""
    return float(weights.sum() ** 2 / (weights @ weights))
