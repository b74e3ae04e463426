"""The kernel discriminant as an estimator: its arguments, its report, its limits and its files."""

import copy
from pathlib import Path

import numpy as np
import pytest
from discriminant_routes import ROUTES, spirals, taking
from memory import peak_bytes
from naive_kernels import rows
from numpy.testing import assert_allclose, assert_array_equal
from saved import models as saved
from scipy import sparse
from sklearn.datasets import make_circles, make_swiss_roll
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.utils import estimator_checks
from sklearn.utils.estimator_checks import parametrize_with_checks

import kernfold as kf
from kernfold._backends.arrays import ArrayBackend

KDA = kf.KernelDiscriminantAnalysis
X, NEW = rows(60, 5), rows(9, 5, seed=1)
Y = np.digitize(np.linalg.norm(X, axis=1), [1.1, 1.8])


@parametrize_with_checks([KDA(gamma=None)])
def test_protocol(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_sample_weight_equivalence_on_dense_data,
        estimator_checks.check_fit_idempotent,
        estimator_checks.check_fit2d_1feature,
        estimator_checks.check_classifiers_one_label_sample_weights,
    ],
)
def test_protocol_where_the_search_for_gamma_matters(check):
    check("KernelDiscriminantAnalysis", KDA())


def share_in_span(data, landmarks):
    """Return the variance of the rows' images along the differences of the landmarks'."""
    differences = np.diff(np.eye(len(landmarks)), axis=0)
    root = np.linalg.cholesky(differences @ rbf_kernel(landmarks, gamma=1.0) @ differences.T)
    return np.linalg.solve(root, differences @ rbf_kernel(landmarks, data, gamma=1.0)).var(1).sum()


@pytest.mark.parametrize("route", ["direct", "iterative"])
def test_a_large_table_estimates_what_its_landmarks_miss(route):
    data = rows(900, 5)
    with taking(route):
        model = KDA(gamma=1.0, shrinkage=1e-3, rank=60).fit(data, data[:, 0] > 0)
    kept = share_in_span(data, model._axes_.landmarks) / (1 - rbf_kernel(data, gamma=1.0).mean())
    assert (model.solve_report_.route, model.solve_report_.rank) == (
        "low rank, stopped at rank",
        60,
    )
    assert model.solve_report_.residual == pytest.approx(1 - kept, rel=0.15)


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
        kept = share_in_span(data, model._axes_.landmarks) / (1 - matrix.mean())
        assert 1 - kept <= report.residual <= 2 * (1 - kept)
        assert report.residual <= arguments.get("tol", 1) and report.rank <= arguments.get(
            "rank", 40
        )


@pytest.mark.parametrize("shrinkage", [None, "auto", "cv"])
def test_the_turns_of_a_swiss_roll_are_told_apart(shrinkage):
    data, position = make_swiss_roll(1500, random_state=0)
    y = np.array(list("abab"))[np.digitize(position, [7, 9.5, 12])]
    assert KDA(shrinkage=shrinkage).fit(data[:1000], y[:1000]).score(data[1000:], y[1000:]) > 0.97


def test_the_landmarks_keep_to_the_memory_limit():
    data, y = rows(3000, 10), np.arange(3000) % 2
    model = KDA(gamma=None, shrinkage=0.1, rank=353, memory_limit="2MB", n_jobs=2)
    with pytest.warns(kf.ConvergenceWarning, match="room for 352 landmarks"):
        assert model.fit(data, y).solve_report_.route.endswith("stopped at rank")
    assert peak_bytes(lambda: model.set_params(rank=352).fit(data, y)) < 3e6
    with pytest.raises(kf.MemoryLimitError, match="rank=500"):
        model.set_params(rank=500).fit(data, y)


