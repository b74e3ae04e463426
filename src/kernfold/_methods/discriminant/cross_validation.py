"""The held-out accuracy of every shrinkage on a grid, by cross-validation."""

import functools
import operator
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ..._arrays import Array, Block, floats, picked, to_device, to_host
from ..._backends import class_moments
from ..._moments.sums import ClassMoments, Detail
from ...errors import InvalidParameterError
from ..copies import find_copies
from ..folds import dealt_by_class, first_of_each, splits_of
from .classes import Settings
from .scores import Scorer
from .shrinkage_path import GRID, path_classifier
from .statistics import (
    ClassStatistics,
    KeptRows,
    Labelled,
    moments_of,
    moments_step,
    statistics_of,
)

_MOST_AT_ONCE = 10
"""Up to this many folds share their two passes. Each holds its moments and its scorer meanwhile."""

_BLOCK_ENTRIES = 2**21
"""The entries of a block of held-out rows together with their scores: 16 MB."""


def _block_hits(
    classifiers: Mapping[int, Scorer],
    block: Block,
    labels: Block,
    weights: Block | None,
    folds: Block,
) -> Array:
    labels = to_host(labels)
    folds = to_host(folds)
    weights = np.ones(len(labels)) if weights is None else to_host(weights)
    hits = np.zeros(len(GRID))
    for fold, classify in classifiers.items():
        held_out = np.flatnonzero((folds == fold) & (weights > 0))
        if not len(held_out):
            continue
        truth = to_device(labels[held_out, None].astype(np.intp), like=block)
        is_right = floats(classify(picked(block, held_out)) == truth)
        hits += to_host(floats(to_device(weights[held_out], like=block)) @ is_right)
    return hits


def _hits(
    data: Labelled, folds: Any, classifiers: Mapping[int, Scorer], settings: Settings
) -> Array:
    """Return, for each α, the weight of the rows that their fold's classifier gets right."""
    scores_per_row = len(GRID)
    if settings.pooling is None:  # LDA scores all classes at once, and QDA one at a time
        scores_per_row *= data.n_classes
    entries_per_row = data.rows.shape[1] + scores_per_row // len(classifiers)
    step = max(64, min(8192, _BLOCK_ENTRIES // entries_per_row))
    work = functools.partial(_block_hits, classifiers)
    return data.rows.reduce(work, operator.add, data.labels, data.weights, folds, step=step)


def _split_hits(
    data: Labelled,
    whole: ClassStatistics,
    train: Array,
    test: Array,
    settings: Settings,
    detail: Detail,
) -> Array:
    """Fit to the rows with the weights `train`, and return `_hits` for the weights `test`."""
    training: ClassStatistics
    if isinstance(whole, KeptRows):
        is_kept = slice(None) if data.weights is None else to_host(data.weights) > 0
        training = whole.weighted(train[is_kept])
        held_out = whole.weighted(test[is_kept]).labelled(data.rows.n_jobs)
    else:
        training = moments_of(replace(data, weights=train), detail)
        held_out = replace(data, weights=test)
    one_fold = np.zeros(held_out.rows.shape[0], np.uint8)
    return _hits(held_out, one_fold, {0: path_classifier(training, settings)}, settings)


def on_splits(
    data: Labelled, splits: Iterable[tuple[Array, Array]], settings: Settings, detail: Detail
) -> tuple[ClassStatistics, Array]:
    """Return the statistics of all the rows, and the held-out accuracy for each α of `GRID`.

    Each split, the positions of the rows to fit and to test, takes two passes of its own.
    """
    n = data.rows.shape[0]
    weights = np.ones(n) if data.weights is None else to_host(data.weights)
    whole = statistics_of(data, detail)
    hits = np.zeros(len(GRID))
    tested = 0.0
    for train_rows, test_rows in splits:
        # A row counts as often as a split lists it.
        train = weights * np.bincount(train_rows, minlength=n)
        test = weights * np.bincount(test_rows, minlength=n)
        if train.any() and test.any():
            hits += _split_hits(data, whole, train, test, settings, detail)
            tested += test.sum()
    if not tested:
        raise InvalidParameterError(
            "No split of cv has rows with a weight both to fit and to test. Give other splits.",
            "cv",
        )
    return whole, hits / tested


def _fold_moments(
    n_classes: int,
    detail: Detail,
    count: int,
    block: Block,
    labels: Block,
    weights: Block | None,
    folds: Block,
) -> list[ClassMoments]:
    labels = to_host(labels)
    folds = to_host(folds)
    weights = 1.0 if weights is None else to_host(weights)
    return [
        class_moments(block, labels, np.where(folds == fold, weights, 0.0), n_classes, detail)
        for fold in range(count)
    ]


def _merge_folds(first: list[ClassMoments], second: list[ClassMoments]) -> list[ClassMoments]:
    return list(map(ClassMoments.merge, first, second))


def on_folds(
    data: Labelled, groups: Array | None, count: int, settings: Settings, detail: Detail
) -> tuple[ClassStatistics, Array]:
    """Do as `on_splits` does, for `count` folds that keep groups, or else copies, together."""
    if groups is None:
        originals = find_copies(data.rows, data.weights).originals
    else:
        originals = first_of_each(groups)
    folds = dealt_by_class(data.labels, data.weights, count, originals)
    if data.wide or count > _MOST_AT_ONCE:
        return on_splits(data, splits_of(to_host(folds), count), settings, detail)

    # One pass sums the moments of every fold, and a second scores each fold by a fit to the others.
    work = functools.partial(_fold_moments, data.n_classes, detail, count)
    step = moments_step(data, detail, copies=count)
    by_fold = data.rows.reduce(work, _merge_folds, data.labels, data.weights, folds, step=step)
    classifiers = {}
    for fold, own in enumerate(by_fold):
        if own.counts.any():
            others = by_fold[:fold] + by_fold[fold + 1 :]
            training = functools.reduce(ClassMoments.merge, others)
            classifiers[fold] = path_classifier(training, settings)
    whole = functools.reduce(ClassMoments.merge, by_fold)
    return whole, _hits(data, folds, classifiers, settings) / whole.counts.sum()


def best_shrinkage(accuracies: Array) -> float:
    """Return the α of the best accuracy, and of several the largest, whose model varies least."""
    is_best = accuracies >= accuracies.max() - 1e-12  # sums of weights may round apart
    return float(GRID[is_best].max())
