import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.colorbar import Colorbar
from matplotlib.colors import to_hex
from matplotlib.legend import Legend
from plot.drawn import axes, legend, names_of_points, notes, ordered, points, words
from scipy import sparse
from sklearn.datasets import load_iris
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import kernfold as kf
from kernfold.plot import DataEmbeddingDisplay, EmbeddingDisplay

X, y = load_iris(return_X_y=True)


def line(n):
    return np.column_stack([np.arange(n), np.sin(np.arange(n))])


@given(st.lists(st.sampled_from(["a", "B", "_c", "$d$", 7, 10, None, np.nan]), min_size=1))
def test_each_point_has_the_colour_of_its_label(labels):
    display = EmbeddingDisplay(line(len(labels)), labels).plot(axes())
    expected = ["(missing)" if pd.isna(label) else str(label) for label in labels]
    assert names_of_points(display) == expected
    np.testing.assert_array_equal(ordered(points(display)), line(len(labels)))


@pytest.mark.parametrize(
    ("labels", "names"),
    [
        (pd.Series(["b", pd.NA, "a"], dtype="string"), "b (missing) a"),
        (pd.Series([10, None, 9], dtype="Int64", index=[5, 1, 0]), "10 (missing) 9"),
        (pd.Series([0.5, 1.5, 0.5], dtype="category"), "0.5 1.5 0.5"),
        (pd.DataFrame({"kind": ["x", "y", "x"]}), "x y x"),
        (pl.Series(["b", None, "a"]), "b (missing) a"),
        (np.array([True, False, True]), "True False True"),
        (np.array([2, np.inf, 1]), "2 (missing) 1"),
        (np.ma.array([1, 2, 3], mask=[0, 1, 0]), "1 (missing) 3"),
        (np.array(["2020", "NaT", "2019"], "M8[Y]"), "2020 (missing) 2019"),
        (np.full(3, np.nan), "(missing) (missing) (missing)"),
    ],
)
def test_labels_as_users_hold_them(labels, names):
    assert names_of_points(EmbeddingDisplay(line(3), labels).plot(axes())) == names.split()


@pytest.mark.parametrize(
    ("color", "color_type", "key"),
    [
        (np.arange(40) % 20, "auto", Legend),
        (np.arange(40), "auto", Colorbar),
        (np.arange(40) % 2 / 2, "auto", Colorbar),
        (np.arange(40) % 2 / 2, "class", Legend),
        (np.arange(40) % 2, "number", Colorbar),
        (None, "auto", type(None)),
    ],
)
def test_classes_get_a_legend_and_numbers_a_bar(color, color_type, key):
    assert type(EmbeddingDisplay(line(40), color, color_type=color_type).plot(axes()).key_) is key


def test_a_missing_number_is_grey_and_stays_in_the_picture():
    display = EmbeddingDisplay(line(3), [0.5, np.nan, 2.5], color_name="mass").plot(axes())
    assert "mass (grey: missing)" in words(display.figure_)
    colors = display.artist_.get_facecolors()[np.argsort(points(display)[:, 0])]
    assert [to_hex(color) for color in colors] == ["#440154", "#a6a6a6", "#fde725"]
    assert colors[1, 3] == 1


def test_rows_without_scores_are_counted():
    scores = line(5)
    scores[[1, 3], [0, 1]] = np.nan, np.inf
    display = EmbeddingDisplay(scores, list("abcde")).plot(axes())
    assert names_of_points(display) == list("ace")
    assert "not drawn: 2" in notes(display.ax_)


@pytest.mark.parametrize("layout", ["constrained", None])
@pytest.mark.parametrize("width", [1, 2])
def test_text_stays_text(width, layout):
    labels = pd.Series(["_hidden", "$5 to $9", r"$\bad{$", r"a\$b", "<b>&"], name="$x_$")
    names = ["$a^$", "_$b$"]
    display = EmbeddingDisplay(line(5)[:, :width], labels, axis_names=names, title="$$")
    shown = words(display.plot(axes(layout=layout)).figure_)
    assert {*labels, "$x_$", *names[:width], "$$"} <= set(shown)


