"""Linear discriminants: the classifier and the projection."""

from dataclasses import dataclass

import numpy as np

from ..._arrays import Array, Block, leading_signs, shifted, to_device
from ..._messages import Argument, Message, Wording
from ..._solvers.least_squares import lsqr
from ...errors import ComputationError, ConvergenceWarning, InvalidInputError, _warn
from .classes import Classes, Settings
from .covariance import Covariance, Root
from .scores import log_of

COLLAPSED = 1e-10
"""An axis has collapsed if the means spread along it by less than this share of their spread along
the first axis, or of the spread within a class."""

_NARROW = 32
"""Up to so many features and outputs, a product is quicker with its result stored by column."""

_POWER_STEPS = 4
"""The steps that estimate a covariance's norm. LSQR needs only its size, to know when to stop."""


def _product(block: Block, weights: Block) -> Block:
    """Return ``block @ weights``, by columns if it is narrow: NumPy is slow along short rows."""
    if isinstance(block, np.ndarray) and weights.shape[1] == 2:
        return (block @ weights.T.copy()[:, :, None])[:, :, 0].T  # GEMV spares GEMM's packing
    if isinstance(block, np.ndarray) and max(weights.shape) <= _NARROW:
        return (weights.T @ block.T).T
    return block @ weights


@dataclass(frozen=True)
class Affine:
    """The function ``(x - origin) @ weights + bias`` of a block of rows."""

    origin: Array | None
    weights: Array
    bias: Array

    @classmethod
    def about(cls, origin: Array, weights: Array, bias: Array) -> "Affine":
        """Return the function, which skips the subtraction if `origin` is 0."""
        return cls(origin if origin.any() else None, np.ascontiguousarray(weights), bias)

    def __call__(self, block: Block) -> Block:
        """Apply it."""
        if self.origin is not None:
            block = shifted(block, self.origin)
        out = _product(block, to_device(self.weights, like=block))
        out += to_device(self.bias, like=out)
        return out


@dataclass(frozen=True)
class LinearModel:
    """What new rows need.

    Attributes
    ----------
    scores : Affine
        The discriminant scores less `common`. They stay small wherever the data lies.
    common : Affine
        The one column that the scores of all classes share.
    axes : Affine
        The projection on every axis that has not collapsed, best first.
    centroids : ndarray of shape (C, axes)
        The projected class means.
    shares : ndarray of shape (axes,)
        Each axis's share of the between-class variance.
    deviations : ndarray of shape (d,)
        Each feature's pooled within-class standard deviation.
    """

    scores: Affine
    common: Affine
    axes: Affine
    centroids: Array
    shares: Array
    deviations: Array

    def full_scores(self, block: Block) -> Block:
        """Return x Σ⁻¹ μ − ½ μ Σ⁻¹ μ + ln prior for each class."""
        return self.scores(block) + self.common(block)

    def coefficients(self, contrast: bool = False, centered: bool = False) -> tuple[Array, Array]:
        """Return the (C, d) slopes and the intercepts of `full_scores`.

        With `contrast`, return those of each class less the one before it, and with `centered`
        those of `scores`.
        """
        if contrast:
            slopes = np.diff(self.scores.weights)
            intercepts = np.diff(self.scores.bias)
        elif centered:
            slopes = self.scores.weights.copy()
            intercepts = self.scores.bias.copy()
        else:
            slopes = self.scores.weights + self.common.weights
            intercepts = self.scores.bias + self.common.bias
        if self.scores.origin is not None:
            intercepts = intercepts - self.scores.origin @ slopes
        return slopes.T, intercepts

    def projection(self, count: int) -> Affine:
        """Return the projection on the leading `count` axes."""
        if count == len(self.shares):
            return self.axes
        return Affine(self.axes.origin, self.axes.weights[:, :count].copy(), self.axes.bias[:count])

    def reduced_scores(self, rank: int, priors: Array) -> Affine:
        """Return the scores that use the leading `rank` axes alone."""
        axes = self.projection(rank)
        centroids = self.centroids[:, :rank]
        # On the axes the covariance is the identity, so a score is z·c − ‖c‖² / 2 + ln prior.
        bias = centroids @ axes.bias - np.vecdot(centroids, centroids) / 2 + log_of(priors)
        return Affine(axes.origin, axes.weights @ centroids.T, bias)


