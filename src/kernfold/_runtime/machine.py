"""What this process may use of the machine."""

import contextlib
import functools
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import joblib
import psutil
import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS, so that `blas_libraries` finds it)
from threadpoolctl import ThreadpoolController

_CGROUPS = Path("/sys/fs/cgroup")
"""Where Linux mounts the control groups."""

_OWN_CGROUPS = Path("/proc/self/cgroup")
"""The groups of this process, in lines of the form ``number:controllers:path``."""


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
    if n_jobs > 0:
        return n_jobs
    return max(_cores() + 1 + n_jobs, 1)


def _limit_files(controllers: str) -> list[str]:
    """Return the names of the files in which a control group states its limits on memory."""
    if not controllers:  # version 2 has a single hierarchy, which names no controller
        return ["memory.max", "memory.high"]
    if "memory" in controllers.split(","):
        return ["memory.limit_in_bytes"]
    return []


def _cgroup_limits() -> Iterator[int]:
    """Yield the memory limits of this process's control group, and of each group above it."""
    entries = ["0::/", "0:memory:/"]  # in a container the root may be the process's own group
    with contextlib.suppress(OSError):
        entries += _OWN_CGROUPS.read_text().splitlines()
    for entry in entries:
        _, controllers, path = entry.split(":", 2)
        group = Path(path.lstrip("/"))
        for folder, name in itertools.product([group, *group.parents], _limit_files(controllers)):
            with contextlib.suppress(OSError, ValueError):  # no such group, or "max"
                yield int((_CGROUPS / controllers / folder / name).read_text())


@functools.cache
def default_memory_limit() -> int:
    """Return half of the least of the machine's, the job's and the process's memory."""
    limits = [psutil.virtual_memory().total, *_cgroup_limits()]
    if hasattr(psutil, "RLIMIT_AS"):
        soft_limit, _ = psutil.Process().rlimit(psutil.RLIMIT_AS)
        limits.append(soft_limit)  # which is negative if there is none
    return int(min(limit for limit in limits if limit > 0)) // 2
