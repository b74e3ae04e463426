"""The draw of the rows on which an error is measured."""

import functools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from kernfold._arrays import spans
from kernfold._backends.llvm.packing import Backend
from kernfold._backends.two_sided import TwoSided
from kernfold._methods.nystrom.importance_sampling import Screened, Screening, screened
from kernfold.kernels import RBF
from kernfold.kernels._evaluator import KernelEvaluator

RANDOM = np.random.default_rng(0)
CELLS = RANDOM.permutation(np.repeat(np.arange(5), [300, 80, 12, 3, 1]))
WEIGHTS = RANDOM.lognormal(0, 0.5, len(CELLS))
DISTANCES = RANDOM.exponential(1, len(CELLS)) * np.array([1, 1, 1e-3, 1e-3, 0])[CELLS]


def drawn(seed, step=400):
    screening = Screening(rate=0.04, even=0.25, per_cell=4, seed=seed)
    columns = range(len(CELLS)), WEIGHTS, WEIGHTS, DISTANCES, CELLS
    blocks = [
        screened(screening, *(column[cut] for column in columns)) for cut in spans(len(CELLS), step)
    ]
    return functools.reduce(Screened.merge, blocks).drawn()


@given(st.integers(0, 1000), st.integers(20, 400))
def test_every_cell_gives_rows_whatever_the_blocks(seed, step):
    draw, whole = drawn(seed, step), drawn(seed)
    assert (np.bincount(CELLS[draw.positions]) >= [4, 4, 4, 3, 1]).all()
    assert (draw.chances[CELLS[draw.positions] >= 3] == 1).all()
    np.testing.assert_array_equal(draw.positions, whole.positions)
    np.testing.assert_array_equal(draw.chances, whole.chances)


def test_sums_over_each_cell_are_unbiased():
    amounts, estimates = WEIGHTS * DISTANCES**2, []
    for seed in range(1500):
        draw = drawn(seed)
        estimates.append(np.bincount(CELLS[draw.positions], amounts[draw.positions] / draw.chances))
    standard_errors = np.std(estimates, axis=0) / np.sqrt(1500)
    gaps = np.mean(estimates, axis=0) - np.bincount(CELLS, amounts)
    assert (abs(gaps) <= 4 * standard_errors + 1e-15).all()
    assert (standard_errors <= 0.02 * np.bincount(CELLS, amounts)).all()


@pytest.mark.parametrize("backend", [Backend(), Backend(True), Backend(True, np.float32)])
@pytest.mark.parametrize("count", [1, 37, 300])
def test_each_row_is_in_the_cell_of_its_nearest_landmark(backend, count):
    block, landmarks = np.split(np.random.default_rng(0).normal(size=(201 + count, 9)), [201])
    found = TwoSided(KernelEvaluator(RBF(0.1), np.zeros(9)), landmarks, backend, False)(
        block, screened=True
    )
    distances = 2 - 2 * np.exp(-0.1 * cdist(block, landmarks, "sqeuclidean"))
    np.testing.assert_array_equal(found.cells, distances.argmin(axis=1))
    np.testing.assert_allclose(found.nearest, distances.min(axis=1), atol=1e-5)
