"""The warning that gamma does not suit the data."""

import numpy as np
from scipy import sparse

from .._arrays import dense
from .._messages import Argument, Message
from ..errors import BandwidthWarning, _warn
from .kernel_matrix import KernelMatrix


def _is_nearly_identity(matrix: KernelMatrix, variance: float) -> bool:
    """Tell whether, under a stationary kernel, a row's values with all the others sum to little."""
    n = matrix.n
    # The variance in feature space is 1 less the mean value, of which the diagonal gives this much.
    on_diagonal = 1 / n
    if matrix.weights is not None:
        on_diagonal = ((matrix.weights / matrix.total_weight) ** 2).sum()
    by_variance = n * (1 - variance - on_diagonal)
    # A given rank overstates the variance, so the sample has to agree. Its values lack the 1.
    size = matrix.sample.shape[0]
    pairs = size * (size - 1)
    by_sample = n * (matrix.sample_values.sum() + pairs) / max(pairs, 1)
    return bool(by_variance < min(0.5, 0.01 * (n - 1)) and by_sample < 100)


def check_bandwidth(matrix: KernelMatrix, trace: float) -> None:
    """Warn if the kernel matrix is nearly constant, or nearly the identity."""
    variance = trace / matrix.total_weight
    sample = matrix.sample
    if sparse.issparse(sample):
        sample = dense(sample[:, np.unique(sample.indices)])
    kernel = matrix.evaluator.kernel
    better = kernel._better_gamma(sample, variance, _is_nearly_identity(matrix, variance))
    if better is None:
        return
    is_too_narrow = matrix.evaluator.traits.stationary and variance >= 1e-3
    message = Message(
        "With {given} the kernel matrix is nearly {state}, so it says little about the data.",
        "Try {better}, or {select_gamma}.",
        given=Argument.of("gamma", kernel.gamma, ".3g"),
        state="the identity" if is_too_narrow else "constant",
        better=Argument.of("gamma", better, ".3g"),
    )
    _warn(message, BandwidthWarning)
