"""The graphs, run in ONNX Runtime, against the estimators and against the plain formulas."""

import numpy as np
import pandas as pd
import pytest
from forcing import approximating, forced
from hypothesis import given, settings
from naive_gaussians import assert_near, groups, log_posteriors, problems
from naive_kernels import Reference, rows
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline

import kernfold
from kernfold import LDA, QDA, KernelDiscriminantAnalysis, KernelPCA, KernelPCADetector, compat
from kernfold import kernels as k
from kernfold._store.schema import Source

pytest.importorskip("skl2onnx", exc_type=ImportError)
pytest.importorskip("onnxruntime")

import skl2onnx
from exported import PLAIN, converted, run

import kernfold.onnx

pytestmark = pytest.mark.filterwarnings("ignore::kernfold.BandwidthWarning")


def counts(Z):
    return np.floor(2 * Z.clip(0))  # with some rows of zeros


def far_apart(Z):
    return Z + 3e8 * (np.arange(len(Z)) % 3)[:, None]


KERNELS = {
    "rbf": (k.RBF(0.3), None),
    "rbf, tiny gamma": (k.RBF(1e-9), None),
    "rbf, timestamps": (k.RBF(0.3), lambda Z: Z + 1.8e12),
    "rbf, distant groups": (k.RBF(0.3), far_apart),
    "laplacian": (k.Laplacian(0.3), None),
    "linear": (k.Linear(), lambda Z: Z + 1.8e12),
    "cosine": (k.Cosine(), counts),
    "poly": (k.Polynomial(3, 0.3), None),
    "poly, indefinite": (k.Polynomial(4, 0.3, -1.0), None),
    "poly, offset": (k.Polynomial(7, 1e-5), lambda Z: Z + 300),
    "sigmoid": (k.Sigmoid(0.3, -0.2), None),
    **{f"matern {nu}": (k.Matern(0.3, nu), None) for nu in (0.5, 1.5, 2.5)},
    "tanimoto": (k.Tanimoto(), counts),
    "chi2": (k.ChiSquared(0.3), counts),
    **{
        metric: (k.Distance(metric), counts)
        for metric in ("euclidean", "sqeuclidean", "cityblock", "braycurtis", "jaccard")
    },
    "hellinger": (k.Distance("hellinger"), counts),
    "aitchison": (k.Distance("aitchison", 0.5), counts),
    "composite": (
        0.5 * k.RBF(0.3).on([0, 2]) * k.Polynomial(2, 0.3) + k.Laplacian(0.2).on([1]) + k.Cosine(),
        None,
    ),
    "two loops": (k.ChiSquared(0.3).on([0, 1]) * k.Laplacian(0.3) + k.Tanimoto(), counts),
}


def test_constrained_axes_of_shares():
    X = counts(rows(60, 4)) + 1
    model = kernfold.KernelRDA().fit(X / X.sum(axis=1, keepdims=True), np.arange(60) % 3)
    expected = model.transform(X / X.sum(axis=1, keepdims=True))
    model._source_ = Source(None, None, {}, relative=True)
    assert_near(run(model, X)[0], expected, 1e-11)


@pytest.mark.parametrize("name", KERNELS)
def test_every_kernel(name):
    kernel, change = KERNELS[name]
    table = rows(100, 4)
    if change is not None:
        table = change(table)
    X, new = np.split(table, [80])
    new = np.vstack([new, X[:3]])
    model = KernelPCA(3, kernel=kernel).fit(X)
    graph = converted(model, new)
    assert_near(graph(new)[0], model.transform(new), 1e-11)
    assert graph(new[:0])[0].shape == (0, 3)
    detector = KernelPCADetector(2, kernel=kernel, false_alarm_rate=0.2, cv=KFold(2)).fit(X)
    graph = converted(detector, new, {"score_samples": True})
    assert [each.shape for each in graph(new[:0])] == [(0, 1), (0, 1), (0, 1)]
    labels, margins, scores = graph(new)
    assert_near(scores[:, 0], detector.score_samples(new))
    assert_near(margins[:, 0], detector.decision_function(new))
    assert (labels[:, 0] == np.where(margins[:, 0] < 0, -1, 1)).all()


