"""What may mislead gets a warning, and clean tables get none."""

import os
import re
import shlex
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn import datasets

import kernfold
from kernfold.cli.guards import extremes

FEATURES = ["a", "b", "c"]


@pytest.mark.parametrize(
    "name", ["iris", "wine", "breast_cancer", "digits", "diabetes", "linnerud"]
)
def test_a_clean_table_draws_no_warning(cli, name):
    table = getattr(datasets, f"load_{name}")(as_frame=True).frame
    table.to_csv("t.csv", index=False)
    if name in ("diabetes", "linnerud"):
        assert not cli.warnings("kpca t.csv")
    else:
        assert not cli.warnings("lda t.csv --label target --save m") + cli.warnings("apply m t.csv")


@pytest.mark.parametrize(
    ("code", "share", "values"),
    [
        (-200, 0.9, "wide"),
        (-999, 0.02, "b"),
        (9999, 0.1, "b"),
        (-99.9, 0.3, "c"),
        (-1, 0.2, "b"),
        (0, 0.2, "narrow"),
        (9, 0.1, "rating"),
        (1e36, 0.02, "a"),
    ],
)
def test_a_code_for_a_missing_value_is_named(cli, frame, code, share, values):
    made = {
        "wide": (frame.a * 9).abs() ** 1.7,
        "narrow": frame.c + 7,
        "rating": frame.index % 5 + 1,
    }
    column = np.array(made[values] if values in made else frame[values], float)
    column[3 : 3 + round(60 * share)] = code
    frame.assign(b=column).to_csv("t.csv", index=False)
    (warning,) = cli.report("kpca t.csv")["warnings"]
    assert "'b'" in warning and f"--missing={code:g}." in warning
    assert "lies apart" not in cli.warnings(f"kpca t.csv --missing={code:g}")


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ({0: [900, 950, 1010]}, "line 2 lies far"),
        ({7: [5e3, 2e5, 99.5], 30: [6e3, 2e5, 80.5]}, "lines 9, 32 lie far"),
        ({7: [5.1, 20512.0, 0.1]}, "line 9, 20512 lies far from the rest of column 'b'"),
    ],
)
def test_far_rows_and_cells_are_named(cli, frame, rows, words):
    for row, values in rows.items():
        frame.loc[row, FEATURES] = values
    frame.to_csv("t.csv", index=False)
    (warning,) = cli.report("kpca t.csv")["warnings"]
    assert words in warning


def test_a_second_header_among_the_values_is_known_by_its_steps(cli):
    X = np.random.default_rng(0).uniform(0, 9, (30, 6)).round(2)
    pd.DataFrame(np.vstack([np.arange(1, 7), X])).add_prefix("band").to_csv("t.csv", index=False)
    assert "Line 2 runs in equal steps" in cli.warnings("kpca t.csv")


@settings(max_examples=30)
@given(arrays(float, (90, 3), elements=st.sampled_from([np.nan, *range(-6, 7)])))
def test_the_ends_of_the_columns_do_not_depend_on_the_blocks(X):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(extremes, "_CELLS_AT_ONCE", 1)
        found = extremes._ends(X)
    for sign, tops in zip((1, -1), found, strict=True):
        for column, top in zip(sign * X.T, tops.T, strict=True):
            assert list(top[np.isfinite(top)]) == sorted(set(column[~np.isnan(column)]))[::-1][:8]


def lines_named(warnings):
    places = re.findall(r"lines? ([\d, ]+)", warnings)
    return sorted(map(int, re.findall(r"\d+", " ".join(places))))


@pytest.mark.parametrize(
    ("statistics", "names"),
    [
        (["sum"], ["Summe"]),
        (["mean", "std", "min", "max"], ["Mean", "SD", "Min", "Max"]),
        (["min", "max", "mean"], ["min", "max", "AVERAGE"]),
        (["median"], ["Median of all"]),
    ],
)
def test_summaries_below_the_table_are_named(cli, frame, statistics, names):
    frame.insert(0, "name", [f"s{i}" for i in range(60)])
    rows = frame[FEATURES].agg(statistics).round(4).assign(name=names)
    pd.concat([frame, rows]).to_csv("t.csv", index=False)
    assert lines_named(cli.warnings("kpca t.csv")) == list(range(62, 62 + len(names)))


@pytest.mark.parametrize("where", ["after each group", "at the end"])
def test_the_means_of_groups_are_named(cli, frame, where):
    frame = frame.sort_values("y").assign(name=[f"s{i}" for i in range(60)])
    means = frame.groupby("y", as_index=False)[FEATURES].mean().round(3)
    table = pd.concat([frame, means.assign(name=means.y + " mean")], ignore_index=True)
    lines = [62, 63, 64]
    if where == "after each group":
        table = table.sort_values("y", kind="stable")
        lines = [22, 43, 64]
    table.loc[[60, 61, 62], "y"] = None
    table.to_csv("t.csv", index=False)
    assert lines_named(cli.warnings("kpca t.csv")) == lines


