"""scikit-learn's QuadraticDiscriminantAnalysis."""

from typing import Any, Self

import numpy as np

from .. import _checks
from .._arrays import Array
from .._estimators.base import exported_from
from .._estimators.discriminant import fitting
from .._methods.discriminant.classes import describe
from .._methods.discriminant.covariance import Covariance, DenseCovariance
from .._methods.discriminant.statistics import moments_of
from .._store import schema
from ..errors import InvalidInputError
from . import _likelihood as likelihood
from ._discriminant import Discriminant


@exported_from("kernfold.compat")
class QuadraticDiscriminantAnalysis(Discriminant):
    """Quadratic discriminant analysis with the arguments and conventions of scikit-learn 1.9.

    Each class's scatter is divided by its count. It reads the rows in one pass, and takes sparse
    input. The signs in `rotations_` may differ from scikit-learn's, which leaves them to LAPACK.

    Parameters
    ----------
    solver : {"svd", "eigen"}, default="svd"
        "svd" takes `reg_param`, and "eigen" takes `shrinkage` or `covariance_estimator`.
    shrinkage : None, float in [0, 1] or "auto", default=None
        Towards the mean variance, or by Ledoit–Wolf for each class on its standardised rows.
    priors : array-like of shape (C,), default=None
        Used as they are. None is the class frequencies.
    reg_param : float in [0, 1], default=0.0
        Each covariance Σ becomes (1 − reg_param) Σ + reg_param I.
    store_covariance : bool, default=False
        Whether to keep `covariance_`.
    tol : float, default=1e-4
        A class with a principal variance of this or less is a `numpy.linalg.LinAlgError`.
    covariance_estimator : object, default=None
        In place of `shrinkage`: its ``fit(rows)`` must set `covariance_`.

    Attributes
    ----------
    classes_, priors_ : ndarray of shape (C,)
    means_ : ndarray of shape (C, d)
    rotations_, scalings_ : list of C ndarrays, of shape (d, d) and (d,)
        Each class's principal axes, as columns, and its descending variances along them.
    covariance_ : list of C ndarrays of shape (d, d)
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (d,)
        If the columns had names.

    References
    ----------
    Hastie, Tibshirani and Friedman, The Elements of Statistical Learning, 2nd edition, section 4.3.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from kernfold.compat import QuadraticDiscriminantAnalysis
    >>> X, y = load_iris(return_X_y=True)
    >>> QuadraticDiscriminantAnalysis().fit(X, y).score(X, y)
    0.98
    """

    _schema = schema.COMPAT_QDA

    def __init__(
        self,
        *,
        solver: str = "svd",
        shrinkage: float | str | None = None,
        priors: Any = None,
        reg_param: float = 0.0,
        store_covariance: bool = False,
        tol: float = 1e-4,
        covariance_estimator: Any = None,
    ) -> None:
        self.solver = solver
        self.shrinkage = shrinkage
        self.priors = priors
        self.reg_param = reg_param
        self.store_covariance = store_covariance
        self.tol = tol
        self.covariance_estimator = covariance_estimator

    def _not_full_rank(self, name: Any, count: float, width: int) -> np.linalg.LinAlgError:
        if self.solver == "svd" and count <= width:
            advice = (
                f"When using `solver='svd'` a class needs more rows than the {width} features, and "
                f"it has {count:g}. Use solver='eigen' with shrinkage"
            )
        else:
            argument = "reg_param" if self.solver == "svd" else "shrinkage"
            advice = f"It has a variance of tol={self.tol:g} or less. Raise `{argument}`, lower tol"
        return np.linalg.LinAlgError(
            f"The covariance matrix of class {name} is not full rank. {advice}, or use "
            "kernfold.QDA, which adds a ridge."
        )

    def _check_counts(self, names: Array, counts: Array, width: int) -> None:
        if len(names) < 2:
            raise InvalidInputError(
                "The number of classes has to be greater than one; got 1 class. Add other classes."
            )
        for name, count in zip(names, counts, strict=True):
            if count == 1:
                raise InvalidInputError(
                    f"y has only 1 sample in class {name}, which gives no covariance. Add rows to "
                    "it, or drop it."
                )
            if self.solver == "svd" and count < width:
                raise self._not_full_rank(name, count, width)

    def _regularized(self, covariance: Covariance) -> DenseCovariance:
        share = self.reg_param if self.solver == "svd" else 0.0
        matrix = covariance.full()
        return DenseCovariance((1 - share) * matrix, np.full(len(matrix), share))

    def fit(self, X: Any, y: Any) -> Self:
        """Fit the model, forgetting any earlier fit.

        Parameters
        ----------
        X : array-like or sparse array of shape (n, d)
        y : array-like of shape (n,)

        Returns
        -------
        self
        """
        _checks.number("reg_param", self.reg_param, 0, 1)
        refusal = "covariance_estimator is not supported with solver='svd'"
        self._check_arguments(("svd", "eigen"), refusal)
        data, counts, learned = self._labelled(X, y)
        names = learned["classes_"]
        width = data.rows.shape[1]
        self._check_counts(names, counts, width)
        priors = self._priors(counts)
        with fitting(data.rows, width):
            classes = describe(moments_of(data, "classes"))
            alone = [{label: 1.0} for label in range(len(names))]
            own = [self._regularized(one) for one in self._covariances(data, classes, alone)]
            variances, axes = zip(*(one.principal_axes() for one in own), strict=True)
            for name, count, values in zip(names, counts, variances, strict=True):
                if not values[-1] > self.tol:
                    raise self._not_full_rank(name, count, width)
            model = likelihood.fit_rotated(classes, priors.astype(np.float64), variances, axes)
        dtype = data.rows.dtype if self.solver == "svd" else np.float64
        if self.store_covariance:
            learned["covariance_"] = [one.full().astype(dtype) for one in own]
        learned.update(
            priors_=priors,
            means_=classes.plain_means.astype(data.rows.dtype),
            scalings_=[values.astype(dtype) for values in variances],
            rotations_=[rotation.astype(dtype) for rotation in axes],
        )
        self._adopt({**learned, "_model_": model, "_dtype_": np.dtype(np.float64)})
        return self