def _iterate(covariance: Covariance, scale: Array, targets: Array) -> Array:
    """Return Σ⁺ times each row of `targets`, by LSQR on the given scale."""
    solutions, shortfall = lsqr(
        lambda rows: covariance.times(rows * scale) * scale,
        targets * scale,
        norm=_largest_eigenvalue(covariance, scale),
    )
    if shortfall:
        _warn(
            f"solver='lsqr' stopped at a relative residual of {shortfall:.1e}. Use solver='svd', "
            "which does not iterate, or more shrinkage.",
            ConvergenceWarning,
        )
    return solutions * scale


def _largest_eigenvalue(covariance: Covariance, scale: Array) -> float:
    """Estimate it on the given scale, by a few steps of power iteration."""
    row = np.cos(np.arange(len(scale)))[None]
    for _ in range(_POWER_STEPS):
        row = covariance.times(row / (np.linalg.norm(row) or 1) * scale) * scale
    return float(np.linalg.norm(row))


def between_axes(root: Root, white: Array, priors: Array) -> tuple[Array, Array]:
    """Return the spread of the whitened means along each principal axis, and the (d, k) axes."""
    directions, spreads, _ = np.linalg.svd(white.T * np.sqrt(priors), full_matrices=False)
    axes = root.lift(directions.T).T
    return spreads, axes * leading_signs(axes)


def check_components(wanted: int | None, n_classes: int, width: int) -> None:
    """Refuse more axes than so many classes and varying features can have."""
    most = min(n_classes - 1, width)
    if wanted is not None and wanted > most:
        raise InvalidInputError(
            Message(
                "{wanted} is too many: {n_classes} classes and {width} feature(s) that vary have "
                "at most min(classes − 1, features) = {most} axes.",
                "Ask for fewer{or_none}.",
                wanted=Argument.of("n_components", wanted),
                n_classes=n_classes,
                width=width,
                most=most,
                or_none=Wording(", or None"),
            )
        )


def refuse_collapsed(wanted: int | None, count: int) -> None:
    """Refuse more axes than the `count` along which the class means differ."""
    if wanted is not None and wanted > count:
        raise ComputationError(
            Message(
                "{wanted} asks for an axis that has collapsed: the class means differ in only "
                "{count} direction(s).",
                "Ask for fewer, or use {none}.",
                wanted=Argument.of("n_components", wanted),
                count=count,
                none=Argument.of("n_components", None),
            )
        )


def right_sides(classes: Classes, priors: Array) -> Array:
    """Return the C + 1 rows to solve for: each class's mean less their centre, then the centre."""
    centre = classes.centre(priors)
    return np.vstack([classes.means - centre, classes.origin + centre])


def linear_model(
    classes: Classes, priors: Array, solved: Array, axes: Array, shares: Array
) -> LinearModel:
    """Put a model together. `solved` is Σ⁻¹ times each of the `right_sides`."""
    origin = classes.origin
    centre = classes.centre(priors)
    gaps = classes.means - centre
    slopes = solved[:-1]
    shared = solved[-1:]
    # With x and the centre c taken from `origin`, a score is (x − c − gap / 2) Σ⁻¹ gap + ln prior.
    bias = log_of(priors) - np.vecdot(slopes, gaps / 2 + centre)
    return LinearModel(
        scores=Affine.about(origin, slopes.T, bias),
        common=Affine.about(origin, shared.T, shared @ (origin - centre) / 2),
        axes=Affine.about(origin, axes, -centre @ axes),
        centroids=gaps @ axes,
        shares=shares,
        deviations=np.sqrt(classes.within),
    )


def fit_linear(classes: Classes, settings: Settings) -> LinearModel:
    """Solve for the classifier and the axes. `settings.shrinkage` is a number."""
    priors = classes.priors(settings)
    wanted = settings.n_components
    check_components(wanted, len(priors), int(classes.varying.sum()))
    targets = right_sides(classes, priors)
    covariance = classes.regularized(classes.coefficients(), settings)
    root = covariance.root()
    white = root.whiten(targets)
    if settings.solver == "lsqr":
        solved = _iterate(covariance, root.scale, targets)
    elif settings.solver == "eigen":
        other = covariance.root("eigen")
        solved = other.lift(other.whiten(targets))
    else:
        solved = root.lift(white)

    spreads, axes = between_axes(root, white[:-1], priors)
    spreads = spreads[: min(len(priors) - 1, root.rank)]
    spreads = spreads[spreads > COLLAPSED * spreads.max(initial=1)]
    refuse_collapsed(wanted, len(spreads))
    shares = spreads**2 / (spreads @ spreads)
    return linear_model(classes, priors, solved, axes[:, : len(spreads)], shares)
