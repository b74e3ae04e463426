"""A column of labels, as a code for each row and the classes that the codes stand for."""

import itertools
import re
import unicodedata
from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np

from .._arrays import Array
from ._options import listed, shown
from ._report import Report
from ._tables import Table
from ._tables.cells import NO_LABEL, STORED_NUMBER, is_number

MOST_CLASSES = 5000
_WHOLE = re.compile(r"([-+]?(?:0|[1-9][0-9]{0,17}))(?:[.,]0{1,2}|\.0{4,})?")
_WHOLE_IN_EXPONENT_FORM = re.compile(r"-?[0-9]\.[0-9]+e\+0[0-9]", re.IGNORECASE)


@dataclass(frozen=True)
class Labels:
    """The label of each row.

    Attributes
    ----------
    name : str
        The name of the column.
    values : ndarray of shape (n,)
        Positions in `classes`, with -1 for none; or, without classes, numbers with NaN for none.
    classes : ndarray, or None
        Sorted. Integers if every label is a whole number, and otherwise text.
    """

    name: str
    values: Array
    classes: Array | None


def class_name(label: object) -> str:
    """Spell a label in one way: no padding, composed accents, and 1 for 1.0."""
    text = unicodedata.normalize("NFC", str(label).strip())
    if _WHOLE_IN_EXPONENT_FORM.fullmatch(text):
        text = repr(float(text))
    return whole[1] if (whole := _WHOLE.fullmatch(text)) else text


def _likeness(name: str) -> str:
    return "".join(unicodedata.normalize("NFKC", name).casefold().split())


def read_classes(table: Table, column: int, merge: bool, report: Report) -> Labels | None:
    """Read a column of classes, or return None if it has more than `MOST_CLASSES` values."""
    codes = np.memmap(table.scratch / "labels", np.int32, "w+", shape=table.n_rows)
    lookup: dict[str, int] = defaultdict(itertools.count().__next__)
    rows = np.zeros(MOST_CLASSES, np.int64)
    for span in table.batches("Reading labels"):
        codes[span] = np.fromiter(map(lookup.__getitem__, table.texts(span, column)), np.int32)
        if len(lookup) > MOST_CLASSES:
            return None
        rows += np.bincount(codes[span], minlength=MOST_CLASSES)

    name = table.names[column]
    spelled = [class_name(text) for text in lookup]
    sizes: Counter[str] = Counter()
    for text, size in zip(spelled, rows, strict=False):
        if text.lower() not in NO_LABEL:
            sizes[text] += int(size)
    _warn_of_padding(name, [text for text in lookup if class_name(text) in sizes], report)
    if "NA" in spelled and sizes and all(re.fullmatch("[A-Z]{2,5}", text) for text in sizes):
        report.warn(
            f"In --label {shown(name)}, 'NA' counts as a missing label. If it is a class like "
            f"{shown(next(iter(sizes)))}, give it another name."
        )
    merged = _merged(name, sizes, merge, report)

    kept = set(merged.values())
    whole = all(_WHOLE.fullmatch(text) for text in kept)
    classes, order = np.unique(
        [int(t) if whole else t for t in merged.values()], return_inverse=True
    )
    position = dict(zip(merged, order, strict=True))
    recode = np.array([position.get(text, -1) for text in spelled], np.int32)
    for span in table.spans:
        codes[span] = recode[codes[span]]
    _warn_of_stray_text(name, kept, report)
    return Labels(name, codes, classes)


def _merged(column: str, sizes: Counter[str], merge: bool, report: Report) -> dict[str, str]:
    """Map each label to its class: with `merge`, the commonest of the spellings that are alike."""
    alike = defaultdict(list)
    for text, _ in sizes.most_common():
        alike[_likeness(text)].append(text)
    if merge:
        return {text: group[0] for group in alike.values() for text in group}
    if groups := [" and ".join(map(shown, group)) for group in alike.values() if len(group) > 1]:
        report.warn(
            f"In --label {shown(column)}, {listed(groups, 5)} differ only by letter case or "
            "spaces, but count as different classes. Add --merge-labels to count them as one."
        )
    return {text: text for text in sizes}


def _warn_of_padding(column: str, texts: list[str], report: Report) -> None:
    alike = defaultdict(set)
    for text in texts:
        alike[text.strip()].add(text.removesuffix(STORED_NUMBER))
    if groups := [" and ".join(map(shown, sorted(g))) for g in alike.values() if len(g) > 1]:
        report.warn(
            f"In --label {shown(column)}, {listed(groups, 5)} differ only by the spaces around "
            "them, and count as one class. --merge-labels does the same for letter case."
        )


def _warn_of_stray_text(column: str, names: set[str], report: Report) -> None:
    words = sorted(name for name in names if not is_number(name))
    if words and 2 * len(words) <= len(names) - len(words):
        report.warn(
            f"The labels in --label {shown(column)} are numbers, except for "
            f"{listed(map(shown, words))}. Each counts as a class: correct any typing error."
        )


def read_colours(table: Table, column: int, merge: bool, report: Report) -> Labels | None:
    """Read a column that need not hold classes: numbers with many values stay numbers."""
    sample = set(table.texts(table.spans[0], column))
    if len(sample) > 30 and 2 * sum(map(is_number, itertools.islice(sample, 30))) > 30:
        table.require_numbers([column])
        values = np.memmap(table.scratch / "labels", np.float64, "w+", shape=table.n_rows)
        for span in table.batches("Reading labels"):
            values[span] = table.numbers(span, [column])[:, 0]
        return Labels(table.names[column], values, None)
    if (labels := read_classes(table, column, merge, report)) is None:
        report.warn(
            f"--label {shown(table.names[column])} has over {MOST_CLASSES:,} different values, so "
            "it is only carried through."
        )
    return labels
