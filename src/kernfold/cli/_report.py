"""The report, as text or JSON, and faults and warnings in the words of the command line."""

import contextlib
import json
import math
import re
import sys
import unicodedata
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import typer

from ._options import Outputs, UsageError

_SPELLED_ALIKE = (
    "kernel", "gamma", "degree", "coef0", "rank", "tol", "max_iter", "memory_limit", "shrinkage",
    "shrinkage_target", "priors", "pooling",
)  # fmt: skip
_FLAGS = {"n_components": "-k", "eigen_solver": "--solver", "n_jobs": "--jobs"} | {
    name: "--" + name.replace("_", "-") for name in _SPELLED_ALIKE
}
# An argument whose name is also a plain word is taken for one only where it is given a value.
_SETTING = re.compile(rf"(?<![\w'-])({'|'.join(_FLAGS)})(?: ?= ?(['\"]?)([\w.+-]*\w)\2)?(?![\w'])")
_PLAIN_WORDS = ("kernel", "rank", "degree", "priors")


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
    message = message.replace("unless y is given", "unless --label names classes")
    return _SETTING.sub(flag, message).replace("select_gamma", "--gamma search")


def _printable(text: str) -> str:
    """Spell out control characters, which a terminal would obey."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)


def _width(text: str) -> int:
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in text)


def _plain(value: Any) -> Any:
    """Return `value` in the types of JSON, which has no NaN."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


class Report:
    """Lines for a reader and facts for a program. One or the other is printed at the end."""

    def __init__(self, outputs: Outputs) -> None:
        self._outputs = outputs
        self._lines: list[str] = []
        self._facts: dict[str, Any] = {}
        self._warnings: list[str] = []

    def heading(self, text: str) -> None:
        """Start a section."""
        self._lines += [""] * bool(self._lines) + [_printable(text)]

    def say(self, name: str, text: str) -> None:
        """Add a named line to the section."""
        self._lines.append(_printable(f"  {name:<19}{text}"))

    def table(self, rows: Sequence[Sequence[object]]) -> None:
        """Add a table, with its first column to the left and the others to the right."""
        cells = [[_printable(str(cell)) for cell in row] for row in rows]
        widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
        self._lines.append("")
        for row in cells:
            gaps = [" " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)]
            rest = [gap + cell for gap, cell in zip(gaps[1:], row[1:], strict=True)]
            self._lines.append("  ".join(["", row[0] + gaps[0], *rest]).rstrip())

    def record(self, **facts: Any) -> None:
        """Add to what --json prints."""
        self._facts.update(facts)

    @contextlib.contextmanager
    def part(self, name: str) -> Iterator[None]:
        """Gather what the block records under one key of the JSON."""
        outer, self._facts = self._facts, {}
        yield
        self._facts = {**outer, name: self._facts}

    def warn(self, *messages: str) -> None:
        """Print warnings at once, each only once: a long fit may follow."""
        for message in messages:
            if message not in self._warnings:
                self._warnings.append(message)
                # There the JSON goes to standard error, and must stand alone.
                if not (self._outputs.json and self._outputs.piped):
                    _alert("Warning", message)

    def emit(self) -> None:
        """Print the report, on standard error if standard output has the result."""
        text = "\n".join(self._lines)
        if self._outputs.json:
            facts = _plain({**self._facts, "warnings": self._warnings})
            text = json.dumps(facts, indent=2, default=str)
        print(text, file=sys.stderr if self._outputs.piped else sys.stdout, flush=True)


def _alert(kind: str, message: str) -> None:
    over_bar = "\r\x1b[K" if sys.stderr.isatty() else ""
    print(f"{over_bar}{kind}: {_printable(message)}", file=sys.stderr)


def _fault(error: Exception) -> str | None:
    """Return the message for a fault in the input or the arguments, and None for a bug."""
    if isinstance(error, UsageError):
        return str(error)
    from ..errors import KernfoldError, ModelFileError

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
