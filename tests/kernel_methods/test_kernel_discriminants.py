"""The kernel discriminant, against LDA on features from the whole kernel matrix."""

import numpy as np
import pytest
from memory import peak_bytes
from naive_kernels import rows
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special
from sklearn.datasets import load_iris, make_circles, make_swiss_roll
from sklearn.metrics import pairwise_kernels
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.utils.estimator_checks import parametrize_with_checks

import kernfold as kf
from kernfold._backends.arrays import ArrayBackend

KDA = kf.KernelDiscriminantAnalysis
X, NEW = rows(60, 5), rows(9, 5, seed=1)
Y = np.digitize(np.linalg.norm(X, axis=1), [1.1, 1.8])


@parametrize_with_checks([KDA()])
def test_protocol(estimator, check):
    check(estimator)


def posteriors(kernel, shrinkage, priors):
    """Return those of `NEW`, from coordinates in the span of the centred training images."""
    centring = np.eye(len(X)) - 1 / len(X)
    values, vectors = np.linalg.eigh(centring @ kernel(X, X) @ centring)
    basis = centring @ vectors[:, 1:] / np.sqrt(values[1:])
    old, new = kernel(X, X) @ basis, kernel(NEW, X) @ basis
    means = np.array([old[label == Y].mean(axis=0) for label in range(3)])
    within = (old - means[Y]).T @ (old - means[Y]) / (len(X) - 3)
    within = (1 - shrinkage) * within + shrinkage * within.diagonal().mean() * np.eye(len(within))
    slopes = np.linalg.solve(within, means.T)
    return special.softmax(new @ slopes - np.vecdot(means, slopes.T) / 2 + np.log(priors), axis=1)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("name", ["rbf", "laplacian", "callable"])
def test_with_every_row_a_pivot_it_is_lda_in_feature_space(name, form):
    def kernel(A, B):
        return pairwise_kernels(A, B, name.replace("callable", "rbf"), gamma=0.5)

    arguments = {"kernel": kernel if name == "callable" else name, "priors": [0.2, 0.3, 0.5]}
    model = KDA(gamma=0.5, shrinkage=0.1, tol=1e-12, **arguments).fit(form(X), Y)
    wanted = posteriors(kernel, 0.1, arguments["priors"])
    assert model.solve_report_.rank == len(X) - 1
    assert_allclose(model.predict_proba(form(NEW)), wanted, atol=1e-8)
    assert_allclose(special.softmax(model.discriminant_scores(NEW), axis=1), wanted, atol=1e-8)
    assert_array_equal(model.predict(NEW, rank=2), wanted.argmax(axis=1))


def test_the_linear_kernel_gives_lda():
    data, y = load_iris(return_X_y=True)
    ours, plain = KDA(kernel="linear", shrinkage=0.1).fit(data, y), kf.LDA(shrinkage=0.1, ridge=0)
    scores = plain.fit(data, y).transform(data)
    assert_allclose(ours.transform(data), scores * -np.sign(scores[y == 0].mean(axis=0)), atol=1e-8)
    assert_allclose(ours.explained_variance_ratio_, plain.explained_variance_ratio_)
    assert_allclose(
        ours.leave_one_out_proba(data, y), plain.leave_one_out_proba(data, y), atol=1e-8
    )


@pytest.mark.parametrize(
    ("arguments", "ending"),
    [
        ({"tol": 1e-3}, "reached tol"),
        ({"rank": 8}, "stopped at rank"),
        ({"tol": 1e-30}, "rounding"),
    ],
)
def test_the_report_says_why_the_pivots_ended_and_what_they_miss(arguments, ending):
    data = rows(400, 1)
    model = KDA(gamma=1.0, **arguments).fit(data, abs(data[:, 0]) > 1)
    report, matrix = model.solve_report_, rbf_kernel(data, gamma=1.0)
    assert report.route.endswith(ending)
    if ending != "rounding":
        features = model._pivots_(data, ArrayBackend())
        kept = features.var(axis=0).sum() / (1 - matrix.mean())
        assert 1 - kept <= report.residual <= 2 * (1 - kept)
        assert report.residual <= arguments.get("tol", 1) and report.rank <= arguments.get(
            "rank", 40
        )


