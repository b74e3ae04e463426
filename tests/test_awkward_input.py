"""Arrays, labels and frames as other tools hand them over."""

import io

import numpy as np
import pandas as pd
import pytest
from naive_gaussians import assert_near, blended, class_means, groups
from numpy.dtypes import StringDType
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn import decomposition
from sklearn.covariance import OAS
from sklearn.datasets import load_diabetes

import kernfold
from kernfold import LDA, QDA, InvalidInputError, KernelPCA, KernelPCADetector, compat
from kernfold import KernelDiscriminantAnalysis as KDA

X, Y, NEW = groups()
WORDS = ["a label too long to be stored inline", "b", "é"]
KINDS = [LDA, QDA, KDA, KernelPCA, KernelPCADetector, *(getattr(compat, n) for n in compat.__all__)]
each_kind = pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.__module__[9:])


def test_centered_scores_follow_their_formula():
    model, rows = LDA(centered=True, ridge=0, priors=[1, 2, 5]).fit(X + 1e4, Y), NEW + 1e4
    gaps = class_means(X, Y) - model.priors_ @ class_means(X, Y)
    slopes = np.linalg.solve(blended(X, Y)[0], gaps.T).T
    want = (rows - model.xbar_) @ slopes.T - (slopes * gaps).sum(1) / 2 + np.log(model.priors_)
    assert_near(model.coef_, slopes)
    assert_near(model.decision_function(rows), want)
    assert_near(rows @ model.coef_.T + model.intercept_, want)
    plain = LDA(centered=False, ridge=0, priors=[1, 2, 5]).fit(X + 1e4, Y)
    assert_array_equal(model.discriminant_scores(rows), plain.decision_function(rows))


@pytest.mark.parametrize("kind", [LDA, compat.QuadraticDiscriminantAnalysis])
@pytest.mark.parametrize(
    "names",
    [
        np.array(WORDS, StringDType()),
        np.array(WORDS, StringDType(na_object=np.nan)),
        np.array([b"a", b"bb", b"c"]),
        np.array([b"a", b"bb", b"c"], object),
        np.array([3, 5, 300], ">i2"),
        np.array([3, 5, 300], ">f8"),
        np.array(WORDS, ">U40"),
        np.array([3, 5, 300], ">M8[D]"),
    ],
    ids=lambda names: str(names.dtype),
)
def test_labels_are_scored_and_saved(kind, names):
    model, plain = kind().fit(X, names[Y]), kind().fit(X, Y)
    assert model.score(X, names[Y]) == pytest.approx(np.mean(plain.predict(X) == Y))
    if kind is LDA:
        model.set_params(priors=np.array([1, 2, 3], ">f4")).save(file := io.BytesIO())
        model = kernfold.load(io.BytesIO(file.getvalue()))
        assert model.priors.tolist() == [1, 2, 3]
    assert model.predict(NEW).tolist() == names[plain.predict(NEW)].tolist()


def test_labels_of_another_type_than_the_classes_are_not_scored_as_wrong():
    model = LDA().fit(X, np.array(WORDS)[Y])
    assert model.score(X, np.array(WORDS, StringDType())[Y]) == LDA().fit(X, Y).score(X, Y)
    with pytest.raises(InvalidInputError, match="of the type"):
        model.score(X, np.array([b"a", b"b", b"c"])[Y])


@pytest.mark.parametrize("gap", [np.nan, None, pd.NA, np.ma.masked], ids=str)
def test_a_missing_label_is_no_class(gap):
    y = (
        np.ma.array(Y.copy())
        if gap is np.ma.masked
        else np.array(WORDS, StringDType(na_object=gap))[Y]
    )
    y[7], y[9] = gap, gap
    with pytest.raises(kernfold.NonFiniteError, match="row 7"):
        LDA().fit(X, y)


def test_measurements_are_no_classes():
    rows, progress = load_diabetes(return_X_y=True)
    for y in (progress, progress.astype(int), (progress / 70).round(1)):
        for function in (kernfold.select_gamma, kernfold.class_separability):
            with pytest.raises(InvalidInputError, match="continuous"):
                function(rows, y)
    with pytest.raises(InvalidInputError, match="continuous"):
        LDA(min_class_size=1).fit(rows, progress / 70)
    doses = np.arange(442) % 26 / 10
    assert kernfold.class_separability(rows, doses) == kernfold.class_separability(
        rows, doses.astype(str)
    )


@each_kind
def test_big_endian_float32_stays_float32(kind):
    results = []
    for rows in (X.astype(">f4"), X.astype("<f4")):
        model = kind().fit(rows, Y)
        names = ("transform", "predict_proba", "score_samples")
        results.append(getattr(model, next(n for n in names if hasattr(model, n)))(rows))
    assert_array_equal(*results, strict=True)


@each_kind
def test_a_fit_keeps_the_attributes_of_a_subclass_and_forgets_its_own(kind):
    class Marked(kind):
        def fit(self, X, y):
            self.mark_, self._own_ = 1, 2
            return super().fit(X, y)

    model = Marked().fit(pd.DataFrame(X, columns=[*"abcd"]), Y).fit(X, Y)
    assert (model.mark_, model._own_, hasattr(model, "feature_names_in_")) == (1, 2, False)


def test_two_columns_of_one_name():
    frame = pd.DataFrame(X, columns=[*"abca"])
    try:
        found = LDA().fit(frame, Y).coef_
    except (
        InvalidInputError
    ) as error:  # whether they are taken is for scikit-learn's version to say
        assert "2 columns named 'a'" in str(error)
    else:
        assert_near(found, LDA().fit(X, Y).coef_)


@pytest.mark.parametrize(
    "model", [KernelPCA(kernel="linear"), compat.KernelPCA(2, fit_inverse_transform=True)], ids=str
)
def test_named_scores_must_be_in_their_order(model):
    scores = model.set_output(transform="pandas").fit_transform(X)
    want = model.inverse_transform(scores.to_numpy())
    for taken in (scores, scores.set_axis(["first", "second"], axis=1)):
        assert_near(model.inverse_transform(taken), want)
    for swapped in (scores.iloc[:, ::-1], scores.add_prefix("step__").iloc[:, ::-1]):
        with pytest.raises(InvalidInputError, match="kernelpca1' as column 0"):
            model.inverse_transform(swapped)


@pytest.mark.parametrize(
    ("layout", "dot"),
    [
        (sparse.csr_matrix, lambda a, b: (a * b.T).sum()),
        (sparse.coo_matrix, lambda a, b: (a * b.T).sum()),
        (sparse.csr_array, lambda a, b: (a * b).sum()),
    ],
)
def test_a_compat_callable_gets_the_kind_of_sparse_rows_that_was_given(layout, dot):
    rows, new = X[:9].clip(0), NEW[:2].clip(0)
    model = compat.KernelPCA(2, kernel=dot).fit(layout(rows))
    assert_near(model.transform(layout(new)), decomposition.KernelPCA(2).fit(rows).transform(new))
    assert sparse.isspmatrix(model.X_fit_) == sparse.isspmatrix(layout(rows))


def test_compat_names_only_the_axes_that_it_has_and_wants_an_instance():
    rows = X - class_means(X, Y)[Y] + Y[:, None]
    model = compat.LinearDiscriminantAnalysis().fit(rows, Y)
    assert len(model.get_feature_names_out()) == model.transform(rows).shape[1] == 1
    with pytest.raises(kernfold.InvalidParameterError, match=r"such as OAS\(\)"):
        model.set_params(solver="eigen", covariance_estimator=OAS).fit(X, Y)
