"""The methods of `KernelPCA` that map feature space back to the rows."""

import math
from typing import Any

from .._arrays import Array
from .._engines import Rows
from .._methods.analysis import novelty, preimage
from .._methods.projection import Projection
from .._runtime.progress import progress_bar
from .._runtime.threads import one_blas_thread
from ..errors import DimensionMismatchError
from .validation import inputs, kernel_arguments


class InverseMixin(kernel_arguments.KernelArguments):
    """Pre-images and reconstruction errors, for an estimator whose model is a `Projection`."""

    n_jobs: int | None
    verbose: bool
    _model_: Projection
    explained_variance_: Array

    def _preimages(self, rows: Rows, of_scores: bool) -> Any:
        self._refuse_if_narrowed("A pre-image")
        preimage.check_kernel(self._model_.kernel)
        source = getattr(self, "_source_", None)
        units = (None, None) if source is None else (source.shift, source.scale)
        spread = math.sqrt(self.explained_variance_.sum())
        limit = self._memory_limit()
        with one_blas_thread(), progress_bar("Pre-images", bool(self.verbose)):
            return preimage.preimages(self._model_, spread, rows, limit, of_scores, units)

    def inverse_transform(self, Z: Any) -> Any:
        """Return, for each row of scores, the input whose image lies nearest to it.

        That is exact for "linear", and for "cosine", whose results have length 1. For other
        smooth kernels it is a local search, from a training row with a near image. A kernel with no
        gradient, such as "laplacian" or a callable, has no pre-images.

        Parameters
        ----------
        Z : array-like of shape (m, k)
            Columns that have the components' names must be in their order.

        Returns
        -------
        array of shape (m, d)

        Warns
        -----
        ConvergenceWarning
            With the numbers of the rows whose search did not converge.

        References
        ----------
        S. Mika and others, "Kernel PCA and de-noising in feature spaces", NIPS 11 (1999).

        Examples
        --------
        >>> from kernfold import KernelPCA
        >>> model = KernelPCA(2).fit([[0.0, 1.0], [2.0, 3.0], [5.0, 1.0]])
        >>> model.inverse_transform(model.transform([[2.0, 3.0]])).round(6)
        array([[2., 3.]])
        """
        self._check_fitted()
        rows = inputs.table(Z, self.n_jobs, "Z", lazy=True)
        count = len(self._model_.offset)
        if rows.shape[1] != count:
            raise DimensionMismatchError(
                f"Z has {rows.shape[1]} columns, but the model has {count} components. Give scores "
                "as transform returns them, or give rows of features to denoise."
            )
        inputs.check_score_names(Z, self)
        return self._preimages(rows, of_scores=True)

    def denoise(self, X: Any) -> Any:
        """Return the pre-image of ``transform(X)``, searched for from each row itself.

        A row so far from the training rows that the gradient vanishes starts as in
        `inverse_transform`. With "cosine", each row keeps its length.

        Parameters
        ----------
        X : array-like or sparse array of shape (m, d)

        Returns
        -------
        array of shape (m, d)
            Dense.

        Warns
        -----
        ConvergenceWarning
            With the numbers of the rows whose search did not converge.
        """
        return self._preimages(self._new_rows(X), of_scores=False)

    def reconstruction_error(self, X: Any) -> Any:
        """Return the squared distance, in feature space, of each row from the fitted subspace.

        An indefinite kernel has no true distances, and its values may be negative. "precomputed"
        has none at all, since its rows lack k(x, x).

        Parameters
        ----------
        X : array-like or sparse array of shape (m, d)

        Returns
        -------
        array of shape (m,)
        """
        rows = self._new_rows(X)
        limit = self._memory_limit()
        novelty.check_kernel(self._model_.kernel)
        with one_blas_thread(), progress_bar("Reconstruction errors", bool(self.verbose)):
            return novelty.errors(self._model_, rows, limit)
