"""The few operations on a solver's long vectors, which stay where the rows are.

A block of vectors has n rows and a few columns. It lies on the host, or on a PyTorch device. All
that is small, such as inner products and coefficients, is a NumPy array on the host. Elementwise
arithmetic is written as for NumPy, with the help of `kernfold._arrays`.
"""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from .._arrays import Array, Block, floats, namespace, spans, to_device, to_host
from .._runtime.threads import even_spans, in_order

_TASK_NANOSECONDS = 150_000
"""A shorter task does not repay the waking of a thread."""

_DEVICE_ENTRIES = 2**22
"""So many entries of a float32 block are widened at a time: 32 MB, which keeps a GPU busy."""


class Vectors(ABC):
    """A place where blocks of long vectors live."""

    @abstractmethod
    def placed(self, array: Any) -> Block:
        """Return an array from anywhere, in this place."""

    @abstractmethod
    def empty(self, n: int, width: int) -> Block:
        """Return a float64 block to be filled, whose columns are contiguous."""

    @abstractmethod
    def random(self, n: int, width: int, seed: int = 0) -> Block:
        """Return uniform columns of about unit length, which are the same in every run."""

    @abstractmethod
    def inner(self, a: Block, b: Block) -> Array:
        """Return ``a.T @ b``."""

    @abstractmethod
    def combine(self, a: Block, mix: Array) -> Block:
        """Return ``a @ mix``."""

    @abstractmethod
    def converted(self, block: Block, like: Any) -> Block:
        """Return a block in the precision of another."""


def norms(block: Block) -> Array:
    """Return the length of each column, on the host."""
    return np.sqrt(to_host(namespace(block).einsum("ij,ij->j", block, block)))


def scaled_columns(block: Block, factors: Array) -> Block:
    """Return each column times its own factor."""
    return block * to_device(factors, like=block)


class HostVectors(Vectors):
    """NumPy arrays, whose products are shared between threads by rows."""

    def __init__(self, n_jobs: int | None = 1) -> None:
        self._n_jobs = n_jobs

    def placed(self, array: Any) -> Array:
        """Return the array on the host."""
        return to_host(array)

    def empty(self, n: int, width: int) -> Array:
        """Return a block to be filled."""
        return np.empty((n, width), order="F")

    def random(self, n: int, width: int, seed: int = 0) -> Array:
        """Return random columns."""
        uniform = np.random.default_rng(seed).random((width, n))
        return ((uniform - 0.5) * np.sqrt(12 / n)).T

    def inner(self, a: Array, b: Array) -> Array:
        """Return ``a.T @ b``, added up in an order that the threads do not change."""
        step = _rows_per_task(len(a), a.shape[1], b.shape[1])
        if step == len(a):
            return a.T @ b
        total = np.zeros((a.shape[1], b.shape[1]))

        def multiply(cut: slice) -> Array:
            return a[cut].T @ b[cut]

        def add(_cut: slice, part: Array) -> None:
            np.add(total, part, out=total)

        in_order(multiply, even_spans(len(a), step), self._n_jobs, add, shown=False)
        return total

    def combine(self, a: Array, mix: Array) -> Array:
        """Return ``a @ mix``, with each column contiguous."""
        step = _rows_per_task(len(a), *mix.shape)
        if step == len(a):
            return (mix.T @ a.T).T
        out = np.empty((mix.shape[1], len(a)), np.result_type(a, mix))

        def multiply(cut: slice) -> None:
            np.matmul(mix.T, a[cut].T, out=out[:, cut])

        in_order(multiply, even_spans(len(a), step), self._n_jobs, shown=False)
        return out.T

    def converted(self, block: Array, like: Any) -> Array:
        """Return a block in the precision of another."""
        return block.astype(like.dtype, copy=False)


def _rows_per_task(n: int, width: int, other_width: int) -> int:
    """Return the rows of a task of a tall product, or `n` if one thread should do it all."""
    # An entry of the tall operand takes 0.4 ns to read, and 0.03 ns for each column that it meets.
    nanoseconds_per_row = max(width, 1) * (0.4 + 0.03 * other_width)
    step = max(int(_TASK_NANOSECONDS / nanoseconds_per_row), 512)
    return step if n > 2 * step else n


class DeviceVectors(Vectors):
    """PyTorch tensors. Products are in float64, so TF32 and autocast cannot coarsen them."""

    def __init__(self, device: Any) -> None:
        import torch

        self._like = torch.empty(0, dtype=torch.float64, device=device)

    def placed(self, array: Any) -> Block:
        """Return the array on the device."""
        return to_device(array, like=self._like)

    def empty(self, n: int, width: int) -> Block:
        """Return a block to be filled."""
        return self._like.new_empty((width, n)).T

    def random(self, n: int, width: int, seed: int = 0) -> Block:
        """Return random columns, from a generator of their own on the device."""
        generator = namespace(self._like).Generator(self._like.device).manual_seed(seed)
        half_width = math.sqrt(3 / n)
        return self.empty(n, width).uniform_(-half_width, half_width, generator=generator)

    def inner(self, a: Block, b: Block) -> Array:
        """Return ``a.T @ b``."""
        return to_host(sum(floats(a[cut]).T @ floats(b[cut]) for cut in _device_spans(a)))

    def combine(self, a: Block, mix: Array) -> Block:
        """Return ``a @ mix``, in float64."""
        coefficients = floats(self.placed(mix))
        out = self.empty(len(a), mix.shape[1])
        for cut in _device_spans(a):
            out[cut] = floats(a[cut]) @ coefficients
        return out

    def converted(self, block: Block, like: Any) -> Block:
        """Return a block in the precision of another."""
        return block.to(like.dtype)


def _device_spans(block: Block) -> list[slice]:
    """Cut a float32 block so that it is never widened as a whole. Leave any other whole."""
    n, width = block.shape
    is_single = block.dtype == namespace(block).float32
    return spans(n, max(_DEVICE_ENTRIES // max(width, 1), 1) if is_single else n)


def vectors_for(device: Any, n_jobs: int | None) -> Vectors:
    """Return the place for the vectors of rows on a PyTorch device, or with None on the host."""
    return HostVectors(n_jobs) if device is None else DeviceVectors(device)
