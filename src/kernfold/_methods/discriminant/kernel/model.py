"""From a regression and its calibration to the discriminant axes, and a classifier on them."""

from typing import NamedTuple

import numpy as np

from ...._arrays import Array
from ....errors import ComputationError
from ...projection import Projection
from ..linear import COLLAPSED, Affine, LinearModel
from ..scores import log_of
from .calibration import Calibration
from .regression import IndicatorFit, Regression


class Discriminant(NamedTuple):
    """What new rows need. The axes hold all that tells the classes apart.

    Attributes
    ----------
    projection : Projection
        From rows to their places on the axes, best first. Within the classes, the shrunk
        covariance of those is the identity.
    classifier : LinearModel
        Of those places. Its `scores` are calibrated.
    separating : int
        The number of axes along which the classes that have a prior differ.
    """

    projection: Projection
    classifier: LinearModel
    separating: int


def _axes(fit: IndicatorFit, priors: Array, scale: float) -> tuple[Array, Array, int]:
    """Return the axes among the values, their shares under the priors, and how many have any.

    The covariance within the classes is `scale` times the fit's `scatter`.
    """
    axes = fit.canonical_axes / np.sqrt(scale * fit.counts.sum())
    spreads = np.sqrt(fit.shares @ (fit.means @ axes) ** 2)
    axes = axes[:, spreads > COLLAPSED * spreads.max(initial=1)]

    # Under other priors than the classes' shares, the best axes are others in the same span.
    gaps = (fit.means - priors @ fit.means) @ axes
    _, spreads, turn = np.linalg.svd(np.sqrt(priors)[:, None] * gaps, full_matrices=False)
    separating = int((spreads > COLLAPSED * spreads.max(initial=1)).sum())
    if not separating:
        raise ComputationError(
            "The classes have the same mean in feature space, so no axis separates them. Check the "
            "labels, or try another kernel."
        )
    signs = np.where(gaps[0] @ turn.T > 0, -1.0, 1.0)  # The first class goes on the negative side.
    return axes @ turn.T * signs, spreads**2 / (spreads @ spreads), separating


def discriminant_of(
    regression: Regression, fit: IndicatorFit, calibration: Calibration, priors: Array
) -> Discriminant:
    """Put the model together. The `calibration` may be of a like fit to fewer rows."""
    freedom = fit.counts.sum() - len(fit.counts)
    scale = regression.mean_scatter / (regression.mean_scatter + fit.ridge) / freedom
    # With a prior for one class alone there is nothing to separate, so the axes ignore that.
    axes, shares, separating = _axes(fit, fit.shares if priors.max() == 1 else priors, scale)
    centre = priors @ fit.means
    projection = regression.projection(fit, axes)
    projection.offset[:] += centre @ axes

    # The axes are orthonormal under the covariance, which therefore leads back to the values.
    to_values = axes.T @ fit.scatter * scale
    of_values = calibration.of_new_rows(fit)
    bias = centre @ of_values.weights + of_values.bias + log_of(priors / fit.shares)  # Bayes' rule
    count = len(shares)
    classifier = LinearModel(
        scores=Affine(None, to_values @ of_values.weights, bias),
        common=Affine(None, np.zeros((count, 1)), np.zeros(1)),
        axes=Affine(None, np.eye(count), np.zeros(count)),
        centroids=(fit.means - centre) @ axes,
        shares=shares,
        deviations=np.ones(count),
    )
    return Discriminant(projection, classifier, separating)
