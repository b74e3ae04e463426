"""Minus half a squared distance, which makes kernel PCA principal coordinates analysis."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from .. import _checks
from .._arrays import (
    Array,
    Block,
    dense,
    floats,
    namespace,
    shifted,
    squared_norms,
    to_device,
    to_host,
)
from ..errors import InvalidInputError, InvalidParameterError
from . import _compositions, _maths
from ._base import GradientCoefficients, Kernel, Traits
from ._description import Description
from ._domain import ROUNDED_DIAGONAL, ROUNDED_ZERO
from ._precomputed import _Precomputed
from ._reductions import ABUNDANCES, COUNTS, DOT, L1, SQEUCLIDEAN, Reduction, not_negative


def _half_square(xp: Any, s: Any, u: Any, v: Any, c: Any) -> Any:
    return s * s * -0.5


def _bray_curtis(xp: Any, s: Any, u: Any, v: Any, c: Any) -> Any:
    return _half_square(xp, xp.safe_divide(s, u + v), u, v, c)


def _jaccard(xp: Any, s: Any, u: Any, v: Any, c: Any) -> Any:
    union = u + v - s
    return _half_square(xp, xp.safe_divide(union - s, union), u, v, c)


def _from_coordinates(xp: Any, s: Any, u: Any, v: Any, c: Any) -> Any:
    return s - (u + v) * 0.5


_OF_COMPOSITIONS = {"hellinger": 2.0**-52, "aitchison": 2.0**-47}
"""Euclidean distances between coordinates, which are thus explicit features, and the rounding of
one of those: a root of up to 1, or a difference of logarithms of up to about 30."""

_FORMULAS = dict.fromkeys(_OF_COMPOSITIONS, (DOT, _from_coordinates)) | {
    "braycurtis": (ABUNDANCES, _bray_curtis),
    "jaccard": (COUNTS, _jaccard),
    "cityblock": (L1, _half_square),
    "sqeuclidean": (SQEUCLIDEAN, _half_square),
    "euclidean": (SQEUCLIDEAN, Kernel._profile),
}
"""The reduction and profile of each metric with its own formula. SciPy computes the rest."""

_OF_PRESENCE = ("dice", "rogerstanimoto", "russellrao", "sokalmichener", "sokalsneath", "yule")
"""SciPy defines these for booleans. Given counts, it returns numbers that are no distances."""

_RUSSELL_RAO = "russellrao, 0 between equal rows"
"""What a fit makes of "russellrao", by which SciPy puts a row at a distance from itself.

