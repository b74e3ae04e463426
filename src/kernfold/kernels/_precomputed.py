"""A kernel that the user gives as a matrix."""

from dataclasses import dataclass

from .._arrays import Array, Block, dense, to_device
from ._base import Kernel, Traits


@dataclass(frozen=True)
class _Precomputed(Kernel):
    """Rows that are kernel values already. The centre is the first row of the training matrix."""

    _reduction = None
    _traits = Traits(
        definite=False,
        precomputed=True,
        no_gradient="A precomputed kernel matrix has no input space to go back to",
    )

    def _centre(self, sample: Block) -> Array:
        return dense(sample)[0]

    def _supplied(self, sample: Block, positions: Array) -> Block:
        return dense(sample)[:, positions]

    def _features(self, block: Block, centre: Array) -> Block:
        block = dense(block)
        features = block - block[:, :1]
        features -= to_device(centre - centre[0], like=block)
        return features
