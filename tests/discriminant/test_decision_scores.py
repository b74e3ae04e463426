"""`coef_` and `decision_function` can be compared between features and between rows."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from naive_gaussians import assert_near, groups, log_posteriors
from numpy.testing import assert_array_equal
from saved.models import X as SAVED_ROWS
from saved.models import Y as SAVED_LABELS
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.feature_selection import RFE

import kernfold
from kernfold import LDA, QDA, KernelDiscriminantAnalysis

SAVED = Path(__file__).parents[1] / "saved"
KINDS = [LDA, QDA, KernelDiscriminantAnalysis]


def test_feature_selection_drops_noise_that_has_a_mean():
    y = np.arange(600) % 3
    X = np.random.default_rng(0).normal(size=(600, 6))
    X[:, :4] += 50
    X[:, 4:] += 2 * np.eye(3, 2)[y]
    assert RFE(LDA(), n_features_to_select=2).fit(X, y).get_support(indices=True).tolist() == [4, 5]


@pytest.mark.parametrize("kind", [LDA, QDA])
def test_calibration_keeps_the_accuracy_on_long_tails_off_the_origin(kind):
    y = np.arange(3000) % 3
    X = 100 + np.random.default_rng(0).standard_t(3, size=(3000, 20)) + 3 * np.eye(3, 20)[y]
    plain, calibrated = (
        model.fit(X[:1800], y[:1800]).score(X[1800:], y[1800:])
        for model in (kind(), CalibratedClassifierCV(kind(), cv=3))
    )
    assert calibrated > plain - 0.03


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("origin", "dtype"), [(1e4, np.float32), (1.7e9, np.float64)])
def test_the_largest_score_is_the_predicted_class_far_from_the_origin(kind, origin, dtype):
    X, y, _ = groups()
    X = (X + origin).astype(dtype)
    model = kind().fit(X, y)
    assert_array_equal(model.decision_function(X).argmax(axis=1), model.predict(X))


def test_a_qdas_scores_are_its_log_posteriors_unless_it_is_not_centered():
    X, y, new = groups()
    assert_near(QDA().fit(X, y).decision_function(new), log_posteriors(X, y, new, pooling=0.0))
    plain = QDA(centered=False).fit(X, y)
    assert_array_equal(plain.decision_function(new), plain.discriminant_scores(new))


@pytest.mark.parametrize("version", ["v1", "v2"])
@pytest.mark.parametrize("name", ["lda.kernfold", "lda.pickle", "qda.kernfold", "qda.pickle"])
def test_a_model_stored_without_the_argument_stays_uncentered(version, name):
    path = SAVED / version / name
    assert b"centered" not in path.read_bytes()
    model = pickle.loads(path.read_bytes()) if path.suffix == ".pickle" else kernfold.load(path)
    refitted = clone(model).fit(SAVED_ROWS, SAVED_LABELS)
    continued = pickle.loads(pickle.dumps(model)).partial_fit(SAVED_ROWS, SAVED_LABELS)
    for twin in (model, refitted, continued):
        assert twin.centered is False
        assert_array_equal(twin.decision_function(SAVED_ROWS), twin.discriminant_scores(SAVED_ROWS))
