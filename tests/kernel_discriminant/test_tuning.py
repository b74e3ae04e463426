"""What the search chooses, and whether its probabilities can be believed, on every route."""

from unittest import mock

import numpy as np
import pytest
from discriminant_routes import ROUTES, spirals, taking
from numpy.testing import assert_allclose
from scipy import special
from sklearn import model_selection as ms
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.metrics import log_loss

import kernfold as kf
from kernfold._methods.discriminant.kernel import held_out, iterative, large_tables, products

KDA = kf.KernelDiscriminantAnalysis
each_route = pytest.mark.parametrize("route", ROUTES)


def fitted(route, X, y, *, sample_weight=None, groups=None, **arguments):
    if route == "iterative":  # Left to itself, the search may end with the first landmarks.
        arguments = {"rank": 70} | arguments
    with taking(route):
        return KDA(**arguments).fit(X, y, sample_weight, groups)


def gaussians(n, means, seed, shares=None):
    """Return rows about some means, their classes, and their true posteriors."""
    random = np.random.default_rng(seed)
    shares = np.full(len(means), 1 / len(means)) if shares is None else np.array(shares)
    y = random.choice(len(means), n, p=shares)
    X = means[y] + random.normal(size=(n, means.shape[1]))
    scores = X @ means.T - (means**2).sum(axis=1) / 2 + np.log(shares)
    return X, y, special.softmax(scores, axis=1)


@each_route
def test_curved_classes_get_believable_probabilities(route):
    model = fitted(route, *spirals(900, noise=0.07))
    new, truth = spirals(6000, seed=1, noise=0.07)
    chances = model.predict_proba(new)
    accuracy = model.score(new, truth)
    assert accuracy > 0.93
    assert chances.max(axis=1).mean() == pytest.approx(accuracy, abs=0.025)
    assert model.held_out_score_ == pytest.approx(accuracy, abs=0.04)


@pytest.mark.parametrize("route", ["small", "direct"])
def test_classes_in_a_row_get_nearly_their_true_posteriors(route):
    # A regression of the indicators alone would mask the middle ones.
    means = np.outer(np.arange(5), np.ones(8))
    X, y, _ = gaussians(600, means, 0)
    new, truth, best = gaussians(4000, means, 1)
    for kernel in ("rbf", "linear"):
        chances = fitted(route, X, y, kernel=kernel).predict_proba(new)
        assert log_loss(truth, chances) < log_loss(truth, best) + 0.05


@pytest.mark.parametrize("rank", [1, None])
def test_a_calibration_serves_the_last_fit_where_the_classes_lie_in_a_row(rank):
    means = np.outer(np.arange(10), [1.5, 0, 0, 0])
    X, y, _ = gaussians(2000, means, 0)
    new, truth, _ = gaussians(3000, means, 1)
    model = KDA(kernel="linear", rank=rank).fit(X, y)
    accuracy = model.score(new, truth)
    assert model.predict_proba(new).max(axis=1).mean() == pytest.approx(accuracy, abs=0.04)
    assert rank or accuracy > kf.LDA().fit(X, y).score(new, truth) - 0.02


def test_a_calibration_serves_the_last_fit_where_the_classes_outnumber_the_features():
    means = 2.5 * np.random.default_rng(0).normal(size=(25, 6))
    X, y, _ = gaussians(2000, means, 1)
    new, truth, best = gaussians(4000, means, 2)
    model = KDA(gamma=1e-6, rank=60).fit(X, y)
    assert log_loss(truth, model.predict_proba(new)) < log_loss(truth, best) + 0.06


@pytest.mark.parametrize("load", [load_wine, load_breast_cancer])
def test_columns_in_any_units_do_about_as_well_as_under_lda(load):
    X, new, y, truth = ms.train_test_split(*load(return_X_y=True), test_size=0.5, random_state=0)
    assert KDA().fit(X, y).score(new, truth) > kf.LDA().fit(X, y).score(new, truth) - 0.025


def test_more_features_than_rows_do_about_as_well_as_under_lda():
    means = 0.2 * np.random.default_rng(0).normal(size=(3, 400))
    X, y, _ = gaussians(60, means, 1)
    new, truth, _ = gaussians(2000, means, 2)
    wanted = kf.LDA(shrinkage="auto").fit(X, y).score(new, truth)
    assert KDA().fit(X, y).score(new, truth) > wanted - 0.02


