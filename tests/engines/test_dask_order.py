"""Shuffled and merged Dask frames: rows stay with their labels, or the call is refused."""

import numpy as np
import pandas as pd
import pytest
from naive_gaussians import assert_near

import kernfold
from kernfold import LDA, QDA, InvalidInputError, KernelPCA, KernelPCADetector, compat
from kernfold import KernelDiscriminantAnalysis as KDA

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
dd = pytest.importorskip("dask.dataframe")

N, FEATURES = 480, list("abcdef")
RANDOM = np.random.default_rng(0)
Y = RANDOM.integers(0, 3, N)
TABLE = pd.DataFrame(RANDOM.normal(size=(N, 6)) + 3 * np.eye(3, 6)[Y], columns=FEATURES).assign(
    y=Y, w=1.0 + np.arange(N) % 3, id=RANDOM.permutation(N), site=RANDOM.integers(0, 9, N)
)
SITES = pd.DataFrame({"site": RANDOM.permutation(9), "height": 1})
IDS = pd.DataFrame({"id": range(N), "seen": 1})

DEALT = {
    "merge": lambda t: t.merge(dd.from_pandas(IDS, 4), on="id"),
    "broadcast": lambda t: t.merge(dd.from_pandas(SITES, 2), on="site", broadcast=True),
    "small first": lambda t: dd.from_pandas(SITES, 1).merge(t, on="site"),
    "shuffle": lambda t: t.shuffle("site"),
    "tasks": lambda t: t.shuffle("site", shuffle_method="tasks"),
    "sort with ties": lambda t: t.sort_values("site"),
    "index with ties": lambda t: t.set_index("site"),
    "distinct": lambda t: t.drop_duplicates("id"),
}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Give the table in Parquet files, which Dask joins by how many columns are read."""
    folder = tmp_path_factory.mktemp("table")
    for number in range(8):
        TABLE.iloc[number * 60 : number * 60 + 60].to_parquet(folder / f"{number}.parquet")
    return dd.read_parquet(folder)


@pytest.fixture
def no_cluster():
    with dask.config.set({"scheduler": "threads", "dataframe.shuffle.method": "disk"}):
        yield


def parts(table):
    return table[FEATURES], table["y"], table["w"]


def check_fit(table):
    assert_near(LDA().fit(*parts(table)).coef_, LDA().fit(*parts(TABLE)).coef_)


@pytest.mark.parametrize("name", DEALT)
def test_columns_of_one_frame_are_computed_together(name, files, no_cluster):
    table = DEALT[name](files)
    check_fit(table)
    with pytest.raises(InvalidInputError, match=r"Call persist\(\) on the whole frame"):
        LDA().fit(table[FEATURES], Y)


@pytest.mark.parametrize("name", ["merge", "broadcast", "sort with ties"])
def test_the_same_on_a_cluster(name, files, cluster):
    table = DEALT[name](files)
    check_fit(table)
    with pytest.raises(InvalidInputError, match="line up"):
        LDA().fit(table[FEATURES], Y)


def test_every_call_that_pairs_rows_or_passes_twice(no_cluster):
    (X, y, w), (A, b, v) = parts(DEALT["merge"](dd.from_pandas(TABLE, 4))), parts(TABLE)
    assert_near(QDA().partial_fit(X, y, sample_weight=w).means_, QDA().fit(A, b, v).means_)
    assert LDA().fit(A, b).score(X, y, w) == pytest.approx(LDA().fit(A, b).score(A, b, v))
    assert_near(compat.LinearDiscriminantAnalysis().fit(X, y).means_, LDA().fit(A, b).means_)
    assert kernfold.class_separability(X, y) == pytest.approx(kernfold.class_separability(A, b))
    assert kernfold.select_gamma(X, y, gammas=[0.02]).scores[0] > 0.9
    for model, lazy, plain, method in [
        (KDA(kernel="linear"), (X, y, w), (A, b, v), "predict_proba"),
        (KernelPCA(gamma=0.02), (X, None, w), (A, None, v), "reconstruction_error"),
        (KernelPCADetector(2, kernel="linear", cv=2), (X,), (A,), "mahalanobis"),
    ]:
        assert_near(*(getattr(model.fit(*given), method)(A) for given in (lazy, plain)), 1e-7)


def test_results_that_could_not_be_paired_with_their_rows_are_refused(no_cluster):
    table, model = DEALT["merge"](dd.from_pandas(TABLE, 4)), LDA().fit(*parts(TABLE)[:2])
    X, y, w = parts(table)
    for call in [
        lambda: model.predict(X),
        lambda: model.leave_one_out_proba(X, y),
        lambda: KernelPCA(gamma=0.1).fit_transform(X),
        lambda: LDA().fit(TABLE[FEATURES], y),
        lambda: LDA().fit(TABLE[FEATURES], Y, w),
        lambda: LDA().fit(X.to_dask_array(), y),
        lambda: LDA().fit(X.to_dask_array(lengths=True), y.to_dask_array(lengths=True)),
        lambda: LDA().fit(X, table.shuffle("site")["y"]),
    ]:
        with pytest.raises(InvalidInputError, match="line up"):
            call()
    kept = table.persist()
    assert (
        model.predict(kept[FEATURES]).compute() == model.predict(kept.compute()[FEATURES])
    ).all()


def test_an_order_that_cannot_vary_is_taken_as_it_is(files, no_cluster):
    plain, model = TABLE.sort_values("id"), LDA().fit(*parts(TABLE)[:2])
    for table in (files.sort_values("id"), DEALT["merge"](files).set_index("id")):
        assert_near(LDA().fit(table[FEATURES], plain["y"]).coef_, model.coef_)
        assert (model.predict(table[FEATURES]).compute() == model.predict(plain[FEATURES])).all()
    table = DEALT["tasks"](dd.from_pandas(TABLE, 4))
    assert (
        model.predict(table[FEATURES]).compute() == model.predict(table.compute()[FEATURES])
    ).all()


def test_arrays_from_a_shuffled_frame(files, no_cluster):
    whole = DEALT["merge"](files)[[*FEATURES, "y"]].astype(float).to_dask_array()
    one_by_one = [part.to_dask_array(lengths=True) for part in parts(DEALT["tasks"](files))[:2]]
    for given in [(whole[:, :6], whole[:, 6]), one_by_one]:
        assert_near(LDA().fit(*given).coef_, LDA().fit(*parts(TABLE)[:2]).coef_)


def test_plain_frames_are_never_held_whole(files, no_cluster, monkeypatch):
    monkeypatch.delattr(dask, "persist")
    check_fit(files[files.w > 0].merge(SITES, on="site").assign(a=lambda t: t.a + 0))


def test_chunks_that_change_between_passes_are_noticed(no_cluster):
    frame = dd.from_pandas(TABLE, 4).map_partitions(lambda part: part.sample(frac=1))
    array = da.from_array(TABLE[[*FEATURES, "y"]].to_numpy(), (120, 7))
    array = array.map_blocks(lambda chunk: np.random.default_rng().permutation(chunk))
    for call in [
        lambda: LDA().fit(*parts(frame)),
        lambda: KernelPCA(gamma=0.1).fit(array),
        lambda: LDA(shrinkage="cv").fit(array[:, :6], array[:, 6]),
    ]:
        with pytest.raises(InvalidInputError, match="in another order"):
            call()
