"""One progress bar on standard error for a whole call, with the time that is left.

A route says how many passes it expects. Each pass then takes its share of what is left of the bar,
so the bar never goes back, and a wrong guess only changes its pace.
"""

import contextlib
import functools
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

_LAST_PASS = 0.9
"""The share of the remaining bar that the last expected pass takes. Another may still follow."""


@dataclass
class _Stretch:
    """The part of the bar that some work may fill. It reaches `end` in about `passes` passes."""

    bar: Any
    end: float
    passes: float


_stretch: ContextVar[_Stretch | None] = ContextVar("stretch", default=None)


@contextlib.contextmanager
def _within(stretch: _Stretch) -> Iterator[None]:
    token = _stretch.set(stretch)
    try:
        yield
    finally:
        _stretch.reset(token)


@contextlib.contextmanager
def progress_bar(title: str, shown: bool = True) -> Iterator[None]:
    """Show the passes that this thread starts inside the block, if `shown`."""
    if not shown or _stretch.get() is not None:
        yield
        return
    from tqdm import tqdm

    layout = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}, {remaining} left{postfix}"
    bar = tqdm(desc=title, total=1.0, bar_format=layout, leave=False, smoothing=0, miniters=0)
    with bar, _within(_Stretch(bar, end=1.0, passes=1)):
        yield


def part(share: float) -> contextlib.AbstractContextManager[None]:
    """Give the work inside the block this share of the remaining bar. With 0, the bar stands."""
    outer = _stretch.get()
    if outer is None:
        return contextlib.nullcontext()
    position = outer.bar.n
    end = position + share * (outer.end - position)
    return _within(_Stretch(outer.bar, end, passes=1))


def muted(function: Callable[P, T]) -> Callable[P, T]:
    """Decorate a function whose passes are too short to advance the bar."""

    @functools.wraps(function)
    def within(*arguments: P.args, **options: P.kwargs) -> T:
        with part(0):
            return function(*arguments, **options)

    return within


def expect(passes: float) -> None:
    """Say that about so many long passes remain. With infinity, no pass advances the bar."""
    stretch = _stretch.get()
    if stretch is not None:
        stretch.passes = passes


def describe(text: str) -> None:
    """Say beside the bar what is being done."""
    stretch = _stretch.get()
    if stretch is not None:
        stretch.bar.set_postfix_str(text, refresh=False)


def title(text: str) -> None:
    """Give the bar another title, for a new stage of the work."""
    stretch = _stretch.get()
    if stretch is not None:
        stretch.bar.set_description_str(text, refresh=False)
        describe("")


def start_pass(steps: int) -> Callable[[], object]:
    """Start a pass of so many steps, and return the function that counts one."""
    stretch = _stretch.get()
    if stretch is None or not steps:
        return lambda: None
    share = min(1 / max(stretch.passes, 1), _LAST_PASS)
    remaining = max(stretch.end - stretch.bar.n, 0)
    step = share * remaining / steps
    stretch.passes -= 1
    return lambda: stretch.bar.update(step)
