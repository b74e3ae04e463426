"""A kernel as scikit-learn's `pairwise_kernels` takes it, made a function of two blocks."""

from collections.abc import Callable
from typing import Any

from scipy import sparse

from .._arrays import Array, Block, to_host


def pairwise_values(metric: Any, arguments: dict[str, Any], a: Block, b: Block) -> Array:
    """Return the values of a named kernel, or of a function of two single rows."""
    # Importing `sklearn.metrics` is slow, and only `compat` comes here.
    from sklearn.metrics.pairwise import pairwise_kernels

    others = None if a is b else to_host(b)
    return pairwise_kernels(to_host(a), others, metric=metric, filter_params=True, **arguments)


def _as_matrix(block: Block) -> Block:
    return sparse.csr_matrix(block) if sparse.issparse(block) else block


def on_matrices(values: Callable[[Block, Block], Array], a: Block, b: Block) -> Array:
    """Give `values` sparse blocks as SciPy's matrices, whose ``*`` is not that of its arrays."""
    first = _as_matrix(a)
    second = first if a is b else _as_matrix(b)
    return values(first, second)
