"""What a new pickle names, and the private names that pickles of earlier releases hold."""

import copy
import doctest
import importlib
import io
import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from engine_inputs import local_cluster
from saved.models import COMPOSITE, MODELS, ONLY_PICKLED, X, table
from scipy import sparse
from sklearn.metrics.pairwise import linear_kernel

import kernfold
from kernfold import KernelPCA, compat, kernels
from kernfold._store import old_names

SAVED = Path(__file__).parent / "saved"
LABELS = np.arange(len(X)) % 3
PUBLIC = {
    (module.__name__, name) for module in (kernfold, compat, kernels) for name in module.__all__
}
DEFINITE = kernels.Function(linear_kernel, definite=True)
IN_THIS_PROCESS = {
    "n_workers": 1,
    "processes": False,
    "protocol": "tcp",
    "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    "worker_dashboard_address": "127.0.0.1:0",
}
"""A cluster that starts no process. Over TCP, what is sent to its worker is still pickled."""


def through_a_pickle(value):
    """Return the copy of a value, and the modules and names of kernfold and Dask that it took."""
    names = set()

    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            if module.startswith(("kernfold", "dask", "distributed")):
                names.add((module, name))
            return super().find_class(module, name)

    return Recorder(io.BytesIO(pickle.dumps(value))).load(), names


def on_engine(engine, array):
    if engine == "dask":
        return pytest.importorskip("dask.array").from_array(array, (20, *array.shape[1:]))
    if engine == "torch":
        return pytest.importorskip("torch").tensor(array)
    return array


@pytest.mark.parametrize("name", MODELS | ONLY_PICKLED)
def test_a_pickle_of_each_stored_kind_names_only_what_is_public(name):
    _, names = through_a_pickle((MODELS | ONLY_PICKLED)[name]())
    assert names
    assert names <= PUBLIC


ESTIMATORS = {
    "dense": KernelPCA(eigen_solver="dense"),
    "iterative": KernelPCA(eigen_solver="lanczos"),
    "null vectors": KernelPCA(5, kernel="linear"),
    "nystrom": KernelPCA(rank=9),
    "callable": KernelPCA(kernel=linear_kernel),
    "callable in a sum": KernelPCA(kernel=2 * DEFINITE.on([2, 0]) + kernels.RBF(), rank=9),
    "detector": kernfold.KernelPCADetector(2, kernel=DEFINITE),
    "kernel lda": kernfold.KernelDiscriminantAnalysis(kernel=DEFINITE, rank=9),
    "lda": kernfold.LDA(shrinkage="cv"),
    "qda": kernfold.QDA(),
    "compat kernel pca": compat.KernelPCA(2, fit_inverse_transform=True),
    "compat fractional degree": compat.KernelPCA(2, kernel="poly", degree=2.5, coef0=3),
    "compat lda": compat.LinearDiscriminantAnalysis(),
    "compat qda": compat.QuadraticDiscriminantAnalysis(),
}


@pytest.mark.parametrize("engine", ["numpy", "dask", "torch"])
@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_pickle_from_each_engine_names_only_what_is_public(name, engine):
    model = copy.copy(ESTIMATORS[name]).fit(on_engine(engine, X), LABELS)
    twin, names = through_a_pickle(model)
    assert names <= PUBLIC
    method = "transform" if hasattr(model, "transform") else "decision_function"
    np.testing.assert_array_equal(getattr(twin, method)(X), getattr(model, method)(X))
    if hasattr(model, "eigenvectors_"):
        np.testing.assert_array_equal(twin.eigenvectors_, model.eigenvectors_)


def product_of_matrices(a, b):
    return (a * b.T).sum()


def test_a_pickled_function_of_sparse_matrices_is_still_given_matrices():
    rows = sparse.csr_matrix(X[:9].clip(0))
    model = compat.KernelPCA(2, kernel=product_of_matrices).fit(rows)
    twin, names = through_a_pickle(model)
    assert names <= PUBLIC
    np.testing.assert_array_equal(twin.transform(rows), model.transform(rows))


def of_tensors(A, B):
    return A.mm(B.T)  # which an array lacks


def test_a_pickled_function_of_tensors_is_still_given_tensors():
    model = KernelPCA(kernel=of_tensors).fit(on_engine("torch", X))
    twin, _ = through_a_pickle(model)
    np.testing.assert_array_equal(twin.transform(X), model.transform(X))


def test_a_long_sum_keeps_its_grouping():
    kernel = sum(kernels.RBF(1 / term) for term in range(1, 60)) * COMPOSITE
    twin, names = through_a_pickle(kernel)
    assert twin == kernel
    assert names <= PUBLIC


@pytest.mark.parametrize("twin_of", [copy.copy, copy.deepcopy])
def test_a_copy_of_a_dask_fit_stays_lazy(twin_of):
    rows = on_engine("dask", X)
    assert type(twin_of(KernelPCA(kernel="linear").fit(rows)).eigenvectors_) is type(rows)


