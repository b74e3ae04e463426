"""Automatic shrinkage towards the identity spares features in small units."""

import numpy as np
import pytest
from naive_gaussians import class_means, groups
from sklearn.covariance import ledoit_wolf_shrinkage
from sklearn.datasets import load_breast_cancer, load_digits, load_wine

from kernfold import LDA, QDA


def by_the_formula(X, y):
    return ledoit_wolf_shrinkage(X - class_means(X, y)[y], assume_centered=True)


@pytest.mark.parametrize("kind", [LDA, QDA])
@pytest.mark.parametrize("load", [load_wine, load_breast_cancer])
def test_auto_is_as_accurate_on_raw_columns_as_on_standardised_ones(kind, load):
    X, y = load(return_X_y=True)

    def accuracy(rows, shrinkage):
        return kind(shrinkage=shrinkage).fit(rows[::2], y[::2]).score(rows[1::2], y[1::2])

    standardised = accuracy(X / X.std(axis=0), "auto")
    assert accuracy(X, "auto") > standardised - 0.03
    assert accuracy(X, by_the_formula(X[::2], y[::2])) < standardised - 0.03


@pytest.mark.parametrize("n", [60, 1797])
def test_pixels_that_hardly_vary_are_not_taken_for_small_units(n):
    X, y = load_digits(return_X_y=True)
    X = X[:n, X[:n].any(axis=0)]
    assert LDA(shrinkage="auto").fit(X, y[:n]).shrinkage_ == pytest.approx(by_the_formula(X, y[:n]))


def test_variances_that_are_small_by_chance_are_not_taken_for_small_units():
    for seed in range(200):
        X, y, _ = groups((3, 3), 300, seed)
        assert LDA(shrinkage="auto").fit(X, y).shrinkage_ == pytest.approx(by_the_formula(X, y))


def test_batches_of_mixed_units_give_the_intensity_of_one_fit():
    X, y = load_wine(return_X_y=True)
    model = LDA(shrinkage="auto")
    for rows in np.array_split(np.arange(len(y)), 20):
        model.partial_fit(X[rows], y[rows])
    assert model.shrinkage_ == pytest.approx(LDA(shrinkage="auto").fit(X, y).shrinkage_)
    assert model.shrinkage_ < by_the_formula(X, y) / 1000


@pytest.mark.parametrize("kind", [LDA, QDA])
def test_cv_is_not_swamped_by_a_timestamp(kind):
    X, y = load_wine(return_X_y=True)
    X = np.c_[X, np.random.default_rng(0).uniform(1.6e9, 1.7e9, len(y))]
    assert kind(shrinkage=1e-8).fit(X[::2], y[::2]).score(X[1::2], y[1::2]) < 0.8
    assert kind(shrinkage="cv").fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.9
