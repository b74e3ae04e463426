"""The `KernelDiscriminantAnalysis` estimator."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from .. import _checks
from .._arrays import Array, to_host
from .._engines import Rows
from .._methods.analysis.gamma import default_gamma
from .._methods.discriminant.kernel import fit as method
from .._methods.discriminant.kernel import leave_one_out
from .._methods.discriminant.kernel.direct import feature_rows
from .._methods.discriminant.kernel.grouping import Grouping, Split
from .._methods.discriminant.kernel.leave_one_out import Recipe
from .._methods.discriminant.kernel.request import Request
from .._methods.discriminant.kernel.table import Table
from .._methods.discriminant.linear import refuse_collapsed
from .._methods.kernel.fit import SolveReport
from .._methods.nystrom.features import NystromFeatures
from .._methods.projection import Projection, projected_rows
from .._runtime.progress import part, progress_bar
from .._runtime.threads import one_blas_thread
from .._store import schema
from ..errors import InvalidParameterError
from ..kernels._base import Kernel
from .base import exported_from
from .lda import LinearClassifier
from .validation import folds, inputs, kernel_arguments, labels


@dataclass(frozen=True)
class SearchedKernel:
    """A kernel object whose gamma is to be searched for.

    The search otherwise takes only a kernel's name, which cannot carry the command line's --nu.
    """

    kernel: Kernel

    def at_default_gamma(self, data: Table) -> Kernel:
        """Return the kernel with the gamma on which the search is centred."""
        return self.kernel._replaced("gamma", default_gamma(self.kernel, data.rows, data.weights))


@exported_from("kernfold")
class KernelDiscriminantAnalysis(kernel_arguments.KernelArguments, LinearClassifier):
    """Linear discriminant analysis in a kernel's feature space, which needs no tuning.

    Gamma, the shrinkage and the number of landmarks are chosen on rows left out of the fit, unless
    they are given. The probabilities are calibrated on the same rows. Time is linear in the rows.

    Parameters
    ----------
    n_components : int, default=None
        The number of axes that `transform` returns, at most C − 1 for C classes. None keeps every
        axis along which the class means differ.
    kernel : str, kernel object or callable, default="rbf"
        As for `KernelPCA`, but not "precomputed". It must be positive semi-definite, which rules
        out most distances. A kernel object keeps its own gamma.
    gamma : "search", float, "scale", "auto" or None, default="search"
        "search" tries values from one so small that the boundaries are straight to one so large
        that each row is isolated. The other choices are as for `KernelPCA`.
    degree : int, default=3
    coef0 : float, default=1.0
        These are as for `KernelPCA`.
    shrinkage : "cv", float in [0, 1], "auto" or None, default="cv"
        The shrinkage of the covariance towards the identity, as for `LinearDiscriminantAnalysis`.
        More gives smoother boundaries. "cv" chooses it on the rows left out.
    priors : array-like of shape (C,), mapping, Series or "equal", default=None
        The prior probabilities, in the order of the sorted labels or keyed by label. They are
        scaled to sum to 1, and None takes the class frequencies. They weight the classes in the
        search, and adjust the calibrated probabilities by Bayes' rule.
    rank : int, default=None
        The rank of the Nyström approximation, which takes ``rank + 1`` landmarks, or fewer if
        those reach `tol`. None adds landmarks for as long as they gain accuracy and `memory_limit`
        has room for them.
    tol : float, default=1e-12
        No landmarks are added once they miss at most this share of the variance in feature space.
    memory_limit : int or str, default=None
        The size, in bytes or as text such as "2GB", that no matrix of the fit exceeds.
    min_class_size : int, default=2
        The fewest rows that a class may have. Give 1 for bagging or cross-validation of a table
        with a rare class.
    cv : int, splitter or list of (train, test), default=5
        Which rows are left out to tune and calibrate the model. With a number k, a table of up to
        1,500 rows leaves out each row in turn, or k folds of the `groups` if `fit` is given any. A
        larger table holds out one part, of at most 1 / k of its rows. Of given splits the fit uses
        one, or joins several if they are small. Duplicate rows are left out together, unless the
        features are so coarse that rows repeat by chance.
    n_jobs : int, default=None
        The number of threads. None uses every core.
    verbose : bool, default=False
        Show a progress bar on standard error.

    Attributes
    ----------
    classes_, priors_ : ndarray of shape (C,)
    held_out_score_ : float
        The accuracy of `predict` on the rows left out, with the classes in their own proportions.
        It is a little optimistic, since those rows chose the model.
    gamma_ : float or None
    shrinkage_ : float
    cv_shrinkages_, cv_scores_ : ndarray of shape (s,)
        With ``shrinkage="cv"``, each value that was tried, and its accuracy on the rows left out.
        For a large table, these come from the fit with the first few hundred landmarks.
    explained_variance_ratio_ : ndarray of shape (k,)
        Each axis's share of the between-class variance.
    n_components_, n_features_in_ : int
    feature_names_in_ : ndarray of shape (d,)
        It is set if the columns had names.
    solve_report_ : record
        Its `route` says why no more landmarks were added: "low rank, stopped gaining", "low rank,
        reached tol", "low rank, stopped at rank" or, for a `tol` that float64 cannot meet, "low
        rank, stopped at rounding". `rank` is the number of landmarks less one. `residual` is the
        share of the variance that they miss, which on a large table is estimated from a few
        hundred rows. `passes` is the number of kernel values that were computed, over n².

    References
    ----------
    T. Hastie, A. Buja and R. Tibshirani, "Penalized discriminant analysis", Annals of Statistics 23
    (1995). G. Baudat and F. Anouar, "Generalized discriminant analysis using a kernel approach",
    Neural Computation 12 (2000).

    Examples
    --------
    >>> from sklearn.datasets import make_circles
    >>> from kernfold import KernelDiscriminantAnalysis
    >>> X, y = make_circles(300, factor=0.4, noise=0.05, random_state=0)
    >>> model = KernelDiscriminantAnalysis().fit(X, y)
    >>> model.predict([[0.0, 1.0], [0.0, 0.4]])
    array([0, 1])
    >>> round(model.held_out_score_, 2)
    1.0
    """

    _schema = schema.KERNEL_DISCRIMINANT
    _one_unit = True

    _axes_: Projection
    _recipe_: Recipe
    _pivots_: NystromFeatures
    """A saved model without a calibration has these and their moments, in place of `_recipe_`."""
    gamma_: float | None
    solve_report_: SolveReport

    def __init__(
        self,
        n_components: int | None = None,
        *,
        kernel: Any = "rbf",
        gamma: float | str | None = "search",
        degree: int = 3,
        coef0: float = 1.0,
        shrinkage: float | str | None = "cv",
        priors: Any = None,
        rank: int | None = None,
        tol: float = 1e-12,
        memory_limit: int | str | None = None,
        min_class_size: int = 2,
        cv: Any = 5,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.shrinkage = shrinkage
        self.priors = priors
        self.rank = rank
        self.tol = tol
        self.memory_limit = memory_limit
        self.min_class_size = min_class_size
        self.cv = cv
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _target_and_ridge(self) -> tuple[str, float]:
        return "identity", 0.0

    def _request(self, data: Table, names: Any, shrinkage: Any, priors: Array) -> Request:
        """Check the arguments that are particular to a kernel."""
        if kernel_arguments.is_precomputed(self.kernel):
            raise InvalidParameterError(
                'The landmarks need rows of features, so kernel cannot be "precomputed". Give a '
                'callable, or fit LDA to the scores of KernelPCA(kernel="precomputed").',
                "kernel",
            )
        rank = None if self.rank is None else _checks.integer("rank", self.rank)
        tol = _checks.positive("tol", self.tol)
        limit = kernel_arguments.memory_limit_of_fit(self.memory_limit, data.rows)
        searches = isinstance(self.gamma, str) and self.gamma == "search"
        if isinstance(self.gamma, str) and self.gamma not in ("search", "scale", "auto"):
            wanted = _checks.none_or('a number, "search", "scale" or "auto"', ", ")
            raise _checks.refuse("gamma", self.gamma, wanted)
        if isinstance(self.kernel, SearchedKernel):
            kernel = self.kernel.at_default_gamma(data)
            return Request(kernel, True, shrinkage, priors, rank, tol, limit)
        given = {"gamma": None} if searches else {}
        kernel = self._kernel(data.rows, data.weights, names, **given)
        searches = searches and isinstance(self.kernel, str) and hasattr(kernel, "gamma")
        return Request(kernel, searches, shrinkage, priors, rank, tol, limit)

    def _grouping(self, X: Any, data: Table, groups: Any) -> Grouping:
        cv = folds.checked(self.cv)
        n = data.rows.shape[0]
        groups = folds.checked_groups(groups, n)
        numbers = folds.numbered(groups)
        if isinstance(cv, int):
            return Grouping(cv, numbers)
        table = folds.table_to_split(X, data.rows)
        splits = folds.splits(cv, n, table, to_host(data.labels), groups)
        return Grouping(groups=numbers, splits=(Split.of_folds(n, *split) for split in splits))

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Choose whatever was not given, calibrate the probabilities, and fit all the rows.

        Parameters
        ----------
        X : array-like or sparse array of shape (n, d)
        y : array-like of shape (n,)
            Labels of any type that can be sorted: at least two classes, of two rows or more.
        sample_weight : array-like of shape (n,), default=None
            A weight counts copies: 2 is the same as giving the row twice, and 0 leaves it out.
            Weights that sum to 1 are taken for shares, and the positive ones are scaled to a mean
            of 1.
        groups : array-like of shape (n,), default=None
            The subject or batch of each row. A group is left out as a whole, and a splitter
            receives them. Without them, rows that resemble each other make it overconfident.

        Returns
        -------
        self
        """
        settings = self._settings()
        X, y, sample_weight, groups = inputs.in_step(X, y, sample_weight, groups)
        rows, columns = self._training_rows(X)
        n = rows.shape[0]
        tally = self._tally(y, n, inputs.weights(sample_weight, n))
        settings = self._for_classes(settings, tally.names, width=n)
        priors = tally.counts / tally.counts.sum() if settings.priors is None else settings.priors
        data = Table(rows, tally.codes, tally.weights, len(tally.names), tally.counts, tally.sizes)
        grouping = self._grouping(X, data, groups)
        with (
            one_blas_thread(),
            progress_bar("Kernel discriminant", bool(self.verbose)),
            np.errstate(over="ignore", invalid="ignore", under="ignore"),
        ):
            with part(0):
                names = columns.get("feature_names_in_")
                request = self._request(data, names, settings.shrinkage, priors)
            found = method.fit(data, grouping, request)

        discriminant = found.discriminant
        refuse_collapsed(settings.n_components, discriminant.separating)
        count = settings.n_components or discriminant.separating
        learned = {
            "classes_": tally.names,
            "priors_": priors.copy(),
            "gamma_": getattr(discriminant.projection.kernel, "gamma", None),
            "shrinkage_": found.shrinkage,
            "held_out_score_": found.accuracy,
            "explained_variance_ratio_": discriminant.classifier.shares[:count].copy(),
            "n_components_": count,
            "solve_report_": found.report,
            "_axes_": discriminant.projection,
            "_model_": discriminant.classifier,
            "_recipe_": found.recipe,
            "_mean_landmarks_": found.means,
            "_class_rows_": tally.sizes,
            "_settings_": replace(settings, shrinkage=found.shrinkage),
        }
        if found.accuracies:
            learned["cv_shrinkages_"] = np.array(list(found.accuracies))
            learned["cv_scores_"] = np.array(list(found.accuracies.values()))
        self._adopt(columns | learned)
        return self

    def _new_rows(self, X: Any) -> Rows:
        if isinstance(X, Rows):  # the landmark features, from `leave_one_out_proba`
            return X
        rows = super()._new_rows(X)
        return projected_rows(self._axes_, rows, self._memory_limit(), rows.dtype)

    def predict(self, X: Any, rank: int | None = None) -> Any:
        """Return each row's most probable class.

        Parameters
        ----------
        X : array-like or sparse array of shape (m, d)
        rank : int, default=None
            Take the nearest class on this many leading axes alone, as LDA would. With all the axes,
            the calibrated probabilities decide as usual.

        Returns
        -------
        ndarray of shape (m,)
        """
        self._check_fitted()
        takes_all = _checks.is_integer(rank) and rank == len(self._model_.shares)
        return super().predict(X, None if takes_all else rank)

    def leave_one_out_proba(self, X: Any, y: Any) -> Any:
        """Return each training row's posteriors from a fit without that row, in closed form.

        `gamma_`, the priors, the shrinkage and the calibration stay as they were in the whole fit.
        So do the landmarks of a table of up to 1,500 rows. Those of a larger table were placed with
        the help of the labels, so the same number are placed again without them. The accuracy is
        then a little pessimistic. The method takes n × rank² operations.

        Parameters
        ----------
        X : array-like or sparse array of shape (n, d)
        y : array-like of shape (n,)
            The training rows and their labels, as for `LinearDiscriminantAnalysis`.

        Returns
        -------
        ndarray of shape (n, C)
        """
        rows = super()._new_rows(X)
        limit = self._memory_limit()
        if not hasattr(self, "_recipe_"):
            self._kept_statistics("leave_one_out_proba")
            return super().leave_one_out_proba(feature_rows(self._pivots_, rows, limit), y)
        tally = labels.tally(y, rows.shape[0])
        places = labels.places(tally.names, self.classes_)
        counts = np.bincount(places, tally.counts, len(self.classes_))
        data = Table(rows, labels.look_up(places, tally.codes), None, len(counts), counts, counts)
        with one_blas_thread(), np.errstate(over="ignore", invalid="ignore", under="ignore"):
            return leave_one_out.posteriors(
                data, self._axes_, self._model_, self._recipe_, self.priors_, limit
            )

    def transform(self, X: Any) -> Any:
        """Project the rows' images on the discriminant axes.

        Parameters
        ----------
        X : array-like or sparse array of shape (m, d)

        Returns
        -------
        ndarray of shape (m, k)
            The axis that separates best first. The first class lies on the negative side of each.
        """
        return super().transform(X)
