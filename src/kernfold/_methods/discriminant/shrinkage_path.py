"""The classifiers for a whole grid of shrinkages α, from one eigendecomposition.

With target T and ridge R, the covariance is (1 − α)(Σ + R) + α(T + R). On the scale where the
diagonal T + R is the identity, it has the eigenvectors of Σ + R for every α, and an eigenvalue λ
becomes (1 − α) λ + α.
"""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._arrays import Array, Block, dense, namespace, shifted, to_device
from .centred_rows import CentredRows
from .classes import Classes, ScatterCoefficients, Settings, describe
from .covariance import DenseCovariance, SpanCovariance, inverse_roots, log_units
from .linear import Affine
from .scores import Scorer, log_of
from .statistics import ClassStatistics

GRID = np.concatenate([np.logspace(-8, -1, 22)[:-1], np.logspace(-1, 0, 11)])
"""Three steps a decade from 1e-8, and ten in the last, where the covariance changes most."""


@dataclass(frozen=True)
class _Path:
    """x Σ⁻¹ y for each α: ``(along(x) * along(y)) @ gains + (x * scale²) @ y * outside``.

    Attributes
    ----------
    scale : ndarray of shape (d,)
    vectors : ndarray of shape (d, r), or (n, r) for wide data
        The eigenvectors, as weights on the features or on the rows of `span`.
    gains : ndarray of shape (r, len(GRID))
    log_dets : ndarray of shape (len(GRID),)
    span, outside
        Only for wide data: its centred rows, and for each α the inverse of the variance in the
        directions that they do not span.
    """

    scale: Array
    vectors: Array
    gains: Array
    log_dets: Array
    span: CentredRows | None = None
    outside: Any = None

    def along(self, rows: Block) -> Block:
        """Return the rows' products with the eigenvectors."""
        if self.span is not None:
            rows = self.span.products(rows * self.scale**2)
        return rows @ to_device(self.vectors, like=rows)

    def squared_lengths(self, rows: Block) -> Block:
        """Return x Σ⁻¹ x for each row x and each α."""
        lengths = self.along(rows) ** 2 @ to_device(self.gains, like=rows)
        if self.span is None:
            return lengths
        return lengths + np.outer(rows**2 @ self.scale**2, self.outside)


def _tall_path(covariance: DenseCovariance, scale: Array) -> _Path:
    values, vectors = np.linalg.eigh(covariance.on_scale(scale))
    shrunk = np.outer(values.clip(0), 1 - GRID) + GRID
    log_dets = np.log(shrunk).sum(axis=0) + log_units(scale)
    return _Path(scale, scale[:, None] * vectors, 1 / shrunk, log_dets)


def _wide_path(covariance: SpanCovariance, scale: Array) -> _Path:
    # Outside the span of the rows the variance must be the same in every direction. That holds only
    # for a ridge in proportion to the target, so the median proportion stands in for all.
    ridges = (covariance.added * scale**2)[scale > 0]
    ridge = np.median(ridges) if len(ridges) else 0
    floor = (1 - GRID) * ridge + GRID
    values, vectors = covariance.spectrum(scale)
    shrunk = np.outer(values, 1 - GRID) + floor
    log_dets = np.log(shrunk / floor).sum(axis=0) + len(ridges) * np.log(floor) + log_units(scale)
    # The gain is (1 / shrunk − 1 / floor) / λ, since an eigenvector Vᵀu has the squared length λ.
    gains = (GRID - 1) / (shrunk * floor)
    used = np.flatnonzero(vectors.any(axis=1))
    return _Path(scale, vectors[used], gains, log_dets, covariance.span.only(used), 1 / floor)


def _path(classes: Classes, coefficients: ScatterCoefficients, settings: Settings) -> _Path:
    ridge = classes.ridge(settings)
    scale = inverse_roots(classes.target(coefficients, settings) + ridge)
    covariance = classes.covariance(coefficients, ridge)
    if isinstance(covariance, DenseCovariance):
        return _tall_path(covariance, scale)
    return _wide_path(covariance, scale)


def _wide_linear_scores(
    path: _Path, centre: Array, gaps: Array, inside: Affine, block: Block
) -> Any:
    rows = dense(block) - centre
    outside = (rows @ (gaps * path.scale**2).T)[:, None, :] * path.outside[:, None]
    return inside(path.along(rows)) + outside.reshape(len(rows), -1)


def _linear_best(scorer: Scorer, block: Block) -> Block:
    return scorer(block).reshape(block.shape[0], len(GRID), -1).argmax(2)


def _linear_classifier(classes: Classes, log_priors: Array, settings: Settings) -> Scorer:
    # A score is (x − centre) Σ⁻¹ gap − gap Σ⁻¹ gap / 2 + ln prior, for each α and each class.
    path = _path(classes, classes.coefficients(), settings)
    centre = classes.centre(classes.counts)
    gaps = classes.gaps(classes.counts)
    bias = (log_priors - path.squared_lengths(gaps).T / 2).ravel()
    slopes = (path.gains[:, :, None] * path.along(gaps).T[:, None, :]).reshape(-1, len(bias))
    scores: Scorer
    if path.span is None:
        weights = path.vectors @ slopes
        scores = Affine.about(classes.origin, weights, bias - centre @ weights)
    else:
        inside = Affine(None, slopes, bias)
        scores = functools.partial(_wide_linear_scores, path, classes.origin + centre, gaps, inside)
    return functools.partial(_linear_best, scores)


def _quadratic_best(
    paths: list[_Path], origin: Array, means: Array, costs: Array, block: Block
) -> Block:
    """Keep the best class so far, so that a block takes no more room for many classes than few."""
    xp = namespace(block)
    rows = shifted(dense(block), origin)
    least = xp.full((len(rows), len(GRID)), np.inf, dtype=rows.dtype, device=rows.device)
    best = xp.zeros_like(least)
    for label, path in enumerate(paths):
        distances = path.squared_lengths(shifted(rows, means[label]))
        cost = distances + to_device(costs[label], like=rows)
        best[cost < least] = label
        xp.minimum(least, cost, out=least)
    return best


def _quadratic_classifier(classes: Classes, log_priors: Array, settings: Settings) -> Scorer:
    # The best class has the least (x − μ) Σ⁻¹ (x − μ) + ln det Σ − 2 ln prior.
    paths = [
        _path(classes, classes.coefficients(settings.pooling, label), settings)
        for label in range(len(log_priors))
    ]
    costs = np.array([path.log_dets for path in paths]) - 2 * log_priors[:, None]
    return functools.partial(_quadratic_best, paths, classes.origin, classes.means, costs)


def path_classifier(training: ClassStatistics, settings: Settings) -> Scorer:
    """Return the function that gives each row of a block its most probable class for each α."""
    classes = describe(training)
    priors = np.where(classes.counts > 0, classes.priors(settings), 0)
    if settings.pooling is None:
        return _linear_classifier(classes, log_of(priors), settings)
    return _quadratic_classifier(classes, log_of(priors), settings)
