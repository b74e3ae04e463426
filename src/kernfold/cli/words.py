"""Small pieces of the sentences in reports and messages. No numerical library is imported."""

import itertools
import re
import shlex
import unicodedata
from collections.abc import Iterable

_LONGEST_QUOTATION = 80
"""Letters of a cell or a name. A longer one would bury the rest of the message."""


def printable(text: object) -> str:
    """Spell out control characters, which a terminal would obey."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], str(text))


def loosely(name: str) -> str:
    """Return a name without its letter case, spaces and underscores."""
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", name).casefold())


def typed(text: str) -> str:
    """Write a value as it must be typed in a shell.

    Double quotes work on Windows too, so they are used unless a POSIX shell would expand something
    inside them.
    """
    if re.fullmatch(r"[\w.+/:=-]+", text):
        return text
    return shlex.quote(text) if re.search(r'["$`\\!]', text) else f'"{text}"'


def shown(text: object) -> str:
    """Quote a cell or a name for a message, cut short if it is long."""
    whole = str(text).strip("\f")
    if len(whole) <= _LONGEST_QUOTATION:
        return repr(whole)
    return repr(whole[: _LONGEST_QUOTATION - 3] + "...")


def listed(items: Iterable[object], most: int = 12, total: int | None = None) -> str:
    """Join the first `most` items with commas, and count the rest.

    If their `total` is given, the items that are not shown are never taken from the iterable.
    """
    if total is not None:
        items = itertools.islice(items, most)
    texts = [str(item) for item in items]
    left_out = (total or len(texts)) - most
    joined = ", ".join(texts[:most])
    return f"{joined} and {left_out:,} more" if left_out > 0 else joined


def counted(count: int, noun: str) -> str:
    """Write a count with its noun: 1 row, 2,000 rows."""
    if count == 1:
        return f"1 {noun}"
    ending = "es" if noun.endswith("s") else "s"
    return f"{count:,} {noun}{ending}"
