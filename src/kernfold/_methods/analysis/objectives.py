"""The squared distance of a point's image from a target in feature space, and its gradient.

A target is a combination of the projection's basis. Targets lie where the engine holds its rows,
and points on the host.
"""

import dataclasses
import functools
from typing import TypeAlias

import numpy as np

from ..._arrays import Array, Block, dense, directions, floats, squared_norms, to_device, to_host
from ..._backends.base import Backend
from ..._engines import Rows
from ..._moments.by_class import class_sums
from ..._solvers.descent import Evaluation
from ...kernels import Polynomial, _monomials
from ...kernels._evaluator import Prepared
from ...kernels._gradient import gradient
from ..projection import Projection
from ..rounding import UNIT
from ..sampling import sampled_positions
from .novelty import scores_and_distances

_TOL = 1e-8
"""A search ends at a step that moves the image by this share of the training images' spread."""

_MOST_STARTS = 2048
"""A search starts from the best of up to so many landmarks."""

_FAINT = 0.01
"""A search has run off if its image overlaps the target by less than this share of the usual."""


@dataclasses.dataclass(frozen=True)
class _Objective:
    """`spread` is the training images' standard deviation along all the components together."""

    projection: Projection
    spread: float
    backend: Backend
    memory_limit: int

    def targets(self, scores: Block) -> Block:
        """Return the points of the subspace that have these scores."""
        weights = to_device(self.projection.weights, like=scores)
        return scores @ weights.T + to_device(self.projection.mean, like=scores)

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
    def _candidates(self) -> tuple[Array, Array, Array]:
        """Return the places of some landmarks, their scores and their distances from the mean."""
        projection = self.projection
        fitting = self.memory_limit // (32 * len(projection.offset))
        most = min(_MOST_STARTS, max(fitting, 16))
        places = sampled_positions(self._landmarks.size, None, most, seed=0)
        rows = self._landmarks.raw[places]
        scores, distances, _ = scores_and_distances(
            projection, rows, self.backend, self.memory_limit
        )
        return places, scores, np.where(self._is_dead_end[places], np.inf, distances)

    @functools.cached_property
    def _is_dead_end(self) -> Array:
        """Tell which landmarks no search can leave: Tanimoto's kernel jumps at a row of zeros."""
        evaluator = self.projection.evaluator
        landmarks = self._landmarks
        is_dead_end = np.zeros(landmarks.size, bool)
        parts = zip(evaluator.parts or [evaluator], landmarks.parts or [landmarks], strict=True)
        for part, rows in parts:
            if part.takes_bytes:
                is_dead_end |= rows.row_terms == 0
        return is_dead_end

    def _values(self, targets: Block, points: Prepared) -> tuple[Block, Array, Array]:
        """Return the kernel's values with the landmarks, the objective, and its rounding."""
        evaluator = self.projection.evaluator
        tile = evaluator.tile(points, self._landmarks.to_device(targets))
        diagonal = to_host(evaluator.diagonal(points))
        terms = targets * tile
        noise = 16 * UNIT * (abs(diagonal) + 2 * to_host(abs(terms).sum(1)))
        return tile, diagonal - 2 * to_host(terms.sum(1)), noise

    def _values_at_landmarks(self, targets: Block, places: Array) -> Array:
        points = to_device(self._landmarks.raw[places], like=targets)
        _, values, _ = self._values(targets, self.projection.evaluator.prepare(points))
        return values

    def starts(self, scores: Block, targets: Block) -> Array:
        """Return a landmark for each target: the nearest of a sample, or else the heaviest."""
        places, their_scores, distances = self._candidates
        best = places[(distances - 2 * to_host(scores) @ their_scores.T).argmin(axis=1)]
        if len(places) < self._landmarks.size:
            heaviest = to_host(targets.argmax(1))
            at_heaviest = self._values_at_landmarks(targets, heaviest)
            is_nearer = at_heaviest < self._values_at_landmarks(targets, best)
            best = np.where(is_nearer & ~self._is_dead_end[heaviest], heaviest, best)
        return dense(self._landmarks.raw[best])

    def evaluate(self, targets: Block, points: Array, which: Array) -> Evaluation:
        """Evaluate the objective of the targets numbered `which`, each at its own point."""
        evaluator = self.projection.evaluator
        targets = targets[to_device(which, like=targets)]
        prepared = evaluator.prepare(to_device(points, like=targets))
        tile, values, noise = self._values(targets, prepared)
        landmarks = self._landmarks.to_device(targets)
        slopes, curvatures, magnitudes = gradient(evaluator, prepared, landmarks, targets, 1, tile)
        gradients = _resolvable(slopes, curvatures, points)
        tolerances = self._tolerances(curvatures, magnitudes)
        return Evaluation(values, noise, gradients, curvatures, tolerances)

    def is_faint(self, at: Evaluation) -> Array:
        """Tell where the fixed point's denominator has all but vanished.

        It is the overlap of the image with its target, and among the training rows the mean's
        overlap with itself is typical of it.
        """
        if not self.projection.evaluator.traits.stationary:
            return np.zeros(len(at.values), bool)
        zero = np.zeros((1, 1))
        at_full_overlap = 2 * self.projection.kernel._gradient(zero, zero, zero).of_row[0]
        return at.curvatures / at_full_overlap < _FAINT * (1 + self.projection.mean_norm)


