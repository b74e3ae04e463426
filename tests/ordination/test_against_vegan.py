"""The tests and the constrained axes, against what vegan.R found."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from kernel_cases import assert_same_axes
from numpy.testing import assert_allclose

import kernfold as kf
from kernfold._engines import rows_of
from kernfold._methods.ordination.negative import negative_eigenvalues
from kernfold.kernels import Distance

each = pytest.mark.parametrize
R = json.loads(Path(__file__).with_name("vegan.json").read_text())


def posed(case):
    table = R["tables"][case.get("table", "large")]
    design = pd.DataFrame(table["design"])
    options = {"kernel": Distance(case["metric"], 0.5 if case["metric"] == "aitchison" else None)}
    if case.get("strata"):
        options["strata"] = design[case["strata"]]
    if "p" in case:
        options["permutations"] = 5039 if case["p"] else 9
    return np.array(table["counts"]), design, options


@each("case", R["permanova"], ids=lambda case: f"{'+'.join(case['terms'])}-{case['by']}")
def test_permanova(case):
    X, design, options = posed(case)
    found = kf.permanova(X, design, terms=case["terms"], by=case["by"], **options)
    adds = found.df > 0
    assert [set(term.split(":")) for term in found.terms[adds]] == [
        set(term.split(":")) for term in case["tested"]
    ]
    assert (list(found.df[adds]), found.residual_df) == (case["df"], case["residual_df"])
    assert_allclose(found.sum_of_squares[adds], case["sum_of_squares"], rtol=1e-9)
    assert_allclose(found.f[adds], case["f"], rtol=1e-9)
    assert np.isnan(found.f[~adds]).all() and np.isnan(found.p[~adds]).all()
    assert ("aliased" in repr(found)) == (not adds.all())
    if case["p"]:
        assert found.exact
        assert_allclose(found.p, case["p"], rtol=1e-9)


@each("case", R["dispersion"], ids=lambda case: case["groups"])
def test_dispersion(case):
    X, design, options = posed(case)
    found = kf.dispersion_test(X, design[case["groups"]], **options)
    assert_allclose(found.distances, case["distances"], atol=1e-9)
    assert found.f == pytest.approx(case["f"], rel=1e-8)
    if case["p"]:
        assert found.exact and found.p == pytest.approx(case["p"], rel=1e-9)


@each("case", R["rda"], ids=lambda case: "+".join(case["terms"]))
def test_constrained_axes(case):
    X, design, options = posed(case)
    model = kf.KernelRDA(terms=case["terms"], **options)
    scores = model.fit_transform(X, design)
    shares = np.array(case["shares"])
    assert_allclose(model.explained_variance_ratio_, shares[shares > 0], atol=1e-11)
    assert model.r2_ == pytest.approx(case["r2"], rel=1e-9)
    # vegan divides each axis by the root of its eigenvalue.
    assert_same_axes((scores / model.eigenvalues_**0.5)[:, :2], np.array(case["scores"]), 1e-9)
    assert_allclose(model.transform(X), scores, atol=1e-10)


def test_the_negative_eigenvalues():
    X, _, options = posed({"metric": "braycurtis"})
    found = negative_eigenvalues(rows_of(X), options["kernel"], 10**8)
    expected = (31, False, len(R["negative"]), sum(R["negative"]), max(R["negative"]))
    assert found == pytest.approx(expected, rel=1e-9)
