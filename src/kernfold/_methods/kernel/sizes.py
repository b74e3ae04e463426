"""A problem as the planner sees it."""

import math

import numpy as np
from scipy import sparse

from ..nystrom import memory
from .planning import costs
from .planning.plans import ProblemSizes
from .problem import Problem

_SPARSE_ENTRY = 8
"""In a product, a stored entry of a sparse row costs about as much as so many dense ones."""

_LOOSEST_MIXED = 1e-6
"""At a looser `tol`, a fit takes too few products for a restart in float64 to pay."""

_TIGHTEST_SINGLE = 1e-5
"""At a tighter `tol`, the Nyström route is unlikely to find float32 accurate enough."""


def likely_count(problem: Problem) -> int:
    """Return the number of components, or for a share of the variance the sample's guess at it."""
    request = problem.request
    if request.share is None:
        return request.number or problem.n
    spectrum = problem.sample_spectrum()
    return request.count_in(spectrum, spectrum.sum()) + 2


def _factor_width(problem: Problem) -> float:
    """Return what a row costs in F (Fᵀ V), or infinity if the matrix cannot be had in that form."""
    rows = problem.rows
    # Factoring copies the rows twice, which suits only those that are in memory already.
    in_memory = sparse.issparse(rows.data) or type(rows.data) is np.ndarray
    has_room = 24 * problem.n * problem.width <= problem.memory_limit
    if not (problem.evaluator.traits.linear and in_memory and has_room):
        return math.inf
    return _SPARSE_ENTRY * problem.width if rows.sparse else problem.width


def sizes_of(problem: Problem, count: int) -> ProblemSizes:
    """Return what the planner needs to know, for `count` components."""
    rows = problem.rows
    request = problem.request
    rank = request.rank
    if isinstance(rank, int):
        memory.check_rank(rank, problem.n, problem.memory_limit, problem.width)
        rank = min(rank, memory.most_landmarks(problem.memory_limit, problem.width))

    near_share = 1.0
    if rows.tile_room == math.inf:  # Only the host's own product puts the whole table in order.
        near_share = costs.near_share(problem.near_pairs, problem.n, rows.shape[1])
    gains_in_single = problem.costs.gains_in_single
    # If the values are tiny, float32's rounding of the rows would swamp them.
    suits_mixed = request.max_iter is None and problem.largest_value > 1e-3
    return ProblemSizes(
        n=problem.n,
        n_components=min(count, problem.n),
        value_cost=problem.costs.value,
        memory_limit=problem.memory_limit,
        digits=-math.log10(min(request.tol, 0.1)),
        solver=request.solver,
        rank=rank,
        wants_all=request.count is None,
        definite=problem.evaluator.traits.definite,
        width=problem.width,
        explicit_features=problem.evaluator.kernel._feature_count(rows.shape[1]),
        factor_width=_factor_width(problem),
        tile_room=rows.tile_room,
        vector_room=math.inf if rows.device is None else rows.tile_room,
        near_share=near_share,
        fuses=problem.costs.fuses,
        stores_values=problem.costs.stores_values,
        triangles=problem.costs.triangles,
        lead_over_host=rows.lead_over_host,
        may_mix=gains_in_single and suits_mixed and request.tol < _LOOSEST_MIXED,
        likely_single=gains_in_single and rank == "auto" and request.tol >= _TIGHTEST_SINGLE,
    )
