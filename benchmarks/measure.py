"""Clocks, peak memory, and the rates of this machine."""

import multiprocessing
import platform
import resource
import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor

import joblib
import numpy as np
import sklearn
from threadpoolctl import threadpool_info


def best_time(work, seconds=1.5):
    """Return the least time of two or more runs that fill `seconds`, and the last result."""
    best, runs, started = np.inf, 0, time.perf_counter()
    while runs < 2 or time.perf_counter() - started < seconds:
        result = None  # the last result must not count towards this run's memory
        before = time.perf_counter()
        result = work()
        best, runs = min(best, time.perf_counter() - before), runs + 1
    return best, result


def best_times(*works, rounds=5):
    """Return the least time of each, taking turns so that a slow spell falls on all alike."""
    times = np.empty((rounds, len(works)))
    for place in np.ndindex(times.shape):
        before = time.perf_counter()
        works[place[1]]()
        times[place] = time.perf_counter() - before
    return times.min(axis=0)


def peak_bytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )


def _with_peak(function, arguments):
    warnings.simplefilter("ignore")
    return function(*arguments), peak_bytes()


def in_new_process(function, *arguments):
    """Return the result of a call in a process of its own, and that process's peak memory."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(_with_peak, function, arguments).result()


def machine_rates():
    """Return the operations a second of `dgemm`, and the bytes a second that `dgemv` reads."""
    square, tall = np.ones((2000, 2000)), np.ones((50_000, 1000))
    operations = 2 * 2000**3 / best_time(lambda: square @ square)[0]
    return operations, tall.nbytes / best_time(lambda: tall @ tall[0], 0.5)[0]


def describe_machine():
    blas = next(pool for pool in threadpool_info() if pool["user_api"] == "blas")
    return (
        f"{joblib.cpu_count()} cores, {platform.machine()}, {blas['internal_api']} "
        f"({blas.get('architecture')}), NumPy {np.__version__}, scikit-learn {sklearn.__version__}"
    )