@pytest.mark.parametrize("statistic", ["error", "t2", "both"])
@pytest.mark.parametrize(
    ("kernel", "count"), [("rbf", 3), ("laplacian", 3), ("linear", 2), ("linear", 3)]
)
@pytest.mark.filterwarnings("ignore:The components span")
def test_each_statistic_of_the_detector(statistic, kernel, count):
    X = rows(120) + 1e4
    new = (1.5 * rows(60, seed=1) + 1e4).astype(np.float32)
    model = KernelPCADetector(count, kernel=kernel, statistic=statistic, false_alarm_rate=0.2)
    model.set_params(cv=KFold(2))
    labels, margins = run(model.fit(X), new)
    assert_near(margins[:, 0], model.decision_function(new.astype(float)), 2e-7)
    assert (labels[:, 0] == model.predict(new)).all()
    error_is_always_zero = (statistic, kernel, count) == ("error", "linear", 3)
    assert set(labels[:, 0]) == ({1} if error_is_always_zero else {-1, 1})
    with pytest.raises(kernfold.NotFittedError, match="Fit it again"):
        run(model.set_params(statistic="t2" if statistic == "both" else "both"), new)


@pytest.mark.filterwarnings("ignore:With lags")
@pytest.mark.parametrize("lags", [0, 2, 70])  # The last makes the table wide.
@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "matern", "chi2", "tanimoto"])
def test_the_ridge_leverage_and_its_lags(kernel, lags):
    X, new = np.split(counts(rows(340, 5)), [300])
    new[-1] = 400  # Every value with a landmark underflows.
    model = KernelPCADetector(kernel=kernel, lags=lags, false_alarm_rate=0.2, cv=KFold(2)).fit(X)
    graph = converted(model, new)
    for table in (new, new[:1]):
        labels, margins = graph(table)
        np.testing.assert_allclose(margins[:, 0], model.decision_function(table), 1e-6, 1e-6)
    assert labels.shape == (1, 1)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("route", ["dense", "explicit", "low rank", "kept", "recomputed"])
def test_every_route_far_from_the_origin(route, dtype):
    kernel = {"kernel": "poly", "gamma": 1e-8} if route == "explicit" else {"gamma": 0.1}
    X, new = np.split((rows(220, 2) + 1e4).astype(dtype), [200])
    with forced(route, compiled=False):
        model = KernelPCA(2, tol=1e-10, **kernel).fit(X.astype(float))
    axes = model.eigenvectors_ / np.sqrt(model.eigenvalues_)
    [scores] = run(model, new)
    assert scores.dtype == dtype
    assert_near(scores, Reference(X, new, **kernel).new_rows @ axes, 2e-7)


@pytest.mark.parametrize("rank", [40, "auto"])
def test_a_low_rank_graph_holds_only_its_pivots(rank):
    X = (rows(3000, 3) + 500).astype(np.float32)
    with approximating():
        model = KernelPCA(3, rank=rank).fit(X)
    pivots = model.solve_report_.rank
    graph = skl2onnx.to_onnx(model, X[:1]).graph
    assert pivots < 300
    assert max(max(tensor.dims, default=1) for tensor in graph.initializer) <= pivots + 1
    assert_near(run(model, X)[0], model.transform(X), 2e-7)


def test_precomputed_matrices():
    distances = cdist(rows(50), rows(40), "cityblock")
    matrices = {"precomputed": np.exp(-distances), k.Distance("precomputed"): distances}
    for kernel, matrix in matrices.items():
        model = KernelPCA(kernel=kernel).fit(matrix[:40])
        assert_near(run(model, matrix)[0], model.transform(matrix))


@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "linear", "cosine", "tanimoto"])
@pytest.mark.parametrize("kind", [sparse.csr_array, np.uint8, np.bool_])
def test_rows_that_were_sparse_or_bits(kernel, kind):
    X = (rows(60, 6) > 0).astype(float)
    model = KernelPCA(kernel=kernel).fit(kind(X))
    assert_near(run(model, X)[0], model.transform(X))
    assert_near(run(model, X.astype(np.int64))[0], model.transform(X), 1e-7)


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly"])
def test_compat_kernel_pca(kernel):
    X = rows(60)
    model = compat.KernelPCA(12, kernel=kernel, degree=2, remove_zero_eig=True).fit(X)
    assert_near(run(model, X)[0], model.transform(X))


