"""Kernel PCA at several values of gamma."""

import warnings
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from .. import _checks
from .._estimators import pipelines
from ..errors import BandwidthWarning, DimensionMismatchError
from . import _canvas, _inputs, _kernels, _models
from ._embedding import EmbeddingDisplay
from ._marks import sampled
from ._matrix import KernelMatrixDisplay

_MOST_GAMMAS = 12
"""Each takes a column of the figure."""

_MOST_FITTED = 3000
"""The rows of each fit. An exact fit to so many is quick at any gamma."""

_MOST_IN_MATRIX = 400
"""About the pixels across one heat map."""


def _with_gamma(model: Any, gamma: float, n_components: int) -> Any:
    """Return an unfitted copy of `model` with another gamma."""
    copy = clone(model).set_params(n_components=n_components)
    if isinstance(model.kernel, str):
        return copy.set_params(gamma=gamma)
    return copy.set_params(kernel=_kernels.with_gamma(model.kernel, gamma))


def _own_gamma(model: Any, X: Any) -> float:
    """Return the gamma that the model has, or would take from `X`."""
    if not isinstance(model.kernel, str):
        return _kernels.gammas_of(model.kernel)[0]
    fitted = model if getattr(model, "gamma_", None) is not None else clone(model).fit(X)
    return float(fitted.gamma_)


class GammaSweepDisplay:
    """A column for each gamma: the embedding, above the centred kernel matrix.

    Parameters
    ----------
    gammas : array-like of shape (g,)
    embeddings : sequence of g EmbeddingDisplay
    matrices : sequence of g KernelMatrixDisplay

    Attributes
    ----------
    ax_ : ndarray of Axes, of shape (2, g)
    figure_ : Figure

    Examples
    --------
    >>> from sklearn.datasets import make_circles
    >>> from kernfold import KernelPCA
    >>> from kernfold.plot import GammaSweepDisplay
    >>> X, y = make_circles(100, factor=0.2, random_state=0)
    >>> GammaSweepDisplay.from_estimator(KernelPCA(), X, y, gammas=[0.1, 1, 10]).ax_.shape
    (2, 3)
    """

    def __init__(
        self,
        gammas: Any,
        embeddings: Sequence[EmbeddingDisplay],
        matrices: Sequence[KernelMatrixDisplay],
    ) -> None:
        self.gammas = _inputs.vector(gammas, "gammas")
        self.embeddings = list(embeddings)
        self.matrices = list(matrices)
        if not len(self.gammas) == len(self.embeddings) == len(self.matrices):
            raise DimensionMismatchError(
                f"There are {len(self.gammas)} gammas, {len(self.embeddings)} embeddings and "
                f"{len(self.matrices)} matrices. Give one of each for every gamma."
            )

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: Any = None,
        *,
        gammas: Any = None,
        color_name: str | None = None,
        color_type: str = "auto",
        ax: Any = None,
    ) -> Self:
        """Fit a copy of a model at each gamma, to at most 3,000 rows, and draw the results.

        Parameters
        ----------
        estimator : KernelPCA, or a pipeline that ends in one
            It is not changed. It need not be fitted, but the earlier steps of a pipeline must be.
        X : array-like of shape (n, d)
        y : array-like of shape (n,), default=None
            A label or a number for each row: it colours the points and orders the matrices.
        gammas : array-like of at most 12 numbers, default=None
            None is the model's own gamma times 0.01, 0.1, 1, 10 and 100. If several parts of the
            kernel have a gamma, these are the first part's, and the others keep their ratios to it.
        color_name : str, default=None
        color_type : {"auto", "class", "number"}, default="auto"
            What `y` stands for and how to read it, as in `EmbeddingDisplay`.
        ax : Axes or (2, g) Axes, default=None
            As in `plot`.

        Returns
        -------
        GammaSweepDisplay
        """
        model = pipelines.last_step(estimator)
        if not hasattr(model, "_centred_kernel"):
            raise _checks.refuse("estimator", model, "kernfold's KernelPCA, or a pipeline with one")
        if not _kernels.has_gamma(model.kernel):
            wanted = 'a KernelPCA whose kernel has a gamma to sweep, such as "rbf" or "matern"'
            raise _checks.refuse("estimator", model, wanted)
        if gammas is not None:
            gammas = _inputs.vector(gammas, "gammas")
            if len(gammas) > _MOST_GAMMAS:
                wanted = f"at most {_MOST_GAMMAS} numbers, a column each"
                raise _checks.refuse("gammas", gammas, wanted)
        some, marks = sampled(X, y, color_name, color_type, _MOST_FITTED)
        some = _inputs.indexable(
            _models.standardised(model, pipelines.last_input(estimator, some)[0])
        )
        fewer = marks.thin(some, _MOST_IN_MATRIX)
        count = 1 if model.n_components == 1 else 2
        with warnings.catch_warnings():
            # Seeing a gamma that is too small or too large is the point of the picture.
            warnings.simplefilter("ignore", BandwidthWarning)
            if gammas is None:
                gammas = _own_gamma(model, some) * np.logspace(-2, 2, 5)
            fits = [_with_gamma(model, float(gamma), count).fit(some) for gamma in gammas]
        embeddings = [EmbeddingDisplay._of(fit, some, marks) for fit in fits]
        matrices = [KernelMatrixDisplay._of(fit, *fewer) for fit in fits]
        return cls(gammas, embeddings, matrices).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the sweep. Each heat map has a scale of its own.

        Parameters
        ----------
        ax : Axes or (2, g) Axes, default=None
            One Axes gives its place to the panels. None makes a figure with pyplot.

        Returns
        -------
        GammaSweepDisplay
            This display.
        """
        count = len(self.gammas)
        self.ax_ = _canvas.panels(ax, (3.4 * count + 1, 6.4), (2, count))
        self.figure_ = self.ax_[0, 0].figure
        for column, (above, below) in enumerate(self.ax_.T):
            last = column == count - 1
            self.embeddings[column].plot(above, key=last)
            above.set_title(f"γ = {self.gammas[column]:.3g}")
            for axis in (above.xaxis, above.yaxis):
                axis.label.set_size("small")
            bar: Any = self.matrices[column].plot(below).key_
            if not last:
                bar.set_label("")
        return self
