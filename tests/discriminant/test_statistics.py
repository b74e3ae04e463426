"""The tables of a report, against R: see statistics.R."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from naive_gaussians import assert_near, assert_same_axes, blended, class_means, groups
from numpy.testing import assert_allclose
from scipy import sparse, stats
from sklearn.datasets import load_wine
from sklearn.model_selection import LeaveOneOut

import kernfold
from kernfold import LDA, InvalidInputError, box_m

HERE = Path(__file__).parent
FROM_R = json.loads((HERE / "statistics.json").read_text())
TESTS = ["axis_wilks", "axis_chi2", "axis_df", "axis_p", "feature_f", "feature_p"]
X, Y, _ = groups()


def table(name):
    if name == "wine":
        return load_wine(return_X_y=True, as_frame=True)
    birds = pd.read_csv(HERE.parents[1] / "examples/penguins.csv").iloc[:, [0, 2, 3, 4, 5]].dropna()
    return birds.iloc[:, 1:], birds["species"]


@pytest.mark.parametrize("name", FROM_R)
def test_the_numbers_of_r(name):
    X, y = table(name)
    want = FROM_R[name]
    summary = LDA(ridge=0).fit(X, y).summary()
    box = box_m(X, y)
    assert_same_axes(summary.structure, np.reshape(want["structure"], (-1, 2)), 1e-9)
    for field in TESTS:
        assert_allclose(getattr(summary, field), want[field], rtol=1e-8, err_msg=field)
    assert_allclose([box.chi2, box.df, box.p], want["box"], rtol=1e-8)
    tuned = LDA(shrinkage="cv", shrinkage_target="diagonal", priors="equal", cv=LeaveOneOut())
    assert tuned.fit(X, y).cv_scores_[0] == pytest.approx(want["left_out"][0])


def test_box_m_is_its_formula_whatever_the_units_and_idle_columns():
    logs = np.linalg.slogdet([*blended(X, Y, 0.0), blended(X, Y)[0]])[1]
    want = box_m(X, Y)
    assert want.statistic == pytest.approx((np.bincount(Y) - 1) @ (logs[3] - logs[:3]))
    padded = np.c_[X, np.ones(110), X[:, 0] - X[:, 1], Y]
    for rows in (X * [1e-8, 1, 1e9, 1] + [0, 1e6, 0, 0], padded, sparse.csr_array(np.tile(X, 30))):
        assert vars(box_m(rows, Y)) == pytest.approx(vars(want), rel=1e-7)


@pytest.mark.parametrize(
    ("rows", "y", "words"),
    [
        (*groups((9, 4, 9))[:2], "class 1, with 4 row"),
        (*groups((9, 9, 1))[:2], "class 2, with 1 row"),
        (*groups((9, 9), 40)[:2], "class 0, with 9 row"),
        (np.c_[X, X[:, 0] ** 2 * (Y < 2)], Y, "class 2"),
        (Y[:, None], Y, "must vary"),
        (X, 0 * Y, "1 class"),
    ],
)
def test_box_m_names_the_class_that_it_cannot_take(rows, y, words):
    with pytest.raises(InvalidInputError, match=words):
        box_m(rows, y)


@pytest.mark.parametrize("d", [4, 150])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_the_structure_is_of_the_models_own_axes_and_weights_are_counts(d, layout):
    X, y, _ = groups(d=d)
    weights = 1 + np.arange(110) % 2
    model = LDA(1, shrinkage=0.4, priors=[1, 5, 2]).fit(layout(X), y, weights)
    X = X.repeat(weights, axis=0)
    y = y.repeat(weights)
    summary = model.summary()
    within = X - class_means(X, y)[y]
    assert_near(summary.structure, np.corrcoef(within.T, (within @ model.scalings_).T)[:d, d:])
    anova = stats.f_oneway(*(X[y == label] for label in range(3)))
    assert_allclose([summary.feature_f, summary.feature_p], anova, rtol=1e-8)


def test_features_that_do_not_vary_within_the_classes():
    summary = LDA().fit(np.c_[X, np.full(110, 0.1), Y], Y).summary()
    assert not summary.structure[4:].any()
    assert_allclose([summary.feature_f[4:], summary.feature_p[4:]], [[np.nan, np.inf], [np.nan, 0]])
    assert summary.axis_p is None
    assert "does not vary within them" in str(summary)


def test_a_class_that_has_not_come_is_no_part_of_the_tests():
    early = LDA().partial_fit(X, Y, classes=range(4)).summary()
    whole = LDA().fit(X, Y).summary()
    for field in ("structure", "f", "p", *TESTS):
        assert_allclose(getattr(early, field), getattr(whole, field), rtol=1e-8)


def test_the_printed_tables():
    lines = [line.split() for line in str(LDA().fit(*table("penguins")).summary()).splitlines()]
    want = FROM_R["penguins"]
    assert ["2", *(f"{want[f][1]:.6g}" for f in TESTS[:3]), f"{want['axis_p'][1]:.3g}"] in lines
    assert ["body_mass_g", f"{want['feature_f'][3]:.6g}", f"{want['feature_p'][3]:.3g}"] in lines
    assert ["Structure", "matrix", "LD1", "LD2"] in lines
    assert "30 of 40 features weigh most. The fields" in str(LDA().fit(*groups(d=40)[:2]).summary())


def test_a_model_of_format_1_has_every_table_unless_it_is_compact():
    model = kernfold.load(HERE.parent / "saved/v1/lda.kernfold")
    assert_allclose(model.summary().axis_wilks[0], model.summary().wilks)
    assert model.summary().structure.shape == (3, 2)
    summary = kernfold.load(HERE.parent / "saved/v1/compact/lda.kernfold").summary()
    assert summary.structure is summary.axis_p is summary.feature_f is None
    assert_near(summary.standardized_coefficients, model.summary().standardized_coefficients)
    assert "structure matrix need statistics that save(compact=True) left out" in str(summary)
