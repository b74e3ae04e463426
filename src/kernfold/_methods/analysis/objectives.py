"""The squared distance of a point's image from a target in feature space, and its gradient.

A target is a combination of the projection's basis. Targets lie where the engine holds its rows,
and points on the host.
"""

import dataclasses
import functools
from typing import Any, TypeAlias

import numpy as np

from ..._arrays import Array, Block, dense, directions, floats, squared_norms, to_device, to_host
from ..._backends.llvm.packing import ARRAYS
from ..._moments.by_class import class_sums
from ..._solvers.descent import Evaluation
from ...kernels import Polynomial, _monomials
from ...kernels._evaluator import KernelEvaluator, Prepared
from ...kernels._gradient import gradient
from ..kernel.bounds import UNIT
from ..kernel.problem import sampled_positions
from ..projection import Projection
from .novelty import scores_and_distances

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
        return scores @ to_device(weights, like=scores).T + to_device(mean, like=scores)

    def _tolerances(self, curvatures: Array, gradient_error: Array) -> Array:
        """Return the step that `_TOL` allows, plus what rounding adds to the gradient."""
        return _TOL * self.spread / np.sqrt(curvatures / 2) + 8 * UNIT * gradient_error / curvatures


def _resolvable(gradients: Array, curvatures: Array, points: Array) -> Array:
    """Drop the slope along each feature whose step would be lost in that feature's rounding."""
    return np.where(abs(gradients) <= 4 * UNIT * curvatures[:, None] * abs(points), 0, gradients)


