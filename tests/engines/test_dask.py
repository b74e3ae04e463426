"""What is particular to a cluster: laziness, traffic, frames, memory and lost workers."""

import functools
import itertools
import os
import pickle

import numpy as np
import pandas as pd
import pytest
from engine_inputs import local_cluster, of_unknown_length, uneven_chunks
from hypothesis import given, settings
from hypothesis import strategies as st
from naive_gaussians import assert_near, groups
from naive_kernels import rows
from scipy import sparse
from sklearn.model_selection import StratifiedKFold

import kernfold
from kernfold import LDA, QDA, KernelPCA, KernelPCADetector
from kernfold import KernelDiscriminantAnalysis as KDA

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
dd = pytest.importorskip("dask.dataframe")


def never(*_arguments, **_options):
    raise AssertionError("something was computed")


@pytest.fixture
def one_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.fixture
def received(cluster, monkeypatch):
    """List the size in bytes of each result that reaches the client."""
    sizes, gather = [], cluster.gather

    def measured(*arguments, **options):
        sizes.append(len(pickle.dumps(result := gather(*arguments, **options))))
        return result

    monkeypatch.setattr(cluster, "gather", measured)
    return sizes


def test_results_are_lazy_and_outlive_a_second_fit(one_thread):
    X, y, new = groups()
    lazy = of_unknown_length(uneven_chunks(new))
    detector = KernelPCADetector(2, cv=2, false_alarm_rate=0.1)
    of_kernels = (
        KernelPCA(gamma=0.1, rank=50),
        KernelPCA(gamma=0.1, eigen_solver="lanczos"),
        KDA(),
        detector,
    )
    for model in (LDA(), QDA(), *of_kernels):
        model.fit(uneven_chunks(X), uneven_chunks(y))
        methods = [
            name for name in ("transform", "predict", "predict_proba") if hasattr(model, name)
        ]
        expected = [getattr(model, name)(new) for name in methods]
        with dask.config.set(scheduler=never):
            results = [getattr(model, name)(lazy) for name in methods]
        model.fit(X[::2] + 1, y[::2])
        for result, wanted in zip(results, expected, strict=True):
            assert_near(result.compute(), wanted)
    assert np.isnan(lazy.shape[0])


