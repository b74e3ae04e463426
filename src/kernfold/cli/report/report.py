"""The report, as text or JSON, and faults and warnings in the words of the command line."""

import contextlib
import json
import re
import sys
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import typer

from ..options.job import Outputs, UsageError, listed
from .table import Cells, Line, ReportTable, Section, printable, width

_SPELLED_ALIKE = (
    "kernel", "gamma", "degree", "coef0", "rank", "tol", "max_iter", "memory_limit", "shrinkage",
    "shrinkage_target", "priors", "pooling", "min_class_size",
)  # fmt: skip
_FLAGS = {"n_components": "-k", "eigen_solver": "--solver", "n_jobs": "--jobs"} | {
    name: "--" + name.replace("_", "-") for name in _SPELLED_ALIKE
}
# An argument whose name is also a plain word is taken for one only where it is given a value.
_SETTING = re.compile(rf"(?<![\w'-])({'|'.join(_FLAGS)})(?: ?= ?(['\"]?)([\w.+-]*\w)\2)?(?![\w'])")
_PLAIN_WORDS = ("kernel", "rank", "degree", "priors")
_PHRASES = {
    "unless y is given": "unless --label names classes",
    "Raise rank": "Raise --rank",
    "pass rank=": "give rank=",
    "Pass gammas that reach further": "Try one with --gamma",
    " (a callable that is definite can say so, in kernels.Function(f, definite=True))": "",
    ", 'precomputed', a kernel object or a callable": "",
}


def in_flags(message: str, culprit: str = "") -> str:
    """Rewrite the names of Python arguments in a message of the library as options."""

    def flag(match: re.Match[str]) -> str:
        name, _, value = match.groups()
        if value == "None":
            return f"no {_FLAGS[name]}"
        if value is None and name in _PLAIN_WORDS and (name != culprit or match.start()):
            return name
        return _FLAGS[name] + (f" {value}" if value else "")

    message = re.sub(r"(?<=must be )None(, | or )|,? or None\b", "", message)
    for python, here in _PHRASES.items():
        message = message.replace(python, here)
    return _SETTING.sub(flag, message).replace("select_gamma", "--gamma search")


def _aligned(cells: Cells) -> Iterator[str]:
    """Set the first column to the left, and the others to the right."""
    widths = [max(map(width, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        gaps = [" " * (size - width(cell)) for cell, size in zip(row, widths, strict=True)]
        rest = [gap + cell for gap, cell in zip(gaps[1:], row[1:], strict=True)]
        yield "  ".join(["  ", row[0] + gaps[0], *rest]).rstrip()


def _lines(section: Section, rest: str) -> Iterator[str]:
    """Lay out a section. `rest` says where the tables are in full."""
    yield section.title
    after_grid = False
    for part in section.parts:
        if isinstance(part, Line):
            yield "\n" * after_grid + f"  {part.name:<19}{part.text}"
        else:
            panels, cut = part.excerpt()
            yield f"\n  {part.title}" + f": {part.note}" * bool(part.note)
            yield "\n\n".join("\n".join(_aligned(cells)) for cells in panels)
            if cut:
                yield f"    {cut} {rest}"
        after_grid = isinstance(part, ReportTable)


def _json(value: Any, indent: str = "\n") -> str:
    """Write JSON, which has no NaN, with a line for each row of a matrix and not for each entry."""
    inner = indent + "  "
    if isinstance(value, dict):
        items = (f"{inner}{json.dumps(str(k))}: {_json(v, inner)}" for k, v in value.items())
        return f"{{{','.join(items)}{indent}}}"
    if getattr(value, "ndim", 0) > 1:
        return f"[{','.join(inner + _json(row) for row in value)}{indent}]"
    if hasattr(value, "tolist"):
        value = value.tolist()
    try:
        return json.dumps(value, allow_nan=False)
    except (TypeError, ValueError):
        if isinstance(value, list | tuple):
            return f"[{', '.join(map(_json, value))}]"
        return "null" if isinstance(value, float) else json.dumps(str(value))


class Report:
    """Sections for a reader and facts for a program. One or the other is printed at the end."""

    def __init__(self, outputs: Outputs) -> None:
        self._outputs = outputs
        self.sections: list[Section] = []
        self.facts: dict[str, Any] = {}
        self.warnings: list[str] = []
        self.rest = "--report FILE.html and --json give them all."
        """Where a table that was cut short can be found."""
        if outputs.page:
            self.rest = f"{printable(outputs.page)} has them all."

    def heading(self, text: str, topic: str = "Results") -> None:
        """Start a section."""
        self.sections.append(Section(printable(text), topic))

    def say(self, name: str, text: str, whole: str = "") -> None:
        """Add a named line to the section. The page has `whole` too, if `text` is cut short."""
        self.sections[-1].parts.append(Line(*map(printable, (name, text, whole * (whole != text)))))

    def name_all(self, name: str, items: Sequence[object], most: int = 12) -> None:
        """Add a line that lists some items."""
        self.say(name, listed(items, most), listed(items, len(items)))

    def table(self, grid: ReportTable) -> None:
        """Add a table to the section."""
        self.sections[-1].parts.append(grid)

    def record(self, **facts: Any) -> None:
        """Add to what --json prints."""
        self.facts.update(facts)

    @contextlib.contextmanager
    def part(self, name: str) -> Iterator[None]:
        """Gather what the block records under one key of the JSON."""
        outer = self.facts
        self.facts = {}
        yield
        self.facts = {**outer, name: self.facts}

    def warn(self, *messages: str) -> None:
        """Print warnings at once, each only once: a long fit may follow."""
        for message in messages:
            if message not in self.warnings:
                self.warnings.append(message)
                # There the JSON goes to standard error, and must stand alone.
                if not (self._outputs.json and self._outputs.piped):
                    _alert("Warning", message)

    def emit(self) -> None:
        """Print the report, on standard error if standard output has the result."""
        if self._outputs.json:
            text = _json({**self.facts, "warnings": self.warnings})
        else:
            text = "\n\n".join("\n".join(_lines(part, self.rest)) for part in self.sections)
        print(text, file=sys.stderr if self._outputs.piped else sys.stdout, flush=True)


def _alert(kind: str, message: str) -> None:
    over_bar = "\r\x1b[K" if sys.stderr.isatty() else ""
    print(f"{over_bar}{kind}: {printable(message)}", file=sys.stderr)


def _fault(error: Exception) -> str | None:
    """Return the message for a fault in the input or the arguments, and None for a bug."""
    if isinstance(error, UsageError):
        return str(error)
    from ...errors import KernfoldError, ModelFileError

    if isinstance(error, ModelFileError):
        return str(error)
    if isinstance(error, KernfoldError):
        return in_flags(str(error), getattr(error, "name", ""))
    if isinstance(error, MemoryError):
        return "Out of memory. Try a smaller -k, --rank or --memory-limit."
    from duckdb import IOException

    if isinstance(error, OSError | IOException):
        return f"{error}. Check the paths, their permissions and the free space, in TMPDIR too."
    return None


@contextlib.contextmanager
def reporting(outputs: Outputs) -> Iterator[Report]:
    """Yield a report and print it, or print the fault that stopped the block and exit with 2."""
    report = Report(outputs)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: report.warn(in_flags(str(message)))
            yield report
        report.emit()
    except BrokenPipeError:
        raise  # The reader has seen enough, and Typer leaves quietly.
    except Exception as error:
        if (message := _fault(error)) is None:
            raise
        _alert("Error", message)
        raise typer.Exit(2) from None
