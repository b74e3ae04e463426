"""The graphs of pipelines and meta-estimators that hold our estimators, against those models."""

import copy

import numpy as np
import pandas as pd
import pytest
import sklearn
from naive_gaussians import assert_near
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import (
    AdaBoostClassifier,
    BaggingClassifier,
    StackingClassifier,
    VotingClassifier,
)
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, RidgeClassifier, SGDClassifier
from sklearn.model_selection import GridSearchCV, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC, LinearSVC

import kernfold
from kernfold import LDA, QDA, KernelDiscriminantAnalysis, KernelPCA, KernelPCADetector, compat

pytest.importorskip("skl2onnx", exc_type=ImportError)
pytest.importorskip("onnxruntime")

import skl2onnx
from exported import PLAIN, converted, run

import kernfold.onnx

each = pytest.mark.parametrize
NAMES = np.array(["oak", "ash", "elm", "fir"])


def table(classes, dtype=np.float32):
    """Return rows of classes that overlap, their numbers, and new rows that spread further."""
    random = np.random.default_rng(0)
    y = np.arange(120) % classes
    X = random.normal(size=(120, 4)) + 1.3 * np.eye(4)[y]
    return X.astype(dtype), y, (1.5 * random.normal(size=(100, 4))).astype(dtype)


def assert_exported(model, new):
    graph = converted(model, new, PLAIN)
    labels, proba = graph(new)
    assert labels.tolist() == model.predict(new).tolist()
    assert_near(proba, model.predict_proba(new), 1e-5)
    return graph


def scaled(model):
    return make_pipeline(StandardScaler(), model)


def searched(model):
    return GridSearchCV(model, {}, cv=2)


def vote(*members, **arguments):
    named = [(f"member{at}", member) for at, member in enumerate(members)]
    return VotingClassifier(named, voting="soft", flatten_transform=False, **arguments)


HOLDERS = {
    "pipeline": make_pipeline(StandardScaler(), KernelPCA(4), LDA()),
    "axes in the middle": make_pipeline(LDA(), KernelDiscriminantAnalysis(), QDA()),
    "nested": make_pipeline(scaled(LDA()), LogisticRegression()),
    "union": make_pipeline(
        make_union(compat.LinearDiscriminantAnalysis(), compat.KernelPCA(2, kernel="rbf")), QDA()
    ),
    "columns": make_pipeline(
        make_column_transformer((LDA(), [0, 1]), (KernelPCA(), [2, 3])), LDA()
    ),
    "search": searched(make_pipeline(LDA(), QDA())),
    "searches": make_pipeline(searched(LDA()), searched(QDA())),
    "bag": BaggingClassifier(LDA(), 3, random_state=0),
    "bag of pipelines": BaggingClassifier(scaled(QDA()), 2, max_features=3, random_state=0),
    "boost": AdaBoostClassifier(LDA(), n_estimators=3),
    "vote": vote(LDA(), make_pipeline(LDA(1), QDA())),
    "stack": StackingClassifier([("a", scaled(LDA())), ("b", QDA())], LDA(), cv=2),
    "stack of scores": StackingClassifier(
        [("a", scaled(QDA())), ("b", searched(LDA()))], stack_method="decision_function", cv=2
    ),
    "one against the rest": OneVsRestClassifier(scaled(LDA())),
    "others against the rest": OneVsRestClassifier(make_pipeline(KernelPCA(), GaussianNB())),
    "vote of calibrated": vote(CalibratedClassifierCV(scaled(LDA()), cv=2), QDA()),
    "vote beside calibrated": vote(CalibratedClassifierCV(LogisticRegression(), cv=2), QDA()),
    "calibrated last step": make_pipeline(
        KernelPCA(3), CalibratedClassifierCV(LogisticRegression(), method="isotonic", cv=2)
    ),
}


@each("name", HOLDERS)
def test_inside_scikit_learns_tools(name):
    X, y, new = table(3)
    assert_exported(HOLDERS[name].fit(X, NAMES[y]), new)


