"""A kernel knows whether it was given counts, bits or distances."""

import io
import math
import pickle

import numpy as np
import pandas as pd
import pytest
from kernel_cases import BITS, COUNTS, REAL, assert_same_axes, half_square, principal, tanimoto
from memory import peak_bytes
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.spatial.distance import cdist, pdist, squareform
from sklearn.neighbors import kneighbors_graph, radius_neighbors_graph

import kernfold as kf
from kernfold.kernels import RBF, Distance, Tanimoto

pytestmark = pytest.mark.filterwarnings("error")
each = pytest.mark.parametrize
GIVEN = Distance("precomputed")
BRAY = Distance("braycurtis")
ABUNDANCES = COUNTS[10:50]
KEYS = BITS[10:50]
POINTS = REAL[:40]
D = cdist(POINTS, POINTS)
SHARES = (100 * ABUNDANCES / ABUNDANCES.sum(axis=1, keepdims=True)).round(1)
RANDOM = np.random.default_rng(0)


@each(
    "kernel, table, stray, reason",
    [
        (BRAY, ABUNDANCES, ABUNDANCES.sum(axis=1), "total"),
        ("chi2", SHARES, np.full(40, 100), "same value"),
        (BRAY, SHARES * D[:, :1] + SHARES, 100 * D[:, 0] + 100, "total"),
        (BRAY, ABUNDANCES, np.full(40, 12), "same value"),
        (BRAY, ABUNDANCES, POINTS[:, 3], "no count"),
        ("tanimoto", KEYS, POINTS[:, 3], "no count"),
        ("tanimoto", KEYS, np.arange(200, 240), "neither 0 nor 1"),
        (Distance("jaccard"), KEYS, KEYS.sum(axis=1), "neither 0 nor 1"),
    ],
)
@each("form", [np.asarray, sparse.csr_array])
def test_a_column_of_another_kind_is_named(kernel, table, stray, reason, form):
    kf.KernelPCA(kernel=kernel).fit(form(table))
    with pytest.warns(kf.DomainWarning, match=f"but column 3 [^;]*{reason}[^;]*Drop"):
        kf.KernelPCA(kernel=kernel).fit(form(np.insert(table, 3, stray, axis=1)))


def test_only_the_columns_of_a_kernel_of_bits_are_held_to_it():
    table = pd.DataFrame(KEYS).add_prefix("bit").assign(potency=POINTS[:, 0])
    kf.KernelPCA(kernel=Tanimoto().on(range(70)) + RBF().on(["potency"])).fit(table)
    with pytest.warns(kf.DomainWarning, match="'potency'"):
        kf.KernelDiscriminantAnalysis(kernel=Tanimoto().on(range(9, 71)) + RBF()).fit(
            table, KEYS[:, 0]
        )


@each(
    "table",
    [
        RANDOM.poisson(np.geomspace(0.02, 6, 200), (40, 200)),
        RANDOM.poisson(100, (40, 30)),
        RANDOM.negative_binomial(0.5, 0.02, (40, 60)),
        RANDOM.poisson(np.geomspace(0.001, 6, 50), (40, 50)) + 0.5,
        np.c_[KEYS, np.ones(40)],
        255 * KEYS,
        POINTS,
    ],
    ids=["count bits", "large", "long tails", "pseudocount", "constant bit", "mask", "reals"],
)
def test_other_valid_rows_draw_no_warning(table):
    found = kf.KernelPCA(3, kernel="tanimoto").fit(table).eigenvalues_
    assert_allclose(found, principal(tanimoto, 1.0 * table, table)[0])


@each("dtype", [np.uint8, np.int8, np.uint32, np.uint64, np.int64])
def test_packed_bits_are_refused_or_pointed_out(dtype):
    draws = np.random.default_rng(1).random((40, 1024))
    with pytest.raises(kf.InvalidInputError, match="unpackbits"):
        kf.KernelPCA(kernel="tanimoto").fit(np.packbits(draws < 0.015, axis=1).view(dtype))
    with pytest.warns(kf.DomainWarning, match="packed"):
        kf.KernelPCA(kernel=Distance("hamming")).fit(np.packbits(draws < 0.4, axis=1).view(dtype))


STRINGS = ["".join(map(str, row)) for row in KEYS.astype(int)]


