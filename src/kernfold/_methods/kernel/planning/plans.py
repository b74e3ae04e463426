"""What the planner is told of a problem, and the plans that it answers with: one for each route."""

import math
from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple

from ...nystrom.trend import PivotTrend

LONG_SECONDS = 60
"""A fit that takes longer is worth a warning."""

Storage = Literal["tiles kept", "tiles recomputed", "factored"]
"""The same as in `_backends/gram.py`, which the planner may not import."""


class ProblemSizes(NamedTuple):
    """What the planner knows of a problem. The number of threads is not among it."""

    n: int
    n_components: int
    """Or a guess at it."""
    value_cost: float
    """The nanoseconds of one kernel value."""
    memory_limit: int
    digits: float = 10.0
    """The decimal digits that the tolerance asks for."""
    solver: str = "auto"
    rank: int | str | None = None
    """As in the request, but no higher than memory allows."""
    wants_all: bool = False
    """Whether every component that is not zero is wanted, which no iteration can give."""
    definite: bool = True
    width: float = 0.0
    """The numbers that a row stores."""
    explicit_features: float = math.inf
    factor_width: float = math.inf
    """What a row costs in F (Fᵀ V), if the matrix can be had in that form without tiles."""
    tile_room: float = math.inf
    """The bytes that the engine has for kept tiles, where those do not lie on the host."""
    vector_room: float = math.inf
    """The same for the solver's vectors and the preconditioner."""
    near_share: float = 1.0
    """The share of the tiles that a narrow kernel does not make negligible."""
    fuses: bool = True
    stores_values: bool = False
    triangles: int = 1
    """These three are as in a backend's `Costs`."""
    lead_over_host: float = 1.0
    """What multiplies the cost of work that stays on the host, where a device does the rest."""
    may_mix: bool = False
    """Whether most products of a float64 fit may come from float32 tiles."""
    likely_single: bool = False
    """Whether the passes of the Nyström route are likely to be in float32."""
    trend: PivotTrend | None = None
    """How fast the first pivots gained, once some have been drawn."""
    least_value: float = 0.0
    """Their estimate of the least eigenvalue that is wanted."""


@dataclass(frozen=True, kw_only=True)
class Plan:
    """One way to solve a problem.

    Attributes
    ----------
    cost : float
        Nanoseconds on one core, for an exact route that cannot give up.
    awaits_pivots : bool
        Whether the plan counts on pivots whose trend is not known yet. The driver then draws a few,
        and asks the planner again.
    """

    name: ClassVar[str]
    cost: float = 0.0
    awaits_pivots: bool = False

    @property
    def route(self) -> str:
        """The words for it in `solve_report_`."""
        return self.name


class Dense(Plan):
    """Hand the whole matrix to LAPACK."""

    name = "dense"


class Explicit(Plan):
    """Do ordinary PCA of the kernel's explicit features."""

    name = "explicit features"


@dataclass(frozen=True, kw_only=True)
class Iterative(Plan):
    """Multiply the matrix by `block` vectors at a time, and hold up to `capacity`.

    Attributes
    ----------
    rank : int
        That of the Nyström approximation which preconditions Davidson's method, or 0.
    products : float
        How many it should take.
    """

    solver: Literal["Lanczos", "Davidson", "power"]
    storage: Storage
    precision: Literal["double", "mixed", "single"]
    rank: int
    block: int
    capacity: int
    products: float

    @property
    def route(self) -> str:
        """The words for it in `solve_report_`."""
        return f"iterative ({self.solver}), {self.storage}"


@dataclass(frozen=True, kw_only=True)
class LowRank(Plan):
    """Do ordinary PCA of the Nyström features of pivots that are proved to meet `tol`, or give up.

    Attributes
    ----------
    most_rank : int
        Beyond this the next plan costs less.
    free_rank : int
        Up to this, trying costs too little to matter, however poor the trend.
    """

    name = "low rank"
    most_rank: int
    free_rank: int


@dataclass(frozen=True, kw_only=True)
class Nystrom(Plan):
    """Find the leading axes of the Nyström features of a given rank, and measure their error."""

    name = "low rank"
    rank: int


@dataclass(frozen=True, kw_only=True)
class AutoRank(Plan):
    """Do as `Nystrom` does, at as low a rank as meets `tol`, or give up.

    Attributes
    ----------
    budget : float
        The cost of the exact fit that follows if it gives up.
    lead_over_host : float
        As in `ProblemSizes`.
    """

    name = "low rank"
    budget: float
    lead_over_host: float = 1.0

    @property
    def exact_fit_is_long(self) -> bool:
        """Whether that fit is too long, on two cores or a GPU, to get round a lack of memory."""
        return self.budget * 1e-9 > max(self.lead_over_host, 2) * LONG_SECONDS
