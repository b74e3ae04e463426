"""Which of the last rows of a sheet or text file are totals or notes, and not data."""

import re
from collections import Counter

from .cells import is_word
from .layout import Layout, Record, filled, numbers_and_words

_TOTAL = re.compile(
    r"((grand|sub)[ -]?)?(totals?|totale|sum|summe|gesamt|mean|average|avg|median|minimum|maximum"
    r"|std?\.? ?dev|standard deviation|sd)\.?( *\(.*\))?:?",
    re.IGNORECASE,
)
_SHORT_TOTAL = re.compile(r"(min|max|std|s\.d|sem?|n|count|range|variance)\.?:?", re.IGNORECASE)
_NOTE = re.compile(r"[#*(`©]|(notes?|sources?|end|generated|exported)\b|[^:]*\w: ", re.IGNORECASE)


def footer_length(tail: list[Record], head: list[Record], layout: Layout) -> int:
    """Count the last rows of `tail` that are totals or notes."""
    firsts = Counter(filled(cells)[0].casefold() for cells in dict([*head, *tail]).values())

    def is_wordy(cells: list[str]) -> bool:
        texts = filled(cells)
        short = len(texts) == 1 or 2 * len(texts) <= layout.width
        numbers, _ = numbers_and_words(cells, layout.numeric)
        allowed = 1 if len(texts) == 2 else 0  # A note may be a name and a value.
        return short and is_word(texts[0]) and numbers <= allowed

    count = 0
    for i in reversed(range(1, len(tail))):
        line, cells = tail[i]
        first = filled(cells)[0]
        once = firsts[first.casefold()] == 1
        if once and _TOTAL.fullmatch(first):
            count = len(tail) - i
        elif once and _SHORT_TOTAL.fullmatch(first):
            # Max is also a name, so it goes only with a total above it, or with its like below.
            if any(_SHORT_TOTAL.fullmatch(filled(row)[0]) for _, row in tail[i + 1 : i + 2]):
                count = len(tail) - i
        elif not is_wordy(cells):
            break
        elif once:
            # Such a row could also be data with cells missing, so it needs another sign of a note.
            out_of_place = (
                len(cells) < layout.width or numbers_and_words(cells, layout.numeric)[1] > 0
            )
            prose = out_of_place and len(first.split()) > 2
            if line > tail[i - 1][0] + 1 or _NOTE.match(first) or prose:
                count = len(tail) - i
    return count
