"""What this process may use of the machine."""

import functools
from pathlib import Path
from typing import Any

import joblib
import psutil
import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS, so that `blas_libraries` finds it)
from threadpoolctl import ThreadpoolController

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


@functools.cache
def blas_libraries() -> list[Any]:
    """Return the controllers of the BLAS libraries that NumPy and SciPy use."""
    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


@functools.cache
def _cores() -> int:
    return int(joblib.cpu_count())


def thread_count(n_jobs: int | None) -> int:
    """Return the threads that `n_jobs` asks for: None or -1 is every core, -2 all but one."""
    if n_jobs is None:
        return _cores()
    return n_jobs if n_jobs > 0 else max(_cores() + 1 + n_jobs, 1)


@functools.cache
def default_memory_limit() -> int:
    """Return half of the least of the machine's, the container's and the process's memory."""
    limits = [psutil.virtual_memory().total]
    texts = [path.read_text().strip() for path in map(Path, _CONTAINER_LIMITS) if path.exists()]
    limits += [int(text) for text in texts if text.isdigit()]
    if hasattr(psutil, "RLIMIT_AS"):
        limits.append(psutil.Process().rlimit(psutil.RLIMIT_AS)[0])
    return int(min(limit for limit in limits if limit > 0)) // 2
