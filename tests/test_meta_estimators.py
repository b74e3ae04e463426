"""Our estimators inside each of scikit-learn's meta-estimators, against its own in their place."""

import functools
import inspect

import numpy as np
import pytest
import sklearn
from naive_gaussians import assert_near, assert_same_axes, groups
from sklearn import (
    calibration,
    compose,
    decomposition,
    ensemble,
    frozen,
    multiclass,
    multioutput,
    pipeline,
    semi_supervised,
)
from sklearn import discriminant_analysis as peers
from sklearn import feature_selection as selection
from sklearn import model_selection as search
from sklearn.experimental import enable_halving_search_cv, enable_iterative_imputer  # noqa: F401
from sklearn.linear_model import LinearRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.utils import all_estimators
from sklearn.utils.fixes import parse_version

from kernfold import LDA, QDA, KernelDiscriminantAnalysis, KernelPCA, compat

X, Y, _ = groups((150, 170, 130), 3, seed=3)
X = np.c_[X, np.random.default_rng(0).normal(size=(450, 2))] + [300, -20, 50, 900, -700]
WEIGHTS = 1 + np.arange(450) % 3
GRID = {"priors": [[0.98, 0.01, 0.01], None]}

OF_CLASSIFIERS = {
    "AdaBoostClassifier": lambda m: ensemble.AdaBoostClassifier(m, n_estimators=4),
    "BaggingClassifier": lambda m: ensemble.BaggingClassifier(m, 3, random_state=0),
    "CalibratedClassifierCV": lambda m: calibration.CalibratedClassifierCV(m, cv=2),
    "ClassifierChain": multioutput.ClassifierChain,
    "FixedThresholdClassifier": lambda m: search.FixedThresholdClassifier(m, threshold=0.3),
    "FrozenEstimator": lambda m: calibration.CalibratedClassifierCV(
        frozen.FrozenEstimator(m.fit(X, Y)), cv=2
    ),
    "GridSearchCV": lambda m: search.GridSearchCV(m, GRID, cv=2, error_score="raise"),
    "HalvingGridSearchCV": lambda m: search.HalvingGridSearchCV(m, GRID, cv=2, random_state=0),
    "HalvingRandomSearchCV": lambda m: search.HalvingRandomSearchCV(
        m, GRID, n_candidates=2, min_resources=200, cv=2, random_state=0
    ),
    "MultiOutputClassifier": multioutput.MultiOutputClassifier,
    "OneVsOneClassifier": multiclass.OneVsOneClassifier,
    "OneVsRestClassifier": multiclass.OneVsRestClassifier,
    "OutputCodeClassifier": lambda m: multiclass.OutputCodeClassifier(
        m, code_size=2, random_state=0
    ),
    "Pipeline": pipeline.make_pipeline,
    "RFE": lambda m: selection.RFE(m, n_features_to_select=3),
    "RFECV": lambda m: selection.RFECV(m, min_features_to_select=3, cv=2),
    "RandomizedSearchCV": lambda m: search.RandomizedSearchCV(m, GRID, n_iter=2, cv=2),
    "SelectFromModel": lambda m: selection.SelectFromModel(m, threshold=-np.inf, max_features=3),
    "SelfTrainingClassifier": semi_supervised.SelfTrainingClassifier,
    "SequentialFeatureSelector": lambda m: selection.SequentialFeatureSelector(
        m, n_features_to_select=1, cv=2
    ),
    "StackingClassifier": lambda m: ensemble.StackingClassifier([("a", m)], cv=2),
    "TunedThresholdClassifierCV": lambda m: search.TunedThresholdClassifierCV(
        m, cv=2, thresholds=5
    ),
    "VotingClassifier": lambda m: ensemble.VotingClassifier([("a", m)], voting="soft"),
}
OF_TRANSFORMERS = {
    "ColumnTransformer": lambda m: compose.make_column_transformer((m, [0, 1, 2])),
    "FeatureUnion": pipeline.make_union,
    "Pipeline": pipeline.make_pipeline,
    "FrozenEstimator": lambda m: frozen.FrozenEstimator(m.fit(X, Y)),
}
OF_REGRESSORS = {
    *("AdaBoostRegressor", "BaggingRegressor", "IterativeImputer", "MultiOutputRegressor"),
    *("RANSACRegressor", "RegressorChain", "StackingRegressor", "VotingRegressor"),
}
BY_COEFFICIENTS = ("RFE", "RFECV", "SelectFromModel")
TARGETS = {
    "ClassifierChain": np.c_[Y == 0, (Y == 1) ^ (WEIGHTS == 1)].astype(int),
    "MultiOutputClassifier": np.c_[Y, Y == 1],
    "FixedThresholdClassifier": Y == 1,
    "TunedThresholdClassifierCV": Y == 1,
    "SelfTrainingClassifier": np.where(np.arange(450) % 4, Y, -1),
}


