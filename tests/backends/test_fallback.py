"""Wherever a loop fails to compile, NumPy gives the same answer, with one warning."""

import math
import threading
from unittest import mock

import numpy as np
import pytest
from forcing import approximating, forced
from naive_kernels import rows

from kernfold import LDA, KernelDiscriminantAnalysis, KernelPCA, compat, explain
from kernfold._backends import fallback
from kernfold._backends.llvm import loops
from kernfold._backends.llvm.loops import code

X = rows(700)


def by_route(route):
    with forced(route):
        return KernelPCA(2, gamma=0.1).fit(X).transform(X)


def approximated():
    with approximating():
        return KernelPCA(2, gamma=0.05, rank="auto").fit_transform(rows(4000))


def inverted():
    model = compat.KernelPCA(2, kernel="rbf", gamma=0.01, fit_inverse_transform=True)
    return model.inverse_transform(model.fit_transform(rows(1100, 2)))


def discriminated():
    return KernelDiscriminantAnalysis(gamma=None, rank=300).fit(X, X[:, 0] > X[:, 1]).transform(X)


def explained():
    return explain(KernelPCA(2).fit(X), X).sensitivities


def classified():
    tall = rows(30_000, 20)
    return LDA().fit(tall, tall[:, 0] > tall[:, 1]).scalings_


class BreakingLock:
    """Stands in for the compiler's lock, and fails every request for a loop after the first few."""

    def __init__(self, allowed):
        self.allowed = allowed
        self.requests = 0
        self.lock = threading.RLock()

    def acquire(self):
        self.requests += 1
        if self.requests > self.allowed:
            raise RuntimeError("LLVM IR parsing error")
        self.lock.acquire()

    def release(self):
        self.lock.release()


@pytest.mark.parametrize(
    ("job", "close"),
    [
        pytest.param(lambda: by_route("dense"), 1e-8, id="dense"),
        pytest.param(lambda: by_route("low rank"), 1e-8, id="low rank"),
        pytest.param(lambda: by_route("kept"), 1e-8, id="kept"),
        pytest.param(lambda: by_route("mixed"), 1e-8, id="mixed"),
        (approximated, 1e-3),
        (inverted, 1e-7),
        (discriminated, 1e-3),
        (explained, 1e-8),
        (classified, 1e-8),
    ],
)
def test_a_failure_at_any_point(job, close):
    assert loops.available()
    expected = job()
    with mock.patch.object(code, "_lock", counter := BreakingLock(math.inf)):
        job()
    assert counter.requests
    # Two threads may both lay out the same rows, so the count can vary by a few.
    for allowed in np.unique(np.linspace(0, 0.9 * counter.requests, 4, dtype=int)):
        with (
            mock.patch.object(code, "_lock", BreakingLock(allowed)),
            pytest.warns(UserWarning, match="NumPy takes over") as caught,
        ):
            found = job()
        fallback.LLVM.is_given_up = False
        assert len(caught) == 1
        assert np.abs(found - expected).max() <= close * np.abs(expected).max()


def test_other_errors_are_not_retried():
    operation = mock.Mock(side_effect=ValueError, __name__="operation")
    with pytest.raises(ValueError):
        fallback.with_fallback(operation)()
    assert operation.call_count == 1
