"""The two statistics of a monitor, their limits from rows left out, and the features to blame.

The reconstruction error sees a move away from the components, and Hotelling's T² one along them.
"""

import dataclasses
import functools
import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._arrays import Array, Block, dense, directions, namespace, squared_norms, to_device, to_host
from ..._backends.base import Backend
from ..._engines import Rows
from ..._messages import Argument, Message
from ..._runtime.progress import part
from ...errors import _warn
from ..kernel.fit import fit
from ..kernel.problem import Request
from ..projection import Projection, block_scores, in_range
from . import preimage
from .jacobian import combined_slopes
from .novelty import block_errors
from .objectives import Objective, objective_of

STATISTICS = {"error": ("error",), "t2": ("t2",), "both": ("error", "t2")}


def _relative(values: Block, limit: float) -> Block:
    """Return the values as multiples of their limit, so that an alarm is above 1."""
    if limit > 0:
        return values / limit
    # An indefinite kernel's limit may be negative, and that of rows in a subspace is 0.
    if limit < 0:
        return 2 + values / -limit
    return values + 2 * (values > 0)


@dataclasses.dataclass(frozen=True)
class Monitor:
    """A projection with the variances of its training scores, which only T² needs."""

    projection: Projection
    variances: Array | None
    memory_limit: int

    def whitened(self, backend: Backend, block: Block) -> Block:
        """Return the scores over their standard deviations, or 0 for a component that is 0."""
        scores = block_scores(self.projection, backend, self.memory_limit, np.float64, block)
        assert self.variances is not None
        return scores / to_device(
            np.sqrt(np.where(self.variances > 0, self.variances, np.inf)), like=block
        )

    @np.errstate(over="ignore", invalid="ignore")
    def block_values(self, name: str, backend: Backend, dtype: Any, block: Block) -> Block:
        """Return one statistic of a block."""
        if name == "error":
            return block_errors(self.projection, backend, self.memory_limit, dtype, block)
        return in_range(squared_norms(self.whitened(backend, block)), dtype)

    def _worst(self, limits: dict[str, float], backend: Backend, dtype: Any, block: Block) -> Block:
        each = (_relative(self.block_values(s, backend, dtype, block), limits[s]) for s in limits)
        return in_range(namespace(block).maximum(*each), dtype)

    def values(self, statistic: str | dict[str, float], rows: Rows) -> Any:
        """Return a statistic, or given the limits of both, the greater multiple of its limit."""
        each = self.block_values if isinstance(statistic, str) else self._worst
        work = functools.partial(each, statistic, self.projection.backend(rows), rows.dtype)  # type: ignore[arg-type]
        rows = self.projection.within(rows, self.memory_limit)
        return rows.map(work, step=self.projection.step(rows, self.memory_limit), width=None)

    def _gaps(self, objective: Objective, name: str, block: Block) -> Block:
        """Return a vector for each row, whose squares are in proportion to the blame."""
        if name == "error":
            return preimage.gaps(objective, block)
        whitened = self.whitened(objective.backend, block)
        if not self.projection.kernel._traits.no_gradient:
            return combined_slopes(self.projection, block, directions(whitened))
        at_the_mean = 0 * whitened[:1]
        middle = objective.starts(at_the_mean, objective.targets(at_the_mean))
        return dense(block) - to_device(middle, like=block)

    @np.errstate(all="ignore")
    def _blame(self, objective: Objective, statistic: Any, dtype: Any, block: Block) -> Block:
        def shared(name: str) -> tuple[Block, Block]:
            gaps = directions(self._gaps(objective, name, block))
            # A row with no gaps has nothing to tell its features apart by.
            even = (1 - squared_norms(gaps)).round() / gaps.shape[1]
            values = self.block_values(name, objective.backend, dtype, block)[:, None]
            values = values if isinstance(statistic, str) else _relative(values, statistic[name])
            return values, (gaps**2 + even[:, None]) * values

        if isinstance(statistic, str):
            return shared(statistic)[1]
        (error, for_error), (t2, for_t2) = map(shared, statistic)
        return namespace(block).where(error >= t2, for_error, for_t2)

    def contributions(self, statistic: str | dict[str, float], spread: float, rows: Rows) -> Any:
        """Share each row's `values` among its features.

        For T² the shares are the squared slopes of the scores along the row's whitened scores.
        With the linear kernel, that is the complete decomposition of Alcala and Qin, "Analysis and
        generalization of fault diagnosis methods for process monitoring" (2011).
        """
        objective = objective_of(self.projection, spread, rows, self.memory_limit)
        work = functools.partial(self._blame, objective, statistic, rows.dtype)
        step = preimage.search_step(self.projection, self.memory_limit)
        return rows.map(work, step=step, width=rows.shape[1])


class HeldOutStatistics(NamedTuple):
    """The rows that were left out, once for each split, and their statistics."""

    positions: Array
    values: dict[str, Array]

    def limits(self, rate: float) -> dict[str, float]:
        """Return limits within which one more such row stays with a chance of at least 1 − `rate`.

        It is as likely to take any of the n + 1 places among the others. With too few of those for
        so small a rate, the largest value stands in. A statistic that is always 0 takes no share.
        """
        n = len(self.positions)
        ways = max(sum(values.any() for values in self.values.values()), 1)
        place = math.ceil((n + 1) * (1 - rate / ways) - 1e-9)
        if place > n:
            message = Message(
                "{n} rows are too few to set a limit for {asked}: expect a rate of about "
                "{expected:.2g}.",
                "Give {enough:,} rows or more, or raise it.",
                n=n,
                asked=Argument.of("false_alarm_rate", rate, "g"),
                expected=ways / (n + 1),
                enough=math.ceil(ways / rate),
            )
            _warn(message)
        at = min(max(place, 1), n) - 1
        return {name: float(np.sort(values)[at]) for name, values in self.values.items()}

    def alarms(self, limits: dict[str, float]) -> Array:
        """Tell which rows exceed a limit: on average, if they were left out more than once."""
        excess = (np.bincount(self.positions, self.values[s] - limits[s]) for s in limits)
        return functools.reduce(np.maximum, excess) > 0


def _fitted_monitor(rows: Rows, request: Request, train: Array) -> Monitor:
    """Fit to some of the rows. A splitter may give a row more than once."""
    distinct, repeats = np.unique(train, return_counts=True)
    weights = repeats.astype(np.float64) if len(distinct) < len(train) else None
    if request.number is not None:
        request = dataclasses.replace(request, count=min(request.number, len(distinct)))
    found = fit(rows.subset(distinct), weights, request, advise=False)
    return Monitor(found.projection, found.values / (len(train) - 1), request.memory_limit)


def held_out(
    rows: Rows,
    request: Request,
    splits: Iterable[tuple[Array, Array]],
    folds: int,
    names: Sequence[str],
) -> HeldOutStatistics:
    """Return the statistics of each split's test rows, under a fit to its training rows."""
    positions = []
    values: dict[str, list[Array]] = {name: [] for name in names}
    for number, (train, test) in enumerate(splits):
        with part(1 / (folds - number)):
            monitor = _fitted_monitor(rows, request, train)
            positions.append(np.unique(test))
            for name in names:
                values[name].append(to_host(monitor.values(name, rows.subset(positions[-1]))))
    joined = {name: np.concatenate(values[name]) for name in names}
    return HeldOutStatistics(np.concatenate(positions), joined)
