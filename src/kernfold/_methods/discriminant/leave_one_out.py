"""Each training row's scores from a fit without it, in closed form.

Without a row x of class c, whose count is n and whose mean μ is x − z, the class's scatter loses
g z zᵀ and x lies g z from the new mean, where g = n / (n − 1). So every covariance is a matrix that
does not depend on the row, less a term of rank one, and Sherman and Morrison's formula inverts it.
"""

import functools
import operator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._arrays import Array, Block, beside, dense, host, namespace, shifted, squared_norms
from ..._engines.by_class import class_sums, less_by_class
from ...errors import ComputationError, InvalidInputError
from . import scores
from .classes import Classes, Settings
from .quadratic import Whitener, comparable_roots, whitening_root
from .sample import Labelled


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
        if len(lost := np.flatnonzero(host(left) <= self.least)):
            raise ComputationError(
                f"Row {int(positions[lost[0]])} cannot be left out in closed form: it alone gives "
                "the covariance one of its directions, as every row does when features outnumber "
                "rows. Fit with shrinkage or a larger ridge."
            )
        return left


def _linear_scores(
    parts: _Downdate, load: float, white_means: Array, bias: Array, block: Block, *columns: Any
) -> Block:
    labels = np.asarray(host(columns[0]), np.intp)
    white = parts.whitener(0, parts.residuals(block, labels))
    rows, own = beside(white, np.arange(len(labels))), beside(white, labels)
    growth, lengths = beside(white, parts.growth[labels]), squared_norms(white)
    # The row's gap from class j is z + (μ_c − μ_j), whitened.
    toward = white @ beside(white, white_means.T)
    toward = toward[rows, own][:, None] - toward
    apart = np.stack([squared_norms(white_means - white_means[c]) for c in np.unique(labels)])
    apart = beside(white, apart[np.unique(labels, return_inverse=True)[1]])
    overlaps, distances = lengths[:, None] + toward, lengths[:, None] + 2 * toward + apart
    overlaps[rows, own], distances[rows, own] = growth * lengths, growth**2 * lengths
    left = parts.remaining(load * growth * lengths, columns[1])
    return beside(white, bias) - (distances + (load * growth / left)[:, None] * overlaps**2) / 2


def _quadratic_scores(
    parts: _Downdate, loads: Array, bias: Array, block: Block, *columns: Any
) -> Block:
    labels = np.asarray(host(columns[0]), np.intp)
    residuals, positions = parts.residuals(block, labels), np.asarray(host(columns[1]))
    xp, n_classes = namespace(residuals), len(parts.means)
    out = beside(residuals, np.empty((len(labels), n_classes)))
    for number, load in enumerate(loads):
        label, is_own = number % n_classes, number >= n_classes
        chosen = np.flatnonzero((labels == label) == is_own)
        if not len(chosen):
            continue
        at, theirs = beside(residuals, chosen), labels[chosen]
        growth = beside(residuals, parts.growth[theirs])
        if is_own:
            white = parts.whitener(number, residuals[at])
            gaps = growth[:, None] * white
        else:
            gaps = less_by_class(residuals[at], parts.means[label] - parts.means, theirs)
            gaps = parts.whitener(number, gaps)
            white = parts.whitener(number, residuals[at]) if load else 0 * gaps
        left = parts.remaining(load * growth * squared_norms(white), positions[chosen])
        distances = squared_norms(gaps) + load * growth / left * (white * gaps).sum(1) ** 2
        out[at, label] = bias[number] - (distances + xp.log(left)) / 2
    return out


def _residual_sums(origin: Array, means: Array, block: Block, labels: Block) -> Array:
    labels = np.asarray(host(labels), np.intp)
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

    def downdate(roots: list[Any]) -> _Downdate:
        growth = classes.counts / (classes.counts - 1)
        least = 1e-11 if settings.ridge or settings.shrinkage else 1e-7
        return _Downdate(classes.origin, classes.means, growth, Whitener.of(roots, classes), least)

    if settings.pooling is None:
        loads = keep * classes.loads(less=0)
        covariance = classes.covariance(loads, classes.added(classes.loads(), settings))
        root = whitening_root(covariance, classes)
        white_means = root.whiten(classes.means - classes.means.mean(axis=0))
        work = functools.partial(
            _linear_scores, downdate([root]), loads[0], white_means, log_priors
        )
    else:
        # One covariance for each class when another class loses the row, then when it does itself.
        pairs, downdates = [], []
        for step in (1, 0):
            for label in range(n_classes):
                loser = (label + step) % n_classes
                loads = keep * classes.loads(settings.pooling, label, less=loser)
                added = classes.added(classes.loads(settings.pooling, label), settings)
                pairs.append((loads, added))
                downdates.append(loads[loser])
        roots = comparable_roots(pairs, classes, settings)
        bias = np.tile(log_priors, 2) - np.array([root.log_det for root in roots]) / 2
        work = functools.partial(_quadratic_scores, downdate(roots), np.array(downdates), bias)
    columns = (data.labels, data.rows.positions())
    return scores.apply(data.rows, work, n_classes, scores.softmax, columns)
