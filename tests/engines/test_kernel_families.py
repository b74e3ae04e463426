"""Each family of kernels gives its formula's answer on every engine."""

from unittest import mock

import numpy as np
import pytest
import tables
from engine_inputs import to_numpy
from kernel_cases import CASES, assert_same_axes, principal
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

import kernfold as kf
from kernfold._methods.nystrom.error_estimate import ImportanceSample


@pytest.mark.parametrize(
    "name, dtype, arguments",
    [
        ("matern-1/2", float, {"eigen_solver": "lanczos"}),
        ("matern-5/2", float, {"rank": 40}),
        ("tanimoto", bool, {"eigen_solver": "lanczos"}),
        ("tanimoto", np.uint8, {"rank": 40}),
        ("chi2", int, {"eigen_solver": "dense"}),
        ("blocks", float, {"eigen_solver": "lanczos"}),
        ("braycurtis", int, {"eigen_solver": "lanczos"}),
        ("jaccard", int, {"eigen_solver": "lanczos"}),
        ("canberra", float, {"eigen_solver": "lanczos"}),
    ],
)
def test_scores(engine, name, dtype, arguments):
    rows, kernel, formula = CASES[name]
    _, shares, scores = principal(formula, rows[:40], rows[-9:])
    model = kf.KernelPCA(3, kernel=kernel, **arguments).fit(engine(rows[:40].astype(dtype)))
    assert_allclose(model.explained_variance_ratio_, shares)
    assert_same_axes(to_numpy(model.transform(engine(rows[-9:].astype(dtype)))), scores)


def test_the_rows_that_measure_a_composite_are_drawn_by_their_error(engine):
    X = np.random.default_rng(0).normal(size=(3000, 4)) * [70, 1, 1, 1]
    kernel = kf.kernels.Linear().on([0]) + kf.kernels.RBF(0.1).on([1, 2, 3])
    drawing = mock.patch.object(
        ImportanceSample, "drawn_again", autospec=True, side_effect=ImportanceSample.drawn_again
    )
    with drawing as drawn_again:
        model = kf.KernelPCA(3, kernel=kernel, rank=40).fit(engine(X))
    assert drawn_again.called
    vectors, values = to_numpy(model.eigenvectors_), model.eigenvalues_
    true = tables.residual_norms(X, vectors, values, 0.1, "sum").max() / values[0]
    assert true <= model.solve_report_.estimate <= 3 * true


def test_a_matrix_of_distances(engine):
    rows, _, formula = CASES["cityblock"]
    D, kernel = cdist(rows[:49], rows[:40], "cityblock"), kf.kernels.Distance("precomputed")
    model = kf.KernelPCA(3, kernel=kernel).fit(engine(D[:40]))
    scores = principal(formula, rows[:40], rows[40:49])[2]
    assert_same_axes(to_numpy(model.transform(engine(D[40:]))), scores)


def test_preimages_of_a_composite(engine):
    rows, kernel, _ = CASES["blocks"]
    here, there = (kf.KernelPCA(kernel=kernel).fit(send(rows[:40])) for send in (np.array, engine))
    assert_allclose(to_numpy(there.denoise(engine(rows[-3:]))), here.denoise(rows[-3:]), atol=1e-5)
