"""A rank trial: kernel PCA of the subsample in the span of some landmarks, and its error there."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ...._arrays import Array, to_host, zeros
from ...._backends.base import Backend
from ...._backends.operands import Operand
from ...._engines import Rows
from ...._runtime import progress
from ...._solvers.davidson import start_width
from ...._solvers.preconditioner import Preconditioner
from ...nystrom.covariance import NystromCovariance, nearest_landmarks
from ...nystrom.error_estimate import ImportanceSample, TableVectors
from ...nystrom.features import NystromFeatures
from ...nystrom.importance_sampling import SamplingDesign, distance_floor
from ...nystrom.rank_search import FEWEST_TRIAL_ROWS
from ...nystrom.subsample import Subsample
from ..problem import Problem

_DRAWN_ROWS = 768
"""The rows that a trial draws by their distance from the landmarks."""

_MEASURED_ROWS = 256
"""Those of them on which it measures its error."""

_SURE_TO_SHOW = 20
"""A subsample is sure to show any group of the table that should have so many rows in it."""

_FEW_ROWS = 0.06
"""The trace of E lies in a table's tails if it is in effect spread over less than this share of the
rows. On the shuttle table, 383 landmarks with pivots from the tails then beat 2,559 means.
Above a tenth, on flights and photo patches, means are the better."""

_BADLY_SERVED = 4
"""A row is badly served if its entry of E's diagonal is so many times the mean."""

_MOST_OF_THE_ERROR = 0.75
"""Such rows hold about 0.8 or more of a squared residual under heavy tails, and at most two thirds
of it if they are scattered outliers."""

_MOST_ROUNDING = 4e-6
"""So much lets `transform`, which is in float64, repeat the training scores to about 1e-5."""

_LEAST_IN_SINGLE = 1e-4
"""Below this share of λ_max, float32 leaves a component too few digits."""

_PRECONDITIONER_RATIO = 0.08
"""A step of Davidson's method lowers a residual by about the ratio of the preconditioner's last
eigenvalue to the last one wanted. The preconditioner is lengthened until that ratio is so small."""

_LONGEST_PRECONDITIONER = 200
"""Beyond so many pairs, it would cost as much as the passes that it saves."""

_TABLE_OVER_SUBSAMPLE = 12
"""The preconditioner's last product takes one row in so many, and so costs a fraction of a pass."""

_LONGEST_SUBSAMPLE = 60_000
"""It takes no more rows than this, since they are held in memory."""


@dataclass(frozen=True)
class RankTrial:
    """What the subsample says of some landmarks."""

    features: NystromFeatures
    in_single: bool
    """Whether float32 is accurate enough, and quicker."""
    preconditioner: Preconditioner
    """An approximation of the scatter of the features, scaled to the whole table."""
    mean: Array
    count: int
    """The components that seem to be wanted."""
    error: float
    """The largest residual to expect, over its `Request.error_scales`. It is infinite if the
    landmarks are too few for the components."""
    rounding: float
    """What the backend's rounding adds to a residual, over λ_max."""
    mean_squared_distance: float
    """The mean squared distance, in feature space, from the nearest landmark."""
    errs_in_tails: bool
    """Whether the error lies on a few badly served rows. The subsample has only a few of the
    table's rows of that kind, so further landmarks may be better drawn from the whole table."""

    def with_more_components(self) -> "RankTrial":
        """Ask for more components, or for all that there are if the trial knows too few."""
        count = self.count + 2 + self.count // 4
        is_known = count < len(self.preconditioner.values)
        return replace(self, count=count, error=self.error if is_known else math.inf)


def backend_at_rank(problem: Problem, rank: int, in_single: bool) -> Backend:
    """Return the backend for the products of a rank, with the subsample and the table alike."""
    backend = problem.backend_for(problem.n * rank)
    return backend.in_single(problem.operand(problem.sample)) if in_single else backend


