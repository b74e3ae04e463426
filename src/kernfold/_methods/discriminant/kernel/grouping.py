"""Which rows are left out together, and how much each counts as a test."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ...._arrays import Array
from ....errors import _warn

MOST_OMITTED = 0.7
"""A fit that omits more than this share of the rows tells too little of the whole fit."""

_ENOUGH_TESTS = 10
_ENOUGH_TESTED_SHARE = 0.05
"""A class is tested enough by so many of its rows, or by this share of them."""

_SHARE_TO_WARN_OF = 0.05
"""Classes with fewer of the rows may lack tests by chance, and hardly move the accuracy."""

_HEAVIEST_TESTS = 20
"""Up to so many of the heaviest tests count alike, so that no few rows decide the search."""

UNTESTED = "Under these groups or splits, too few rows of"
"""The start of the warning that the user's grouping could not be followed."""


class Split(NamedTuple):
    """The ascending positions of the rows that one fit omits, and of those that test it."""

    omitted: Array
    tested: Array

    @classmethod
    def of_folds(cls, n: int, train: Array, test: Array) -> "Split":
        """Return the split of `n` rows that a splitter gave. No tested row is fitted."""
        is_omitted = np.ones(n, bool)
        is_omitted[train] = False
        is_omitted[test] = True
        return cls(np.flatnonzero(is_omitted), np.unique(test))

    def is_tested(self) -> Array:
        """Tell which of the omitted rows are tested."""
        found = np.zeros(len(self.omitted), bool)
        found[self.omitted.searchsorted(self.tested)] = True
        return found

    def among(self, positions: Array) -> "Split":
        """Return the split of the rows at some ascending positions."""
        return Split(*(np.flatnonzero(np.isin(positions, rows)) for rows in self))

    def with_copies(self, units: Array) -> "Split":
        """Return the split that also omits each row with the same unit as a tested one."""
        copies = np.flatnonzero(np.isin(units, units[self.tested]))
        return Split(np.union1d(self.omitted, copies), self.tested)


@dataclass(frozen=True)
class Grouping:
    """The arguments `cv` and `groups`.

    Attributes
    ----------
    folds : int
        Unless there are `splits`, a large table holds out one part in so many, and a small one
        deals any groups into so many folds.
    groups : ndarray of shape (n,), or None
        The number of each row's group.
    splits : iterable of Split, or None
        It can be read only once.
    """

    folds: int = 5
    groups: Array | None = None
    splits: Iterable[Split] | None = None

    @property
    def is_given(self) -> bool:
        """Whether the user has said which rows belong together."""
        return self.groups is not None or self.splits is not None

    def among(self, positions: Array) -> "Grouping":
        """Return the grouping of the rows at some ascending positions."""
        groups = None if self.groups is None else self.groups[positions]
        splits = None if self.splits is None else (s.among(positions) for s in self.splits)
        return replace(self, groups=groups, splits=splits)


def lack_tests(tested_labels: Array, sizes: Array) -> Array:
    """Tell which classes are tested too little. A calibration would learn that they never occur."""
    tests = np.bincount(tested_labels, minlength=len(sizes))
    return tests < np.minimum(_ENOUGH_TESTS, _ENOUGH_TESTED_SHARE * sizes)


def warn_of_untested(is_untested: Array, sizes: Array) -> None:
    """Say that the rows of some classes were left out singly, against the user's grouping."""
    if sizes[is_untested].sum() >= _SHARE_TO_WARN_OF * sizes.sum():
        _warn(
            f"{UNTESTED} {is_untested.sum()} of the {len(sizes)} classes can be left out while "
            "most of the table and others of their class stay in the fit. Their rows were left out "
            "singly instead, which can make the model too sure of them. Give "
            "several groups of like size for each class, or splits that test every class."
        )


def tempered(weights: Array) -> Array:
    """Return the weights of some tests, with the heaviest lowered to the next."""
    count = min(_HEAVIEST_TESTS, len(weights) // 10) + 1
    return weights.clip(None, np.partition(weights, -count)[-count])


def discounted(weights: Array, groups: Array) -> Array:
    """Scale the weights of tests that come in groups, and so tell less than their sum says.

    They are worth something between the groups and the rows. This takes the geometric mean.
    """
    return weights * min(np.sqrt(len(np.unique(groups)) / weights.sum()), 1)


def balanced(labels: Array, weights: Array, totals: Array) -> Array:
    """Scale the weights of each class, so that they sum to its entry of `totals`."""
    return weights * totals[labels] / np.bincount(labels, weights)[labels]
