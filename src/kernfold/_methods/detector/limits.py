"""The limits of a detector's statistics, from their values on rows that were left out."""

import dataclasses
import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy import special

from ..._arrays import Array, Block, namespace
from ..._messages import Argument, Message
from ...errors import _warn

_TAIL = 0.85
"""On the common scale, half the limit is the median of the leading statistic, and this quantile of
the other. So the leader ranks the bulk of the rows, and the other ranks only its own tail."""

_WAIT = 7
_SHORT_WAIT = 2
"""In `limits_for`, the steps between two turns of a statistic. A Mahalanobis distance that leads
has the shorter wait, and so about three quarters of the false alarm rate. The rest is enough for
the kernel's statistic to find what the distance cannot."""

_CONFIDENCE = 0.975
"""The limits of a wandering process are raised to this upper confidence bound on its level."""


@dataclasses.dataclass(frozen=True)
class Limits:
    """The limit of each statistic that is watched, and how they are put on one scale.

    Attributes
    ----------
    limits : dict
    powers : dict
        Below its limit, a statistic's multiple of the limit is raised to its power, if it has one.
        Otherwise one that never strays far from its limit would be the worse in every normal row.
    """

    limits: Mapping[str, float]
    powers: Mapping[str, float]

    def scaled(self, name: str, values: Block) -> Block:
        """Return a statistic on the common scale, on which an alarm is above 1."""
        multiples = _multiples(values, self.limits[name])
        if name not in self.powers:
            return multiples
        below = multiples.clip(0.0, 1.0) ** self.powers[name]
        return namespace(values).where(multiples > 1, multiples, below)


def _multiples(values: Block, limit: float) -> Block:
    if limit > 0:
        return values / limit
    # An indefinite kernel's limit may be negative, and that of rows in a subspace is 0.
    if limit < 0:
        return 2 + values / -limit
    return values + 2 * (values > 0)


class HeldOut(NamedTuple):
    """The rows that were left out, once for each split that tested them, and their statistics."""

    positions: Array
    splits: Array
    """The number of the split."""
    values: dict[str, Array]

    def where(self, is_kept: Array) -> "HeldOut":
        """Return some of the tests."""
        values = {name: each[is_kept] for name, each in self.values.items()}
        return HeldOut(self.positions[is_kept], self.splits[is_kept], values)


def _depths(values: Array) -> Array:
    """Return for each value how many are at least as large. The largest has 1, unless it ties."""
    return len(values) - np.searchsorted(np.sort(values), values)


def _warn_of_few_rows(n: int, rate: float, ways: int) -> None:
    message = Message(
        "{n} rows are too few to set a limit for {asked}: expect a rate of up to {expected:.2g}.",
        "Give {enough:,} rows or more, or raise it.",
        n=n,
        asked=Argument.of("false_alarm_rate", rate, "g"),
        expected=ways / (n + 1),
        enough=math.ceil(ways / rate),
    )
    _warn(message)


def limits_for(held_out: HeldOut, rate: float, leader: str | None) -> dict[str, float]:
    """Return limits within which one more such row stays, with a chance of about 1 − `rate`.

    Such a row is as likely to take any of the n + 1 places among the others, so that share of the
    places may raise an alarm. The statistics take their largest values in turn, until they have
    taken so many rows between them. So two that flag the same rows each get the whole rate, and two
    that never agree get half. A Mahalanobis distance that is the `leader` has more of the turns:
    it takes a value at steps 0, 2, 4, … of a clock, and the other statistic at steps 0, 7, 14, ….
    A row is taken at the first step that reaches it, and the clock stops when the places are full.
    """
    n = len(held_out.positions)
    places = min(math.floor((n + 1) * rate + 1e-9), n)
    ways = max(sum(bool(values.any()) for values in held_out.values.values()), 1)
    if places < ways:
        _warn_of_few_rows(n, rate, ways)
    waits = {
        name: _SHORT_WAIT if name == leader == "mahalanobis" else _WAIT for name in held_out.values
    }
    turns = [(_depths(values) - 1) * waits[name] for name, values in held_out.values.items()]
    stop = np.append(np.sort(np.min(turns, axis=0)), n * _WAIT)[places]
    limits = {}
    for name, values in held_out.values.items():
        depth = max(min(math.ceil(stop / waits[name]), places), 1)
        limits[name] = float(np.sort(values)[-depth])
    return limits


def raised_for_wandering(held_out: HeldOut, limits: dict[str, float]) -> dict[str, float]:
    """Allow for a process whose stretches differ, so that the next may be unlike all of them.

    Each split tested one long stretch. The rows of such a process are worth far fewer independent
    ones, and their extremes understate those to come. A stretch's level is its median.
    """
    raised = dict(limits)
    stretches = [held_out.splits == number for number in np.unique(held_out.splits)]
    for name, values in held_out.values.items():
        levels = np.array([np.median(values[stretch]) for stretch in stretches])
        if len(levels) > 2 and levels.min() > 0:
            standard_error = np.log(levels).std(ddof=1) / math.sqrt(len(levels))
            raised[name] *= math.exp(special.stdtrit(len(levels) - 1, _CONFIDENCE) * standard_error)
    return raised


def powers_for(held_out: HeldOut, limits: dict[str, float], leader: str | None) -> dict[str, float]:
    """Return the `Limits.powers` at which a typical value of each statistic is half its limit."""
    powers = {}
    for name, values in held_out.values.items():
        typical = float(np.quantile(values, 0.5 if leader in (name, None) else _TAIL))
        is_apart = 0 < typical < limits[name]
        powers[name] = math.log(2) / math.log(limits[name] / typical) if is_apart else 1.0
    return powers
