"""Exact kernel PCA and discriminant analysis, with an error bound, at any size."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING

from ._store import old_names as _old_names

__version__ = "0.1.0"

_old_names.install()

# Names are imported on first use, so that `kernfold --help` does not wait for scikit-learn.
_HOMES = {
    "KernelPCA": "_estimators.kernel_pca",
    "KernelRDA": "_estimators.rda",
    "LinearDiscriminantAnalysis": "_estimators.lda",
    "LDA": "_estimators.lda",
    "QuadraticDiscriminantAnalysis": "_estimators.qda",
    "QDA": "_estimators.qda",
    "KernelDiscriminantAnalysis": "_estimators.kernel_lda",
    "KernelPCADetector": "_estimators.detector",
    "select_gamma": "_estimators.functions.selection",
    "class_separability": "_estimators.functions.selection",
    "box_m": "_estimators.functions.box",
    "explain": "_estimators.functions.explanation",
    "permanova": "_estimators.functions.permutation_tests",
    "dispersion_test": "_estimators.functions.permutation_tests",
    "load": "_estimators.functions.loading",
    "KernfoldError": "errors",
    "InvalidParameterError": "errors",
    "InvalidInputError": "errors",
    "EmptyInputError": "errors",
    "NonFiniteError": "errors",
    "DimensionMismatchError": "errors",
    "DomainWarning": "errors",
    "NotFittedError": "errors",
    "ComputationError": "errors",
    "MemoryLimitError": "errors",
    "ModelFileError": "errors",
    "ConvergenceWarning": "errors",
    "BandwidthWarning": "errors",
}
_MODULES = ("compat", "errors", "kernels", "plot")
__all__ = list(_HOMES)

if _TYPE_CHECKING:
    from ._estimators.detector import KernelPCADetector as KernelPCADetector
    from ._estimators.functions.box import box_m as box_m
    from ._estimators.functions.explanation import explain as explain
    from ._estimators.functions.loading import load as load
    from ._estimators.functions.permutation_tests import dispersion_test as dispersion_test
    from ._estimators.functions.permutation_tests import permanova as permanova
    from ._estimators.functions.selection import class_separability as class_separability
    from ._estimators.functions.selection import select_gamma as select_gamma
    from ._estimators.kernel_lda import KernelDiscriminantAnalysis as KernelDiscriminantAnalysis
    from ._estimators.kernel_pca import KernelPCA as KernelPCA
    from ._estimators.lda import LDA as LDA
    from ._estimators.lda import LinearDiscriminantAnalysis as LinearDiscriminantAnalysis
    from ._estimators.qda import QDA as QDA
    from ._estimators.qda import QuadraticDiscriminantAnalysis as QuadraticDiscriminantAnalysis
    from ._estimators.rda import KernelRDA as KernelRDA
    from .errors import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        if name in _MODULES:
            return _import_module(f".{name}", __name__)
        if name not in _HOMES:
            raise AttributeError(f"module 'kernfold' has no attribute {name!r}")
        value = getattr(_import_module(f".{_HOMES[name]}", __name__), name)
        globals()[name] = value
        return value

    def __dir__() -> list[str]:
        return [*_HOMES, *_MODULES, "__version__"]