def test_long_and_unprintable_labels_are_tidied_and_stay_distinct():
    display = EmbeddingDisplay(line(3), ["x" * 500 + "1", "x" * 500 + "2", "a\0b\nc"]).plot(axes())
    names = set(legend(display).values())
    assert len(names) == 3 and max(map(len, names)) <= 32
    assert "a b c" in words(display.figure_)


def test_thirty_classes_look_different_and_the_smaller_ones_are_pooled():
    labels = np.repeat(np.arange(100), np.where(np.arange(100) >= 70, 3, 1))
    display = EmbeddingDisplay(line(len(labels)), labels, color_type="class").plot(axes())
    names = [text.get_text() for text in display.key_.get_texts()]
    assert names == [*map(str, range(70, 100)), "70 more"]
    looks = zip(display.artist_.get_facecolors(), display.artist_.get_paths(), strict=True)
    assert len({(to_hex(color), path.vertices.tobytes()) for color, path in looks}) == 31
    assert notes(display.ax_).split() == names[:30]


def test_one_axis_gives_a_histogram_for_each_class():
    display = EmbeddingDisplay(X[:, 2], y).plot(axes())
    for label, patch in enumerate(display.artist_):
        heights, edges, _ = patch.get_data()
        np.testing.assert_allclose(heights, np.histogram(X[y == label, 2], edges)[0] / 50)
        assert heights.sum() == pytest.approx(1)


def test_a_class_of_one_row_does_not_flatten_the_histograms():
    display = EmbeddingDisplay(np.arange(1000), ["odd"] + ["usual"] * 999).plot(axes())
    assert display.artist_[1].get_data().values.max() > 0.9 * display.ax_.get_ylim()[1]


@pytest.mark.parametrize("value", [0, 1e20])
def test_a_constant_axis_is_one_bar(value):
    display = EmbeddingDisplay(np.full(20, value)).plot(axes())
    assert display.artist_[0].get_data().values.max() == 1


def test_one_axis_is_drawn_against_a_number():
    display = EmbeddingDisplay([1, 2, 3], [0.5, 0.1, 0.7]).plot(axes())
    np.testing.assert_array_equal(ordered(points(display)), [[1, 0.5], [2, 0.1], [3, 0.7]])


def test_a_million_rows_are_sampled_before_the_model_sees_them():
    rows = line(10**6)
    labels = np.zeros(10**6, int)
    seen = []
    labels[[5, 500_000, 999_999]] = 1
    model = FunctionTransformer(lambda block: seen.append(len(block)) or block).fit(rows)
    display = EmbeddingDisplay.from_estimator(model, rows, labels, ax=axes())
    assert seen == [20_000]
    assert "A sample of 20,000 of 1,000,000 rows" in words(display.figure_)
    across = ordered(points(display))[:, 0]
    assert across[np.array(names_of_points(display)) == "1"].tolist() == [5, 500_000, 999_999]
    assert np.histogram(across, 10)[0] == pytest.approx(2000, rel=0.1)
    np.testing.assert_array_equal(EmbeddingDisplay(rows, labels).scores, display.scores)


def contain(kind, rows, labels):
    if kind == "tensor":
        torch = pytest.importorskip("torch")
        return torch.tensor(rows, requires_grad=True), torch.tensor(labels)
    frame = pd.DataFrame(rows, columns=list("abcd"), index=np.arange(len(rows))[::-1])
    if kind == "dask array":
        array = pytest.importorskip("dask.array")
        lazy = array.from_array(rows, chunks=(7000, 2))
        return lazy[lazy[:, 0] > -np.inf], array.from_array(labels, chunks=9000)
    if kind == "dask frame":
        return pytest.importorskip("dask.dataframe").from_pandas(frame, 3, sort=False), labels
    tables = {"pandas": frame, "polars": pl.from_pandas(frame), "sparse": sparse.coo_array(rows)}
    return tables.get(kind, rows.tolist()), labels


