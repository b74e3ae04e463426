"""Classes with scikit-learn's signatures, conventions and results, on kernfold's engine."""

from ._kernel_pca import KernelPCA
from ._lda import LinearDiscriminantAnalysis
from ._qda import QuadraticDiscriminantAnalysis

__all__ = ["KernelPCA", "LinearDiscriminantAnalysis", "QuadraticDiscriminantAnalysis"]
