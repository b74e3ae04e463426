"""A kernel matrix that is held whole: for LAPACK, or because it is too small for tiles to pay."""

import numpy as np
from scipy.linalg import blas

from .._arrays import Array, Block, spans
from . import panels
from .threads import in_order
from .tiles import Tiler

WHOLE_BELOW = 1400
"""Without the compiled loops, fewer rows than this are quickest held whole."""


class WholeGram:
    """`Gram` from one array, of which only the upper triangle is computed."""

    def __init__(self, tiler: Tiler, rows: Block, compiled: bool, n_jobs: int | None) -> None:
        n, lifted = rows.shape[0], tiler.lift(rows)
        self.landmarks, self._upper = rows, np.empty((n, n))
        self._cuts = spans(n, 64 if rows.shape[1] < 200 else 128)
        self.entries = sum((n - cut.start) * (cut.stop - cut.start) for cut in self._cuts)

        def fill(cut: slice) -> None:
            onward = lifted.cut(slice(cut.start, n))
            strip = onward if cut.stop == n else lifted.cut(cut)
            sides = panels.Packed(tiler, strip), panels.Packed(tiler, onward)
            self._upper[cut, cut.start :] = panels.tile(*sides, compiled)

        in_order(fill, self._cuts, n_jobs if n > 400 else 1)

    def symmetric(self) -> Array:
        """Fill in the other triangle, and return the array itself."""
        for cut in self._cuts:
            self._upper[cut.stop :, cut] = self._upper[cut, cut.stop :].T
        return self._upper

    def multiply(self, vectors: Array) -> Array:
        """Return K V for an (n, b) array."""
        lower = self._upper.T
        if vectors.shape[1] > 24:  # it copies the matrix first, which fewer vectors do not repay
            return blas.dsymm(1.0, lower, vectors, lower=1)
        return np.array([blas.dsymv(1.0, lower, vector, lower=1) for vector in vectors.T]).T
