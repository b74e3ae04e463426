"""The output files: each is checked before the work, and written whole or not at all."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from .._store.atomic import replacing
from .errors import UsageError
from .options.job import Outputs
from .report.report import Report
from .words import listed

_TABLE_FORMATS = (".csv", ".tsv", ".parquet")
_PLOT_FORMATS = (".png", ".svg", ".pdf", ".jpg", ".jpeg", ".eps", ".tif", ".tiff", ".webp")
_FORMATS = {"-o": _TABLE_FORMATS, "--plot": _PLOT_FORMATS, "--report": (".html", ".htm")}


def _files(outputs: Outputs) -> dict[str, Path]:
    table = None if outputs.piped else outputs.table
    paths = {"-o": table, "--plot": outputs.plot, "--save": outputs.model, "--report": outputs.page}
    return {flag: path for flag, path in paths.items() if path is not None}


def _same(a: Path, b: Path) -> bool:
    if a.exists() and b.exists():
        return a.samefile(b)
    return os.path.realpath(a) == os.path.realpath(b)


def check_outputs(outputs: Outputs, *inputs: Path) -> None:
    """Refuse, before any work is done, an output that cannot or must not be written."""
    for name, value in vars(outputs.plot_options).items():
        if value and not outputs.drawn:
            raise UsageError(f"--{name} needs a picture. Add --plot FILE or --report FILE.html.")
    taken = dict.fromkeys(inputs, "an input, and would be overwritten")
    for flag, path in _files(outputs).items():
        folder = Path(os.path.realpath(path)).parent
        formats = _FORMATS.get(flag)
        if clash := next((other for other in taken if _same(path, other)), None):
            fault = f"is {taken[clash]}. Choose another file"
        elif path == Path("-") or (path.exists() and not path.is_file()):
            fault = "is not a file. Give the name of a file"
        elif formats and path.suffix.lower() not in formats:
            fault = f"has no known format. End the name in one of {listed(formats)}"
        elif not folder.is_dir():
            fault = "is in a folder that does not exist. Create the folder first"
        elif not all(os.access(p, os.W_OK) for p in (folder, path) if p.exists()):
            fault = "cannot be written: permission is denied. Choose another file"
        else:
            taken[path] = f"also given to {flag}"
            continue
        raise UsageError(f"{flag} {path} {fault}.")


@contextlib.contextmanager
def drafts(outputs: Outputs, report: Report) -> Iterator[Outputs]:
    """Yield temporary files, which replace the outputs once all of them are written."""
    files = _files(outputs)
    with contextlib.ExitStack() as stack:
        made = {flag: stack.enter_context(replacing(path)) for flag, path in files.items()}
        table = made.get("-o", outputs.table)
        page = made.get("--report")
        yield Outputs(table, made.get("--plot"), made.get("--save"), page=page)
    report.record(written=[str(path) for path in files.values()])
    if files:
        report.heading(f"Wrote {listed(files.values())}")
    elif not outputs.piped:
        report.heading(
            "Nothing was written. Add -o FILE for the result, --plot FILE or --report FILE.html."
        )