def test_a_person_or_a_grade_is_no_summary(cli, frame):
    names = [f"s{i}" for i in range(59)] + ["Max"]
    frame.assign(grade=["poor", "average", "good"] * 20).set_axis(names).to_csv("t.csv")
    report = cli.report("kpca t.csv")
    assert (report["rows_fitted"], report["warnings"]) == (60, [])


def test_names_win_over_positions_and_the_advice_works(cli, frame):
    frame = frame.set_axis([1, 2, 3, "y"], axis=1)
    frame.insert(0, "Sample ID", np.arange(60) + 100)
    frame.to_csv("t.csv", index=False)
    report = cli.report("lda t.csv --label y --ignore 1")
    assert report["features"] == ["2", "3"] and len(report["warnings"]) == 2
    for warning in report["warnings"]:
        advice = shlex.split(re.search(r"(--ignore [^,]*)\.$", warning)[1])
        followed = cli.report("lda", "t.csv", "--label", "y", *advice)
        assert (followed["features"], followed["warnings"]) == (["1", "2", "3"], [])


def test_a_feature_that_is_constant_within_the_classes_is_named(cli, frame):
    frame.assign(legs=[4, 4, 0.1] * 20, one=1).to_csv("t.csv", index=False)
    result = cli.run("lda t.csv --label y")
    assert "'legs' is constant within each class" in result.stderr
    assert re.search(r"legs +n/a", result.stdout) and re.search(r"one +-?0.000", result.stdout)


@pytest.mark.parametrize(
    ("shape", "flag"), [((30, 26), ""), ((20, 300), ""), ((60, 12), "--quadratic")]
)
def test_noise_that_is_separated_is_called_overfitted(cli, shape, flag):
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=shape)).add_prefix("x")
    noise.assign(y=np.arange(shape[0]) % 3).to_csv("t.csv", index=False)
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        assert "--shrinkage auto" in cli.warnings(f"lda t.csv --label y --plot p.svg {flag}")
    assert "Overfitted" in Path("p.svg").read_text()


@pytest.mark.parametrize(
    "flags", ["", "--quadratic", "--kernel rbf --gamma 0.3 --compact", "from Python"]
)
def test_apply_names_rows_far_from_every_class(cli, frame, flags):
    if flags == "from Python":
        kernfold.LDA().fit(frame[FEATURES], frame.y).save("m")
    else:
        cli.text(f"lda t.csv --label y --save m {flags}")
    frame.loc[5, "a"] += 18
    frame.to_csv("t.csv", index=False)
    assert "Far from every class: line 7, by 1" in cli.warnings("apply m t.csv")


def test_a_row_can_be_far_with_each_value_in_its_range(cli, frame):
    frame["d"] = frame.a + np.random.default_rng(1).normal(0, 0.1, 60)
    frame.to_csv("t.csv", index=False)
    cli.text("lda t.csv --label y --save m")
    frame[:1].assign(a=4, d=7).to_csv("t.csv", index=False)
    assert "Far from every class: line 2" in cli.warnings("apply m t.csv")


def test_apply_accounts_for_classes_that_it_never_saw(cli, frame):
    cli.text("lda t.csv --label y --save m")
    accuracy = cli.report("apply m t.csv")["accuracy"]
    frame.assign(y=frame.y.replace("cat", "CAT")).to_csv("t.csv", index=False)
    report = cli.report("apply m t.csv")
    (warning,) = report["warnings"]
    assert "'CAT'" in warning and "--merge-labels" in warning
    assert f"{np.trace(report['confusion']) / 60:.1%}" in warning
    assert (report["rows_tested"], report["rows_of_unknown_class"]) == (40, 20)
    merged = cli.report("apply m t.csv --merge-labels")
    assert (merged["accuracy"], merged["warnings"]) == (accuracy, [])


@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="needs Linux's list of maps")
@pytest.mark.parametrize("words", ["kpca t.csv --label y --plot p.svg", "lda t.csv --label y -k 9"])
@pytest.mark.usefixtures("figures")
def test_no_file_is_deleted_while_it_is_mapped(cli, frame, monkeypatch, tmp_path, words):
    """Windows refuses that, and the file would stay."""
    scratch = tmp_path / "scratch"
    unlink = os.unlink
    mapped = []
    scratch.mkdir()

    def watched(path, **options):
        inode = os.stat(path, **options).st_ino
        maps = Path("/proc/self/maps").read_text().splitlines()
        mapped.append(any(line.split()[4] == str(inode) and str(scratch) in line for line in maps))
        unlink(path, **options)

    monkeypatch.setattr("tempfile.tempdir", str(scratch))
    monkeypatch.setattr(os, "unlink", watched)
    cli.run(words)
    assert mapped and not any(mapped) and not os.listdir(scratch)
