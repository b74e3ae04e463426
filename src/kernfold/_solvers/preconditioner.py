"""A low-rank approximation of an operator, which starts and preconditions Davidson's method."""

import math
from typing import NamedTuple

import numpy as np

from .._arrays import Array, Block, floats
from .dense import leading
from .vectors import HostVectors, Vectors

_LEAST_GAP = 0.02
"""A shift counts as at least this share above a value of the tail, lest a step blow up."""


class Preconditioner(NamedTuple):
    """The matrix F Fᵀ, which has the eigenvectors ``F @ axes / sqrt(values)``."""

    factor: Block
    """F, of shape (n, r). float32 is enough, since it only chooses the directions of the search."""
    values: Array
    """Descending, and above zero."""
    axes: Array
    vectors: Vectors
    """Where the factor lives."""
    error: float = math.inf
    """A bound on the norm of the operator less F Fᵀ."""

    @classmethod
    def from_sketch(cls, sketch: Array, images: Array) -> "Preconditioner":
        """Return the Nyström approximation Y (ΩᵀY)⁺ Yᵀ of a semi-definite A, from Ω and Y = A Ω.

        See Frangella, Tropp and Udell, "Randomized Nyström preconditioning" (arXiv:2110.02820).
        """
        sizes, mix = leading((sketch.T @ images + images.T @ sketch) / 2, None)
        kept = max(int((sizes > 1e-7 * sizes[0]).sum()), 1)  # The rest may be float32's rounding.
        factor = images @ (mix[:, :kept] / np.sqrt(np.maximum(sizes[:kept], 1e-300)))
        values, axes = leading(factor.T @ factor, None)
        return cls(factor, np.maximum(values, 1e-300), axes, HostVectors())

    def eigenvectors(self, count: int) -> Block:
        """Return the first `count` eigenvectors, in float64."""
        return floats(self._combined(self.axes[:, :count] / np.sqrt(self.values[:count])))

    def precondition(self, residuals: Block, shifts: Array, skipped: int) -> Block:
        """Return θ (θ − F Fᵀ)⁻¹ r for each residual r and shift θ, less the first `skipped` pairs.

        By Woodbury's identity that is r + F V (θ − Λ)⁻¹ Vᵀ Fᵀ r, for the axes V and values Λ.
        """
        tail = self.values[skipped:, None]
        axes = self.axes[:, skipped:]
        rounded = self.vectors.converted(residuals, like=self.factor)
        coordinates = axes.T @ self.vectors.inner(self.factor, rounded)
        gaps = np.maximum(shifts - tail, _LEAST_GAP * tail)
        return residuals + self._combined(axes @ (coordinates / gaps))

    def _combined(self, mix: Array) -> Block:
        is_single = self.factor.dtype.itemsize == 4
        return self.vectors.combine(self.factor, mix.astype(np.float32) if is_single else mix)
