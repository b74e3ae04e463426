"""The explicit features of a polynomial kernel: every monomial up to a degree, with a weight."""

from collections.abc import Iterator, Sequence

import numpy as np

from .._arrays import Array, Block, namespace, to_device


def by_degree(d: int, coefficients: Sequence[float]) -> Iterator[tuple[Array, Array, Array]]:
    """Yield each degree's monomials: their parents one degree down, last factors and weights.

    The weights make the features' dot product Σ c (x·y)^degree, with the degrees from 1 up.
    """
    parent = np.zeros(d, int)
    last = np.arange(d)
    power = np.ones(d)  # of the last factor
    orderings = np.ones(d)  # the multinomial coefficient
    for degree, coefficient in enumerate(coefficients, start=1):
        if degree > 1:
            parent, factor = np.nonzero(last[:, None] <= np.arange(d))
            power = np.where(factor == last[parent], power[parent] + 1, 1)
            orderings = orderings[parent] * degree / power
            last = factor
        yield parent, last, np.sqrt(coefficient * orderings)


def changes(rows: Block, steps: Block, centre: Array, coefficients: Sequence[float]) -> Block:
    """Return the features of dense `rows`, which lie `steps` from `centre`, less the centre's.

    They are built as differences, one degree from the last, so that an offset costs no digits.
    """
    change = steps
    at_centre = centre
    parts = []
    for degree, (parent, factor, weights) in enumerate(by_degree(len(centre), coefficients), 1):
        if degree > 1:
            columns = to_device(factor, like=rows)
            change = change[:, to_device(parent, like=rows)] * rows[:, columns]
            change += steps[:, columns] * to_device(at_centre[parent], like=rows)
            at_centre = at_centre[parent] * centre[factor]
        parts.append(change * to_device(weights, like=rows))
    return namespace(rows).concatenate(parts, axis=1)
