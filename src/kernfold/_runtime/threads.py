"""Threads that give the same bits however many there are, and the scope that they run in."""

import contextlib
import functools
import itertools
import math
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, ParamSpec, TypeVar

import numpy as np

from .._arrays import spans
from . import blas, machine
from .interrupts import call_with_lock, ctrl_c_deferred
from .progress import start_pass

P = ParamSpec("P")
S = TypeVar("S")
T = TypeVar("T")

_LAPACK_THREADS_ABOVE = 1000
"""The order of a matrix up to which LAPACK is held to one thread, since more gain little."""

_LAPACK_THREADS_UP_TO = 15_000
"""On larger matrices OpenBLAS's threaded symmetric product can crash the process."""

_SPAN_UNIT = 128
"""The side of a tile. Where it can be, a span is a multiple of this, and so needs no padding."""

_BEFORE_ALL_TASKS = -1
"""The task number under which Ctrl-C is recorded, so that it is raised in place of any error."""


def _run_unless_claimed(job: Callable[[], None], claim: "threading.Lock") -> None:
    """Run a job while holding its lock, unless the calling thread has taken that lock first."""
    if claim.acquire(blocking=False):
        try:
            job()
        finally:
            claim.release()


class _Helpers(threading.local):
    """The helper threads of one calling thread, which serve all the passes of one public call.

    Starting a thread takes as long as a pass over a small matrix, so a pass does not start its own.

    An executor takes locks in Python, and Ctrl-C can leave those held. Its threads then hang. So
    Ctrl-C is deferred while it is called, though never during a wait. For the same reason a pass
    waits on plain locks, and not on the futures.
    """

    def __init__(self) -> None:
        self._executors: dict[int, ThreadPoolExecutor] = {}
        """One for each limit on the number of threads. A call seldom has more than one limit."""

    def share(self, job: Callable[[], None], count: int, limit: int) -> None:
        """Run `job` on `count` threads at once: on this one, and on some of `limit` - 1 helpers.

        A helper that has not begun by the time this thread is done is not waited for, and does not
        run the job. So one run of the job must be able to do all the work.
        """
        if count < 2:
            job()
            return
        claims = [threading.Lock() for _ in range(count - 1)]
        # An executor refuses work once the main thread has ended, or if no thread can start.
        with contextlib.suppress(RuntimeError), ctrl_c_deferred():
            if limit not in self._executors:
                self._executors[limit] = ThreadPoolExecutor(limit - 1, "kernfold")
            for claim in claims:
                self._executors[limit].submit(_run_unless_claimed, job, claim)
        job()
        for claim in claims:
            claim.acquire()

    def dismiss(self) -> None:
        """Let the helpers finish the job in hand, and end them."""
        if not self._executors:
            return
        with ctrl_c_deferred():
            executors = self._executors.values()
            self._executors = {}
            for executor in executors:
                executor.shutdown(wait=False, cancel_futures=True)
        for executor in executors:
            executor.shutdown(wait=True)


helpers = _Helpers()


class _Scope:
    """A context, or a decorator, within which this thread holds the BLAS limit or does not.

    It ends by restoring the state that it found, and keeps no count of nested scopes. So if Ctrl-C
    cuts the end of an inner scope short, the outer one still restores everything.
    """

    def __init__(self, held: bool) -> None:
        self._held = held

    def _restore(self) -> None:
        if not self._was_held:  # this is the outermost scope of a call
            helpers.dismiss()
        if self._was_held != blas.limit.is_held():
            blas.limit.hold(self._was_held)

    def __enter__(self) -> None:
        self._was_held = blas.limit.is_held()
        try:
            if self._held != self._was_held:
                blas.limit.hold(self._held)
        except BaseException:  # Ctrl-C came half way in, and `__exit__` will not run.
            self._restore()
            raise

    def __exit__(self, *_error: object) -> None:
        try:
            self._restore()
        except BaseException:  # Ctrl-C came half way out.
            self._restore()
            raise

    def __call__(self, function: Callable[P, T]) -> Callable[P, T]:
        @functools.wraps(function)
        def within(*arguments: P.args, **options: P.kwargs) -> T:
            with _Scope(self._held):
                return function(*arguments, **options)

        return within


