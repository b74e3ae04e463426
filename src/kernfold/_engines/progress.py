"""One progress bar on standard error, which starts afresh for each pass over the rows."""

import contextlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any

_bar: ContextVar[Any] = ContextVar("bar", default=None)


@contextlib.contextmanager
def progress_bar(title: str, shown: bool = True) -> Iterator[None]:
    """Show the passes that this thread starts inside the block, if `shown`."""
    if not shown or _bar.get() is not None:
        yield
        return
    from tqdm import tqdm

    with tqdm(desc=title, unit="block", leave=False) as bar:
        token = _bar.set(bar)
        try:
            yield
        finally:
            _bar.reset(token)


def describe(text: str) -> None:
    """Say beside the bar what is being done."""
    if (bar := _bar.get()) is not None:
        bar.set_postfix_str(text, refresh=False)


def start_pass(total: int) -> Callable[[], object]:
    """Start a pass of `total` steps, and return the function that counts one."""
    if (bar := _bar.get()) is None or total < 2:
        return lambda: None
    bar.reset(total)
    return bar.update
