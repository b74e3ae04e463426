"""The kernel discriminant's routes for large tables, on tables that are small enough to check."""

import contextlib
from unittest import mock

import numpy as np

from kernfold._methods.discriminant.kernel import fit, large_tables, small_tables, solvers

ROUTES = ["small", "direct", "iterative"]


@contextlib.contextmanager
def taking(route):
    """Make every fit take a route, and assert that the last solver of each was the route's own."""
    solved = []
    finish = fit.discriminant_of

    def spy(regression, *others):
        solved.append(type(regression).__name__)
        return finish(regression, *others)

    with contextlib.ExitStack() as stack:
        stack.enter_context(mock.patch.object(fit, "discriminant_of", spy))
        if route != "small":
            stack.enter_context(mock.patch.object(small_tables, "MOST_ROWS", 0))
            stack.enter_context(mock.patch.object(large_tables, "_FIRST_LANDMARKS", 12))
        if route == "iterative":
            stack.enter_context(mock.patch.object(solvers, "MOST_DIRECT", 12))
            stack.enter_context(mock.patch.object(solvers, "_DIRECT_PER_CLASS", 0))
        yield
    assert set(solved) == {"IterativeRegression" if route == "iterative" else "DirectRegression"}


def spirals(n, seed=0, noise=0.05):
    """Return three arms that wind once round the origin, and the arm of each row."""
    random = np.random.default_rng(seed)
    y = np.arange(n) % 3
    radius = random.uniform(0.2, 1, n)
    angle = 2 * np.pi * (radius + y / 3)
    return radius[:, None] * np.c_[np.cos(angle), np.sin(angle)] + random.normal(
        0, noise, (n, 2)
    ), y
