"""The rectangular pass: K(A, B) W for blocks of rows A, with B and W fixed."""

import functools

from .._arrays import Array, Block, beside, host, is_tensor, spans
from . import panels
from .gram import tile_side
from .native.tiles import ONE_SIDED
from .tiles import Tiler, moved


class KernelProduct:
    """Maps a block A to K(A, landmarks) @ weights, one tile at a time."""

    def __init__(self, tiler: Tiler, landmarks: Block) -> None:
        self._tiler, self._landmarks, self._size = tiler, landmarks, landmarks.shape[0]

    @functools.cached_property
    def _packed(self) -> panels.Packed:
        # Not before a product needs them: they may lie on a cluster, and the products run there.
        rows = self._tiler.lift(host(self._landmarks))
        packed = panels.Packed(self._tiler, rows)
        if panels.suits(self._tiler, rows.raw):  # one copy serves NumPy and the compiled loop
            packed.rows = rows._replace(coords=packed.side(False, False)[0][: rows.size])
        return packed

    @property
    def step(self) -> int:
        """The rows of a block: enough to hide its overheads, few enough to end soon."""
        return panels.WIDTH * max(1, min(4, 2**17 // self._size), min(32, 2**13 // self._size))

    def is_long(self, n: float) -> bool:
        """Tell whether a pass over `n` rows is worth the compiled loop."""
        return n >= 32 and n * self._size >= panels.COMPILE_FROM

    def __call__(self, block: Block, weights: Array, compiled: bool, memory_limit: int) -> Block:
        """Return the (len(block), b) product, for weights of shape (landmarks, b)."""
        tiler, landmarks = self._tiler, self._packed.rows
        if compiled and panels.suits(tiler, block, landmarks.raw):
            pairing = panels.Pairing.of(self._packed, panels.Packed.of(tiler, block))
            lines = panels.lines(weights)
            return pairing.sweep((lines, lines), ONE_SIDED)[1][:, : len(block)].T
        rows = tiler.lift(block)
        entries = tile_side(memory_limit) ** 2
        if is_tensor(block):
            from .torch_gram import device_tile_side

            landmarks, weights = moved(landmarks, block), beside(block, weights)
            entries = device_tile_side(block.device, memory_limit) ** 2
        cuts = spans(landmarks.size, max(entries // rows.size, 1))
        if len(cuts) == 1:
            return tiler.tile(rows, landmarks) @ weights
        return sum(tiler.tile(rows, landmarks.cut(cut)) @ weights[cut] for cut in cuts)
