"""Held-out accuracy along the whole path of shrinkages, from one decomposition a fold.

With target T and ridge R, the covariance is (1 − α)(Σ + R) + α(T + R). On the scale where the
diagonal T + R is the identity, every α has the eigenvectors of Σ + R.
"""

import functools
import operator
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..._arrays import Array, Block, dense, floats, namespace, shifted, to_device, to_host
from ..._engines import rows_of
from ..._moments.by_class import class_moments, picked
from ..._moments.sums import ClassMoments, Detail
from ...errors import InvalidParameterError
from ..copies import find_copies
from ..folds import dealt_by_class, splits_of
from .classes import Classes, Loads, Settings, describe
from .covariance import DenseCovariance, inverse_roots, log_units
from .linear import Affine
from .sample import KeptRows, Labelled, Sample, keep_rows, moments_of, moments_step
from .scores import Scorer, log_of
from .span import Span

_MOST_AT_ONCE = 10
"""Up to this many folds share their two passes. Each holds its moments and its scorer meanwhile."""

GRID = np.concatenate([np.logspace(-8, -1, 22)[:-1], np.logspace(-1, 0, 11)])
"""Three steps a decade from 1e-8, and ten in the last, where the covariance changes most."""


@dataclass(frozen=True)
class _Path:
    """x Σ⁻¹ y for each α: ``(along(x) * along(y)) @ gains + (x * scale²) @ y * outside``."""

    scale: Array
    vectors: Array
    gains: Array
    log_dets: Array
    span: Span | None = None
    outside: Any = None

    def along(self, rows: Block) -> Block:
        if self.span is not None:
            rows = self.span.products(rows * self.scale**2)
        return rows @ to_device(self.vectors, like=rows)

    def squared_lengths(self, rows: Block) -> Block:
        lengths = self.along(rows) ** 2 @ to_device(self.gains, like=rows)
        if self.span is None:
            return lengths
        return lengths + np.outer(rows**2 @ self.scale**2, self.outside)


def _path(classes: Classes, loads: Loads, settings: Settings) -> _Path:
    ridge = classes.ridge(settings)
    scale = inverse_roots(classes.target(loads, settings) + ridge)
    covariance = classes.covariance(loads, ridge)
    if isinstance(covariance, DenseCovariance):
        values, vectors = np.linalg.eigh(covariance.on_scale(scale))
        shrunk = np.outer(values.clip(0), 1 - GRID) + GRID
        log_dets = np.log(shrunk).sum(axis=0) + log_units(scale)
        return _Path(scale, scale[:, None] * vectors, 1 / shrunk, log_dets)
    # The span has room only for a ridge in proportion to the target, so the typical one stands in.
    ratios = (ridge * scale**2)[scale > 0]
    floor = (1 - GRID) * (np.median(ratios) if len(ratios) else 0) + GRID
    values, vectors = covariance.spectrum(scale)
    used = np.flatnonzero(vectors.any(axis=1))
    shrunk = np.outer(values, 1 - GRID) + floor
    log_dets = np.log(shrunk / floor).sum(axis=0) + len(ratios) * np.log(floor) + log_units(scale)
    gains = (GRID - 1) / (shrunk * floor)
    return _Path(scale, vectors[used], gains, log_dets, covariance.span.only(used), 1 / floor)


def _wide_linear_scores(
    path: _Path, centre: Array, gaps: Array, inner: Affine, block: Block
) -> Any:
    rows = dense(block) - centre
    plain = (rows @ (gaps * path.scale**2).T)[:, None, :] * path.outside[:, None]
    return inner(path.along(rows)) + plain.reshape(len(rows), -1)


def _linear_best(scorer: Scorer, block: Block) -> Block:
    return scorer(block).reshape(block.shape[0], len(GRID), -1).argmax(2)


def _quadratic_best(
    paths: list[_Path], origin: Array, means: Array, costs: Array, block: Block
) -> Block:
    """Keep the best class so far, so that a block takes no more room for many classes than few."""
    rows, xp = shifted(dense(block), origin), namespace(block)
    least = xp.full((len(rows), len(GRID)), np.inf, dtype=rows.dtype, device=rows.device)
    best = xp.zeros_like(least)
    for label, path in enumerate(paths):
        cost = path.squared_lengths(shifted(rows, means[label])) + to_device(
            costs[label], like=rows
        )
        best[cost < least] = label
        xp.minimum(least, cost, out=least)
    return best


def _scorer(training: Sample, settings: Settings) -> Scorer:
    """Return the function that gives a row's most probable class for each α."""
    classes = describe(training)
    priors = classes.priors(settings) * (classes.counts > 0)
    if settings.pooling is not None:
        loads = [classes.loads(settings.pooling, label) for label in range(len(priors))]
        paths = [_path(classes, own, settings) for own in loads]
        costs = np.array([path.log_dets for path in paths]) - 2 * log_of(priors)[:, None]
        return functools.partial(_quadratic_best, paths, classes.origin, classes.means, costs)
    path = _path(classes, classes.loads(), settings)
    centre = classes.centre(classes.counts)
    gaps = (classes.means - centre) * classes.varying
    bias = (log_of(priors) - path.squared_lengths(gaps).T / 2).ravel()
    table = (path.gains[:, :, None] * path.along(gaps).T[:, None, :]).reshape(-1, len(bias))
    scores: Scorer
    if path.span is None:
        weights = path.vectors @ table
        scores = Affine.about(classes.origin, weights, bias - centre @ weights)
    else:
        inner = Affine(None, table, bias)
        scores = functools.partial(_wide_linear_scores, path, classes.origin + centre, gaps, inner)
    return functools.partial(_linear_best, scores)


