"""Giving a compiler up for plain array operations, at whatever point its code fails."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import ParamSpec, TypeVar

from ..errors import _warn

P = ParamSpec("P")
T = TypeVar("T")

_LONGEST_CAUSE = 300
"""A compiler's message may hold its whole input. The warning quotes so many characters."""


@dataclass
class Compiler:
    """Something that writes a backend's code, and may fail to.

    Attributes
    ----------
    warning : str
        With a place for the cause.
    is_given_up : bool
        Set for the rest of the process by the first failure.
    """

    warning: str
    is_given_up: bool = False

    def give_up(self, error: Exception) -> None:
        """Leave all further work to the array operations, and warn of that once."""
        if not self.is_given_up:
            self.is_given_up = True
            _warn(self.warning.format(f"{type(error).__name__}: {error}"[:_LONGEST_CAUSE]))

    @contextlib.contextmanager
    def given_up_on_failure(self) -> Iterator[None]:
        """Give up if the block raises. The error goes on, to `with_fallback`."""
        try:
            yield
        except Exception as error:
            self.give_up(error)
            raise


LLVM = Compiler(
    "kernfold cannot compile its inner loops here ({}), so NumPy takes over. The results are as "
    "exact, and large fits are slower. For full speed, install a release of llvmlite that is no "
    "newer than kernfold, and let the process have executable memory."
)

TRITON = Compiler(
    "kernfold cannot use Triton on this device ({}), so PyTorch's own operations take over. The "
    "results are as exact, and large fits are slower. For full speed, use an NVIDIA GPU of compute "
    "capability 8.0 or later, the Triton that comes with PyTorch's CUDA build, and a C compiler."
)

COMPILERS = (LLVM, TRITON)


def _failures() -> int:
    return sum(compiler.is_given_up for compiler in COMPILERS)


def with_fallback(operation: Callable[P, T]) -> Callable[P, T]:
    """Start an operation again if a compiler is given up while it runs.

    Its rows may be laid out for compiled code, and its plan and its error bound may count on that.
    So nothing of the first attempt is kept, even if the failure was another thread's. The operation
    must leave its arguments as it found them.
    """

    @functools.wraps(operation)
    def guarded(*arguments: P.args, **options: P.kwargs) -> T:
        while True:
            earlier_failures = _failures()
            try:
                result = operation(*arguments, **options)
                if _failures() == earlier_failures:
                    return result
                del result
            except Exception as error:
                # A warning arrives as an exception only if the caller asked to be stopped by it.
                if isinstance(error, Warning) or _failures() == earlier_failures:
                    raise

    return guarded
