"""The two-sided pass: K(A, P) W for blocks of rows A, and K(P, A) times the result."""

from typing import Any, NamedTuple

import numpy as np

from .._arrays import Array, Block, namespace, to_device, to_host
from ..kernels._evaluator import KernelEvaluator
from .llvm import loops as _jit
from .llvm.layout import DEEP, ROWS, WIDTH, aligned, pitch, rounded_up
from .llvm.packing import Backend, Packed


class Products(NamedTuple):
    """What a block gives."""

    scores: Block
    """K W − offset, of shape (m, b)."""
    image: Array
    """Kᵀ [masses × scores, extra], with a row for each landmark."""
    diagonal: Array
    """Each row's value with itself, as the kernel's profile gives it."""
    nearest: Array
    """Each row's squared distance from the nearest landmark, in feature space."""
    cells: Array
    """The number of that landmark."""


class TwoSided:
    """Products with the kernel's values between any rows and a few `landmarks`.

    A stationary kernel that is mostly near 0 is taken `whole`, and so has 1 added to its values.
    Values that are dear to compute are kept from one pass to the next, if `keep` makes room.
    """

    def __init__(
        self, evaluator: KernelEvaluator, landmarks: Block, backend: Backend, whole: bool
    ) -> None:
        self._evaluator, self._landmarks = (
            KernelEvaluator(evaluator.kernel, evaluator.centre, whole),
            landmarks,
        )
        self._backend, self._whole = backend, whole
        self._packed: Packed | None = None
        self._room, self._filled = np.empty((0, 0)), set[tuple[int, int]]()

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_packed": None, "_room": np.empty((0, 0)), "_filled": set()}

    def keep(self, n: int, most_bytes: int) -> None:
        """Make room for the values of the first of `n` rows, unless they are as quick to compute.

        Every block but the last must then have a multiple of `ROWS` rows.
        """
        (count, d), dtype = self._landmarks.shape, np.dtype(self._backend.dtype)
        if self._backend.compiled and (
            d > DEEP or not self._backend.compiles(self._evaluator, self._landmarks)
        ):
            size = min(n + ROWS, most_bytes // (pitch(count) * dtype.itemsize))
            self._room = aligned(size, pitch(count), dtype=dtype)  # in one piece, for huge pages

    def _values(self, packed: Packed) -> Block:
        assert self._packed is not None
        right, block = self._packed, packed.rows.raw
        if not self._backend.compiles(self._evaluator, block, self._landmarks):
            right = Packed(
                self._evaluator, self._evaluator.prepare(self._landmarks).to_device(block)
            )
        return self._backend.tile(packed, right)

    def _kept(self, block: Block, top: int, packed: Packed | None) -> Array:
        """Return the padded values of the block that starts at row `top`."""
        m, count = block.shape[0], self._landmarks.shape[0]
        values = self._room[top : top + rounded_up(m, ROWS)]
        if (top, m) in self._filled:
            return values
        packed = packed or Packed.centred(self._evaluator, block, self._backend)
        if self._packed and self._backend.compiles(self._evaluator, block, self._landmarks):
            packed.times(self._packed, narrow=True).values(values)
        else:
            values[:m, :count] = self._values(packed)
        values[:m, count:] = values[m:] = 0
        self._filled.add((top, m))
        return values

    def step(self, sample: Block, memory_limit: int, n: int) -> int:
        """Return the rows of a block of `n`: enough to outweigh the merging of their image."""
        count, d = self._landmarks.shape
        if self._backend.compiles(self._evaluator, sample):
            rows = min(2**23 // count, 2**20 // d, memory_limit // (128 * d), 16384)
            rows = min(rows, max(n // 16, 2**20 // count))  # a short table has several too
        else:
            rows = min(2**18, memory_limit // 128) // count
        return max(rows // WIDTH * WIDTH or rows // ROWS * ROWS, 16)

    def __call__(
        self,
        block: Block,
        weights: Array | None = None,
        offset: Array | None = None,
        masses: Block | None = None,
        extra: Block | None = None,
        screened: bool = False,
        positions: Any = None,
    ) -> Products:
        """Multiply a block. Scores are multiplied back if they have `masses`.

        The diagonal, the distances and the cells are empty unless the block is `screened`.
        Values are kept only for a block whose `positions` in its table are given.
        """
        evaluator, backend, empty = self._evaluator, self._backend, np.empty(0)
        weights = np.empty((self._landmarks.shape[0], 0)) if weights is None else weights
        offset = np.zeros(weights.shape[1]) if offset is None else offset
        extra = np.empty((block.shape[0], 0)) if extra is None else extra
        if self._packed is None:
            self._packed = Packed.centred(evaluator, self._landmarks, backend)
        own = evaluator.diagonal(self._packed.rows) + 2 * self._whole if screened else None
        sides, m = (weights, offset, masses, extra, own), block.shape[0]
        is_kept = positions is not None and int(positions[0]) + m + ROWS <= len(self._room)
        packed: Any = Packed.centred(evaluator, block, backend) if screened or not is_kept else None
        if is_kept:
            found = _jit.normal.products(self._kept(block, int(positions[0]), packed), *sides)
        elif backend.compiles(evaluator, block, self._landmarks):
            found = _jit.normal.products(packed.times(self._packed, narrow=True), *sides)
        else:
            found = _products(self._values(packed), *sides)
        scores, image, least, cells = found
        if not screened:
            return Products(scores, image, empty, empty, empty)
        diagonal = to_host(evaluator.diagonal(packed.rows))
        return Products(scores, image, diagonal, (diagonal + least).clip(0), cells.astype(int))


def _products(
    values: Block, weights: Array, offset: Array, masses: Block, extra: Block, own: Array | None
) -> tuple[Block, Array, Any, Any]:
    """Do as `_jit.normal.products` does, on arrays."""
    xp, loads = namespace(values), to_device(extra, like=values)
    scores = values @ to_device(weights, like=values) - to_device(offset, like=values)
    if masses is not None:
        loads = xp.concatenate([scores * to_device(masses, like=values)[:, None], loads], axis=1)
    image = to_host(values.T @ loads)
    if own is None:
        return scores, image, None, None
    gaps = to_device(own, like=values) - 2 * values
    return scores, image, to_host(xp.amin(gaps, 1)), to_host(gaps.argmin(1))
