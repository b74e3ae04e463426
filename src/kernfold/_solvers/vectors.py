"""Products of tall matrices in the host's memory, shared between threads by rows."""

import numpy as np

from .._arrays import Array
from .._runtime.threads import even_spans, in_order

_TASK_NANOSECONDS = 150_000
"""A shorter task does not repay the waking of a thread."""


def _step(n: int, width: int, other: int) -> int:
    # A narrow operand does not make a row cheap: the wide one must still be read.
    step = max(int(_TASK_NANOSECONDS / (max(width, 1) * (0.4 + 0.03 * other))), 512)
    return step if n > 2 * step else n


def inner(a: Array, b: Array, n_jobs: int | None) -> Array:
    """Return ``a.T @ b``."""
    if (step := _step(len(a), a.shape[1], b.shape[1])) == len(a):
        return a.T @ b
    total = np.zeros((a.shape[1], b.shape[1]))

    def add(_cut: slice, part: Array) -> None:
        np.add(total, part, out=total)

    in_order(lambda cut: a[cut].T @ b[cut], even_spans(len(a), step), n_jobs, add, shown=False)
    return total


def combine(a: Array, mix: Array, n_jobs: int | None) -> Array:
    """Return ``a @ mix`` for a small `mix`, with each column contiguous."""
    if (step := _step(len(a), *mix.shape)) == len(a):
        return (mix.T @ a.T).T
    out, cuts = np.empty((mix.shape[1], len(a)), np.result_type(a, mix)), even_spans(len(a), step)
    in_order(lambda cut: np.matmul(mix.T, a[cut].T, out=out[:, cut]), cuts, n_jobs, shown=False)
    return out.T
