"""The linear kernel's explanation and T² on two real tables, against R's `prcomp`."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import datasets

import kernfold as kf

FROM_R = json.loads(Path(__file__).with_name("principal_components.json").read_text("utf-8"))


@pytest.mark.parametrize("name", FROM_R)
def test_loadings_and_t2(name):
    X, r = getattr(datasets, f"load_{name}")().data, FROM_R[name]
    X = (X - X.mean(0)) / X.std(0, ddof=1)
    model = kf.KernelPCA(3, kernel="linear").fit(X)
    found = kf.explain(model, X)
    loadings, rotation = (np.reshape(r[key], (-1, 3)) for key in ("correlations", "rotation"))
    signs = np.sign(np.vecdot(found.correlations.T, loadings.T))
    assert_allclose(model.explained_variance_, r["variances"], rtol=1e-10)
    assert_allclose(found.correlations * signs, loadings, atol=1e-10)
    assert_allclose(found.sensitivities, abs(rotation) / np.sqrt(r["variances"]), atol=1e-10)
    assert_allclose(found.importances, (rotation**2).mean(axis=1), atol=1e-10)
    assert_allclose(model.hotelling_t2(X[::20]), r["t2"], rtol=1e-10)