class OverLandmarks(_Objective):
    """k(x, x) − 2 Σ a k(x, l), for the target with amounts a of the landmarks' images."""

    @functools.cached_property
    def _landmarks(self) -> Prepared:
        return self.projection.evaluator.prepare(floats(to_host(self.projection.landmarks)))

    @functools.cached_property
    def _offers(self) -> tuple[Array, Array, Array]:
        """Return the places of some landmarks, their scores and their distances from the mean."""
        projection, landmarks = self.projection, self._landmarks
        most = min(_MOST_STARTS, max(self.memory_limit // (32 * len(projection.offset)), 16))
        places = sampled_positions(landmarks.size, None, most, seed=0)
        found = scores_and_distances(projection, landmarks.raw[places], ARRAYS, self.memory_limit)
        return places, found[0], np.where(self._is_dead_end[places], np.inf, found[1])

    @functools.cached_property
    def _is_dead_end(self) -> Array:
        """Tell which landmarks no search can leave: Tanimoto's kernel jumps at a row of zeros."""

        def empty(evaluator: KernelEvaluator, rows: Prepared) -> Any:
            if evaluator.parts:
                return np.any([*map(empty, evaluator.parts, rows.parts)], axis=0)
            return rows.bias == 0 if evaluator.counts else np.zeros(rows.size, bool)

        return empty(self.projection.evaluator, self._landmarks)

    def _values(self, targets: Block, points: Prepared) -> tuple[Block, Array, Array]:
        """Return the kernel's values with the landmarks, the objective, and its rounding."""
        evaluator = self.projection.evaluator
        tile = evaluator.tile(points, self._landmarks.to_device(targets))
        own, terms = to_host(evaluator.diagonal(points)), targets * tile
        noise = 16 * UNIT * (abs(own) + 2 * to_host(abs(terms).sum(1)))
        return tile, own - 2 * to_host(terms.sum(1)), noise

    def starts(self, scores: Block, targets: Block) -> Array:
        """Return a landmark for each target: the nearest of a sample, or else the heaviest."""
        places, offered, distances = self._offers
        nearest = places[(distances - 2 * to_host(scores) @ offered.T).argmin(axis=1)]
        rows, prepare = self._landmarks.raw, self.projection.evaluator.prepare
        if len(places) < rows.shape[0]:
            heaviest = to_host(targets.argmax(1))
            first, second = (
                self._values(targets, prepare(to_device(rows[which], like=targets)))[1]
                for which in (nearest, heaviest)
            )
            nearest = np.where((second < first) & ~self._is_dead_end[heaviest], heaviest, nearest)
        return dense(rows[nearest])

    def probe(self, targets: Block, points: Array, which: Array) -> Evaluation:
        """Evaluate the objective of the targets numbered `which`, each at its own point."""
        targets, evaluator = targets[to_device(which, like=targets)], self.projection.evaluator
        prepared, landmarks = (
            evaluator.prepare(to_device(points, like=targets)),
            self._landmarks.to_device(targets),
        )
        tile, values, noise = self._values(targets, prepared)
        slopes, curvatures, sizes = gradient(evaluator, prepared, landmarks, targets, 1, tile)
        gradients = _resolvable(slopes, curvatures, points)
        return Evaluation(values, noise, gradients, curvatures, self._tolerances(curvatures, sizes))

    def is_faint(self, at: Evaluation) -> Array:
        """Tell where the fixed point's denominator has all but vanished.

        It is the overlap of the image with its target, and among the training rows the mean's
        overlap with itself is typical of it.
        """
        if not self.projection.evaluator.traits.stationary:
            return np.zeros(len(at.values), bool)
        itself = 2 * self.projection.kernel._pulls(*np.r_[1.0, 0, 0, 0].reshape(4, 1, 1))[1]
        return at.curvatures / itself < 0.01 * (1 + self.projection.mean_norm)


def _feature_gradients(kernel: Polynomial, points: Array, amounts: Array) -> Array:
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
    def _kernel(self) -> Polynomial:
        assert isinstance(self.projection.kernel, Polynomial)
        return self.projection.kernel

    def starts(self, scores: Block, targets: Block) -> Array:
        """Return points that are exact for a target which is some point's image."""
        kernel, centre, targets = self._kernel, self.projection.centre, to_host(targets)
        d, origin = len(centre), np.zeros_like(centre)
        if weight := kernel._taylor(np.float64(kernel.coef0))[0]:
            return centre + targets[:, :d] / np.sqrt(kernel.gamma * weight)
        # With the highest degree alone, the gradient of F(v)·F(x) at almost any v lies along x.
        targets = targets + kernel._features(centre[None], origin)
        points = np.tile(centre if centre.any() else 2 + np.cos(np.arange(d)), (len(targets), 1))
        for _ in range(3):
            along = _feature_gradients(kernel, points, targets)
            points = directions(along)
        size = np.vecdot(kernel._features(points, origin), targets) / kernel.gamma**kernel.degree
        return points * (np.sign(size) * abs(size) ** (1 / kernel.degree))[:, None]

    def probe(self, targets: Block, points: Array, which: Array) -> Evaluation:
        """Evaluate the objective of the targets numbered `which`, each at its own point."""
        kernel, targets = self._kernel, to_host(targets[to_device(which, like=targets)])
        gaps = kernel._features(points, self.projection.centre) - targets
        values, sizes = squared_norms(gaps), np.linalg.norm(targets, axis=1)
        curvatures = 2 * kernel._slope(squared_norms(points))
        tolerances = self._tolerances(curvatures, sizes * np.sqrt(curvatures))
        noise = 16 * UNIT * (values + sizes * np.sqrt(values))
        gradients = _resolvable(2 * _feature_gradients(kernel, points, gaps), curvatures, points)
        return Evaluation(values, noise, gradients, curvatures, tolerances)

    def is_faint(self, at: Evaluation) -> Array:
        """Tell where a denominator has all but vanished: there is none."""
        return np.zeros(len(at.values), bool)


Objective: TypeAlias = OverLandmarks | OverMonomials


def objective_of(projection: Projection, spread: float, memory_limit: int) -> Objective:
    """Return the objective that suits the projection's basis. The linear kernel never probes it."""
    if projection.landmarks is None:
        return OverMonomials(projection, spread, memory_limit)
    return OverLandmarks(projection, spread, memory_limit)
