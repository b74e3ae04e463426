"""What is particular to tensors: their types, the device's memory, and its precision."""

import numpy as np
import pytest
from forcing import forced
from memory import peak_bytes
from naive_gaussians import assert_near, class_means, groups
from naive_kernels import rows
from sklearn import clone, config_context

import kernfold
from kernfold import LDA, QDA, KernelPCA, compat, kernels
from kernfold._backends.arrays import ArrayBackend
from kernfold._backends.gram import GramOptions
from kernfold._engines import rows_of
from kernfold.kernels._evaluator import KernelEvaluator

torch = pytest.importorskip("torch")

pytestmark = pytest.mark.parametrize("device", ["cpu", *["cuda"] * torch.cuda.is_available()])


class Calls(torch.overrides.TorchFunctionMode):
    """Records the name of each PyTorch call, and its result if that is a tensor."""

    def __init__(self):
        super().__init__()
        self.names = []
        self.results = []
        self.transfers = []  # the shape of each array that goes to the host, or comes from it

    def __torch_function__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        self.names.append(getattr(function, "__name__", ""))
        is_sent = self.names[-1] == "to" and not args[0].untyped_storage().resizable()
        if self.names[-1] == "numpy" or (is_sent and isinstance(args[1], torch.device)):
            self.transfers.append(tuple(result.shape))
        if isinstance(result, torch.Tensor):
            self.results.append((self.names[-1], result.dtype, result.nbytes))
        return result


def product(X, device, single=False, keep=False, limit=2**30):
    """Return the calls that one product with the RBF matrix makes, and its relative error."""
    evaluator, vectors = (
        KernelEvaluator(kernels.RBF(0.2), np.zeros(X.shape[1])),
        rows(len(X), 2, seed=1),
    )
    backend = ArrayBackend(np.float32 if single else np.float64)
    options = GramOptions("tiles kept" if keep else "tiles recomputed", limit)
    gram = rows_of(torch.as_tensor(X, device=device)).gram(backend, evaluator, options)
    on_device = torch.as_tensor(vectors, device=device)
    with Calls() as calls:
        got = gram.multiply(on_device)
    assert (gram.multiply(on_device) == got).all()
    got = got.cpu().numpy()
    expected = np.expm1(-0.2 * ((X[:, None] - X) ** 2).sum(axis=2)) @ vectors
    return calls, np.abs(got - expected).max() / np.abs(expected).max()


@pytest.mark.parametrize("keep", [False, True])
def test_the_host_never_waits_during_a_product(device, keep):
    calls, error = product(rows(300), device, keep=keep, limit=2**15)
    waits = {"item", "tolist", "cpu", "numpy", "nonzero", "__bool__", "__float__", "__int__"}
    assert calls.names.count("expm1") > 50
    assert [name for name in calls.names if name in waits] == []
    assert error < 1e-13


@pytest.mark.parametrize("route", ["recomputed", "preconditioned"])
@pytest.mark.parametrize("weighted", [False, True])
def test_the_solvers_vectors_stay_on_the_device(device, route, weighted):
    n = 1201
    X = torch.as_tensor(rows(n, 8), device=device)
    weights = 1.0 + np.arange(n) % 3 if weighted else None
    products, transfers = [], []
    for tol in (1e-3, 1e-11):
        with forced(route), Calls() as calls:
            model = KernelPCA(3, gamma=0.3, tol=tol).fit(X, sample_weight=weights)
        products.append(model.n_iter_)
        transfers.append(sum(n in shape for shape in calls.transfers))
    assert products[0] + 2 <= products[1]
    assert 0 < transfers[0] == transfers[1]  # The rows, their weights and the model cross once.


def test_nothing_as_long_as_the_table_crosses_under_a_rank(device):
    X = torch.as_tensor(rows(30_001, 8), device=device)
    with Calls() as calls:
        model = KernelPCA(5, gamma=0.3, rank=100).fit(X)
    assert model.solve_report_.estimate < model.solve_report_.residual
    assert max(np.prod(shape) for shape in calls.transfers) < len(X)


def report_memory(monkeypatch, device, free, reserved=0, allocated=0):
    """Make the device answer as CUDA does: the driver's `free` leaves out all that is reserved."""
    module = torch.get_device_module(device)
    monkeypatch.setattr(module, "mem_get_info", lambda _: (free, 2**35), raising=False)
    monkeypatch.setattr(module, "memory_reserved", lambda _: reserved, raising=False)
    monkeypatch.setattr(module, "memory_allocated", lambda _: allocated, raising=False)


def test_memory_that_is_only_cached_is_free(device, monkeypatch):
    X, routes = torch.as_tensor(rows(300), device=device), []
    for allocated in (0, 2**30):
        report_memory(monkeypatch, device, 260_000, reserved=2**30, allocated=allocated)
        with Calls() as calls:
            routes.append(KernelPCA(gamma=0.1, eigen_solver="lanczos").fit(X).solve_report_.route)
        assert (max(size for *_, size in calls.results) > 260_000) == (not allocated)
    assert ["recomputed" in route for route in routes] == [False, True]


