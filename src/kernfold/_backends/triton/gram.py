"""The symmetric product, from the fused product of strips of rows with the whole table."""

from typing import Any

import torch

from ..._arrays import Block, rounded_up, spans
from ..._runtime.progress import start_pass
from ...kernels._evaluator import KernelEvaluator
from ..operands import Operand
from .checks import CheckedMatrix
from .layout import PADDING, VALUES_PER_LAUNCH
from .packing import variant_of


class FusedGram:
    """`Gram` from both triangles. Using a tile twice would take atomic sums, whose bits vary."""

    def __init__(self, evaluator: KernelEvaluator, rows: Block, dtype: Any) -> None:
        self.rows = rows
        self.entries = 0
        table = Operand(evaluator, rows)
        variant = variant_of(table, table, dtype)
        height = rounded_up(VALUES_PER_LAUNCH // table.size + 1, PADDING)
        self._strips = [
            CheckedMatrix(table.cut(strip), table, variant, is_centred=False)
            for strip in spans(table.size, height)
        ]

    def multiply(self, vectors: Block) -> Block:
        """Return K V for an (n, b) array."""
        packed = self._strips[0].packed(vectors)
        advance = start_pass(len(self._strips))
        products = []
        for strip in self._strips:
            products.append(strip.times(packed))
            advance()
        self.entries += len(vectors) ** 2
        return torch.concatenate(products)
