"""A covariance, as a d × d matrix or as the rows that span it, and square roots of its inverse.

Every factorisation is of the covariance on a scale that removes the units, so that no decision
about rank depends on them. A feature without variance has a scale of 0, and drops out.
"""

from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from ..._arrays import Array
from .centred_rows import CentredRows
from .factors import rotated_rows, would_fill_in
from .statistics import require_memory

_NOISE = 1e-13
"""An eigenvalue below this share of the largest is rounding."""


def inverse_roots(variances: Array) -> Array:
    """Return 1 / √variance, or 0 where there is no variance."""
    varies = variances > 0
    return np.where(varies, 1 / np.sqrt(np.where(varies, variances, 1)), 0)


def log_units(scale: Array) -> float:
    """Return a covariance's log-determinant less that of the features times `scale`."""
    return -2 * float(np.log(scale[scale > 0]).sum())


def spectrum(matrix: Array, method: str = "eigen", least: float = 0.0) -> tuple[Array, Array]:
    """Return a positive semi-definite matrix's eigenpairs above `least` and above rounding."""
    if method == "svd":
        vectors, values, _ = linalg.svd(matrix, check_finite=False)
    else:
        values, vectors = np.linalg.eigh(matrix)
    kept = values > max(_NOISE * values.max(initial=0), least)
    return values[kept], vectors[:, kept]


def _solve(lower: Array, rows: Array, transposed: bool = False) -> Array:
    """Return L⁻¹x, or L⁻ᵀx, for each row x."""
    return lapack.dtrtrs(lower, rows.T, lower=True, trans=transposed)[0].T


@dataclass(frozen=True)
class Root:
    """A matrix R with R Rᵀ = Σ⁺, the pseudo-inverse of a covariance on the given `scale`."""

    scale: Array
    rank: int
    log_det: float

    def whiten(self, rows: Array) -> Array:
        """Return ``rows @ R``, whose covariance is the identity."""
        raise NotImplementedError

    def lift(self, white: Array) -> Array:
        """Return ``white @ R.T``: the weights on the features that give these directions."""
        raise NotImplementedError


@dataclass(frozen=True)
class _CholeskyRoot(Root):
    lower: Array

    def whiten(self, rows: Array) -> Array:
        return _solve(self.lower, rows * self.scale)

    def lift(self, white: Array) -> Array:
        return _solve(self.lower, white, transposed=True) * self.scale


@dataclass(frozen=True)
class _SpectralRoot(Root):
    matrix: Array

    def whiten(self, rows: Array) -> Array:
        return rows @ self.matrix

    def lift(self, white: Array) -> Array:
        return white @ self.matrix.T


@dataclass(frozen=True)
class _SpanCholeskyRoot(Root):
    """With I + V Vᵀ = L Lᵀ, a root of (I + VᵀV)⁻¹ is I − Vᵀ L⁻ᵀ (L + I)⁻¹ V.

    V is the centred rows, scaled by `row_scale` and `scale`. `lower` is L, and `raised` is L + I.
    """

    span: CentredRows
    row_scale: Array
    lower: Array
    raised: Array

    def _apply(self, rows: Array, first: Array, second: Array) -> Array:
        inner = self.span.products(rows * self.scale) * self.row_scale
        inner = _solve(second, _solve(first, inner), transposed=True)
        return rows - self.span.combine(inner * self.row_scale) * self.scale

    def whiten(self, rows: Array) -> Array:
        return self._apply(rows * self.scale, self.lower, self.raised)

    def lift(self, white: Array) -> Array:
        return self._apply(white, self.raised, self.lower) * self.scale


@dataclass(frozen=True)
class SpanRoot(Root):
    """The symmetric root ``outside × I + Vᵀ U diag(gains) Uᵀ V``, for the eigenvectors U of V Vᵀ.

    V is as in `SpanCovariance`. `vectors` is U, weighted so that it applies to the rows of Z.
    """

    span: CentredRows
    vectors: Array
    gains: Array
    outside: float

    def _apply(self, rows: Array) -> Array:
        inner = (self.span.products(rows * self.scale) @ self.vectors) * self.gains
        return self.outside * rows + self.span.combine(inner @ self.vectors.T) * self.scale

    def whiten(self, rows: Array) -> Array:
        """Return ``rows @ R``."""
        return self._apply(rows * self.scale)

    def lift(self, white: Array) -> Array:
        """Return ``white @ R.T``."""
        return self._apply(white) * self.scale