def test_tiles_fit_the_free_memory_of_the_device(device, monkeypatch):
    report_memory(monkeypatch, device, 260_000)
    X = rows(300)
    with Calls() as calls:
        model = KernelPCA(gamma=0.1, eigen_solver="lanczos").fit(torch.as_tensor(X, device=device))
        scores = model.transform(torch.as_tensor(X, device=device))
    assert "recomputed" in model.solve_report_.route
    assert max(size for name, _, size in calls.results if name == "expm1") < 260_000 / 8
    assert max(size for *_, size in calls.results) < 260_000 / 4  # the solver's basis
    assert_near(scores.cpu().numpy(), KernelPCA(gamma=0.1).fit_transform(X), 1e-7)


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


class InTwoParts(torch.overrides.TorchFunctionMode):
    """Multiplies float32 as the precision "high" may: each number as a sum of two shorter ones."""

    def __init__(self, bits, rounding, sides):
        super().__init__()
        self.bits, self.rounding, self.sides = bits, rounding, sides

    def short(self, x):
        mantissa, exponent = torch.frexp(x)
        return torch.ldexp(self.rounding(mantissa * 2**self.bits), exponent - self.bits)

    def __torch_function__(self, function, types, args=(), kwargs=None):
        if "matmul" in getattr(function, "__name__", "") and args[0].dtype == torch.float32:
            args = list(args)
            for side in self.sides:
                head = self.short(args[side])
                args[side] = head + self.short(args[side] - head)
        return function(*args, **(kwargs or {}))


@pytest.mark.parametrize("sides", [(0, 1), (0,), (1,)])
@pytest.mark.parametrize("rounding", ["round", "trunc"])
@pytest.mark.parametrize("bits", [8, 11], ids=["bfloat16", "TF32"])
def test_products_in_two_parts_are_kept_out(device, bits, rounding, sides):
    with InTwoParts(bits, getattr(torch, rounding), sides):
        assert product(rows(100), device, single=True)[1] < 1e-13


@pytest.mark.parametrize("model", [LDA(), QDA(), LDA(shrinkage="cv", cv=2)], ids=repr)
def test_the_host_holds_no_matrix_of_rows_by_classes(device, model, monkeypatch):
    monkeypatch.setattr("kernfold._runtime.devices.block_scale", lambda *_: 64)  # as on a GPU
    n, n_classes = 10_000, 100
    y = np.arange(n) % n_classes
    X, found = rows(n, 2) + y[:, None] % 7, []
    tensor = torch.as_tensor(X, device=device)
    peak = peak_bytes(lambda: found.append(model.fit(tensor, y).leave_one_out_proba(tensor, y)))
    assert peak < 8 * n * n_classes / 4  # tracemalloc sees arrays, and no tensors
    assert_near(model.means_, class_means(X, y))
    assert_near(found[-1].cpu().numpy(), clone(model).fit(X, y).leave_one_out_proba(X, y))


@pytest.mark.parametrize("library", ["pandas", "polars"])
@pytest.mark.parametrize(
    "model",
    [
        KernelPCA(gamma=0.1),
        LDA(),
        kernfold.KernelDiscriminantAnalysis(),
        compat.KernelPCA(2),
        compat.LinearDiscriminantAnalysis(),
    ],
    ids=repr,
)
def test_a_frame_is_made_of_scores_that_lay_on_the_device(device, model, library, monkeypatch):
    def refuse(*_, **__):
        raise TypeError("This tensor is not on the host.")

    monkeypatch.setattr(torch.Tensor, "__array__", refuse)  # as one on a GPU does
    X, y, _ = groups()
    tensor, want = torch.as_tensor(X, device=device), clone(model).fit_transform(X, y)
    frames = [clone(model).set_output(transform=library).fit_transform(tensor, y)]
    with config_context(transform_output=library):
        frames.append((fitted := clone(model).fit(tensor, y)).transform(tensor))
        assert torch.is_tensor(fitted.set_output(transform="default").transform(tensor))
    for frame in frames:
        assert type(frame).__module__.startswith(library)
        assert list(frame.columns) == list(fitted.get_feature_names_out())
        assert_near(frame.to_numpy(), want, 1e-6)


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
    model = KernelPCA(gamma=0.1, eigen_solver="lanczos")
    scores = model.fit_transform(tensor)
    assert not scores.requires_grad
    assert (tensor.detach().cpu().numpy() == X).all()
    tensor.detach().zero_()
    assert_near(model.transform(X), scores.cpu().numpy())


def test_tensors_that_cannot_be_worked_on(device):
    for tensor in (torch.eye(3, device=device).to_sparse(), torch.empty(3, 3, device="meta")):
        with pytest.raises(kernfold.InvalidInputError, match="must be dense"):
            KernelPCA(gamma=0.1).fit(tensor)
    with pytest.raises(kernfold.EmptyInputError):
        KernelPCA(gamma=0.1).fit(torch.empty(0, 3, device=device))
