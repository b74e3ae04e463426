"""Quadratic discriminants: one covariance for each class."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..._arrays import Array, Block, dense, namespace, shifted, squared_norms, to_device, to_host
from ..._runtime.threads import one_blas_thread
from ...errors import ComputationError
from .centred_rows import CentredRows
from .classes import Classes, ScatterCoefficients, Settings
from .covariance import Covariance, Root, SpanRoot
from .factors import rotated_rows, would_fill_in
from .scores import log_of


@dataclass(frozen=True)
class Whitener:
    """Several roots of inverse covariances, in a form that any engine can apply and a file hold.

    Attributes
    ----------
    roots : list
        Each is a matrix with d rows, or a `SpanRoot` whose own `span` is None.
    span : CentredRows or None
        The one copy of the rows, or of their factors, that the roots of wide data share.
    """

    roots: list[Any]
    span: CentredRows | None

    @classmethod
    def of(cls, roots: Sequence[Root], classes: Classes) -> "Whitener":
        """Gather roots that `whitening_root` made from `classes`."""
        if isinstance(classes.spread, CentredRows):
            bare = [replace(root, span=None) for root in roots]  # type: ignore[call-arg]
            return cls(bare, classes.spread)
        matrices = [root.whiten(np.eye(len(root.scale))) for root in roots]
        return cls(matrices, None)

    def without_rows(self) -> "Whitener":
        """Return the same roots on factors of each class's scatter, unless those would fill in."""
        span = self.span
        if span is None or span.rotated or would_fill_in(span.rows):
            return self
        factors, rotation = rotated_rows(span, span.weights, span.labels)
        # The factors are F = R √W Z, so the combinations Vᵀ Z are (R V / √W)ᵀ F.
        vectors = np.hstack([root.vectors for root in self.roots])
        vectors /= np.sqrt(span.weights)[:, None]
        ends = np.cumsum([len(root.gains) for root in self.roots])
        parts = np.hsplit(rotation(vectors), ends[:-1])
        roots = [
            replace(root, vectors=part.copy()) for root, part in zip(self.roots, parts, strict=True)
        ]
        return replace(self, roots=roots, span=factors)

    def __call__(self, number: int, block: Block) -> Block:
        """Whiten a dense block with one of the roots."""
        root = self.roots[number]
        if isinstance(root, SpanRoot) and self.span is not None:
            used = np.flatnonzero(root.vectors.any(axis=1))  # without pooling, its own class
            root = replace(root, span=self.span.only(used), vectors=root.vectors[used])
            return to_device(root.whiten(to_host(block)), like=block)
        return block @ to_device(root, like=block)


def whitening_root(covariance: Covariance, classes: Classes, scale: Array | None = None) -> Root:
    """Return a root of the kind that a `Whitener` takes."""
    method = "eigen" if isinstance(classes.spread, CentredRows) else "svd"
    return covariance.root(method, scale)


@dataclass(frozen=True)
class QuadraticModel:
    """What new rows need: the scores are ``bias - ‖whiten(x - origin - mean)‖² / 2``."""

    origin: Array
    means: Array
    whitener: Whitener
    bias: Array

    @functools.cached_property
    def _whitener_without_rows(self) -> Whitener:
        """What a file holds. New rows go through it too, so a loaded model gives the same bits."""
        with one_blas_thread():
            return self.whitener.without_rows()

    def without_rows(self) -> "QuadraticModel":
        """Return the model to store."""
        return replace(self, whitener=self._whitener_without_rows)

    def __getstate__(self) -> dict[str, Any]:
        # Each of a cluster's tasks would otherwise work the factors out again.
        return vars(self.without_rows())

    def scores(self, block: Block) -> Block:
        """Return −½ (x − μ) Σ⁻¹ (x − μ) − ½ ln det Σ + ln prior for each class."""
        rows = shifted(dense(block), self.origin)
        distances = [
            squared_norms(self._whitener_without_rows(label, shifted(rows, mean)))
            for label, mean in enumerate(self.means)
        ]
        stacked = namespace(rows).stack(distances).T
        if not stacked.max() < np.inf:
            raise ComputationError(
                "A row lies so far from the classes that its squared distance overflows. Look for "
                "a huge number that stands for a missing value."
            )
        return to_device(self.bias, like=rows) - stacked / 2

    full_scores = scores


class SingularClassError(ComputationError):
    """A class has a singular covariance. The argument is its number, for the caller to name."""


def comparable_roots(
    covariances: Sequence[tuple[ScatterCoefficients, Array]], classes: Classes, settings: Settings
) -> list[Root]:
    """Return a root for each pair of coefficients and added diagonal, all on one subspace.

    Directions in which no class varies are left out for all, as LDA leaves them out. A class that
    lacks any other direction has an infinite density, which nothing can be compared with.
    """
    roots = [whitening_root(classes.covariance(*pair), classes) for pair in covariances]
    if all(root.rank == classes.varying.sum() for root in roots):
        return roots
    pooled = classes.regularized(classes.coefficients(), settings).root()
    for number, pair in enumerate(covariances):
        roots[number] = whitening_root(classes.covariance(*pair), classes, pooled.scale)
        if roots[number].rank != pooled.rank:
            raise SingularClassError(number % len(classes.counts))
    return roots


def fit_quadratic(classes: Classes, settings: Settings) -> QuadraticModel:
    """Factorise each class's covariance. `settings.shrinkage` is a number."""
    pairs = []
    for label, pooling in enumerate(classes.poolings(settings)):
        unshrunk = classes.coefficients(pooling, label)
        pairs.append((unshrunk.times(1 - settings.shrinkage), classes.added(unshrunk, settings)))
    roots = comparable_roots(pairs, classes, settings)
    bias = log_of(classes.priors(settings)) - np.array([root.log_det for root in roots]) / 2
    return QuadraticModel(classes.origin, classes.means, Whitener.of(roots, classes), bias)
