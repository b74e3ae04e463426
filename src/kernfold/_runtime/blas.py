"""The limit on BLAS's own threads, which several of the caller's threads may want at once."""

import os
import threading
from typing import Any

from . import machine
from .interrupts import call_with_lock

ThreadCounts = dict[Any, int]
"""The number of threads of each BLAS library, by its controller."""


def _set_threads(blas: Any, count: int) -> None:
    # threadpoolctl 3.8 obeys only the thread that first set a limit, until that record is cleared.
    clear = getattr(blas, "clear_controlling_thread", lambda force: None)
    clear(force=True)
    blas.set_num_threads(count)
    clear(force=True)


def _restore_threads(blas: Any, count: int) -> None:
    """Put back the count that a library had, unless it has been changed since we set it to 1.

    The recorded count may have been a temporary limit that another thread had set. If that limit
    has ended since, its owner has already restored the true count, which must stay.
    """
    if count != 1 and blas.get_num_threads() == 1:
        _set_threads(blas, count)


class _BlasLimit:
    """Holds BLAS to one thread for as long as any thread asks for that.

    In most builds the setting belongs to the whole process, so the first thread to ask records it
    and the last to stop restores it. In other builds each thread has a setting of its own. That
    shows when a later thread finds no limit in force, and each thread then restores its own.
    """

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._holders: dict[int, ThreadCounts] = {}
        """The threads that ask for the limit, with the counts that each found when it asked."""
        self._process_wide: ThreadCounts = {}
        """The first holder's counts, for the libraries whose setting all threads share."""

    def is_held(self) -> bool:
        """Tell whether this thread has asked for the limit."""
        return threading.get_ident() in self._holders

    def hold(self, held: bool) -> None:
        """Start or stop asking for the limit. Repeating a call changes nothing."""
        call_with_lock(self._lock, self._start if held else self._stop)

    def _start(self) -> None:
        if self.is_held():
            return
        counts = {blas: blas.get_num_threads() for blas in machine.blas_libraries()}
        is_first = not self._holders
        if is_first:
            self._process_wide = dict(counts)
        self._holders[threading.get_ident()] = counts
        for blas, count in counts.items():
            if count == 1:
                continue
            if not is_first:  # the earlier holder's limit has not reached this thread
                self._process_wide.pop(blas, None)
            _set_threads(blas, 1)

    def _stop(self) -> None:
        if not self.is_held():
            return
        thread = threading.get_ident()
        is_last = len(self._holders) == 1
        for blas, count in self._holders[thread].items():
            if blas not in self._process_wide:
                _restore_threads(blas, count)
            elif is_last:
                _restore_threads(blas, self._process_wide[blas])
        del self._holders[thread]

    def after_fork(self) -> None:
        """Forget the parent's other threads, which do not exist in a child process."""
        self._lock = threading.RLock()
        if self.is_held():
            thread = threading.get_ident()
            self._holders = {thread: self._holders[thread]}
        elif self._holders:
            for blas, count in self._process_wide.items():
                _set_threads(blas, count)
            self._holders = {}


limit = _BlasLimit()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=limit.after_fork)