def monomial_gradients(kernel: Polynomial, points: Array, amounts: Array) -> Array:
    """Return the gradient of ``amounts · features`` at each point, by the chain rule in reverse."""
    root = kernel.gamma**0.5
    m, d = points.shape
    degrees = list(_monomials.by_degree(d, kernel._taylor(np.float64(kernel.coef0))))
    columns = root * points.T

    # Forward: each monomial is its parent, one degree down, times one feature.
    monomials = [np.ones((1, m))]
    for parent, factor, _ in degrees[:-1]:
        monomials.append(monomials[-1][parent] * columns[factor])

    # Backward: each degree's derivatives pass to its features, and on to its parents.
    gradients = np.zeros_like(columns)
    derivatives = np.zeros(1)
    end = amounts.shape[1]
    for (parent, factor, weights), parents in zip(degrees[::-1], monomials[::-1], strict=True):
        derivatives = derivatives + (amounts[:, end - len(weights) : end] * weights).T
        gradients += class_sums(derivatives * parents[parent], factor, None, d)
        derivatives = class_sums(derivatives * columns[factor], parent, None, len(parents))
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
        kernel = self._kernel
        centre = self.projection.centre
        targets = to_host(targets)
        d = len(centre)
        linear_weight = kernel._taylor(np.float64(kernel.coef0))[0]
        if linear_weight:
            return centre + targets[:, :d] / np.sqrt(kernel.gamma * linear_weight)
        origin = np.zeros_like(centre)
        # With the highest degree alone, the gradient of F(v)·F(x) at almost any v lies along x.
        targets = targets + kernel._features(centre[None], origin)
        points = np.tile(centre if centre.any() else 2 + np.cos(np.arange(d)), (len(targets), 1))
        for _ in range(3):
            along = monomial_gradients(kernel, points, targets)
            points = directions(along)
        size = np.vecdot(kernel._features(points, origin), targets) / kernel.gamma**kernel.degree
        return points * (np.sign(size) * abs(size) ** (1 / kernel.degree))[:, None]

    def evaluate(self, targets: Block, points: Array, which: Array) -> Evaluation:
        """Evaluate the objective of the targets numbered `which`, each at its own point."""
        kernel = self._kernel
        targets = to_host(targets[to_device(which, like=targets)])
        gaps = kernel._features(points, self.projection.centre) - targets
        values = squared_norms(gaps)
        lengths = np.linalg.norm(targets, axis=1)
        curvatures = 2 * kernel._slope(squared_norms(points))
        tolerances = self._tolerances(curvatures, lengths * np.sqrt(curvatures))
        noise = 16 * UNIT * (values + lengths * np.sqrt(values))
        gradients = _resolvable(2 * monomial_gradients(kernel, points, gaps), curvatures, points)
        return Evaluation(values, noise, gradients, curvatures, tolerances)

    def is_faint(self, at: Evaluation) -> Array:
        """Tell where a denominator has all but vanished: there is none."""
        return np.zeros(len(at.values), bool)


Objective: TypeAlias = OverLandmarks | OverMonomials


def objective_of(projection: Projection, spread: float, rows: Rows, memory_limit: int) -> Objective:
    """Return the objective that suits the projection's basis, for a pass over `rows`.

    The linear kernel needs no search, and uses only its `targets`.
    """
    kind = OverMonomials if projection.landmarks is None else OverLandmarks
    return kind(projection, spread, projection.backend(rows), memory_limit)
