"""Giving the compiled loops up for NumPy, at whatever point one of them fails to compile."""

import functools
import threading
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from ..errors import _warn

P = ParamSpec("P")
T = TypeVar("T")

given_up = threading.Event()
"""Set for the rest of the process by the first failure."""


def give_up(error: Exception) -> None:
    """Leave all further work to NumPy, and warn of that once."""
    if given_up.is_set():
        return
    given_up.set()
    _warn(
        f"kernfold cannot compile its inner loops here ({type(error).__name__}: {error}), so NumPy "
        "takes over. The results are as exact, and large fits are slower. For full speed, install "
        "a release of llvmlite that is no newer than kernfold, and let the process have executable "
        "memory."
    )


def with_fallback(operation: Callable[P, T]) -> Callable[P, T]:
    """Start an operation again, with NumPy, if the loops are given up while it runs.

    Its rows may be laid out for the loops, and its plan and its error bound may count on them. So
    nothing of the first attempt is kept, even if the failure was another thread's. The operation
    must leave its arguments as it found them.
    """

    @functools.wraps(operation)
    def guarded(*arguments: P.args, **options: P.kwargs) -> T:
        if not given_up.is_set():
            try:
                result = operation(*arguments, **options)
                if not given_up.is_set():
                    return result
                del result
            except Exception as error:
                # A warning arrives as an exception only if the caller asked to be stopped by it.
                if isinstance(error, Warning) or not given_up.is_set():
                    raise
        return operation(*arguments, **options)

    return guarded
