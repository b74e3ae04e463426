"""Telling copies from chance repeats, and the library's folds that keep copies together."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse

import kernfold
from kernfold._engines import rows_of
from kernfold._methods import copies
from kernfold._methods.copies import find_copies, fingerprints

each = pytest.mark.parametrize


def _zero_inflated(random):
    return random.lognormal(size=(200, 9)) * (random.random((200, 1)) < 0.5)


def _with_total(random):
    answers = random.integers(3, size=(300, 2))
    return np.c_[answers, answers.sum(axis=1)]


MEASURED = {
    "normal": lambda random: random.normal(size=(60, 40)),
    "two features": lambda random: random.normal(size=(60, 2)),
    "ten rows": lambda random: random.normal(size=(10, 3)),
    "one decimal": lambda random: random.normal(size=(40, 6)).round(1),
    "few rows of counts": lambda random: random.integers(10, size=(12, 40)),
    "fingerprints": lambda random: random.random((60, 500)) < 0.03,
    "bits beside a measurement": lambda r: np.c_[r.integers(2, size=(60, 3)), r.normal(size=60)],
}
COARSE = {
    "one rating": lambda random: random.integers(5, size=(100, 1)),
    "ages": lambda random: random.integers(20, 70, size=(300, 1)),
    "doses": lambda random: 10 ** random.integers(4, size=(100, 1)),
    "bits": lambda random: random.integers(2, size=(600, 6)),
    "related bits": lambda r: r.normal(size=(500, 1)) + 0.2 * r.normal(size=(500, 10)) > 0,
    "bits that nearly fill their cells": lambda random: random.integers(2, size=(600, 8)),
    "a full design, run twice": lambda random: np.tile(np.indices([4] * 4).reshape(4, -1), 2).T,
    "doses beside a bit": lambda r: np.c_[10 ** r.integers(4, size=100), r.integers(2, size=100)],
    "ratings and their total": _with_total,
    "a category of many values": lambda random: np.eye(30)[random.integers(30, size=500)],
    "blank rows among measured ones": _zero_inflated,
}


@each("times", [2, 20])
@each("kind", MEASURED)
def test_measured_rows_that_recur_are_copies(kind, times):
    X = MEASURED[kind](np.random.default_rng(0)).astype(float)
    found = find_copies(rows_of(np.tile(X, (times, 1))))
    assert (found.originals == np.tile(np.arange(len(X)), times)).all()


@each("kind", COARSE)
def test_rows_that_new_rows_would_repeat_are_no_copies(kind):
    X = COARSE[kind](np.random.default_rng(0)).astype(float)
    found = find_copies(rows_of(X))
    assert found.originals is None
    assert found.chance_repeats == len(X) - len(np.unique(X, axis=0)) > 0


@each("times", [2, 3, 20])
@each("seed", range(3))
def test_a_coarse_table_with_no_row_that_occurs_once_was_entered_again(seed, times):
    X = np.random.default_rng(seed).integers(2, size=(150, 8)).astype(float)
    found = find_copies(rows_of(np.tile(X, (times, 1))))
    assert found.count == times * 150 - len(np.unique(X, axis=0))


def test_a_sample_of_the_distinct_rows_gives_the_same_verdict(monkeypatch):
    monkeypatch.setattr(copies, "_MOST_JUDGED_CELLS", 1)
    random = np.random.default_rng(0)
    assert find_copies(rows_of(random.integers(5, size=(4000, 4)))).count == 0
    assert find_copies(rows_of(np.tile(random.normal(size=(900, 4)), (2, 1)))).count == 900


@settings(max_examples=60, derandomize=True, deadline=None)
@given(arrays(float, (12, 3), elements=st.sampled_from([0.0, -0.0, 1, -1, 2, 0.1, 1e300, 5e-324])))
def test_rows_share_a_fingerprint_exactly_if_they_are_equal(X):
    found = fingerprints(rows_of(X))
    assert ((found[:, None] == found) == (X[:, None] == X).all(axis=2)).all()
    assert (fingerprints(rows_of(sparse.csr_array(X))) == found).all()


NOISE = np.random.default_rng(0).normal(size=(40, 25))
LABELS = np.arange(40) % 2


@each("kind", [kernfold.LDA, kernfold.QDA])
def test_the_folds_of_shrinkage_are_those_of_the_distinct_rows(kind):
    originals = np.repeat(np.arange(40), 1 + np.arange(40) % 3)
    X = NOISE[originals]
    y = LABELS[originals]
    folds = (LABELS.argsort(kind="stable").argsort() % 5)[originals]
    splits = [(folds != fold, folds == fold) for fold in range(5)]
    dealt, given = (kind(shrinkage="cv", cv=cv).fit(X, y).cv_scores_ for cv in (5, splits))
    np.testing.assert_allclose(dealt, given)
    assert dealt.max() < 0.7


def test_a_row_of_no_weight_is_no_original():
    X = np.tile(NOISE, (3, 1))
    y = np.tile(LABELS, 3)
    weights = np.r_[np.arange(40) % 4 > 0, np.ones(80)]
    weighted = kernfold.LDA(shrinkage="cv").fit(X, y, weights)
    without = kernfold.LDA(shrinkage="cv").fit(X[weights > 0], y[weights > 0])
    np.testing.assert_allclose(weighted.cv_scores_, without.cv_scores_)


@each("engine", ["sparse", "torch", "dask"])
def test_every_engine_finds_the_same_copies(engine):
    X = NOISE.clip(0).repeat(2, axis=0)
    y = LABELS.repeat(2)
    if engine == "torch":
        rows = pytest.importorskip("torch").as_tensor(X)
    elif engine == "dask":
        rows = pytest.importorskip("dask.array").from_array(X, chunks=(17, 25))
    else:
        rows = sparse.csr_array(X)
    there, here = (kernfold.LDA(shrinkage="cv").fit(table, y) for table in (rows, X))
    np.testing.assert_allclose(there.cv_scores_, here.cv_scores_)
    assert there.cv_scores_.max() < 0.7


def test_copies_do_not_reward_a_kernel_that_learns_by_heart():
    X = NOISE.repeat(3, axis=0)
    y = LABELS.repeat(3)
    found = kernfold.select_gamma(X, y, n_components=30, gammas=[0.05])
    assert found.scores.max() < 0.7
