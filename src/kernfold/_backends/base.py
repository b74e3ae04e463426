"""The protocol of a backend: a few named products with a kernel matrix, and what each costs.

A backend must give `tile` and `costs`. Every other product with the kernel is written here in terms
of `tile`, and a backend overrides those that it can fuse. The names follow Falkon's: Meanti,
Carratino, Rosasco and Rudi, "Kernel methods through the roof" (arXiv:2006.10350).

K means the values of `KernelEvaluator.tile`, which lack any terms that centring would remove.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from scipy import sparse

from .._arrays import Array, Block, cast, namespace, spans, squared_norms, to_device
from .._moments.by_class import moments_by_class
from .._moments.sums import ClassMoments, Detail, Moments, block_moments
from ..kernels._evaluator import LARGEST_ROW_TERM, KernelEvaluator
from .costs import Costs
from .gram import BYTES_PER_VALUE, Gram, GramOptions, TiledGram, tile_side
from .operands import Operand, TriangularMap

BLOCK_MULTIPLE = 128
"""Blocks have a multiple of so many rows where memory allows. A backend may pad them to that."""

SHORT_BLOCK_MULTIPLE = 8
"""Where memory allows no such block, those of a normal product have a multiple of this."""

MOST_FILLED = 1024
"""A backend may write out the zeros of sparse rows that have up to so many features."""

Product = Literal["matvec", "normal_matvec", "features", "feature_moments"]


class NearestLandmarks(NamedTuple):
    """For each row of a block, the landmark whose image is nearest to its own."""

    squared_distances: Block
    cells: Block
    """The number of that landmark."""


class NormalProduct(NamedTuple):
    """What `Backend.normal_matvec` gives for a block of m rows, where K is K(rows, landmarks).

    All of it lies where the rows do.
    """

    scores: Block
    """K W − offset, with a row for each of the block's."""
    product: Block
    """Kᵀ [row_weights × scores, extra], with a row for each landmark."""
    nearest: NearestLandmarks | None


class Features(NamedTuple):
    """What a `TriangularMap` makes of a block of m rows."""

    first_values: Block
    """The kernel's values with landmark 0."""
    squared_norms: Block
    """The sum of squares of each row's features."""
    features: Block | None
    """Of shape (m, r). A backend may leave them out, unless it was asked to keep them."""