def linear_discriminant(priors=None):
    return KernelDiscriminantAnalysis(kernel="linear", shrinkage=1e-12, priors=priors)


class PlainDiscriminant(sklearn.base.ClassifierMixin, sklearn.base.BaseEstimator):
    """The kernel discriminant's numbers, which no peer has, behind scikit-learn's bare protocol."""

    def __init__(self, priors=None):
        self.priors = priors

    def fit(self, X, y):
        self.model_ = linear_discriminant(self.priors).fit(X, y)
        self.classes_ = self.model_.classes_
        return self

    def predict(self, X):
        return self.model_.predict(X)

    def predict_proba(self, X):
        return self.model_.predict_proba(X)

    def decision_function(self, X):
        return self.model_.decision_function(X)


# Each with its peer, and how far their outputs may differ: ours divide by n − C, and not by n.
SAME = 1e-6 if parse_version(sklearn.__version__).release >= (1, 9) else 0.03
CLASSIFIERS = {
    "lda": (LDA, peers.LinearDiscriminantAnalysis, 0.03),
    # The peer's decision_function keeps the term that all classes share, and calibration sees it.
    "qda": (lambda: QDA(centered=False), peers.QuadraticDiscriminantAnalysis, 0.03),
    "kernel": (linear_discriminant, PlainDiscriminant, 1e-9),
    "compat-lda": (compat.LinearDiscriminantAnalysis, peers.LinearDiscriminantAnalysis, SAME),
    "compat-qda": (compat.QuadraticDiscriminantAnalysis, peers.QuadraticDiscriminantAnalysis, SAME),
}


@pytest.fixture(params=[False, True], ids=["plain", "routed"])
def routing(request):
    with sklearn.config_context(enable_metadata_routing=request.param):
        yield


def test_no_meta_estimator_is_left_out():
    wrapped = {
        "estimator",
        "estimators",
        "steps",
        "transformer",
        "transformers",
        "transformer_list",
    }
    wrapped.add("base_estimator")
    found = {
        name for name, kind in all_estimators() if wrapped & {*inspect.signature(kind).parameters}
    }
    assert found <= {
        *OF_CLASSIFIERS,
        *OF_TRANSFORMERS,
        *OF_REGRESSORS,
        "TransformedTargetRegressor",
    }


def result(tool):
    if hasattr(tool, "get_support"):
        return tool.get_support()
    # A chain feeds on its own labels, so its probabilities jump where one of those is a near tie.
    is_smooth = hasattr(tool, "predict_proba") and not hasattr(tool, "order_")
    method = "predict_proba" if is_smooth else "predict"
    return np.hstack(found) if isinstance(found := getattr(tool, method)(X), list) else found


@functools.cache
def result_round(tool, make, _routed):
    """Fit a tool round a classifier. Several of ours have the same peer, which is fitted once."""
    return result(OF_CLASSIFIERS[tool](make()).fit(X, TARGETS.get(tool, Y)))


def suits(tool, name):
    """Tell whether the classifier has the coefficients, or takes the weights, that a tool needs."""
    if tool in BY_COEFFICIENTS:
        return name.endswith("lda")
    return tool != "AdaBoostClassifier"  # scikit-learn's take no weights: see below


@pytest.mark.parametrize(
    ("tool", "name", "routing"),
    [
        (tool, name, routed)
        for tool in OF_CLASSIFIERS
        for name, routed in [*((name, True) for name in CLASSIFIERS), ("lda", False)]
        if suits(tool, name)
    ],
    indirect=["routing"],
)
def test_a_tool_gives_what_it_gives_round_the_peer(tool, name, routing):
    *makers, slack = CLASSIFIERS[name]
    routed = sklearn.get_config()["enable_metadata_routing"]
    ours, theirs = (result_round(tool, make, routed) for make in makers)
    if (ours % 1).any():
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=slack)
    else:
        assert np.mean(ours != theirs) <= 0.01