@each(
    "table",
    [
        STRINGS,
        np.array(STRINGS)[:, None],
        pd.DataFrame({"weight": POINTS[:, 0], "keys": STRINGS}),
        pd.DataFrame({"keys": [int(text) for text in STRINGS]}),
    ],
)
def test_strings_of_bits_are_refused(table):
    with pytest.raises(kf.InvalidInputError, match="strings of bits"):
        kf.KernelPCA(kernel="tanimoto").fit(table)


@each("form", [np.asarray, sparse.csr_array])
def test_empty_rows_are_named(form):
    with pytest.warns(kf.DomainWarning, match=r"2 empty row\(s\), the first at \[7, 9\]"):
        kf.KernelPCA(kernel=BRAY).fit(form(COUNTS[:90]))


def test_distances_given_as_features_are_pointed_out_but_a_graph_is_not():
    with pytest.warns(kf.DomainWarning, match="precomputed"):
        kf.KernelPCA().fit(D)
    kf.KernelPCA(kernel="linear").fit(1.0 * ((D > 0) & (D < 2)))


def test_a_graph_of_neighbours_is_no_matrix_of_distances():
    nearest = kneighbors_graph(POINTS, 5, mode="distance")
    most = radius_neighbors_graph(POINTS, np.quantile(D, 0.9), mode="distance")
    model = kf.KernelPCA(kernel=GIVEN)
    for graph in (nearest, nearest.maximum(nearest.T).toarray(), most):
        with pytest.raises(kf.InvalidInputError, match="every pair"):
            model.fit(graph)
    with pytest.raises(kf.InvalidInputError, match="every pair"):
        model.fit(D).transform(nearest[:3])
    copies = np.r_[POINTS[:5], POINTS]
    model.fit(sparse.csr_array(cdist(copies, copies)))
    assert_allclose(model.eigenvalues_, principal(half_square("euclidean"), copies, copies, 2)[0])


def test_rounding_is_no_fault_in_a_distance():
    rows = (POINTS + 5).astype(np.float32)
    squares = (rows**2).sum(axis=1)
    rounded = np.sqrt(abs(squares[:, None] + squares - 2 * rows @ rows.T))
    assert rounded.diagonal().max() > 1e-3
    wanted = principal(half_square("euclidean"), POINTS, POINTS, 2)[0]
    assert_allclose(kf.KernelPCA(kernel=GIVEN).fit(rounded).eigenvalues_, wanted, rtol=1e-4)
    assert_allclose(kf.KernelPCA(kernel=GIVEN).fit(D - 4e-16).eigenvalues_, wanted)
    with pytest.raises(kf.InvalidInputError, match="negative"):
        kf.KernelPCA(kernel=GIVEN).fit(np.where(D[3, 4] == D, -0.01, D))


def test_russell_and_rao_put_a_row_at_no_distance_from_itself():
    K = squareform(pdist(KEYS > 0, "russellrao")) ** 2 / -2
    values, _, scores = principal(lambda A, B: K, KEYS, KEYS)
    model = kf.KernelPCA(3, kernel=Distance("russellrao")).fit(KEYS)
    assert_allclose(model.eigenvalues_, values)
    assert_same_axes(pickle.loads(pickle.dumps(model)).transform(KEYS), scores)
    with pytest.warns(kf.DomainWarning, match="the 2 row"):
        model.fit(np.r_[KEYS, 3 * KEYS[:2]])


def test_a_stored_model_of_russell_and_rao_keeps_its_answers(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Distance, "_bound", lambda self, names, adapt: self)
        kf.KernelPCA(3, kernel=Distance("russellrao")).fit(KEYS).save(stored := io.BytesIO())
    scores = principal(half_square("russellrao", bool), KEYS, KEYS)[2]
    assert_same_axes(kf.load(io.BytesIO(stored.getvalue())).transform(KEYS), scores)


@each("kind", [kf.KernelPCA, kf.LDA])
@each("labels", [range(8), np.linspace(400.5, 700.5, 8), pd.Index(range(1, 9), object)])
def test_columns_that_are_named_by_numbers_keep_their_order(kind, labels):
    table = pd.DataFrame(POINTS, columns=labels)
    kind().fit(table, np.arange(40) % 2).save(stored := io.BytesIO())
    model = kf.load(io.BytesIO(stored.getvalue()))
    assert_allclose(model.transform(table), model.transform(POINTS))
    with pytest.raises(kf.InvalidInputError, match="another order"):
        model.transform(table.iloc[:, ::-1])


