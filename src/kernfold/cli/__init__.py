"""The `kernfold` command. Only `main` is public.

Importing this loads no numerical library, so that `--help` answers at once.
"""

import io
import signal
import sys

from .commands.app import app as _app

__all__ = ["main"]


def main() -> None:
    """Run the command line, and exit with its status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Unwinding removes the scratch files, which can be as large as the input.
    signal.signal(signal.SIGTERM, lambda number, _frame: sys.exit(128 + number))
    # On Windows, Typer would take out[1].csv for a pattern, and put out1.csv in its place.
    _app(prog_name="kernfold", windows_expand_args=False)
