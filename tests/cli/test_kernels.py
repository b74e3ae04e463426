"""Kernels for counts and bits, distances, and --rank auto."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from sklearn.gaussian_process.kernels import Matern
from sklearn.metrics.pairwise import additive_chi2_kernel, chi2_kernel

import kernfold

each = pytest.mark.parametrize
AXES = ["kpc1", "kpc2"]


def assert_scores_of(K, result):
    H = np.eye(len(K)) - 1 / len(K)
    values, vectors = np.linalg.eigh(H @ K @ H)
    assert_allclose(abs(result[AXES]), abs(vectors[:, :-3:-1]) * values[:-3:-1] ** 0.5, atol=1e-7)


@pytest.fixture
def counts():
    X = np.random.default_rng(0).poisson(np.linspace(0.5, 6, 7), size=(24, 7))
    pd.DataFrame(X).add_prefix("sp").to_csv("t.csv", index=False)
    return X.astype(float)


def _chi2(X):
    return chi2_kernel(X, gamma=-1 / additive_chi2_kernel(X, [X.mean(axis=0)]).mean())


def _tanimoto(X):
    return X @ X.T / ((X**2).sum(1)[:, None] + (X**2).sum(1) - X @ X.T)


def _matern(X, nu):
    return Matern((X.shape[1] / 2) ** 0.5, nu=nu)((X - X.mean(0)) / X.std(0))


@each(
    "options, kernel",
    [
        ("--kernel matern", lambda X: _matern(X, 1.5)),
        ("--kernel matern --nu 0.5", lambda X: _matern(X, 0.5)),
        ("--kernel tanimoto", _tanimoto),
        ("--kernel chi2", _chi2),
        ("--distance Bray-Curtis", lambda X: -0.5 * cdist(X, X, "braycurtis") ** 2),
        ("--distance euclidean --standardize", lambda X: (X / X.var(0)) @ X.T),
    ],
)
def test_scores_are_the_naive_ones_and_apply_repeats_them(cli, counts, options, kernel):
    found = cli.result(f"kpca t.csv {options} --save m")
    assert_scores_of(kernel(counts), found)
    assert_allclose(cli.result("apply m t.csv"), found, atol=1e-9)


def test_a_search_keeps_nu(cli, frame):
    words = "lda t.csv --label y --kernel matern --nu 2.5 --gamma search"
    report = cli.report(f"{words} --cv 2 --save m")
    assert kernfold.load("m").kernel == kernfold.kernels.Matern(report["gamma"], 2.5)
    assert "gamma" in report["chosen"] and report["accuracy"] > 0.7


def test_fingerprints_draw_no_warning_and_may_be_logical(cli):
    random = np.random.default_rng(0)
    y = np.arange(120) % 2
    bits = random.random((120, 40)) < random.beta(0.4, 2, size=(2, 40))[y] + 0.01
    table = pd.DataFrame(bits).add_prefix("b")
    table.to_csv("logical.csv", index=False)
    assert_scores_of(_tanimoto(1.0 * bits), cli.result("kpca logical.csv --kernel tanimoto"))
    (table * 1).assign(y=y).to_csv("t.csv", index=False)
    (table * 1 | (random.random(bits.shape) < 0.1))[:20].astype(int).to_csv("new.csv", index=False)
    assert cli.warnings("lda t.csv --label y --kernel tanimoto --save m") == ""
    assert cli.warnings("apply m new.csv") == ""


@each("options", ["--kernel chi2", "--distance braycurtis"])
def test_a_negative_cell_is_named_in_a_fit_and_in_apply(cli, counts, options):
    cli.text(f"kpca t.csv {options} --save m")
    counts[4, 2] = -3
    pd.DataFrame(counts).add_prefix("sp").to_csv("t.csv", index=False)
    for command in (f"kpca t.csv {options}", "apply m t.csv"):
        assert "line 6: '-3.0' in column 'sp2' is negative" in cli.error(command)


@each(
    "options, words",
    [
        ("--nu 2.5", "--nu needs --kernel matern"),
        ("--kernel matern --nu 2", "0.5, 1.5 or 2.5"),
        ("--kernel chi2 --standardize", "Leave out --standardize"),
        ("--kernel tanimoto --gamma 1", "nothing to tune"),
        ("--distance jaccard --kernel rbf", "--kernel does not go with --distance"),
        ("--distance crow", "--distance 'crow' is not known"),
        ("--distance seuclidean", "--distance euclidean --standardize"),
        ("--distance dice", "is neither 0 nor 1"),
        ("--distance cosine --columns sp0", "every feature is 0"),
        ("--distance precomputed", "24 rows and 7 columns"),
        ("--distance braycurtis --rank 5", '--rank must be "auto" for a kernel'),
        ("--rank some", "a whole number of at least 1, or auto"),
    ],
)
def test_refusals(cli, counts, options, words):
    assert words in cli.error(f"kpca t.csv {options}")


@pytest.fixture
def distances(counts):
    names = [f"site{i}" for i in range(24)]
    return pd.DataFrame(cdist(counts, counts, "braycurtis"), names, names)


@each(
    "kept",
    [
        lambda D: D,
        lambda D: D.iloc[:, ::-1],
        lambda D: pd.DataFrame(D.values, range(1, 25), range(1, 25)).rename_axis("id"),
        lambda D: D.where(np.tri(24) > 0),
        lambda D: D.where(np.tri(24, k=-1) > 0),
        lambda D: D.where(np.tri(24).T > 0),
        lambda D: D.mask(np.eye(24) > 0, "-"),
    ],
    ids=["square", "reordered", "numbered", "lower", "strictly-lower", "upper", "dashes"],
)
def test_a_table_of_distances_as_people_keep_it(cli, distances, kept):
    kept(distances).to_csv("d.csv")
    assert cli.warnings("kpca d.csv --distance precomputed --save m -o r.csv") == ""
    found = pd.read_csv("r.csv")
    assert_scores_of(-0.5 * distances.values**2, found)
    assert_allclose(cli.result("apply m d.csv")[AXES], found[AXES], atol=1e-9)


def test_new_rows_give_their_distances_to_the_fitted_ones(cli, counts, distances):
    distances.iloc[:20, :20].to_csv("d.csv")
    distances.iloc[20:, 19::-1].to_csv("new.csv")
    cli.text("kpca d.csv --distance precomputed --save m")
    model = kernfold.KernelPCA(kernel=kernfold.kernels.Distance("braycurtis")).fit(counts[:20])
    assert_allclose(cli.result("apply m new.csv")[AXES], model.transform(counts[20:]), atol=1e-9)


@each(
    "row, column, value, words",
    [
        (3, 7, 0.99, "not symmetric: line 5 has 0.99 in column 'site7', but line 9"),
        (3, 3, 0.5, "line 5: a row's distance from itself must be 0"),
        (3, 7, np.nan, "no distance in line 5, column 'site7'"),
    ],
)
def test_a_wrong_distance_is_named(cli, distances, row, column, value, words):
    distances.iloc[row, column] = value
    distances.to_csv("d.csv")
    assert words in cli.error("kpca d.csv --distance precomputed")


def test_rank_auto_tells_the_measured_error_from_the_proved_one(cli):
    X = np.random.default_rng(0).normal(size=(20_000, 4))
    np.save("t.npy", X)
    command = "kpca t.npy --rank auto --no-standardize --gamma 0.2"
    solved = kernfold.KernelPCA(gamma=0.2, rank="auto").fit(X).solve_report_
    text = " ".join(cli.text(command).split())
    assert f"error bound {solved.residual:.1e} of the largest eigenvalue, proved" in text
    assert f"error estimate {solved.estimate:.1e}, measured" in text
