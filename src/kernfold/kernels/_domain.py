"""What a few rows show of a table's kind: counts, bits, packed bits or distances.

Each function takes a dense sample on the host. The library and the command line both ask here, and
each words the answer for its own users.
"""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._arrays import Array
from .._messages import Message, Wording
from ..errors import DomainWarning, InvalidInputError, _warn

ROUNDED_ZERO = 1e-4
"""How far below 0 rounding can take a distance, as a share of the largest.

In float32, 1 − cos θ is off by 1e-7, and among similar rows the largest may be only 1e-3.
"""

ROUNDED_DIAGONAL = 5e-3
"""The same for a row's distance from itself, which is often the root of a rounding error.

In float32, √(‖x‖² + ‖x‖² − 2 x·x) is about 5e-4 ‖x‖, and ‖x‖ may be ten times the largest distance.
"""

BIT_STRING = re.compile(r"[01]{16,}")
"""A fingerprint in one cell. The shortest in use have 64 bits, and no measurement has 16 digits."""

_FEWEST_ROWS = 4
"""Fewer rows have any shape by chance."""

_MOST_STRAYS = 10
_SHARE_OF_STRAYS = 0.2
"""Columns of another kind are strays if they are this few. More of them are part of the table."""

_TOTAL_ROUNDING = 0.01
"""Shares that were rounded for print miss their total by up to about this much."""

_SHARE_OF_A_TOTAL = 0.25
"""A total holds half of a table's sum, and this much beside other columns of twice its size."""

_CHANCE = 0.01
"""A constant count is a stray if any column is this unlikely to be so constant by chance."""

_TOTAL_NAME = re.compile(
    r"(.*[\W_])?(totals?|sums?|summe|gesamt)([\W_].*|(?-i:[A-Z][a-z]+))?", re.IGNORECASE
)


def stray_columns(X: Array, names: Sequence[Any], for_bits: bool) -> dict[int, str]:
    """Return the columns that do not belong among counts or bits, each with the reason."""
    if len(X) < _FEWEST_ROWS or X.shape[1] < 3:
        return {}
    found = dict.fromkeys(_constants(X), "has the same value in every row")
    kinds = {"is no count, unlike the others": (X % 1 != 0) | (X < 0)}
    if for_bits:  # Among abundances, such a column is a common species beside rare ones.
        kinds["is neither 0 nor 1, unlike the others"] = (X != 0) & (X != 1)
    for reason, misfits in kinds.items():
        misfits[:, list(found)] = False
        found |= dict.fromkeys(_few_unlike_the_rest(misfits), reason)
    rest = np.setdiff1d(np.arange(X.shape[1]), list(found))
    for at in _totals(X[:, rest], [names[j] for j in rest]):
        found[int(rest[at])] = "is the total of the others"
    return dict(sorted(found.items()))


def _are_few(count: int, width: int) -> bool:
    return count <= min(_MOST_STRAYS, max(1, _SHARE_OF_STRAYS * width))


def _few_unlike_the_rest(misfits: Array) -> list[int]:
    """Return the columns that have misfits, if they are few and each has them in most rows.

    The rare 2 of a count fingerprint, or the half of a rating of cover, thus keeps every column in.
    """
    shares = misfits.mean(axis=0)
    columns = np.flatnonzero(shares)
    if _are_few(len(columns), len(shares)) and (shares[columns] > 0.5).all():
        return columns.tolist()
    return []


def _constants(X: Array) -> list[int]:
    """Return the few constant columns, other than those of 0, of 1 or of a pseudocount."""
    n, d = X.shape
    value = X[0]
    columns = np.flatnonzero((value == X).all(axis=0) & (value > max(X.min(), 0)))
    if not _are_few(len(columns), d):
        return []
    # A Poisson count with the mean v equals v with a probability of about 1 / √(2π v).
    log_chance = np.log(d) - (n - 1) / 2 * np.log(2 * np.pi * value[columns])
    is_unlikely = (log_chance < np.log(_CHANCE)) | (value[columns] % 1 != 0)
    return columns[is_unlikely & (value[columns] != 1)].tolist()


def _totals(X: Array, names: Sequence[Any]) -> list[int]:
    """Return the column that is the sum of the others, if there is one.

    One that is named a total need only be large: rare taxa may have been dropped since, and the
    others may include a richness or a depth.
    """
    if X.shape[1] < 3:
        return []
    sums = X.sum(axis=0)
    large = np.flatnonzero(sums > _SHARE_OF_A_TOTAL * abs(sums).sum()).tolist()
    named = [j for j, name in enumerate(names) if _TOTAL_NAME.fullmatch(str(name))]
    # Where many are so named, as total_cats and total_dogs are, they are the counts.
    if _are_few(len(named), len(names)) and (found := [j for j in named if j in large]):
        return found
    largest = int(sums.argmax())
    total = X[:, largest]
    excess = 2 * total - X.sum(axis=1)
    return [largest] if total.any() and (abs(excess) <= _TOTAL_ROUNDING * total).all() else []


def check_unpacked(X: Array) -> None:
    """Refuse, or warn of, whole numbers that each hold many bits of a fingerprint.

    Counts thin out towards their high bits, whereas in a packed word each place is as likely to be
    set as any other.
    """
    cells = X[X != 0]
    largest = abs(cells).max(initial=0)
    is_varied = len(np.unique(cells)) >= 8  # A mask of 0 and 255 sets every place too.
    if not (is_varied and 127 <= largest <= 2.0**64) or (cells % 1).any():
        return
    width = next(width for width in (8, 16, 32, 64) if largest <= 2.0**width)
    # float64 has lost the low bits of a long word, so at most the leading 32 are judged.
    bits = [np.floor(cells / 2.0**place) % 2 > 0 for place in range(width)[-32:]]
    shares = np.mean(bits, axis=1)
    if shares.min() < shares.mean() / 4:
        return
    message = Message(
        "The cells look like bits that were packed {width} to a number, and would be taken for "
        "counts.",
        "Give a column for each bit{how}.",
        width=width,
        how=Wording(", as np.unpackbits(X.view(np.uint8), axis=1) does"),
    )
    # Large counts can look like densely packed bits, but they are not mostly powers of two.
    if np.median(np.sum(bits, axis=0)) <= 1:
        raise InvalidInputError(message)
    _warn(message, DomainWarning)


def looks_like_distances(square: Array) -> bool:
    """Tell whether a square block is symmetric, 0 on its diagonal, and nearly all positive."""
    largest = square.max()
    if len(square) < _FEWEST_ROWS or square.min() < -ROUNDED_ZERO * largest:
        return False
    flaws = max(abs(square.diagonal()).max(), abs(square - square.T).max())
    # The matrix of a graph is symmetric with an empty diagonal too, but has zeros elsewhere.
    positive = np.count_nonzero(np.triu(square, 1)) / (len(square) * (len(square) - 1) / 2)
    return bool(flaws <= ROUNDED_DIAGONAL * largest and positive > 0.9)


def share_of_absent_pairs(rows: Array, positions: Array) -> float:
    """Return the share of pairs at distance 0 whose distances from other rows differ.

    `rows` are those at `positions` in a square matrix. Two rows at distance 0 are one point, so
    such a pair was left out and not measured.
    """
    square = rows[:, positions]
    allowed = ROUNDED_DIAGONAL * rows.max()
    absent = 0
    for i, zeros in enumerate((square == 0) & (square.T == 0)):
        absent += int((abs(rows[zeros] - rows[i]).max(axis=1) > allowed).sum())
    return absent / max(len(square) * (len(square) - 1), 1)