@dataclass(frozen=True)
class DenseCovariance:
    """``matrix + diag(added)``."""

    matrix: Array
    added: Array

    @property
    def variances(self) -> Array:
        """The diagonal."""
        return self.matrix.diagonal() + self.added

    def times(self, rows: Array) -> Array:
        """Return ``rows @ Σ``."""
        return rows @ self.matrix + rows * self.added

    def full(self) -> Array:
        """Return Σ."""
        return self.matrix + np.diag(self.added)

    def on_scale(self, scale: Array) -> Array:
        """Return a new matrix, the covariance of the features times `scale`."""
        matrix = self.matrix * scale
        matrix *= scale[:, None]
        np.fill_diagonal(matrix, self.variances * scale**2)
        return matrix

    def _cholesky(self, scale: Array) -> Root | None:
        """Return the Cholesky root, if the covariance has full rank by a clear margin."""
        varies = scale > 0
        matrix = self.on_scale(scale)
        matrix[~varies, ~varies] = 1
        trace = matrix.trace()
        lower, failed = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
        if failed:
            return None
        # No eigenvalue is below the least added variance. Where that proves too little, LAPACK
        # estimates the condition number.
        margin = 10 * _NOISE
        least_added = (self.added * scale**2)[varies].min(initial=np.inf)
        if least_added <= margin * trace:
            reciprocal_condition, _ = lapack.dpocon(lower, trace, uplo="L")
            if reciprocal_condition <= margin:
                return None
        log_det = 2 * np.log(lower.diagonal()).sum() + log_units(scale)
        return _CholeskyRoot(scale, int(varies.sum()), log_det, lower)

    def root(self, method: str = "svd", scale: Array | None = None, least: float = 0.0) -> Root:
        """Factorise, without the directions whose variance on `scale` is `least` or less.

        At full rank "svd" takes Cholesky's shortcut to the same inverse.
        """
        scale = inverse_roots(self.variances) if scale is None else scale
        if method == "svd" and not least:
            root = self._cholesky(scale)
            if root is not None:
                return root
        values, vectors = spectrum(self.on_scale(scale), method, least)
        log_det = np.log(values).sum() + log_units(scale)
        return _SpectralRoot(
            scale, len(values), log_det, scale[:, None] * vectors / np.sqrt(values)
        )

    def shortest_root(self) -> Root:
        """Return the root whose solutions are the shortest in the features' own units."""
        root = self.root()
        if not isinstance(root, _SpectralRoot):
            return root
        # Find the null space on `scale`, bring it to the features' units, and project it out.
        units = np.where(root.scale > 0, root.scale, 1)[:, None]
        missing = np.linalg.qr(root.matrix / units, "complete").Q[:, root.rank :]
        null = np.linalg.qr(missing * units).Q
        return replace(root, matrix=root.matrix - null @ (null.T @ root.matrix))

    def principal_axes(self) -> tuple[Array, Array]:
        """Return all d eigenvalues, descending, and the eigenvectors as columns.

        They come from a square root, in which features of small units keep twice the digits.
        """
        values, vectors = spectrum(self.on_scale(inverse_roots(self.variances)))
        square_root = np.sqrt(np.outer(self.variances, values)) * vectors
        axes, deviations, _ = np.linalg.svd(square_root)
        return np.pad(deviations**2, (0, len(axes) - len(deviations))), axes


