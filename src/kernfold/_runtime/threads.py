"""Threads that give the same bits however many there are, and the scope that they run in."""

import functools
import itertools
import math
import threading
from collections.abc import Callable, Sequence
from typing import ParamSpec, TypeVar

import numpy as np

from .._arrays import spans
from . import blas, machine
from .pool import pool
from .progress import start_pass

P = ParamSpec("P")
S = TypeVar("S")
T = TypeVar("T")

_MOST_THREADED = 15_000
"""On larger matrices OpenBLAS's threaded symmetric product can crash the process."""

_PATIENCE = 0.1
"""The seconds that a thread waits for its turn before it looks whether the pass was stopped."""


class _Scope:
    """A context, or a decorator, within which this thread holds the BLAS limit or does not.

    It ends by restoring what it found, and counts nothing. So if Ctrl-C cuts an inner scope's end
    short, the outer one still puts everything back.
    """

    def __init__(self, held: bool) -> None:
        self._held = held

    def _restore(self) -> None:
        if not self._found:
            pool.dismiss()
        if self._found != blas.limit.is_held():
            blas.limit.hold(self._found)

    def __enter__(self) -> None:
        self._found = blas.limit.is_held()
        try:
            if self._held != self._found:
                blas.limit.hold(self._held)
        except BaseException:  # Ctrl-C half way in: `__exit__` will not run
            self._restore()
            raise

    def __exit__(self, *_error: object) -> None:
        try:
            self._restore()
        except BaseException:
            self._restore()
            raise

    def __call__(self, function: Callable[P, T]) -> Callable[P, T]:
        @functools.wraps(function)
        def within(*arguments: P.args, **options: P.kwargs) -> T:
            with _Scope(self._held):
                return function(*arguments, **options)

        return within


def one_blas_thread() -> _Scope:
    """Hold BLAS to one thread, and keep helper threads. Every public call that computes does."""
    return _Scope(held=True)


def lapack_threads(size: int, n_jobs: int | None) -> _Scope:
    """Let LAPACK use its own threads on a matrix of `size` rows, if that is over 1,000."""
    every_core = machine.thread_count(n_jobs) >= machine.thread_count(None)
    return _Scope(held=not (1000 < size <= _MOST_THREADED and every_core))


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

    def collect_finished() -> None:
        nonlocal collected
        # Ctrl-C can land just after the calling thread takes the lock, which is then never freed.
        while not lock.acquire(timeout=_PATIENCE):
            if errors:
                return
        try:
            while collected in waiting:
                result = waiting.pop(collected)
                if collect is not None:
                    collect(tasks[collected], result)
                collected += 1
                advance()
        finally:
            lock.release()

    def drain() -> None:
        index = -1
        try:
            with one_blas_thread(), np.errstate(**float_errors):  # neither reaches a new thread
                while not errors and (index := next(tickets)) < len(tasks):
                    waiting[index] = work(tasks[index])
                    collect_finished()
        except BaseException as error:
            errors[index if isinstance(error, Exception) else -1] = error

    count = min(len(tasks), machine.thread_count(n_jobs)) if len(tasks) > 1 else 1
    with one_blas_thread():
        try:
            pool.share(drain, count)
        except BaseException as error:
            errors[-1] = error
            pool.dismiss()
    if errors:
        raise errors[min(errors)]
