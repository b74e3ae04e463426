"""Principal coordinates, and matrices that users bring."""

import numpy as np
import pandas as pd
import pytest
from kernel_cases import BITS, COUNTS, REAL, assert_same_axes, half_square, principal
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.spatial.distance import cdist, pdist
from sklearn.linear_model import LinearRegression
from sklearn.metrics.pairwise import euclidean_distances, rbf_kernel
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline

import kernfold as kf
from kernfold.kernels import Distance

each, GIVEN = pytest.mark.parametrize, Distance("precomputed")
X, NEW = COUNTS[10:90], COUNTS[-9:-1]
D = cdist(X, X, "cityblock")


def test_principal_coordinates_are_those_of_r():
    """The figures are from R 4.6.1's cmdscale(d, 2, eig = TRUE), of the Bray–Curtis distances."""
    sites = [[12, 0, 3, 0, 7], [9, 1, 0, 0, 11], [0, 14, 2, 5, 0], [1, 9, 0, 8, 0], [4] * 5]
    sites += [[0, 0, 19, 1, 2], [3, 0, 11, 0, 6]]
    values = np.array([0.9522221084, 0.5043595853, 0.0659579321, 0.0450756437, 0, 0, 0])
    trace = values.sum() - 0.0077285667 - 0.0272755320
    first = [-0.3488794, -0.3028432, 0.5292697, 0.5570922, 0.0696741, -0.1618998, -0.3424137]
    second = [-0.2145653, -0.3727241, 0.0320488, -0.0968988, -0.0527039, 0.5224244, 0.1824189]
    model = kf.KernelPCA(7, kernel=Distance("braycurtis"))
    assert_same_axes(model.fit_transform(sites)[:, :2], np.c_[first, second], 1e-6)
    assert_allclose(model.eigenvalues_, values, atol=1e-10)
    assert_allclose(model.explained_variance_ratio_, values / trace, atol=1e-9)


@each("solver", ["dense", "lanczos"])
@each("form", [np.asarray, np.uint8, np.float32, pd.DataFrame, sparse.csr_array])
def test_a_matrix_of_distances_places_new_rows(form, solver):
    _, shares, scores = principal(half_square("cityblock"), X, NEW)
    model = kf.KernelPCA(3, kernel=GIVEN, eigen_solver=solver).fit(form(D))
    tolerance = 1e-4 if form is np.float32 else 1e-7
    assert_same_axes(model.transform(form(cdist(NEW, X, "cityblock"))), scores, tolerance)
    assert_allclose(model.explained_variance_ratio_, shares, rtol=tolerance)


def test_cross_validation_cuts_a_matrix_of_distances_both_ways():
    def predicted(kernel, table):
        steps = kf.KernelPCA(3, kernel=kernel), LinearRegression()
        return cross_val_predict(make_pipeline(*steps), table, X[:, 0], cv=2)

    assert_allclose(predicted(GIVEN, D), predicted(Distance("cityblock"), X), atol=1e-8)


@each(
    "matrix, cause",
    [
        (pdist(X), "squareform"),
        (np.tril(D), "one triangle"),
        (1 / (1 + D), "zeros on its diagonal"),
        (-D, "negative"),
        (X, "square matrix"),
    ],
)
def test_what_is_no_matrix_of_distances_is_refused(matrix, cause):
    with pytest.raises(kf.InvalidInputError, match=cause):
        kf.KernelPCA(kernel=GIVEN).fit(matrix)


@each("solver", ["dense", "lanczos"])
@each(
    "metric, rows, cast",
    [
        ("cosine", X, float),
        ("hamming", BITS[:80], float),
        ("dice", COUNTS[:80], bool),  # which has two empty rows
        ("jensenshannon", np.r_[X, 3 * X], float),  # for which SciPy takes roots of -1e-17
    ],
)
def test_other_metrics(metric, rows, cast, solver):
    _, shares, scores = principal(half_square(metric, cast), rows, rows[:9])
    model = kf.KernelPCA(3, kernel=Distance(metric), eigen_solver=solver).fit(rows)
    assert_same_axes(model.transform(rows[:9]), scores)
    assert_allclose(model.explained_variance_ratio_, shares)


@each("metric", ["cosine", "correlation", "jensenshannon"])
def test_a_distance_that_is_not_defined_is_named(metric):
    with pytest.raises(kf.InvalidInputError, match=f"{metric} distance is not defined.*empty"):
        kf.KernelPCA(kernel=Distance(metric)).fit(COUNTS[:20])


@each("metric, cause", [("bray", "braycurtis"), ("mahalanobis", "whiten"), (abs, "cdist")])
def test_a_metric_that_cannot_serve_is_refused(metric, cause):
    with pytest.raises(kf.InvalidParameterError, match=cause):
        Distance(metric)


@each("kernel, table", [("precomputed", D), (euclidean_distances, X)])
def test_distances_in_the_place_of_a_kernel_are_pointed_out(kernel, table):
    with pytest.warns(UserWarning, match="Distance"):
        kf.KernelPCA(kernel=kernel).fit(table)


@pytest.mark.filterwarnings("error")
def test_a_kernel_matrix_from_a_text_file_is_still_definite():
    K = rbf_kernel(REAL[:200, :2], gamma=0.1)
    assert np.linalg.eigvalsh(K.round(4))[0] < -1e-4
    exact, rounded = (kf.KernelPCA(0.9, kernel="precomputed").fit(M) for M in (K, K.round(4)))
    assert_allclose(rounded.explained_variance_ratio_, exact.explained_variance_ratio_, atol=1e-5)
    indefinite = kf.KernelPCA(kernel="precomputed").fit((D**2 / -7).round(4))
    assert np.isnan(indefinite.explained_variance_ratio_).all()
