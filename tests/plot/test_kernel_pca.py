import numpy as np
import pandas as pd
import pytest
from plot.drawn import axes, notes, words
from scipy.spatial.distance import cdist
from sklearn.datasets import load_iris, make_swiss_roll
from sklearn.decomposition import PCA
from sklearn.gaussian_process.kernels import PairwiseKernel
from sklearn.metrics.pairwise import chi2_kernel, laplacian_kernel, linear_kernel, rbf_kernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale

import kernfold as kf
from kernfold._store.schema import Source
from kernfold.kernels import RBF, ChiSquared, Distance, Function, Laplacian, Linear, Matern
from kernfold.plot import (
    EmbeddingDisplay,
    GammaSweepDisplay,
    KernelMatrixDisplay,
    PCAComparisonDisplay,
    SpectrumDisplay,
)

X, y = (part[::-2] for part in load_iris(return_X_y=True))


def centred(rows, gamma):
    H = np.eye(len(rows)) - 1 / len(rows)
    return H @ rbf_kernel(rows, gamma=gamma) @ H


def test_the_spectrum_is_that_of_the_centred_matrix():
    values = np.linalg.eigvalsh(centred(X, 0.1))[::-1]
    display = SpectrumDisplay.from_estimator(kf.KernelPCA(5, gamma=0.1).fit(X), ax=axes())
    np.testing.assert_allclose([bar.get_height() for bar in display.bars_], values[:5])
    np.testing.assert_allclose(display.line_.get_ydata(), values.cumsum()[:5] / values.sum())


def test_a_long_spectrum_is_one_outline():
    display = SpectrumDisplay(np.arange(500, 0, -1)).plot(axes())
    np.testing.assert_array_equal(display.bars_.get_data().values, np.arange(500, 0, -1))


def test_an_indefinite_kernel_shows_no_shares():
    model = kf.KernelPCA(kernel="sigmoid", gamma=0.01).fit(X)
    assert SpectrumDisplay.from_estimator(model, ax=axes()).line_ is None
    assert EmbeddingDisplay.from_estimator(model, X, ax=axes()).ax_.get_xlabel() == "Component 1"


@pytest.mark.parametrize("labels", [None, y, X[:, 1]], ids=["component", "class", "number"])
def test_the_heat_map_is_the_centred_matrix_in_order(labels):
    pipeline = make_pipeline(StandardScaler(), kf.KernelPCA(gamma=0.3)).fit(X)
    first = pipeline.transform(X)[:, 0]
    order = sorted(range(len(X)), key=lambda i: (0 if labels is None else labels[i], first[i]))
    image = KernelMatrixDisplay.from_estimator(pipeline, X, labels, ax=axes()).image_
    expected = centred(scale(X), 0.3)[order][:, order]
    np.testing.assert_allclose(image.get_array(), expected, atol=1e-10)
    assert image.norm(0) == 0.5


def test_the_heat_map_names_each_class_at_its_block():
    labels = pd.Series(["_b", "$a$", "_b", "_b"], name="$k$")
    display = KernelMatrixDisplay(np.eye(4), labels).plot(axes())
    shown = words(display.figure_)
    assert [shown.count(text) for text in ("$a$", "_b", "Rows, by $k$")] == [2, 2, 2]
    assert display.ax_.get_xticks().tolist() == [0, 2]


def test_a_large_matrix_is_sampled_alike_in_rows_and_columns():
    numbers = np.arange(1500.0)
    display = KernelMatrixDisplay(np.subtract.outer(numbers, numbers), scores=-numbers).plot(axes())
    np.testing.assert_array_equal(display.matrix, -display.matrix.T)
    assert (np.diff(display.matrix[:, 0]) < 0).all()
    assert notes(display.ax_) == "A sample of 1,000 of 1,500 rows"


def test_a_million_rows_need_only_a_small_matrix():
    rows, position = make_swiss_roll(10**6, random_state=0)
    model = kf.KernelPCA(gamma=0.01).fit(rows[:200])
    display = KernelMatrixDisplay.from_estimator(model, rows, position, ax=axes())
    assert display.matrix.shape == (1000, 1000)
    assert "of 1,000,000 rows" in notes(display.ax_)


def test_linear_pca_sees_what_the_kernel_saw():
    frame = pd.DataFrame(X, columns=list("abcd"))
    pipeline = make_pipeline(StandardScaler(), kf.KernelPCA(gamma=0.3)).fit(frame)
    display = PCAComparisonDisplay.from_estimator(pipeline, frame, y)
    pca = PCA(2).fit(scale(X))
    np.testing.assert_allclose(display.kernel.scores, pipeline.transform(frame))
    np.testing.assert_allclose(abs(display.linear.scores), abs(pca.transform(scale(X))))
    np.testing.assert_allclose(display.linear.shares, pca.explained_variance_ratio_)


def test_one_axes_gives_its_place_to_the_panels():
    left, right = axes(1, 2, layout=None)
    display = PCAComparisonDisplay(X, X, y).plot(right)
    assert left.figure.axes == [left, *display.ax_]
    assert all(ax.get_position().x0 > 0.5 for ax in display.ax_)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("model", [kf.KernelPCA(0.9), kf.KernelPCA(kernel=RBF(gamma=7))])
def test_each_column_of_a_sweep_has_its_own_gamma(model):
    gammas = [1e-6, 0.5, 1e3]
    before = model.get_params()
    display = GammaSweepDisplay.from_estimator(model, X, y, gammas=gammas, ax=axes(2, 3))
    assert [ax.get_title() for ax in display.ax_[0]] == ["γ = 1e-06", "γ = 0.5", "γ = 1e+03"]
    for gamma, above, below in zip(gammas, display.embeddings, display.matrices, strict=True):
        values = np.linalg.eigvalsh(centred(X, gamma))
        np.testing.assert_allclose((above.scores**2).sum(axis=0), values[:-3:-1], rtol=1e-6)
        np.testing.assert_allclose(np.linalg.eigvalsh(below.matrix), values, atol=1e-9)
    assert model.get_params() == before and not hasattr(model, "eigenvalues_")


