"""The route that hands the whole centred matrix to LAPACK."""

import numpy as np

from ...._arrays import Array, Block, spans, to_host
from ...._runtime.threads import in_order
from ...._solvers.dense import leading
from ...._solvers.eigen import Eigenpairs
from ...._solvers.vectors import HostVectors
from ...kernel_matrix import check_finite
from ..centring import Centring
from ..planning.plans import Plan
from ..problem import Problem, Solution

_FEWEST_FOR_THREADS = 400
"""A smaller matrix is filled before a second thread has woken."""


def _kernel_matrix(problem: Problem, block: Block) -> Array:
    """Return the matrix of all the rows, from the strips of one triangle."""
    n, d = block.shape
    rows = problem.operand(block)
    rows = rows.cut(slice(None))  # This prepares them once, before the threads start.
    matrix = np.empty((n, n))

    def fill(strip: slice) -> None:
        onward = rows.cut(slice(strip.start, n))
        own = onward if strip.stop == n else rows.cut(strip)
        matrix[strip, strip.start :] = problem.backend.tile(own, onward)
        matrix[strip.stop :, strip] = matrix[strip, strip.stop :].T

    # Thin strips waste least beside the diagonal, but wide rows need more to repay their layout.
    strips = spans(n, 64 if d < 200 else 128)
    in_order(fill, strips, problem.rows.n_jobs if n > _FEWEST_FOR_THREADS else 1)
    problem.entries += sum((n - strip.start) * (strip.stop - strip.start) for strip in strips)
    return matrix


def dense(problem: Problem, plan: Plan) -> Solution:
    """Solve by LAPACK, on the host."""
    vectors = HostVectors(problem.rows.n_jobs)
    centring = Centring(problem, vectors)
    if centring.precomputed:
        rows = None
        matrix = to_host(centring.precomputed.symmetric())
    else:
        rows = problem.rows.take(np.arange(problem.n))
        matrix = _kernel_matrix(problem, rows)

    centring.row_means = centring.shares @ matrix
    centring.centre(matrix)
    matrix *= centring.scale  # Each side's centring divides by it, and only one should.
    centring.centre(matrix.T)
    check_finite(matrix.sum())

    values, eigenvectors = leading(matrix, problem.request.number, problem.rows.n_jobs)
    pairs = Eigenpairs(values, eigenvectors, vectors.combine(matrix, eigenvectors), products=1)
    return centring.solution(plan, pairs, centring.goal(len(values)), rows)