@each("classes", [2, 4])
@each("method", ["sigmoid", "isotonic", "temperature"])
@each(
    "member",
    [
        LDA(),
        scaled(LDA()),
        make_pipeline(LDA(), scaled(QDA())),
        searched(scaled(LDA())),
        make_pipeline(KernelPCA(3), GaussianNB()),
    ],
    ids=["bare", "pipeline", "nested", "search", "no decision function"],
)
def test_calibration(member, method, classes):
    if method == "temperature" and not hasattr(sklearn.calibration, "_TemperatureScaling"):
        pytest.skip("This scikit-learn has no temperature scaling.")
    X, y, new = table(classes)
    model = CalibratedClassifierCV(member, method=method, cv=2).fit(X, NAMES[y])
    assert_exported(model, new)


@each("classes", [2, 3])
@each(
    "last",
    [
        LinearDiscriminantAnalysis(),
        LinearSVC(),
        LogisticRegression(),
        RidgeClassifier(),
        SGDClassifier(random_state=0),
    ],
    ids=repr,
)
def test_calibration_of_scikit_learns_linear_classifiers(last, classes):
    X, y, new = table(classes)
    model = CalibratedClassifierCV(make_pipeline(KernelPCA(3), last), cv=2)
    assert_exported(model.fit(X, y), new)
    model = make_pipeline(KernelPCA(3), CalibratedClassifierCV(last, cv=2))
    assert_exported(model.fit(X, y), new)


def test_calibration_of_a_frozen_model_in_float64_with_each_option():
    X, y, new = table(3, np.float64)
    frozen = FrozenEstimator(QDA().fit(X[:60], NAMES[y[:60]]))
    model = CalibratedClassifierCV(frozen, method="isotonic").fit(X[60:], NAMES[y[60:]])
    proba = model.predict_proba(new)
    graph = converted(model, new, PLAIN)
    assert_near(graph(new)[1], proba)
    labels, maps = run(model, new, {"nocl": True})
    assert labels.tolist() == proba.argmax(axis=1).tolist()
    assert_near([[row[c] for c in range(3)] for row in maps], proba, 1e-6)
    assert graph(new[:0])[1].shape == (0, 3)
    new[4, 1] = np.nan
    assert (np.isnan(graph(new)[1]) == (np.arange(len(new)) == 4)[:, None]).all()


def test_isotonic_curves_that_tie_give_the_first_class():
    X, y, new = table(2, np.float64)
    # Two folds that learn opposite labels give 0 and 1 to a row far out, whose mean is one half.
    y[60:] = 1 - y[60:]
    folds = [(np.arange(30), np.arange(30, 60)), (np.arange(60, 90), np.arange(90, 120))]
    model = CalibratedClassifierCV(LDA(), method="isotonic", cv=folds).fit(X, y)
    assert (model.predict_proba(3 * new) == 0.5).any()
    assert_exported(model, 3 * new)


def test_calibration_of_a_frame():
    X, y, _ = table(2)
    frame = pd.DataFrame({"town": NAMES[np.arange(len(X)) % 3], "a": X[:, 0], "b": X[:, 1]})
    coded = make_column_transformer((OneHotEncoder(), ["town"]), remainder="passthrough")
    model = CalibratedClassifierCV(make_pipeline(coded, LDA()), cv=2).fit(frame, y)
    assert_exported(model, frame)


@each("classes", [2, 4])
def test_one_against_the_rest_where_probabilities_tie(classes):
    X, y, new = table(classes)
    model = OneVsRestClassifier(LDA()).fit(X, NAMES[y])
    assert_exported(model, new)
    far = 100 * new
    labels, raw = run(model, far, PLAIN | {"raw_scores": True})
    assert labels.tolist() == model.predict(far).tolist()
    scores = model.decision_function(far)
    assert_near(raw, scores if classes > 2 else np.c_[-scores, scores], 1e-6)


@each("member", [LDA(), scaled(QDA()), searched(LDA())], ids=["bare", "pipeline", "search"])
def test_one_against_one(member):
    X, y, new = table(4)
    model = OneVsOneClassifier(member).fit(X, NAMES[y])
    labels, votes = run(model, new, PLAIN)
    assert labels.tolist() == model.predict(new).tolist()
    assert_near(votes, model.decision_function(new), 1e-5)


def test_several_outputs():
    X, y, new = table(3)
    targets = np.c_[5 * y + 1, y % 2 + 7]
    model = MultiOutputClassifier(LDA()).fit(X, targets)
    labels, proba = run(model, new, PLAIN)
    assert (labels == model.predict(new)).all()
    assert_near(np.hstack(proba), np.hstack(model.predict_proba(new)), 1e-5)
    with pytest.raises(kernfold.InvalidParameterError, match="no pipeline"):
        run(MultiOutputClassifier(scaled(LDA())).fit(X, targets), new, PLAIN)


