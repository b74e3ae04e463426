"""The installed command, in a process of its own."""

import os
import subprocess
import sys
import types
from pathlib import Path

import pandas as pd
import pytest
from matplotlib.image import imread

from kernfold.cli import main

EXAMPLES = Path(__file__).parents[2] / "examples"
posix = pytest.mark.skipif(os.name != "posix", reason="needs sh or a pseudo-terminal")


@pytest.mark.parametrize("command", ["", "kpca", "lda", "monitor", "apply", "info", "demo"])
def test_help_has_examples(cli, command):
    assert "Example" in cli.text(f"{command} --help")


def test_help_imports_nothing_heavy(shell, monkeypatch):
    """Every command's options are declared before any help is printed, so one stands for all."""
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    done = shell("kernfold", "kpca", "--help")
    assert done.returncode == 0 and "Example" in done.stdout
    imported = {line.split()[-1] for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "sklearn", "duckdb", "matplotlib"}


def test_a_fault_gives_status_2_and_one_line(shell):
    done = shell(sys.executable, "-m", "kernfold", "lda", "absent.csv")
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr == "Error: lda needs the column of classes. Name it with --label.\n"


@posix
def test_the_penguins_example(cli, shell):
    """The shell works out each command's words, and the commands run in this process."""
    stand_in = 'kernfold() { printf "%s\\t" "$@"; echo; }; . "$0"'
    done = shell("sh", "-c", stand_in, EXAMPLES / "penguins.sh")
    assert (done.returncode, done.stderr) == (0, "")
    for line in done.stdout.splitlines():
        result = cli.run(*line.split("\t")[:-1])
        assert (result.exit_code, result.stderr) == (0, "")
    result = pd.read_csv("penguins-predicted.csv")
    assert (len(result), result.predicted.isna().sum()) == (344, 2)
    assert (result.predicted == result.species).sum() == 338
    assert imread("penguins.png").std() > 0 and imread("penguins-kpca.png").std() > 0


def test_on_windows_a_name_with_brackets_is_no_pattern(frame, monkeypatch):
    Path("out1.csv").write_text("mine")
    windows = types.SimpleNamespace(**vars(os) | {"name": "nt"})
    monkeypatch.setattr("typer.core.os", windows)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.setattr(sys, "argv", ["kernfold", "kpca", "t.csv", "-o", "out[1].csv"])
    with pytest.raises(SystemExit, match="0"):
        main()
    assert Path("out1.csv").read_text() == "mine" and len(pd.read_csv("out[1].csv")) == 60


@posix
def test_a_terminal_gets_a_progress_bar_and_any_letters(shell, frame, monkeypatch):
    import termios

    frame.assign(y=["猫", "犬", "鰻"] * 20).to_csv("t.csv", index=False)
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    ours, theirs = os.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    words = ["kernfold", "lda", "t.csv", "--label", "y"]
    done = subprocess.run(words, stdout=subprocess.PIPE, stderr=theirs, timeout=300)
    os.set_blocking(ours, False)
    assert b"Fitting" in os.read(ours, 10_000)
    assert done.returncode == 0 and rb"\u732b" in done.stdout
    os.close(ours)
    os.close(theirs)