@pytest.mark.parametrize("route", ROUTES)
def test_files_give_the_same_bits_and_even_a_compact_one_leaves_rows_out(route, tmp_path):
    names = np.array(["low", "middle", "high"])[Y]
    with taking(route):
        model = KDA(gamma=0.5, rank=40).fit(X, names)
    for compact in (False, True):
        model.save(tmp_path / str(compact), compact=compact)
        loaded = kf.load(tmp_path / str(compact))
        for method in ("predict", "predict_proba", "transform"):
            assert_array_equal(getattr(loaded, method)(NEW), getattr(model, method)(NEW))
        assert loaded.held_out_score_ == model.held_out_score_
        assert_array_equal(
            loaded.leave_one_out_proba(X, names), model.leave_one_out_proba(X, names)
        )


@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_model_that_was_never_calibrated_still_leaves_rows_out(version):
    folder = Path(saved.__file__).with_name(f"v{version}")
    model = kf.load(folder / "kernel-lda.kernfold")
    features = model._pivots_(saved.X, ArrayBackend())
    plain = kf.LDA(shrinkage=model.shrinkage_, ridge=1e-12).fit(features, saved.Y)
    wanted = plain.leave_one_out_proba(features, saved.Y)
    assert_allclose(model.leave_one_out_proba(saved.X, saved.Y), wanted, atol=1e-8)
    assert not hasattr(model.fit(saved.X, saved.Y), "_pivots_")


@pytest.mark.parametrize("route", ROUTES)
def test_the_threads_change_no_bit(route):
    data, y = spirals(750)
    with taking(route):
        one, two = (KDA(gamma=3.0, rank=70, n_jobs=jobs).fit(data, y) for jobs in (1, 2))
    assert_array_equal(one.predict_proba(data), two.predict_proba(data))


KERNELS = [
    "laplacian",
    "matern",
    "chi2",
    "poly",
    "tanimoto",
    kf.kernels.RBF(0.5) + kf.kernels.Linear(),
]


@pytest.mark.parametrize(
    ("kernel", "form"),
    [
        *((kernel, np.asarray) for kernel in KERNELS),
        *((k, sparse.csr_array) for k in ("rbf", "poly")),
    ],
)
def test_the_iterative_solver_takes_every_kind_of_definite_kernel(kernel, form):
    data = abs(rows(700, 6))
    y = (data[:, 0] - 0.6) * (data[:, 1] - 0.6) > 0
    chances = {}
    for route in ("direct", "iterative"):
        with taking(route):
            model = KDA(kernel=kernel, gamma=None, shrinkage=0.01, rank=140)
            chances[route] = model.fit(form(data[:500]), y[:500]).predict_proba(data[500:])[:, 1]
    assert np.mean((chances["iterative"] > 0.5) == y[500:]) > 0.7
    assert np.corrcoef(chances["iterative"], chances["direct"])[0, 1] > 0.9


def test_what_is_given_is_kept():
    model = KDA(gamma=0.7, shrinkage=0.2, rank=20).fit(X, Y)
    assert (model.gamma_, model.shrinkage_, model.solve_report_.rank) == (0.7, 0.2, 20)
    assert not hasattr(model, "cv_scores_")
    assert KDA(kernel=kf.kernels.Matern(0.3)).fit(X, Y).gamma_ == 0.3


def test_the_choices_can_be_given_back(searched):
    at = np.argmin(abs(searched.cv_shrinkages_ - searched.shrinkage_))
    assert searched.cv_shrinkages_[at] == pytest.approx(searched.shrinkage_)
    assert searched.cv_scores_[at] == searched.held_out_score_
    given = KDA(gamma=searched.gamma_, shrinkage=searched.shrinkage_).fit(X, Y)
    assert_allclose(given.predict_proba(NEW), searched.predict_proba(NEW), atol=1e-6)


def test_all_the_axes_predict_as_usual():
    model = KDA().fit(X, Y)
    assert_array_equal(model.predict(rows(300, 5), rank=2), model.predict(rows(300, 5)))


def test_a_gamma_that_spoils_the_fit_is_said_and_one_that_does_not_is_not(recwarn):
    with pytest.warns(kf.BandwidthWarning, match="identity"):
        KDA(gamma=1e4).fit(X, Y)
    KDA(gamma=1e-6).fit(X, X[:, 0] > 0)
    assert not recwarn.list


