"""The route that hands the whole centred matrix to LAPACK."""

import numpy as np

from ...._arrays import to_host
from ...._backends.dense import kernel_matrix
from ...._solvers import vectors as tall
from ...._solvers.dense import leading
from ...._solvers.eigen import Eigenpairs
from ..centring import Centring
from ..planning.plan import Dense
from ..problem import Problem, Solution, check_finite


def dense(problem: Problem) -> Solution:
    """Solve by LAPACK."""
    rows, centring, landmarks = problem.rows, Centring(problem), None
    if centring.precomputed:
        matrix = to_host(centring.precomputed.symmetric())
    else:
        landmarks = rows.take(np.arange(problem.n))
        matrix, entries = kernel_matrix(problem.evaluator, landmarks, problem.backend, rows.n_jobs)
        problem.entries += entries
    centring.mean_image = centring.shares @ matrix
    centring.centred(matrix)
    matrix *= centring.scale
    centring.centred(matrix.T)
    check_finite(matrix.sum())
    values, vectors = leading(matrix, problem.request.number, rows.n_jobs)
    pairs = Eigenpairs(values, vectors, tall.combine(matrix, vectors, rows.n_jobs), 1)
    return centring.solution(Dense(), pairs, centring.goal(len(values)), landmarks)
