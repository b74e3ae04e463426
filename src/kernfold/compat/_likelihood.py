"""Discriminants from maximum-likelihood covariances with no ridge, which `compat` offers.

A class's scatter is divided by its count, constant features count towards d, and each class is
shrunk by itself before the priors average them.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy import linalg

from .._arrays import Array
from .._methods.discriminant.classes import Classes, ScatterCoefficients, describe
from .._methods.discriminant.covariance import Covariance, DenseCovariance, inverse_roots
from .._methods.discriminant.ledoit_wolf import class_intensities
from .._methods.discriminant.linear import LinearModel, between_axes, linear_model, right_sides
from .._methods.discriminant.quadratic import QuadraticModel, Whitener
from .._methods.discriminant.scores import log_of
from .._methods.discriminant.statistics import Labelled
from .._moments.sums import ClassMoments


def _shares_of(values: Array, total: float) -> Array:
    """Return values over their total, or NaN if that is 0, as scikit-learn does."""
    return values / total if total else np.full(len(values), np.nan)


def as_one_class(data: Labelled, classes: Classes) -> tuple[Labelled, Classes]:
    """Return the same rows and their moments without the labels, with no new pass."""
    centre = classes.centre(classes.counts)
    gaps = classes.gaps(classes.counts)
    scatter = classes.pooled_scatter + (gaps.T * classes.counts) @ gaps
    # A constant feature's value stands as it is, since an average of it would be rounded.
    origin = np.where(classes.varying, classes.origin, classes.means[0])
    offset = np.where(classes.varying, centre, 0)
    count = classes.counts.sum(keepdims=True)
    whole = describe(ClassMoments(count, origin[None], offset[None], scatter[None]))
    zeros = 0 * data.labels  # in an array of the labels' kind, which may be lazy
    return Labelled(data.rows, zeros, data.weights, 1), whole


def shrunk_averages(
    data: Labelled,
    classes: Classes,
    shrinkage: float | str,
    mixtures: Sequence[Mapping[int, float]],
) -> list[Covariance]:
    """Return, for each of `mixtures`, some classes' shrunk covariances summed with its weights.

    A number shrinks towards the mean variance, and "auto" is Ledoit–Wolf on each class's
    standardised rows. Pooled moments serve only for a number with the class frequencies as weights.
    """
    counts = classes.counts
    is_by_class = len(classes.squares) > 1
    variances = classes.squares / (counts[:, None] if is_by_class else counts.sum())
    if isinstance(shrinkage, str):
        alphas = class_intensities(classes, inverse_roots(variances), data)
        # Standardising leaves a constant feature as it is, and the target is the mean of the
        # standardised variances: the share of the features that vary.
        varies = variances > 0
        targets = np.where(varies, variances, 1) * varies.mean(1, keepdims=True)
    else:
        alphas = np.full(len(counts), shrinkage)
        targets = np.broadcast_to(variances.mean(1, keepdims=True), classes.means.shape)
    of_scatter = (1 - alphas) / counts
    covariances = []
    for weights in mixtures:
        own = {label: weight * of_scatter[label] for label, weight in weights.items()}
        added = sum(weight * alphas[label] * targets[label] for label, weight in weights.items())
        # With the frequencies as weights, every class's scatter has the same coefficient.
        coefficients = ScatterCoefficients(0.0, own) if is_by_class else ScatterCoefficients(own[0])
        covariances.append(classes.covariance(coefficients, np.asarray(added)))
    return covariances


def fit_truncated(classes: Classes, priors: Array, tol: float) -> tuple[LinearModel, Array]:
    """Classify on the axes alone, leaving out directions whose relative spread is up to `tol`.

    Also return the share of each axis, kept or not.
    """
    coefficients = ScatterCoefficients(1 / classes.counts.sum())
    root = classes.covariance(coefficients, np.zeros_like(classes.total)).root(
        "eigen", least=tol**2
    )
    gaps = right_sides(classes, priors)[:-1]
    spreads, axes = between_axes(root, root.whiten(gaps), priors)
    spreads = spreads[: root.rank]
    shares = _shares_of(spreads**2, float(spreads @ spreads))
    kept = np.count_nonzero(spreads[: len(priors) - 1] > tol * spreads.max(initial=0))
    axes = axes[:, :kept]
    solved = np.vstack([gaps @ axes @ axes.T, np.zeros(len(axes))])
    return linear_model(classes, priors, solved, axes, shares[:kept]), shares


def fit_shortest(classes: Classes, priors: Array, covariance: Covariance) -> LinearModel:
    """Return the classifier with the shortest coefficients that solve for the means. No axes."""
    root = covariance.shortest_root()
    solved = root.lift(root.whiten(right_sides(classes, priors)))
    return linear_model(classes, priors, solved, np.empty((len(classes.total), 0)), np.empty(0))


def all_axes(within: Covariance, total: Covariance) -> tuple[Array, Array]:
    """Return the shares and the d axes of `total` − `within`, relative to `within`, best first.

    Raise `LinAlgError` unless `within` is positive definite.
    """
    inner = within.full()
    values, axes = linalg.eigh(total.full() - inner, inner, overwrite_a=True, overwrite_b=True)
    shares = np.sort(_shares_of(values, values.sum()))
    return shares[::-1], axes[:, ::-1]


def given(matrix: Array) -> DenseCovariance:
    """Return a covariance that was estimated elsewhere."""
    return DenseCovariance(matrix, np.zeros(len(matrix)))


def fit_rotated(
    classes: Classes, priors: Array, variances: Sequence[Array], axes: Sequence[Array]
) -> QuadraticModel:
    """Return the quadratic classifier for each class's principal axes and positive variances."""
    roots = [rotation / np.sqrt(values) for values, rotation in zip(variances, axes, strict=True)]
    bias = log_of(priors) - np.log(variances).sum(axis=1) / 2
    return QuadraticModel(classes.origin, classes.means, Whitener(roots, None), bias)
