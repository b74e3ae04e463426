"""The backend that evaluates a kernel's formula with NumPy, SciPy or PyTorch, and fuses nothing."""

from .._arrays import Block
from . import costs
from .base import Backend
from .operands import Operand


class ArrayBackend(Backend):
    """It serves every kernel and every kind of block, and needs no compilation."""

    def tile(self, a: Operand, b: Operand) -> Block:
        """Return the block K(a, b)."""
        return a.evaluator.tile(a.prepared, b.prepared)

    def costs(self, sample: Operand) -> costs.Costs:
        """Return the cost of a value."""
        return costs.Costs(value=costs.on_arrays(sample))