@dataclass(frozen=True)
class Backend(ABC):
    """A way to compute a kernel's values. It holds no data, and can be sent to another process.

    Each product takes one block of rows, and an engine's pass calls it for every block. Only
    `symmetric_matvec` takes a whole table. Landmarks lie on the host, wherever the rows are. A
    backend for a device must take rows on the host too, since the smallest samples of the table are
    kept there. It can leave those to `KernelEvaluator.tile`.

    Attributes
    ----------
    dtype : type
        float32 permits `symmetric_matvec` and `normal_matvec` to compute their values in single
        precision. All else is in float64, as are the sums across tiles or short runs of tiles.
    """

    dtype: Any = np.float64

    @abstractmethod
    def tile(self, a: Operand, b: Operand) -> Block:
        """Return the block K(a, b), for rows on one device."""

    def matvec(
        self, rows: Operand, landmarks: Operand, coefficients: Array, memory_limit: int
    ) -> Block:
        """Return K(rows, landmarks) @ coefficients."""
        landmarks = landmarks.to_device(rows.block)
        coefficients = to_device(coefficients, like=rows.block)
        strip = max(tile_side(rows.block, memory_limit) ** 2 // rows.size, 1)
        if landmarks.size <= strip:
            return self.tile(rows, landmarks) @ coefficients
        cuts = spans(landmarks.size, strip)
        return sum(self.tile(rows, landmarks.cut(cut)) @ coefficients[cut] for cut in cuts)

    def symmetric_matvec(
        self, evaluator: KernelEvaluator, rows: Block, options: GramOptions, n_jobs: int | None
    ) -> Gram:
        """Return the operator V ↦ K(rows, rows) V."""
        return TiledGram(self.tile, evaluator, rows, options, self.dtype, n_jobs)

    def normal_matvec(
        self,
        rows: Operand,
        landmarks: Operand,
        coefficients: Array | None = None,
        offset: Array | None = None,
        *,
        row_weights: Block | None = None,
        extra: Block | None = None,
        find_nearest: bool = False,
        store: Any = None,
    ) -> NormalProduct:
        """Return the scores S = K W − offset, and Kᵀ S, from one evaluation of K(rows, landmarks).

        Parameters
        ----------
        rows, landmarks : Operand
            Of m and L rows.
        coefficients, offset : ndarray of shape (L, b) and (b,), optional
            W and the offset. Without them there are no scores.
        row_weights : array of shape (m,), optional
            What multiplies each row's scores before Kᵀ does. Without them, Kᵀ S is left out.
        extra : array of shape (m, e), optional
            Further columns for Kᵀ to multiply.
        find_nearest : bool, default=False
        store : optional
            What ``value_store(...).at(first_row)`` gave for this block.
        """
        values = self.tile(rows, landmarks.to_device(rows.block))
        xp = namespace(values)
        if coefficients is None or offset is None:
            scores = values[:, :0]
        else:
            scores = values @ to_device(coefficients, like=values) - to_device(offset, like=values)
        product = values.T @ transposed_operand(scores, row_weights, extra)

        if not find_nearest:
            return NormalProduct(scores, product, None)
        gaps = to_device(landmark_terms(landmarks), like=values) - 2 * values
        nearest = nearest_landmarks(rows, xp.amin(gaps, 1), gaps.argmin(1))
        return NormalProduct(scores, product, nearest)

    def value_store(self, landmarks: Operand, n: int, most_bytes: int) -> Any:
        """Return room to keep K(rows, landmarks) between passes over `n` rows, or None for none."""
        return None

    def features(self, rows: Operand, mapping: TriangularMap, keep: bool) -> Features:
        """Return the features' norms, and with `keep` the features themselves."""
        mapping = mapping.to_device(rows.block)
        values = self.tile(mapping.landmarks, rows)
        xp = namespace(values)
        mix = mapping.mix
        origin = mapping.origin
        rank = len(mix)
        features = xp.empty_like(values[1:])
        # In about eight strips, the products leave out most of the zeros above the diagonal.
        for strip in spans(rank, max(48, rank // 64 * 8)):
            end = strip.stop + 1
            xp.matmul(mix[strip, :end], values[:end], out=features[strip])
            features[strip] -= origin[strip, None]
        return Features(values[0], squared_norms(features.T), features.T)

    def feature_moments(
        self, rows: Operand, mapping: TriangularMap, weights: Block | None, leading: int
    ) -> tuple[Features, Moments]:
        """Return the features' norms, and their moments.

        Of the moments' `squares`, only the first `leading` rows of the upper triangle need hold.
        """
        found = self.features(rows, mapping, keep=True)
        return found, block_moments(found.features, weights)

    def class_moments(
        self, block: Block, labels: Block, weights: Block | None, n_classes: int, detail: Detail
    ) -> ClassMoments:
        """Return the moments of a block of rows, whose `labels` number the classes from 0."""
        return moments_by_class(block, labels, weights, n_classes, detail, fused=None)

    def block_rows(self, product: Product, landmarks: Operand, n: Any, memory_limit: int) -> int:
        """Return the rows that a block should have, in a pass of one product over `n` rows.

        A block must outweigh Python's share of it and the merging of its result, and still fit the
        cache and the memory limit. No answer may depend on the number of threads. It is for a
        CPU: the engine of a GPU multiplies it by `_runtime.devices.block_scale`.
        """
        count = landmarks.size
        if product == "matvec":
            # About a million values, and up to four tiles' height if the landmarks are many.
            return BLOCK_MULTIPLE * max(1, min(4, 2**17 // count), min(32, 2**13 // count))
        if product == "normal_matvec":
            # The values and their temporaries take about 128 bytes each, and 2¹⁸ stay in cache.
            return whole_blocks(min(2**18, memory_limit // 128) // count)
        # A block holds about eight arrays of features. Its length is an odd multiple, since lines
        # whose length is a power of 2 would compete for a few sets of the cache.
        fitting = memory_limit // (64 * count * BLOCK_MULTIPLE)
        odd = max(fitting - 1, 0) | 1
        return BLOCK_MULTIPLE * min(odd, 7 if count <= 400 else 15)

    def bytes_per_row(self, landmarks: Operand, vectors: int) -> int:
        """Return the memory that a product with so many vectors takes for each row of its block."""
        return BYTES_PER_VALUE * (landmarks.size + vectors)

    def row_entries(self, evaluator: KernelEvaluator, table: Any) -> int:
        """Return the most float64 entries that one row of a table takes, on its way to a tile."""
        d = int(table.shape[1])
        if not sparse.issparse(table) or d <= MOST_FILLED:
            return d
        # A cell has an index too, and a shift by a row or by the centre fills in as many again.
        longest = int(np.diff(sparse.csr_array(table).indptr).max())
        return max(3 * longest, 1)

    def rounding(self, sample: Operand, largest_row_term: float) -> float:
        """Return the error of a value between rows like these, in units of its last place.

        It comes from the row terms that cancel in ‖x‖² + ‖y‖² − 2 x·y. Where they would exceed
        `LARGEST_ROW_TERM`, every backend works from differences instead. A backend whose hardware
        may round worse than IEEE's adds what it measures on the sample, in its own `dtype`.
        """
        return min(float(largest_row_term), LARGEST_ROW_TERM)

    @abstractmethod
    def costs(self, sample: Operand) -> Costs:
        """Return what the planner may know of this backend, for rows like these."""

    def with_dtype(self, dtype: Any) -> Self:
        """Return the backend that may compute values in this precision."""
        return replace(self, dtype=dtype)

    def in_single(self, sample: Operand) -> Self:
        """Return the backend in float32 if its normal product gains by that, and else unchanged."""
        return self


def whole_blocks(rows: int) -> int:
    """Round the rows of a normal product's block down to a multiple that suits every backend."""
    multiple = BLOCK_MULTIPLE if rows >= BLOCK_MULTIPLE else SHORT_BLOCK_MULTIPLE
    return max(rows // multiple * multiple, 2 * SHORT_BLOCK_MULTIPLE)


def transposed_operand(scores: Block, row_weights: Block | None, extra: Block | None) -> Block:
    """Return the columns that Kᵀ multiplies in a normal product."""
    columns = scores[:, :0] if extra is None else to_device(extra, like=scores)
    if row_weights is None:
        return columns
    weighted = scores * to_device(row_weights, like=scores)[:, None]
    return namespace(scores).concatenate([weighted, columns], axis=1)


def landmark_terms(landmarks: Operand) -> Block:
    """Return t of the squared distance in feature space, ``rows.diagonal() + t − 2 k(row, l)``."""
    # The diagonals leave a stationary kernel's constant out, even where the values have it.
    return landmarks.diagonal() + (2 if landmarks.evaluator.has_constant else 0)


def nearest_landmarks(rows: Operand, least: Block, cells: Block) -> NearestLandmarks:
    """Return the nearest landmarks, from each row's least t − 2 k(row, l) and its place."""
    squared_distances = rows.diagonal() + least
    return NearestLandmarks(squared_distances.clip(0), cast(cells, np.int64))