def one_blas_thread() -> _Scope:
    """Return a scope that holds BLAS to one thread, and keeps the helper threads until it ends.

    Every public call that computes runs inside one.
    """
    return _Scope(held=True)


def lapack_threads(size: int, n_jobs: int | None) -> _Scope:
    """Return a scope in which LAPACK may use its own threads on a matrix of order `size`.

    It may do so only where they pay and are safe, and where `n_jobs` allows every core.
    """
    every_core = machine.thread_count(n_jobs) >= machine.thread_count(None)
    threaded = every_core and _LAPACK_THREADS_ABOVE < size <= _LAPACK_THREADS_UP_TO
    return _Scope(held=not threaded)


def even_spans(n: int, longest: int) -> list[slice]:
    """Cut ``range(n)`` into slices of about equal length, none longer than `longest`.

    Their number is rounded up to a multiple of 2 or 4, so that a few threads finish together.
    """
    count = math.ceil(n / longest)
    if count < 2:
        return spans(n, longest)
    multiple = 2 if count <= 6 else 4
    count = math.ceil(count / multiple) * multiple
    unit = math.gcd(longest, _SPAN_UNIT)
    length = math.ceil(n / (count * unit)) * unit
    return spans(n, length)


class _Pass(Generic[S, T]):
    """The state that the threads of one `in_order` share."""

    def __init__(
        self,
        work: Callable[[S], T],
        tasks: Sequence[S],
        collect: Callable[[S, T], None] | None,
        advance_bar: Callable[[], object],
    ) -> None:
        self._work = work
        self._tasks = tasks
        self._collect = collect
        self._advance_bar = advance_bar
        self._float_errors = np.geterr()
        self._task_numbers = itertools.count()
        self._lock = threading.RLock()
        self._finished: dict[int, T] = {}
        """The results that wait for an earlier one, by the number of their task."""
        self._collected = 0
        self.errors: dict[int, BaseException] = {}
        """What was raised, by the number of its task. Any entry stops every thread."""

    def run_tasks(self) -> None:
        """Take the next task and run it, until none is left or some thread has failed."""
        number = _BEFORE_ALL_TASKS
        try:
            # A helper inherits neither the BLAS limit nor NumPy's handling of float errors.
            with one_blas_thread(), np.errstate(**self._float_errors):
                while not self.errors:
                    number = next(self._task_numbers)
                    if number >= len(self._tasks):
                        break
                    self._finished[number] = self._work(self._tasks[number])
                    call_with_lock(self._lock, self._collect_finished)
        except Exception as error:
            self.errors[number] = error
        except BaseException as interrupt:
            self.errors[_BEFORE_ALL_TASKS] = interrupt

    def _collect_finished(self) -> None:
        """Collect each result whose predecessors have all been collected."""
        while self._collected in self._finished:
            result = self._finished.pop(self._collected)
            if self._collect is not None:
                self._collect(self._tasks[self._collected], result)
            self._collected += 1
            self._advance_bar()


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
    advance_bar = start_pass(len(tasks) if shown else 0)
    shared = _Pass(work, tasks, collect, advance_bar)
    limit = machine.thread_count(n_jobs) if len(tasks) > 1 else 1
    with one_blas_thread():
        try:
            helpers.share(shared.run_tasks, min(len(tasks), limit), limit)
        except BaseException as error:  # It came while helpers were being started or awaited.
            shared.errors[_BEFORE_ALL_TASKS] = error
            helpers.dismiss()
    if shared.errors:
        raise shared.errors[min(shared.errors)]
