"""Kernel PCA beside linear PCA."""

from typing import Any, Self

from .. import _checks
from .._estimators import pipelines
from .._estimators.validation.kernel_arguments import is_precomputed
from ..errors import DimensionMismatchError
from . import _canvas, _inputs, _models
from ._embedding import EmbeddingDisplay
from ._marks import marks_of, sampled


class PCAComparisonDisplay:
    """The same rows under kernel PCA, on the left, and under linear PCA.

    Parameters
    ----------
    kernel_scores, linear_scores : array-like of shape (n, k)
    color : array-like of shape (n,), default=None
        A label or a number for each row.
    kernel_shares, linear_shares : array-like of shape (k,), default=None
        Each axis's share of the variance: in feature space, and in the space of the input.
    color_name : str, default=None
    color_type : {"auto", "class", "number"}, default="auto"
        As in `EmbeddingDisplay`.
    title : str, default="Kernel PCA"
        The title of the left panel.

    Attributes
    ----------
    kernel, linear : EmbeddingDisplay
        The two panels.
    ax_ : ndarray of Axes, of shape (2,)
    figure_ : Figure

    Examples
    --------
    >>> from sklearn.datasets import make_circles
    >>> from kernfold import KernelPCA
    >>> from kernfold.plot import PCAComparisonDisplay
    >>> X, y = make_circles(200, factor=0.2, random_state=0)
    >>> display = PCAComparisonDisplay.from_estimator(KernelPCA(gamma=4).fit(X), X, y)
    >>> [ax.get_title() for ax in display.ax_]
    ['Kernel PCA (rbf, γ = 4)', 'Linear PCA']
    """

    def __init__(
        self,
        kernel_scores: Any,
        linear_scores: Any,
        color: Any = None,
        *,
        kernel_shares: Any = None,
        linear_shares: Any = None,
        color_name: str | None = None,
        color_type: str = "auto",
        title: str = "Kernel PCA",
    ) -> None:
        kernel_scores, linear_scores, color = _inputs.together(
            kernel_scores=kernel_scores, linear_scores=linear_scores, color=color
        )
        kernel = _inputs.columns(kernel_scores, "kernel_scores")
        linear = _inputs.columns(linear_scores, "linear_scores")
        if len(kernel) != len(linear):
            raise DimensionMismatchError(
                f"kernel_scores has {len(kernel)} rows and linear_scores has {len(linear)}. "
                "Give the same rows under both methods."
            )
        marks = marks_of(color, len(kernel), color_name, color_type)
        self.kernel = EmbeddingDisplay(kernel, marks, shares=kernel_shares, title=title)
        self.linear = EmbeddingDisplay(linear, marks, shares=linear_shares, title="Linear PCA")

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: Any = None,
        *,
        color_name: str | None = None,
        color_type: str = "auto",
        ax: Any = None,
    ) -> Self:
        """Draw a fitted kernel PCA beside a linear PCA that is fitted to all of `X`.

        Parameters
        ----------
        estimator : fitted KernelPCA, or a pipeline that ends in one
            The earlier steps of a pipeline are applied for linear PCA too.
        X : array-like of shape (n, d)
        y : array-like of shape (n,), default=None
            A label or a number for each row.
        color_name : str, default=None
        color_type : {"auto", "class", "number"}, default="auto"
            What `y` stands for and how to read it, as in `EmbeddingDisplay`.
        ax : Axes or two Axes, default=None
            One Axes gives its place to the two panels. None makes a figure with pyplot.

        Returns
        -------
        PCAComparisonDisplay
        """
        from .._estimators.kernel_pca import KernelPCA

        model = _models.fitted(estimator, "eigenvalues_", "a KernelPCA")
        if is_precomputed(model.kernel):
            raise _checks.refuse("estimator", model, "fitted to features, which linear PCA needs")
        X, y = _inputs.together(X=X, y=y)
        X = _inputs.indexable(X)
        some, marks = sampled(X, y, color_name, color_type)
        kernel_scores = estimator.transform(some)

        def features(rows: Any) -> Any:
            return _models.standardised(model, pipelines.last_input(estimator, rows)[0])

        everything = features(X)
        count = min(2, len(model.eigenvalues_), everything.shape[1])
        linear = KernelPCA(count, kernel="linear", n_jobs=model.n_jobs).fit(everything)
        return cls(
            kernel_scores,
            linear.transform(features(some)),
            marks,
            kernel_shares=getattr(model, "explained_variance_ratio_", None),
            linear_shares=linear.explained_variance_ratio_,
            title=_models.title(model),
        ).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the two panels.

        Parameters
        ----------
        ax : Axes or two Axes, default=None
            One Axes gives its place to the two panels. None makes a figure with pyplot.

        Returns
        -------
        PCAComparisonDisplay
            This display.
        """
        self.ax_ = _canvas.panels(ax, (10, 4.2), (1, 2))[0]
        self.kernel.plot(self.ax_[0], key=False)
        self.figure_ = self.linear.plot(self.ax_[1]).figure_
        return self