@each_route
def test_noise_gives_no_confidence(route):
    X, y, _ = gaussians(600, np.zeros((2, 20)), 0)
    model = fitted(route, X, y)
    assert model.predict_proba(gaussians(2000, np.zeros((2, 20)), 1)[0]).max(axis=1).mean() < 0.6
    assert model.held_out_score_ < 0.62


def test_no_mistake_among_few_rows_is_no_certainty():
    X, y, _ = gaussians(40, np.array([[0.0, 0], [12, 0]]), 0)
    model = KDA().fit(X, y)
    assert model.held_out_score_ == pytest.approx(1)
    assert 0.9 < np.median(model.predict_proba(X).max(axis=1)) < 0.995


@pytest.mark.parametrize("route", ["small", "direct"])
def test_a_change_of_unit_or_origin_changes_nothing(route):
    X, y = spirals(240)
    plain = fitted(route, X, y)
    moved = fitted(route, 1024 * X + 5000, y)
    assert moved.gamma_ == pytest.approx(plain.gamma_ / 1024**2)
    assert_allclose(moved.predict_proba(1024 * X + 5000), plain.predict_proba(X), atol=1e-4)


@each_route
def test_priors_move_the_probabilities_by_bayes_rule(route):
    X, y = spirals(300, noise=0.1)
    if route != "small":  # There the priors also steer all landmarks but the first.
        X, y = X[:45], y[:45]
    given = {"gamma": 3.0, "shrinkage": 0.1, "rank": len(X)}
    plain = fitted(route, X, y, **given).predict_proba(X)
    for priors in ([4, 1, 1], [0, 1, 3]):
        leaning = fitted(route, X, y, priors=priors, **given).predict_proba(X)
        assert_allclose(leaning, plain * priors / (plain @ priors)[:, None], atol=0.02)


def test_priors_steer_the_search():
    # A straight line parts two common classes, and only a narrow kernel finds a rare third.
    random = np.random.default_rng(0)
    X = random.normal(size=(380, 2))
    y = (X[:, 0] + 0.5 * random.normal(size=380) > 0).astype(int)
    X[:8] = 0.03 * random.normal(size=(8, 2)) + [0, 0.5]
    y[:8] = 2
    assert KDA(priors=[1, 1, 20]).fit(X, y).gamma_ > KDA(priors=[1, 1, 0]).fit(X, y).gamma_


@each_route
def test_a_rare_class_is_found(route):
    means = np.array([[0.0, 0], [3, 0], [0, 7]])
    X, y, _ = gaussians(900, means, 0, shares=[0.6, 0.39, 0.01])
    new, truth, _ = gaussians(900, means, 1)
    assert np.mean(fitted(route, X, y, gamma=1.0).predict(new[truth == 2]) == 2) > 0.8


def test_a_weight_is_a_count_in_the_search_too():
    X, y = spirals(90, noise=0.1)
    counts = np.arange(90) // 3 % 4
    weighted = KDA().fit(X, y, counts)
    repeated = KDA().fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert weighted.gamma_ == pytest.approx(repeated.gamma_)
    assert weighted.held_out_score_ == pytest.approx(repeated.held_out_score_)
    assert_allclose(weighted.predict_proba(X), repeated.predict_proba(X), atol=1e-6)


@pytest.mark.parametrize("route", ["direct", "iterative"])
def test_weights_hold_on_a_large_table(route):
    # The labels of the light rows are the opposite of the heavy rows', and those of none are noise.
    X, y = spirals(1200)
    weights = np.repeat([1, 0.02, 0], [450, 600, 150])
    y[450:1050] = (y[450:1050] + 1) % 3
    X[1050:] = 1e6
    model = fitted(route, X, y, sample_weight=weights)
    assert model.score(*spirals(1000, seed=1)) > 0.93 and model.held_out_score_ > 0.88


def test_a_table_of_frequencies_leaves_out_one_count_at_a_time():
    cells = np.array([[0, 0], [0, 1], [1, 0], [1, 1]] * 2)
    y = np.array([0, 1, 1, 0, 1, 0, 0, 1])
    model = KDA().fit(cells, y, [90] * 4 + [10] * 4)
    assert_allclose(model.predict_proba(cells[:4])[:, 1], [0.1, 0.9, 0.9, 0.1], atol=0.02)


@pytest.mark.parametrize("route", ["small", "direct"])
def test_classes_of_one_point_each(route):
    X = np.repeat([[0.3, 1.7], [2.1, 0.4]], 6, axis=0)
    y = np.repeat([0, 1], 6)
    assert fitted(route, X, y).score(X, y) == 1


