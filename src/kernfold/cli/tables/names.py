"""Whether a row or a column holds names, which may be written in digits."""

import re
from collections.abc import Sequence

import numpy as np

from ..._arrays import Array
from .cells import PLAIN_NUMBER, is_number, is_word, plain_numbers

ID_NAME = re.compile(
    r"(.*[\W_])?id|idx|id[\W_]\w+|unnamed: 0|__index_level_0__|.*(?-i:[a-z]I[Dd])|#(sample|name)s?"
    r"|#?(row|case|record|sample|obs|feature)[\W_]*(no\.?|nr|number|id|name)",
    re.IGNORECASE,
)
"""Headings that say that a column holds names."""

KINDS_OF_FEATURES = r"z?otu|asv|gene|probe|probeset|transcript|taxon|taxa|taxonomy|clade|feature"
HEADING_OF_FEATURES = re.compile(
    rf"#?({KINDS_OF_FEATURES}|entrez)s?[\W_]?(id|name|symbol)?|id_ref|taxid|m/?z", re.IGNORECASE
)
"""Headings that say that each row is a feature."""

_LIKE_SIZE = 3
"""The samples of one study mostly have sums within this factor of each other."""


def stem(heading: str) -> str:
    """Return a heading without its digits, which those of a numbered series then share."""
    return re.sub(r"\d+", "", heading.strip())


def are_words(cells: Sequence[str]) -> bool:
    """Tell whether more of the cells are words than numbers."""
    return sum(map(is_word, cells)) > sum(map(is_number, cells))


def declares_names(heading: str) -> bool:
    """Tell whether a heading is that of names: an ID, or the blank corner that an index leaves."""
    return not heading.strip() or ID_NAME.fullmatch(heading.strip()) is not None


def could_be_names(cells: Sequence[str]) -> bool:
    """Tell whether numbers all differ, and are whole as IDs are or in order as wavelengths are."""
    texts = [cell.strip() for cell in cells]
    if len(set(texts)) < max(len(texts), 3) or not all(map(PLAIN_NUMBER.fullmatch, texts)):
        return False
    return all(map(str.isdecimal, texts)) or are_in_order(plain_numbers(texts))


def are_in_order(numbers: Array) -> bool:
    """Tell whether numbers only rise, or only fall."""
    steps = np.diff(numbers)
    return bool((steps > 0).all() or (steps < 0).all())


def is_like_most(cells: Sequence[str], others: Sequence[Sequence[str]]) -> bool:
    """Tell whether numbers are in no order, and of the size of those in most of the other lines."""
    numbers = plain_numbers(cells)
    if are_in_order(numbers):
        return False
    size = abs(numbers).mean()
    sizes = np.array([abs(line).mean() for line in map(plain_numbers, others) if len(line)])
    alike = (sizes < _LIKE_SIZE * size) & (size < _LIKE_SIZE * sizes)
    return bool(2 * alike.sum() > len(sizes))


def holds_names(line: Sequence[str], others: Sequence[Sequence[str]]) -> bool:
    """Tell whether the first row or column of a table names the `others`, which lie beside it.

    Each starts with its heading, if the table has any.
    """
    heading, *cells = line
    if declares_names(heading) or are_words(cells):
        return True
    if is_number(heading):
        counts_up = (np.diff(plain_numbers(line)) == 1).all()
        return could_be_names(line) and bool(counts_up or not any(map(could_be_names, others)))
    if any(stem(heading) == stem(other[0]) for other in others):
        return False
    if HEADING_OF_FEATURES.fullmatch(heading.strip()):
        return True
    # Large counts all differ too, but then so do those beside them.
    rivals = [other[1:] for other in others if could_be_names(other[1:])]
    are_counts = 2 * len(rivals) > len(others) and is_like_most(cells, rivals)
    return could_be_names(cells) and not are_counts
