"""What is particular to tensors: their types, the device's memory, and its precision."""

import numpy as np
import pytest
from naive_gaussians import assert_near, groups
from naive_kernels import rows

import kernfold
from kernfold import LDA, KernelPCA, kernels
from kernfold._engines import rows_of
from kernfold._engines.gram import GramOptions
from kernfold._engines.tiles import Tiler

torch = pytest.importorskip("torch")

pytestmark = pytest.mark.parametrize("device", ["cpu", *["cuda"] * torch.cuda.is_available()])


class Calls(torch.overrides.TorchFunctionMode):
    """Records the name of each PyTorch call, and its result if that is a tensor."""

    def __init__(self):
        super().__init__()
        self.names, self.results = [], []

    def __torch_function__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        self.names.append(getattr(function, "__name__", ""))
        if isinstance(result, torch.Tensor):
            self.results.append((self.names[-1], result.dtype, result.nbytes))
        return result


def product(X, device, single=False, keep=False, limit=2**30):
    """Return the calls that one product with the RBF matrix makes, and its relative error."""
    tiler, vectors = Tiler(kernels.RBF(0.2), np.zeros(X.shape[1])), rows(len(X), 2, seed=1)
    gram = rows_of(torch.as_tensor(X, device=device)).gram(tiler, GramOptions(keep, single, limit))
    with Calls() as calls:
        got = gram.multiply(vectors)
    assert (gram.multiply(vectors) == got).all()
    expected = np.expm1(-0.2 * ((X[:, None] - X) ** 2).sum(axis=2)) @ vectors
    return calls, np.abs(got - expected).max() / np.abs(expected).max()


@pytest.mark.parametrize("keep", [False, True])
def test_the_host_waits_once_a_product(device, keep):
    calls, error = product(rows(300), device, keep=keep, limit=2**15)
    waits = {"item", "tolist", "cpu", "numpy", "nonzero", "__bool__", "__float__", "__int__"}
    assert calls.names.count("expm1") > 50
    assert [name for name in calls.names if name in waits] == ["numpy"]
    assert error < 1e-13


def test_tiles_fit_the_free_memory_of_the_device(device, monkeypatch):
    module = torch.get_device_module(device)
    monkeypatch.setattr(module, "mem_get_info", lambda _: (260_000, 2**33), raising=False)
    X = rows(300)
    with Calls() as calls:
        model = KernelPCA(eigen_solver="lanczos").fit(torch.as_tensor(X, device=device))
        scores = model.transform(torch.as_tensor(X, device=device))
    assert "recomputed" in model.solve_report_.route
    assert max(size for *_, size in calls.results) < 260_000 / 8
    assert_near(scores.cpu().numpy(), KernelPCA().fit_transform(X), 1e-7)


def test_products_of_reduced_precision_are_kept_out(device):
    def tile_types(calls):
        return {dtype for name, dtype, _ in calls.results if name == "expm1"}

    assert tile_types(product(rows(300), device, single=True)[0]) == {torch.float32}
    with torch.autocast(device, torch.bfloat16):
        calls, error = product(rows(300), device, single=True)
    assert tile_types(calls) == {torch.float64}
    assert error < 1e-13
    before = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("medium")
    try:
        assert product(rows(300, 64), device, single=True)[1] < 1e-5
        assert torch.get_float32_matmul_precision() == "medium"
    finally:
        torch.set_float32_matmul_precision(before)


@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "uint8", "bool"])
def test_other_types_are_worked_in_float64(device, dtype):
    X, y, _ = groups()
    tensor = torch.as_tensor(X.clip(0) * 9, device=device).to(getattr(torch, dtype))
    weights = torch.ones(len(y), dtype=tensor.dtype, device=device)
    scores = LDA().fit(tensor, y, weights).transform(tensor)
    assert scores.dtype == torch.float64
    assert_near(scores.cpu().numpy(), LDA().fit_transform(tensor.double().cpu().numpy(), y))


@pytest.mark.parametrize("dtype", ["bool", "uint16", "uint64", "float32"])
def test_predictions_have_the_type_of_the_labels(device, dtype):
    X, y, _ = groups(sizes=(20, 20))
    model = LDA().fit(X, y.astype(dtype))
    predicted = model.predict(torch.as_tensor(X, device=device)).cpu().numpy()
    assert predicted.dtype == dtype
    assert (predicted == model.predict(X)).all()


def test_the_tensor_is_neither_changed_nor_kept_nor_tracked(device):
    X = rows(100)
    tensor = torch.tensor(X, device=device, requires_grad=True)
    model = KernelPCA(eigen_solver="lanczos")
    scores = model.fit_transform(tensor)
    assert not scores.requires_grad
    assert (tensor.detach().cpu().numpy() == X).all()
    tensor.detach().zero_()
    assert_near(model.transform(X), scores.cpu().numpy())


def test_tensors_that_cannot_be_worked_on(device):
    for tensor in (torch.eye(3, device=device).to_sparse(), torch.empty(3, 3, device="meta")):
        with pytest.raises(kernfold.InvalidInputError, match="must be dense"):
            KernelPCA().fit(tensor)
    with pytest.raises(kernfold.EmptyInputError):
        KernelPCA().fit(torch.empty(0, 3, device=device))
