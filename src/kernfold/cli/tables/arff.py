"""Weka's ARFF, dense or sparse.

As in Weka, commas and spaces both separate values, % starts a comment, and whatever follows an
attribute's type is passed over. All three types of number are real.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ..._arrays import Array
from ..errors import UsageError
from ..options.job import Reading
from ..words import counted, shown
from .arrays import ArrayTable, plain_column
from .records import text_lines

_MOST_CELLS = 2**29
"""The table is held whole, and so many cells take 4 GiB. A small sparse file can declare more."""

_TOKEN = re.compile(r"""'(?:[^'\\\r\n]|\\.)*+'?|"(?:[^"\\\r\n]|\\.)*+"?|%.*|[{}]|[^\s,%{}]+""")
_NO_TOKENS = re.compile(r"[\s,]*+(%|$)")
_SPECIAL = re.compile(r"""['"%{}]""")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", **{letter: letter for letter in "\\'\"%"}}
_NUMERIC = ("numeric", "real", "integer")


def _tokens(line: str) -> list[str]:
    """Cut a line into words, braces, and text that still has its quotes."""
    return [token for token in _TOKEN.findall(line) if token[0] != "%"]


def _unquoted(token: str) -> str:
    """Return a token's text. A backslash that escapes nothing stays, as one in a path does."""
    if token[0] not in "'\"":
        return token
    text = token[1:].removesuffix(token[0])
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[0]), text)


@dataclass
class _Attribute:
    """A column, whose values of text are held as their places in `codes`."""

    name: str
    kind: str
    codes: dict[str, int] = field(default_factory=dict)

    def number(self, token: str) -> float:
        """Return what stands for a value, or raise ValueError with the fault."""
        if token in ("?", ""):
            return np.nan
        text = _unquoted(token)
        if self.kind in _NUMERIC:
            try:
                return float(text)
            except ValueError:
                raise ValueError(f"{shown(text)} in {shown(self.name)} is not a number") from None
        if self.kind == "nominal" and text not in self.codes:
            raise ValueError(f"{shown(text)} is not among the values of {shown(self.name)}")
        return self.codes.setdefault(text, len(self.codes))

    def column(self, numbers: Array) -> Array:
        """Undo `number`."""
        if self.kind in _NUMERIC:
            return plain_column(numbers)
        return np.array([*self.codes, ""], object)[np.nan_to_num(numbers, nan=-1).astype(int)]


def _attribute(tokens: list[str]) -> _Attribute:
    """Read what follows @attribute. A sparse row leaves out the values whose number is 0."""
    if len(tokens) < 2:
        raise ValueError("an attribute needs a name and a type")
    name = _unquoted(tokens[0])
    kind = tokens[1].lower()
    if kind == "{" and "}" in tokens[3:]:
        values = dict.fromkeys(map(_unquoted, tokens[2 : tokens.index("}", 3)]))
        return _Attribute(name, "nominal", {value: i for i, value in enumerate(values)})
    if kind not in (*_NUMERIC, "string", "date"):
        raise ValueError(
            f"{shown(name)} is not numeric, string, date or a list of values in braces"
        )
    return _Attribute(name, kind, {"": 0})


def _header(lines: Iterator[str]) -> list[_Attribute]:
    attributes: list[_Attribute] = []
    for tokens in map(_tokens, lines):
        keyword = tokens[0].lower()
        if keyword == "@data" and attributes:
            return attributes
        if keyword == "@attribute":
            attributes.append(_attribute(tokens[1:]))
        elif keyword != "@relation":
            raise ValueError(f"{shown(tokens[0])} stands where @attribute should")
    raise ValueError("the file ends before @data")


def _instance(line: str, width: int) -> tuple[list[int] | None, list[str], bool]:
    """Return a row's columns if it is sparse, its values, and whether it has a weight."""
    cells = line.split(",")
    if len(cells) == width > 1 and not _SPECIAL.search(line):
        return None, [cell.strip() for cell in cells], False
    tokens = _tokens(line)
    has_weight = len(tokens) > 3 and tokens[-3::2] == ["{", "}"]
    if has_weight:
        tokens = tokens[:-3]
    if tokens[0] != "{":
        if len(tokens) != width:
            raise ValueError(f"the row has {counted(len(tokens), 'value')} for {width} attributes")
        return None, tokens, has_weight
    places = tokens[1:-1:2]
    in_range = all(re.fullmatch(r"[0-9]{1,9}", place) and int(place) < width for place in places)
    if tokens[-1] != "}" or len(tokens) % 2 or not in_range:
        raise ValueError(f"a sparse row is pairs of an index below {width} and a value, in braces")
    return list(map(int, places)), tokens[2:-1:2], has_weight


def arff_table(reading: Reading, scratch: Path) -> ArrayTable:
    """Read an ARFF file whole."""
    number = 0
    rows = []
    is_weighted = False

    def counting(lines: Iterator[str]) -> Iterator[str]:
        nonlocal number
        for line in lines:
            number += 1
            if not _NO_TOKENS.match(line):
                yield line

    with text_lines(reading) as all_lines:
        lines = counting(all_lines)
        try:
            attributes = _header(lines)
            for line in lines:
                places, tokens, has_weight = _instance(line, len(attributes))
                given = attributes if places is None else [attributes[j] for j in places]
                values = np.fromiter(map(_Attribute.number, given, tokens), float)
                rows.append((slice(None) if places is None else np.array(places, int), values))
                is_weighted |= has_weight
                if len(rows) * len(attributes) > _MOST_CELLS:
                    raise ValueError(f"the table passes {_MOST_CELLS:,} cells, zeros included")
        except UnicodeError:
            raise
        except ValueError as error:
            raise UsageError(
                f"{reading.path}, line {number}, cannot be read as ARFF: {error}. Correct the "
                "file, or export the table as CSV."
            ) from None
    matrix = np.zeros((len(attributes), len(rows)))
    for i, (where, values) in enumerate(rows):
        matrix[where, i] = values
    columns = list(map(_Attribute.column, attributes, matrix))
    table = ArrayTable(reading, scratch, [attribute.name for attribute in attributes], columns)
    table.nominal = {j for j, attribute in enumerate(attributes) if attribute.kind == "nominal"}
    if is_weighted:
        table.warnings.append("The rows' weights, in braces, are passed over: each counts once.")
    return table
