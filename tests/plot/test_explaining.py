"""Biplots, importances, ellipses, other axes and names beside points."""

import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from plot.drawn import axes, notes, ordered, points, words
from sklearn.datasets import load_wine
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import kernfold as kf
from kernfold import plot
from kernfold.plot import BiplotDisplay, EmbeddingDisplay, ImportanceDisplay

X, Y = load_wine(return_X_y=True, as_frame=True)
MODEL = make_pipeline(StandardScaler(), kf.KernelPCA(3, gamma=0.05)).fit(X)
SCORES = MODEL.transform(X)
FORMULA = r"$\nosuch$"


def column():
    return Figure(figsize=(3.5, 3.5), layout="constrained").subplots()


def assert_apart(display, labels):
    """Draw the figure, check the names that show, and return them."""
    FigureCanvasAgg(display.figure_).draw()
    shown = [label for label in labels if label.get_visible()]
    boxes = [label.get_window_extent() for label in shown]
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))
    assert all(display.ax_.bbox.contains(*corner) for box in boxes for corner in box.corners())
    return shown


def test_any_pair_of_axes_with_a_title():
    display = EmbeddingDisplay.from_estimator(MODEL, X, components=(2, 0), title=FORMULA, ax=axes())
    assert_allclose(ordered(points(display)), ordered(SCORES[:, [2, 0]]))
    share = MODEL[-1].explained_variance_ratio_[2]
    assert display.ax_.get_xlabel() == f"Component 3 ({share:.1%} of variance)"
    assert FORMULA in words(display.figure_)


@pytest.mark.parametrize("components", [(0, 3), (1, 1), (0, 1, 2), (-1, 0), "01", ()])
def test_axes_that_are_not_there_are_refused(components):
    with pytest.raises(kf.InvalidParameterError, match="counted from 0"):
        EmbeddingDisplay(SCORES, components=components)


def test_an_ellipse_holds_95_percent_of_a_normal_class():
    rows = np.random.default_rng(0).normal(size=(16_002, 2)) @ [[3, 1], [0, 0.4]]
    y = np.r_[np.arange(16_000) % 2, 2, 2]
    rows[y == 1] = rows[y == 1] * [-1, 5] + 20
    display = EmbeddingDisplay(rows, y, ellipses=True).plot(axes())
    assert "fewer than 3 rows has no ellipse" in notes(display.ax_)
    for label, ellipse in zip([0, 1], display.ellipses_, strict=True):
        unit = ellipse.get_patch_transform().inverted().transform(rows[y == label])
        assert np.mean(np.hypot(*unit.T) < 1) == pytest.approx(0.95, abs=0.007)
    assert "none is drawn" in notes(EmbeddingDisplay(rows[:, 0], y, ellipses=True).plot(axes()).ax_)


def test_names_do_not_overprint_at_any_size_and_the_hidden_ones_are_counted():
    names = np.array([f"{FORMULA} {row}" for row in range(60)])
    display = EmbeddingDisplay(SCORES[:60], names=names).plot(column())
    for label in display.labels_:
        assert_allclose(label.xy, SCORES[:60][names == label.get_text(), :2][0])
    few = assert_apart(display, display.labels_)
    assert 10 < len(few) < 60
    assert f"no room for {60 - len(few)} of" in notes(display.ax_)
    display = pickle.loads(pickle.dumps(display))
    display.figure_.set_size_inches(14, 10)
    assert len(assert_apart(display, display.labels_)) == 60
    assert "no room" not in notes(display.ax_)


def test_a_sample_keeps_the_few_rows_that_have_names():
    rows = np.random.default_rng(0).normal(size=(60_000, 2))
    names = np.full(60_000, None)
    names[[5, 777, 59_999]] = "a", 2.0, "c"
    display = EmbeddingDisplay(rows, names=names).plot(axes())
    found = {label.get_text(): label.xy for label in display.labels_}
    assert_allclose([found[name] for name in "a2c"], rows[[5, 777, 59_999]])
    with pytest.raises(kf.DimensionMismatchError, match="names"):
        EmbeddingDisplay(rows, names=names[1:])