@pytest.mark.parametrize(
    "model", [LDA(shrinkage="cv"), KDA(rank=10), KernelPCA(gamma=0.5)], ids=str
)
def test_what_reaches_the_client_does_not_grow_with_the_rows(received, model, monkeypatch):
    monkeypatch.setattr("kernfold._methods.discriminant.kernel.held_out.MOST_TUNING_ROWS", 3000)
    n = 250_000
    X = da.random.default_rng(0).random((n, 2), chunks=(n // 10, 2))
    weighted = {"sample_weight": X[:, 1] + 0.5} if isinstance(model, LDA) else {}
    model.fit(X, (3 * X[:, 0]).astype(int), **weighted)
    assert 0 < sum(received) < n  # not a byte a row
    if isinstance(model, KernelPCA):
        assert isinstance(model.eigenvectors_, da.Array)


def test_the_iterative_route_leaves_the_rows_on_the_workers(received):
    X = np.outer(np.linspace(0, 2, 5200) ** 2, np.ones(300))
    X += 1e-3 * rows(5200, 300)  # far wider than a block of the vectors, which do travel
    options = {"n_components": 1, "kernel": "sigmoid", "gamma": 0.0004, "coef0": -0.2}
    model, plain = KernelPCA(**options).fit(uneven_chunks(X)), KernelPCA(**options).fit(X)
    assert model.solve_report_.route.startswith("iterative")
    assert_near(model.transform(uneven_chunks(X[:20])).compute(), plain.transform(X[:20]))
    assert_near(model.eigenvectors_.compute(), plain.eigenvectors_)
    assert sum(received) < X.nbytes / 2


@pytest.mark.parametrize(("n", "most"), [(10**4, 40), (10**6, 700)])
def test_a_product_is_a_graph_of_modest_size(n, most):
    from kernfold._backends.gram import GramOptions
    from kernfold._engines.dask.gram import DaskGram

    with dask.config.set(scheduler="synchronous"):
        gram = DaskGram(None, None, da.zeros((n, 1), chunks=1000), GramOptions("tiles kept", 2**30))

    def count(graph, _keys, **_options):
        raise StopIteration(len(graph.__dask_graph__()))

    with dask.config.set(scheduler=count), pytest.raises(StopIteration) as stopped:
        gram.multiply(np.zeros((n, 1)))
    assert 10 < stopped.value.value < most


@settings(max_examples=15)
@given(st.lists(st.integers(0, 110), max_size=20), st.lists(st.integers(0, 110), max_size=4))
def test_any_chunks_give_the_same_model(row_cuts, label_cuts):
    X, y, _ = groups()
    weights = np.arange(110) % 4

    def cut(values, cuts, *widths):
        return da.from_array(values, (tuple(np.diff([0, *sorted(cuts), 110]).tolist()), *widths))

    with dask.config.set(scheduler="synchronous"):
        lazy = cut(X, row_cuts, (1, 3)), cut(y, label_cuts), cut(weights, row_cuts[::2])
        model = LDA(shrinkage="cv").fit(*lazy)
    plain = LDA(shrinkage="cv").fit(X, y, weights)
    assert_near(model.cv_scores_, plain.cv_scores_)
    assert_near(model.coef_, plain.coef_)


@pytest.mark.parametrize("label_type", ["str", "category"])
def test_a_filtered_frame_with_text_labels(cluster, label_type):
    X, y, _ = groups()
    table = pd.DataFrame(X, columns=list("abcd")).assign(
        d=pd.array((X[:, 3] * 9).astype(int), "Int64"),
        kind=pd.Series(np.array(["oak", "ash", "elm"])[y], dtype=label_type),
        weight=np.arange(110) % 3,
        row=np.arange(110),
    )
    whole, lazy = (t[(t.row < 20) | (t.row > 50)] for t in (table, dd.from_pandas(table, 5)))
    model, plain = (LDA().fit(t[list("abcd")], t["kind"], t["weight"]) for t in (lazy, whole))
    assert list(model.feature_names_in_) == list("abcd")
    assert list(model.classes_) == ["ash", "elm", "oak"]
    assert_near(model.coef_, plain.coef_)
    with dask.config.set(scheduler=never):
        predicted = model.predict(lazy[list("abcd")])
        with pytest.raises(kernfold.InvalidInputError, match="same order"):
            model.predict(lazy[list("bacd")])
        with pytest.raises(kernfold.InvalidInputError, match="column 'kind'"):
            LDA().fit(lazy, lazy["kind"])
    assert (predicted.compute() == plain.predict(whole[list("abcd")])).all()


@pytest.mark.parametrize("cv", [3, 11, StratifiedKFold(2)], ids=["3", "11", "splitter"])
def test_other_folds_are_those_of_the_whole_table(one_thread, cv):
    X, y, _ = groups()
    lazy = [of_unknown_length(uneven_chunks(part)) for part in (X, y, np.arange(110) % 3)]
    model = LDA(shrinkage="cv", cv=cv)
    assert_near(model.fit(*lazy).cv_scores_, model.fit(X, y, np.arange(110) % 3).cv_scores_)


def test_sparse_masked_and_object_chunks(one_thread):
    X = rows(150, 6) * (rows(150, 6, seed=1) > 0)
    chunks = da.from_array(X, (40, 6))
    for options in ({"rank": 100}, {"kernel": "cosine", "eigen_solver": "lanczos"}):
        expected = KernelPCA(gamma=1.0, **options).fit_transform(X)
        for lazy in (chunks.map_blocks(sparse.csr_matrix), chunks.astype(object)):
            scores = KernelPCA(gamma=1.0, **options).fit_transform(lazy)
            assert_near(scores.compute(), expected, 1e-7)
    with pytest.raises(kernfold.NonFiniteError, match="NaN at row"):
        KernelPCA(gamma=0.1).fit(da.ma.masked_equal(chunks, 0))


def test_a_table_whose_chunks_are_all_empty(one_thread):
    X = uneven_chunks(rows(30))
    with pytest.raises(kernfold.EmptyInputError):
        KernelPCA(gamma=0.1).fit(X[X[:, 0] > 99])
    assert KernelPCA(gamma=0.1).fit(X).transform(X[X[:, 0] > 99]).compute().shape == (0, 2)


def test_an_error_in_a_lazy_result_is_our_own_class(cluster):
    X, y, _ = groups()
    model = LDA().fit(X, y)
    X[40, 1] = np.inf
    with pytest.raises(kernfold.NonFiniteError, match="infinity at row 40, column 1"):
        model.predict(uneven_chunks(X)).compute()
    with pytest.raises(kernfold.NonFiniteError, match="row 4 of chunk 4, column 1"):
        model.predict(of_unknown_length(uneven_chunks(X))).compute()


def test_a_model_whose_rows_are_on_the_cluster_works_inside_its_tasks(cluster):
    X = np.random.default_rng(0).normal(size=(3000, 3))
    table = da.from_array(X, (750, 3))  # Its chunks are enough to occupy every worker.
    model = KernelPCA(2, gamma=2).fit(table)
    assert model.solve_report_.route.startswith("iterative")
    scores = cluster.compute(table.map_blocks(model.transform, meta=X[:0])).result(timeout=60)
    np.testing.assert_allclose(scores, model.transform(X), atol=1e-12)


def test_a_model_whose_rows_went_with_its_client(cluster, tmp_path):
    X = rows(40)
    with type(cluster)(cluster.cluster):
        model = KernelPCA(gamma=0.1, eigen_solver="lanczos").fit(uneven_chunks(X))
    for use, argument in [
        ("transform", X),
        ("transform", uneven_chunks(X)),
        ("save", tmp_path / "m"),
    ]:
        with pytest.raises(kernfold.InvalidInputError, match="save it before"):
            getattr(model, use)(argument)


def test_a_worker_killed_in_mid_fit_changes_no_bit(cluster, tmp_path):
    import distributed

    def die_once(marker, on_call):
        """End the worker that first makes so many calls. Its nanny starts another."""
        try:
            calls = vars(distributed.get_worker()).setdefault(str(marker), itertools.count(1))
            if next(calls) == on_call:
                marker.touch(exist_ok=False)
                os._exit(1)
        except (ValueError, FileExistsError):  # on the client, or too late
            pass

    def read(marker, chunk):
        die_once(marker, 4)
        return chunk

    def cubic(marker, A, B):
        if len(A) > 8:  # a tile of a product, not a piece of the diagonal
            die_once(marker, 2)
        return (0.1 * A @ B.T + 1) ** 3

    def fits(first, second):
        X, y, _ = groups()
        chunks = da.from_array(X, (10, 4))
        lda = LDA().fit(chunks.map_blocks(functools.partial(read, first), meta=X[:0]), y)
        cluster.wait_for_workers(2)
        kernel = functools.partial(cubic, second)
        kpca = KernelPCA(kernel=kernel, eigen_solver="lanczos").fit(chunks)
        return lda.coef_, kpca.eigenvalues_, kpca.transform(chunks).compute()

    markers = tmp_path / "moments", tmp_path / "product"
    disturbed = fits(*markers)
    assert all(marker.exists() for marker in markers)
    for got, expected in zip(disturbed, fits(*markers), strict=True):
        assert (got == expected).all()


@pytest.mark.filterwarnings("ignore:Port .* is already in use")
def test_lda_on_four_times_the_memory_of_the_cluster():
    limit, count, m, d = 500 * 10**6, 250, 20_000, 50
    random = np.random.default_rng(1)
    shifts, labels = random.normal(size=(count, d)), np.arange(200) % 3
    block = random.random((200, d)) + labels[:, None]
    X = da.from_array(shifts, (1, d)).map_blocks(
        lambda shift: np.tile(block + shift, (m // 200, 1)), chunks=(m, d), meta=block[:0]
    )
    y = da.tile(da.from_array(np.tile(labels, m // 200).astype(np.int8)), count)
    assert X.nbytes >= 4 * limit
    no_disk = {
        f"distributed.worker.memory.{stage}": False for stage in ("target", "spill", "pause")
    }
    with dask.config.set(no_disk), local_cluster(n_workers=1, memory_limit=limit) as client:
        workers = client.run(os.getpid)
        model = LDA(ridge=0, centered=False).fit(X, y)
        assert client.run(os.getpid) == workers  # none was ended for passing its limit
    # Every chunk repeats one block, moved: its scatter and that of the shifts add up.
    means = np.array([block[labels == c].mean(axis=0) for c in range(3)])
    within, moved = block - means[labels], shifts - shifts.mean(axis=0)
    scatter = count * m / 200 * within.T @ within + m * moved.T @ moved
    expected = np.linalg.solve(scatter / (count * m - 3), (means + shifts.mean(axis=0)).T)
    assert_near(model.coef_, expected.T)