def test_a_pickle_after_the_cluster_has_closed():
    with local_cluster(**IN_THIS_PROCESS):
        rows = on_engine("dask", X).persist()
        nystrom = KernelPCA(rank=9).fit(rows)
        iterative = KernelPCA(eigen_solver="lanczos").fit(rows)
        in_time = pickle.dumps(iterative)
        scores = iterative.transform(X)
    np.testing.assert_array_equal(pickle.loads(in_time).transform(X), scores)
    with pytest.warns(UserWarning, match="leaves out eigenvectors_"):
        twin, _ = through_a_pickle(nystrom)
    np.testing.assert_array_equal(twin.transform(X), nystrom.transform(X))
    with pytest.raises(kernfold.InvalidInputError, match="has closed"):
        pickle.dumps(iterative)


def refuse_to_compute(*_arguments, **_options):
    pytest.fail("an array was computed")


def test_dask_hashes_and_sends_a_model_without_computing_its_arrays():
    with local_cluster(**IN_THIS_PROCESS) as client:
        rows = on_engine("dask", X)
        model = KernelPCA(3, kernel="linear").fit(rows)
        # A computation from inside Dask's pickling would hang, so make it fail.
        with pytest.importorskip("dask").config.set(scheduler=refuse_to_compute):
            lazy = rows.map_blocks(lambda block: model.transform(block), meta=X[:0])
            sent = client.scatter(model)
        np.testing.assert_allclose(lazy.compute(), model.transform(X), atol=1e-12)
        scores = client.submit(KernelPCA.transform, sent, X).result()
        np.testing.assert_array_equal(scores, model.transform(X))


def test_results_that_have_no_public_class_are_in_the_table():
    model = KernelPCA().fit(X)
    results = [model.solve_report_, kernfold.explain(model, X), kernfold.box_m(X, LABELS)]
    results += [kernfold.LDA().fit(X, LABELS).summary(), kernfold.select_gamma(X, gammas=[1])]
    _, names = through_a_pickle(results)
    assert len(names) == len(results)
    assert all(old_names.is_old(*name) for name in names)


@pytest.mark.parametrize("old", old_names.HOMES)
def test_every_old_name_can_be_imported(old):
    for library in ("dask", "torch"):
        if library in old_names.HOMES[old]:
            pytest.importorskip(library)
    module, attribute = f"kernfold.{old}".split(":")
    assert callable(old_names.resolved(module, attribute))
    if ".dask." in module:
        pytest.importorskip("dask")
    assert callable(getattr(importlib.import_module(module), attribute))


def test_other_names_stay_missing():
    with pytest.raises(ModuleNotFoundError):
        importlib.import_module("kernfold._tiles.gram")
    assert not hasattr(importlib.import_module("kernfold._tiles.backends"), "Packed")


@pytest.mark.parametrize("engine", ["dask", "torch"])
def test_a_pickle_of_format_1_that_holds_an_engines_own_functions(engine):
    """Its lazy eigenvectors, or its callable kernel of tensors, name private modules."""
    pytest.importorskip(engine)
    model = pickle.loads((SAVED / f"v1/engines/{engine}.pickle").read_bytes())
    scores = np.asarray(model.eigenvectors_) * np.sqrt(model.eigenvalues_)
    np.testing.assert_allclose(model.transform(X), scores, atol=1e-9)


@pytest.mark.parametrize(
    "path",
    sorted(SAVED.glob("v*/engines/*.json")),
    ids=lambda path: f"{path.parts[-3]}/{path.stem}",
)
def test_an_old_pickle_from_an_engine_opens_whole_and_is_pickled_anew_under_public_names(path):
    pytest.importorskip(path.stem.split("-")[0])
    wanted = json.loads(path.read_text())
    old = pickle.loads(path.with_suffix(".pickle").read_bytes())
    again, names = through_a_pickle(old)
    assert names <= PUBLIC
    for model in (old, again):
        np.testing.assert_allclose(model.eigenvectors_, wanted["eigenvectors_"], atol=1e-9)
        scores = model.transform(table(4, model.n_features_in_))
        np.testing.assert_allclose(scores, wanted["transform"], atol=1e-9)


@pytest.mark.parametrize("version", [1, 2])
def test_old_pickles_of_results_open(version):
    path = SAVED / f"v{version}/results/results.pickle"
    summary, selection, report, *_ = pickle.loads(path.read_bytes())
    assert summary.wilks == pytest.approx(kernfold.LDA().fit(X, LABELS).summary().wilks)
    assert "Wilks' lambda" in repr(summary)
    assert selection.gammas.tolist() == [1, 2]
    assert report.route == "dense"


ALL_PUBLIC = {getattr(module, name) for module in (kernfold, compat) for name in module.__all__}


@pytest.mark.parametrize(
    "kind",
    sorted((kind for kind in ALL_PUBLIC if hasattr(kind, "fit")), key=repr),
    ids=lambda kind: f"{kind.__module__}.{kind.__name__}",
)
def test_the_examples_in_an_estimators_docstrings(kind):
    """The collection of doctests passes over a class that has the name of another module."""
    runner = doctest.DocTestRunner()
    for examples in doctest.DocTestFinder().find(kind, module=False, globs={}):
        runner.run(examples)
    failed, attempted = runner.summarize(verbose=False)
    assert attempted
    assert not failed
