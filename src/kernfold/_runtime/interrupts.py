"""Keeping Ctrl-C from leaving a lock held."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


def call_with_lock(
    lock: "threading.RLock", function: Callable[P, T], *arguments: P.args, **options: P.kwargs
) -> T:
    """Call `function` while this thread holds a reentrant lock.

    ``with lock:`` does not suffice. Python 3.14 can raise `KeyboardInterrupt` after that statement
    has taken the lock and before its block has begun, and the lock is then never released.
    """
    try:
        lock.acquire()
        return function(*arguments, **options)
    finally:
        # Ctrl-C can land in any Python function, so none may run before the release.
        try:  # noqa: SIM105
            lock.release()
        except RuntimeError:
            pass  # Ctrl-C came while this thread was still waiting for the lock.


@contextlib.contextmanager
def ctrl_c_deferred() -> Iterator[None]:
    """Hold Ctrl-C back until a short block ends, for the sake of locks that other code takes."""
    handler = signal.getsignal(signal.SIGINT)
    received = []
    # Python handles signals only on the main thread, and only if the handler is a function.
    defers = callable(handler) and threading.current_thread() is threading.main_thread()
    if defers:
        try:
            signal.signal(signal.SIGINT, lambda *arguments: received.append(arguments))
        except ValueError:  # this is a subinterpreter, which gets no signals
            defers = False
    try:
        yield
    finally:
        if defers:
            signal.signal(signal.SIGINT, handler)
        if received:
            assert callable(handler)
            handler(*received[0])
