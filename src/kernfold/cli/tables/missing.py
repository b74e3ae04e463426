"""The markers of a missing cell: the usual ones, with --missing and --not-missing."""

import math
from collections.abc import Iterable

import numpy as np

NO_LABEL = frozenset(["", "?", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "\\n"])
"""Spellings of a missing label. "None" and "-" are not among them: they make good class names."""

NO_NUMBER = NO_LABEL | {
    *("-", "--", "–", "—", ".", "..", "...", "none", "nil", "missing", "n.d.", "#na", "#nv"),
    *("#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"),
}

_FOR_FLOAT = str.maketrans("−,_", "-.?")  # Python would read 1_0 as 10.


def _key(text: str) -> str | float:
    """Let a number match however it is spelled, and a word in any letter case."""
    try:
        number = float(text.translate(_FOR_FLOAT))
    except ValueError:
        return text.strip().lower()
    return "nan" if math.isnan(number) else number


class Markers:
    """What stands for a missing cell.

    --not-missing holds for text alone, so that "NA" can be both a class and a gap in a column of
    numbers, where it could be nothing else.

    Attributes
    ----------
    words : frozenset of str
        Those of a column of numbers, in lower case.
    codes : ndarray
        The numbers that stand for none, also as a float32 column stores them.
    """

    def __init__(self, added: Iterable[str] = (), removed: Iterable[str] = ()) -> None:
        self._added = set(map(_key, added))
        self._of_text = (self._added | NO_LABEL) - (set(map(_key, removed)) - {""})
        self.words = NO_NUMBER | {key for key in self._added if isinstance(key, str)}
        codes = np.array([key for key in self._added if isinstance(key, float)])
        with np.errstate(over="ignore"):
            self.codes = np.union1d(codes, codes.astype(np.float32))

    def is_missing(self, text: str) -> bool:
        """Tell whether a label, or another cell of a column of text, is missing."""
        return _key(text) in self._of_text

    def added(self, text: str) -> bool:
        """Tell whether --missing names this cell."""
        return bool(self._added) and _key(text) in self._added