@progress.muted
def rank_trial(
    problem: Problem,
    subsample: Subsample,
    features: NystromFeatures,
    count: int,
    allow_single: bool = True,
) -> RankTrial:
    """Solve for about `count` components on the subsample, and predict their error on the table."""
    table = subsample.for_trial(features.rank)
    single_rounding = problem.single_rounding(features.landmarks)
    backend = backend_at_rank(problem, features.rank, allow_single and single_rounding < 1)
    in_single = backend.dtype == np.float32

    covariance = _sampling_covariance(problem, features, backend, table)
    preconditioner, count, has_enough = _leading_pairs(problem, covariance, count)
    axes = preconditioner.eigenvectors(count)
    values = preconditioner.values[:count]

    to_the_table = problem.total_weight / table.shape[0]
    draw = covariance.draw.finished()
    draw = draw._replace(weights=draw.weights * to_the_table)
    sample = ImportanceSample.of(problem, features, table, draw).thinned(_MEASURED_ROWS)
    sample_features = sample.row_features()

    rounding = _measured_rounding(covariance, sample, sample_features, axes, values)
    rounding += _hardware_rounding(problem, backend)
    if in_single:
        # Landmarks far from the centre may serve a group of rows that the subsample lacks.
        unseen_share = min(_SURE_TO_SHOW * to_the_table / values[0], 1)
        rounding += single_rounding * unseen_share
        if not _single_is_enough(problem, values, rounding):
            return rank_trial(problem, subsample, features, count, allow_single=False)

    terms = _squared_residuals(problem, covariance, table, sample, sample_features, axes, values)
    # A sum that is lost in its own noise counts as one standard error.
    residuals = np.sqrt(np.maximum(terms.sum(axis=0), np.linalg.norm(terms, axis=0)))
    errors = residuals / problem.request.error_scales(values)
    return RankTrial(
        features=features,
        in_single=in_single,
        preconditioner=preconditioner,
        mean=covariance.mean,
        count=count,
        error=float(errors.max()) if has_enough else math.inf,
        rounding=rounding,
        mean_squared_distance=covariance.draw.total_squared_distance / table.shape[0],
        errs_in_tails=_lies_in_tails(sample, terms[:, errors.argmax()]),
    )


def _sampling_covariance(
    problem: Problem, features: NystromFeatures, backend: Backend, table: Rows
) -> NystromCovariance:
    """Return the subsample's covariance, whose first product also draws about `_DRAWN_ROWS`."""
    # A few rows give a guess at the mean feature, and at the mean distance from the landmarks.
    mean = to_host(features(table.data[:64], backend).mean(axis=0))
    landmarks = Operand(problem.evaluator_for_sums, features.landmarks)
    nearest = nearest_landmarks(backend, landmarks, table.data[:_MEASURED_ROWS])
    distance = float(nearest.squared_distances.mean())

    floor = distance_floor(distance)
    rate = _DRAWN_ROWS / (table.shape[0] * (distance + floor))
    design = SamplingDesign(
        rate, floor, per_cell=0, seed=0, n_cells=landmarks.size, expected=_DRAWN_ROWS
    )
    return NystromCovariance(
        problem, features, backend, table, None, mean, design, keeps_values=True
    )


def _sketched(covariance: NystromCovariance, sketch: Array) -> Preconditioner:
    return Preconditioner.from_sketch(sketch, covariance.multiply(sketch))


def _leading_pairs(
    problem: Problem, covariance: NystromCovariance, count: int
) -> tuple[Preconditioner, int, bool]:
    """Return the leading pairs, how many are wanted, and whether there are that many."""
    request = problem.request
    rank = covariance.features.rank
    while True:
        # The features come in order of falling variance, so the first hold the leading axes.
        width = min(2 * start_width(count) + 24, rank)
        pairs = _sketched(covariance, np.eye(rank, width))
        wanted = request.count_in(pairs.values, covariance.trace)
        if request.number:
            return pairs, wanted, wanted == request.number
        if wanted <= count or width == rank:
            return pairs, wanted, wanted < len(pairs.values)
        count = wanted


def _measured_rounding(
    covariance: NystromCovariance,
    sample: ImportanceSample,
    sample_features: Array,
    axes: Array,
    values: Array,
) -> float:
    """Return what the rounding of the normal product's scores adds to a residual, over λ_max.

    It shows in their difference from the scores of features that are worked out in float64.
    """
    exact = (sample_features - covariance.mean) @ axes
    errors = sample.centred_norms(covariance.scores_of(sample.rows, axes) - exact).with_margin
    return float((errors * np.sqrt(values)).max() / values[0])


