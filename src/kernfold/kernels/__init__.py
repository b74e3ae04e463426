"""The kernels, as frozen objects that the estimators take in place of a name.

They can be called, added, multiplied, scaled by a positive number, and put `on` some columns.
"""

from ._base import Kernel as _Kernel
from ._chi_squared import ChiSquared
from ._composite import _Columns, _Multiple, _Product, _Sum
from ._distance import Distance
from ._function import Function
from ._linear import Cosine, Linear
from ._matern import Matern
from ._polynomial import Polynomial
from ._precomputed import _Precomputed
from ._radial import RBF, Laplacian
from ._sigmoid import Sigmoid
from ._tanimoto import Tanimoto

__all__ = [
    "RBF",
    "ChiSquared",
    "Cosine",
    "Distance",
    "Function",
    "Laplacian",
    "Linear",
    "Matern",
    "Polynomial",
    "Sigmoid",
    "Tanimoto",
]

_BY_NAME: dict[str, type[_Kernel]] = {
    "linear": Linear,
    "poly": Polynomial,
    "rbf": RBF,
    "sigmoid": Sigmoid,
    "cosine": Cosine,
    "laplacian": Laplacian,
    "matern": Matern,
    "tanimoto": Tanimoto,
    "chi2": ChiSquared,
    "precomputed": _Precomputed,
}

_CLASSES = (
    *(globals()[name] for name in __all__),
    _Precomputed,
    _Sum,
    _Product,
    _Multiple,
    _Columns,
)
"""All that a model may hold."""

for _kind in _CLASSES:
    _kind.__module__ = __name__  # which is what pickles name
