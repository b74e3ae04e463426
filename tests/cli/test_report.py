"""The tables of the report, the page that holds them, and the options of the pictures."""

import re
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_iris
from sklearn.metrics import precision_recall_fscore_support

import kernfold

each = pytest.mark.parametrize


class Page(HTMLParser):
    """The tags, the links, the words and the rows of the tables."""

    def __init__(self, path="r.html"):
        super().__init__()
        self.tags = []
        self.links = []
        self.rows = []
        self.words = ""
        self.feed(Path(path).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]
        if tag == "tr":
            self.rows.append([])

    def handle_data(self, data):
        self.words += data
        if data.strip() and self.tags[-1:] in (["th"], ["td"]):
            self.rows[-1].append(data)


@pytest.fixture
def iris():
    X, y = load_iris(return_X_y=True)
    table = pd.DataFrame(X, columns=["sl", "sw", "pl", "pw"]).assign(y=np.array([*"abc"])[y])
    table.to_csv("t.csv", index=False)
    return table


def rows_of(text):
    return [line.split() for line in text.splitlines()]


@each("flag, moments", [("", np.corrcoef), ("--no-standardize", np.cov)])
def test_linear_components_have_the_variances_and_loadings_of_pca(cli, iris, flag, moments):
    X = iris.iloc[:, :4].values
    report = cli.report(f"kpca t.csv --kernel linear {flag} -o out.csv")
    assert_allclose(report["variances"], np.linalg.eigvalsh(moments(X.T))[:-3:-1])
    correlations = np.corrcoef(X.T, pd.read_csv("out.csv")[["kpc1", "kpc2"]].T)[:4, 4:]
    assert_allclose(report["loadings"]["correlations"], correlations)
    (row,) = (r for r in rows_of(cli.text(f"kpca t.csv --kernel linear {flag}")) if r[:1] == ["sw"])
    assert_allclose(np.array(row[2:], float), correlations[1], atol=5e-4)


def test_the_loadings_of_a_long_table_come_from_every_row(cli):
    X = np.random.default_rng(0).lognormal(size=(4500, 300)).cumsum(axis=1)
    np.save("t.npy", X)
    report = cli.report("kpca t.npy --kernel linear -o out.csv")
    correlations = np.corrcoef(X.T, pd.read_csv("out.csv").T)[:300, 300:]
    assert_allclose(report["loadings"]["correlations"], correlations, atol=1e-9)


def test_a_plot_of_more_features_than_rows_says_why_the_classes_are_points(cli, figures):
    y = np.arange(20) % 2
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 40)) + 3 * y[:, None])
    table.add_prefix("x").assign(y=y).to_csv("t.csv", index=False)
    assert cli.warnings("lda t.csv --label y --plot p.png") == ""
    assert "shrink to points" in figures[0].get_supxlabel()


def test_fishers_irises_as_the_textbooks_print_them(cli, iris):
    text = cli.text("lda t.csv --label y").replace(" -", "  ")
    assert "146.663, chi-squared(20) = 140.943" in text
    for row in ("pl 0.706 0.168", "2 0.4712 0.778 36.5297 3 5.79e-08", "a 0.333 50 7.608 0.215"):
        assert row.split() in rows_of(text)


@each("flags", ["--priors 1,1,8 -k 1", "--kernel rbf --gamma 0.3"])
def test_centroids_and_each_class_agree_with_the_result(cli, iris, flags):
    report = cli.report(f"lda t.csv --label y --cv 3 {flags} -o out.csv")
    result = pd.read_csv("out.csv")
    assert_allclose(report["centroids"], result.filter(regex="^ld").groupby(result.y).mean())
    precision, recall, *_ = precision_recall_fscore_support(result.y, result.held_out, average=None)
    assert_allclose([report["class_precision"], report["class_accuracy"]], [precision, recall])
    assert ("loadings" in report) == ("kernel" in flags)


def test_the_page_has_in_full_what_the_text_cuts_short(cli, figures):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 70))).add_prefix("g")
    X.to_csv("t.csv", index=False)
    text = cli.text("kpca t.csv -k 35 --kernel linear --report r.html -o out.csv")
    assert "the first 20 of 35 components. r.html has them all." in text
    assert re.search(r"leading 20 of 70 features and the first \d+ of 36 columns", text)
    page = Page()
    scores = pd.read_csv("out.csv")
    cells = {}
    header = []
    for row in page.rows:
        header = row if row[0] in ("feature", "component") else header
        cells |= {(row[0], name): cell for name, cell in zip(header, row, strict=True)}
    found = [[float(cells[name, axis]) for axis in scores] for name in X]
    assert_allclose(found, np.corrcoef(X.T, scores.T)[:70, 70:], atol=5e-4)
    assert all(row in page.rows for row in rows_of(text) if row[:1] and row[0] in X)
    assert "--report FILE.html and --json" in cli.text("kpca t.csv")


