"""Taking a lock in such a way that Ctrl-C cannot leave it held."""

import threading
from collections.abc import Callable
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