def with_kernel(last):
    return make_pipeline(KernelPCA(), last)


@each(
    ("model", "words"),
    [
        (TunedThresholdClassifierCV(LDA(), cv=2, thresholds=5), "best_threshold_"),
        (CalibratedClassifierCV(with_kernel(SVC()), cv=2), "decision_function of a SVC"),
        (OneVsOneClassifier(with_kernel(GaussianNB())), "decision_function of a GaussianNB"),
        (OneVsRestClassifier(with_kernel(SVC())), "has none"),
        (StackingClassifier([("a", LDA())], stack_method="predict", cv=2), "predict_proba"),
        (StackingClassifier([("a", LDA())], stack_method="decision_function", cv=2), "columns"),
        (StackingClassifier([("a", LDA())], RidgeClassifier(), cv=2), "has none"),
        (vote("drop", LDA(), QDA(), weights=np.array([5, 1, 2])), "dropped"),
    ],
    ids=lambda case: case if isinstance(case, str) else type(case).__name__,
)
def test_what_skl2onnx_would_get_wrong_is_refused(model, words):
    X, y, _ = table(2)
    with pytest.raises(kernfold.InvalidParameterError, match=words):
        skl2onnx.to_onnx(model.fit(X, y), X[:1])


def stack(*members):
    return StackingClassifier([(f"member{at}", member) for at, member in enumerate(members)], cv=2)


@each("names", [np.array([7, 11, 30]), NAMES], ids=["numbers", "text"])
@each(
    "model",
    [
        stack(LDA(), QDA()),
        scaled(searched(stack(LDA()))),
        with_kernel(stack(GaussianNB())),
        AdaBoostClassifier(LDA(), n_estimators=2),
        BaggingClassifier(LDA(), 2, random_state=0),
        vote(LDA(), QDA()),
        OneVsRestClassifier(with_kernel(GaussianNB())),
        with_kernel(CalibratedClassifierCV(GaussianNB(), cv=2)),
    ],
    ids=["stack", "held stack", "later stack", "boost", "bag", "vote", "the rest", "calibrated"],
)
def test_positions_that_skl2onnx_cannot_give_are_refused(model, names):
    X, y, new = table(3)
    model = clone(model).fit(X, names[y])
    with pytest.raises(kernfold.InvalidParameterError, match=r"nocl.*Leave out"):
        run(model, new, PLAIN | {"nocl": True})
    assert run(model, new, PLAIN)[0].tolist() == model.predict(new).tolist()


@each("names", [np.array([7, 11, 30]), NAMES], ids=["numbers", "text"])
@each(
    "model",
    [
        OneVsOneClassifier(LDA()),
        with_kernel(OneVsOneClassifier(LogisticRegression())),
        OneVsRestClassifier(LDA()),
        with_kernel(CalibratedClassifierCV(LogisticRegression(), cv=2)),
    ],
    ids=["pairs", "pairs after a step", "the rest", "calibrated"],
)
def test_positions_in_place_of_labels(model, names):
    X, y, new = table(3)
    model = clone(model).fit(X, names[y])
    positions = run(model, new, PLAIN | {"nocl": True})[0]
    assert model.classes_[positions].tolist() == model.predict(new).tolist()


def test_positions_of_several_outputs():
    X, y, new = table(3)
    targets = np.c_[y, y % 2]
    model = MultiOutputClassifier(LDA()).fit(X, targets + 7)
    assert (run(model, new, PLAIN | {"nocl": True})[0] == model.predict(new) - 7).all()
    with pytest.raises(kernfold.InvalidParameterError, match="nocl"):
        run(model.fit(X, NAMES[targets]), new, PLAIN | {"nocl": True})


@each("dtype", [np.float32, np.float64])
@each("classes", [2, 3])
@each("member", [LogisticRegression(), None, LinearSVC(fit_intercept=False)], ids=repr)
def test_a_sigmoid_of_a_known_member_after_our_step(member, classes, dtype):
    X, y, new = table(classes, dtype)
    model = make_pipeline(KernelPCA(3), CalibratedClassifierCV(member, cv=2)).fit(X, NAMES[y])
    graph = assert_exported(model, new)
    assert graph(new[:0])[1].shape == (0, classes)