def subjects():
    """Return replicates of subjects whose classes are arbitrary."""
    subject = np.arange(300) // 3
    random = np.random.default_rng(0)
    X = random.normal(size=(100, 10))[subject] + 0.05 * random.normal(size=(300, 10))
    return X, subject % 2, subject


@each_route
@pytest.mark.parametrize("by", ["groups", "splitter", "splits", "copies"])
def test_related_rows_are_left_out_together(route, by):
    X, y, subject = subjects()
    arguments = {
        "groups": {"groups": subject},
        "splitter": {"groups": subject, "cv": ms.GroupKFold(4)},
        "splits": {"cv": list(ms.GroupKFold(4).split(X, y, subject))},
        "copies": {},
    }[by]
    model = fitted(route, X[3 * subject] if by == "copies" else X, y, **arguments)
    assert model.held_out_score_ < 0.78
    assert model.predict_proba(np.random.default_rng(1).normal(size=(500, 10))).max(1).mean() < 0.75


def test_subjects_that_are_noise_score_little_over_chance_on_average():
    subject = np.arange(120) // 3
    scores = []
    for seed in range(12):
        random = np.random.default_rng(seed)
        X = random.normal(size=(40, 10))[subject] + 0.05 * random.normal(size=(120, 10))
        scores.append(KDA().fit(X, subject % 2, groups=subject).held_out_score_)
    assert np.mean(scores) < 0.62


@each_route
def test_without_groups_the_same_rows_seem_easy(route):
    assert fitted(route, *subjects()[:2], rank=150).held_out_score_ > 0.9


@pytest.mark.parametrize("route", ["small", "direct"])
@pytest.mark.parametrize(
    "cv", [ms.LeaveOneOut(), ms.TimeSeriesSplit(3), ms.ShuffleSplit(2, random_state=0)], ids=str
)
def test_any_splitter_serves(route, cv):
    model = fitted(route, *spirals(300), cv=cv, gamma=5.0)
    assert model.score(*spirals(900, seed=1)) > 0.93 and model.held_out_score_ > 0.7


@pytest.mark.parametrize("route", ["small", "direct"])
@pytest.mark.parametrize("case", ["sorted", "confined", "lopsided", "few to fit"])
def test_a_grouping_that_cannot_test_every_class_is_said_and_spoils_nothing(route, case):
    means = np.array([[0.0, 0], [2, 0], [4, 0]])
    X, y, _ = gaussians(390, means, 0)
    X, y = X[y.argsort()], np.sort(y)
    every = np.arange(390)
    arguments = {
        "sorted": {"cv": [(every[80:], every[:80])]},
        "confined": {"groups": np.where(y == 0, every % 10, 10 + y)},
        "lopsided": {"groups": np.r_[1, 2, np.zeros(388)]},
        "few to fit": {"cv": [(every[::40], np.delete(every, every[::40]))]},
    }[case]
    with pytest.warns(UserWarning, match="left out singly"):
        model = fitted(route, X, y, gamma=0.1, **arguments)
    new, truth, best = gaussians(3000, means, 1)
    assert log_loss(truth, model.predict_proba(new)) < log_loss(truth, best) + 0.07