@dataclass(frozen=True)
class SpanCovariance:
    """``Z.T @ diag(row_weights) @ Z + diag(added)``, whose first term has the diagonal `own`.

    Z is the centred rows in `span`. On the scale where `added` is the identity the covariance is
    I + VᵀV, where V is Z with its rows and columns scaled. All work is on the n × n matrix V Vᵀ.
    """

    span: CentredRows
    row_weights: Array
    own: Array
    added: Array

    @property
    def variances(self) -> Array:
        """The diagonal."""
        return self.own + self.added

    def times(self, rows: Array) -> Array:
        """Return ``rows @ Σ``."""
        return self.span.combine(self.span.products(rows) * self.row_weights) + rows * self.added

    def full(self) -> Array:
        """Return Σ, of shape (d, d)."""
        n = len(self.row_weights)
        width = len(self.own)
        require_memory(width * (width + 2 * n), (n, width), width)
        rows = self.span.centred()
        rows *= np.sqrt(self.row_weights)[:, None]
        matrix = rows.T @ rows
        np.fill_diagonal(matrix, self.variances)
        return matrix

    def without_rows(self) -> "SpanCovariance | None":
        """Return the same covariance from factors of it, unless they would fill in sparse rows."""
        if self.span.rotated:
            return self
        if would_fill_in(self.span.rows):
            return None
        span, _ = rotated_rows(self.span, self.row_weights, np.zeros_like(self.span.labels))
        return replace(self, span=span, row_weights=span.weights)

    def _gram(self, scale: Array, members: Array | slice = slice(None)) -> Array:
        gram = self.span.gram(scale, members)
        row_scale = np.sqrt(self.row_weights[members])
        gram *= row_scale
        gram *= row_scale[:, None]
        return gram

    def spectrum(
        self, scale: Array, method: str = "eigen", least: float = 0.0
    ) -> tuple[Array, Array]:
        """Return the eigenvalues of V Vᵀ, and eigenvectors weighted to apply to the rows of Z."""
        members = np.flatnonzero(self.row_weights)
        values, part = spectrum(self._gram(scale, members), method, least)
        vectors = np.zeros((len(self.row_weights), len(values)))
        vectors[members] = part * np.sqrt(self.row_weights[members])[:, None]
        return values, vectors

    def _cholesky(self, scale: Array) -> Root:
        gram = self._gram(scale)
        np.fill_diagonal(gram, gram.diagonal() + 1)
        lower = linalg.cholesky(gram.T, lower=True, overwrite_a=True, check_finite=False)
        raised = lower.copy(order="F")
        np.fill_diagonal(raised, lower.diagonal() + 1)
        log_det = 2 * np.log(lower.diagonal()).sum() + log_units(scale)
        rank = int(np.count_nonzero(scale))
        row_scale = np.sqrt(self.row_weights)
        return _SpanCholeskyRoot(scale, rank, log_det, self.span, row_scale, lower, raised)

    def shortest_root(self) -> Root:
        """Return the root whose solutions are the shortest in the features' own units."""
        return self.root(scale=np.ones(len(self.own)))

    def root(self, method: str = "svd", scale: Array | None = None, least: float = 0.0) -> Root:
        """Factorise. `scale` and `least` matter only where nothing is added."""
        if not self.added.any():
            scale = inverse_roots(self.own) if scale is None else scale
            values, vectors = self.spectrum(scale, method, least)
            log_det = np.log(values).sum() + log_units(scale)
            # For an eigenpair (λ, u) of V Vᵀ, VᵀV has the unit eigenvector Vᵀu / √λ. The root
            # scales that by 1 / √λ.
            return SpanRoot(scale, len(values), log_det, self.span, vectors, values**-1.5, 0.0)
        scale = inverse_roots(self.added)
        # Cholesky's method needs the identity to outweigh the rounding of V Vᵀ.
        if method == "svd" and _NOISE * (self.own @ scale**2) < 1:
            return self._cholesky(scale)
        values, vectors = self.spectrum(scale, method)
        log_det = np.log1p(values).sum() + log_units(scale)
        rank = int(np.count_nonzero(scale))
        # The gain is (1 / √(1 + λ) − 1) / λ, in a form that does not cancel.
        roots = np.sqrt(1 + values)
        gains = -1 / (roots * (1 + roots))
        return SpanRoot(scale, rank, log_det, self.span, vectors, gains, 1.0)


Covariance: TypeAlias = DenseCovariance | SpanCovariance
