"""What the user has fixed of a kernel discriminant."""

from dataclasses import dataclass, field

from ...._arrays import Array
from ...._engines import Rows
from ...._messages import Argument, Message, Wording
from ....errors import InvalidParameterError
from ....kernels._base import Kernel
from ...kernel_matrix import KernelMatrix


@dataclass(frozen=True)
class Request:
    """The checked arguments of a fit.

    Attributes
    ----------
    kernel : Kernel
        If `searches_gamma`, it has the default gamma, about which the search goes.
    shrinkage : float, "auto" or "cv"
    priors : ndarray of shape (C,)
    rank : int or None
        None leaves it to the search.
    tol : float
        The share of the variance in feature space at which no more landmarks are added.
    matrices : list of KernelMatrix
        All that `matrix` has given, which count the kernel's values as they are computed.
    """

    kernel: Kernel
    searches_gamma: bool
    shrinkage: float | str
    priors: Array
    rank: int | None
    tol: float
    memory_limit: int
    matrices: list[KernelMatrix] = field(default_factory=list)

    def matrix(self, rows: Rows, weights: Array | None, multiple: float) -> KernelMatrix:
        """Return the kernel matrix of some rows, under this multiple of the kernel's gamma."""
        kernel = self.kernel
        if multiple != 1:
            kernel = kernel._replaced("gamma", multiple * kernel.get_params()["gamma"])
        matrix = KernelMatrix(rows, weights, kernel, self.memory_limit)
        if not matrix.definite:
            message = Message(
                "This kernel is indefinite, so it has no feature space to discriminate in.",
                "Use one such as {example}{other_way}.",
                example=Argument.of("kernel", "rbf"),
                other_way=Wording(", or fit LDA to the scores of KernelPCA"),
            )
            raise InvalidParameterError(message, "kernel")
        self.matrices.append(matrix)
        return matrix