def test_the_default_sweep_surrounds_the_gamma_of_the_model():
    display = GammaSweepDisplay.from_estimator(kf.KernelPCA(gamma="auto"), X, ax=axes())
    np.testing.assert_allclose(display.gammas, [0.0025, 0.025, 0.25, 2.5, 25])


def matern(gamma):
    t = np.sqrt(6 * gamma) * cdist(X, X)
    return (1 + t) * np.exp(-t)


SWEPT = {
    "matern": ("matern", matern),
    "chi2": ("chi2", lambda g: chi2_kernel(X, gamma=g)),
    "object": (ChiSquared(3.0), lambda g: chi2_kernel(X, gamma=g)),
    "sum": (Linear() + 2 * Matern(), lambda g: linear_kernel(X) + 2 * matern(g)),
    "columns": (RBF().on(["d", "a"]), lambda g: rbf_kernel(X[:, [3, 0]], gamma=g)),
    "two gammas": (
        RBF(0.5).on([0]) * Laplacian(2.0),
        lambda g: rbf_kernel(X[:, :1], gamma=g) * laplacian_kernel(X, gamma=4 * g),
    ),
    "scikit-learn's": (PairwiseKernel(metric="rbf"), lambda g: rbf_kernel(X, gamma=g)),
}


@pytest.mark.parametrize("name", SWEPT)
def test_every_kernel_with_a_gamma_is_swept(name):
    kernel, matrix = SWEPT[name]
    frame = pd.DataFrame(X, columns=list("abcd"))
    model = kf.KernelPCA(kernel=kernel)
    display = GammaSweepDisplay.from_estimator(model, frame, gammas=[0.2, 3], ax=axes(2, 2))
    H = np.eye(len(X)) - 1 / len(X)
    for gamma, above in zip([0.2, 3], display.embeddings, strict=True):
        values = np.linalg.eigvalsh(H @ matrix(gamma) @ H)
        np.testing.assert_allclose((above.scores**2).sum(axis=0), values[:-3:-1], rtol=1e-6)


@pytest.mark.parametrize(
    ("kernel", "own"), [("matern", 1 / X.var(axis=0).sum()), (Linear() + RBF(2.0) * RBF(5.0), 2)]
)
def test_the_default_sweep_surrounds_a_default_gamma_or_the_first_of_several(kernel, own):
    display = GammaSweepDisplay.from_estimator(kf.KernelPCA(kernel=kernel), X, ax=axes())
    np.testing.assert_allclose(display.gammas, own * np.logspace(-2, 2, 5))


@pytest.mark.parametrize(
    "kernel", ["tanimoto", "precomputed", Distance("cityblock"), 2 * Linear(), linear_kernel]
)
def test_a_kernel_without_a_gamma_is_not_swept(kernel):
    with pytest.raises(kf.InvalidParameterError, match="has a gamma"):
        GammaSweepDisplay.from_estimator(kf.KernelPCA(kernel=kernel), X)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"kernel": "matern", "gamma": 2}, "matern, γ = 2"),
        ({"kernel": ChiSquared(0.5)}, "chi2, γ = 0.5"),
        ({"kernel": "cosine"}, "cosine"),
        ({"kernel": 2 * RBF(0.5).on([0]) + Linear()}, "rbf + linear, γ = 0.5"),
        ({"kernel": (RBF() + Linear()) * RBF()}, "(rbf + linear) × rbf"),
        ({"kernel": Distance("braycurtis")}, "Bray–Curtis distance"),
        ({"kernel": Function(linear_kernel)}, "linear_kernel"),
    ],
)
def test_a_title_names_the_kernel_and_its_gamma(arguments, words):
    display = EmbeddingDisplay.from_estimator(kf.KernelPCA(**arguments).fit(X), X, ax=axes())
    method = "Principal coordinates" if "distance" in words else "Kernel PCA"
    assert display.ax_.get_title() == f"{method} ({words})"


def test_models_that_cannot_give_a_picture_are_refused():
    with pytest.raises(kf.InvalidParameterError, match="at most 12"):
        GammaSweepDisplay.from_estimator(kf.KernelPCA(), X, gammas=np.arange(1, 100))
    with pytest.raises(kf.InvalidParameterError, match="KernelPCA"):
        SpectrumDisplay.from_estimator(kf.LDA().fit(X, y))
    for kernel, square in {"precomputed": X @ X.T, Distance("precomputed"): cdist(X, X)}.items():
        with pytest.raises(kf.InvalidParameterError, match="fitted to features"):
            PCAComparisonDisplay.from_estimator(kf.KernelPCA(kernel=kernel).fit(square), square)


def test_a_model_that_standardises_its_input_is_compared_on_that_scale():
    model = kf.KernelPCA(gamma=0.3).fit(scale(X))
    model._source_ = Source(X.mean(axis=0), X.std(axis=0), {})
    comparison = PCAComparisonDisplay.from_estimator(model, X, ax=axes())
    np.testing.assert_allclose(abs(comparison.linear.scores), abs(PCA(2).fit_transform(scale(X))))
    sweep = GammaSweepDisplay.from_estimator(model, X, gammas=[0.3], ax=axes())
    np.testing.assert_allclose(sweep.embeddings[0].scores, model.transform(X), atol=1e-9)
