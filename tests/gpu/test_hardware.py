"""A device may round worse than the interpreter, or be wrong. The bound must hold either way."""

import sys
from unittest import mock

import numpy as np
import on_gpu
import pytest
from engine_inputs import to_numpy
from forcing import forced
from kernel_cases import assert_same_axes
from naive_kernels import Reference, kernel_values, rows

from kernfold import KernelPCA, kernels
from kernfold._backends import fallback
from kernfold._backends.operands import Operand
from kernfold._methods.kernel.routes import iterative
from kernfold.kernels._evaluator import KernelEvaluator

torch = pytest.importorskip("torch")

X = rows(250, 6)


@pytest.fixture(autouse=True)
def _nothing_checked_yet():
    with on_gpu.fused(), mock.patch("kernfold._backends.triton.checks.passed", set()):
        yield


def after_each_launch(change, program=None, bits=None):
    """Return a patch by which some programs' results are changed."""
    from kernfold._backends.triton import launches

    run = launches.run

    def faulty(launched, grid, arguments, **options):
        run(launched, grid, arguments, **options)
        if program in (None, launched.__name__) and bits in (None, 8 * arguments[0].element_size()):
            change(arguments[-1])

    return mock.patch.object(launches, "run", faulty)


def fail(_):
    raise RuntimeError("PTX assembly aborted")


def mixed_fit():
    with forced("mixed", expected=any):
        return KernelPCA(2, gamma=0.2).fit_transform(on_gpu.tensor(X))


def given_rank():
    with mock.patch("kernfold._methods.nystrom.rank_search.FEWEST_TRIAL_ROWS", 256):
        return KernelPCA(2, gamma=0.2, rank=100).fit_transform(on_gpu.tensor(X))


@pytest.mark.parametrize(
    ("job", "fault", "cause", "close"),
    [
        (mixed_fit, (fail,), "PTX assembly aborted", 1e-7),
        (mixed_fit, (lambda out: out.mul_(1 + 3e-4), "product", 32), "its product", 1e-7),
        (mixed_fit, (lambda out: out.copy_(out.float()), "product", 64), "its product", 1e-7),
        (mixed_fit, (lambda out: out[1:2].fill_(np.nan), "values"), "its tile", 1e-7),
        (given_rank, (lambda cells: cells.add_(1), "nearest"), "its search", 1e-2),
    ],
    ids=["no compiler", "as TF32", "as float32", "NaN", "wrong places"],
)
def test_pytorch_takes_over_with_one_warning(job, fault, cause, close):
    with after_each_launch(*fault), pytest.warns(UserWarning, match="PyTorch's own") as caught:
        scores = [job(), job()]
    fallback.TRITON.is_given_up = False
    assert len(caught) == 1
    assert cause in str(caught[0].message)
    assert (scores[0] == scores[1]).all()
    assert_same_axes(to_numpy(scores[0]), KernelPCA(2, gamma=0.2).fit_transform(X), close)


def test_transform_starts_again_too():
    model = KernelPCA(2, gamma=0.2).fit(X)
    with after_each_launch(fail), pytest.warns(UserWarning, match="PyTorch's own"):
        scores = model.transform(on_gpu.tensor(X))
    fallback.TRITON.is_given_up = False
    np.testing.assert_allclose(to_numpy(scores), model.transform(X), atol=1e-13)


@pytest.mark.parametrize(
    "fault", [lambda out: out.zero_(), lambda out: out.copy_(out.float())], ids=["0", "as float32"]
)
def test_a_narrow_kernel_hides_no_fault(fault):
    A, B = np.random.default_rng(0).standard_normal((2, 100, 30))
    evaluator = KernelEvaluator(kernels.RBF(10), np.zeros(30), with_constant=True)
    sides = Operand(evaluator, on_gpu.tensor(A)), Operand(evaluator, B)
    with (
        after_each_launch(fault),
        pytest.warns(UserWarning, match="PyTorch's own"),
        pytest.raises(ArithmeticError),
    ):
        on_gpu.backend().matvec(*sides, np.ones((100, 1)), memory_limit=2**30)
    fallback.TRITON.is_given_up = False


def test_the_rounding_of_a_long_sum_is_measured_and_is_no_fault():
    wide = 0.1 * (np.random.default_rng(0).random((20, 6000)) < 0.5)
    evaluator = KernelEvaluator(kernels.Laplacian(1 / 600), np.zeros(6000))
    assert 2e-5 < 2.0**-24 * on_gpu.backend(np.float32).rounding(Operand(evaluator, wide), 0) < 2e-4