@pytest.mark.parametrize("kind", [LDA, QDA])
@settings(max_examples=15)
@given(problem=problems())
def test_posteriors_of_tall_and_wide_tables(kind, problem):
    X, y, new = problem
    labels, proba = run(kind(shrinkage=0.2).fit(X, y), new, PLAIN)
    want = log_posteriors(X, y, new, shrinkage=0.2, pooling=float(kind is LDA))
    assert_near(proba, np.exp(want), 1e-8)
    assert (labels == want.argmax(axis=1)).all()


CLASSIFIERS = [
    LDA(),
    LDA(1, centered=False),
    QDA(pooling=0.3),
    QDA(centered=False),
    KernelDiscriminantAnalysis(),
    KernelDiscriminantAnalysis(1, kernel="linear"),
    compat.LinearDiscriminantAnalysis(),
    compat.LinearDiscriminantAnalysis("eigen", "auto"),
    compat.QuadraticDiscriminantAnalysis(),
]


@pytest.mark.parametrize("sizes", [(40, 30), (30, 45, 35)])
@pytest.mark.parametrize("model", CLASSIFIERS, ids=repr)
def test_classifiers_in_float32_far_from_the_origin(model, sizes):
    X, y, _ = groups(sizes)
    X = (X + 1e5).astype(np.float32)
    y = np.array(["oak", "ash", "élm"])[y]
    graph = converted(model.fit(X, y), X, PLAIN)
    labels, proba = graph(X)
    assert proba.dtype == np.float32
    assert [each.shape for each in graph(X[:0])] == [(0,), (0, len(sizes))]
    assert labels.tolist() == model.predict(X).tolist()
    assert_near(proba, model.predict_proba(X), 2e-7)
    raw = run(model, X, PLAIN | {"raw_scores": True})[1]
    want = model.decision_function(X)
    assert_near(raw, want if want.ndim == 2 else np.c_[-want, want], 2e-7)
    if hasattr(model, "transform"):
        assert_near(run(model, X, {"transform": True})[0], model.transform(X), 2e-7)


def test_wide_sparse_qda_and_a_class_yet_to_come():
    X, y, new = groups((6, 7, 5), 30)
    wide = QDA(shrinkage=0.3, pooling=0.2).fit(sparse.csr_array(X.clip(0)), y)
    for model in (wide, LDA(shrinkage=0.3).partial_fit(X, y + 1, classes=range(4))):
        assert_near(run(model, new, PLAIN)[1], model.predict_proba(new))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "names", [[True, False], [7.0, -2.0], np.uint8([200, 3]), np.array(["b", "a"], "T")], ids=str
)
def test_the_default_output_maps_labels_to_probabilities(names, dtype):
    X, y, _ = groups((20, 20))
    model = LDA().fit(X, np.asarray(names)[y])
    labels, maps = run(model, X.astype(dtype))
    assert labels.tolist() == model.predict(X).tolist()
    proba = [[row[name] for name in model.classes_.tolist()] for row in maps]
    assert_near(proba, model.predict_proba(X), 1e-6)


@pytest.mark.parametrize("names", [["oak", "ash", "elm"], [7, -2, 30], [0.5, 0.25, 3.0]], ids=str)
def test_nocl_gives_the_positions_of_the_classes(names):
    X, y, new = groups()
    model = LDA().fit(X, np.array(names)[y])
    positions = np.searchsorted(model.classes_, model.predict(new)).tolist()
    labels, maps = run(model, new, {"nocl": True})
    assert labels.tolist() == positions
    assert_near([[row[c] for c in range(3)] for row in maps], model.predict_proba(new), 1e-6)
    labels, _, classes = run(model, new, PLAIN | {"nocl": True, "output_class_labels": True})
    assert labels.tolist() == positions
    assert classes.tolist() == [0, 1, 2]
    assert run(model, new, {"nocl": True}, rows=new[:0])[1] == []


@pytest.mark.parametrize("kind", [LDA, QDA])
@pytest.mark.parametrize("d", [4, 150], ids=["tall", "wide"])
def test_the_graph_of_a_discriminant_holds_no_training_row(kind, d):
    X, y, _ = groups((20, 20, 20), d)
    X += 1e4  # so that the graph has an origin
    graph = skl2onnx.to_onnx(kind(shrinkage=0.3).fit(X, y), X[:1], options={"raw_scores": True})
    payload = graph.SerializeToString()
    assert not [cell for cell in X.ravel() if cell.tobytes() in payload]


