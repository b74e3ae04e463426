"""Checks of numbers on a device, put off so that the host waits once for all those of a pass."""

import contextlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any

from .._arrays import floats, is_tensor, namespace

Verify = Callable[[float], None]

_pending: ContextVar[list[tuple[Any, Verify]] | None] = ContextVar("pending", default=None)


def check(number: Any, verify: Verify) -> None:
    """Call a function that raises if a number is bad: now, or on a device at the end of the pass.

    Whatever follows in the pass must therefore be harmless if the number is bad.
    """
    pending = _pending.get()
    if pending is None or not is_tensor(number):
        verify(float(number))
    else:
        pending.append((floats(number), verify))


def _verify_all(pending: list[tuple[Any, Verify]]) -> None:
    if not pending:
        return
    numbers, verifiers = zip(*pending, strict=True)
    values = namespace(numbers[0]).stack(numbers).tolist()
    for value, verify in zip(values, verifiers, strict=True):
        verify(value)


@contextlib.contextmanager
def checked_at_the_end() -> Iterator[None]:
    """Put off the checks inside the block. A bad number goes before any error that followed it."""
    pending: list[tuple[Any, Verify]] = []
    token = _pending.set(pending)
    try:
        yield
    except Exception:
        _verify_all(pending)
        raise
    finally:
        _pending.reset(token)
    _verify_all(pending)
