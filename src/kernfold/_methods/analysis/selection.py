"""How well a gamma suits some rows, and how well classes lie apart."""

import functools
import math
import operator
from typing import Any

import numpy as np

from ..._arrays import Array, Block, all_to_host, dense, shifted, squared_norms, to_host
from ..._backends import class_moments
from ..._engines import Rows, rows_of
from ..._engines.base import rows_per_block
from ..._moments.by_class import class_sums, less_by_class
from ...kernels._reductions import L1
from ..discriminant.classes import Settings, describe
from ..discriminant.linear import fit_linear
from ..kernel.fit import fit
from ..kernel.problem import Request
from ..projection import project
from .gamma import scale_rule

_STEPS = 4
"""The steps of the grid in a factor of 10."""


def grid(kernel: Any, rows: Rows, sample: Block) -> Array:
    """Return gammas from 1/100 to 1,000 times a typical one, in steps from the rule "scale".

    That rule is the typical one, but for a kernel of distances: those ignore the columns' means,
    which the rule counts as variance, and the Laplacian's are not squared.
    """
    if kernel._parts:  # Go down to the part that has the gamma, and to its columns.
        part = next(part for part in kernel._parts if hasattr(part, "gamma"))
        columns = kernel._selected(sample)
        return grid(part, rows_of(columns), columns)
    scale = scale_rule(rows, None)
    steps = np.arange(-2 * _STEPS, 3 * _STEPS + 1)
    distance = _typical_distance(kernel, sample) if kernel._traits.stationary else 0
    if distance > 0:
        steps += round(-_STEPS * math.log10(distance * scale))
    return scale * 10.0 ** (steps / _STEPS)


def _typical_distance(kernel: Any, sample: Block) -> float:
    """Return about the distance of a row from the mean row, as the kernel measures it."""
    centred = shifted(sample, dense(sample[[0]])[0])
    variance = float(squared_norms(centred).mean() - (centred.mean(axis=0) ** 2).sum())
    if variance <= 0:
        return 0.0
    if kernel._reduction == L1:
        return math.sqrt(variance * sample.shape[1])
    if not kernel._reduction.power:
        between_rows = float(kernel._reduction.sums(sample[:99], sample[:99]).mean())
        return between_rows / 2 or variance
    return variance


def leading_variance(rows: Rows, request: Request) -> float:
    """Return the variance of the rows' images along the leading components."""
    return float(fit(rows, None, request, advise=False).values.sum() / (rows.shape[0] - 1))


def held_out_scores(
    rows: Rows, codes: Array, folds: Array, request: Request
) -> tuple[float, float]:
    """Fit kernel PCA, then LDA, without each fold in turn, and try them on it.

    Return the accuracy, and the share of the scores' scatter that lies between the classes.
    """
    n_classes = int(codes.max()) + 1
    hits = 0
    share = 0.0
    for fold in np.unique(folds):
        kept = np.flatnonzero(folds != fold)
        held = np.flatnonzero(folds == fold)
        found = fit(rows.subset(kept), None, request, advise=False)
        moments = class_moments(found.scores, codes[kept], None, n_classes, "pooled")
        model = fit_linear(describe(all_to_host(moments)), Settings(ridge=1e-6))
        scores = project(found.projection, rows.subset(held), request.memory_limit)
        hits += int((model.scores(scores).argmax(axis=1) == codes[held]).sum())
        between, within = scatter_traces(rows_of(scores, rows.n_jobs), codes[held], n_classes)
        share += between / (between + within or 1) * len(held)
    return hits / len(codes), share / len(codes)


def _block_sums(origin: Array, n_classes: int, block: Block, codes: Block) -> Array:
    codes = np.asarray(to_host(codes), np.intp)
    sums = to_host(class_sums(shifted(block, origin), codes, None, n_classes))
    return np.column_stack([np.bincount(codes, minlength=n_classes), sums])


def _block_within(origin: Array, means: Array, block: Block, codes: Block) -> float:
    gaps = less_by_class(shifted(dense(block), origin), means, np.asarray(to_host(codes), np.intp))
    return float(squared_norms(gaps).sum())


def scatter_traces(rows: Rows, codes: Block, n_classes: int) -> tuple[float, float]:
    """Return the traces of the scatter between the classes and within them."""
    origin = dense(rows.take(np.zeros(1, int)))[0]
    step = rows_per_block(rows.shape[1])
    sums = rows.reduce(
        functools.partial(_block_sums, origin, n_classes), operator.add, codes, step=step
    )
    counts = sums[:, 0]
    means = sums[:, 1:] / np.maximum(counts[:, None], 1)
    between = counts @ squared_norms(means - counts @ means / counts.sum())
    work = functools.partial(_block_within, origin, means)
    return float(between), rows.reduce(work, operator.add, codes, step=step)