def test_a_frame_gives_an_input_for_each_column():
    frame = pd.DataFrame(rows(50), columns=["a", "b", "c"]).astype({"b": np.int64})
    model = KernelPCA(kernel=k.RBF().on(["c", "a"]) + k.Linear().on(["b"])).fit(frame)
    assert_near(run(model, frame)[0], model.transform(frame))
    with pytest.raises(kernfold.InvalidInputError, match="another order"):
        run(model, frame[["c", "b", "a"]])


def test_a_compact_file_from_the_command_line_standardises(tmp_path):
    X, y, new = groups()
    shift = X.mean(axis=0)
    scale = X.std(axis=0)
    model = KernelDiscriminantAnalysis().fit((X - shift) / scale, y)
    want = model.predict_proba((new - shift) / scale)
    model._source_ = Source(shift, scale, {})
    model.save(tmp_path / "model", compact=True)
    assert_near(run(kernfold.load(tmp_path / "model"), new, PLAIN)[1], want)


@pytest.mark.parametrize("opset", [11, 12, 13, 18])
def test_other_opsets(opset):
    X, y, new = groups()
    kernel = k.Matern(0.1) + k.Laplacian(0.1)
    model = make_pipeline(KernelPCA(3, kernel=kernel), QDA()).fit(X, y)
    assert_near(run(model, new, PLAIN, target_opset=opset)[1], model.predict_proba(new))
    assert run(model, new, PLAIN, rows=new[:0], target_opset=opset)[1].shape == (0, 3)


@pytest.mark.parametrize(
    ("kernel", "cell"), [("rbf", np.nan), ("laplacian", np.inf), ("chi2", -1), ("poly", 1e200)]
)
def test_a_row_that_would_be_refused_gives_nan_and_an_alarm(kernel, cell):
    X, y, _ = groups()
    X = abs(X)
    bad = np.arange(len(X)) == 4
    new = X.copy()
    new[bad, 1] = cell
    [scores] = run(KernelPCA(kernel=kernel).fit(X), new)
    proba = run(KernelDiscriminantAnalysis(kernel=kernel).fit(X, y), new, PLAIN)[1]
    detector = KernelPCADetector(kernel=kernel).fit(X)
    labels, margins = run(detector, new)
    for values in (scores, proba, margins):
        assert (np.isnan(values) == bad[:, None]).all()
    assert (labels[:, 0] == np.where(bad, -1, detector.predict(X))).all()


@pytest.mark.parametrize(
    ("names", "none"), [([0, 1], -1), ([-1, 1], -2), (["a", "b"], ""), (["", "b"], "?")], ids=str
)
def test_a_row_that_would_be_refused_gets_no_class(names, none):
    X, y, new = groups((20, 20))
    model = LDA().fit(X, np.array(names)[y])
    expected = model.predict(new).tolist()
    new[2, 1] = np.nan
    expected[2] = none
    assert run(model, new)[0].tolist() == expected


def test_what_cannot_be_converted(monkeypatch):
    X, y, _ = groups((20, 20))
    lsqr = compat.LinearDiscriminantAnalysis("lsqr")
    for model, labels, arguments, words in [
        (KernelPCA(kernel=k.RBF() + k.Function(k.Linear())), y, {}, "Python function.*pickle"),
        (compat.KernelPCA(2, kernel="poly", degree=2.5, coef0=50), y, {}, "not whole"),
        (KernelPCA(kernel=k.Distance("canberra")), y, {}, "canberra.*cityblock"),
        (LDA(), y + 0.5, {}, "astype"),
        (LDA(), y.astype("datetime64[ns]"), {}, "astype"),
        (lsqr, y, {"options": {"transform": True}}, "lsqr"),
        (LDA(), y, {"target_opset": 10}, "target_opset=11"),
    ]:
        model.fit(X, labels)
        with pytest.raises(kernfold.KernfoldError, match=words):
            skl2onnx.to_onnx(model, X[:1], **arguments)
    with pytest.raises(kernfold.NotFittedError):
        skl2onnx.to_onnx(KernelPCA(), X[:1])
    with pytest.raises(kernfold.DimensionMismatchError, match="4 features"):
        skl2onnx.to_onnx(KernelPCA().fit(X), X[:1, :3])
    monkeypatch.setattr(kernfold.onnx._graph, "_MOST_BYTES", 1000)
    with pytest.raises(kernfold.InvalidParameterError, match=r"GiB.*rank"):
        skl2onnx.to_onnx(KernelPCA().fit(X), X[:1])
