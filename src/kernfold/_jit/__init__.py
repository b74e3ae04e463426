"""The CPU's inner loops, written for this processor when they are first needed.

Each loop is a Python function that emits LLVM's instructions for one kernel and one type. The loops
check no bounds, so each is private to a module whose public functions pad and size its operands.
Those modules load LLVM, and are attributes of this one once `available` has returned True.
"""

import functools
from importlib import import_module
from typing import TYPE_CHECKING

from ..errors import _warn

if TYPE_CHECKING:
    from . import features, maths, scatter, sparse_bits, sweep, tiles, two_sided

__all__ = ["features", "maths", "scatter", "sparse_bits", "sweep", "tiles", "two_sided"]


@functools.cache
def available() -> bool:
    """Load the loops' modules, or warn once that code cannot be compiled in this process."""
    try:
        import_module("llvmlite.binding").check_jit_execution()
    except (ImportError, OSError) as error:
        cause = "llvmlite is not installed" if isinstance(error, ImportError) else str(error)
        _warn(
            f"kernfold cannot compile its inner loops here ({cause}), so NumPy takes over. The "
            "results are as exact, and large fits are slower. For full speed, install llvmlite and "
            "let the process have executable memory."
        )
        return False
    return all(import_module(f".{name}", __name__) for name in __all__)
