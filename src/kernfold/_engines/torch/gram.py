"""The symmetric pass on a PyTorch device."""

import numpy as np
import torch

from ..._arrays import Array, Block, beside, host
from ..._runtime.devices import multiplies_in_full
from ..._tiles.gram import FormulaBlocks, GramOptions
from ...kernels._tiler import Tiler


class TorchGram:
    """`Gram` on a device. The host waits once for each product, and never between tiles."""

    def __init__(self, tiler: Tiler, rows: Block, options: GramOptions) -> None:
        single = options.backend.dtype == np.float32 and multiplies_in_full(rows.device)
        self.landmarks, self.entries = host(rows), 0
        self._like = rows.new_empty(0, dtype=torch.float32 if single else torch.float64)
        self._blocks = FormulaBlocks(tiler, rows, options, torch.Tensor.float if single else None)

    def multiply(self, vectors: Array) -> Array:
        """Return K V for an (n, b) array."""
        blocks, operand = self._blocks, beside(self._like, vectors).to(self._like).contiguous()
        out = torch.zeros_like(operand, dtype=torch.float64)
        compute = not (blocks.keeps and self.entries)
        for pair in blocks.pairs:
            for span, part in zip(pair, blocks.run(pair, operand, compute), strict=False):
                out[span] += part
        self.entries += blocks.entries * compute
        return host(out)
