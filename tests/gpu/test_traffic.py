"""What a fit on a device sends to the host, how often the host waits, and the memory that it takes.

These tables are too long for the interpreter. Under it, the plain formula therefore stands in for
the programs themselves, and everything round them runs as it would on a GPU.
"""

import pickle
from unittest import mock

import numpy as np
import on_gpu
import pytest
from discriminant_routes import spirals, taking
from engine_inputs import to_numpy
from forcing import approximating, forced, measuring
from naive_kernels import rows
from sklearn.model_selection import KFold

import kernfold
from kernfold import LDA, KernelPCA, kernels
from kernfold._engines.torch.rows import TorchRows
from kernfold._estimators.validation import kernel_arguments
from kernfold._methods.discriminant.kernel import held_out
from kernfold._methods.nystrom import rank_search
from kernfold._runtime import devices

torch = pytest.importorskip("torch")


def plain_launch(matrix, program, grid, *arguments, **sizes):
    from kernfold._backends.triton.layout import HALF_RANGE

    with torch._C.DisableTorchFunction():
        K = matrix.left.evaluator.tile(matrix.left.prepared, matrix.right.prepared)
        m, n = K.shape
        if program.__name__ == "values":
            arguments[0][:m, :n] = K
        elif program.__name__ == "product":
            vectors, _, _, out = arguments
            scale = HALF_RANGE if matrix.variant.is_single else 1
            out.zero_()[0, :m] = scale * K @ vectors[:, :n].double().sum(0)
        else:
            terms, least, cells = arguments
            least[:m], cells[:m] = (terms[:n] - 2 * K).min(1)


@pytest.fixture(autouse=True)
def _as_on_a_gpu(monkeypatch):
    with on_gpu.fused():
        if on_gpu.IS_INTERPRETED:
            monkeypatch.setattr(
                "kernfold._backends.triton.launches.PackedMatrix._launch", plain_launch
            )
        monkeypatch.setattr(devices, "_LARGEST_CPU_SCALE", 64)
        monkeypatch.setattr(rank_search, "_MOST_TRIAL_ROWS", 2000)
        monkeypatch.setattr(held_out, "MOST_TUNING_ROWS", 2000)
        yield


def passes_of(job):
    """Run a job twice, the first time for the checks of the programs.

    Return the blocks and the waits of each pass, and the size of the largest result to be fetched.
    """
    job()
    passes = []
    results = TorchRows._results

    def counted(*arguments):
        blocks, before = 0, len(mode.waits)
        for result in results(*arguments):
            blocks += 1
            yield result
        passes.append((blocks, len(mode.waits) - before))

    with mock.patch.object(TorchRows, "_results", counted), on_gpu.watch() as mode:
        job()
    return passes, max(mode.waits)


N = 70_000
X = rows(N, 6)
Y = (X[:, 0] > 0) + 2 * (X[:, 1] > 0)


def approximate(rank, kernel="rbf", weights=None):
    table = on_gpu.tensor(abs(X).astype(np.float32))
    model = KernelPCA(3, kernel=kernel, rank=rank, tol=1e-2, memory_limit="40MB")
    with approximating() as ran, measuring():
        model.fit(table, sample_weight=weights).transform(table)
    assert ran == ["AutoRank" if rank == "auto" else "Nystrom"]


def low_rank():
    with forced("low rank"):
        KernelPCA(2, gamma=0.01, tol=1e-6, memory_limit="40MB").fit(on_gpu.tensor(X[:, :2]))


def discriminate(route):
    table, labels = map(on_gpu.tensor, spirals(N))
    with taking(route):
        model = kernfold.KernelDiscriminantAnalysis(gamma=10.0, rank=35, memory_limit="40MB")
        model.fit(table, labels).predict_proba(table)


def explicit():
    with forced("explicit"):
        KernelPCA(2, kernel="poly").fit(on_gpu.tensor(X)).transform(on_gpu.tensor(X))


def without_triton():
    with mock.patch("kernfold._backends.TRITON_DEVICES", set()):
        approximate(20)


def detect(**arguments):
    model = kernfold.KernelPCADetector(memory_limit="40MB", **arguments)
    model.fit(on_gpu.tensor(X[:300])).predict(on_gpu.tensor(X))


JOBS = {
    "auto": lambda: approximate("auto"),
    "rank": lambda: approximate(40),
    "weights": lambda: approximate(40, weights=1.0 + np.arange(N) % 3),
    "a sum": lambda: approximate(
        20, kernels.RBF().on([0, 1]) * kernels.Linear() + kernels.ChiSquared()
    ),
    "counts": lambda: approximate(20, "tanimoto"),
    "low rank": low_rank,
    "discriminant, direct": lambda: discriminate("direct"),
    "discriminant, iterative": lambda: discriminate("iterative"),
    "explicit": explicit,
    "without Triton": without_triton,
    "detector": lambda: detect(rank=200),  # The host factorises its 200 × 200 kernel matrix.
    "detector, both": lambda: detect(n_components=2, statistic="both", cv=KFold(2)),
    "lda": lambda: (
        LDA().fit(on_gpu.tensor(X), on_gpu.tensor(Y.astype(np.uint8))).predict(on_gpu.tensor(X))
    ),
}


@pytest.mark.parametrize("name", JOBS)
def test_the_host_waits_for_no_block_and_fetches_nothing_as_long_as_the_table(name):
    with mock.patch.object(devices, "block_scale", return_value=1):
        passes, largest = passes_of(JOBS[name])
    assert max(blocks for blocks, _ in passes) >= 4
    assert [waits for _, waits in passes if waits] == []
    assert largest < N