@pytest.mark.parametrize("shrinkage", [None, "auto", "cv"])
def test_the_turns_of_a_swiss_roll_are_told_apart(shrinkage):
    data, position = make_swiss_roll(1500, random_state=0)
    y = np.array(list("abab"))[np.digitize(position, [7, 9.5, 12])]
    assert KDA(shrinkage=shrinkage).fit(data[:1000], y[:1000]).score(data[1000:], y[1000:]) > 0.97


def test_the_pivots_keep_to_the_memory_limit():
    data, y = rows(3000, 10), np.arange(3000) % 2
    model = KDA(memory_limit="2MB", n_jobs=2).fit(data, y)
    assert model.solve_report_.route.endswith("stopped at rank")
    assert peak_bytes(lambda: model.fit(data, y)) < 3e6
    with pytest.raises(kf.MemoryLimitError, match="rank=500"):
        model.set_params(rank=500).fit(data, y)


def test_files_give_the_same_bits_and_a_compact_one_is_small(tmp_path):
    model = KDA().fit(X, np.array(["low", "middle", "high"])[Y])
    for compact in (False, True):
        model.save(tmp_path / str(compact), compact=compact)
        loaded = kf.load(tmp_path / str(compact))
        for method in ("predict", "predict_proba", "transform"):
            assert_array_equal(getattr(loaded, method)(NEW), getattr(model, method)(NEW))
    assert (tmp_path / "True").stat().st_size < (tmp_path / "False").stat().st_size / 4
    with pytest.raises(kf.InvalidInputError, match="compact"):
        loaded.leave_one_out_proba(X, Y)


@pytest.mark.parametrize(
    ("argument", "value"),
    [("kernel", "sigmoid"), ("kernel", lambda A, B: -rbf_kernel(A, B)), ("rank", 0), ("tol", 0),
     ("shrinkage", 2), ("priors", [1, 1]), ("gamma", "best"), ("kernel", "precomputed")],
)  # fmt: skip
def test_a_bad_argument_is_named_and_changes_nothing(argument, value):
    model = KDA().fit(X, Y)
    before = model.transform(NEW)
    with pytest.raises(kf.InvalidParameterError) as caught:
        model.set_params(**{argument: value}).fit(2 * X, Y)
    assert caught.value.name == argument
    assert_array_equal(model.transform(NEW), before)


def test_rows_or_classes_that_cannot_be_told_apart():
    with pytest.raises(kf.InvalidInputError, match="features vary"):
        KDA(gamma=1.0).fit(np.ones((6, 2)), [0, 1] * 3)
    with pytest.raises(kf.ComputationError, match="same mean"):
        KDA().fit(np.tile(X[:5], (2, 1)), np.repeat([0, 1], 5))


@pytest.mark.parametrize("tol", [1e-10, 1e-12, 1e-15])
def test_leave_one_out_knows_its_rows_through_the_rounding_of_the_last_pivots(tol):
    data, y = make_circles(300, factor=0.6, noise=0.15, random_state=0)
    weights = np.arange(300) % 3
    model = KDA(shrinkage=0.1, tol=tol).fit(data, y, weights)
    data, y = data.repeat(weights, axis=0), y.repeat(weights)
    wanted = model.leave_one_out_proba(data, y)
    assert_allclose(model.leave_one_out_proba(sparse.csr_array(data), y), wanted, atol=1e-8)
    data[0] += 0.01
    with pytest.raises(kf.InvalidInputError, match="exactly the rows"):
        model.leave_one_out_proba(data, y)


def test_it_shows_no_argument_of_lda_that_it_does_not_take():
    assert not {"ridge", "shrinkage_target", "solver"} & set(dir(KDA()))


def test_pivots_move_to_means_even_of_a_few_rows_each(monkeypatch):
    X = np.random.default_rng(0).standard_normal((1500, 10))
    moved = KDA(rank=300).fit(X, X[:, 0] > 0).solve_report_.residual
    monkeypatch.setattr("kernfold._methods.discriminant.kernel.COARSE", np.inf)
    assert moved < 0.9 * KDA(rank=300).fit(X, X[:, 0] > 0).solve_report_.residual
