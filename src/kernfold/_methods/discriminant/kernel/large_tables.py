"""The search on a large table: ever more landmarks, each time judged on the rows held out.

The landmarks are means of rows within each class. From the second round on they crowd where the
last fit was wrong, which is worth about twice as many on letters, postal digits and Fashion-MNIST.
"""

import functools
import itertools
import math

import numpy as np

from ...._arrays import Array
from ...._runtime import progress
from ...nystrom.strata import Landmarks, within_strata
from . import solvers
from .direct import DirectRegression
from .held_out import HeldOut
from .iterative import IterativeRegression
from .preconditioner import LEAST_SHIFT, room_for_factor
from .regression import IndicatorFit, Regression
from .request import Request
from .samples import probe_of, sample_positions
from .small_tables import worth_trying
from .table import NO_ROWS, Table
from .trials import Judge, LineSearch, Trial
from .widths import GAMMA_STEP, all_widths, refine, swept

_GROWTH = 3
"""Each round has so many times the landmarks of the last, apart from one for each class. All the
rounds before the last then cost about half as much as it does."""

_FIRST_LANDMARKS = solvers.MOST_DIRECT // _GROWTH
"""The first round is cheap enough to try every width, and the second still takes every ridge."""

_ROWS_PER_FIRST_LANDMARK = 60
"""With so many rows for each landmark, the noise adds about 2% to the first round's error."""

_MANY_CLASSES = 200
"""With more, the first round is no longer cheap. A sample of the classes then picks its widths."""

_WORTH = 3e-6
"""Each further landmark must promise to lower the loss by this much. That is about a tenth of a
point of accuracy for each thousand."""

_NEXT_GAIN = 0.5
"""A round promises this share of the last one's gain. On real tables it brings 0.2 to 0.7."""

_NEARLY_BEST = 1.05
"""More landmarks bear a narrower kernel. So they try one whose loss was this near the best."""

_STEEP = 2 / 3
"""They also try one if they have left less than this share of the loss."""

_RIDGE_STEP = 10
"""The iterative solver tries ridges this far apart, since each costs a few passes."""

_EVEN_SHARE = 0.2
"""Every row's importance gains this share of the mean squared error, so no region goes bare."""

_LEAST_EMPHASIS = 0.2
"""The priors weigh that importance too. But even a class with none must be told from the others."""

_PASSES_PER_TRIAL = {True: 2, False: 9}
"""The usual passes of the direct solver, and of the iterative one, for the progress bar."""