def test_many_classes_give_their_mistakes_and_no_matrix(cli, figures):
    y = np.arange(160) // 4
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(160, 2)) + y[:, None] / 3)
    table.add_prefix("x").assign(y=y).to_csv("t.csv", index=False)
    matrix = np.array(cli.report("lda t.csv --label y --report r.html")["confusion"])
    listed = {row[0]: int(row[1]) for row in Page().rows if " as " in row[0]}
    assert listed == {f"{a} as {b}": matrix[a, b] for a, b in np.argwhere(matrix) if a != b}


def test_the_page_stands_alone_and_text_stays_text(cli, frame):
    frame.loc[3, "a"] = np.nan
    table = frame.assign(y=frame.y + "</td><i>$", id=range(60)).rename(columns={"b": "<b>{{7*7}}"})
    table.to_csv("t.csv", index=False)
    cli.text("lda", "t.csv", "--label", "y", "--title", "<script>x", "--report", "r.html")
    page = Page()
    assert not {"script", "i"} & set(page.tags) and page.tags.count("img") == 2
    assert all(link.startswith(("#", "data:image/svg+xml;base64,")) for link in page.links)
    for words in (
        'kernfold lda t.csv --label y --title "<script>x" --report r.html',
        "<b>{{7*7}}",
        "cat</td><i>$",
        "in line 5",
        "'id' looks like a row number",
        "fitted to 59 rows and 3 features, in 3 classes. It left out 1 row",
    ):
        assert words in page.words


@each(
    "command, words, pictures",
    [
        ("kpca t.csv --kernel poly --degree 2", "(γ x·y + 1) to the power 2, with γ = 0.3333", 3),
        ("kpca t.csv --distance cityblock", "Principal coordinates analysis (Gower", 2),
        ("lda t.csv --label y --quadratic --pooling 0.5 --biplot", "of weight 0.5", 1),
        ("lda t.csv --label y --kernel matern --nu 2.5 --cv 2", "ν = 2.5", 2),
    ],
)
def test_each_model_has_a_page_from_its_fit_and_from_apply(
    cli, frame, figures, command, words, pictures
):
    for line in (f"{command} --save m", "apply m t.csv"):
        cli.text(f"{line} --report r.html")
        page = Page()
    assert words in page.words and page.tags.count("img") == pictures


@each("statistic, watched", [("error", ["error"]), ("t2", ["t2"]), ("both", ["error", "t2"])])
def test_a_detector_has_a_panel_for_each_statistic(cli, frame, figures, statistic, watched):
    X = frame[[*"abc"]]
    model = kernfold.KernelPCADetector(gamma=0.01, false_alarm_rate=0.1, statistic=statistic).fit(X)
    model.save("m")
    cli.text("apply m t.csv --report r.html --title Plant")
    values = {"error": model.reconstruction_error(X), "t2": model.hotelling_t2(X)}
    for ax, name in zip(figures[0].axes, watched, strict=True):
        assert_allclose(ax.lines[0].get_ydata(), values[name])
        assert ax.lines[1].get_ydata()[0] == getattr(model, f"{name}_limit_")
        assert ("T²" in ax.get_ylabel()) == (name == "t2")
    assert figures[0].axes[0].get_title().startswith("Plant")
    assert ("T²" in Page().words) == ("T²" in cli.text("info m")) == ("t2" in watched)
    assert "control chart" in cli.error("apply m t.csv --plot p.png --biplot")


def test_the_options_of_a_plot_reach_it(cli, frame, figures):
    frame.assign(id=range(100, 160)).to_csv("t.csv", index=False)
    flags = "--axes 3,1 --names id --biplot --ellipses --title Pets"
    result = cli.result(f"kpca t.csv --label y --plot p.png {flags}")
    (ax,) = figures[0].axes
    assert list(result) == ["y", "id", "kpc1", "kpc2", "kpc3"] and ax.get_title() == "Pets"
    places = {text.get_text(): text.xy for text in ax.texts}
    assert_allclose([places[str(i)] for i in result.id], result[["kpc3", "kpc1"]], atol=1e-9)
    assert {*"abc"} <= set(places)
    assert sum(type(patch).__name__ == "Ellipse" for patch in ax.patches) >= 3


@each(
    "command, words",
    [
        ("kpca t.csv --biplot", "--biplot needs a picture"),
        ("kpca t.csv --plot p.png --axes 1,1", "two different numbers"),
        ("kpca t.csv --plot p.png --axes 0", "two different numbers"),
        ("kpca t.csv --plot p.png --axes 1,3 -k 2", "has only 2. Raise -k"),
        ("lda t.csv --label y --plot p.png --axes 1,3", "one fewer than the classes"),
        ("lda t.csv --label y --plot p.png --axes 1,2 -k 1", "has only 1"),
        ("kpca t.csv --plot p.png --names who", "--names 'who' is not a column"),
        ("kpca t.csv --report r.pdf", ".html"),
    ],
)
def test_refusals(cli, frame, command, words):
    assert words in cli.error(command)
