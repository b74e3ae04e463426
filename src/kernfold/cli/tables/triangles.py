"""A table of distances as programs write it, turned into a square one under a header.

Its shape is known, so that tells names from distances where both are numbers: the rows of a
triangle grow or shrink by one, and the diagonal of a square is 0.
"""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...kernels._domain import ROUNDED_DIAGONAL
from ..errors import UsageError
from ..options.job import Reading
from ..words import counted, shown
from .cells import floats, is_number, is_word
from .layout import filled
from .missing import NO_NUMBER
from .names import are_words, declares_names
from .records import CELL_END, JoinedRow, Records

HEAD_OF_DISTANCES = 12
"""The first rows, which show the shape."""

_MOST_TITLES = 5

_ZERO = re.compile(r"\s*[-+]?0*[.,]?0+(e[-+]?\d+)?\s*", re.IGNORECASE)


class _Row(NamedTuple):
    line: int
    name: str
    distances: list[str]


def _row(record: JoinedRow, named: bool) -> _Row:
    """Split a row, and drop the blanks and dashes that pad a triangle."""
    line, text = record
    name, _, rest = text.partition(CELL_END) if named else ("", "", text)
    # Programs put tabs after the name and spaces between the distances. CELL_END is a space too.
    cells = [cell for cell in rest.split() if cell.lower() not in NO_NUMBER]
    return _Row(line, name.strip(), cells)


def _step(rows: Sequence[_Row]) -> int | None:
    """Return by how much each row is longer than the last, if that is always 1, 0 or −1."""
    lengths = [len(row.distances) for row in rows]
    steps = {later - earlier for earlier, later in itertools.pairwise(lengths)}
    has_words = any(
        is_word(cell) for row in rows for cell in row.distances[:1] + row.distances[-1:]
    )
    return steps.pop() if len(steps) == 1 and steps <= {1, 0, -1} and not has_words else None


def _has_diagonal(rows: Sequence[_Row], step: int) -> bool:
    """Tell whether a triangle's long edge is mostly 0, is only rounding, or is all alike.

    That of similarities is all alike.
    """
    edge = [row.distances[-1 if step > 0 else 0] for row in rows if row.distances]
    if 2 * sum(map(bool, map(_ZERO.fullmatch, edge))) > len(edge) or len(set(edge)) == 1:
        return True
    # Neighbours' distances join all the rows of this corner, so they cannot all be far less.
    top = enumerate(rows[:HEAD_OF_DISTANCES])
    corner = [cell for i, row in top for cell in row.distances[: HEAD_OF_DISTANCES - i]]
    try:
        on_edge, others = abs(floats(edge)), abs(floats(corner))
    except ValueError:
        return False
    return bool(on_edge.max(initial=0) < ROUNDED_DIAGONAL * others.max(initial=0))


def _are_no_distances(firsts: list[str], others: list[str]) -> bool:
    """Tell whether the numbers that start some rows are so unlike the others as to be names."""
    try:
        ids = floats(firsts)
        distances = floats(others)
    except ValueError:
        return False
    if len(set(firsts)) < len(firsts) or not np.isfinite([*ids, *distances]).all():
        return False
    only_they_are_whole = not (ids % 1).any() and (distances % 1).any()
    are_far_larger = ids.all() and max(ids.min(), np.ptp(ids)) > 2 * distances.max(initial=0)
    return bool(only_they_are_whole or are_far_larger or (np.diff(ids) == 1).all())


def _start_with_names(head: list[JoinedRow], above: str) -> bool:
    """Tell whether the rows of a triangle start with names, given the row `above` them."""
    rows = [_row(record, True) for record in head]
    firsts = [row.name for row in rows]
    header = set(filled(above.split(CELL_END)))
    if are_words(firsts) or set(firsts[:-1]) <= header or set(firsts[1:]) <= header:
        return True
    step = _step(rows)
    has_diagonal = step and rows[0].distances and _has_diagonal(rows, step)
    others = [cell for row in rows for cell in row.distances[:HEAD_OF_DISTANCES]]
    return bool(has_diagonal) or _are_no_distances(firsts, others)


def triangle_in(head: list[JoinedRow]) -> tuple[int, bool, int] | None:
    """Return a triangle's first row, whether its rows start with names, and its `_step`."""
    for start in range(min(_MOST_TITLES + 1, len(head) - 2)):
        named = _start_with_names(head[start:], head[start - 1][1] if start else "")
        rows = [_row(record, named) for record in head[start:]]
        firsts = [row.name for row in rows]
        step = _step(rows)
        if not step or (step > 0 and len(rows[0].distances) > 1):
            continue
        is_title = not rows[0].distances and _has_diagonal(rows, step)
        is_header = named and (
            declares_names(firsts[0]) or rows[0].distances[: len(firsts) - 1] == firsts[1:]
        )
        if not (is_title or is_header):
            return start, named, step
    return None


