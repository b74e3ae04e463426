"""Whether a row or a column holds names, which may be written in digits."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from .cells import is_number, is_word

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
    texts = [cell.strip().replace(",", ".") for cell in cells]
    if len(set(texts)) < max(len(texts), 3):
        return False
    if not all(re.fullmatch(r"-?\d{1,30}(\.\d+)?", text) for text in texts):
        return False
    steps = np.diff(np.array(texts, float))
    return all(map(str.isdecimal, texts)) or bool((steps > 0).all() or (steps < 0).all())


def holds_names(line: Sequence[str], others: Iterable[Sequence[str]]) -> bool:
    """Tell whether the first row or column of a table names the `others`, which lie beside it.

    Each starts with its heading, if the table has any.
    """
    heading, *cells = line
    if declares_names(heading) or are_words(cells):
        return True
    if is_number(heading):
        return could_be_names(line) and not any(map(could_be_names, others))
    if any(stem(heading) == stem(other[0]) for other in others):
        return False
    return bool(HEADING_OF_FEATURES.fullmatch(heading.strip())) or could_be_names(cells)