@each("classes", [2, 3])
@each(
    "model",
    [AdaBoostClassifier(LDA(), n_estimators=3), with_kernel(AdaBoostClassifier(n_estimators=3))],
    ids=["member", "earlier step"],
)
def test_boosting_is_refused_in_float64_and_the_remedy_works(model, classes):
    X, y, new = table(classes, np.float64)
    model = clone(model).fit(X, y)
    with pytest.raises(kernfold.InvalidParameterError, match="float32 example row"):
        run(model, new, PLAIN)
    assert_exported(model, new.astype(np.float32))


def test_a_bag_whose_member_lacks_a_class_is_refused():
    X, y, _ = table(2)
    y[0] = 2
    member = with_kernel(KNeighborsClassifier())
    model = BaggingClassifier(member, 4, max_samples=0.2, random_state=0).fit(X, y)
    with pytest.raises(kernfold.InvalidParameterError, match="lack a class"):
        skl2onnx.to_onnx(model, X[:1])


@each(
    "hold",
    [scaled, lambda last: make_pipeline(LDA(), scaled(last)), lambda last: searched(scaled(last))],
    ids=["pipeline", "nested", "search"],
)
def test_options_reach_the_last_step(hold):
    X, y, new = table(3)
    model = hold(LDA()).fit(X, NAMES[y])
    labels, raw = run(model, new, PLAIN | {"raw_scores": True, "nocl": True})
    assert_near(raw, model.decision_function(new), 1e-5)
    assert labels.tolist() == raw.argmax(axis=1).tolist()
    assert_near(run(model, new, {"transform": True})[0], model.transform(new), 1e-5)


def test_options_reach_a_detector_and_a_step_of_scikit_learn():
    X, y, new = table(3)
    model = make_pipeline(LDA(), KernelPCADetector(2, false_alarm_rate=0.2)).fit(X, y)
    assert_near(run(model, new, {"score_samples": True})[2][:, 0], model.score_samples(new), 1e-5)
    model = with_kernel(LogisticRegression()).fit(X, y)
    raw = run(model, new, PLAIN | {"raw_scores": True})[1]
    assert_near(raw, model.decision_function(new), 1e-5)


def test_options_by_a_steps_name_or_class_and_the_callers_own_stay_unchanged():
    X, y, new = table(3, np.float64)
    model = make_pipeline(LDA(), QDA()).fit(X, y)
    by_name = PLAIN | {"quadraticdiscriminantanalysis__raw_scores": True}
    assert_near(run(model, new, by_name)[1], model.decision_function(new))
    options = {LDA: {**PLAIN}, QDA: {**PLAIN}}
    before = copy.deepcopy(options)
    assert_near(run(model, new, options)[1], model.predict_proba(new))
    assert options == before
    assert_near(run(model[0], new, options)[1], model[0].predict_proba(new))


@each(
    "model",
    [
        make_pipeline(KernelPCA(4), KernelPCA(4), KernelPCA(4)),
        make_pipeline(*(KernelPCA(4, kernel="laplacian") for _ in range(3))),
        BaggingClassifier(make_pipeline(KernelPCA(4), QDA()), 3, random_state=0),
        make_pipeline(KernelPCA(4, rank=5), vote(scaled(KNeighborsClassifier()))),
    ],
    ids=["steps", "loops", "bag", "a later step of scikit-learn"],
)
def test_the_size_limit_counts_the_whole_graph(model, monkeypatch):
    X, y, _ = table(2, np.float64)
    X = np.tile(X, (6, 1)) + np.linspace(0, 1, 720)[:, None]
    y = np.tile(y, 6)
    model = clone(model).fit(X, y)
    size = skl2onnx.to_onnx(model, X[:1]).ByteSize()
    monkeypatch.setattr(kernfold.onnx._graph, "_MOST_BYTES", 1.2 * size)
    skl2onnx.to_onnx(model, X[:1])
    monkeypatch.setattr(kernfold.onnx._graph, "_MOST_BYTES", 0.8 * size)
    with pytest.raises(kernfold.InvalidParameterError, match="GiB"):
        skl2onnx.to_onnx(model, X[:1])
