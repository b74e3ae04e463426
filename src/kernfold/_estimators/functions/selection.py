"""`select_gamma` and `class_separability`."""

import dataclasses
import math
from typing import Any

import numpy as np

from ... import _checks, kernels
from ..._arrays import Array, to_host
from ..._engines import rows_of
from ..._messages import Message, Wording
from ..._methods.analysis import selection as method
from ..._methods.copies import find_copies
from ..._methods.folds import class_order, dealt_in_turn
from ..._methods.kernel.problem import Request
from ..._methods.sampling import sampled_positions
from ..._runtime.threads import one_blas_thread
from ...errors import BandwidthWarning, ComputationError, InvalidInputError, _warn
from ..validation import class_sizes, inputs, kernel_arguments, labels

_MOST_ROWS = 2000
"""The rows of the sample. A grid takes over 100 fits, each of which costs the square of this."""

_FOLDS = 5
"""As in scikit-learn's cross-validation."""

_TOL = 1e-4
"""Far finer than the difference that another sample of rows would make."""


@dataclasses.dataclass(frozen=True, eq=False)
class GammaSelection:
    """The result of `select_gamma`.

    Attributes
    ----------
    gamma : float
        The best of `gammas`.
    gammas, scores : ndarray of shape (g,)
        Ascending, and the score of each. Higher is better.
    criterion : str
        What the scores measure.
    """

    gamma: float
    gammas: Array
    scores: Array
    criterion: str

    def __post_init__(self) -> None:
        self.gammas.setflags(write=False)
        self.scores.setflags(write=False)


def _family(kernel: Any, labelled: bool) -> Any:
    """Return a kernel object whose gamma is to be replaced."""
    kind = kernels._BY_NAME.get(kernel) if isinstance(kernel, str) else None
    family = kernel if kind is None else kind()
    if not isinstance(family, kernels._Kernel) or not hasattr(family, "gamma"):
        wanted = Message(
            'one with a single {gamma}, such as "rbf" or "chi2"{hint}',
            hint=Wording(" (for several, use GridSearchCV)"),
        )
        raise _checks.refuse("kernel", kernel, wanted)
    with_gamma = [leaf for leaf in family._leaves() if hasattr(leaf, "gamma")]
    if not labelled and not all(leaf._traits.stationary for leaf in with_gamma):
        wanted = Message(
            '"rbf" or the like unless {labels}, since the variance of this one only grows with '
            "{gamma}",
            labels=Wording("y is given", "--label names classes"),
        )
        raise _checks.refuse("kernel", kernel, wanted)
    return family


def _given_grid(gammas: Any) -> Array:
    values = list(to_host(gammas)) if np.iterable(gammas) else []
    if not values or not all(_checks.is_number(value) and value > 0 for value in values):
        raise _checks.refuse("gammas", gammas, "None, or a list of finite numbers above 0")
    return np.unique(np.array(values, dtype=np.float64))


def _classes(y: Any, n: int) -> tuple[Any, Array]:
    """Return each row's class number, and the size of each class."""
    tally = labels.tally(y, n)
    class_sizes.refuse_continuous(tally, strict=True)
    if not 1 < len(tally.names) < n:
        raise InvalidInputError(
            f"y has {len(tally.names)} class(es) in {n} row(s). Give at least 2 classes, and more "
            "rows than classes."
        )
    return tally.codes, tally.counts


def _by_class(codes: Array, counts: Array) -> Array:
    """Return the positions of a sample with a few rows of every class, class by class."""
    shuffled = np.random.default_rng(0).permutation(len(codes))
    in_order = shuffled[class_order(codes[shuffled])]
    share = _MOST_ROWS / len(codes)
    chosen = []
    for members in np.split(in_order, counts.cumsum().astype(int)):
        size = max(round(share * len(members)), _FOLDS)
        chosen.append(members[:size])
    return np.concatenate(chosen)


def _best(gammas: Array, scores: Array, tie_breaks: Array) -> float:
    """Return the best gamma, and warn if only an end of the grid has its score."""
    tied = np.flatnonzero(scores == scores.max())
    inside = tied[(tied > 0) & (tied < len(gammas) - 1)]
    candidates = inside if len(inside) else tied
    best = candidates[tie_breaks[candidates].argmax()]
    if not len(inside) and len(gammas) > 1:
        _warn(
            Message(
                "The best {gamma}, {best:.3g}, lies at an end of the grid, so a {direction} one "
                "may be better.",
                "{remedy}.",
                best=gammas[best],
                direction="larger" if best else "smaller",
                remedy=Wording("Pass gammas that reach further", "Try one with --gamma"),
            ),
            BandwidthWarning,
        )
    return float(gammas[best])


