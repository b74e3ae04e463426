"""Each training row's scores from a fit without it, in closed form.

Without a row x of class c, whose count is n and whose mean μ is x − z, the class's scatter loses
g z zᵀ and x lies g z from the new mean, where g = n / (n − 1). So every covariance is a matrix that
does not depend on the row, less a term of rank one, and Sherman and Morrison's formula inverts it.

In coordinates that whiten the first matrix, the covariance is I − a w wᵀ, where w is the whitened z
and a is g times the coefficient of the class's scatter. Its determinant is 1 − a ‖w‖², called the
remaining share below, and the squared length of a vector v is ‖v‖² + a (v·w)² / (1 − a ‖w‖²).
"""

import functools
import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..._arrays import (
    Array,
    Block,
    dense,
    namespace,
    picked,
    shifted,
    squared_norms,
    to_device,
    to_host,
)
from ..._messages import Message
from ..._moments.by_class import class_sums, less_by_class
from ...errors import ComputationError, InvalidInputError
from . import scores
from .classes import Classes, Settings
from .covariance import Root
from .linear import fit_linear
from .quadratic import Whitener, comparable_roots, fit_quadratic, whitening_root
from .statistics import Labelled

_MOST_CANCELLED = 1e5
"""Squared distances from a longer point come from differences: the expansion would err by 1e-11."""

_LEAST_REMAINING = 1e-7
"""Without a ridge or shrinkage, a smaller remaining share is 0 but for rounding."""

_LEAST_REMAINING_REGULARIZED = 1e-11
"""With either, the true share is positive, and only one this small has too few correct digits."""


@dataclass(frozen=True)
class _Downdate:
    """The parts of the formula that LDA and QDA share. `growth` is each class's g."""

    origin: Array
    means: Array
    growth: Array
    whitener: Whitener
    least: float

    def residuals(self, block: Block, labels: Array) -> Block:
        """Return each row's z."""
        return less_by_class(shifted(dense(block), self.origin), self.means, labels)

    def remaining(self, leverages: Block, positions: Any) -> Block:
        """Return each row's remaining share, from its leverage a ‖w‖². Refuse one of 0."""
        left = 1 - leverages
        lost = np.flatnonzero(to_host(left) <= self.least)
        if len(lost):
            raise ComputationError(
                Message(
                    "Row {row} cannot be left out in closed form: it alone gives the covariance "
                    "one of its directions, as every row does when features outnumber rows.",
                    "Fit with {shrinkage} or a larger ridge.",
                    row=int(positions[lost[0]]),
                )
            )
        return left


def _squared_gaps(points: Array) -> Array:
    """Return the squared distance between each pair of points, which lie about 0."""
    lengths = squared_norms(points)
    gaps = points @ (-2 * points.T)
    gaps += lengths
    gaps += lengths[:, None]
    for far in np.flatnonzero(lengths > _MOST_CANCELLED):
        gaps[far] = squared_norms(points - points[far])
    return gaps


def _linear_scores(
    parts: _Downdate,
    coefficient: float,
    white_means: Array,
    bias: Array,
    block: Block,
    labels: Block,
    positions: Any,
) -> Block:
    """Return the scores less ‖w‖² / 2. Row c of `bias` holds those of the mean of class c."""
    labels = np.asarray(to_host(labels), np.intp)
    white = parts.whitener(0, parts.residuals(block, labels))
    rows = to_device(np.arange(len(labels)), like=white)
    own = to_device(labels, like=white)
    growth = to_device(parts.growth[labels], like=white)
    lengths = squared_norms(white)
    left = parts.remaining(coefficient * growth * lengths, positions)

    # The row's gap from class j is v = w + (μ_c − μ_j), whitened. These are the products v·w.
    overlaps = white @ to_device(-white_means.T, like=white)
    overlaps += (lengths - overlaps[rows, own])[:, None]
    # Since ‖v‖² = ‖μ_c − μ_j‖² + 2 v·w − ‖w‖², the score is bias − v·w − a (v·w)² / (2 left).
    out = overlaps * (-coefficient * growth / left / 2)[:, None]
    out -= 1
    out *= overlaps
    # The row's own mean moves too, so that v = g w.
    out[rows, own] = -(1 + growth**2 / left) * lengths / 2
    out += to_device(bias, like=white)[own]
    return out


def _quadratic_scores(
    parts: _Downdate, coefficients: Array, bias: Array, block: Block, labels: Block, positions: Any
) -> Block:
    """Return the scores. `_quadratic_scorer` says how the 2 C covariances are numbered."""
    xp = namespace(block)
    n_classes = len(parts.means)
    labels = np.asarray(to_host(labels), np.intp)
    positions = np.asarray(to_host(positions))
    rows = shifted(dense(block), parts.origin)
    residuals = less_by_class(rows, parts.means, labels)
    growth = to_device(parts.growth[labels], like=rows)

    def score(number: int, v: Block, w: Block, a: Block, places: Array) -> Block:
        left = parts.remaining(a * squared_norms(w), places)
        overlaps = xp.einsum("ij,ij->i", w, v)
        distances = squared_norms(v) + a / left * overlaps**2
        return bias[number] - (distances + xp.log(left)) / 2

    out = xp.empty((n_classes, len(labels)), dtype=rows.dtype, device=rows.device)
    for label, mean in enumerate(parts.means):
        is_own = labels == label
        gaps = parts.whitener(label, shifted(rows, mean))
        if coefficients[label]:
            a = coefficients[label] * growth
            a[to_device(is_own, like=rows)] = 0  # the class's own rows are scored below
            out[label] = score(label, gaps, parts.whitener(label, residuals), a, positions)
        else:  # without pooling, the other classes' rows are no part of this covariance
            out[label] = bias[label] - squared_norms(gaps) / 2
        if is_own.any():
            number = n_classes + label
            own = to_device(np.flatnonzero(is_own), like=rows)
            white = parts.whitener(number, residuals[own])
            a = coefficients[number] * growth[own]
            gaps = parts.growth[label] * white
            out[label, own] = score(number, gaps, white, a, positions[is_own])
    return out.T