def test_triton_is_not_required(monkeypatch):
    for module in ("backend", "checks", "launches", "programs"):  # the way to its first import
        monkeypatch.delattr(f"kernfold._backends.triton.{module}", raising=False)
        monkeypatch.delitem(sys.modules, f"kernfold._backends.triton.{module}", raising=False)
    monkeypatch.setitem(sys.modules, "triton", None)
    with pytest.warns(UserWarning, match="ModuleNotFoundError.*triton") as caught:
        scores = mixed_fit()
    fallback.TRITON.is_given_up = False
    assert len(caught) == 1
    assert_same_axes(to_numpy(scores), KernelPCA(2, gamma=0.2).fit_transform(X))


def test_an_old_device_is_named():
    with (
        mock.patch("kernfold._backends.triton.launches.capability_of", return_value=(7, 5)),
        pytest.warns(UserWarning, match=r"compute capability 7\.5"),
    ):
        scores = mixed_fit()
    fallback.TRITON.is_given_up = False
    assert_same_axes(to_numpy(scores), KernelPCA(2, gamma=0.2).fit_transform(X))


def test_rounding_that_passes_the_check_is_in_the_bound():
    single = X.astype(np.float32)
    reference = Reference(single, single[:1], gamma=0.2)
    with (
        after_each_launch(lambda out: out.mul_(1 - 1.5e-5), "product", 32),
        forced("recomputed", expected="Lanczos, tiles recomputed, single"),
        mock.patch.object(iterative, "_FEWEST_ROWS_IN_SINGLE", 0),
    ):
        model = KernelPCA(2, gamma=0.2, tol=1e-4).fit(on_gpu.tensor(single))
    error = 1 - model.eigenvalues_[0] / reference.values[0]
    assert error > 1e-5
    backend = on_gpu.backend(np.float32)
    sample = Operand(model._model_.evaluator, X[:65])
    assert 2.0**-24 * backend.rounding(sample, 0) < 2e-6
    assert error <= model.solve_report_.residual <= 1e-4


def truncating():
    """Return a patch by which the interpreter multiplies float32 as tensor cores do.

    They read 10 bits of each mantissa, and cut every sum towards 0.
    """
    from triton.runtime import interpreter

    def cut(numbers, bits):
        mantissas, exponents = np.frexp(numbers.astype(float))
        return np.ldexp(np.trunc(mantissas * 2**bits), exponents - bits)

    def dot(_, a, b, sums, *options):
        total = sums.data
        if total.dtype == np.float64:
            return interpreter.TensorHandle(a.data @ b.data + total, sums.dtype.scalar)
        for first in range(0, a.data.shape[1], 8):
            part = slice(first, first + 8)
            total = cut(total + cut(a.data[:, part], 11) @ cut(b.data[part], 11), 24)
        return interpreter.TensorHandle(total.astype(np.float32), sums.dtype.scalar)

    return mock.patch.object(interpreter.InterpreterBuilder, "create_dot", dot)


@np.errstate(over="ignore", invalid="ignore")  # The interpreter computes with NumPy.
@pytest.mark.parametrize(
    ("d", "gamma", "offset"),
    [(12, 1 / 12, 0), (12, 1, 1e6), (768, 1 / 768, 0), (12, 1e-5, 0), (3, 10, 0)],
)
def test_a_single_product_stays_within_its_allowance_on_tensor_cores(d, gamma, offset):
    random = np.random.default_rng(0)
    A = offset + random.standard_normal((128, d))
    A[0] = 1e30
    B = A[1:65] + 0.01 * random.standard_normal((64, d))
    kernel = kernels.RBF(gamma)
    evaluator = KernelEvaluator(kernel, kernel._centre(B))
    backend = on_gpu.backend(np.float32)
    landmarks = Operand(evaluator, B)
    with truncating() if on_gpu.IS_INTERPRETED else mock.MagicMock():
        found = backend.normal_matvec(
            Operand(evaluator, on_gpu.tensor(A)), landmarks, 1e9 * np.eye(64, 16), np.zeros(16)
        )
        allowance = 16 + backend.rounding(landmarks, landmarks.prepared.largest_row_term)
    exact = kernel_values(A, B[:16], gamma=gamma).astype(float)
    errors = abs(to_numpy(found.scores) / 1e9 - exact)
    assert errors[0].max() < 1e-6
    assert errors[1:].max() <= 2.0**-24 * allowance * abs(exact[1:]).max()


def test_long_products_are_cut_into_runs_and_spans():
    from kernfold._backends.triton import launches

    A, B = rows(3, 5), rows(4500, 5, seed=1)
    W = np.random.default_rng(0).standard_normal((4500, 35))
    evaluator = KernelEvaluator(kernels.RBF(0.1), np.zeros(5))
    rows_, landmarks = Operand(evaluator, on_gpu.tensor(A)), Operand(evaluator, B)
    with mock.patch.object(launches, "_ENOUGH_PROGRAMS", 4):  # two spans, each of two runs
        found = on_gpu.backend(np.float32).normal_matvec(rows_, landmarks, W, np.zeros(35))
    np.testing.assert_allclose(to_numpy(found.scores), kernel_values(A, B) @ W, rtol=0, atol=1e-4)