def select_gamma(
    X: Any, y: Any = None, *, n_components: int = 2, kernel: Any = "rbf", gammas: Any = None
) -> GammaSelection:
    """Choose gamma for kernel PCA, from a grid, on a sample of about 2,000 rows at most.

    With labels, a gamma's score is the accuracy of LDA on the components, in five folds that are
    left out of both fits. Copies of a row stay in one fold, unless the features are so coarse that
    new rows would repeat too. Of equal scores, the one whose classes lie furthest apart wins.
    Without labels it is the variance along the components, which is only a heuristic.

    Parameters
    ----------
    X : array-like or sparse array of shape (n, d)
    y : array-like of shape (n,), default=None
        Class labels.
    n_components : int, default=2
        The components that you mean to keep.
    kernel : str or kernel object, default="rbf"
        "rbf", "laplacian", "matern" or "chi2"; with labels also "poly" or "sigmoid". An object
        gives the other arguments, such as the degree, and may have one part with a gamma.
    gammas : array-like of shape (g,), default=None
        The values to try. None is 21 of them, from 1/100 to 1,000 times ``gamma="scale"``. Except
        for "poly" and "sigmoid", they move up or down to suit the distances between the rows.

    Returns
    -------
    record
        Frozen, with the best `gamma`, the curve `gammas` and `scores`, and its `criterion` in
        words. `kernfold.plot.GammaCurveDisplay` draws it.

    Warns
    -----
    BandwidthWarning
        If the best value lies at an end of the grid.

    Examples
    --------
    >>> from sklearn.datasets import make_circles
    >>> from kernfold import select_gamma
    >>> X, y = make_circles(200, factor=0.2, noise=0.05, random_state=0)
    >>> choice = select_gamma(X, y, gammas=[0.1, 5, 1000])
    >>> choice.gamma, float(choice.scores.max())
    (5.0, 1.0)
    """
    family = _family(kernel, labelled=y is not None)
    count = _checks.integer("n_components", n_components)
    grid = None if gammas is None else _given_grid(gammas)
    X, y = inputs.in_step(X, y)
    rows = inputs.table(X)
    n, width = rows.shape
    if n < 3:
        raise InvalidInputError(
            Message("{select_gamma} needs at least 3 rows; got {n} sample(s).", n=n)
        )

    if y is None:
        positions = sampled_positions(n, None, _MOST_ROWS, seed=0)
        most = len(positions)
    else:
        codes, counts = _classes(y, n)
        codes = np.asarray(to_host(codes))
        by_class = _by_class(codes, counts)
        positions = np.sort(by_class)
        most = len(positions) * (_FOLDS - 1) // _FOLDS
    if count > most:
        raise _checks.refuse("n_components", count, f"at most {most}, the rows in each trial fit")

    limit = kernel_arguments.memory_limit(None)
    names = list(getattr(X, "columns", range(width)))
    family = family._bound(names, rows.adapted)
    with one_blas_thread():
        sample = rows_of(rows.take(positions))
        if grid is None:
            grid = method.grid(family, rows, sample.data)
        candidates = [family._replaced("gamma", float(gamma)) for gamma in grid]
        trials = [Request(candidate, count, _TOL, limit) for candidate in candidates]
        if y is None:
            criterion = "variance along the components"
            scores = np.array([method.leading_variance(sample, trial) for trial in trials])
            tie_breaks = scores
        else:
            criterion = "LDA's accuracy on rows left out"
            order = positions.searchsorted(by_class)
            folds = dealt_in_turn(order, find_copies(sample).originals, _FOLDS)
            classes = codes[positions]
            found = [method.held_out_scores(sample, classes, folds, trial) for trial in trials]
            scores, tie_breaks = np.array(found).T.copy()
    return GammaSelection(_best(grid, scores, tie_breaks), grid, scores, criterion)


def class_separability(Z: Any, y: Any) -> float:
    """Return the trace of the between-class scatter over that of the within-class scatter.

    It is 0 if the classes share a mean, and infinite if each is a single point. It does not change
    if `Z` is moved, turned or scaled as a whole.

    Parameters
    ----------
    Z : array-like or sparse array of shape (n, k)
        Scores, or any other features.
    y : array-like of shape (n,)
        Class labels.

    Returns
    -------
    float

    Examples
    --------
    >>> from kernfold import class_separability
    >>> class_separability([[0], [2], [10], [12]], ["a", "a", "b", "b"])
    25.0
    """
    Z, y = inputs.in_step(Z, y)
    rows = inputs.table(Z, name="Z")
    codes, counts = _classes(y, rows.shape[0])
    with one_blas_thread(), np.errstate(over="ignore", invalid="ignore"):
        between, within = method.scatter_traces(rows, codes, len(counts))
    if not math.isfinite(between + within):
        raise ComputationError("The squares of Z overflow. Divide it by its largest value.")
    if not between + within:
        raise InvalidInputError("Z has no variance, so there is no scatter to compare. Check it.")
    return between / within if within else math.inf
