"""The draw of the rows on which an error is measured."""

import functools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kernfold._arrays import all_to_host, spans
from kernfold._backends.base import NearestLandmarks
from kernfold._methods.nystrom.importance_sampling import (
    PartialDraw,
    SamplingDesign,
    draw_from_block,
)

RANDOM = np.random.default_rng(0)
CELLS = RANDOM.permutation(np.repeat(np.arange(5), [300, 80, 12, 3, 1]))
WEIGHTS = RANDOM.lognormal(0, 0.5, len(CELLS))
DISTANCES = RANDOM.exponential(1, len(CELLS)) * np.array([1, 1, 1e-3, 1e-3, 0])[CELLS]


def drawn(seed, step=400, expected=25, form=np.asarray):
    design = SamplingDesign(0.04, floor=0.25, per_cell=4, seed=seed, n_cells=5, expected=expected)
    blocks = []
    for cut in spans(len(CELLS), step):
        nearest = NearestLandmarks(form(DISTANCES[cut]), form(CELLS[cut]))
        blocks.append(draw_from_block(design, range(len(CELLS))[cut], form(WEIGHTS[cut]), nearest))
    return all_to_host(functools.reduce(PartialDraw.merge, blocks)).finished()


@pytest.fixture(params=["arrays", "tensors"], scope="module")
def form(request):
    return np.asarray if request.param == "arrays" else pytest.importorskip("torch").as_tensor


@given(seed=st.integers(0, 1000), step=st.integers(20, 400), expected=st.sampled_from([1, 25]))
def test_every_cell_gives_rows_whatever_the_blocks(form, seed, step, expected):
    draw, whole = drawn(seed, step, expected, form), drawn(seed, 400, expected, form)
    assert len(draw.positions) <= 5 * 4 + 8 * expected + 1
    assert (np.bincount(CELLS[draw.positions]) >= [4, 4, 4, 3, 1]).all()
    assert (draw.probabilities[CELLS[draw.positions] >= 3] == 1).all()
    np.testing.assert_array_equal(draw.positions, whole.positions)
    np.testing.assert_array_equal(draw.probabilities, whole.probabilities)


@pytest.mark.parametrize("expected", [25, 1], ids=["as expected", "too many rows"])
def test_sums_over_each_cell_are_unbiased(form, expected):
    amounts, estimates = WEIGHTS * DISTANCES**2, []
    for seed in range(1500):
        draw = drawn(seed, expected=expected, form=form)
        estimates.append(
            np.bincount(CELLS[draw.positions], amounts[draw.positions] / draw.probabilities)
        )
    standard_errors = np.std(estimates, axis=0) / np.sqrt(1500)
    gaps = np.mean(estimates, axis=0) - np.bincount(CELLS, amounts)
    assert (abs(gaps) <= 4 * standard_errors + 1e-15).all()
    assert (standard_errors <= 0.02 * np.bincount(CELLS, amounts)).all()
