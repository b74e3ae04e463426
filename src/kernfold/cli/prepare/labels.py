"""A column of labels, as a code for each row and the classes that the codes stand for."""

import itertools
import re
import unicodedata
from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np

from ..._arrays import Array
from ..report.report import Report
from ..scratch import mapped
from ..tables import Table
from ..tables.cells import STORED_NUMBER, is_number
from ..tables.missing import Markers
from ..words import counted, listed, shown, typed

MOST_CLASSES = 5000
"""A column with more values is not read as classes."""

_MOST_NUMBERS_AS_CLASSES = 30
"""A column of numbers with more values colours a plot by a scale."""

_WRITTEN_BY_PROGRAMS = ("NA", "N/A", "n/a", "n.a.", "NaN", "nan", "NULL")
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
    whole = _WHOLE.fullmatch(text)
    return whole[1] if whole else text


def likeness(name: str) -> str:
    """Return what is left of a name without its letter case and its spaces."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().split())


def read_classes(
    table: Table, column: int, merge: bool, report: Report, flag: str = "--label"
) -> Labels | None:
    """Read a column of classes, or return None if it has more than `MOST_CLASSES` values."""
    codes = mapped(table.n_rows, np.int32)
    lookup: dict[str, int] = defaultdict(itertools.count().__next__)
    rows = np.zeros(MOST_CLASSES, np.int64)
    for span in table.batches("Reading labels"):
        codes[span] = np.fromiter(
            map(lookup.__getitem__, table.texts(span, [column]).flat), np.int32
        )
        if len(lookup) > MOST_CLASSES:
            return None
        rows += np.bincount(codes[span], minlength=MOST_CLASSES)

    name = table.names[column]
    spelled = [class_name(text) for text in lookup]
    sizes: Counter[str] = Counter()
    for text, size in zip(spelled, rows, strict=False):
        sizes[text] += int(size)
    called = f"{flag} {shown(name)}"
    class_of = classes_of_spellings(called, sizes, table.markers, merge, report)
    _warn_of_padding(called, [text for text in lookup if class_name(text) in class_of], report)

    classes, places = _sorted_classes(list(class_of.values()))
    place_of = dict(zip(class_of, places, strict=True))
    recode = np.array([place_of.get(text, -1) for text in spelled], np.int32)
    for span in table.spans:
        codes[span] = recode[codes[span]]
    _warn_of_stray_text(called, set(class_of.values()), report)
    return Labels(name, codes, classes)


def _sorted_classes(names: list[str]) -> tuple[Array, Array]:
    """Return the distinct names, as integers if they all are, and each name's place among them."""
    if all(_WHOLE.fullmatch(name) for name in names):
        return np.unique([int(name) for name in names], return_inverse=True)
    return np.unique(names, return_inverse=True)


def classes_of_spellings(
    column: str, sizes: Counter[str], markers: Markers, merge: bool, report: Report
) -> dict[str, str]:
    """Map each value that is not missing to its class: with `merge`, its commonest spelling."""
    kept = Counter({text: size for text, size in sizes.items() if not markers.is_missing(text)})
    for text in sorted(sizes.keys() - kept.keys()):
        if kept and _could_be_a_class(text, sizes[text], kept, markers.added(text)):
            warning = (
                f"In {column}, {shown(text)} counts as a missing label, in "
                f"{counted(sizes[text], 'row')}. If it is a class like {shown(next(iter(kept)))}, "
                f"give --not-missing {typed(text)}."
            )
            if not markers.added(text):
                warning += f" If not, say so with --missing {typed(text)}."
            report.warn(warning)
    alike = defaultdict(list)
    for text, _ in kept.most_common():
        alike[likeness(text)].append(text)
    if merge:
        return {text: group[0] for group in alike.values() for text in group}
    if groups := [" and ".join(map(shown, group)) for group in alike.values() if len(group) > 1]:
        report.warn(
            f"In {column}, {listed(groups, 5)} differ only by letter case or spaces, but count as "
            "different classes. Add --merge-labels to count them as one."
        )
    return {text: text for text in kept}


def _could_be_a_class(marker: str, size: int, classes: Counter[str], asked_for: bool) -> bool:
    """Tell whether a marker of a missing cell is spelled like the classes, or is as common."""
    if asked_for:
        # --missing 0 is given for the features, and meets the class 0 by accident.
        return len(marker) == 1 and marker.isdecimal() and int(marker) <= len(classes)
    if not marker[:1].isalpha() or all(map(is_number, classes)):
        return False
    if marker not in _WRITTEN_BY_PROGRAMS:
        return True
    # Among EU and APAC, NA is North America.
    if marker == "NA" and all(re.fullmatch("[A-Z]{2,5}", text) for text in classes):
        return True
    return len(classes) <= 20 and bool(2 * size >= np.median(list(classes.values())))


def _warn_of_padding(column: str, texts: list[str], report: Report) -> None:
    alike = defaultdict(set)
    for text in texts:
        alike[text.strip()].add(text.removesuffix(STORED_NUMBER))
    if groups := [" and ".join(map(shown, sorted(g))) for g in alike.values() if len(g) > 1]:
        report.warn(
            f"In {column}, {listed(groups, 5)} differ only by the spaces around "
            "them, and count as one class. --merge-labels does the same for letter case."
        )


def _warn_of_stray_text(column: str, names: set[str], report: Report) -> None:
    words = sorted(name for name in names if not is_number(name))
    if words and 2 * len(words) <= len(names) - len(words):
        report.warn(
            f"The labels in {column} are numbers, except for "
            f"{listed(map(shown, words))}. Each counts as a class: correct any typing error."
        )


def read_colours(table: Table, column: int, merge: bool, report: Report) -> Labels | None:
    """Read a column that need not hold classes: numbers with many values stay numbers."""
    sample = set(table.texts(table.spans[0], [column]).flat)
    numbers = sum(map(is_number, itertools.islice(sample, _MOST_NUMBERS_AS_CLASSES)))
    if len(sample) > _MOST_NUMBERS_AS_CLASSES and 2 * numbers > _MOST_NUMBERS_AS_CLASSES:
        table.require_numbers([column])
        values = mapped(table.n_rows)
        for span in table.batches("Reading labels"):
            values[span] = table.numbers(span, [column])[:, 0]
        return Labels(table.names[column], values, None)
    labels = read_classes(table, column, merge, report)
    if labels is None:
        report.warn(
            f"--label {shown(table.names[column])} has over {MOST_CLASSES:,} different values, so "
            "it is only carried through."
        )
    return labels
