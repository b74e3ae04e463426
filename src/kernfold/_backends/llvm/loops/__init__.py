"""The CPU's inner loops, written for this processor when they are first needed.

Each loop is a Python function that emits LLVM's instructions for one kernel and one type. The loops
check no bounds, so each is private to a module whose public functions pad and size its operands.
Those modules load LLVM, and are attributes of this one once `available` has returned True.
"""

import functools
from importlib import import_module
from typing import TYPE_CHECKING

from ... import fallback

if TYPE_CHECKING:
    from . import features, maths, normal, scatter, sides, sparse_bits, sweep, tiles

__all__ = ["features", "maths", "normal", "scatter", "sides", "sparse_bits", "sweep", "tiles"]


def available() -> bool:
    """Tell whether this process can compile the loops, as far as is known yet."""
    _load()
    return not fallback.LLVM.is_given_up


@functools.cache
def _load() -> None:
    try:
        import_module("llvmlite.binding").check_jit_execution()
        for name in __all__:
            import_module(f".{name}", __name__)
    except Exception as error:
        fallback.LLVM.give_up(error)