@pytest.fixture(scope="module")
def picture_of_arrays():
    rows = np.tile(X, (140, 1))
    labels = np.tile(y, 140)
    model = kf.LDA().fit(X, y)
    return model, rows, labels, DataEmbeddingDisplay.from_estimator(model, rows, labels, ax=axes())


@pytest.mark.filterwarnings("ignore:X has feature names")
@pytest.mark.parametrize(
    "kind", ["pandas", "polars", "sparse", "list", "tensor", "dask array", "dask frame"]
)
def test_every_container_gives_the_same_picture(kind, picture_of_arrays):
    model, rows, labels, expected = picture_of_arrays
    display = DataEmbeddingDisplay.from_estimator(model, *contain(kind, rows, labels), ax=axes())
    np.testing.assert_array_equal(display.data, expected.data)
    np.testing.assert_allclose(display.embedding.scores, expected.embedding.scores, atol=1e-10)
    assert legend(display.embedding) == legend(expected.embedding)
    assert display.embedding.key_.get_title().get_text() == ""


def test_a_pipeline_gives_its_scores_and_shares():
    pipeline = make_pipeline(StandardScaler(), PCA(3)).fit(X)
    display = EmbeddingDisplay.from_estimator(pipeline, X, y)
    np.testing.assert_allclose(display.scores, pipeline.transform(X))
    assert display.ax_.get_xlabel() == "Component 1 (73.0% of variance)"
    assert display.ax_.get_ylabel() == "Component 2 (22.9% of variance)"


def test_the_data_is_drawn_with_its_column_names():
    frame = pd.DataFrame(X, columns=["$a$", "_b", "c", "d"])
    display = DataEmbeddingDisplay(frame, X[:, :2], y).plot()
    assert [ax.name for ax in display.ax_] == ["3d", "rectilinear"]
    assert {"$a$", "_b", "c", "Data: the first 3 of 4 columns"} <= set(words(display.figure_))
    flat = DataEmbeddingDisplay(line(9), np.arange(9)).plot(axes(1, 2))
    np.testing.assert_array_equal(ordered(flat.ax_[0].collections[0].get_offsets()), line(9))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: EmbeddingDisplay(X, y[1:]), kf.DimensionMismatchError, "150 rows"),
        (lambda: EmbeddingDisplay(X[:0]), kf.EmptyInputError, "empty"),
        (lambda: EmbeddingDisplay([["a", "b"]]), kf.InvalidInputError, "real numbers"),
        (lambda: EmbeddingDisplay(X, shares=[1]), kf.DimensionMismatchError, "1 shares"),
        (lambda: EmbeddingDisplay(X * np.nan).plot(), kf.NonFiniteError, "nothing to draw"),
        (lambda: EmbeddingDisplay(X, color_type="hue"), kf.InvalidParameterError, "color_type"),
        (lambda: EmbeddingDisplay([1], ["a"], color_type="number"), ValueError, "not numbers"),
        (lambda: EmbeddingDisplay(X).plot(axes(1, 2)), kf.InvalidParameterError, "ax must"),
        (lambda: EmbeddingDisplay.from_estimator(kf.LDA(), X), kf.NotFittedError, "fit"),
        (lambda: EmbeddingDisplay.from_estimator(kf.QDA().fit(X, y), X), ValueError, "transform"),
        (lambda: DataEmbeddingDisplay(X, X).plot(axes(1, 2)), kf.InvalidParameterError, "3d"),
        (lambda: DataEmbeddingDisplay(X, X[1:]), kf.DimensionMismatchError, "149"),
    ],
)
def test_bad_input_is_named(call, error, message):
    with pytest.raises(error, match=message):
        call()
