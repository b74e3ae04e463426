"""The library's errors and warnings name flags, and leave the user's own words alone."""

import re

import numpy as np
import pytest
import typer

import kernfold
from kernfold.cli.commands.app import app
from kernfold.cli.errors import FLAGS

each = pytest.mark.parametrize
LIKE_ARGUMENTS = ["rank", "tol", "max_iter=3", "{x}", "{gamma}"]


@each(
    "command, words",
    [
        ("kpca t.csv --jobs 0", "--jobs must be an integer other than 0; got 0."),
        ("kpca t.csv --solver qr", "--solver must be one of 'auto',"),
        ("kpca t.csv --memory-limit lots", "--memory-limit must be a number of bytes"),
        ("kpca t.csv --kernel gauss", "'chi2'; got 'gauss'."),
        ("kpca t.csv -k 5 --rank 3", "--rank must be at least -k (5); got 3."),
        ("kpca t.csv -k 0.9 --kernel sigmoid", "-k 0.9 asks for a share of the variance"),
        ("kpca t.csv --kernel poly --degree 900", "--gamma or --degree"),
        ("lda t.csv --label y -k 3", "-k 3 is too many"),
        ("lda t.csv --label y --min-class-size 30", "set --min-class-size 1."),
    ],
)
def test_an_error_names_flags(cli, frame, command, words):
    assert words in cli.error(command)


@each(
    "options, words",
    [
        ("--tol 1e-30", ["short of --tol 1e-30.", "raise --tol."]),
        ("--solver power --max-iter 1", ["Raise --max-iter or --tol, or use --solver auto."]),
        ("-k 0.99 --rank 3", ["short of -k 0.99. Raise --rank, or lower -k."]),
        ("--gamma 1e6", ["With --gamma 1e+06 the", "or --gamma search."]),
    ],
)
@pytest.mark.filterwarnings("always")
def test_a_warning_names_flags(cli, frame, options, words):
    warnings = cli.warnings(f"kpca t.csv {options}")
    assert [text for text in words if text not in warnings] == []


def test_the_advice_for_a_long_fit_is_a_flag(cli, frame, monkeypatch):
    monkeypatch.setattr("kernfold._methods.kernel.advice.LONG_SECONDS", 0)
    assert "give --rank auto, which measures" in cli.warnings("kpca t.csv")


@each("name", LIKE_ARGUMENTS)
def test_a_class_that_is_named_like_an_argument_is_left_alone(cli, frame, name):
    frame.loc[:2, "y"] = name
    frame.to_csv("t.csv", index=False)
    error = cli.error("lda t.csv --label y --min-class-size 4")
    assert f"Class {name!r} has only 3" in error and "--min-class-size 1" in error


@each("name", LIKE_ARGUMENTS)
def test_a_column_or_a_value_that_is_named_like_an_argument_is_left_alone(cli, frame, name):
    frame.assign(**{name: np.arange(60) % 3}).to_csv("t.csv", index=False)
    assert f"{name!r} is constant within each class" in cli.warnings("lda t.csv --label y")
    assert f"'chi2'; got {name!r}." in cli.error("kpca", "t.csv", "--kernel", name)


def options_of(command):
    return typer.main.get_command(app).commands[command].params


def test_each_flag_in_the_table_is_an_option():
    options = [*options_of("kpca"), *options_of("lda"), *options_of("monitor")]
    spellings = {spelling for option in options for spelling in option.opts}
    assert {flag.split()[0] for flag in FLAGS.values()} <= spellings


def test_the_help_lists_every_kernel():
    (option,) = (option for option in options_of("kpca") if option.name == "kernel")
    assert set(kernfold.kernels._BY_NAME) - set(re.findall(r"\w+", option.help)) == {"precomputed"}


def test_rows_too_close_for_the_default_gamma(cli):
    np.savetxt("tiny.csv", 1e-200 * np.random.default_rng(0).random((20, 3)), delimiter=",")
    assert "The default --gamma is 1 over" in cli.error("kpca tiny.csv --no-standardize")