def _block_hits(
    scorers: Mapping[int, Scorer], block: Block, labels: Block, weights: Block | None, folds: Block
) -> Array:
    labels, folds, hits = to_host(labels), to_host(folds), np.zeros(len(GRID))
    weights = np.ones(len(labels)) if weights is None else to_host(weights)
    for fold, scorer in scorers.items():
        if len(held := np.flatnonzero((folds == fold) & (weights > 0))):
            own = to_device(labels[held, None].astype(np.intp), like=block)
            right = floats(scorer(picked(block, held)) == own)
            hits += to_host(floats(to_device(weights[held], like=block)) @ right)
    return hits


def _hits(data: Labelled, folds: Any, scorers: Mapping[int, Scorer], settings: Settings) -> Array:
    """Return, for each α, the weight of the rows that their fold's scorer gets right."""
    outputs = len(GRID) * (data.n_classes if settings.pooling is None else 1)
    step = max(64, min(8192, 2**21 // (data.rows.shape[1] + outputs // len(scorers))))
    work = functools.partial(_block_hits, scorers)
    return data.rows.reduce(work, operator.add, data.labels, data.weights, folds, step=step)


def _fold_moments(
    n_classes: int, detail: Detail, count: int, block: Block, *columns: Any
) -> list[ClassMoments]:
    labels, weights, folds = map(to_host, columns)
    shares = [(1.0 if weights is None else weights) * (folds == fold) for fold in range(count)]
    return [class_moments(block, labels, share, n_classes, detail) for share in shares]


def _merge_folds(first: list[ClassMoments], second: list[ClassMoments]) -> list[ClassMoments]:
    return list(map(ClassMoments.merge, first, second))


def on_splits(
    data: Labelled, splits: Iterable[tuple[Array, Array]], settings: Settings, detail: Detail
) -> tuple[Sample, Array]:
    """Return the sample of all the rows, and the held-out accuracy for each α of `GRID`.

    Each split, the positions of the rows to fit and to test, takes two passes of its own.
    """
    n, hits, tested = data.rows.shape[0], np.zeros(len(GRID)), 0.0
    weights = np.ones(n) if data.weights is None else to_host(data.weights)
    whole = keep_rows(data) if data.wide else moments_of(data, detail)
    for split in splits:
        train, test = (weights * np.bincount(rows, minlength=n) for rows in split)
        if not (train.any() and test.any()):
            continue
        sample: Sample
        if isinstance(whole, KeptRows):
            sample = whole.weighted(train[weights > 0])
            held = whole.weighted(test[weights > 0]).labelled(data.rows.n_jobs)
        else:
            sample, held = (
                moments_of(replace(data, weights=train), detail),
                replace(data, weights=test),
            )
        hits += _hits(
            held, np.zeros(held.rows.shape[0], np.uint8), {0: _scorer(sample, settings)}, settings
        )
        tested += test.sum()
        del sample, held  # of wide data, they are copies of the rows
    if not tested:
        raise InvalidParameterError(
            "No split of cv has rows with a weight both to fit and to test. Give other splits.",
            "cv",
        )
    return whole, hits / tested


def on_folds(
    data: Labelled, count: int, settings: Settings, detail: Detail
) -> tuple[Sample, Array]:
    """Do as `on_splits` does, for `count` folds that keep the copies of a row together."""
    # The caller's own rows are compared, since a kernel's features of equal rows may round apart.
    copies = find_copies(rows_of(data.rows.data, data.rows.n_jobs), data.weights)
    folds = dealt_by_class(data.labels, data.weights, count, copies.originals)
    if data.wide or count > _MOST_AT_ONCE:
        return on_splits(data, splits_of(to_host(folds), count), settings, detail)
    work = functools.partial(_fold_moments, data.n_classes, detail, count)
    step = moments_step(data, detail, copies=count)
    parts = data.rows.reduce(work, _merge_folds, data.labels, data.weights, folds, step=step)
    scorers = {
        fold: _scorer(
            functools.reduce(ClassMoments.merge, parts[:fold] + parts[fold + 1 :]), settings
        )
        for fold in range(count)
        if parts[fold].counts.any()
    }
    whole = functools.reduce(ClassMoments.merge, parts)
    return whole, _hits(data, folds, scorers, settings) / whole.counts.sum()


def best_shrinkage(accuracies: Array) -> float:
    """Return the α of the best accuracy, and of several the largest, whose model varies least."""
    return float(GRID[np.flatnonzero(accuracies >= accuracies.max() - 1e-12)[-1]])
