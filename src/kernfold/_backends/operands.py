"""The operands of a backend's products."""

from typing import Any

import numpy as np

from .._arrays import Array, Block, is_dask, is_tensor, to_device, to_host, zeros
from ..kernels._evaluator import KernelEvaluator, Prepared


class Operand:
    """Some rows as one side of a kernel matrix, with whatever has been worked out of them.

    Nothing is worked out before it is needed, and none of it is pickled. So landmarks may lie on a
    cluster, and are prepared there by each task that receives them.

    Attributes
    ----------
    layouts : dict
        Where a backend keeps the rows as it has laid them out, for its next product.
    """

    def __init__(
        self, evaluator: KernelEvaluator, block: Block, prepared: Prepared | None = None
    ) -> None:
        self.evaluator = evaluator
        self.size, self.n_features = block.shape
        self.layouts: dict[Any, Any] = {}
        self._block = block
        self._prepared = prepared
        self._parts: list[Operand] | None = None
        self._diagonal: Block | None = None

    @classmethod
    def of_prepared(cls, evaluator: KernelEvaluator, prepared: Prepared) -> "Operand":
        """Return the operand of rows that are prepared already."""
        return cls(evaluator, prepared.raw, prepared)

    def __reduce__(self) -> tuple[Any, ...]:
        return Operand, (self.evaluator, self._block)

    def fetch(self) -> None:
        """Bring the rows into this process, if they are on a cluster."""
        if self._prepared is None and is_dask(self._block):
            self._prepared = self.evaluator.prepare(to_host(self._block))

    @property
    def block(self) -> Block:
        """The rows. If they were on a cluster, they are fetched."""
        self.fetch()
        return self._block if self._prepared is None else self._prepared.raw

    @property
    def prepared(self) -> Prepared:
        """The rows, with what the kernel needs of each."""
        self.fetch()
        if self._prepared is None:
            self._prepared = self.evaluator.prepare(self._block)
        return self._prepared

    @property
    def parts(self) -> list["Operand"]:
        """The operand of each elementary part of a composite kernel."""
        if self._parts is None:
            self._parts = [*map(Operand.of_prepared, self.evaluator.parts, self.prepared.parts)]
        return self._parts

    def diagonal(self) -> Block:
        """Return each row's value with itself, as `KernelEvaluator.diagonal` does."""
        if self.evaluator.has_zero_diagonal:  # The rows then need not be prepared.
            return zeros((self.size,), np.float64, like=self._block)
        if self._diagonal is None:
            self._diagonal = self.evaluator.diagonal(self.prepared)
        return self._diagonal

    def cut(self, where: slice | Array) -> "Operand":
        """Return some of the rows."""
        return Operand.of_prepared(self.evaluator, self.prepared.cut(where))

    def to_device(self, like: Block) -> "Operand":
        """Return the rows on the device that holds `like`. They go there only once."""
        if not is_tensor(like) or is_tensor(self._block):
            return self
        if like.device not in self.layouts:
            prepared = self.prepared.to_device(like)
            self.layouts[like.device] = Operand.of_prepared(self.evaluator, prepared)
        return self.layouts[like.device]


class TriangularMap:
    """The map x ↦ ``mix @ k(landmarks, x) − origin``, where row j of `mix` ends at column j + 1.

    Attributes
    ----------
    layouts : dict
        As for an `Operand`.
    """

    def __init__(self, landmarks: Operand, mix: Array, origin: Array) -> None:
        self.landmarks = landmarks
        self.mix = mix
        self.origin = origin
        self.layouts: dict[Any, Any] = {}

    def to_device(self, like: Block) -> "TriangularMap":
        """Return the map on the device that holds `like`. It goes there only once."""
        if not is_tensor(like):
            return self
        if like.device not in self.layouts:
            self.layouts[like.device] = TriangularMap(
                self.landmarks.to_device(like),
                to_device(self.mix, like),
                to_device(self.origin, like),
            )
        return self.layouts[like.device]
