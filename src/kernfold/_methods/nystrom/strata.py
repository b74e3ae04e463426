"""Landmarks within strata of the rows, such as classes, and crowded where the rows matter most."""

from typing import NamedTuple

import numpy as np

from ..._arrays import Array, Block, picked, stacked, to_host
from ..._engines import rows_of
from ..copies import fingerprints
from ..kernel_matrix import KernelMatrix
from ..sampling import UNUSUAL_SEED, allotted, members_of
from . import kmeans

_FEWEST_IN_A_STRATUM = 10
"""A rare stratum gets so many landmarks, unless such strata would take over half of all."""

_ROWS_PER_TRUE_MEAN = 3
"""With fewer rows for each, many means are a single row."""


class Landmarks(NamedTuple):
    """Points from whose columns of K the matrix is approximated."""

    points: Block
    means: int
    """How many of them are means of several rows. The others may be rows of the table."""


def within_strata(matrix: KernelMatrix, strata: Array, importance: Array, count: int) -> Landmarks:
    """Return up to `count` landmarks, whose density follows the rows' `importance`.

    They are distinct rows of a positive importance, which k-means moves within their stratum if
    the kernel suits it.
    """
    random = np.random.default_rng(UNUSUAL_SEED + count)
    members = [rows[importance[rows] > 0] for rows in members_of(strata)]
    sizes = np.array([len(rows) for rows in members])
    least = min(_FEWEST_IN_A_STRATUM, max(count // (2 * len(sizes)), 1))
    quotas = allotted(count, np.bincount(strata, importance), sizes, least)
    found = [
        _of_stratum(matrix, rows, importance[rows], quota, random)
        for rows, quota in zip(members, quotas, strict=True)
        if quota
    ]
    return Landmarks(stacked(*(part.points for part in found)), sum(part.means for part in found))


def _of_stratum(
    matrix: KernelMatrix, members: Array, importance: Array, count: int, random: np.random.Generator
) -> Landmarks:
    """Draw some of a stratum's rows, and return `count` of them or of their means.

    This is priority sampling (Duffield, Lund and Thorup, JACM 54, 2007). A row that is drawn
    stands for its own importance, or for the priority of the first row not drawn if that is more.
    """
    priorities = importance / (1 - random.random(len(members)))
    order = np.argsort(-priorities)
    drawn, others = np.split(order, [kmeans.ROWS_PER_MEAN * count])
    rows = matrix.rows.sampled(members[drawn])
    _, firsts = np.unique(fingerprints(rows_of(rows, 1)), return_index=True)
    seeds = to_host(picked(rows, np.sort(firsts)[:count]))
    if len(firsts) <= count or not kmeans.suits(matrix):
        return Landmarks(seeds, means=0)

    weights = importance[drawn].clip(priorities[others[0]] if len(others) else 0)
    means = kmeans.lloyd(matrix, seeds, rows, weights / np.median(weights))
    return Landmarks(means, means=count if len(firsts) >= _ROWS_PER_TRUE_MEAN * count else 0)