def _hardware_rounding(problem: Problem, backend: Backend) -> float:
    """Return the relative error that a device is measured to add to a product, and 0 on a CPU.

    The products with Kᵀ have it too, where no score shows it.
    """
    last_place = float(np.finfo(backend.dtype).eps) / 2
    return last_place * backend.rounding(problem.operand(problem.sample), largest_row_term=0)


def _single_is_enough(problem: Problem, values: Array, rounding: float) -> bool:
    """Tell whether this rounding takes at most an eighth of any component's tolerance."""
    least_allowed = problem.request.tol * problem.request.error_scales(values)[-1] / values[0]
    is_small = rounding <= min(least_allowed / 8, _MOST_ROUNDING)
    return bool(is_small and values[-1] > _LEAST_IN_SINGLE * values[0])


def _squared_residuals(
    problem: Problem,
    covariance: NystromCovariance,
    table: Rows,
    sample: ImportanceSample,
    sample_features: Array,
    axes: Array,
    values: Array,
) -> Array:
    """Return what each row of the sample adds to the table's ‖E v‖², for each eigenvector v.

    The subsample's E v has sampling noise, which the table's will not have. So it is worked out
    twice, from the even rows and from the odd. The noise of one is independent of the other's, so
    their inner product estimates ‖E v‖² without it.
    """
    count = len(values)
    vectors = covariance.scores(axes / np.sqrt(values))
    by_side = zeros((table.shape[0], 2, count), np.float64, like=vectors)
    for side in range(2):
        half = vectors[side::2]
        by_side[side::2, side] = (half - half.mean(axis=0)) * (problem.total_weight / len(half))
    halves = by_side.reshape(-1, 2 * count)

    exact, _ = sample.exact_products(
        covariance.backend, table, TableVectors(2 * count, halves), None
    )
    approximate = sample_features @ covariance.transposed_product(halves)
    errors = exact - approximate
    even, odd = np.hsplit(errors - np.average(errors, 0, sample.weights), 2)
    return sample.weights[:, None] * even * odd


def _lies_in_tails(sample: ImportanceSample, terms: Array) -> bool:
    """Tell whether a few rows hold the trace of E, and most of a residual with these terms too.

    Outliers that lie far from each other hold much of the trace, but add little to any residual.
    """
    missed = sample.residual_diagonal
    is_badly_served = missed > _BADLY_SERVED * np.average(missed, weights=sample.weights)
    they_hold_the_error = terms[is_badly_served].sum() > _MOST_OF_THE_ERROR * abs(terms.sum())
    return bool(sample.share_of_rows_missed < _FEW_ROWS and they_hold_the_error)


@progress.muted
def with_better_preconditioner(
    problem: Problem, subsample: Subsample, trial: RankTrial
) -> RankTrial:
    """Return the trial with a preconditioner that is long enough, and comes from more rows."""
    features = trial.features
    backend = backend_at_rank(problem, features.rank, trial.in_single)

    def covariance_of(size: int) -> NystromCovariance:
        return NystromCovariance(
            problem, features, backend, subsample.table(size), None, trial.mean
        )

    pairs = trial.preconditioner
    least = pairs.values[: trial.count][-1]
    width = len(pairs.values)
    short = covariance_of(FEWEST_TRIAL_ROWS)
    while pairs.values[-1] > _PRECONDITIONER_RATIO * least and width < min(
        features.rank, _LONGEST_PRECONDITIONER
    ):
        width = min(2 * width, features.rank)
        pairs = _sketched(short, np.eye(features.rank, width))

    size = min(problem.n // _TABLE_OVER_SUBSAMPLE, _LONGEST_SUBSAMPLE)
    if size < FEWEST_TRIAL_ROWS and problem.costs.stores_values:
        # The table's values will be kept, so a further product with it costs less than this one.
        return replace(trial, preconditioner=pairs)

    # One more product, on more rows, improves the pairs that matter.
    wanted = max(
        int((pairs.values > _PRECONDITIONER_RATIO / 4 * least).sum()), start_width(trial.count) + 8
    )
    long = covariance_of(max(size, FEWEST_TRIAL_ROWS))
    pairs = _sketched(long, pairs.eigenvectors(wanted))
    return replace(trial, preconditioner=pairs, mean=long.mean)
