"""The symmetric pass on a PyTorch device."""

import numpy as np
import torch

from ..._arrays import Array, Block, to_device, to_host
from ..._backends.gram import FormulaBlocks, GramOptions
from ..._runtime.devices import multiplies_in_full
from ...kernels._evaluator import KernelEvaluator


class TorchGram:
    """`Gram` on a device. The host waits once for each product, and never between tiles."""

    def __init__(self, evaluator: KernelEvaluator, rows: Block, options: GramOptions) -> None:
        single = options.backend.dtype == np.float32 and multiplies_in_full(rows.device)
        self.landmarks, self.entries = to_host(rows), 0
        self._like = rows.new_empty(0, dtype=torch.float32 if single else torch.float64)
        self._blocks = FormulaBlocks(
            evaluator, rows, options, torch.Tensor.float if single else None
        )

    def multiply(self, vectors: Array) -> Array:
        """Return K V for an (n, b) array."""
        blocks, operand = (
            self._blocks,
            to_device(vectors, like=self._like).to(self._like).contiguous(),
        )
        out = torch.zeros_like(operand, dtype=torch.float64)
        compute = not (blocks.keeps and self.entries)
        for pair in blocks.pairs:
            for span, part in zip(pair, blocks.run(pair, operand, compute), strict=False):
                out[span] += part
        self.entries += blocks.entries * compute
        return to_host(out)
