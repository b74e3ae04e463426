"""The draw of the rows on which an error is measured."""

import functools

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from kernfold._arrays import spans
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


def drawn(seed, step=400):
    design = SamplingDesign(rate=0.04, floor=0.25, per_cell=4, seed=seed)
    blocks = []
    for cut in spans(len(CELLS), step):
        nearest = NearestLandmarks(DISTANCES[cut], CELLS[cut])
        blocks.append(draw_from_block(design, range(len(CELLS))[cut], WEIGHTS[cut], nearest))
    return functools.reduce(PartialDraw.merge, blocks).finished()


@given(st.integers(0, 1000), st.integers(20, 400))
def test_every_cell_gives_rows_whatever_the_blocks(seed, step):
    draw, whole = drawn(seed, step), drawn(seed)
    assert (np.bincount(CELLS[draw.positions]) >= [4, 4, 4, 3, 1]).all()
    assert (draw.probabilities[CELLS[draw.positions] >= 3] == 1).all()
    np.testing.assert_array_equal(draw.positions, whole.positions)
    np.testing.assert_array_equal(draw.probabilities, whole.probabilities)


def test_sums_over_each_cell_are_unbiased():
    amounts, estimates = WEIGHTS * DISTANCES**2, []
    for seed in range(1500):
        draw = drawn(seed)
        estimates.append(
            np.bincount(CELLS[draw.positions], amounts[draw.positions] / draw.probabilities)
        )
    standard_errors = np.std(estimates, axis=0) / np.sqrt(1500)
    gaps = np.mean(estimates, axis=0) - np.bincount(CELLS, amounts)
    assert (abs(gaps) <= 4 * standard_errors + 1e-15).all()
    assert (standard_errors <= 0.02 * np.bincount(CELLS, amounts)).all()
