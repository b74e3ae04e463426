"""The entries of the scatter that the low-rank route leaves out."""

import numpy as np
import pytest
from naive_kernels import Reference, rows

from kernfold import KernelPCA
from kernfold._methods.kernel import bounds
from kernfold._methods.kernel.routes import low_rank
from kernfold._methods.nystrom.cholesky import PivotedCholesky


@pytest.mark.parametrize("least", [1.0, 1e2, 1e4, 1e5])
def test_the_bound_holds_however_much_is_left_out(least):
    features = np.random.default_rng(0).standard_normal((200, 60)) * 0.75 ** np.arange(60) / 14
    scatter = features.T @ features
    summed = low_rank.summed(low_rank.column_heights(scatter.diagonal(), least, 1e-10))
    values, axes = (part[..., -3:] for part in np.linalg.eigh(scatter * summed))
    vectors = features @ axes / np.sqrt(values)
    residual = np.linalg.norm(features @ (features.T @ vectors) - vectors * values, axis=0).max()
    bound = bounds.skipped_scatter(scatter.diagonal(), summed, values, axes)
    assert summed.mean() < 0.5
    assert residual - 1e-15 <= bound <= max(1e3 * residual, 1e-12)


def test_an_estimate_that_leaves_out_too_much_costs_a_second_sweep(force, monkeypatch):
    force("low rank")
    exact = Reference(rows(300, 2), rows(5, 2, seed=1))
    once, variances = exact.hold(KernelPCA(3, gamma=0.1)), PivotedCholesky.variances
    monkeypatch.setattr(PivotedCholesky, "variances", lambda search: 1e-5 * variances(search))
    twice = exact.hold(KernelPCA(3, gamma=0.1)).solve_report_
    assert twice.route == "low rank"
    assert twice.passes > once.solve_report_.passes + twice.rank / 300
