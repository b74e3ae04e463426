"""The rules that divide rows into folds."""

import numpy as np
import pytest
from engine_inputs import uneven_chunks

from kernfold._methods import folds


def test_rows_are_dealt_class_by_class_and_those_of_no_weight_last():
    codes = np.array([1, 0, 1, 0, 0, 1, 0])
    assert folds.dealt_by_class(codes, None, 3).tolist() == [1, 0, 2, 1, 2, 0, 0]
    weights = np.array([1, 0, 1, 1, 1, 1, 1.0])
    assert folds.dealt_by_class(codes, weights, 3).tolist() == [0, 0, 1, 0, 1, 2, 2]


def test_a_copy_joins_its_original_and_takes_no_turn():
    originals = np.array([0, 0, 2, 3, 2])
    assert folds.dealt_in_turn(np.arange(5), originals, 3).tolist() == [0, 0, 1, 2, 1]


@pytest.mark.parametrize("count", [2, 7, 200])
def test_chunks_change_no_fold(count):
    pytest.importorskip("dask")
    codes = np.random.default_rng(0).integers(4, size=900)
    lazy = folds.dealt_by_class(uneven_chunks(codes), None, count)
    np.testing.assert_array_equal(lazy.compute(), folds.dealt_by_class(codes, None, count))


def test_the_first_runs_take_the_odd_rows():
    splits = folds.splits_of(folds.consecutive_runs(5, 3), 3)
    found = [(train.tolist(), test.tolist()) for train, test in splits]
    assert found == [([2, 3, 4], [0, 1]), ([0, 1, 4], [2, 3]), ([0, 1, 2, 3], [4])]
