"""Rows and vectors laid out as the programs read them, and the choice of the variant for them."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import sparse

from ..._arrays import Block, cast, floats, rounded_up, shifted, to_device
from ...kernels._evaluator import KernelEvaluator, Prepared, cancels
from ..operands import Operand
from .layout import DEPTH, HALF_RANGE, LEAST_DEPTH, PADDING, Part, Variant

FEW_FEATURES = 4
"""Up to this many features, a loop over their terms does less than a padded dot product."""

MOST_PARTS = 4
"""The tiles of so many parts of a composite kernel have room in registers and shared memory."""

_FURTHEST_IN_SINGLE = 1e24
"""A coordinate is clipped to this, so that no dot product overflows float32. Its row term is not,
and alone makes all of that row's values 0."""

_DROPPED_BITS = 13
"""TF32 lacks the last so many bits of float32."""


def can_pack(operand: Operand) -> bool:
    """Tell whether one program can take these rows under their kernel."""
    parts = operand.evaluator.parts or [operand.evaluator]
    has_formulas = all(part.reduction is not None for part in parts)
    return has_formulas and len(parts) <= MOST_PARTS and not sparse.issparse(operand.block)


def elementary(operand: Operand) -> Iterator[tuple[KernelEvaluator, Prepared]]:
    """Yield each part of the operand's kernel with its rows."""
    evaluator = operand.evaluator
    prepared = operand.prepared
    return zip(evaluator.parts or [evaluator], prepared.parts or [prepared], strict=True)


def _part_of(evaluator: KernelEvaluator, a: Prepared, b: Prepared) -> Part:
    d = a.coords.shape[1]
    n_constants = len(evaluator.constants)
    quickest = evaluator.expansion or evaluator.reduction
    if d <= FEW_FEATURES or not quickest.is_product or cancels(a, b):
        return Part(evaluator.formula(evaluator.reduction), "termwise", d, n_constants)
    width = LEAST_DEPTH if d <= LEAST_DEPTH else rounded_up(d, DEPTH)
    return Part(evaluator.formula(quickest), "dot", width, n_constants)


def variant_of(a: Operand, b: Operand, dtype: Any) -> Variant:
    """Return the quickest way to compute K(a, b) that keeps its digits."""
    sides = zip(elementary(a), elementary(b), strict=True)
    parts = tuple(_part_of(evaluator, left, right) for (evaluator, left), (_, right) in sides)
    return Variant(dtype, parts, a.evaluator.combination if a.evaluator.parts else None)


def constants_of(evaluator: KernelEvaluator, dtype: Any, like: Block) -> Block:
    """Return the constants of each part and then the kernel's own, on the device of `like`."""
    numbers = [number for each in (*evaluator.parts, evaluator) for number in each.constants]
    return to_device(np.array(numbers or [0], dtype), like)  # An empty tensor has no address.


def _rounded_to_tf32(numbers: Block) -> Block:
    """Return float32 numbers rounded to the bits that the tensor cores read. Those truncate."""
    last_place = 1 << _DROPPED_BITS
    return ((numbers.view(torch.int32) + last_place // 2) & -last_place).view(torch.float32)


def _write_for_dot(coords: Block, planes: Block, width: int) -> None:
    """Write each row contiguously: in float32 as two TF32 parts, one after the other."""
    m, d = coords.shape
    copies = planes.view(-1, planes.shape[1], width)[:, :m, :d]
    if planes.dtype == torch.float64:
        copies[0] = coords
        return
    single = cast(coords, np.float32).clip(-_FURTHEST_IN_SINGLE, _FURTHEST_IN_SINGLE)
    high = _rounded_to_tf32(single)
    copies[0] = high
    copies[1] = _rounded_to_tf32(single - high)


def _termwise_coords(evaluator: KernelEvaluator, rows: Prepared, is_centred: bool) -> Block:
    coords = rows.raw if evaluator.expansion else rows.coords
    return shifted(coords, evaluator.centre) if is_centred else coords


def packed_rows(operand: Operand, variant: Variant, is_centred: bool) -> Block:
    """Return rows on a device as planes of one number for each row, with zeros as padding.

    With `is_centred`, the rows of a stationary kernel are moved to their centre before they are
    rounded. That helps unless they were float32 already.
    """
    key = ("packed", variant, is_centred)
    if key in operand.layouts:
        return operand.layouts[key]
    counts = [variant.planes(part) for part in variant.parts]
    numbers = operand.block.new_zeros(
        (sum(counts), rounded_up(operand.size, PADDING)),
        dtype=torch.float32 if variant.is_single else torch.float64,
    )
    each_part = zip(elementary(operand), variant.parts, numbers.split(counts), strict=True)
    for (evaluator, rows), part, planes in each_part:
        if rows.row_terms is not None:
            planes[0, : operand.size] = rows.row_terms
        if part.method == "dot":
            _write_for_dot(rows.coords, planes[1:], part.width)
        else:
            planes[1:, : operand.size] = _termwise_coords(evaluator, rows, is_centred).T
    operand.layouts[key] = numbers
    return numbers


class PackedVectors(NamedTuple):
    """Vectors as the program `product` takes them."""

    numbers: Block
    """Of shape (1, padded length, padded columns), or for float32 values two such float16 parts."""
    columns: int
    scales: Block | None
    """For those parts, what each column of the program's result must be multiplied by."""


def packed_vectors(vectors: Block, variant: Variant, at_once: int) -> PackedVectors:
    """Lay out an (n, b) array on a device, for a program that takes so many vectors `at_once`."""
    n, count = vectors.shape
    shape = (rounded_up(n, PADDING), rounded_up(count, at_once))
    if not variant.is_single:
        numbers = vectors.new_zeros((1, *shape), dtype=torch.float64)
        numbers[0, :n, :count] = vectors
        return PackedVectors(numbers, count, None)

    peaks = floats(abs(vectors).amax(0)).clip(1e-300)
    scaled = cast(vectors * (HALF_RANGE / peaks), np.float32)
    high = scaled.half()
    numbers = high.new_zeros((2, *shape))
    numbers[0, :n, :count] = high
    numbers[1, :n, :count] = scaled - high
    return PackedVectors(numbers, count, peaks / HALF_RANGE**2)
