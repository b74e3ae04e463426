import functools
import hashlib
import json
import os
import subprocess
import sysconfig
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest
import typer.main
from matplotlib.figure import Figure
from typer.testing import CliRunner

from kernfold.cli.commands.app import app
from kernfold.cli.tables.batches import TextBatches


class Command:
    """Runs `kernfold` in this process, which spares each test the imports."""

    def run(self, *words):
        words = words[0].split() if len(words) == 1 else [str(word) for word in words]
        return CliRunner().invoke(app, words, catch_exceptions=False)

    def text(self, *words):
        result = self.run(*words)
        assert result.exit_code == 0, result.stderr
        return result.stdout

    def report(self, *words):
        return json.loads(self.text(*(words[0].split() if len(words) == 1 else words), "--json"))

    def warnings(self, *words):
        return " ".join(self.report(*words)["warnings"])

    def result(self, words):
        self.text(f"{words} -o result.csv")
        return pd.read_csv("result.csv")

    def error(self, *words):
        before = {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}
        result = self.run(*words)
        assert result.exit_code == 2, result.output
        assert before == {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}
        return result.stderr


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


_database = functools.cache(duckdb.connect)
_parser = functools.cache(typer.main.get_command)


@pytest.fixture(autouse=True)
def _started_once(monkeypatch):
    """Share a database and the parser, whose start would be a third of a small command's time.

    Each table still has a connection of its own. The fuzzing and the installed command start both.
    """
    monkeypatch.setattr(duckdb, "connect", lambda config: _database().cursor())
    monkeypatch.setattr("typer.testing._get_command", _parser)


_cells = {}


@pytest.fixture(autouse=True)
def _parsed_once(monkeypatch):
    """Let DuckDB parse the same cells only once, though hundreds of commands read one table."""
    read_cells = TextBatches._read_cells

    def remembered(batches, batch, missing):
        key = hashlib.sha256(batches._file(batch, ".txt").read_bytes()).digest(), missing
        if key not in _cells:
            _cells[key] = read_cells(batches, batch, missing)
        return _cells[key]

    monkeypatch.setattr(TextBatches, "_read_cells", remembered)


@pytest.fixture
def figures(monkeypatch):
    """The figures that were made. They are not rendered, which takes most of the time."""
    made = []

    def keep(figure, target, **_):
        made.append(figure)
        if isinstance(target, Path):
            target.touch()

    monkeypatch.setattr(Figure, "savefig", keep)
    return made


@pytest.fixture
def cli():
    return Command()


@pytest.fixture
def shell(monkeypatch):
    """Run a program with the installed `kernfold` on the path."""
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    return lambda *words: subprocess.run(words, capture_output=True, text=True, timeout=300)


@pytest.fixture
def frame():
    """Sixty rows of three classes, saved as t.csv."""
    random = np.random.default_rng(0)
    codes = np.arange(60) % 3
    X = (random.normal(size=(60, 3)) + 2 * np.eye(3)[codes]) * [1, 10, 0.1] + [5, 200, 0]
    table = pd.DataFrame(X.round(4), columns=["a", "b", "c"])
    table["y"] = np.array(["cat", "dog", "eel"])[codes]
    table.to_csv("t.csv", index=False)
    return table
