"""Each training row's scores from a fit without it, in closed form.

Without a row x of class c, whose count is n and whose mean μ is x − z, the class's scatter loses
g z zᵀ and x lies g z from the new mean, where g = n / (n − 1). So every covariance is a matrix that
does not depend on the row, less a term of rank one, and Sherman and Morrison's formula inverts it.
"""

import functools
import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..._arrays import Array, Block, dense, namespace, shifted, squared_norms, to_device, to_host
from ..._messages import Message
from ..._moments.by_class import class_sums, less_by_class, picked
from ...errors import ComputationError, InvalidInputError
from . import scores
from .classes import Classes, Settings
from .linear import fit_linear
from .quadratic import Whitener, comparable_roots, fit_quadratic, whitening_root
from .sample import Labelled

_MOST_CANCELLED = 1e5
"""Squared distances from a longer point come from differences: the expansion would err by 1e-11."""


@dataclass(frozen=True)
class _Downdate:
    """The parts of the formula that LDA and QDA share."""

    origin: Array
    means: Array
    growth: Array
    whitener: Whitener
    least: float

    def residuals(self, block: Block, labels: Array) -> Block:
        return less_by_class(shifted(dense(block), self.origin), self.means, labels)

    def remaining(self, leverages: Block, positions: Any) -> Block:
        """Return the share of the variance along each row's own direction that outlasts the row."""
        left = 1 - leverages
        if len(lost := np.flatnonzero(to_host(left) <= self.least)):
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
    parts: _Downdate, load: float, white_means: Array, bias: Array, block: Block, *columns: Any
) -> Block:
    """Return the scores less ‖z‖² / 2. Row c of `bias` holds those of the mean of class c."""
    labels = np.asarray(to_host(columns[0]), np.intp)
    white = parts.whitener(0, parts.residuals(block, labels))
    rows, own = to_device(np.arange(len(labels)), like=white), to_device(labels, like=white)
    growth, lengths = to_device(parts.growth[labels], like=white), squared_norms(white)
    left = parts.remaining(load * growth * lengths, columns[1])
    # The row's gap from class j is z + (μ_c − μ_j), whitened. These are its products with z.
    overlaps = white @ to_device(-white_means.T, like=white)
    overlaps += (lengths - overlaps[rows, own])[:, None]
    out = overlaps * (-load * growth / left / 2)[:, None]
    out -= 1
    out *= overlaps
    out[rows, own] = -(1 + growth**2 / left) * lengths / 2
    out += to_device(bias, like=white)[own]
    return out


def _quadratic_scores(
    parts: _Downdate, loads: Array, bias: Array, block: Block, *columns: Any
) -> Block:
    labels, positions = np.asarray(to_host(columns[0]), np.intp), np.asarray(to_host(columns[1]))
    rows, n_classes = shifted(dense(block), parts.origin), len(parts.means)
    residuals, growth = (
        less_by_class(rows, parts.means, labels),
        to_device(parts.growth[labels], like=rows),
    )

    def score(number: int, gaps: Block, white: Block, gains: Block, places: Array) -> Block:
        left = parts.remaining(gains * squared_norms(white), places)
        overlaps = namespace(gaps).einsum("ij,ij->i", white, gaps)
        distances = squared_norms(gaps) + gains / left * overlaps**2
        return bias[number] - (distances + namespace(gaps).log(left)) / 2

    out = namespace(rows).empty((n_classes, len(labels)), dtype=rows.dtype, device=rows.device)
    for label, mean in enumerate(parts.means):
        gaps, is_own = parts.whitener(label, shifted(rows, mean)), labels == label
        if loads[label]:
            gains = loads[label] * growth * to_device(~is_own, like=rows)
            out[label] = score(label, gaps, parts.whitener(label, residuals), gains, positions)
        else:  # without pooling, the other classes' rows are no part of this covariance
            out[label] = bias[label] - squared_norms(gaps) / 2
        if is_own.any():
            number, at = n_classes + label, to_device(np.flatnonzero(is_own), like=rows)
            white, gains = parts.whitener(number, residuals[at]), loads[number] * growth[at]
            out[label, at] = score(
                number, parts.growth[label] * white, white, gains, positions[is_own]
            )
    return out.T