def test_an_iteration_that_is_cut_short_is_said(monkeypatch):
    monkeypatch.setattr("kernfold._methods.discriminant.kernel.iterative.MOST_STEPS", 1)
    with taking("iterative"), pytest.warns(kf.ConvergenceWarning, match="still gaining"):
        KDA(gamma=3.0, shrinkage=1e-6, rank=70).fit(*spirals(750))


@pytest.mark.parametrize("route", ROUTES)
def test_one_bar_moves_only_forwards(route, monkeypatch):
    places = {}
    monkeypatch.setattr(
        "tqdm.tqdm.display", lambda bar, *_, **__: places.setdefault(id(bar), []).append(bar.n)
    )
    monkeypatch.setenv("TQDM_MININTERVAL", "0")
    with taking(route):
        KDA(rank=70, verbose=True).fit(*spirals(750))
    (seen,) = places.values()
    assert seen == sorted(seen) and 0.5 < seen[-1] <= 1


@pytest.fixture(scope="module")
def searched():
    return KDA().fit(X, Y)


@pytest.mark.parametrize(
    ("argument", "value"),
    [("kernel", "sigmoid"), ("kernel", lambda A, B: -rbf_kernel(A, B)), ("rank", 0), ("tol", 0),
     ("shrinkage", 2), ("priors", [1, 1]), ("gamma", "best"), ("kernel", "precomputed")],
)  # fmt: skip
def test_a_bad_argument_is_named_and_changes_nothing(argument, value, searched):
    model = copy.deepcopy(searched)
    before = model.transform(NEW)
    with pytest.raises(kf.InvalidParameterError) as caught:
        model.set_params(**{argument: value}).fit(2 * X, Y)
    assert caught.value.name == argument
    assert_array_equal(model.transform(NEW), before)


def test_rows_or_classes_that_cannot_be_told_apart(capfd):
    for n in (6, 1600):
        with pytest.raises(kf.InvalidInputError, match="features vary"):
            KDA(gamma=1.0).fit(np.ones((n, 2)), np.arange(n) % 2)
    assert capfd.readouterr() == ("", "")
    with pytest.raises(kf.ComputationError, match="same mean"):
        KDA().fit(np.tile(X[:5], (2, 1)), np.repeat([0, 1], 5))


@pytest.mark.parametrize("tol", [1e-10, 1e-12, 1e-15])
def test_leave_one_out_knows_its_rows_through_the_rounding_of_the_last_pivots(tol):
    data, y = make_circles(300, factor=0.6, noise=0.15, random_state=0)
    weights = np.arange(300) % 3
    model = KDA(gamma=1.0, shrinkage=0.1, tol=tol).fit(data, y, weights)
    data, y = data.repeat(weights, axis=0), y.repeat(weights)
    wanted = model.leave_one_out_proba(data, y)
    assert_allclose(model.leave_one_out_proba(sparse.csr_array(data), y), wanted, atol=1e-8)
    data[y == 0] += 0.05
    with pytest.raises(kf.InvalidInputError, match="exactly the rows"):
        model.leave_one_out_proba(data, y)


def test_it_shows_no_argument_of_lda_that_it_does_not_take():
    assert not {"ridge", "shrinkage_target", "solver"} & set(dir(KDA()))


def test_pivots_move_to_means_even_of_a_few_rows_each(monkeypatch):
    X = np.random.default_rng(0).standard_normal((1500, 10))
    moved = KDA(gamma=None, rank=300).fit(X, X[:, 0] > 0).solve_report_.residual
    monkeypatch.setattr("kernfold._methods.discriminant.kernel.small_tables.COARSE", np.inf)
    assert moved < 0.9 * KDA(gamma=None, rank=300).fit(X, X[:, 0] > 0).solve_report_.residual


def test_the_only_row_of_a_class_is_fitted_but_never_predicted_without_itself():
    y = np.r_[3, Y[1:]]
    model = KDA(min_class_size=1).fit(X, y)
    assert model.classes_.tolist() == [0, 1, 2, 3]
    assert model.leave_one_out_proba(X, y)[0, 3] == 0
