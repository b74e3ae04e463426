"""The products that the compiled loops fuse. What they cannot take goes to the inherited ones."""

import functools
from typing import Any, Self

import numpy as np
from scipy import sparse

from ..._arrays import Array, Block, rounded_up
from ..._moments.by_class import moments_by_class
from ..._moments.sums import ClassMoments, Detail, Moments
from ...kernels._evaluator import KernelEvaluator
from .. import costs
from ..base import (
    Backend,
    Features,
    NormalProduct,
    Product,
    landmark_terms,
    nearest_landmarks,
    whole_blocks,
)
from ..gram import Gram, GramOptions
from ..operands import Operand, TriangularMap
from . import loops
from .gram import CompiledGram
from .layout import DEEP, ROWS, WIDTH, lines
from .nearby import has_gaps
from .packing import FEW_FEATURES, MOST_BITS, block_of, can_pack, centred_in_single, packed, paired
from .store import StoredBlock, ValueStore

_MOST_FUSED_FEATURES = 640
"""Beyond so many Nyström features, a tile of them leaves the second cache and BLAS is quicker."""

_MOST_FUSED_COLUMNS = 320
"""On wider rows, BLAS's symmetric product gains more than a second reading of the rows costs."""

_WORDS = costs.Linear(0.9, 0.04)
"""The cost of a value, by the 64-bit words of rows that are packed as integers."""

_SET_BITS = costs.Linear(0.9, 0.01)
"""The same, by the bits that are set, where those are listed."""

_COMBINING = 0.2
"""What each part of a composite kernel adds to the cost of a value, beyond its own."""


def _compiles(*operands: Operand) -> bool:
    """Tell whether the loops can take these rows in this process, which may be a worker's."""
    return loops.available() and all(map(can_pack, operands))


def _fuses_features(landmarks: Operand, *rows: Operand) -> bool:
    return landmarks.size <= _MOST_FUSED_FEATURES and _compiles(landmarks, *rows)