@pytest.mark.parametrize("route", ["small", "direct"])
@pytest.mark.parametrize("by", ["groups", "splitter"])
def test_copies_stay_out_of_the_fit_under_any_grouping(route, by):
    X, y, _ = gaussians(120, np.zeros((2, 5)), 0)
    groups = {"groups": np.arange(360) // 10}
    arguments = groups if by == "groups" else {"cv": ms.KFold(5, shuffle=True, random_state=0)}
    assert fitted(route, np.tile(X, (3, 1)), np.tile(y, 3), **arguments).held_out_score_ < 0.7


@pytest.mark.parametrize("shrinkage", [1e-4, 0.999])
def test_halves_calibrate_the_whole_fit(shrinkage):
    means = np.array([[0.0, 0, 0], [1.5, 0, 0], [0, 1.5, 0]])
    X, y, _ = gaussians(400, means, 0)
    new, truth, _ = gaussians(3000, means, 1)
    model = KDA(gamma=0.02, shrinkage=shrinkage).fit(X, y, groups=np.arange(400) % 2)
    confidence = model.predict_proba(new).max(axis=1).mean()
    assert confidence == pytest.approx(model.score(new, truth), abs=0.045)


@pytest.mark.parametrize(("n", "n_classes"), [(60, 20), (240, 40)])
def test_noise_in_many_small_classes_is_not_learned(n, n_classes):
    X = np.random.default_rng(0).normal(size=(n, 10))
    y = np.arange(n) % n_classes
    model = KDA().fit(X, y)
    assert model.held_out_score_ < 3 / n_classes
    assert np.mean(model.leave_one_out_proba(X, y).argmax(axis=1) == y) < 3 / n_classes


@pytest.mark.parametrize("route", ["small", "direct"])
def test_a_few_heavy_rows_do_not_decide_the_search(route):
    X, y = spirals(390, noise=0.07)
    weights = np.r_[1e4, 3e3, np.ones(388)]
    assert fitted(route, X, y, sample_weight=weights).score(*spirals(900, 1, 0.07)) > 0.9


def test_a_prior_for_one_class_alone():
    X, y = spirals(60)
    assert (KDA(priors=[0, 1, 0]).fit(X, y).predict(X) == 1).all()


def test_a_column_that_drowns_the_others_is_said():
    X, y, _ = gaussians(60, np.eye(3), 0)
    with pytest.warns(UserWarning, match="Standardise"):
        KDA().fit(X * [1, 1, 1e8], y)


def test_landmarks_are_added_only_while_they_gain():
    X = np.random.default_rng(0).random((2000, 2))
    ranks = {}
    for cells in (2, 6):
        y = (X * cells).astype(int).sum(axis=1) % 2
        with taking("direct"), pytest.MonkeyPatch.context() as patch:
            patch.setattr(large_tables, "_WORTH", 3e-4)
            report = KDA().fit(X, y).solve_report_
        assert report.route == "low rank, stopped gaining"
        ranks[cells] = report.rank
    assert ranks[6] > 2 * ranks[2]


@pytest.mark.parametrize("route", ["direct", "iterative"])
def test_a_long_table_is_tuned_on_a_part_and_fitted_whole(route, monkeypatch):
    monkeypatch.setattr(held_out, "MOST_TUNING_ROWS", 700)
    monkeypatch.setattr(large_tables, "_ROWS_PER_FIRST_LANDMARK", 20)
    X, y = spirals(12_000, noise=0.07)
    X[:12] = X[:12] / 30 + 1.3
    y[:12] = 3
    multiply = products.LandmarkProducts.multiply
    with mock.patch.object(
        products.LandmarkProducts, "multiply", autospec=True, side_effect=multiply
    ) as steps:
        model = fitted(route, X, y, rank=70)
    assert_allclose(model._recipe_.counts, np.bincount(y))
    assert (model.predict(X[:12]) == 3).all()
    new, truth = spirals(4000, seed=1, noise=0.07)
    accuracy = model.score(new, truth)
    assert accuracy > 0.94
    assert model.predict_proba(new).max(axis=1).mean() == pytest.approx(accuracy, abs=0.03)
    # Only the last solution steps over the whole table, and its number of steps turns on rounding.
    # All else, with the whole search, costs as much as a few passes.
    on_the_table = sum(call.args[0].matrix.n == 12_000 for call in steps.call_args_list)
    assert on_the_table <= iterative.MOST_STEPS
    assert model.solve_report_.passes * 12_000 < (on_the_table + 8) * 71


def test_a_ridge_too_small_to_iterate_with_takes_the_direct_solver():
    X, y = spirals(1800)
    with taking("direct"):
        model = KDA(gamma=20.0, shrinkage=None, rank=700).fit(X, y)
    assert model.solve_report_.rank > 200


def test_very_many_classes(monkeypatch):
    monkeypatch.setattr(large_tables, "_MANY_CLASSES", 50)
    means = 0.8 * np.random.default_rng(0).normal(size=(120, 40))
    X, y, _ = gaussians(2400, means, 1)
    new, truth, _ = gaussians(2000, means, 2)
    model = KDA(rank=200).fit(X, y)
    assert model.score(new, truth) > kf.LDA().fit(X, y).score(new, truth) - 0.02


def test_leave_one_out_learns_nothing_from_landmarks_that_saw_the_labels():
    X, y, _ = gaussians(1600, np.zeros((2, 10)), 0)
    model = KDA(gamma=0.3, shrinkage=0.1, rank=500, priors="equal").fit(X, y)
    values = model.leave_one_out_proba(X, y)[:, 1]
    assert abs(np.corrcoef(values, y)[0, 1]) < 0.08