def _unwrapped(records: list[JoinedRow], n: int) -> list[JoinedRow]:
    """Join the lines into which PHYLIP breaks a long row, and the words of a name."""
    rows: list[tuple[int, list[str]]] = []
    names_are_digits = is_number(records[0][1].split(maxsplit=1)[0])
    for line, text in records:
        first = text.split(maxsplit=1)[0]
        could_be_a_name = not is_number(first) or (names_are_digits and first.isdecimal())
        if rows and len(records) > n and not could_be_a_name:
            rows[-1][1].append(text)
            continue
        name, *cells = text.lstrip().split(CELL_END if CELL_END in text else None)
        words = list(itertools.takewhile(lambda cell: not re.search(r"\d|^\s*$", cell), cells))
        rows.append((line, [" ".join([name, *words]), *cells[len(words) :]]))
    return [(line, CELL_END.join(parts)) for line, parts in rows]


def _in_fixed_format(records: list[JoinedRow]) -> list[JoinedRow]:
    """Join rows whose distances all have one count of decimals, or else return none.

    Whatever comes before a row's first such number is its name, even "Strain 1" or "12".
    """
    last = re.search(r"\.(\d+)\s*$", records[len(records) // 2][1])
    if not last:
        return []
    distances = re.compile(rf"-?\d+\.\d{{{len(last[1])}}}")
    rows: list[tuple[int, list[str]]] = []
    for line, text in records:
        cells = text.split()
        name = list(itertools.takewhile(lambda cell: not distances.fullmatch(cell), cells))
        rest = cells[len(name) :]
        if not (rows or name) or not all(map(distances.fullmatch, rest)):
            return []
        if name:
            rows.append((line, [" ".join(name)]))
        rows[-1][1].extend(rest)
    return [(line, CELL_END.join(parts)) for line, parts in rows]


def _as_square(records: Records, body: list[JoinedRow], names: list[str], step: int) -> Records:
    """Put each row's distances in their columns. `names` has one for each row of the square."""
    n = len(names)
    named = all(names)
    first = _row(body[0], named)
    # A triangle that has no diagonal may lack its empty row too.
    missing = n - len(body)
    lines = [first.line] * (missing * (step > 0)) + [line for line, _ in body]

    def rows() -> Iterator[JoinedRow]:
        if named:
            yield first.line, CELL_END.join(["", *names])
        distances = (_row(record, named).distances for record in body)
        padded = itertools.chain([[]] * (missing * (step > 0)), distances, [[]])
        for i, (name, cells) in enumerate(zip(names, padded, strict=False)):
            blanks = [""] * (n - len(cells))
            cells = blanks + cells if step < 0 else cells + blanks
            cells[i] = cells[i] or "0"
            yield lines[min(i, len(lines) - 1)], CELL_END.join([name] * named + cells)

    return replace(records, rows=rows(), header=named, row_names=named)


def _misfit(body: list[JoinedRow], named: bool, first: int, step: int) -> str | None:
    """Describe the first row that does not fit a shape, whose `first` row has so many distances."""
    for i, record in enumerate(body):
        row = _row(record, named)
        wanted = first + step * i
        if len(row.distances) != wanted:
            return (
                f"{row.line}: the row has {counted(len(row.distances), 'distance')} where the "
                f"shape calls for {max(wanted, 0)}. Correct it, and write any name as one word."
            )
    return None


def _phylip(records: Records, reading: Reading, body: list[JoinedRow]) -> Records:
    """Read named rows that came after their count: a square, or either triangle."""
    n = len(body)
    top, below = (len(_row(record, True).distances) for record in body[:2])
    # The square, and the lower and the upper triangle, each with and without its diagonal.
    shapes = [(n, 0), (1, 1), (0, 1), (n, -1), (n - 1, -1)]
    first, step = min(shapes, key=lambda shape: abs(shape[0] - top) + abs(sum(shape) - below))
    if misfit := _misfit(body, True, first, step):
        raise UsageError(f"{reading.path}, {records.unit} {misfit}")
    names = [_row(record, True).name or "?" for record in body]
    return _as_square(replace(records, titles=1), body, names, step)


def _triangle(
    records: Records, reading: Reading, rows: list[JoinedRow], start: int, named: bool, step: int
) -> Records:
    """Read the triangle that `triangle_in` found, or pass on rows that prove to be none."""
    body = rows[start:]
    first, last = (len(_row(record, named).distances) for record in (body[0], body[-1]))
    shortest = min(first, last)
    misfit = _misfit(body, named, first, step)
    # Rows that are padded to one length are a square with gaps, which is checked later.
    is_padded = len({text.count(CELL_END) for _, text in body}) == 1
    if misfit and not is_padded:
        raise UsageError(f"{reading.path}, {records.unit} {misfit}")
    if misfit or shortest > 1:
        return replace(records, rows=iter(rows))
    names = [text.partition(CELL_END)[0].strip() or "?" if named else "" for _, text in body]
    header = filled(rows[start - 1][1].split(CELL_END)) if start else []
    if named and set(names) <= set(header) and header[-len(names) :] != names:
        return replace(records, rows=iter(rows))  # Its columns are others, or in another order.
    # R prints neither the diagonal nor the empty row, whose name is then only in the header.
    if shortest and not _has_diagonal([_row(record, named) for record in body], step):
        absent = [name for name in header[-len(names) :] if name not in names] if named else [""]
        if len(absent) == 1:
            names = absent + names if step > 0 else names + absent
    has_header = bool(set(header) & set(names))
    if named and not (has_header or shortest or are_words(names)):
        records.warnings.append(
            f"The number that starts each row, such as {shown(names[0])}, is taken for its name. "
            "If it is a distance, put a name in front of each row."
        )
    titles = start - has_header
    return _as_square(replace(records, titles=titles), body, names, step)


def _has_zeros_from(rows: list[list[str]], top: int, left: int) -> bool:
    """Tell whether the cells of the diagonal that starts at some cell are all 0."""
    cells = [row[left + i] for i, row in enumerate(rows[top:]) if left + i < len(row)]
    return len(cells) > 1 and all(map(_ZERO.fullmatch, cells))


def _square(records: Records, head: list[JoinedRow]) -> Records:
    """Say whether a square table has a header and names, wherever its zeros show that."""
    split = [[cell.strip() for cell in text.split(CELL_END)] for _, text in head]
    start = next((i for i, row in enumerate(split) if len(row) + 1 >= len(split[-1])), 0)
    rows = split[start:]
    if len(rows) < 3:
        return records
    if len(rows[0]) < len(rows[1]):  # R writes no cell in the top left corner.
        rows[0] = ["", *rows[0]]
    firsts = [row[0] for row in rows[1:]]
    recur = not is_number(rows[0][0]) and set(firsts) <= set(rows[0][1:])
    if recur and (_has_zeros_from(rows, 1, 1) or all(map(str.isdecimal, firsts))):
        header = True
        row_names = True
    elif _has_zeros_from(rows, 0, 0):
        header = False
        row_names = False
    elif _has_zeros_from(rows, 1, 0):
        header = True
        row_names = False
    elif _has_zeros_from(rows, 0, 1):
        header = False
        row_names = True
    elif not is_number(rows[0][0]) and _has_zeros_from(rows, 1, 1):
        header = True
        row_names = True
    else:
        return records
    below = itertools.islice(records.rows, start, None)
    return replace(records, rows=below, header=header, row_names=row_names, titles=start)


def squared(records: Records, reading: Reading) -> Records:
    """Give a table of distances as a square. A triangle is held in memory as text meanwhile."""
    rest = (record for record in records.rows if record[1].strip())
    head = list(itertools.islice(rest, HEAD_OF_DISTANCES))
    rows = itertools.chain(head, rest)
    if len(head) > 2 and re.fullmatch(r"\s*\d{1,9}\s*", head[0][1]):
        everything = list(rows)
        n = int(head[0][1].strip())
        split = [text.split() for _, text in head[1:]]
        if n == len(everything) - 1 and _has_zeros_from(split, 0, 0):
            # The rows start with distances and not with names, so the count adds nothing.
            return squared(replace(records, rows=iter(everything[1:])), reading)
        body = _in_fixed_format(everything[1:])
        if len(body) != n or _step([_row(record, True) for record in body]) is None:
            body = _unwrapped(everything[1:], n)
        if len(body) == n > 1:
            return _phylip(records, reading, body)
        if is_word(head[1][1].split()[0]):
            raise UsageError(
                f"{reading.path} starts with the count {n}, as PHYLIP's distances do, but has "
                f"{counted(len(body), 'row')}. Check that it is whole, and holds one matrix."
            )
        rows = itertools.chain(everything)
    if shape := triangle_in(head):
        return _triangle(records, reading, list(rows), *shape)
    records = replace(records, rows=rows)
    return _square(records, head) if reading.header is None else records
