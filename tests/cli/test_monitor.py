"""`kernfold monitor`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from naive_kernels import normal
from numpy.testing import assert_allclose
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from kernfold import KernelPCADetector
from kernfold._methods.detector.leverage import Leverage

NAMES = ["flow", "=heat<b>", "level", "speed"]


def plant(n, seed):
    readings = normal(n, 2, seed) @ normal(2, 4, 7) + 0.1 * normal(n, 4, seed + 9)
    return pd.DataFrame(readings * [1, 100, 0.01, 1], columns=NAMES)


NORMAL, NEW = plant(250, 0), plant(60, 1)
NEW.loc[40:, NAMES[1]] += 150


@pytest.fixture(autouse=True)
def _tables(_in_an_empty_folder):
    NORMAL.to_csv("normal.csv", index=False)
    NEW.to_csv("new.csv", index=False)


def by_the_library(**arguments):
    return make_pipeline(StandardScaler(), KernelPCADetector(**arguments)).fit(NORMAL)


def test_the_result_the_page_and_the_saved_model(cli, figures):
    report = cli.report("monitor normal.csv new.csv -o out.csv --report page.html --save model")
    result = pd.read_csv("out.csv")
    assert list(result) == ["margin", "predicted", "blame"]
    assert_allclose(result.margin, by_the_library().decision_function(NEW), 1e-6)
    assert (result.predicted[40:] == -1).all()
    assert (result.blame[40:] == "'=heat<b>").all()
    assert report["alarms"] == (result.predicted < 0).sum() < 23
    assert report["longest_run"] >= 20
    assert (report["rows_scored"], report["normal"]["rows_fitted"]) == (60, 250)
    page = Path("page.html").read_text("utf-8")
    assert page.count("<img") == 2
    assert "fitted to 250 normal rows" in page
    assert "heat<b>" not in page
    pd.testing.assert_frame_equal(cli.result("apply model new.csv"), result)


@pytest.mark.parametrize("option", ["--biplot", "--ellipses", "--axes", "--names"])
def test_the_options_of_a_scatter_plot_are_not_offered(cli, option):
    assert option in cli.text("kpca --help") and option not in cli.text("monitor --help")
    assert option in cli.error(f"monitor normal.csv --plot a.png {option}")


def test_each_new_row_is_scored_once(cli, monkeypatch):
    by_the_library()[-1].save("model")
    scored = []
    values = Leverage.values

    def watched(self, *arguments):
        scored.append(len(arguments[-1]))
        return values(self, *arguments)

    monkeypatch.setattr(Leverage, "values", watched)
    cli.text("apply model new.csv")
    assert sum(scored) == len(NEW)


def test_lags_reach_across_batches_and_gaps(cli, monkeypatch):
    monkeypatch.setattr(
        "kernfold.cli.tables.base.Table.batches",
        lambda table, *_: (
            slice(at, min(at + 7, table.n_rows)) for at in range(0, table.n_rows, 7)
        ),
    )
    with_a_gap = NEW.copy()
    with_a_gap.loc[13, "flow"] = np.nan
    with_a_gap[NAMES[::-1]].to_csv("new.csv", index=False, sep=";", decimal=",")
    result = cli.result("monitor normal.csv new.csv --lags 2 --false-alarm-rate 5%")
    expected = by_the_library(lags=2, false_alarm_rate=0.05).decision_function(NEW)
    expected[13:16] = np.nan
    assert_allclose(result.margin, expected, 1e-6)
    assert result.iloc[13:16].isna().all(axis=None)


def test_rows_whose_lags_cross_a_gap_are_not_fitted(cli):
    NORMAL.assign(flow=NORMAL.flow.where(NORMAL.index != 100)).to_csv("normal.csv", index=False)
    result = cli.result("monitor normal.csv --lags 2 --save model")
    assert np.flatnonzero(result.margin.isna()).tolist() == [100, 101, 102]
    assert cli.report("info model")["rows_fitted"] == 247


def test_two_sheets_of_one_workbook(cli):
    with pd.ExcelWriter("plant.xlsx") as book:
        NORMAL.to_excel(book, sheet_name="May", index=False)
        NEW.to_excel(book, sheet_name="June", index=False)
    words = "monitor plant.xlsx plant.xlsx --sheet May"
    assert cli.report(f"{words} --new-sheet June")["rows_scored"] == 60
    assert "--new-sheet" in cli.warnings(words)


@pytest.mark.parametrize(
    ("name", "times"),
    [("clock", -0.05 * np.arange(310)), ("Time (s)", abs(normal(310, 1)).cumsum())],
)
def test_a_column_of_times_is_no_sensor(cli, name, times):
    NORMAL.assign(**{name: times[:250]}).to_csv("normal.csv", index=False)
    NEW.assign(**{name: times[250:]}).to_csv("new.csv", index=False)
    result = cli.result("monitor normal.csv new.csv")
    assert_allclose(result[name], times[250:])
    assert_allclose(result.margin, by_the_library().decision_function(NEW), 1e-6)


def test_a_sorted_sensor_is_no_column_of_times(cli):
    NORMAL.sort_values("flow").to_csv("normal.csv", index=False)
    assert cli.report("monitor normal.csv new.csv")["features"] == NAMES


def test_one_table_has_its_own_outliers_flagged(cli):
    table = pd.concat([NORMAL, NEW[40:44]])
    table.to_csv("normal.csv", index=False)
    result = cli.result("monitor normal.csv --false-alarm-rate 0.02 --plot chart.png")
    expected = KernelPCADetector(false_alarm_rate=0.02).fit_predict(
        StandardScaler().fit_transform(table)
    )
    assert result.predicted.tolist() == expected.tolist()
    assert (result.predicted[250:] == -1).all()
    assert (result.blame[250:] == "'=heat<b>").all()


def test_groups_set_the_limit(cli):
    NORMAL.assign(batch=np.arange(250) // 50).to_csv("normal.csv", index=False)
    scaled = StandardScaler().fit_transform(NORMAL)
    model = KernelPCADetector().fit(scaled, groups=np.arange(250) // 50)
    limits = cli.report("monitor normal.csv new.csv --group batch")["limits"]
    assert limits["mahalanobis"] == pytest.approx(model.mahalanobis_limit_)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("new.csv --false-alarm-rate 5", "--false-alarm-rate must be"),
        ("new.csv --lags 300", "--lags 300"),
        ("new.csv --statistic q", "--statistic must be"),
        ("new.csv --gamma search", "is for kpca and lda"),
        ("new.csv -o new.csv", "is an input"),
        ("absent.csv --save model", "absent.csv"),
    ],
)
def test_a_fault_is_named_and_nothing_is_written(cli, words, cause):
    assert cause in cli.error(f"monitor normal.csv {words}")
