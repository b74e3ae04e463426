"""The tests of an ordination and its constrained axes are the same on every engine."""

import numpy as np
import pytest
from engine_inputs import to_numpy
from kernel_cases import COUNTS
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

import kernfold as kf
from kernfold.kernels import Distance


@pytest.mark.parametrize("metric", ["jaccard", "hellinger", "precomputed"])
def test_tests_and_axes(engine, metric):
    X, groups = COUNTS[10:50], np.arange(40) % 10
    X = cdist(X, X, "braycurtis") if metric == "precomputed" else X
    kernel = Distance(metric)

    def results(table):
        found = kf.permanova(table, groups, kernel=kernel, permutations=19)
        spread = kf.dispersion_test(table, groups, kernel=kernel, permutations=19)
        scores = to_numpy(kf.KernelRDA(1, kernel=kernel).fit_transform(table, groups))
        return np.r_[found.f, found.p, spread.distances, scores[:, 0]]

    assert_allclose(results(engine(X)), results(X), rtol=1e-9)
