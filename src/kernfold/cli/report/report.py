"""The report as text or JSON, and the printing of warnings and errors."""

import contextlib
import json
import sys
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import typer

from ..._messages import Message
from ..errors import UsageError, in_flags
from ..options.job import Outputs
from ..words import listed, printable
from .table import Cells, Line, ReportTable, Section, width


def _aligned(cells: Cells) -> Iterator[str]:
    """Set the first column to the left, and the others to the right."""
    widths = [max(map(width, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        gaps = [" " * (size - width(cell)) for cell, size in zip(row, widths, strict=True)]
        rest = [gap + cell for gap, cell in zip(gaps[1:], row[1:], strict=True)]
        yield "  ".join(["  ", row[0] + gaps[0], *rest]).rstrip()


def _lines(section: Section, where_in_full: str) -> Iterator[str]:
    """Lay out a section as text."""
    yield section.title
    after_table = False
    for part in section.parts:
        if isinstance(part, Line):
            if after_table:
                yield ""
            yield f"  {part.name:<19}{part.text}"
        else:
            panels, cut = part.excerpt()
            yield ""
            yield f"  {part.title}: {part.note}" if part.note else f"  {part.title}"
            yield "\n\n".join("\n".join(_aligned(cells)) for cells in panels)
            if cut:
                yield f"    {cut} {where_in_full}"
        after_table = isinstance(part, ReportTable)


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
        self.where_in_full = "--report FILE.html and --json give them all."
        """Where a table that was cut short can be found."""
        if outputs.page:
            self.where_in_full = f"{printable(outputs.page)} has them all."

    def heading(self, text: str, topic: str = "Results") -> None:
        """Start a section."""
        self.sections.append(Section(printable(text), topic))

    def say(self, name: str, text: str, whole: str = "") -> None:
        """Add a named line to the section. The page has `whole` too, if `text` is cut short."""
        if whole == text:
            whole = ""
        self.sections[-1].parts.append(Line(printable(name), printable(text), printable(whole)))

    def name_all(self, name: str, items: Sequence[object]) -> None:
        """Add a line that lists the first few items. The page lists them all."""
        self.say(name, listed(items), listed(items, len(items)))

    def table(self, table: ReportTable) -> None:
        """Add a table to the section."""
        self.sections[-1].parts.append(table)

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
                # With -o - the JSON goes to standard error, where nothing else may stand.
                if not (self._outputs.json and self._outputs.piped):
                    _alert("Warning", message)

    def emit(self) -> None:
        """Print the report, on standard error if standard output has the result."""
        if self._outputs.json:
            text = _json({**self.facts, "warnings": self.warnings})
        else:
            text = "\n\n".join(
                "\n".join(_lines(part, self.where_in_full)) for part in self.sections
            )
        print(text, file=sys.stderr if self._outputs.piped else sys.stdout, flush=True)


def _alert(kind: str, message: str) -> None:
    over_bar = "\r\x1b[K" if sys.stderr.isatty() else ""
    print(f"{over_bar}{kind}: {printable(message)}", file=sys.stderr)


def _pass_on(warning: Any, report: Report) -> None:
    """Give a warning of the library, unless the command has its own, with the table's lines."""
    is_for_python = not (warning.args and isinstance(warning.args[0], Message))
    if not (type(warning).__name__ == "DomainWarning" and is_for_python):
        report.warn(in_flags(warning))


def _fault(error: Exception) -> str | None:
    """Return the message for a fault in the input or the arguments, and None for a bug."""
    if isinstance(error, UsageError):
        return str(error)
    from ...errors import KernfoldError

    if isinstance(error, KernfoldError):
        return in_flags(error)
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
            warnings.showwarning = lambda warning, *_: _pass_on(warning, report)
            yield report
        report.emit()
    except BrokenPipeError:
        raise  # The reader has seen enough, and Typer leaves quietly.
    except Exception as error:
        message = _fault(error)
        if message is None:
            raise
        _alert("Error", message)
        raise typer.Exit(2) from None
