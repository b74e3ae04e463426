"""Threads: the same bits, a BLAS limit that is always put back, and Ctrl-C."""

import _thread
import multiprocessing
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from naive_kernels import rows
from scipy.linalg import lapack
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_info, threadpool_limits

from kernfold import KernelPCA
from kernfold._runtime import machine
from kernfold._runtime.threads import even_spans, in_order, one_blas_thread


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


@pytest.fixture
def three_blas_threads():
    before = threading.active_count()
    with threadpool_limits(3, user_api="blas"):
        yield
        assert blas_threads() == {3}
    assert threading.active_count() <= before


@pytest.mark.parametrize(
    ("n", "arguments"),
    [
        (1100, {}),
        (9000, {"gamma": 0.01}),
        (5000, {"kernel": "laplacian", "memory_limit": "50MB"}),
        (2000, {"kernel": "sigmoid"}),
        (90_000, {"kernel": "poly"}),
    ],
)
def test_the_number_of_threads_changes_no_bit(n, arguments):
    first, *others = (KernelPCA(n_jobs=j, **arguments).fit_transform(rows(n)) for j in (1, 2, 5))
    for scores in others:
        np.testing.assert_array_equal(scores, first)


@given(st.integers(1, 10**6), st.integers(1, 40), st.sampled_from([7, 100, 128]))
def test_even_spans_cover_the_rows_within_the_limit(n, count, unit):
    cuts = even_spans(n, count * unit)
    assert [cut.start for cut in cuts] + [n] == [0] + [cut.stop for cut in cuts]
    assert all(0 < cut.stop - cut.start <= count * unit for cut in cuts)


@pytest.mark.usefixtures("three_blas_threads")
def test_overlapping_fits():
    both_inside, seen = threading.Barrier(2), []

    def fit(n):
        waited = []

        def kernel(A, B):
            waited[:] = waited or [both_inside.wait(30)]
            seen.append(blas_threads() if len(A) > 60 else {1})
            return A @ B.T

        return KernelPCA(kernel=kernel).fit(rows(n)).n_samples_

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(fit, [70, 600])) == [70, 600]
    assert set().union(*seen) == {1}


@pytest.fixture
def ctrl_c_interrupts():
    """A process that a script starts in the background ignores SIGINT."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.usefixtures("three_blas_threads", "ctrl_c_interrupts")
def test_ctrl_c_comes_between_the_steps_of_a_large_dense_fit(monkeypatch):
    reflections, reflect = [], lapack.dlarfg

    def counted(*arguments):
        reflections.append(1)
        if len(reflections) == 20:
            _thread.interrupt_main()
        return reflect(*arguments)

    monkeypatch.setattr(lapack, "dlarfg", counted)
    with pytest.raises(KeyboardInterrupt):
        KernelPCA(800, gamma=0.1, n_jobs=1).fit(
            np.random.default_rng(0).standard_normal((1600, 20))
        )
    assert len(reflections) < 30  # of 1,599


@pytest.mark.usefixtures("three_blas_threads", "ctrl_c_interrupts")
@pytest.mark.parametrize("error", [ZeroDivisionError, KeyboardInterrupt])
def test_an_error_or_ctrl_c_stops_the_pass_after_the_tiles_in_hand(error):
    tiles = []

    def kernel(A, B):
        if len(A) > 100:
            tiles.append(1)
            if len(tiles) == 20:
                _thread.interrupt_main() if error is KeyboardInterrupt else 1 / 0
        return np.exp(A @ B.T / 50)

    model = KernelPCA(kernel=kernel, n_jobs=2, memory_limit="100MB")
    with pytest.raises(error):
        model.fit(rows(20_000))
    assert len(tiles) < 300  # a pass has 3,160
    assert not hasattr(model, "n_features_in_")


@pytest.mark.usefixtures("three_blas_threads")
@pytest.mark.parametrize("theirs", [1, 2])
def test_another_threads_limit_that_ends_during_a_call(theirs):
    with ThreadPoolExecutor(1) as other:
        limit = other.submit(threadpool_limits, theirs, "blas").result()
        with one_blas_thread():
            other.submit(limit.restore_original_limits).result()
    assert blas_threads() == {3}


def test_a_blas_whose_limit_belongs_to_each_thread(monkeypatch):
    own = threading.local()

    class Blas:
        def get_num_threads(self):
            return getattr(own, "count", 8)

        def set_num_threads(self, count):
            own.count = count

    blas, seen = Blas(), set()
    monkeypatch.setattr(machine, "blas_libraries", lambda: [blas])
    model = KernelPCA(kernel=lambda A, B: seen.add(blas.get_num_threads()) or A @ B.T, n_jobs=3)
    model.fit(rows(2000))
    assert (seen, blas.get_num_threads()) == ({1}, 8)


def test_grid_search_in_two_processes():
    X = rows(150)
    steps = make_pipeline(KernelPCA(gamma=0.1), LogisticRegression())
    search = GridSearchCV(steps, {"kernelpca__gamma": [0.01, 0.1]}, cv=2, n_jobs=2)
    assert search.fit(X, X[:, 0] > 0).best_score_ > 0.9


@pytest.mark.skipif(sys.platform != "linux", reason="fork is safe only on Linux")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_can_fit():
    model = KernelPCA(gamma=1.0)
    want = model.fit_transform(rows(1500))
    with multiprocessing.get_context("fork").Pool(1) as pool:
        got = pool.apply_async(model.fit_transform, [rows(1500)]).get(60)
    np.testing.assert_array_equal(got, want)


@pytest.mark.usefixtures("three_blas_threads")
def test_an_inner_scope_that_ctrl_c_left_open_does_no_harm():
    with one_blas_thread():
        in_order(abs, range(9), n_jobs=2)
        one_blas_thread().__enter__()
        assert blas_threads() == {1}
