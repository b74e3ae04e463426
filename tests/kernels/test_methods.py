"""Each family of kernels in each method, against the plain formula."""

import functools
import io
import pickle

import numpy as np
import pytest
from forcing import WORDS, approximating, forced
from kernel_cases import CASES, DEFINITE, assert_same_axes, centred, principal
from memory import peak_bytes
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.model_selection import KFold

import kernfold as kf
from kernfold import kernels

each, N = pytest.mark.parametrize, 150
SMOOTH = ["matern-3/2", "matern-5/2", "tanimoto", "tanimoto-counts", "product", "blocks"]


@functools.cache
def truth(name):
    rows, _, formula = CASES[name]
    return principal(formula, rows[:N], rows[-40:])


def assert_true(model, name, form=np.asarray, tolerance=1e-7):
    (values, shares, scores), new = truth(name), CASES[name][0][-40:]
    assert_allclose(model.eigenvalues_, values, rtol=tolerance)
    assert_allclose(model.explained_variance_ratio_, shares, rtol=tolerance)
    assert_same_axes(model.transform(form(new)), scores, tolerance)


@each("route, compiled", [("dense", False), ("recomputed", True)])
@each("form", [np.asarray, sparse.csr_array, np.float32])
@each("name", CASES)
def test_exact_fits(name, form, route, compiled):
    rows, kernel, _ = CASES[name]
    with forced(route, compiled):
        model = kf.KernelPCA(3, kernel=kernel).fit(form(rows[:N]))
        assert_true(model, name, form, 1e-4 if form is np.float32 else 1e-7)


@each("name", DEFINITE)
def test_fits_from_pivots_are_within_their_reports(name):
    rows, kernel, formula = CASES[name]
    values, _, scores = principal(formula, rows[:500], rows[-40:])
    # The eight features of the Euclidean distance leave nothing to precondition with.
    with forced("preconditioned", expected=WORDS["kept"] if name == "euclidean" else None):
        assert_true(kf.KernelPCA(3, kernel=kernel).fit(rows[:N]), name)
    for arguments in ({"rank": 60}, {"rank": "auto", "tol": 0.1}):
        with approximating() as ran:
            model = kf.KernelPCA(3, kernel=kernel, memory_limit="5MB", **arguments)
            model.fit(rows[:500])
        measured = "AutoRank" if arguments["rank"] == "auto" else "Nystrom"
        is_proved = name in ("euclidean", "hellinger") and arguments["rank"] != "auto"
        assert ran == ["LowRank" if is_proved else measured]
        error = np.abs(model.eigenvalues_ - values).max() / values[0]
        assert error - 1e-14 <= model.solve_report_.estimate <= arguments.get("tol", 0.5)
        assert abs(np.corrcoef(model.transform(rows[-40:])[:, 0], scores[:, 0])[0, 1]) > 0.99


@each("name", CASES)
def test_weights_are_counts_and_the_model_survives_a_file_and_a_pickle(name):
    (rows, kernel, formula), counts = CASES[name], np.arange(60) % 3
    model = kf.KernelPCA(3, kernel=kernel).fit(rows[:60], sample_weight=counts)
    scores = model.transform(new := rows[-9:])
    assert_same_axes(scores, principal(formula, rows[:60].repeat(counts, axis=0), new)[2])
    model.save(file := io.BytesIO())
    for twin in (kf.load(io.BytesIO(file.getvalue())), pickle.loads(pickle.dumps(model))):
        assert twin.kernel == kernel
        assert_array_equal(twin.transform(new), scores)


@each("name", CASES)
def test_the_detector_scores_the_distance_from_the_subspace(name):
    rows, kernel, formula = CASES[name]
    X, new = rows[:N], rows[-40:]
    errors = formula(new, new).diagonal() - 2 * formula(new, X).mean(axis=1) + formula(X, X).mean()
    errors -= (truth(name)[2] ** 2).sum(axis=1)
    model = kf.KernelPCA(3, kernel=kernel).fit(X)
    assert_allclose(model.reconstruction_error(new), errors, atol=1e-9)
    detector = kf.KernelPCADetector(3, kernel=kernel, cv=KFold(2), false_alarm_rate=0.1).fit(X)
    errors += name.startswith("tanimoto") * ~new.any(axis=1)  # An empty fingerprint is novel.
    assert_allclose(detector.reconstruction_error(new), errors, atol=1e-9)
    assert 0.03 < np.mean(detector.predict(rows[N:]) < 0) < 0.2


