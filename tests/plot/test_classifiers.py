import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.colors import to_hex
from plot.drawn import axes, legend, notes, words
from sklearn.datasets import load_digits, load_iris, load_wine
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import kernfold as kf
from kernfold.plot import DecisionRegionDisplay, ShrinkageCurveDisplay

X, codes = load_wine(return_X_y=True)
y = np.array(["_c", "$b$", "a"])[codes]
PAIR = X[:, [0, 6]]


def assert_regions_show(display, predicted):
    """Check that the image has the predicted class's colour under each row, or one cell away."""
    image = np.asarray(display.image_.get_array())
    names = legend(display.embedding)
    low, high = np.reshape(display.image_.get_extent(), (2, 2)).T
    cells = ((display.embedding.scores[:, :2] - low) / (high - low) * 400).astype(int)
    assert display.image_.origin == "lower"
    for (across, up), label in zip(cells, predicted, strict=True):
        near = image[up - 1 : up + 2, across - 1 : across + 2].reshape(-1, 4)
        assert str(label) in {names[to_hex(color)] for color in near}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("model", "rows"),
    [
        (kf.LDA(), PAIR),
        (kf.QDA(), pd.DataFrame(PAIR, columns=["p", "q"])),
        (kf.QDA(), pl.DataFrame(PAIR, schema=["p", "q"])),
        (make_pipeline(StandardScaler(), LogisticRegression()), PAIR),
        (kf.LDA(priors=[0.98, 0.01, 0.01], shrinkage=0.5), X),
        (make_pipeline(StandardScaler(), kf.LDA(shrinkage=0.9)), X),
        (make_pipeline(kf.LDA(), kf.QDA()), X),
        (make_pipeline(StandardScaler(), kf.KernelDiscriminantAnalysis()), X),
    ],
)
def test_regions_are_those_of_predict(model, rows):
    display = DecisionRegionDisplay.from_estimator(model.fit(rows, y), rows, y, ax=axes())
    assert_regions_show(display, model.predict(rows))
    assert notes(display.ax_) == ""


def test_with_more_axes_lda_shows_its_rule_of_rank_two_and_says_so():
    pixels, digit = load_digits(n_class=6, return_X_y=True)
    model = kf.LDA().fit(pixels, digit)
    display = DecisionRegionDisplay.from_estimator(model, pixels, digit, ax=axes())
    assert_regions_show(display, model.predict(pixels, rank=2))
    assert "The regions use only 2 of the 5 discriminant axes" in words(display.figure_)


def test_with_more_features_qda_is_refitted_and_says_so():
    model = kf.QDA().fit(X, y)
    display = DecisionRegionDisplay.from_estimator(model, X, y, ax=axes())
    assert_regions_show(display, make_pipeline(kf.LDA(), kf.QDA()).fit(X, y).predict(X))
    assert "copy" in notes(display.ax_)
    assert model.n_features_in_ == 13


@pytest.mark.parametrize("columns", [slice(None), slice(3, 4)])
def test_one_axis_gives_bands(columns):
    rows, labels = (part[50:] for part in load_iris(return_X_y=True))
    rows = rows[:, columns]
    model = kf.LDA().fit(rows, labels)
    display = DecisionRegionDisplay.from_estimator(model, rows, labels)
    ((low, high),) = display.limits
    cells = ((display.embedding.scores[:, 0] - low) / (high - low) * 400).astype(int)
    np.testing.assert_array_equal(display.classes[display.regions[0, cells]], model.predict(rows))


def test_a_class_without_rows_keeps_its_region_and_colour():
    model = kf.LDA().fit(PAIR, y)
    kept = y != "$b$"
    display = DecisionRegionDisplay.from_estimator(model, PAIR[kept], y[kept], ax=axes())
    assert_regions_show(display, model.predict(PAIR[kept]))
    assert {"$b$", "_c", "a"} <= set(words(display.figure_))


def test_regions_refuse_what_they_cannot_draw():
    model = kf.QDA().fit(X, y)
    with pytest.raises(kf.InvalidParameterError, match="class of each row"):
        DecisionRegionDisplay.from_estimator(model, X, None)
    with pytest.raises(kf.InvalidInputError, match="each of its classes"):
        DecisionRegionDisplay.from_estimator(model, X[:100], y[:100])
    with pytest.raises(kf.InvalidInputError, match="places in classes"):
        DecisionRegionDisplay([0], ["a"], classes=["a"], regions=[[0, 1]], limits=[[-1, 1]])


def test_the_shrinkage_curve_marks_the_choice():
    model = kf.LDA(shrinkage="cv").fit(X, y)
    display = ShrinkageCurveDisplay.from_estimator(model, ax=axes())
    np.testing.assert_array_equal(
        display.line_.get_data(), [model.cv_shrinkages_, model.cv_scores_]
    )
    assert display.ax_.lines[1].get_xdata()[0] == model.shrinkage_
    with pytest.raises(kf.InvalidParameterError, match="shrinkage='cv'"):
        ShrinkageCurveDisplay.from_estimator(kf.LDA().fit(X, y))


def test_a_shrinkage_of_zero_is_in_view():
    display = ShrinkageCurveDisplay([1, 0, 0.01], [0.7, 0.6, 0.9]).plot(axes())
    assert display.ax_.get_xlim()[0] <= 0
    assert display.line_.get_ydata().tolist() == [0.6, 0.9, 0.7]