class LargeSearch:
    """The rounds of the search, and then the fit to the whole table."""

    def __init__(self, held_out: HeldOut, request: Request) -> None:
        self._held_out = held_out
        self._data = held_out.data
        self._request = request
        self._judge = Judge(request, held_out.tests)
        self._matrix = request.matrix(self._data.rows, None, 1)
        self._room = max(room_for_factor(request.memory_limit), 2)
        self._most = self._room if request.rank is None else min(request.rank + 1, self._room)
        self._fitted_rows = int(self._data.sizes.sum())
        self._count = 0
        self._search: LineSearch

    @property
    def _best(self) -> Trial:
        return self._search.best

    def _solved(
        self, data: Table, landmarks: Landmarks, multiple: float, tested: Array
    ) -> Regression:
        """Return the regression of some rows, by the solver that suits the landmarks."""
        matrix = self._request.matrix(data.rows, None, multiple)
        count = landmarks.points.shape[0]
        if not solvers.is_direct(count, data.n_classes, matrix):
            mean_scatter = solvers.mean_scatter_of(matrix, self._data, data.total_weight, count - 1)
            ridge = self._ridge(data, mean_scatter)
            if not solvers.is_too_stiff(count, ridge / data.total_weight, matrix):
                return IterativeRegression(matrix, data, landmarks, tested, mean_scatter, ridge)
        features = solvers.features_at(matrix, landmarks.points, self._request.tol)
        return DirectRegression(matrix, data, features, landmarks.means, tested)

    def _ridge(self, data: Table, mean_scatter: float) -> float:
        shrinkage = self._request.shrinkage
        return solvers.inherited_ridge(self._best, shrinkage, mean_scatter, data.total_weight)

    def _trial(self, data: Table, landmarks: Landmarks, multiple: float) -> Trial:
        regression = self._solved(data, landmarks, multiple, self._held_out.tested)
        if isinstance(regression, DirectRegression):
            return self._judge.directly(regression)
        ridge = self._ridge(data, regression.mean_scatter)
        trial = self._judge.at_ridge(regression, ridge)
        # More landmarks that gain nothing are fitting the noise, which a larger ridge may stop.
        is_overfit = trial.loss > self._best.loss and multiple == self._search.place
        if is_overfit and self._request.shrinkage == "cv":
            smoother = self._judge.best_ridge(regression, _RIDGE_STEP * ridge, _RIDGE_STEP)
            trial = min(trial, smoother, key=lambda one: one.loss)
        if regression.rank > self._room / 2:  # The next trial would have no room beside this one.
            regression.release()
        return trial._replace(path=self._best.path | trial.path)

    def _round(self, count: int, importance: Array, multiples: list[float]) -> LineSearch:
        """Choose so many landmarks, and try some multiples of gamma on them."""
        progress.describe(f"trying {count:,} landmarks")
        with progress.part(0):
            landmarks = within_strata(self._matrix, self._data.labels, importance, count)
        is_direct = solvers.is_direct(count, self._data.n_classes, self._matrix)
        progress.expect((len(multiples) + 1) * _PASSES_PER_TRIAL[is_direct])
        data = self._data
        if len(multiples) > 1:  # Widths are compared as well on a part of the rows.
            data = self._held_out.thinned(_ROWS_PER_FIRST_LANDMARK * max(count, _FIRST_LANDMARKS))
        return swept(functools.partial(self._trial, data, landmarks), multiples)

    def _importance(self, weights: Array) -> Array:
        """Return how much each row needs a landmark near it."""
        with progress.part(0):
            errors = self._best.regression.squared_errors(self._best.fit)
        mean_error = np.average(errors, weights=weights) or 1
        emphasis = np.sqrt(self._request.priors / self._best.fit.shares).clip(_LEAST_EMPHASIS)
        return weights * emphasis[self._data.labels] * (errors + _EVEN_SHARE * mean_error)

    def _next_count(self) -> int:
        """Return the landmarks of the next round. It takes all that it may, if that is near."""
        most = min(self._most, self._fitted_rows)
        n_classes = self._data.n_classes
        count = _GROWTH * max(self._count - n_classes, self._count // _GROWTH) + n_classes
        return most if count > most / math.sqrt(_GROWTH) else count

    def _next_round(self, count: int, is_second: bool) -> LineSearch:
        last = self._search
        importance = self._importance(self._data.weights)
        if not self._request.searches_gamma:
            return self._round(count, importance, [last.place])
        narrowest = last.largest_within(_NEARLY_BEST)
        search = self._round(count, importance, [last.place])
        if is_second:
            search.offer(narrowest)
            refine(search)
        elif narrowest > last.place or search.best.loss < _STEEP * last.best.loss:
            search.climb(GAMMA_STEP)
        return search

    def run(self) -> tuple[Trial, str]:
        """Return the best trial, and why the landmarks ended."""
        data = self._data
        most = min(self._most, self._fitted_rows, solvers.room_for_direct(self._matrix))
        self._count = min(_FIRST_LANDMARKS + data.n_classes, most)
        if data.n_classes > _MANY_CLASSES:
            multiples = worth_trying(data, self._held_out.groups, self._request)
        else:
            multiples = all_widths(data.fetched(sample_positions(data))[0], self._request)
        with progress.part(0.15):
            self._search = self._round(self._count, data.weights, multiples)
            if self._request.searches_gamma and self._next_count() <= self._count:
                refine(self._search)  # There will be no second round to do it.
        ending = self._add_landmarks()
        return self._judge.refined(self._best), ending

    def _add_landmarks(self) -> str:
        """Go on to the next round for as long as it promises to be worth its landmarks."""
        last_gain = math.inf
        for number in itertools.count(2):
            count = self._next_count()
            if count <= self._count:
                return "stopped at rank"
            # A rank that was given is reached at any price.
            price = -math.inf if self._request.rank else _WORTH * (count - self._count)
            rounds = math.log(count / self._count, _GROWTH)  # The last round may be a short one.
            promise = _NEXT_GAIN * min(last_gain, self._best.loss) * rounds
            if promise < price or self._has_reached_tol():
                break

            with progress.part(0.2 if number == 2 else 0.45):
                search = self._next_round(count, is_second=number == 2)
            last_gain = self._best.loss - search.best.loss
            # Once they are paid for, the landmarks stay even for a part of their price. The second
            # round's always do: they are few, and the first that go where they are needed.
            if last_gain < price / _GROWTH and number > 2:
                break
            self._search = search
            self._count = count
        return "stopped gaining"

    def _has_reached_tol(self) -> bool:
        regression = self._best.regression
        tol = self._request.tol
        # The iterative solver's estimate is never much below its least shift.
        can_tell = isinstance(regression, DirectRegression) or tol > min(LEAST_SHIFT.values())
        return can_tell and self.missed_share(regression) <= tol

    def missed_share(self, regression: Regression) -> float:
        """Estimate the share of the variance in feature space that some landmarks miss."""
        with progress.part(0):
            return regression.missed_share(probe_of(regression.matrix, self._data))

    def _final_landmarks(self) -> Landmarks:
        """Return those of the best trial, or new ones if the rows held out can have theirs too."""
        earlier = self._best.regression
        takes_every_row = self._count == self._fitted_rows
        if isinstance(earlier, IterativeRegression) and not takes_every_row:
            return earlier.landmarks  # Its solution is a good start, and its values may be kept.
        importance = self._importance(self._held_out.weights)
        count = self._most if takes_every_row else self._count
        with progress.part(0):
            return within_strata(self._matrix, self._data.labels, importance, count)

    def fit_to(self, table: Table) -> tuple[Regression, IndicatorFit]:
        """Fit all the rows, with the best trial's gamma, smoothing and number of landmarks."""
        progress.describe("fitting all the rows")
        earlier = self._best.regression
        landmarks = self._final_landmarks()
        progress.expect(1 if isinstance(earlier, DirectRegression) else _PASSES_PER_TRIAL[False])
        goes_on = landmarks is earlier.landmarks
        regression: Regression
        if goes_on and isinstance(earlier, IterativeRegression) and table.rows is self._data.rows:
            regression = earlier.reweighted(table)
        else:
            earlier.release()
            regression = self._solved(table, landmarks, self._search.place, NO_ROWS)
        if goes_on and isinstance(regression, IterativeRegression):
            regression.start_from(self._best.fit)
        return regression, regression.fit(self._ridge(table, regression.mean_scatter))
