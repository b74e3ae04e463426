import numpy as np
import pytest
from plot.drawn import axes, notes, words
from sklearn.datasets import make_circles

import kernfold as kf
from kernfold.plot import ControlChartDisplay, GammaCurveDisplay


def test_alarms_are_the_errors_above_the_limit():
    display = ControlChartDisplay([0.1, 3, 2, np.nan, 5], 2).plot(axes())
    np.testing.assert_array_equal(display.alarms_.get_offsets(), [[1, 3], [4, 5]])
    assert "Control chart: 2 of 4 rows above the limit" in words(display.figure_)
    assert display.ax_.get_yscale() == "log"


def test_an_error_of_zero_and_a_far_limit_are_in_view():
    low, high = ControlChartDisplay([0, 1], 50).plot(axes()).ax_.get_ylim()
    assert low <= 0 and high >= 50
    assert ControlChartDisplay([1, 2], 5000).plot(axes()).ax_.get_ylim()[1] >= 5000


def test_a_million_rows_lose_no_alarm():
    errors = np.random.default_rng(0).uniform(0.1, 1, 1_000_001)
    errors[[123_456, 123_457, -1]] = 7, np.nan, 9
    display = ControlChartDisplay(errors, 2).plot(axes())
    alarms = np.asarray(display.alarms_.get_offsets())
    assert alarms[:, 1].tolist() == [7, 9]
    assert alarms[:, 0] == pytest.approx([123_456, 1_000_000], abs=251)
    assert notes(display.ax_) == "The band shows the range within each run of 251 rows"


def test_the_gamma_curve_needs_a_score_for_each_gamma():
    with pytest.raises(kf.DimensionMismatchError, match="3 numbers"):
        GammaCurveDisplay([1, 2, 3], [1, 2])
    with pytest.raises(kf.InvalidParameterError, match="select_gamma"):
        GammaCurveDisplay.from_selection(0.5)


def test_the_alarms_of_a_detector_are_the_rows_that_it_rejects():
    rows = np.random.default_rng(0).normal(size=(300, 3))
    rows[280:] += 4
    detector = kf.KernelPCADetector().fit(rows[:200])
    display = ControlChartDisplay.from_estimator(detector, rows, ax=axes())
    alarms = display.alarms_.get_offsets()[:, 0].tolist()
    assert alarms == np.flatnonzero(detector.predict(rows) == -1).tolist()
    assert set(range(280, 300)) <= set(alarms)


def test_the_gamma_curve_shows_the_search():
    search = kf.select_gamma(*make_circles(100, factor=0.3, noise=0.1, random_state=0))
    display = GammaCurveDisplay.from_selection(search, ax=axes())
    np.testing.assert_array_equal(display.line_.get_data(), [search.gammas, search.scores])
    assert display.ax_.lines[1].get_xdata()[0] == search.gamma
    assert display.ax_.get_ylabel().lower() == search.criterion.lower()


def test_each_statistic_that_is_watched_has_a_panel():
    rows = np.random.default_rng(0).normal(size=(220, 3)) * [3, 1, 1]
    rows[200:210, 0] = 30
    rows[210:, 2] = 9
    detector = kf.KernelPCADetector(1, kernel="linear", statistic="both").fit(rows[:200])
    display = ControlChartDisplay.from_estimator(detector, rows, ax=axes())
    error, t2 = ({*panel.alarms_.get_offsets()[:, 0]} for panel in (display, display.t2_panel))
    assert error >= {*range(210, 220)} and t2 >= {*range(200, 210)}
    assert error | t2 == {*np.flatnonzero(detector.predict(rows) == -1)}
    assert [ax.get_ylabel() for ax in display.ax_] == ["Reconstruction error", "Hotelling's T²"]
    detector.set_params(statistic="t2").fit(rows[:200])
    assert "Hotelling's T²" in words(ControlChartDisplay.from_estimator(detector, rows).figure_)