def _with_lone_rows(
    left_out: Callable[..., Block], whole: scores.Scorer, lone: Array, block: Block, *columns: Any
) -> Block:
    """Score the only row of a class by the whole fit, to which it adds nothing but that class."""
    labels, out = np.asarray(to_host(columns[0]), np.intp), left_out(block, *columns)
    if len(rows := np.flatnonzero(lone[labels])):
        out[to_device(rows, like=out)] = whole(picked(block, rows))
        out[to_device(rows, like=out), to_device(labels[rows], like=out)] = -np.inf
    return out


def _residual_sums(origin: Array, means: Array, block: Block, labels: Block) -> Array:
    labels = np.asarray(to_host(labels), np.intp)
    sums = class_sums(shifted(block, origin), labels, None, len(means))
    counts = np.bincount(labels, minlength=len(means))[:, None]
    return np.hstack([counts, sums - counts * means])


def _check_training_rows(data: Labelled, classes: Classes, step: int, one_unit: bool) -> None:
    """Refuse rows whose counts or means are not the sample's: the formula would be nonsense."""
    work = functools.partial(_residual_sums, classes.origin, classes.means)
    totals = data.rows.reduce(work, operator.add, data.labels, step=step)
    variances = classes.total.max() if one_unit else classes.total
    slack = 1e-6 * np.sqrt(variances) + 1e-9 * np.abs(classes.means)
    if (np.abs(totals[:, 0] - classes.counts) > 1e-6).any() or (
        np.abs(totals[:, 1:]) > classes.counts[:, None] * slack
    ).any():
        raise InvalidInputError(
            "leave_one_out_proba needs exactly the rows and labels that the model was fitted to, "
            "but these have other class counts or means. For new rows use predict_proba. After a "
            "fit with sample_weight, give each row as many times as its weight."
        )


def leave_one_out(data: Labelled, classes: Classes, settings: Settings, one_unit: bool) -> Any:
    """Return the (n, C) posteriors. The priors, α, its target and the ridge are held fixed.

    `one_unit` says that the features are computed in a common unit, so that the rounding in the
    smallest of them is as large as that in the largest.
    """
    n_classes, keep = len(classes.counts), 1 - settings.shrinkage
    _check_training_rows(data, classes, scores.scoring_step(data.rows, n_classes), one_unit)
    log_priors = scores.log_of(classes.priors(settings))

    lone = classes.counts < 1.5

    def downdate(roots: list[Any]) -> _Downdate:
        growth = np.divide(classes.counts, classes.counts - 1, np.zeros(n_classes), where=~lone)
        least = 1e-11 if settings.ridge or settings.shrinkage else 1e-7
        return _Downdate(classes.origin, classes.means, growth, Whitener.of(roots, classes), least)

    if settings.pooling is None:
        loads = classes.loads(less=0).times(keep)
        covariance = classes.covariance(loads, classes.added(classes.loads(), settings))
        root = whitening_root(covariance, classes)
        white_means = root.whiten(classes.means - classes.means.mean(axis=0))
        bias = log_priors - _squared_gaps(white_means) / 2
        work = functools.partial(_linear_scores, downdate([root]), loads.pooled, white_means, bias)
    else:
        # One covariance for each class when another class loses the row, then when it does itself.
        pairs, downdates = [], []
        for step in (1, 0):
            for label, pooling in enumerate(classes.poolings(settings)):
                loser = (label + step) % n_classes
                loads = classes.loads(pooling, label, less=loser).times(keep)
                added = classes.added(classes.loads(pooling, label), settings)
                pairs.append((loads, added))
                downdates.append(loads.of(loser))
        roots = comparable_roots(pairs, classes, settings)
        bias = np.tile(log_priors, 2) - np.array([root.log_det for root in roots]) / 2
        work = functools.partial(_quadratic_scores, downdate(roots), np.array(downdates), bias)
    if lone.any():
        plain = replace(settings, solver="svd", n_components=None)
        whole = (fit_linear if settings.pooling is None else fit_quadratic)(classes, plain)
        work = functools.partial(_with_lone_rows, work, whole.scores, lone)
    columns = (data.labels, data.rows.positions())
    return scores.apply(data.rows, work, n_classes, scores.softmax, columns)
