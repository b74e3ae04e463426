"""The sums over the features of two rows, from which a kernel's profile starts."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

from .._arrays import (
    Array,
    Block,
    dense,
    floats,
    is_tensor,
    namespace,
    spans,
)
from .._runtime import deferred
from ..errors import InvalidInputError
from . import _maths

_TERMS_AT_ONCE = 2**16
"""Where every term is written out before it is summed, so many stay in cache."""


class Reduction(NamedTuple):
    """``finish(Σ term(xp, a, b), u, v, c)``, where a term of two zeros is 0."""

    term: Callable[[Any, Any, Any], Any]
    finish: Callable[[Any, Any, Any, Any], Any]
    kind: Literal["products", "counts", "differences", "abundances", "ratios"]
    """What a term costs. A backend may pack "counts" as bits, and "abundances" as integers."""
    power: int = 0
    """p, if the term is |a − b|ᵖ."""
    expansion: "Reduction | None" = None
    """The same from a dot product about the centre, with the row terms c[0] ‖x − centre‖²."""

    @property
    def is_product(self) -> bool:
        """Whether the sum is a dot product. Any other is 0 between a row and itself."""
        return self.kind in ("products", "counts")

    def sums(self, a: Block, b: Block) -> Block:
        """Return the dense block of the sums, for arrays of any kind."""
        if self.is_product:
            single = is_tensor(a) and a.dtype == b.dtype == namespace(a).float32  # a device's tile
            return a @ b.T if single else dense(floats(a) @ floats(b).T)
        if not self.power:
            return self._term_by_term(a, b)
        if is_tensor(a):
            distances = namespace(a).cdist(a, b, self.power, "donot_use_mm_for_euclid_dist")
            return distances**self.power
        if sparse.issparse(a) or sparse.issparse(b):
            return self._sparse_sums(sparse.csr_array(a), sparse.csr_array(b))
        return cdist(a, b, "cityblock" if self.power == 1 else "sqeuclidean")

    def _term_by_term(self, a: Block, b: Block) -> Block:
        if sparse.issparse(a) or sparse.issparse(b):
            used = np.flatnonzero(abs(a).sum(axis=0) + abs(b).sum(axis=0))
            a = dense(a[:, used])
            b = dense(b[:, used])
        terms_per_row = max(len(b) * b.shape[1], 1)
        cuts = spans(len(a), max(_TERMS_AT_ONCE // terms_per_row, 1))
        return namespace(a).concatenate([self.term(_maths, a[c, None], b).sum(2) for c in cuts])

    def _sparse_sums(self, a: Block, b: Block) -> Array:
        """Subtract each row of the shorter block from the other, which keeps both sparse."""
        if a.shape[0] > b.shape[0]:
            return self._sparse_sums(b, a).T
        copies = (a[np.full(b.shape[0], i)] for i in range(a.shape[0]))
        return np.array([abs(b - row).power(self.power).sum(axis=1) for row in copies])


def _product(xp: Any, a: Any, b: Any) -> Any:
    return a * b


def _absolute_gap(xp: Any, a: Any, b: Any) -> Any:
    return abs(a - b)


def _squared_gap(xp: Any, a: Any, b: Any) -> Any:
    gap = a - b
    return gap * gap


def _plain(total: Any, u: Any, v: Any, c: Any) -> Any:
    return total


def scaled_sum(total: Any, u: Any, v: Any, c: Any) -> Any:
    """Return the sum times c[0]."""
    total *= c[0]
    return total


def _expanded(total: Any, u: Any, v: Any, c: Any) -> Any:
    total *= c[0] * -2
    total += u
    total += v
    return total


DOT = Reduction(_product, _plain, "products")
"""x·y"""

COUNTS = DOT._replace(kind="counts")
"""The same, for rows that are often bits."""

L1 = Reduction(_absolute_gap, scaled_sum, "differences", 1)
"""c[0] ‖x − y‖₁"""

ABUNDANCES = L1._replace(kind="abundances")
"""The same, where c[0] is 1, no cell is negative, and a row's term is its sum."""

DIFFERENCES = Reduction(_squared_gap, scaled_sum, "differences", 2)
"""c[0] ‖x − y‖²"""

SQEUCLIDEAN = DIFFERENCES._replace(expansion=Reduction(_product, _expanded, "products"))
"""The same, from its expansion where that is quicker and does not cancel."""


def summed(block: Block) -> Block:
    """Return a block in which no cell is stored twice, as bits that were folded together may be."""
    if sparse.issparse(block) and not block.has_canonical_format:
        block = block.copy()
        block.sum_duplicates()
    return block


def not_negative(block: Block, user: str) -> Block:
    """Return a block, unless it has a cell that is negative."""

    def verify(least: float) -> None:
        if least < 0:
            raise InvalidInputError(
                f"{user} takes counts or shares, but X has the negative cell {least:g}. Give it "
                "the values before they were centred or scaled, or use another kernel."
            )

    deferred.check(block.min(), verify)
    return block