A stored model that has the plain name keeps the answers that it gave.
"""

_ABUNDANCES = Description(for_counts=True, non_negative=True, can_be_standardised=False)
_BOOLEANS = Description(for_bits=True, for_counts=True, only_bits=True)

_DESCRIPTIONS = dict.fromkeys(_OF_PRESENCE, _BOOLEANS) | {
    "aitchison": _ABUNDANCES,
    "braycurtis": _ABUNDANCES._replace(ignores_empty_columns=True),
    "correlation": Description(undefined_for_constant_rows=True),
    "cosine": Description(undefined_for_zero_rows=True),
    "dice": _BOOLEANS._replace(undefined_for_zero_rows=True),
    "hamming": Description(for_bits=True),
    "hellinger": _ABUNDANCES._replace(ignores_empty_columns=True),
    "jaccard": Description(
        for_bits=True, for_counts=True, ignores_empty_columns=True, can_be_standardised=False
    ),
    "jensenshannon": _ABUNDANCES._replace(undefined_for_zero_rows=True),
    "precomputed": Description(non_negative=True, can_be_standardised=False),
    "sokalsneath": _BOOLEANS._replace(undefined_for_zero_rows=True),
}
"""The metrics that are not for just any real numbers."""


_TITLES = {
    "aitchison": "Aitchison",
    "braycurtis": "Bray–Curtis",
    "canberra": "Canberra",
    "chebyshev": "Chebyshev",
    "cityblock": "Manhattan",
    "dice": "Dice",
    "euclidean": "Euclidean",
    "hamming": "Hamming",
    "hellinger": "Hellinger",
    "jaccard": "Jaccard",
    "jensenshannon": "Jensen–Shannon",
    "sqeuclidean": "squared Euclidean",
}
"""The usual metrics, as a paper spells them."""


@dataclass(frozen=True)
class Distance(Kernel):
    """The kernel −½ d(x, y)², whose components are the principal coordinates of the distances.

    Unless the distances are Euclidean, some eigenvalues are negative. The shares of variance are
    still λ / trace(HKH), and there is no `rank`.

    Parameters
    ----------
    metric : str
        A name that SciPy's `cdist` knows, or "precomputed" for a matrix of distances. "braycurtis"
        takes no negative cell. "jaccard", "dice" and the other metrics of booleans take any cell
        that is not 0 as present. Equal rows are at distance 0, also where the formula gives 0 / 0,
        and under "russellrao". "hellinger" is the Euclidean distance between the roots of the
        rows' shares, and "aitchison" that between their centred log-ratios.
    pseudocount : float, optional
        For "aitchison", what is added to every cell. Without it, a cell of 0 is refused.

    References
    ----------
    J. Gower, "Some distance properties of latent root and vector methods used in multivariate
    analysis", Biometrika 53 (1966).
    """

    metric: str
    pseudocount: float | None = None

    def __post_init__(self) -> None:
        wanted = '"precomputed", or a name that scipy.spatial.distance.cdist knows'
        wanted += ', such as "braycurtis", "jaccard" or "cityblock", or "hellinger" or "aitchison"'
        if not isinstance(self.metric, str):
            raise _checks.refuse("metric", self.metric, wanted)
        if self._name in ("seuclidean", "se", "s", "mahalanobis", "mahal", "mah"):
            raise InvalidParameterError(
                f"The {self.metric} distance depends on the covariance of the table. Scale the "
                "features with StandardScaler, or for Mahalanobis with PCA(whiten=True), and use "
                'Distance("euclidean"), which is then the same.',
                "metric",
            )
        if self.pseudocount is not None:
            if self._name != "aitchison":
                raise _checks.refuse(
                    "pseudocount", self.pseudocount, 'left out, but for "aitchison"'
                )
            self._check(pseudocount=_checks.positive)
        if self._name not in ("precomputed", *_OF_COMPOSITIONS):
            try:
                cdist(np.eye(2), np.eye(2), self._name)
            except ValueError:
                raise _checks.refuse("metric", self.metric, wanted) from None

    def __repr__(self) -> str:
        added = "" if self.pseudocount is None else f", pseudocount={self.pseudocount!r}"
        return f"Distance(metric={self.metric!r}{added})"

    @property
    def _name(self) -> str:
        return "russellrao" if self.metric == _RUSSELL_RAO else self.metric.lower()

    @property
    def _title(self) -> str:
        return _TITLES.get(self._name, self._name)

    def _bound(self, names: Sequence[Any], adapt: Callable[[Any], Any]) -> Kernel:
        return Distance(_RUSSELL_RAO) if self._name == "russellrao" else self

    @property
    def _description(self) -> Description:  # type: ignore[override]
        return _DESCRIPTIONS.get(self._name, Description())

    @property
    def _traits(self) -> Traits:
        if self._name == "euclidean":
            return Traits(distances=True)
        return Traits(
            definite=self._name in _OF_COMPOSITIONS,
            distances=True,
            precomputed=self._name == "precomputed",
            input_error=_OF_COMPOSITIONS.get(self._name, 0.0),
            no_gradient=f"The {self.metric} distance gives no gradient to search by",
        )

    @property
    def _reduction(self) -> Reduction | None:  # type: ignore[override]
        return _FORMULAS[self._name][0] if self._name in _FORMULAS else None

    @property
    def _profile(self) -> Any:
        return _FORMULAS[self._name][1]

    def _constants(self, centre: Array) -> tuple[float, ...]:
        return (-0.5 if self._name == "euclidean" else 1.0,)

    def _coordinates(self, block: Block, width: int) -> Block:
        if self._name == "hellinger":
            return _compositions.roots_of_shares(block)
        return _compositions.centred_log_ratios(block, width, self.pseudocount)

    def _centre(self, sample: Block) -> Array:
        if self._name in _OF_COMPOSITIONS:
            sample = self._coordinates(sample, sample.shape[1])
        return dense(sample)[0] if self._traits.precomputed else super()._centre(sample)

    def _prepare(self, block: Block, centre: Array) -> tuple[Block, Block | None]:
        if self._name in _OF_COMPOSITIONS:
            coords = self._features(block, centre)
            return coords, squared_norms(coords)
        if self._name == "jaccard":
            present = block != 0
            return present, squared_norms(present)
        if self._name == "braycurtis":
            return block, not_negative(block, "The Bray–Curtis distance").sum(1)
        return block, None

    def _block(self, a: Block, b: Block, centre: Array) -> Block:
        left = self._for_scipy(a)
        right = self._for_scipy(b)
        distances = cdist(left, right, self._name)
        if self.metric == _RUSSELL_RAO:
            distances *= self._differ(left, right)
        undefined = ~np.isfinite(distances)
        if undefined.any() and (undefined & self._differ(left, right)).any():
            raise InvalidInputError(
                f"The {self.metric} distance is not defined between some of these rows. Look "
                "for rows that are empty or constant, or for cells that are negative or huge."
            )
        return to_device(np.nan_to_num(distances, posinf=0) ** 2 / -2, like=a)

    def _for_scipy(self, block: Block) -> Array:
        return dense(to_host(block != 0 if self._name in _OF_PRESENCE else block))

    def _differ(self, left: Array, right: Array) -> Array:
        """Tell which pairs of rows differ. Between the others, an undefined distance is 0."""
        if self._name not in ("jensenshannon", "js"):
            return cdist(left, right, "chebyshev") > 0
        # Between rows in the same proportions, rounding can put a negative number under its root.
        left_shares = _maths.safe_divide(left, left.sum(1)[:, None])
        right_shares = _maths.safe_divide(right, right.sum(1)[:, None])
        return cdist(left_shares, right_shares, "chebyshev") > 1e-7

    def _supplied(self, sample: Block, positions: Array) -> Block | None:
        if not self._traits.precomputed:
            return None
        distances = floats(dense(sample)[:, positions])
        if np.abs(distances.diagonal()).max() > ROUNDED_DIAGONAL * np.abs(distances).max():
            raise InvalidInputError(
                "A matrix of distances has zeros on its diagonal, and this one does not. Check "
                "that its columns are in the order of its rows. For similarities, use "
                'kernel="precomputed".'
            )
        return distances**2 / -2

    def _feature_count(self, d: int) -> float:
        return d if self._name in _OF_COMPOSITIONS else math.inf

    def _features(self, block: Block, centre: Array) -> Block:
        if self._name in _OF_COMPOSITIONS:
            return shifted(self._coordinates(block, len(centre)), centre)
        least = float(block.min())
        if least < -ROUNDED_ZERO * centre.max(initial=0):
            raise InvalidInputError(
                f"A distance cannot be negative, but X has {least:g}. Check it."
            )
        return _Precomputed()._features(dense(block) ** 2 / -2, centre**2 / -2)

    def _gradient(self, values: Block, x: Block, rows: Block) -> GradientCoefficients:
        ones = namespace(values).ones_like(values)
        return GradientCoefficients(ones, ones)
