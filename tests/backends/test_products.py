"""Every product of the protocol, by every backend, for every kernel, against the plain formulas."""

import functools
from unittest import mock

import numpy as np
import on_gpu
import pytest
from kernel_cases import CASES, REAL
from scipy import sparse
from sklearn.metrics import pairwise

from kernfold import kernels
from kernfold._arrays import all_to_host, to_device, to_host
from kernfold._backends.arrays import ArrayBackend
from kernfold._backends.gram import GramOptions
from kernfold._backends.llvm.backend import LlvmBackend
from kernfold._backends.operands import Operand, TriangularMap
from kernfold.kernels._evaluator import KernelEvaluator

WIDE = np.random.default_rng(0).standard_normal((400, 150)) / 10
rbf = functools.partial(pairwise.rbf_kernel, gamma=0.3)
laplacian = functools.partial(pairwise.laplacian_kernel, gamma=0.2)

KERNELS = CASES | {
    "rbf": (REAL, kernels.RBF(0.3), rbf),
    "rbf, few features": (REAL[:, :3], kernels.RBF(0.3), rbf),
    "rbf, deep rows": (WIDE, kernels.RBF(0.3), rbf),
    "laplacian": (REAL, kernels.Laplacian(0.2), laplacian),
    "linear": (REAL, kernels.Linear(), pairwise.linear_kernel),
    "cosine": (REAL, kernels.Cosine(), pairwise.cosine_similarity),
    "poly": (REAL, kernels.Polynomial(3, 0.02), lambda A, B: (0.02 * A @ B.T + 1) ** 3),
    "sigmoid": (REAL, kernels.Sigmoid(0.01), lambda A, B: np.tanh(0.01 * A @ B.T + 1)),
    "deep times short": (
        WIDE,
        3 * kernels.RBF(0.3) * (kernels.Laplacian(0.2).on([7, 2]) + kernels.Linear().on([0])),
        lambda A, B: (
            3 * rbf(A, B) * (laplacian(A[:, [7, 2]], B[:, [7, 2]]) + np.outer(A[:, 0], B[:, 0]))
        ),
    ),
    "with a callable": (
        REAL,
        kernels.RBF(0.3) + kernels.Function(lambda A, B: A @ B.T / 50),
        lambda A, B: rbf(A, B) + A @ B.T / 50,
    ),
}
NOT_COMPILED = {"canberra", "with a callable"}

SHAPES = [(1, 1), (37, 150), (261, 9)]
"""Rows and landmarks: none fills a whole number of tiles, panels or registers."""

TAKEN = np.r_[:261, -150:0]
"""Rows come from the start of a table, and landmarks from its end."""


def tensor(X):
    return pytest.importorskip("torch").as_tensor(X)


SETTINGS = {
    "arrays": (ArrayBackend, np.asarray),
    "arrays, sparse": (ArrayBackend, sparse.csr_array),
    "arrays, tensors": (ArrayBackend, tensor),
    "llvm": (LlvmBackend, np.asarray),
    "llvm, sparse": (LlvmBackend, sparse.csr_array),
    "llvm, float32": (lambda: LlvmBackend(np.float32), np.asarray),
    "triton": (on_gpu.backend, on_gpu.tensor),
    "triton, float32": (lambda: on_gpu.backend(np.float32), on_gpu.tensor),
}
"""What makes each backend, and what makes its kind of block."""

COMPILING = {"llvm", "llvm, float32", "triton", "triton, float32"}
"""The settings in which it is an error to leave a kernel to `KernelEvaluator.tile`."""

IN_SINGLE = {name for name in SETTINGS if name.endswith("float32")}


@functools.cache
def true_values(name):
    """Return the formula's values between all the rows of a kernel's table that a test takes."""
    data, _, formula = KERNELS[name]
    return formula(data[TAKEN], data[TAKEN])


class Case:
    """One backend, one kernel and one kind of block."""

    def __init__(self, setting, name):
        make_backend, self.form = SETTINGS[setting]
        self.backend = make_backend()
        self.data, kernel, _ = KERNELS[name]
        self.evaluator = KernelEvaluator(kernel, kernel._plain_centre(self.data[:65]))
        self.matrix = true_values(name) - self.evaluator.offset
        self.random = np.random.default_rng(0)

    def sides(self):
        """Yield rows and landmarks of each shape as operands, and their true values."""
        for m, count in SHAPES:
            A, B = self.data[:m], self.data[-count:]
            landmarks = (
                self.form(B) if self.form is sparse.csr_array else B
            )  # They lie on the host.
            operands = Operand(self.evaluator, self.form(A)), Operand(self.evaluator, landmarks)
            yield *operands, self.matrix[:m, -count:]

    def assert_close(self, got, want, may_be_single=False):
        unit = 2e-5 if may_be_single and self.backend.dtype == np.float32 else 1e-12
        tolerance = unit * max(np.abs(want).max(initial=0), 1)
        np.testing.assert_allclose(to_host(got), want, rtol=0, atol=tolerance)


def only_for(caller, kind, method):
    """Make it an error to call a method, but from one place."""
    original = getattr(kind, method)

    def guarded(*arguments):
        assert caller in on_gpu.callers(), f"{method} was not fused"
        return original(*arguments)

    return mock.patch.object(kind, method, guarded)


@pytest.fixture(
    params=[
        (setting, name)
        for name, (_, kernel, _) in KERNELS.items()
        for setting in SETTINGS
        if setting not in IN_SINGLE or kernel._traits.stationary
    ],
    ids=" | ".join,
)
def case(request):
    """Yield a case. Where the loops should serve it, NumPy's evaluation of a tile is an error."""
    setting, name = request.param
    if setting not in COMPILING or name in NOT_COMPILED:
        yield Case(setting, name)
        return
    with (
        only_for("Corner.__init__", KernelEvaluator, "tile"),
        only_for("FusedGram.__init__", Operand, "cut"),
    ):
        yield Case(setting, name)


