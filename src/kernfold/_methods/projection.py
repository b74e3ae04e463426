"""The fitted map from rows to scores, which is all that new rows need."""

import dataclasses
import functools
import operator
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._arrays import Array, Block, dense, to_device, zeros
from .._backends import backend_for
from .._backends.base import Backend
from .._backends.fallback import with_fallback
from .._backends.operands import Operand
from .._engines import Rows, rows_of
from .._engines.base import rows_per_block
from .._engines.mapped import MappedRows
from .._runtime import deferred
from ..errors import ComputationError
from ..kernels._base import Kernel
from ..kernels._evaluator import KernelEvaluator

_FEWEST_ROWS = 32
"""Fewer rows would be mostly padding to a backend, so they count as no work worth compiling for."""


def fields_of(record: Any) -> dict[str, Any]:
    """Return the state of a dataclass, without what it has cached."""
    return {field.name: getattr(record, field.name) for field in dataclasses.fields(record)}


@dataclass(frozen=True)
class Projection:
    """Scores as ``basis(x) @ weights - offset``.

    The basis is the kernel's values with the landmarks or, where there are none, its explicit
    features. The values lack terms f(x) + f(y), which cancel since each column of `weights` then
    sums to 0, and `mean` to 1.

    Attributes
    ----------
    kernel, centre
        As a `KernelEvaluator` takes them.
    landmarks : block of shape (L, d), or None
        Those of a Nyström approximation, or all the training rows. None for the linear and cosine
        kernels, always.
    weights : ndarray of shape (L, k)
        The unit axes in feature space, as combinations of the basis.
    offset : ndarray of shape (k,)
    mean : ndarray of shape (L,)
        The training rows' mean in feature space, as such a combination.
    mean_norm : float
        The kernel's value of that mean with itself.
    """

    kernel: Kernel
    centre: Array
    landmarks: Block | None
    weights: Array
    offset: Array
    mean: Array
    mean_norm: float

    __getstate__ = fields_of

    @functools.cached_property
    def evaluator(self) -> KernelEvaluator:
        """The kernel about its centre."""
        return KernelEvaluator(self.kernel, self.centre)

    @functools.cached_property
    def landmark_operand(self) -> Operand:
        """The landmarks, which are prepared and laid out once for all calls."""
        return Operand(self.evaluator, self.landmarks)

    @property
    def n_features(self) -> int:
        """The width of a row."""
        return len(self.centre) if self.landmarks is None else int(self.landmarks.shape[1])

    def backend(self, rows: Rows) -> Backend:
        """Return the backend for a pass over `rows`, and fetch the landmarks if it runs here.

        The pass's own threads must not fetch them. If the model is used inside a task of a Dask
        worker, only that task's thread can ask the cluster for anything.
        """
        if self.landmarks is not None and rows.in_process:
            self.landmark_operand.fetch()
        is_work = self.landmarks is not None and rows.most_rows >= _FEWEST_ROWS
        return backend_for(rows.most_rows * len(self.mean) if is_work else 0, rows.device)

    def step(self, rows: Rows, memory_limit: int) -> int:
        """Return the rows of a block that suit a pass over `rows`."""
        if self.landmarks is not None:
            backend = self.backend(rows)
            return backend.block_rows("matvec", self.landmark_operand, rows.most_rows, memory_limit)
        if rows.sparse and self.kernel._traits.linear:
            return rows.reading_step
        return rows_per_block(len(self.mean))

    def within(self, rows: Rows, memory_limit: int) -> Rows:
        """Return the rows with no longer blocks than a device has room for, in such a pass."""
        if rows.device is None or self.landmarks is None:
            return rows.within(memory_limit)
        width = len(self.offset) + 1
        row_bytes = self.backend(rows).bytes_per_row(self.landmark_operand, width)
        row_bytes += 24 * (self.n_features + width)  # three float64 copies of a row and its scores
        return rows.within(memory_limit, self.step(rows, memory_limit) * row_bytes)

    def diagonal(self, block: Block) -> Block:
        """Return each row's value with itself."""
        return Operand(self.evaluator, block).diagonal()

    def combine(self, block: Block, weights: Array, backend: Backend, memory_limit: int) -> Block:
        """Return ``basis(block) @ weights``."""
        if self.landmarks is None:
            return self.kernel._features(block, self.centre) @ to_device(weights, like=block)
        rows = Operand(self.evaluator, block)
        return backend.matvec(rows, self.landmark_operand, weights, memory_limit)

    def masked(self, kept: Array) -> "Projection":
        """Return the projection with columns of zeros where `kept` is False."""
        return dataclasses.replace(self, weights=self.weights * kept, offset=self.offset * kept)

    def leading(self, count: int) -> "Projection":
        """Return the projection on the first `count` axes."""
        if count == len(self.offset):
            return self
        weights = self.weights[:, :count].copy()
        return dataclasses.replace(self, weights=weights, offset=self.offset[:count])

    def flip(self, signs: Array) -> None:
        """Multiply each axis by ±1, in place: for a projection that is still being built."""
        np.multiply(self.weights, signs, out=self.weights)
        np.multiply(self.offset, signs, out=self.offset)

    def widened(self, width: int) -> "Projection":
        """Return the projection with columns of zeros added, and no landmarks it can do without."""
        is_linear = self.landmarks is not None and self.kernel._traits.linear
        projection = self._in_features() if is_linear else self
        weights = with_zeros(projection.weights, width)
        offset = with_zeros(projection.offset, width)
        return dataclasses.replace(projection, weights=weights, offset=offset)

    def _in_features(self) -> "Projection":
        """Return a linear kernel's projection with its explicit features as the basis."""
        table = rows_of(self.landmarks, 1)
        step = len(self.mean) if table.sparse else rows_per_block(table.shape[1])
        work = functools.partial(_combined_features, self.kernel, self.centre)
        both = table.reduce(
            work, operator.add, np.column_stack([self.weights, self.mean]), step=step
        )
        mean = both[:, -1].copy()
        return dataclasses.replace(self, landmarks=None, weights=both[:, :-1], mean=mean)


