"""Threads that give the same bits however many there are, and the BLAS limit that they need."""

import contextlib
import itertools
import math
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

from .._arrays import spans
from . import machine
from .progress import start_pass
from .team import team

S = TypeVar("S")
T = TypeVar("T")

_MOST_THREADED = 15_000
"""On larger matrices OpenBLAS's threaded symmetric product can crash the process."""


def _set_threads(blas: Any, count: int) -> None:
    # threadpoolctl 3.8 heeds only the thread that first set a limit, until that is cleared.
    release = getattr(blas, "clear_controlling_thread", lambda force: None)
    release(force=True)
    blas.set_num_threads(count)
    release(force=True)


class _BlasLimit(contextlib.ContextDecorator):
    """Holds BLAS to one thread for as long as any thread is inside, and keeps that one's helpers.

    In most builds the setting belongs to the whole process, so the first to enter records it and
    the last to leave puts it back. Where a later thread finds that the limit has not reached it,
    the setting belongs to each thread, which then looks after its own.
    """

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._depths: dict[int, int] = {}
        self._found: dict[int, dict[Any, int]] = {}
        self._shared: dict[Any, int] = {}

    def _set_depth(self, depth: int) -> None:
        me = threading.get_ident()
        with self._lock:
            self._depths[me] = depth
            if depth and me not in self._found:
                found = {blas: blas.get_num_threads() for blas in machine.blas_libraries()}
                if not self._found:
                    self._shared = dict(found)
                self._found[me] = found
                for blas in (blas for blas, count in found.items() if count != 1):
                    if len(self._found) > 1:
                        self._shared.pop(blas, None)
                    _set_threads(blas, 1)
            elif not depth:
                for blas, count in self._found.get(me, {}).items():
                    if len(self._found) == 1 or blas not in self._shared:
                        _set_threads(blas, self._shared.get(blas, count))
                self._found.pop(me, None)
                del self._depths[me]

    def _depth(self) -> int:
        return self._depths.get(threading.get_ident(), 0)

    def __enter__(self) -> None:
        depth = self._depth()
        try:
            self._set_depth(depth + 1)
        except BaseException:  # Ctrl-C half way in: `__exit__` will not run
            self._set_depth(depth)
            raise

    def __exit__(self, *_error: object) -> None:
        depth = self._depth() - 1
        try:
            if not depth:
                team.dismiss()
        finally:
            self._set_depth(depth)

    @contextlib.contextmanager
    def lifted(self, size: int, n_jobs: int | None) -> Iterator[None]:
        """Let LAPACK use its own threads on a matrix of `size` rows, if that is over 1,000."""
        depth = self._depth()
        try:
            every_core = machine.thread_count(n_jobs) >= machine.thread_count(None)
            if 1000 < size <= _MOST_THREADED and every_core:
                self._set_depth(0)
            yield
        finally:
            self._set_depth(depth)

    def after_fork(self) -> None:
        """Forget the parent's other threads, which do not exist in a child process."""
        me = threading.get_ident()
        if self._found and me not in self._found:
            for blas, count in self._shared.items():
                _set_threads(blas, count)
        self._lock, self._depths = threading.RLock(), {me: self._depth()}
        self._found = {me: self._found[me]} if me in self._found else {}


one_blas_thread = _BlasLimit()
"""A context manager and decorator. Every public call that computes runs inside it."""

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=one_blas_thread.after_fork)


def even_spans(n: int, longest: int) -> list[slice]:
    """Cut ``range(n)`` into slices of about one length, so many that a few threads end together."""
    count = -(-n // longest)
    if count < 2:
        return spans(n, longest)
    multiple = 2 if count < 7 else 4
    count, unit = -(-count // multiple) * multiple, math.gcd(longest, 128)
    return spans(n, -(-n // (count * unit)) * unit)


def in_order(
    work: Callable[[S], T],
    tasks: Sequence[S],
    n_jobs: int | None,
    collect: Callable[[S, T], None] | None = None,
    shown: bool = True,
) -> None:
    """Run `work` on each task, on threads, and give `collect` the results in the tasks' order.

    The calling thread works too, and its helpers end when it leaves `one_blas_thread`. An error or
    Ctrl-C stops all of them after the task in hand, so tasks should be short. Of several errors,
    the earliest task's is raised. With `shown`, the tasks advance any progress bar.
    """
    advance = start_pass(len(tasks) if shown else 0)
    tickets, lock = itertools.count(), threading.Lock()
    waiting: dict[int, T] = {}
    errors: dict[int, BaseException] = {}
    collected, float_errors = 0, np.geterr()

    def drain() -> None:
        nonlocal collected
        index = -1
        try:
            with one_blas_thread, np.errstate(**float_errors):  # neither reaches a new thread
                while not errors and (index := next(tickets)) < len(tasks):
                    waiting[index] = work(tasks[index])
                    with lock:
                        while collected in waiting:
                            result = waiting.pop(collected)
                            if collect is not None:
                                collect(tasks[collected], result)
                            collected += 1
                            advance()
        except BaseException as error:
            errors[index if isinstance(error, Exception) else -1] = error

    count = min(len(tasks), machine.thread_count(n_jobs)) if len(tasks) > 1 else 1
    with one_blas_thread:
        try:
            team.share(drain, count)
        except BaseException as error:
            errors[-1] = error
            team.dismiss()
    if errors:
        raise errors[min(errors)]