def test_arrows_are_the_longest_correlations_on_the_scale_of_the_ring():
    display = BiplotDisplay.from_estimator(MODEL, X, Y, components=(0, 2), ax=column())
    r = np.corrcoef(X.T, SCORES.T)[:13, [13, 15]]
    longest = np.argsort(-np.hypot(*r.T))[:8]
    ring = next(patch for patch in display.ax_.patches if patch not in display.arrows_)
    tips = ring.get_patch_transform().inverted().transform([text.xy for text in display.labels_])
    assert_allclose(tips, r[longest], atol=1e-9)
    assert len(assert_apart(display, display.labels_)) == len(display.arrows_) == 8
    assert display.labels_[0].get_text() == X.columns[longest[0]]
    assert "8 of 13" in notes(display.ax_)


def test_long_names_go_under_a_biplot_and_stay_text():
    frame = X.rename(columns=lambda name: f"{FORMULA}{name} by the standard method")
    model = kf.LDA().fit(frame, Y)
    display = BiplotDisplay.from_estimator(model, frame, Y, ellipses=True, ax=column())
    assert [text.get_text() for text in assert_apart(display, display.labels_)] == [*"12345678"]
    assert any(f"1 {FORMULA}" in word for word in words(display.figure_))
    bars = ImportanceDisplay.from_estimator(model, frame, ax=column())
    assert sum(word.startswith(FORMULA) for word in words(bars.figure_)) == 13
    for figure in (display.figure_, bars.figure_):
        FigureCanvasAgg(figure).draw()
        assert all(figure.bbox_inches.contains(*at) for at in figure.get_tightbbox().corners())


def test_a_biplot_of_one_axis():
    model = kf.LDA().fit(X, Y == 0)
    display = BiplotDisplay.from_estimator(model, X, Y == 0, max_features=4, ax=column())
    strongest = X.corrwith(pd.Series(model.transform(X)[:, 0])).abs().nlargest(4)
    assert [text.get_text() for text in assert_apart(display, display.labels_)] == [
        *strongest.index
    ]


def test_bars_are_the_leading_importances():
    display = ImportanceDisplay.from_estimator(MODEL, X, max_features=5, ax=axes())
    leading = pd.Series(kf.explain(MODEL, X).importances, X.columns).nlargest(5)
    assert_allclose([bar.get_width() for bar in display.bars_], leading)
    assert [text.get_text() for text in display.ax_.get_yticklabels()] == [*leading.index]
    assert f"other 8 features add up to {1 - leading.sum():.1%}" in notes(display.ax_)


def test_without_a_gradient_there_is_a_biplot_but_no_bars():
    model = kf.KernelPCA(kernel="laplacian", gamma=0.001).fit(X)
    assert len(BiplotDisplay.from_estimator(model, X, ax=axes()).arrows_) == 8
    with pytest.raises(kf.InvalidParameterError, match="no gradient"):
        ImportanceDisplay.from_estimator(model, X)


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_columns_cut_from_a_shuffled_dask_frame_stay_in_step():
    dd = pytest.importorskip("dask.dataframe")
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"a": rng.normal(size=300), "b": rng.normal(size=300)})
    table = table.assign(side=1 * (table.a > 0), key=rng.integers(0, 50, 300))
    frame = dd.from_pandas(table, 12).shuffle("key", shuffle_method="disk")
    rows = frame[["a", "b"]]
    side = frame.side
    model = kf.KernelPCA(kernel="linear").fit(table[["a", "b"]])
    for embedding in (
        EmbeddingDisplay.from_estimator(model, rows, side, ax=axes()),
        BiplotDisplay.from_estimator(model, rows, side, ax=axes()).embedding,
        plot.PCAComparisonDisplay.from_estimator(model, rows, side, ax=axes()).kernel,
    ):
        a = model.inverse_transform(embedding.scores)[:, 0]
        assert np.array_equal(embedding._marks.values, a > 0)
    lda = kf.LDA().fit(table[["a", "b"]], table.side)
    regions = plot.DecisionRegionDisplay.from_estimator(lda, rows, side, ax=axes()).embedding
    for embedding in (regions, EmbeddingDisplay(rows, side)):
        assert np.array_equal(embedding._marks.values, embedding.scores[:, 0] > 0)
    with pytest.raises(kf.InvalidInputError, match="shuffle"):
        EmbeddingDisplay.from_estimator(model, rows, side.compute())
