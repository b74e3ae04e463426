"""The limit on BLAS's own threads, which several of the caller's threads may want at once."""

import os
import threading
from typing import Any

from . import machine


def _set_threads(blas: Any, count: int) -> None:
    # threadpoolctl 3.8 heeds only the thread that first set a limit, until that is cleared.
    release = getattr(blas, "clear_controlling_thread", lambda force: None)
    release(force=True)
    blas.set_num_threads(count)
    release(force=True)


def _put_back(blas: Any, count: int) -> None:
    """Undo a limit of ours, and nothing else.

    The count that was found may have been another thread's own limit. If that has ended since, its
    owner has put the true one back.
    """
    if count != 1 and blas.get_num_threads() == 1:
        _set_threads(blas, count)


class _BlasLimit:
    """Holds BLAS to one thread for as long as any thread asks for that.

    In most builds the setting belongs to the whole process, so the first to ask records it and
    the last to stop puts it back. Where a later thread finds that the limit has not reached it,
    the setting belongs to each thread, which then looks after its own.
    """

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._found: dict[int, dict[Any, int]] = {}
        self._shared: dict[Any, int] = {}

    def is_held(self) -> bool:
        """Tell whether this thread has asked for the limit."""
        return threading.get_ident() in self._found

    def hold(self, held: bool) -> None:
        """Start or stop asking for the limit. Repeating a call changes nothing."""
        me = threading.get_ident()
        with self._lock:
            if held and me not in self._found:
                found = {blas: blas.get_num_threads() for blas in machine.blas_libraries()}
                if not self._found:
                    self._shared = dict(found)
                self._found[me] = found
                for blas in (blas for blas, count in found.items() if count != 1):
                    if len(self._found) > 1:
                        self._shared.pop(blas, None)
                    _set_threads(blas, 1)
            elif not held:
                for blas, count in self._found.get(me, {}).items():
                    if len(self._found) == 1 or blas not in self._shared:
                        _put_back(blas, self._shared.get(blas, count))
                self._found.pop(me, None)

    def after_fork(self) -> None:
        """Forget the parent's other threads, which do not exist in a child process."""
        me = threading.get_ident()
        if self._found and me not in self._found:
            for blas, count in self._shared.items():
                _set_threads(blas, count)
        self._lock = threading.RLock()
        self._found = {me: self._found[me]} if me in self._found else {}


limit = _BlasLimit()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=limit.after_fork)
