"""The squared distance of a point's image from a target in feature space, and its gradient.

A target is a combination of the projection's basis. Targets lie where the engine holds its rows,
and points on this machine.
"""

import dataclasses
import functools
from typing import Any, TypeAlias

import numpy as np

from ... import _monomials, kernels
from ..._arrays import Array, Block, beside, dense, host, squared_norms
from ..._engines.by_class import class_sums
from ..._engines.tiles import Lifted, moved
from ..._solvers.descent import Probe
from .novelty import scores_and_distances
from .problem import UNIT, sampled_positions
from .projection import Projection

_TOL = 1e-8
"""A search ends at a step that moves the image by this share of the training images' spread."""

_MOST_STARTS = 2048


@dataclasses.dataclass(frozen=True)
class _Objective:
    """`spread` is the training images' standard deviation along all the components together."""

    projection: Projection
    spread: float
    memory_limit: int

    def targets(self, scores: Block) -> Block:
        """Return the points of the subspace that have these scores."""
        weights, mean = self.projection.weights, self.projection.mean
        return scores @ beside(scores, weights).T + beside(scores, mean)

    def _tolerances(self, curvatures: Array, blur: Array) -> Array:
        """Return the step that `_TOL` allows, plus what rounding `blur`s the gradient by."""
        return _TOL * self.spread / np.sqrt(curvatures / 2) + 8 * UNIT * blur / curvatures


def _resolvable(gradients: Array, curvatures: Array, points: Array) -> Array:
    """Drop the slope along each feature whose step would be lost in that feature's rounding."""
    return np.where(abs(gradients) <= 4 * UNIT * curvatures[:, None] * abs(points), 0, gradients)


