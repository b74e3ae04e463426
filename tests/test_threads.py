"""Threads: the same bits, a BLAS limit that is always put back, and Ctrl-C."""

import _thread
import multiprocessing
import signal
import subprocess
import sys
import threading
import time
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
from kernfold._runtime.interrupts import call_with_lock, ctrl_c_deferred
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
    both_inside = threading.Barrier(2)
    seen = []

    def fit(n):
        has_waited = threading.Event()

        def kernel(A, B):
            if not has_waited.is_set():
                both_inside.wait(30)
                has_waited.set()
            if len(A) > 60:
                seen.append(blas_threads())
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
    reflections = []
    reflect = lapack.dlarfg

    def counted(*arguments):
        reflections.append(1)
        if len(reflections) == 20:
            _thread.interrupt_main()
        return reflect(*arguments)

    monkeypatch.setattr(lapack, "dlarfg", counted)
    X = np.random.default_rng(0).standard_normal((1600, 20))
    with pytest.raises(KeyboardInterrupt):
        KernelPCA(800, gamma=0.1, n_jobs=1).fit(X)
    assert len(reflections) < 30  # of 1,599


@pytest.mark.usefixtures("three_blas_threads", "ctrl_c_interrupts")
@pytest.mark.parametrize("error", [ZeroDivisionError, KeyboardInterrupt])
def test_an_error_or_ctrl_c_stops_the_pass_after_the_tiles_in_hand(error):
    tiles = []

    def fail():
        if error is KeyboardInterrupt:
            _thread.interrupt_main()
        else:
            raise error

    def kernel(A, B):
        if len(A) > 100:
            tiles.append(1)
            if len(tiles) == 20:
                fail()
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

    blas = Blas()
    seen = set()

    def kernel(A, B):
        seen.add(blas.get_num_threads())
        return A @ B.T

    monkeypatch.setattr(machine, "blas_libraries", lambda: [blas])
    KernelPCA(kernel=kernel, n_jobs=3).fit(rows(2000))
    assert seen == {1}
    assert blas.get_num_threads() == 8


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


def threads_of_a_pass(count):
    """Return the threads of a pass whose tasks cannot end until `count` of them run at once."""
    all_inside = threading.Barrier(count)
    threads = set()

    def work(task):
        threads.add(threading.current_thread())
        all_inside.wait(30)

    in_order(work, range(count), n_jobs=count)
    return threads


def test_helpers_serve_every_pass_of_a_call_and_end_with_it():
    with one_blas_thread():
        first = threads_of_a_pass(3)
        second = threads_of_a_pass(3)
    assert first == second
    assert [thread for thread in first if thread.is_alive()] == [threading.current_thread()]


def test_a_helper_that_has_not_begun_is_not_waited_for():
    caller = threading.current_thread()
    both_inside = threading.Barrier(2)
    inner_pass_ended = threading.Event()
    helper_was_released = []

    def work(task):
        both_inside.wait(30)
        if threading.current_thread() is caller:
            in_order(abs, range(4), n_jobs=2)  # while the only helper is busy below
            inner_pass_ended.set()
        else:
            helper_was_released.append(inner_pass_ended.wait(30))

    in_order(work, range(2), n_jobs=2)
    assert helper_was_released == [True]


def test_results_are_collected_in_order_though_the_first_ends_last():
    last_has_begun = threading.Event()
    collected = []

    def work(task):
        if task == 0:
            assert last_has_begun.wait(30)
        if task == 4:
            last_has_begun.set()
        return 10 * task

    in_order(work, range(5), n_jobs=2, collect=lambda task, result: collected.append(result))
    assert collected == [0, 10, 20, 30, 40]


AFTER_THE_MAIN_THREAD = """
import atexit, threading
from kernfold._runtime.threads import in_order

def run_a_pass(when):
    in_order(abs, range(2), n_jobs=2)
    print(when)

def outlive_the_main_thread():
    threading.main_thread().join()
    run_a_pass("later")

threading.Thread(target=outlive_the_main_thread).start()
atexit.register(run_a_pass, "at exit")
"""


def test_a_pass_runs_after_the_main_thread_has_ended():
    done = subprocess.run(
        [sys.executable, "-c", AFTER_THE_MAIN_THREAD], capture_output=True, text=True, timeout=120
    )
    assert done.stdout.splitlines() == ["later", "at exit"], done.stderr


@pytest.mark.parametrize("already_taken", [True, False])
def test_ctrl_c_while_a_lock_is_being_taken_leaves_it_free(already_taken):
    lock = threading.RLock()

    class InterruptedLock:
        release = lock.release

        def acquire(self):
            if already_taken:
                lock.acquire()
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        call_with_lock(InterruptedLock(), abs, 1)
    with ThreadPoolExecutor(1) as other:
        assert other.submit(lock.acquire, blocking=False).result()


@pytest.mark.usefixtures("ctrl_c_interrupts")
def test_a_deferred_ctrl_c_comes_at_the_end_of_the_block():
    steps = []
    with pytest.raises(KeyboardInterrupt), ctrl_c_deferred():
        signal.raise_signal(signal.SIGINT)
        steps.append("went on")
    assert steps == ["went on"]
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_a_pass_is_complete_if_only_some_helpers_can_start(monkeypatch):
    start = threading.Thread.start
    started = []

    def start_only_one(thread):
        if started:
            raise RuntimeError("can't start new thread")
        started.append(thread)
        start(thread)

    both_inside = threading.Barrier(2)
    collected = []

    def work(task):
        if task < 2:
            both_inside.wait(30)
            if threading.current_thread() in started:
                time.sleep(0.1)  # so that the caller runs out of tasks first
        return task

    monkeypatch.setattr(threading.Thread, "start", start_only_one)
    with one_blas_thread():
        in_order(work, range(6), n_jobs=3, collect=lambda task, result: collected.append(result))
        assert collected == list(range(6))