@each("name", DEFINITE)
def test_the_kernel_discriminant_finds_classes_that_the_kernel_parts(name):
    rows, kernel, formula = CASES[name]
    y = principal(formula, rows[:N], rows[:400])[2][:, 0] > 0
    model = kf.KernelDiscriminantAnalysis(kernel=kernel, rank=40).fit(rows[:N], y[:N])
    assert model.score(rows[N:400], y[N:]) > 0.85


@each("name", ["matern-1/2", "chi2", "blocks"])
def test_select_gamma_scores_the_variance_along_the_components(name):
    rows, kernel, formula = CASES[name]
    choice = kf.select_gamma(rows[:40], kernel=kernel)
    assert choice.gammas[2] < choice.gamma < choice.gammas[-3]
    given = kf.select_gamma(rows[:40], kernel=kernel, gammas=[kernel.gamma])
    values = np.linalg.eigvalsh(centred(formula(rows[:40], rows[:40])))
    assert_allclose(given.scores, values[-2:].sum() / 39, rtol=1e-4)


@each("name", SMOOTH)
def test_a_preimage_is_a_local_minimum_although_some_rows_are_empty(name):
    rows, kernel, formula = CASES[name]
    X, model = rows[:100], kf.KernelPCA(3, kernel=kernel).fit(rows[:100])
    scores = model.transform(rows[-5:])
    amounts = scores / np.sqrt(model.eigenvalues_) @ model.eigenvectors_.T + 1 / len(X)
    steps = 1e-3 * np.r_[np.eye(X.shape[1]), -np.eye(X.shape[1])]
    for points in (model.inverse_transform(scores), model.denoise(rows[-5:])):
        for point, amount in zip(points, amounts, strict=True):
            near = np.r_[[point], point + steps]
            distances = formula(near, near).diagonal() - 2 * formula(near, X) @ amount
            assert distances.argmin() == 0


@each("name", ["matern-1/2", "chi2", "braycurtis", "canberra"])
def test_a_kernel_without_a_gradient_says_so(name):
    rows, kernel, _ = CASES[name]
    for whole in (kernel, kernel + kernels.RBF()):
        with pytest.raises(kf.InvalidParameterError, match=r"(gradient|differentiable).*pre-image"):
            kf.KernelPCA(kernel=whole).fit(rows[:30]).denoise(rows[:2])


@each("kernel", [kernels.Distance("jaccard"), kernels.Distance("euclidean") * kernels.RBF()])
def test_what_needs_a_definite_kernel_says_so(kernel):
    X = CASES["jaccard"][0][:80] / 5
    with pytest.raises(kf.InvalidParameterError, match="indefinite"):
        kf.KernelPCA(kernel=kernel, rank=9).fit(X)
    with pytest.raises(kf.InvalidParameterError, match="indefinite"):
        kf.KernelDiscriminantAnalysis(kernel=kernel).fit(X, np.arange(80) % 2)
    assert kf.KernelPCA(kernel=kernel, rank="auto").fit(X).solve_report_.rank is None


@each("form", [np.asarray, np.uint8, sparse.csr_array])
@each("name", ["tanimoto", "jaccard"])
def test_fingerprints_are_never_widened_as_a_whole(name, form):
    rows, kernel, _ = CASES[name]
    X = np.zeros((1600, 2048), bool)
    X[:, : rows.shape[1]] = np.tile(rows, (2, 1))
    model = kf.KernelPCA(1, kernel=kernel, memory_limit="10MB", tol=1e-3, n_jobs=1)
    assert peak_bytes(functools.partial(model.fit, form(X))) < 8 * X.size / 2
