"""Products of tall matrices in this machine's memory, shared between threads by rows."""

import numpy as np

from .._arrays import Array, spans
from .threads import in_order

_TASK_OPERATIONS = 2**21


def _cuts(n: int, width: int, other: int) -> list[slice]:
    # A narrow operand does not make a row cheap: the wide one must still be read.
    step = max(_TASK_OPERATIONS // max(width * max(other, 8), 1), 512)
    return spans(n, step if n > 3 * step else n)


def inner(a: Array, b: Array, n_jobs: int | None) -> Array:
    """Return ``a.T @ b``."""
    cuts = _cuts(len(a), a.shape[1], b.shape[1])
    if len(cuts) == 1:
        return a.T @ b
    total = np.zeros((a.shape[1], b.shape[1]))

    def add(_cut: slice, part: Array) -> None:
        np.add(total, part, out=total)

    in_order(lambda cut: a[cut].T @ b[cut], cuts, n_jobs, add, shown=False)
    return total


def combine(a: Array, mix: Array, n_jobs: int | None) -> Array:
    """Return ``a @ mix`` for a small `mix`, with each column contiguous."""
    cuts = _cuts(len(a), *mix.shape)
    if len(cuts) == 1:
        return (mix.T @ a.T).T
    out = np.empty((mix.shape[1], len(a)), np.result_type(a, mix))
    in_order(lambda cut: np.matmul(mix.T, a[cut].T, out=out[:, cut]), cuts, n_jobs, shown=False)
    return out.T