class OnCounts(sklearn.base.ClassifierMixin, sklearn.base.BaseEstimator):
    """scikit-learn's classifier, on rows repeated in proportion to their weights."""

    def __init__(self, kind):
        self.kind = kind

    def fit(self, X, y, sample_weight):
        repeats = np.round(sample_weight * 50_000).astype(int)
        self.model_ = self.kind().fit(X.repeat(repeats, axis=0), y.repeat(repeats))
        self.classes_ = self.model_.classes_
        return self

    def predict(self, X):
        return self.model_.predict(X)


@pytest.mark.parametrize("name", ["lda", "qda", "kernel"])
def test_boosting_gives_what_repeated_rows_give(name):
    ours, peer, _ = CLASSIFIERS[name]
    peer = peers.LinearDiscriminantAnalysis if name == "kernel" else peer
    tools = [OF_CLASSIFIERS["AdaBoostClassifier"](m).fit(X, Y) for m in (ours(), OnCounts(peer))]
    assert len(tools[0].estimators_) > 1
    assert_near(*(tool.estimator_errors_[:2] for tool in tools), 0.05)
    assert np.mean(tools[0].predict(X) != tools[1].predict(X)) < 0.03


@pytest.mark.parametrize("name", ["lda", "qda", "kernel"])
@pytest.mark.parametrize(
    "tool",
    [
        *("GridSearchCV", "MultiOutputClassifier", "OneVsOneClassifier", "OneVsRestClassifier"),
        *("OutputCodeClassifier", "Pipeline", "VotingClassifier", "FixedThresholdClassifier"),
    ],
)
def test_routed_weights_count_as_repeated_rows(tool, name):
    make, y = CLASSIFIERS[name][0], TARGETS.get(tool, Y)
    repeated = OF_CLASSIFIERS[tool](make()).fit(X.repeat(WEIGHTS, 0), y.repeat(WEIGHTS, 0))
    with sklearn.config_context(enable_metadata_routing=True):
        model = make().set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        weighted = OF_CLASSIFIERS[tool](model).fit(X, y, sample_weight=WEIGHTS)
    assert_near(result(weighted), result(repeated), 1e-7)


@pytest.mark.parametrize("tool", OF_TRANSFORMERS)
@pytest.mark.parametrize(
    ("ours", "peer", "slack"),
    [
        (KernelPCA(2, gamma=0.1), decomposition.KernelPCA(2, kernel="rbf", gamma=0.1), 1e-7),
        (compat.KernelPCA(2, kernel="rbf"), decomposition.KernelPCA(2, kernel="rbf"), 1e-7),
        *(
            (CLASSIFIERS[n][0](), peers.LinearDiscriminantAnalysis(), 0.01)
            for n in ("lda", "kernel")
        ),
        (compat.LinearDiscriminantAnalysis(), peers.LinearDiscriminantAnalysis(), 0.01),
    ],
    ids=["kernel-pca", "compat-kernel-pca", "lda", "kernel", "compat-lda"],
)
def test_a_transformer_gives_what_its_peer_gives(tool, ours, peer, slack, routing):
    tools = [OF_TRANSFORMERS[tool](sklearn.clone(m)).fit(X, Y) for m in (ours, peer)]
    assert_same_axes(*(one.transform(X[:40] + 0.1) for one in tools), slack)
    assert len(tools[0].get_feature_names_out()) == 2


def test_routed_weights_reach_a_transformer():
    with sklearn.config_context(enable_metadata_routing=True):
        steps = [step.set_fit_request(sample_weight=True) for step in (KernelPCA(), GaussianNB())]
        weighted = pipeline.make_pipeline(*steps).fit(X, Y, sample_weight=WEIGHTS)
    assert_near(weighted[0].eigenvalues_, KernelPCA().fit(X.repeat(WEIGHTS, 0)).eigenvalues_, 1e-8)


def test_kernel_pca_of_the_targets(routing):
    tools = [
        compose.TransformedTargetRegressor(LinearRegression(), transformer=m, check_inverse=False)
        for m in (KernelPCA(2, kernel="linear"), decomposition.PCA(2))
    ]
    assert_near(*(tool.fit(X[:, :2], X[:, 2:]).predict(X[:, :2]) for tool in tools))