@pytest.mark.parametrize("route", ["recomputed", "mixed"])
def test_the_host_never_waits_during_an_exact_product(route):
    from kernfold._backends.triton import gram

    multiply, waits = gram.FusedGram.multiply, []

    def counted(operator, vectors):
        before = len(mode.waits)
        product = multiply(operator, vectors)
        waits.append(len(mode.waits) - before)
        assert len(operator._strips) == 5
        return product

    table = on_gpu.tensor(X[:1200])
    with forced(route), mock.patch.object(gram, "VALUES_PER_LAUNCH", 2**18):
        KernelPCA(2).fit(table)
        with mock.patch.object(gram.FusedGram, "multiply", counted), on_gpu.watch() as mode:
            KernelPCA(2).fit(table)
    assert len(waits) >= 3
    assert not any(waits)


@pytest.mark.parametrize("rank", ["auto", 40])
def test_beyond_the_rows_and_the_scores_a_fit_keeps_to_the_limit(rank):
    n, limit = 110_000, 8 * 10**6
    table = on_gpu.tensor(rows(n, 6))
    model = KernelPCA(10, rank=rank, tol=3e-2, memory_limit=limit)
    with approximating(), measuring(), on_gpu.watch() as mode:
        scores = model.fit_transform(table)
    assert scores.nbytes > limit
    assert scores.nbytes < mode.peak <= scores.nbytes + limit
    with on_gpu.watch() as mode:
        model.transform(table)
    assert mode.peak <= scores.nbytes + limit


@pytest.mark.parametrize(("d", "rank"), [(64, 60), (6, 10)])
def test_no_pass_of_a_fit_exceeds_the_limit(d, rank):
    table = on_gpu.tensor(np.random.default_rng(0).random((50_000, d), np.float32))
    with on_gpu.watch() as mode:
        KernelPCA(1, rank=rank, memory_limit=10**7).fit(table)
    assert mode.peak <= 10**7


@pytest.mark.parametrize(
    ("given", "has_rank", "free", "limit"),
    [(None, True, 64, 4), (None, True, 2, 1), (None, False, 16, 8), ("9GB", True, 2, 9)],
)
def test_the_default_limit_suits_the_device(given, has_rank, free, limit):
    table = mock.Mock(device=torch.device("cuda"), tile_room=free * 1e9 / 2)
    with mock.patch.object(kernel_arguments, "default_memory_limit", return_value=10**11):
        assert kernel_arguments.memory_limit_of_fit(given, table, has_rank) == limit * 10**9


def test_no_block_takes_over_two_gigabytes():
    with mock.patch.object(devices, "free_memory", return_value=2**36):
        assert devices.block_scale(torch.device("cuda"), 10**8, memory_limit=2**36) == 20


def test_lda_reads_the_table_once_and_makes_no_copy():
    n, d = 200_000, 32
    table = on_gpu.tensor(rows(n, d).astype(np.float32))
    labels = on_gpu.tensor(np.arange(n) % 3 * 5)
    with (
        mock.patch.object(devices, "_WORKING_MEMORY", 50 * 10**6),
        mock.patch.object(TorchRows, "_read", autospec=True, side_effect=TorchRows._read) as read,
        on_gpu.watch() as mode,
    ):
        model = LDA().fit(table, labels)
    assert sum(call.args[1].stop - call.args[1].start for call in read.call_args_list) == n
    assert mode.peak < table.nbytes
    on_host = LDA().fit(to_numpy(table), to_numpy(labels))
    np.testing.assert_array_equal(model.classes_, on_host.classes_, strict=True)
    np.testing.assert_allclose(model.means_, on_host.means_, rtol=0, atol=1e-14)


@pytest.fixture
def large_fit():
    model = KernelPCA(10, rank=40, memory_limit="6MB")
    return model, model.fit_transform(on_gpu.tensor(X[:30_000]))


def test_eigenvectors_are_made_on_demand(large_fit):
    model, scores = large_fit
    expected = to_numpy(scores) / np.sqrt(model.eigenvalues_)
    assert "eigenvalues_" in model._repr_html_()
    assert not torch.is_tensor(vars(model)["eigenvectors_"])
    for twin in (pickle.loads(pickle.dumps(model)), model):
        vectors = to_numpy(twin.eigenvectors_)
        np.testing.assert_allclose(vectors, expected, rtol=0, atol=1e-14)
        assert (vectors[abs(vectors).argmax(axis=0), range(10)] > 0).all()
    scores.zero_()
    assert (to_numpy(model.eigenvectors_) == vectors).all()


@pytest.mark.parametrize("change", ["scale", "negate", "swap"])
def test_scores_that_were_changed_give_no_wrong_eigenvectors(large_fit, change, tmp_path):
    model, scores = large_fit
    expected = to_numpy(scores[:5]).copy()
    if change == "swap":
        scores[:2] = scores[:2].flip(0)
    else:
        scores *= -1 if change == "negate" else 2
    with pytest.raises(kernfold.NotFittedError, match="changed in place"):
        model.eigenvectors_  # noqa: B018
    with pytest.warns(UserWarning, match="stored without its eigenvectors_"):
        model.save(tmp_path / "model")
    np.testing.assert_allclose(
        kernfold.load(tmp_path / "model").transform(X[:5]), expected, atol=1e-9
    )


@pytest.mark.parametrize(
    ("kernel", "cell", "message"),
    [("rbf", np.nan, "NaN at row 41234, column 3"), ("chi2", -2, "negative cell -2")],
)
def test_a_bad_cell_in_a_late_block_is_named(kernel, cell, message):
    table = on_gpu.tensor(abs(X))
    model = KernelPCA(2, kernel=kernel, gamma=0.1, rank=20, memory_limit="10MB").fit(table[:500])
    table[41234, 3] = cell
    for call in (model.transform, model.fit):
        with pytest.raises(kernfold.InvalidInputError, match=message):
            call(table)