def test_distances_whose_rows_are_in_another_order_are_refused():
    table = pd.DataFrame(D, range(101, 141), range(101, 141))
    with pytest.raises(kf.InvalidInputError, match="another order"):
        kf.KernelPCA(kernel=GIVEN).fit(table.iloc[::-1])


def test_a_shuffled_index_beside_unnamed_columns_is_no_other_order():
    found = kf.KernelPCA(2, kernel=GIVEN).fit(pd.DataFrame(D, index=range(39, -1, -1)))
    assert_allclose(found.eigenvalues_, principal(half_square("euclidean"), POINTS, POINTS, 2)[0])


def unfolded(rows, width=2**32):
    keys = np.sort(np.random.default_rng(2).choice(width, rows.shape[1], replace=False))
    narrow = sparse.csr_array(rows)
    return sparse.csr_array((narrow.data, keys[narrow.indices], narrow.indptr), (len(rows), width))


@each(
    "kernel, formula",
    [
        (Tanimoto(), tanimoto),
        (Distance("jaccard"), half_square("jaccard", bool)),
        (BRAY, half_square("braycurtis")),
    ],
)
def test_unfolded_fingerprints_take_little_memory(kernel, formula):
    counts = np.random.default_rng(3).poisson(0.5, (50, 90)) * 1.0
    counts[:40, 70:] = 0  # Only the new rows have these.
    wide = unfolded(counts)
    model = kf.KernelPCA(3, kernel=kernel)
    assert peak_bytes(lambda: model.fit(wide[:40])) < 5e7
    model.save(stored := io.BytesIO())
    model = kf.load(io.BytesIO(stored.getvalue()))
    assert model.n_features_in_ == 2**32
    assert_same_axes(model.transform(wide[40:]), principal(formula, counts[:40], counts[40:])[2])
    assert_allclose(kernel(wide[40:], wide), formula(counts[40:], counts), atol=1e-12)


def test_unfolded_fingerprints_suit_the_other_estimators():
    wide = unfolded(KEYS, 2**36)
    y = np.arange(40) % 2
    on_wide, on_narrow = (
        kf.KernelDiscriminantAnalysis(kernel="tanimoto").fit(table, y).predict_proba(table)
        for table in (wide, KEYS)
    )
    assert_allclose(on_wide, on_narrow, atol=1e-6)
    model = kf.KernelPCA(kernel="tanimoto").fit(wide)
    for refused in (lambda: kf.explain(model, wide), lambda: model.denoise(wide)):
        with pytest.raises(kf.InvalidInputError, match="needs every column"):
            refused()
    with pytest.raises(kf.InvalidInputError, match="no training row has"):
        model.transform(unfolded(np.ones((1, 5000)), 2**36))
    with pytest.raises(kf.InvalidInputError, match="at most 268,435,456"):
        kf.LDA().fit(wide, y)


def test_an_annotated_matrix_is_refused_before_it_is_sliced():
    class AnnData:
        X = obs = POINTS

        def __getitem__(self, index):
            raise AssertionError("it was sliced")

    model = kf.KernelPCA().fit(POINTS)
    for method in (model.transform, model.fit):
        with pytest.raises(kf.InvalidInputError, match=r"AnnData.*\.X"):
            method(AnnData())


def test_a_long_product_fits_and_a_deep_kernel_is_refused():
    product = math.prod([RBF(0.002)] * 299, start=RBF(0.002))
    wanted = kf.KernelPCA(gamma=0.6).fit(POINTS).eigenvalues_
    assert_allclose(kf.KernelPCA(kernel=product).fit(POINTS).eigenvalues_, wanted)
    for grow in (lambda k: 0.5 * k, lambda k: RBF() * k, lambda k: k.on([0]), lambda k: k * k):
        kernel = RBF()
        with pytest.raises(kf.InvalidParameterError, match="10,000 parts, nested 100 deep"):
            for _ in range(101):
                kernel = grow(kernel)
