"""The products of late features, which the low-rank route leaves out and bounds."""

from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from naive_kernels import Reference, rows

from kernfold import KernelPCA
from kernfold._methods.kernel import bounds
from kernfold._methods.kernel.routes import low_rank


@given(
    seed=st.integers(0, 999),
    leading=st.integers(6, 30),
    count=st.integers(1, 5),
    overlap=st.sampled_from([0, 1, 30]),
)
def test_the_bound_holds_however_much_is_left_out(seed, leading, count, overlap):
    random = np.random.default_rng(seed)
    # What all the features share is what ties the late ones to the leading axes.
    features = random.standard_normal((80, 40)) + overlap * random.standard_normal((80, 1))
    features *= 0.6 ** np.arange(40)
    scatter = features.T @ features
    summed = scatter.copy()
    summed[leading:, leading:] = 0
    values, axes = (part[..., ::-1][..., :count] for part in np.linalg.eigh(summed))
    bound = bounds.of_late_features(scatter[leading:, leading:].trace(), values)

    vectors = features @ axes / np.sqrt(values)
    residuals = np.linalg.norm(features @ (features.T @ vectors) - vectors * values, axis=0)
    errors = np.linalg.eigvalsh(scatter)[::-1][:count] - values
    rounding = 1e-13 * values[0]
    assert residuals.max() <= bound + rounding
    assert np.abs(errors).max() <= bound + rounding


def test_the_bound_is_reached_by_two_features_that_are_proportional():
    scatter = np.outer([1, 0.01], [1, 0.01])
    top = np.linalg.eigvalsh(scatter * [[1, 1], [1, 0]])[-1:]
    error = scatter.trace() - top[0]
    assert error <= bounds.of_late_features(scatter[1, 1], top) <= 1.01 * error


def passes_of_a_fit():
    """Fit, hold the model to the naive answer, and return each pass's leading count and rank."""
    exact = Reference(rows(300, 2), rows(5, 2, seed=1))
    with mock.patch.object(low_rank, "feature_moments", wraps=low_rank.feature_moments) as spy:
        exact.hold(KernelPCA(3, gamma=0.1))
    return [(call.args[2], call.args[1].rank) for call in spy.call_args_list]


@pytest.mark.parametrize("compiled", [True, False])
def test_late_products_are_left_out(force, compiled):
    force("low rank", compiled)
    for leading, rank in passes_of_a_fit():
        assert leading < 0.7 * rank


def test_leaving_out_too_much_costs_a_second_pass(force, monkeypatch):
    force("low rank")
    monkeypatch.setattr(low_rank, "_leading_count", lambda spectrum: 4)
    first, second, *_ = passes_of_a_fit()
    assert first[0] == 4
    assert second[0] == second[1]
