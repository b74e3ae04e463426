"""The functions that a profile may call, for arrays, tensors and ONNX's symbols."""

import numpy as np

from .._arrays import Array, Block, namespace


def minimum(x: Block, limit: float) -> Block:
    """Return the lesser. NaN stays NaN."""
    return x.clip(None, limit)


def exp(x: Block) -> Block:
    """Return exp(x), but no value so small that it would slow a product."""
    return namespace(x).exp(x.clip(-50.0, None))


def expm1(x: Block) -> Block:
    """Return exp(x) − 1."""
    if isinstance(x, np.ndarray) and x.ndim == 2 and x.size >= 4096 and _is_spread(x):
        values = np.exp(x)
        return np.subtract(values, 1, out=values)
    return namespace(x).expm1(x)


def _is_spread(exponents: Array) -> bool:
    """Tell whether each row and column has a sizeable value, so the quicker `exp` will do."""
    return bool(max(exponents[:, :8].min(axis=1).max(), exponents[:8].min(axis=0).max()) < -0.1)


def maximum(x: Block, limit: float) -> Block:
    """Return the greater. NaN stays NaN."""
    return x.clip(limit, None)


def sqrt(x: Block) -> Block:
    """Return the square root."""
    return namespace(x).sqrt(x)


def where(condition: Block, chosen: Block, other: Block) -> Block:
    """Return `chosen` where the condition holds, and otherwise `other`."""
    return namespace(chosen).where(condition, chosen, other)


def safe_divide(top: Block, bottom: Block) -> Block:
    """Return the ratio to a `bottom` that is not negative, where 0 / 0 is 0."""
    return top / namespace(bottom).where(bottom > 0, bottom, 1.0)


moderate_divide = safe_divide
"""The same, for a `bottom` whose square is within range, which compiled code can do quicker."""
