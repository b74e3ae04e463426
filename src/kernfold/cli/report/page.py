"""`--report`: the report as one page, with its tables in full and its figures inside it."""

import base64
import itertools
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2

from ... import __version__
from ..._estimators.catalogue import method_of
from ..options.job import Job
from ..words import printable
from .methods_text import paragraph
from .paths import file_name
from .pictures import Picture
from .report import Report
from .table import Cells, Line, ReportTable

_BLOCK_ROWS = 45
"""A long table is set in blocks, side by side if they are narrow. One fills a printed page."""


@dataclass(frozen=True)
class _Table:
    """A table as the page sets it. If its section shows it `cut`, its `blocks` come at the end."""

    number: int
    content: ReportTable
    panels: list[Cells]
    cut: str

    @property
    def blocks(self) -> list[Cells]:
        panels = self.content.panels(range(len(self.content.names)))
        return [
            [cells[0], *cells[start : start + _BLOCK_ROWS]]
            for cells in panels
            for start in range(1, len(cells), _BLOCK_ROWS)
        ]


def write_page(path: Path, job: Job, model: Any, pictures: list[Picture], report: Report) -> None:
    """Write all that `report` holds so far."""
    numbers = itertools.count(1)
    sections = []
    long_tables: list[_Table] = []
    for section in report.sections:
        lines = [part for part in section.parts if isinstance(part, Line)]
        contents = (part for part in section.parts if isinstance(part, ReportTable))
        tables = [_Table(next(numbers), content, *content.excerpt()) for content in contents]
        # Tables of like height stand side by side.
        shelves = [list(shelf) for _, shelf in itertools.groupby(tables, lambda t: bool(t.cut))]
        sections.append((section, lines, shelves))
        long_tables += (table for table in tables if table.cut)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("kernfold.cli", "report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["without_folders"] = job.command.without_folders
    # As images, the figures can neither clash by their ids nor run anything.
    figures = [(picture.caption, base64.b64encode(picture.svg()).decode()) for picture in pictures]
    stream = environment.get_template("page.html").stream(
        title=job.outputs.plot_options.title
        or f"{method_of(model).title} of {file_name(job.reading.path)}",
        command=printable(job.command.text),
        version=__version__,
        warnings=list(map(printable, report.warnings)),
        sections=sections,
        figures=figures,
        method=paragraph(model, report.facts),
        long_tables=long_tables,
    )
    stream.dump(str(path), encoding="utf-8", errors="backslashreplace")