def test_tile(case):
    for rows, landmarks, K in case.sides():
        case.assert_close(case.backend.tile(rows, landmarks.to_device(rows.block)), K)


def test_matvec(case):
    for rows, landmarks, K in case.sides():
        W = case.random.standard_normal((landmarks.size, 3))
        case.assert_close(case.backend.matvec(rows, landmarks, W, memory_limit=2**15), K @ W)


@pytest.mark.parametrize("storage", ["tiles kept", "tiles recomputed"])
def test_symmetric_matvec(case, storage):
    X = case.data[:261]
    rows = case.form(X)
    gram = case.backend.symmetric_matvec(case.evaluator, rows, GramOptions(storage, 2**18), 2)
    K = case.matrix[:261, :261]
    for _ in range(2):
        V = case.random.standard_normal((261, 3))
        case.assert_close(gram.multiply(to_device(V, like=rows)), K @ V, may_be_single=True)


def test_normal_matvec(case):
    for rows, landmarks, K in case.sides():
        W = case.random.standard_normal((landmarks.size, 2))
        offset = case.random.standard_normal(2)
        weights = case.random.random(rows.size)
        extra = case.random.standard_normal((rows.size, 1))
        store = case.backend.value_store(landmarks, rows.size, most_bytes=2**20)
        for place in (None,) if store is None else (None, store.at(0), store.at(0)):
            options = {"row_weights": weights, "extra": extra, "find_nearest": True, "store": place}
            found = case.backend.normal_matvec(rows, landmarks, W, offset, **options)
            scores = K @ W - offset
            case.assert_close(found.scores, scores, may_be_single=True)
            product = K.T @ np.c_[weights[:, None] * scores, extra]
            case.assert_close(found.product, product, may_be_single=True)

        diagonal = case.matrix.diagonal()
        distances = diagonal[: rows.size, None] + diagonal[-landmarks.size :] - 2 * K
        least = distances.min(axis=1)
        case.assert_close(found.nearest.squared_distances, least.clip(0), may_be_single=True)
        case.assert_close(distances[range(rows.size), to_host(found.nearest.cells)], least, True)


def test_features_and_their_moments(case):
    for rows, landmarks, K in case.sides():
        rank = landmarks.size - 1
        mix = np.tril(case.random.standard_normal((rank, rank + 1)), 1)
        origin = case.random.random(rank)
        mapping = TriangularMap(landmarks, mix, origin)
        F = K @ mix.T - origin
        found = case.backend.features(rows, mapping, keep=True)
        case.assert_close(found.features, F)
        case.assert_close(found.first_values, K[:, 0])
        case.assert_close(found.squared_norms, (F**2).sum(axis=1))

        rank = F.shape[1]
        for weights, leading in [(None, rank), (case.random.random(rows.size), (rank + 2) // 3)]:
            counts = np.ones(rows.size) if weights is None else weights
            found, moments = case.backend.feature_moments(rows, mapping, weights, leading)
            case.assert_close(found.squared_norms, (F**2).sum(axis=1))
            case.assert_close(moments.count, counts.sum())
            case.assert_close(moments.sums, counts @ F)
            squares = np.triu((F.T * counts) @ F)
            case.assert_close(np.triu(to_host(moments.squares))[:leading], squares[:leading])


@pytest.mark.parametrize("setting", sorted(set(SETTINGS) - IN_SINGLE))
@pytest.mark.parametrize("detail", ["pooled", "classes"])
def test_class_moments(setting, detail):
    make_backend, form = SETTINGS[setting]
    X, y = REAL[:261, :7], np.arange(261) % 3
    weights = np.random.default_rng(0).random(261)
    found = all_to_host(make_backend().class_moments(form(X), y, weights, 3, detail))
    means = np.array([np.average(X[y == c], axis=0, weights=weights[y == c]) for c in range(3)])
    gaps = (X - means[y]) * np.sqrt(weights)[:, None]
    scatter = np.array([gaps[y == c].T @ gaps[y == c] for c in range(3)])
    np.testing.assert_allclose(found.counts, np.bincount(y, weights))
    np.testing.assert_allclose(found.origins + found.offsets, means, atol=1e-13)
    want = scatter.sum(axis=0, keepdims=True) if detail == "pooled" else scatter
    np.testing.assert_allclose(found.scatter, want, atol=1e-11)


def test_a_composite_is_combined_in_the_loops():
    case = Case("llvm", "deep times short")
    with mock.patch.object(KernelEvaluator, "combine", side_effect=AssertionError("on arrays")):
        test_tile(case)
        test_matvec(case)
        test_symmetric_matvec(case, "tiles recomputed")


@pytest.mark.parametrize("terms", [100, 101])
def test_the_longest_sum_that_one_loop_takes_and_a_longer_one(terms):
    X = WIDE[:40, :terms]
    kernel = sum(kernels.RBF(0.3).on([column]) for column in range(terms))
    evaluator = KernelEvaluator(kernel, kernel._centre(X))
    rows = Operand(evaluator, X)
    with mock.patch.object(KernelEvaluator, "tile", side_effect=AssertionError("not compiled")):
        got = LlvmBackend().matvec(rows, rows, np.eye(40, 2), memory_limit=2**30)
    want = np.expm1(-0.3 * (X[:, None] - X[:2]) ** 2).sum(axis=2)
    np.testing.assert_allclose(got, want, rtol=0, atol=1e-13)
