"""A memory map is read in blocks, so what a fit allocates is a small part of the file."""

import tracemalloc

import numpy as np
import pytest

from kernfold import LDA, QDA, KernelPCA


@pytest.fixture(scope="module", params=[("<f8", False), (">f4", True)], ids=["plain", "awkward"])
def mapped(request, tmp_path_factory):
    """Give 300,000 rows that lie on a line in 64 dimensions, and their labels."""
    (dtype, by_columns), n = request.param, 300_000
    path = tmp_path_factory.mktemp("maps") / "rows.npy"
    along = np.random.default_rng(0).random(n)
    X = np.lib.format.open_memmap(path, "w+", dtype, (n, 64), by_columns)
    for start in range(0, n, 10_000):
        X[start : start + 10_000] = np.outer(along[start : start + 10_000], np.arange(64) // 32)
    del X
    yield np.load(path, mmap_mode="r"), (3 * along).astype(int)
    path.unlink()


@pytest.mark.parametrize(
    "model",
    [LDA(), QDA(), KernelPCA(1, gamma="scale"), KernelPCA(1, kernel="linear")],
    ids=str,
)
def test_a_memory_map_is_never_copied_whole(mapped, model):
    X, y = mapped
    use = model.predict if hasattr(model, "predict") else model.transform
    model.set_params(n_jobs=1).fit(X[:2000], y[:2000])  # so that no import is counted
    tracemalloc.start()
    try:
        model.fit(X, y)
        result = use(X)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < X.nbytes / 2
    assert abs(np.corrcoef(result.ravel(), y)[0, 1]) > 0.9