def _with_lone_rows(
    left_out: Callable[..., Block],
    whole: scores.Scorer,
    is_lone: Array,
    block: Block,
    labels: Block,
    positions: Any,
) -> Block:
    """Score the only row of a class by the whole fit, to which it adds nothing but that class."""
    out = left_out(block, labels, positions)
    labels = np.asarray(to_host(labels), np.intp)
    lone_rows = np.flatnonzero(is_lone[labels])
    if len(lone_rows):
        places = to_device(lone_rows, like=out)
        out[places] = whole(picked(block, lone_rows))
        out[places, to_device(labels[lone_rows], like=out)] = -np.inf
    return out


def _residual_sums(origin: Array, means: Array, block: Block, labels: Block) -> Array:
    """Return a row for each class: its count, and then the sum of its rows less its mean."""
    labels = np.asarray(to_host(labels), np.intp)
    sums = to_host(class_sums(shifted(block, origin), labels, None, len(means)))
    counts = np.bincount(labels, minlength=len(means))[:, None]
    return np.hstack([counts, sums - counts * means])


def _check_training_rows(data: Labelled, classes: Classes, step: int, one_unit: bool) -> None:
    """Refuse rows whose counts or means are not the fit's, since the formula would not hold."""
    work = functools.partial(_residual_sums, classes.origin, classes.means)
    totals = data.rows.reduce(work, operator.add, data.labels, step=step)
    variances = classes.total.max() if one_unit else classes.total
    slack = 1e-6 * np.sqrt(variances) + 1e-9 * np.abs(classes.means)
    counts_differ = np.abs(totals[:, 0] - classes.counts) > 1e-6
    means_differ = np.abs(totals[:, 1:]) > classes.counts[:, None] * slack
    if counts_differ.any() or means_differ.any():
        raise InvalidInputError(
            "leave_one_out_proba needs exactly the rows and labels that the model was fitted to, "
            "but these have other class counts or means. For new rows use predict_proba. After a "
            "fit with sample_weight, give each row as many times as its weight."
        )


def _has_one_row(classes: Classes) -> Array:
    return classes.counts < 1.5  # the counts are whole numbers but for rounding


def _downdate(roots: list[Root], classes: Classes, settings: Settings) -> _Downdate:
    counts = classes.counts
    growth = np.divide(counts, counts - 1, np.zeros(len(counts)), where=~_has_one_row(classes))
    is_regularized = settings.ridge or settings.shrinkage
    least = _LEAST_REMAINING_REGULARIZED if is_regularized else _LEAST_REMAINING
    return _Downdate(classes.origin, classes.means, growth, Whitener.of(roots, classes), least)


def _linear_scorer(classes: Classes, settings: Settings) -> Callable[..., Block]:
    # The pooled covariance has the same divisor whichever class loses the row.
    coefficients = classes.coefficients(less=0).times(1 - settings.shrinkage)
    added = classes.added(classes.coefficients(), settings)
    root = whitening_root(classes.covariance(coefficients, added), classes)
    white_means = root.whiten(classes.means - classes.means.mean(axis=0))
    bias = scores.log_of(classes.priors(settings)) - _squared_gaps(white_means) / 2
    parts = _downdate([root], classes, settings)
    return functools.partial(_linear_scores, parts, coefficients.pooled, white_means, bias)


def _quadratic_scorer(classes: Classes, settings: Settings) -> Callable[..., Block]:
    """Return the scorer of a QDA, which takes two covariances for each class.

    Number j is that of class j when another class loses the row, and C + j when it does itself.
    """
    n_classes = len(classes.counts)
    covariances = []
    of_lost_row = []
    for is_own in (False, True):
        for label, pooling in enumerate(classes.poolings(settings)):
            loser = label if is_own else (label + 1) % n_classes
            unshrunk = classes.coefficients(pooling, label, less=loser)
            coefficients = unshrunk.times(1 - settings.shrinkage)
            added = classes.added(classes.coefficients(pooling, label), settings)
            covariances.append((coefficients, added))
            of_lost_row.append(coefficients.of(loser))
    roots = comparable_roots(covariances, classes, settings)
    log_priors = scores.log_of(classes.priors(settings))
    bias = np.tile(log_priors, 2) - np.array([root.log_det for root in roots]) / 2
    parts = _downdate(roots, classes, settings)
    return functools.partial(_quadratic_scores, parts, np.array(of_lost_row), bias)


def leave_one_out(data: Labelled, classes: Classes, settings: Settings, one_unit: bool) -> Any:
    """Return the (n, C) posteriors. The priors, α, its target and the ridge are held fixed.

    `one_unit` says that the features are computed in a common unit, so that the rounding in the
    smallest of them is as large as that in the largest.
    """
    n_classes = len(classes.counts)
    _check_training_rows(data, classes, scores.scoring_step(data.rows, n_classes), one_unit)
    is_linear = settings.pooling is None
    work = _linear_scorer(classes, settings) if is_linear else _quadratic_scorer(classes, settings)
    is_lone = _has_one_row(classes)
    if is_lone.any():
        plain = replace(settings, solver="svd", n_components=None)
        whole = fit_linear(classes, plain) if is_linear else fit_quadratic(classes, plain)
        work = functools.partial(_with_lone_rows, work, whole.scores, is_lone)
    columns = (data.labels, data.rows.positions())
    return scores.apply(data.rows, work, n_classes, scores.softmax, columns)
