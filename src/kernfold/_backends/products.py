"""The rectangular pass: K(A, B) W for blocks of rows A, with B and W fixed."""

import functools

from .._arrays import Array, Block, spans, to_device, to_host
from ..kernels._evaluator import KernelEvaluator
from .gram import tile_side
from .llvm import loops as _jit
from .llvm.layout import WIDTH, lines
from .llvm.packing import Backend, Packed


class KernelProduct:
    """Maps a block A to K(A, landmarks) @ weights, one tile at a time."""

    def __init__(self, evaluator: KernelEvaluator, landmarks: Block) -> None:
        self._evaluator, self._landmarks, self._size = evaluator, landmarks, landmarks.shape[0]

    @functools.cached_property
    def _packed(self) -> Packed:
        # Not before a product needs them: they may lie on a cluster, and the products run there.
        return Packed(self._evaluator, self._evaluator.prepare(to_host(self._landmarks)))

    @functools.cached_property
    def _strips(self) -> list[tuple[slice, Packed]]:
        """The landmarks of a composite kernel, whose parts are combined a tile at a time."""
        cuts = spans(self._size, 2 * WIDTH)
        return [(cut, Packed(self._evaluator, self._packed.rows.cut(cut))) for cut in cuts]

    @property
    def step(self) -> int:
        """The rows of a block: enough to hide its overheads, few enough to end soon."""
        return WIDTH * max(1, min(4, 2**17 // self._size), min(32, 2**13 // self._size))

    def __call__(self, block: Block, weights: Array, backend: Backend, memory_limit: int) -> Block:
        """Return the (len(block), b) product, for weights of shape (landmarks, b)."""
        evaluator, landmarks = self._evaluator, self._packed.rows
        if backend.compiles(evaluator, block, landmarks.raw):
            packed, vectors = self._packed.times(Packed.of(evaluator, block)), (lines(weights),) * 2
            return _jit.sweep.products(packed, vectors, _jit.sweep.ONE_SIDED)[1][
                :, : block.shape[0]
            ].T
        if evaluator.parts and backend.compiled:
            own = Packed(evaluator, evaluator.prepare(block))
            return sum(backend.tile(strip, own).T @ weights[cut] for cut, strip in self._strips)
        rows, landmarks, weights = (
            evaluator.prepare(block),
            landmarks.to_device(block),
            to_device(weights, like=block),
        )
        cuts = spans(landmarks.size, max(tile_side(block, memory_limit) ** 2 // rows.size, 1))
        if len(cuts) == 1:
            return evaluator.tile(rows, landmarks) @ weights
        return sum(evaluator.tile(rows, landmarks.cut(cut)) @ weights[cut] for cut in cuts)
