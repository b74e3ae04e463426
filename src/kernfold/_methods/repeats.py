"""Whether equal rows are equal by chance, because the features are coarse.

The chance that a new row equals a given one is estimated as a product over the features. Each
factor is the share of the rows that have its value in that feature. Where there are enough rows,
the share is taken among those that also have its value in the feature before, as in a Markov chain.
The sum over the distinct rows is the chance that a new row repeats any of them.

Neither figure changes if the whole table is entered twice. That is found in another way: such a
table has no rows that occur only once.
"""

from collections.abc import Iterator

import numpy as np

from .._arrays import Array

_LIKELY = 0.5
"""Repeats are put down to chance if it accounts for this share of them: more likely than not."""

_MOST_LEVELS = 10
"""So few values may be settings, such as doses, and their spacing says nothing of precision.
They are taken for settings if distinct rows share them, or if no other column varies."""

_MANY_SINGLES = 10
"""A lack of rows that occur once is evidence only where chance would leave at least so many."""

_NEXT_TO_NONE = 0.1
"""Where chance would leave `_MANY_SINGLES`, it leaves at most this share of them in about one table
of 2,000."""

_RESTATED = 2
"""For each feature in the product, so many may be skipped because the features before them
determine them, as with a total or the country of a town. If there are more, the first few features
already tell all rows apart, as they do in measured data, and the others are counted."""

_ROWS_A_PAIR = 3
"""With fewer distinct rows for each pair of their values, any two features would seem related."""


def _features(rows: Array) -> Iterator[tuple[Array, float]]:
    """Yield each feature's values, numbered from 0, and the share of its scale that they fill.

    Adjacent indicators that exclude each other are one feature, a category. Whole numbers with no
    gaps fill their scale, and m measurements of many digits fill about 1/m of it.
    """
    category = np.zeros(len(rows), np.intp)
    varying = rows.T[(rows != rows[0]).any(axis=0)]
    for column in varying:
        values, codes = np.unique(column, return_inverse=True)
        is_shared = len(values) < len(rows)
        are_levels = len(values) <= _MOST_LEVELS and (is_shared or len(varying) == 1)
        if len(values) == 2:
            is_set = codes == 1
            if category[is_set].any():  # it overlaps the indicators so far, and starts anew
                yield category, 1.0
                category = np.zeros_like(category)
            category[is_set] = category.max() + 1
        elif are_levels:
            yield codes, 1.0
        else:
            gaps = np.diff(values)
            yield codes, float(gaps.min() / np.median(gaps))
    if category.any():
        yield category, 1.0


def _paired(first: Array, second: Array) -> Array:
    """Return a number for each row's pair of values, from 0 and without gaps."""
    return np.unique(first * (second.max() + 1) + second, return_inverse=True)[1]


def _frequencies(codes: Array, before: Array, shares: Array) -> Array:
    """Return the share of the rows with each row's value, among those alike in `before`."""
    possible_pairs = (codes.max() + 1) * (before.max() + 1)
    if possible_pairs * _ROWS_A_PAIR > len(codes):
        return np.bincount(codes, shares)[codes]
    pairs = _paired(before, codes)
    return np.bincount(pairs, shares)[pairs] / np.bincount(before, shares)[before]


def _chances(rows: Array, shares: Array, negligible: float) -> Array:
    """Return the chance that a new row equals each distinct row, which has this share of all.

    No more features are read once every chance is `negligible`.
    """
    chances = np.ones(len(rows))
    cells = np.zeros(len(rows), np.intp)  # The rows that the features so far cannot tell apart.
    before = np.zeros(len(rows), np.intp)
    may_skip = 0
    for codes, fullness in _features(rows):
        finer = _paired(cells, codes)
        is_determined = finer.max() == cells.max()
        if is_determined and may_skip:
            may_skip -= 1
            continue
        may_skip += _RESTATED
        cells = finer
        # A value that no other row has could as well have been one of the unused ones beside it.
        is_shared = np.bincount(codes)[codes] > 1
        chances *= _frequencies(codes, before, shares) * np.where(is_shared, 1, fullness)
        before = codes
        if chances.max() < negligible:
            break
    return chances


def _lacks_singles(chances: Array, sizes: Array, weights: Array) -> bool:
    """Tell whether chance would leave many rows that occur once, and there are next to none.

    Good and Turing expect as large a share of them as the chance of a row not yet seen. That is too
    many where some combinations cannot occur, so Poisson's count for the rows seen limits it.
    """
    draws = sizes @ weights / np.gcd.reduce(sizes)  # A table entered k times was drawn only once.
    by_unseen = draws * (1 - chances @ weights)
    by_seen = (draws * chances * np.exp(-draws * chances)) @ weights
    expected = min(by_unseen, by_seen)
    found = weights[sizes == 1].sum()
    return bool(expected >= _MANY_SINGLES and found <= _NEXT_TO_NONE * expected)


def by_chance(rows: Array, sizes: Array, weights: Array) -> Array:
    """Tell which of a table's distinct rows recur by chance, and not as copies.

    Parameters
    ----------
    rows : ndarray of shape (m, d)
        The distinct rows, or a sample of them.
    sizes : ndarray of shape (m,)
        How often each occurs.
    weights : ndarray of shape (m,)
        How many distinct rows each stands for.

    Returns
    -------
    ndarray of shape (m,)
        True for all if a new row would more likely than not repeat one. Otherwise it is true for
        a row that chance would make at least half as common as it is, and for a blank row that
        is the commonest. Only the last holds if rows that occur once are lacking.
    """
    total = sizes @ weights
    with np.errstate(under="ignore", over="ignore"):
        chances = _chances(rows, sizes * weights / total, _LIKELY / total)
        if _lacks_singles(chances, sizes, weights):
            chances = np.zeros(len(rows))
        if chances @ weights >= _LIKELY:
            return np.ones(len(rows), bool)
        is_common = chances * total >= _LIKELY * sizes
    # A blank row, such as a sample in which nothing was detected, has all features at 0 or at their
    # least value at once. A measured row may happen to as well, but is then not the commonest.
    is_blank = ~rows.any(axis=1) | (rows == rows.min(axis=0)).all(axis=1)
    second_largest = np.partition(sizes, -2)[-2]
    is_commonest = sizes > second_largest
    return is_common | (is_blank & is_commonest)