def _combined_features(kernel: Kernel, centre: Array, block: Block, amounts: Array) -> Array:
    return dense(kernel._features(block, centre).T @ amounts)


def with_zeros(values: Block, width: int, dtype: Any = np.float64) -> Block:
    """Return a copy of `values` with zeros added along the last axis, up to `width`."""
    out = zeros((*values.shape[:-1], width), dtype, like=values)
    out[..., : values.shape[-1]] = values
    return out


def in_range(values: Block, dtype: Any) -> Block:
    """Return `values`, unless the kernel has made one of them too large for `dtype`."""

    def verify(largest: float) -> None:
        if not largest <= float(np.finfo(dtype).max):
            raise ComputationError(
                f"The kernel overflows {np.dtype(dtype)}, or is NaN, on these rows. Check that "
                "they are on the scale of the training rows, or scale the features and fit again."
            )

    deferred.check(abs(values).max(), verify)
    return values


def block_scores(
    projection: Projection, backend: Backend, memory_limit: int, dtype: Any, block: Block
) -> Block:
    """Return the scores of one block, which must be within the range of `dtype`."""
    with np.errstate(over="ignore", invalid="ignore"):
        scores = projection.combine(block, projection.weights, backend, memory_limit)
        return in_range(scores - to_device(projection.offset, like=block), dtype)


def project(projection: Projection, rows: Rows, memory_limit: int) -> Any:
    """Return the scores of `rows`, in an array of their engine's kind."""
    backend = projection.backend(rows)
    work = functools.partial(block_scores, projection, backend, memory_limit, rows.dtype)
    rows = projection.within(rows, memory_limit)
    return rows.map(work, step=projection.step(rows, memory_limit), width=len(projection.offset))


def projected_rows(projection: Projection, rows: Rows, memory_limit: int, dtype: Any) -> Rows:
    """Return the scores as a table that is never held whole. They must be in range for `dtype`."""
    work = functools.partial(
        block_scores, projection, projection.backend(rows), memory_limit, dtype
    )
    rows = projection.within(rows, memory_limit)
    return MappedRows(rows, work, len(projection.offset), projection.step(rows, memory_limit))


@with_fallback
def centred_kernel(projection: Projection, block: Block) -> Array:
    """Return the kernel matrix of a few rows on the host, about the training rows' mean."""
    if projection.landmarks is None:
        features = dense(projection.kernel._features(block, projection.centre)) - projection.mean
        return features @ features.T
    backend = projection.backend(rows_of(block))
    rows = Operand(projection.evaluator, block)
    with_mean = projection.combine(block, projection.mean[:, None], backend, memory_limit=2**30)
    return backend.tile(rows, rows) - with_mean - with_mean.T + projection.mean_norm
