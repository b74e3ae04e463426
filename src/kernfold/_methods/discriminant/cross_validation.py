"""Held-out accuracy along the whole path of shrinkages, from one decomposition a fold.

With target T and ridge R, the covariance is (1 − α)(Σ + R) + α(T + R). On the scale where the
diagonal T + R is the identity, every α has the eigenvectors of Σ + R.
"""

import functools
import operator
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._arrays import Array, Block, beside, dense, host, namespace, shifted
from ..._engines.by_class import class_moments, picked
from ..._engines.moments import ClassMoments, Detail
from .classes import Classes, Settings, describe
from .covariance import DenseCovariance, inverse_roots, log_units
from .linear import Affine
from .sample import KeptRows, Labelled, Sample, keep_rows, moments_step
from .scores import Scorer, log_of
from .span import Span

FOLDS = 5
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
        return rows @ beside(rows, self.vectors)

    def squared_lengths(self, rows: Block) -> Block:
        lengths = self.along(rows) ** 2 @ beside(rows, self.gains)
        if self.span is None:
            return lengths
        return lengths + np.outer(rows**2 @ self.scale**2, self.outside)


def _path(classes: Classes, loads: Array, settings: Settings) -> _Path:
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
    shrunk = np.outer(values, 1 - GRID) + floor
    log_dets = np.log(shrunk / floor).sum(axis=0) + len(ratios) * np.log(floor) + log_units(scale)
    gains = (GRID - 1) / (shrunk * floor)
    return _Path(scale, vectors, gains, log_dets, covariance.span, 1 / floor)


def _wide_linear_scores(
    path: _Path, centre: Array, gaps: Array, inner: Affine, block: Block
) -> Any:
    rows = dense(block) - centre
    plain = (rows @ (gaps * path.scale**2).T)[:, None, :] * path.outside[:, None]
    return inner(path.along(rows)) + plain.reshape(len(rows), -1)


def _quadratic_scores(
    paths: list[_Path], origin: Array, means: Array, bias: Array, block: Block
) -> Block:
    rows = shifted(dense(block), origin)
    lengths = [p.squared_lengths(shifted(rows, m)) for p, m in zip(paths, means, strict=True)]
    return beside(rows, bias) - namespace(rows).stack(lengths, 2) / 2


def _scorer(training: Sample, settings: Settings) -> Scorer:
    """Return the function that gives a row's scores for each α and class, in that order."""
    classes = describe(training)
    priors = classes.priors(settings) * (classes.counts > 0)
    if settings.pooling is not None:
        loads = [classes.loads(settings.pooling, label) for label in range(len(priors))]
        paths = [_path(classes, own, settings) for own in loads]
        bias = log_of(priors) - np.stack([path.log_dets for path in paths], axis=1) / 2
        return functools.partial(_quadratic_scores, paths, classes.origin, classes.means, bias)
    path = _path(classes, classes.loads(), settings)
    centre = classes.centre(classes.counts)
    gaps = (classes.means - centre) * classes.varying
    bias = (log_of(priors) - path.squared_lengths(gaps).T / 2).ravel()
    table = (path.gains[:, :, None] * path.along(gaps).T[:, None, :]).reshape(-1, len(bias))
    if path.span is not None:
        inner = Affine(None, table, bias)
        return functools.partial(_wide_linear_scores, path, classes.origin + centre, gaps, inner)
    weights = path.vectors @ table
    return Affine.about(classes.origin, weights, bias - centre @ weights)


def _block_hits(
    scorers: Mapping[int, Scorer], block: Block, labels: Block, weights: Block | None, folds: Block
) -> Array:
    labels, folds, hits = host(labels), host(folds), np.zeros(len(GRID))
    weights = np.ones(len(labels)) if weights is None else host(weights)
    for fold, scorer in scorers.items():
        if len(held := np.flatnonzero((folds == fold) & (weights > 0))):
            scores = scorer(picked(block, held)).reshape(len(held), len(GRID), -1)
            hits += weights[held] @ (host(scores.argmax(2)) == labels[held, None])
    return hits


def _hits(data: Labelled, folds: Any, scorers: Mapping[int, Scorer]) -> Array:
    """Return, for each α, the weight of the rows that their fold's scorer gets right."""
    step = max(64, min(8192, 2**21 // (data.rows.shape[1] + len(GRID) * data.n_classes // FOLDS)))
    work = functools.partial(_block_hits, scorers)
    return data.rows.reduce(work, operator.add, data.labels, data.weights, folds, step=step)


def _fold_moments(
    n_classes: int, detail: Detail, block: Block, labels: Block, weights: Block | None, folds: Block
) -> list[ClassMoments]:
    counts = 1.0 if weights is None else host(weights)
    shares = [counts * (host(folds) == fold) for fold in range(FOLDS)]
    return [class_moments(block, labels, share, n_classes, detail) for share in shares]


def _merge_folds(first: list[ClassMoments], second: list[ClassMoments]) -> list[ClassMoments]:
    return list(map(ClassMoments.merge, first, second))


def _wide_hits(kept: KeptRows, folds: Array, settings: Settings, n_jobs: int | None) -> Array:
    """Score one fold at a time, since each scorer holds a copy of its training rows."""
    hits = np.zeros(len(GRID))
    for fold in np.unique(folds):
        held = folds == fold
        scorers = {fold: _scorer(kept.only(~held), settings)}
        hits += _hits(kept.only(held).labelled(n_jobs), folds[held], scorers)
        del scorers
    return hits


def cross_validate(
    data: Labelled, folds: Any, settings: Settings, detail: Detail
) -> tuple[Sample, Array]:
    """Return the sample of all the rows, and the held-out accuracy for each α of `GRID`.

    `folds` gives each row's fold. Tall data takes two passes: the folds' moments, then scoring.
    """
    if data.wide:
        kept, folds = keep_rows(data), host(folds)
        folds = folds if data.weights is None else folds[host(data.weights) > 0]
        return kept, _wide_hits(kept, folds, settings, data.rows.n_jobs) / kept.counts.sum()
    work = functools.partial(_fold_moments, data.n_classes, detail)
    step = moments_step(data, detail, copies=FOLDS)
    parts = data.rows.reduce(work, _merge_folds, data.labels, data.weights, folds, step=step)
    scorers = {
        fold: _scorer(
            functools.reduce(ClassMoments.merge, parts[:fold] + parts[fold + 1 :]), settings
        )
        for fold in range(FOLDS)
        if parts[fold].counts.any()
    }
    whole = functools.reduce(ClassMoments.merge, parts)
    return whole, _hits(data, folds, scorers) / whole.counts.sum()


def best_shrinkage(accuracies: Array) -> float:
    """Return the α of the best accuracy, and of several the largest, whose model varies least."""
    return float(GRID[np.flatnonzero(accuracies >= accuracies.max() - 1e-12)[-1]])