class OverLandmarks(_Objective):
    """k(x, x) − 2 Σ a k(x, l), for the target with amounts a of the landmarks' images."""

    @functools.cached_property
    def _landmarks(self) -> tuple[Lifted, float]:
        lifted = self.projection.tiler.lift(host(self.projection.landmarks))
        return lifted, float(squared_norms(lifted.coords).max()) ** 0.5

    @functools.cached_property
    def _offers(self) -> tuple[Array, Array, Array]:
        """Return the places of some landmarks, their scores and their distances from the mean."""
        projection, landmarks = self.projection, self._landmarks[0]
        most = min(_MOST_STARTS, max(self.memory_limit // (32 * len(projection.offset)), 16))
        places = sampled_positions(landmarks.size, None, most, seed=0)
        found = scores_and_distances(projection, landmarks.raw[places], False, self.memory_limit)
        return places, *found[:2]

    def _values(self, targets: Block, points: Lifted) -> tuple[Block, Array, Array]:
        """Return the kernel's values with the landmarks, the objective, and its rounding."""
        tiler = self.projection.tiler
        tile = tiler.tile(points, moved(self._landmarks[0], targets))
        own, terms = host(tiler.diagonal(points)), targets * tile
        noise = 16 * UNIT * (abs(own) + 2 * host(abs(terms).sum(1)))
        return tile, own - 2 * host(terms.sum(1)), noise

    def starts(self, scores: Block, targets: Block) -> Array:
        """Return a landmark for each target: the nearest of a sample, or else the heaviest."""
        places, offered, distances = self._offers
        nearest = places[(distances - 2 * host(scores) @ offered.T).argmin(axis=1)]
        rows, lift = self._landmarks[0].raw, self.projection.tiler.lift
        if len(places) < rows.shape[0]:
            heaviest = host(targets.argmax(1))
            first, second = (
                self._values(targets, lift(beside(targets, rows[which])))[1]
                for which in (nearest, heaviest)
            )
            nearest = np.where(second < first, heaviest, nearest)
        return dense(rows[nearest])

    def probe(self, targets: Block, points: Array, which: Array) -> Probe:
        """Evaluate the objective of the targets numbered `which`, each at its own point."""
        kernel: Any = self.projection.kernel
        targets, centre = targets[beside(targets, which)], self.projection.centre
        lifted = self.projection.tiler.lift(beside(targets, points))
        landmarks, reach = moved(self._landmarks[0], targets), self._landmarks[1]
        tile, values, noise = self._values(targets, lifted)
        pulls, own = kernel._pulls(targets, tile, lifted.raw, landmarks.raw)
        own, excess, strength = host(own), host(own - pulls.sum(1)), host(abs(pulls).sum(1))
        coords = points - centre
        slopes = own[:, None] * coords + excess[:, None] * centre - host(pulls @ landmarks.coords)
        blur = 2 * strength * (reach + np.linalg.norm(coords, axis=1))
        if self.projection.tiler.is_radial:
            curvatures = 2 * own  # the plain step is then that of the fixed-point iteration
        else:
            curvatures, blur = 2 * abs(own), blur + 2 * strength * np.linalg.norm(centre)
        gradients = _resolvable(2 * slopes, curvatures, points)
        return Probe(values, noise, gradients, curvatures, self._tolerances(curvatures, blur))

    def is_faint(self, at: Probe) -> Array:
        """Tell where the fixed point's denominator has all but vanished.

        It is the overlap of the image with its target, and among the training rows the mean's
        overlap with itself is typical of it.
        """
        if not isinstance(kernel := self.projection.kernel, kernels.RBF):
            return np.zeros(len(at.values), bool)
        return at.curvatures / (4 * kernel.gamma) < 0.01 * (1 + self.projection.mean_norm)


def _feature_gradients(kernel: kernels.Polynomial, points: Array, amounts: Array) -> Array:
    """Return the gradient of ``amounts · features`` at each point, by the chain rule in reverse."""
    root, d = kernel.gamma**0.5, points.shape[1]
    degrees = list(_monomials.by_degree(d, kernel._taylor(np.float64(kernel.coef0))))
    columns, powers = root * points.T, [np.ones((1, len(points)))]
    for parent, factor, _ in degrees[:-1]:
        powers.append(powers[-1][parent] * columns[factor])
    gradients, passed, end = np.zeros_like(columns), np.zeros(1), amounts.shape[1]
    for (parent, factor, weights), lower in zip(degrees[::-1], powers[::-1], strict=True):
        passed = passed + (amounts[:, end - len(weights) : end] * weights).T
        gradients += class_sums(passed * lower[parent], factor, None, d)
        passed = class_sums(passed * columns[factor], parent, None, len(lower))
        end -= len(weights)
    return root * gradients.T


class OverMonomials(_Objective):
    """‖F(x) − target‖², for the explicit features F of a polynomial kernel."""

    @property
    def _kernel(self) -> kernels.Polynomial:
        assert isinstance(self.projection.kernel, kernels.Polynomial)
        return self.projection.kernel

    def starts(self, scores: Block, targets: Block) -> Array:
        """Return points that are exact for a target which is some point's image."""
        kernel, centre, targets = self._kernel, self.projection.centre, host(targets)
        d, origin = len(centre), np.zeros_like(centre)
        if weight := kernel._taylor(np.float64(kernel.coef0))[0]:
            return centre + targets[:, :d] / np.sqrt(kernel.gamma * weight)
        # With the highest degree alone, the gradient of F(v)·F(x) at almost any v lies along x.
        targets = targets + kernel._features(centre[None], origin)
        points = np.tile(centre if centre.any() else 2 + np.cos(np.arange(d)), (len(targets), 1))
        for _ in range(3):
            along = _feature_gradients(kernel, points, targets)
            points = kernels.Cosine._directions(along)
        size = np.vecdot(kernel._features(points, origin), targets) / kernel.gamma**kernel.degree
        return points * (np.sign(size) * abs(size) ** (1 / kernel.degree))[:, None]

    def probe(self, targets: Block, points: Array, which: Array) -> Probe:
        """Evaluate the objective of the targets numbered `which`, each at its own point."""
        kernel, targets = self._kernel, host(targets[beside(targets, which)])
        gaps = kernel._features(points, self.projection.centre) - targets
        values, sizes = squared_norms(gaps), np.linalg.norm(targets, axis=1)
        curvatures = 2 * kernel._slope(squared_norms(points))
        tolerances = self._tolerances(curvatures, sizes * np.sqrt(curvatures))
        noise = 16 * UNIT * (values + sizes * np.sqrt(values))
        gradients = _resolvable(2 * _feature_gradients(kernel, points, gaps), curvatures, points)
        return Probe(values, noise, gradients, curvatures, tolerances)

    def is_faint(self, at: Probe) -> Array:
        """Tell where a denominator has all but vanished: there is none."""
        return np.zeros(len(at.values), bool)


Objective: TypeAlias = OverLandmarks | OverMonomials


def objective_of(projection: Projection, spread: float, memory_limit: int) -> Objective:
    """Return the objective that suits the projection's basis. The linear kernel never probes it."""
    if projection.landmarks is None:
        return OverMonomials(projection, spread, memory_limit)
    return OverLandmarks(projection, spread, memory_limit)