class LlvmBackend(Backend):
    """Loops that are written from a kernel's formula, and compiled for this processor."""

    @staticmethod
    def is_available() -> bool:
        """Tell whether this process can compile, as far as is known yet."""
        return loops.available()

    def tile(self, a: Operand, b: Operand) -> Block:
        """Return the block K(a, b)."""
        if _compiles(a, b):
            return block_of(a, b).values()[: a.size, : b.size]
        if a.evaluator.parts:  # Some parts may still compile, each by itself.
            return a.evaluator.combine(lambda i: self.tile(a.parts[i], b.parts[i]))
        return a.evaluator.tile(a.prepared, b.prepared)

    def matvec(
        self, rows: Operand, landmarks: Operand, coefficients: Array, memory_limit: int
    ) -> Block:
        """Return K(rows, landmarks) @ coefficients, a strip at a time while it is in cache."""
        if not _compiles(rows, landmarks):
            return super().matvec(rows, landmarks, coefficients, memory_limit)
        vectors = lines(coefficients)
        block = block_of(landmarks, rows)
        _, sums = loops.sweep.products(block, (vectors, vectors), loops.sweep.ONE_SIDED)
        return sums[:, : rows.size].T

    def symmetric_matvec(
        self, evaluator: KernelEvaluator, rows: Block, options: GramOptions, n_jobs: int | None
    ) -> Gram:
        """Return the operator V ↦ K(rows, rows) V."""
        if not _compiles(Operand(evaluator, rows)):
            return super().symmetric_matvec(evaluator, rows, options, n_jobs)
        return CompiledGram(evaluator, rows, options, self.dtype, n_jobs)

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
        store: StoredBlock | None = None,
    ) -> NormalProduct:
        """Return both products of each strip of K(rows, landmarks), while it is in cache."""
        values: Any
        if store is not None and store.fits(rows.size):
            compute = functools.partial(self._write_values, rows, landmarks)
            values = store.values(rows.size, landmarks.size, compute)
        elif _compiles(rows, landmarks):
            values = self._normal_block(rows, landmarks)
        else:
            return super().normal_matvec(
                rows,
                landmarks,
                coefficients,
                offset,
                row_weights=row_weights,
                extra=extra,
                find_nearest=find_nearest,
            )
        scores, product, least, cells = loops.normal.products(
            values,
            np.empty((landmarks.size, 0)) if coefficients is None else coefficients,
            np.empty(0) if offset is None else offset,
            row_weights,
            np.empty((rows.size, 0)) if extra is None else extra,
            landmark_terms(landmarks) if find_nearest else None,
        )
        nearest = nearest_landmarks(rows, least, cells) if find_nearest else None
        return NormalProduct(scores, product, nearest)

    def _normal_block(self, rows: Operand, landmarks: Operand) -> "loops.tiles.PackedBlock":
        if self.dtype == np.float32:
            return paired(centred_in_single(rows), centred_in_single(landmarks), trimmed=True)
        return block_of(rows, landmarks, trimmed=True)

    def _write_values(self, rows: Operand, landmarks: Operand, out: Array) -> None:
        if _compiles(rows, landmarks):
            self._normal_block(rows, landmarks).values(out)
        else:
            out[: rows.size, : landmarks.size] = self.tile(rows, landmarks)

    def value_store(self, landmarks: Operand, n: int, most_bytes: int) -> ValueStore | None:
        """Return room for the values, if they take longer to compute than to read from memory."""
        if not _stores_values(landmarks):
            return None
        return ValueStore(n, landmarks.size, self.dtype, most_bytes)

    def features(self, rows: Operand, mapping: TriangularMap, keep: bool) -> Features:
        """Return the features' norms, and with `keep` the features, a tile of rows at a time."""
        if not _fuses_features(mapping.landmarks, rows):
            return super().features(rows, mapping, keep)
        block = block_of(mapping.landmarks, rows)
        first_values, norms, features = loops.features.mapped(
            block, rows.size, *_padded(mapping), keep
        )
        kept = features[1 : mapping.landmarks.size].T if keep else None
        return Features(first_values, norms, kept)

    def feature_moments(
        self, rows: Operand, mapping: TriangularMap, weights: Block | None, leading: int
    ) -> tuple[Features, Moments]:
        """Return the features' norms and moments. No more than a tile of features is ever held."""
        if not _fuses_features(mapping.landmarks, rows):
            return super().feature_moments(rows, mapping, weights, leading)
        block = block_of(mapping.landmarks, rows)
        first_values, norms, squares = loops.features.summed(
            block, rows.size, *_padded(mapping), weights, height=leading + 1
        )
        end = mapping.landmarks.size
        moments = Moments(float(squares[0, 0]), squares[0, 1:end], squares[1:end, 1:end])
        return Features(first_values, norms, None), moments

    def class_moments(
        self, block: Block, labels: Block, weights: Block | None, n_classes: int, detail: Detail
    ) -> ClassMoments:
        """Return the moments of a block, from one reading of it."""
        is_plain = isinstance(block, np.ndarray) and block.flags.aligned
        fuses = is_plain and block.dtype == np.float64 and block.shape[1] <= _MOST_FUSED_COLUMNS
        fused = loops.scatter.sums_and_squares if fuses else None
        return moments_by_class(block, labels, weights, n_classes, detail, fused)

    def block_rows(self, product: Product, landmarks: Operand, n: Any, memory_limit: int) -> int:
        """Return longer blocks for the fused products, which hold no block of values."""
        count = landmarks.size
        d = landmarks.n_features
        if product == "normal_matvec" and _compiles(landmarks):
            # A few milliseconds of work, on rows that take up to 8 MB and about 16 copies of that.
            most = min(2**23 // count, 2**20 // d, memory_limit // (128 * d), 16384)
            enough_for_threads = max(n // 16, 2**20 // count)
            return whole_blocks(min(most, enough_for_threads))
        if product == "feature_moments" and _fuses_features(landmarks):
            # Only the copies of the rows take room. A block ends within about 2³⁰ operations.
            cells = min(2**19, memory_limit // 32)
            most = min(8192, cells // d, 2**30 // count**2)
            enough_for_threads = max(-(-n // 8), 2048)
            return rounded_up(max(min(enough_for_threads, most), 1), WIDTH)
        return super().block_rows(product, landmarks, n, memory_limit)

    def bytes_per_row(self, landmarks: Operand, vectors: int) -> int:
        """Return nothing for the fused products, which hold only a strip of values."""
        return 0 if _compiles(landmarks) else super().bytes_per_row(landmarks, vectors)

    def row_entries(self, evaluator: KernelEvaluator, table: Any) -> int:
        """Return the entries of a row. On their way to the loops, bits take a byte each."""
        d = int(table.shape[1])
        as_bytes = d // 8 if evaluator.takes_bytes and d <= MOST_BITS else 0
        return max(super().row_entries(evaluator, table), as_bytes)

    def rounding(self, sample: Operand, largest_row_term: float) -> float:
        """Return the error of a value. Rows of few features are subtracted, so nothing cancels."""
        is_narrow = not sample.evaluator.parts and sample.n_features <= FEW_FEATURES
        if is_narrow and _compiles(sample):
            return 0.0
        return super().rounding(sample, largest_row_term)

    def costs(self, sample: Operand) -> costs.Costs:
        """Return what the planner may know of the loops, for rows like these."""
        is_dense = not sparse.issparse(sample.block)
        return costs.Costs(
            value=_value_cost(sample),
            fuses=is_dense,
            gains_in_single=is_dense and sample.evaluator.suits_single,
            skips_tiles=has_gaps(sample.evaluator, sample.block),
            stores_values=_stores_values(sample),
        )

    def in_single(self, sample: Operand) -> Self:
        """Return the backend in float32, if the loops take these rows and the kernel suits it."""
        if sample.evaluator.suits_single and _compiles(sample):
            return self.with_dtype(np.float32)
        return self


def _stores_values(landmarks: Operand) -> bool:
    return loops.available() and (landmarks.n_features > DEEP or not can_pack(landmarks))


def _value_cost(sample: Operand) -> float:
    """Return the cost of one kernel value between rows like these."""
    evaluator = sample.evaluator
    if evaluator.parts:
        combining = _COMBINING if _compiles(sample) else costs.COMBINING_ON_ARRAYS
        return sum(_value_cost(part) + combining for part in sample.parts)
    if evaluator.traits.precomputed:
        return costs.DENSE["precomputed"].fixed
    if not _compiles(sample):
        return costs.on_arrays(sample)
    rows = packed(sample)
    if rows.has_few_bits():
        return _SET_BITS.of((sample.block != 0).sum() / sample.size)
    if rows.cell_bits():
        return _WORDS.of(sample.n_features * rows.cell_bits() / 64)
    return costs.DENSE[costs.kind_of(sample)].of(sample.n_features)


def _padded(mapping: TriangularMap) -> tuple[Array, Array]:
    """Return the mix and the origin as the loop takes them: square, with a feature 0 that is 0."""
    if "padded" not in mapping.layouts:
        count = mapping.landmarks.size
        size = rounded_up(count, ROWS)
        mix = np.zeros((size, size))
        mix[1:count, :count] = mapping.mix
        origin = np.zeros(size)
        origin[1:count] = mapping.origin
        mapping.layouts["padded"] = (mix, origin)
    return mapping.layouts["padded"]
