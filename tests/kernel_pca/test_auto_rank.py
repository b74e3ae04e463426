"""rank="auto" and the estimate, against the whole matrix. `benchmarks/trust.py` is the long run."""

import functools
import re
import warnings

import numpy as np
import planted
import pytest
import tables
from forcing import approximating, measuring, recorded
from kernel_cases import centred
from memory import peak_bytes
from naive_kernels import kernel_values, rows
from scipy import linalg, sparse

import kernfold
from kernfold import KernelPCA, KernelPCADetector
from kernfold.kernels import RBF, Linear

pytestmark = pytest.mark.filterwarnings("ignore::kernfold.BandwidthWarning")


@pytest.fixture(autouse=True)
def ran(request):
    """Yield the plans that ran. A test that has "planned" in its name leaves the planner alone."""
    if "planned" in request.node.name:
        with recorded() as plans:
            yield plans
    else:
        with approximating() as plans, measuring():
            yield plans


@pytest.mark.parametrize("make", tables.MADE_UP)
def test_the_estimate_lies_above_the_error_and_near_it(make, ran):
    random = np.random.default_rng(0)
    X, weights = make(random, 2600), random.lognormal(0, 1, 2600)
    for counts in (None, weights):
        matrix, roots = tables.centred_matrix(X, 0.3, weights=counts)
        values = tables.by_lanczos(matrix, 6, ncv=40)[0]
        for rank, tol in [("auto", 6e-4), ("auto", 1e-2), (40, None)]:
            model = KernelPCA(6, gamma=0.3, rank=rank, tol=tol)
            scores, report = model.fit_transform(X, sample_weight=counts), model.solve_report_
            true = tables.true_residual(model, matrix, roots)
            assert ran.pop() == ("AutoRank" if rank == "auto" else "Nystrom")
            assert true <= report.estimate <= 8 * true + 1e-6
            assert report.estimate <= (tol or 1)
            assert np.abs(model.eigenvalues_ - values).max() <= report.estimate * values[0]
            close = 1e-5 if rank == "auto" else 1e-11
            np.testing.assert_allclose(model.transform(X), scores, rtol=0, atol=close)


@pytest.mark.parametrize(
    ("form", "kernel"),
    [
        (np.float32, {}),
        (sparse.csr_array, {}),
        (np.asarray, {"kernel": "laplacian", "gamma": 0.02}),
        (np.asarray, {"kernel": "poly", "degree": 6}),
        (lambda X: X + 1.7e9, {}),
        (lambda X: X + 1e5 * (np.arange(len(X)) % 2)[:, None], {}),
    ],
    ids=["float32", "sparse", "laplacian", "poly", "timestamps", "far apart"],
)
def test_other_rows_and_kernels(form, kernel, ran):
    X = form(rows(1500, 7))
    dense = X.toarray() if sparse.issparse(X) else X
    matrix = centred(kernel_values(dense, dense, dtype=float, **kernel))
    values = tables.leading_values(matrix, 3)
    model = KernelPCA(3, rank="auto", tol=1e-3, **{"gamma": 0.1} | kernel)
    scores, report = model.fit_transform(X), model.solve_report_
    assert ran == ["AutoRank"]
    assert report.rank < 750
    assert scores.dtype == model.eigenvectors_.dtype == X.dtype
    vectors = model.eigenvectors_.astype(float)
    residuals = np.linalg.norm(matrix @ vectors - vectors * model.eigenvalues_, axis=0)
    assert residuals.max() / values[0] <= report.estimate <= 1e-3
    np.testing.assert_allclose(model.eigenvectors_.T @ model.eigenvectors_, np.eye(3), atol=1e-5)
    shares = values / matrix.trace()
    np.testing.assert_allclose(model.explained_variance_ratio_, shares, atol=2e-3)


@functools.cache
def with_shares():
    """Return a table, and the share of its variance that each number of components explains."""
    X = rows(1500, 5)
    matrix = tables.centred_matrix(X, 0.1)[0]
    return X, np.cumsum(tables.leading_values(matrix, 30)) / matrix.trace()


@pytest.mark.parametrize("share", [0.5, 0.9, 0.98])
def test_a_fraction(share, ran):
    X, shares = with_shares()
    assert shares[-1] > share
    model = KernelPCA(share, gamma=0.1, rank="auto").fit(X)
    assert ran == ["AutoRank"]
    assert abs(model.n_components_ - (np.argmax(shares >= share) + 1)) <= 1
    assert model.explained_variance_ratio_.sum() >= share


def test_planted_eigenvalues_are_found(ran):
    trials = []
    for seed in range(16):
        problem = planted.plant(seed, sizes=(1400, 1600))
        more = {"rank": "auto", "tol": 1e-2, "memory_limit": 40_000_000}
        trials.append(planted.trial(problem, planted.truth(problem), **more))
    assert ran.count("AutoRank") >= 12
    assert max(error for _, error in trials) <= 1


@pytest.mark.parametrize("seed", range(3))
def test_the_bound_allows_for_float32_where_the_landmarks_miss_nothing(seed, ran):
    distinct = rows(5, 6, seed)
    model = KernelPCA(2, gamma=0.1, rank="auto").fit(distinct.repeat(12_000, axis=0))
    matrix, roots = tables.centred_matrix(distinct, 0.1, weights=np.full(5, 12_000.0))
    model.eigenvectors_ = model.eigenvectors_[::12_000]
    assert ran == ["AutoRank"]
    assert tables.true_residual(model, matrix, roots) <= model.solve_report_.estimate < 1e-5


def test_three_distant_rows_among_many_as_planned():
    X = np.random.default_rng(0).standard_normal((60_000, 2))
    X[[5, 30_000, 59_999]] = 70
    model = KernelPCA(16, gamma=0.05, rank="auto", tol=1e-5).fit(X)
    assert model.solve_report_.passes < 0.1
    assert (model.eigenvectors_[[5, 30_000, 59_999]] ** 2).sum() > 0.99


def test_heavy_tails_get_their_landmarks_from_the_whole_table():
    X = np.random.default_rng(0).lognormal(0, 2, (60_000, 4)) / 30
    model = KernelPCA(3, gamma=0.05, rank="auto", tol=2e-4).fit(X)
    vectors, values, report = model.eigenvectors_, model.eigenvalues_, model.solve_report_
    furthest = np.argsort(X.max(axis=1))[-200:]
    some = np.r_[furthest, :100]
    misfits = tables.kernel_block(X[some], X, 0.05, "rbf") @ vectors - vectors[some] * values
    in_the_tails = np.linalg.norm(misfits[:200] - np.median(misfits[200:], axis=0), axis=0)
    assert in_the_tails.max() / values[0] <= report.estimate <= 2e-4
    # With landmarks from the subsample alone, each row meets about 20,000 points.
    assert report.passes * len(X) < 5000


def test_scattered_outliers_do_not_take_the_landmarks_that_the_bulk_needs_as_planned(ran):
    X = np.random.default_rng(1).standard_normal((60_000, 6))
    X[:600] *= 30
    model = KernelPCA(5, gamma=0.05, rank="auto", memory_limit="32MB").fit(X)
    assert ran == ["AutoRank"]
    assert model.solve_report_.estimate <= 1e-4


@pytest.mark.parametrize(
    ("seed", "members", "spread", "count", "tol"),
    [(0, 5, 0.35, 15, 1e-4), (3, 5, 0.05, 15, 1e-7), (1, 30, 0.1, 4, 1e-6), (2, 3, 0.2, 2, 1e-7)],
)
def test_the_estimate_covers_a_rare_group(seed, members, spread, count, tol, ran):
    random = np.random.default_rng(seed)
    X = random.standard_normal((40_000, 2))
    X[-members:] = 12 + spread * random.standard_normal((members, 2))
    model = KernelPCA(count, gamma=0.1, rank="auto", tol=tol).fit(X)
    vectors, values, report = model.eigenvectors_, model.eigenvalues_, model.solve_report_
    some = np.r_[-members:60]
    misfits = tables.kernel_block(X[some], X, 0.1, "rbf") @ vectors - vectors[some] * values
    at_least = np.linalg.norm(misfits - misfits.mean(axis=0), axis=0)
    # One case nearly exhausts float64, so rounding decides whether the search gives way.
    may_give_way = (count, tol) == (15, 1e-7)
    assert ran == ["AutoRank"] or (may_give_way and ran == ["LowRank"])
    assert at_least.max() / values[0] <= report.estimate <= tol
    assert (at_least <= 100 * tol * values).all()


@pytest.mark.parametrize(("d", "count", "gamma"), [(1, 30, 1.0), (2, 60, 0.02)])
def test_components_down_to_rounding_are_proved_as_planned(d, count, gamma, ran):
    X = np.random.default_rng(0).standard_normal((150_000, d))
    model = KernelPCA(count, gamma=gamma, rank="auto").fit(X)
    values, report = model.eigenvalues_, model.solve_report_
    assert values[-1] < 1e-10 * values[0]
    assert ran == ["LowRank"]
    assert report.estimate == report.residual < 1e-12
    assert report.passes < 0.01


def with_ages(random):
    X = np.c_[random.normal(50, 15, 3000), random.normal(size=(3000, 4))]
    return X, "sum", Linear().on([0]) + RBF(0.2).on(range(1, 5)), None


def with_heavy_rows(random):
    weights = np.where(np.arange(3000) % 1000, 1, 1e6)
    return random.normal(size=(3000, 3)), "rbf", RBF(0.2), weights


def with_mixed_units(random):
    return random.normal(size=(3000, 5)) * [0.5, 0.02, 0.01, 0.005, 0.003], "rbf", RBF(0.2), None


@pytest.mark.parametrize("make", [with_ages, with_heavy_rows, with_mixed_units])
def test_each_component_is_held_to_its_own_size(make):
    X, name, kernel, weights = make(np.random.default_rng(0))
    matrix, roots = tables.centred_matrix(X, 0.2, name, weights)
    true_values = tables.by_lanczos(matrix, 8)[0]
    assert true_values[-1] < 1e-3 * true_values[0]
    for tol in (1e-3, 1e-4):
        model = KernelPCA(8, kernel=kernel, rank="auto", tol=tol).fit(X, sample_weight=weights)
        vectors = model.eigenvectors_ * roots[:, None]
        residuals = np.linalg.norm(matrix @ vectors - vectors * model.eigenvalues_, axis=0)
        assert model.solve_report_.estimate < model.solve_report_.residual
        assert (residuals <= 100 * tol * model.eigenvalues_).all()
        np.testing.assert_allclose(model.eigenvalues_, true_values, rtol=100 * tol)


def test_an_exact_route_holds_each_component_to_its_own_size_as_planned():
    X = np.random.default_rng(0).normal(size=(1500, 12))
    X[:, 0] *= 300
    kernel = Linear().on([0]) + RBF(0.2).on(range(1, 12))
    model = KernelPCA(4, kernel=kernel, rank="auto", tol=1e-7).fit(X)
    residuals = tables.residual_norms(X, model.eigenvectors_, model.eigenvalues_, 0.2, "sum")
    assert model.solve_report_.route.startswith("iterative")
    assert (residuals <= 1e-5 * model.eigenvalues_).all()


def test_a_small_component_that_stops_short_is_named_as_planned():
    X = np.random.default_rng(0).normal(size=(200_000, 7))
    X[:, 0] *= 30
    kernel = Linear().on([0]) + RBF(0.3).on(range(1, 7))
    with pytest.warns(kernfold.ConvergenceWarning, match="small component.*memory_limit"):
        KernelPCA(3, kernel=kernel, rank="auto", memory_limit="4MB").fit(X)


def test_threads_change_no_bit_as_planned():
    X = rows(40_000, 8)
    first, second = (KernelPCA(3, gamma=0.1, rank="auto", n_jobs=jobs) for jobs in (1, 3))
    np.testing.assert_array_equal(first.fit_transform(X), second.fit_transform(X))
    assert first.solve_report_.rank


@pytest.mark.parametrize("kernel", ["rbf", "sigmoid", "linear"])
def test_an_exact_route_is_planned_where_that_is_quicker(kernel):
    X = np.random.default_rng(0).standard_normal((3000, 16))
    report = KernelPCA(3, kernel=kernel, gamma=0.06, rank="auto").fit(X).solve_report_
    assert report.rank is None
    assert report.estimate == report.residual <= 1e-4


@pytest.mark.parametrize(
    ("arguments", "remedy"),
    [({"memory_limit": "4MB"}, "memory_limit"), ({"max_iter": 1}, "max_iter")],
)
def test_stopping_short_is_said_as_planned(arguments, remedy):
    X = rows(300_000, 6)
    with pytest.warns(kernfold.ConvergenceWarning, match=remedy) as caught:
        model = KernelPCA(3, gamma=0.4, rank="auto", **arguments).fit(X)
    assert f"{model.solve_report_.estimate:.2e}" in str(caught[0].message)


def test_the_memory_limit_is_kept_as_planned():
    X, model = rows(100_000, 8), KernelPCA(2, gamma=0.1, rank="auto", memory_limit="30MB")
    assert peak_bytes(lambda: model.fit(X)) < 30e6
    assert model.solve_report_.rank


def test_a_long_exact_fit_names_the_way_out_as_planned():
    with warnings.catch_warnings(action="error"), pytest.raises(UserWarning, match='rank="auto"'):
        KernelPCA(10, gamma=0.3, n_jobs=1, memory_limit="20MB").fit(
            np.random.default_rng(0).normal(size=(200_000, 12))
        )


def test_the_detector():
    X = rows(3000, 3)
    detector = KernelPCADetector(8, gamma=0.2, rank="auto", cv=3).fit(X)
    exact = KernelPCADetector(8, gamma=0.2, cv=3).fit(X)
    assert detector.solve_report_.estimate < detector.solve_report_.residual
    assert detector.offset_ == pytest.approx(exact.offset_, rel=0.01)


@pytest.mark.parametrize(
    "model", [KernelPCA(gamma=0.1, rank="auto"), KernelPCA(gamma=0.1), KernelPCADetector(2, cv=2)]
)
def test_one_bar_fills_through_a_whole_fit(model, monkeypatch):
    from tqdm import tqdm

    states = []
    monkeypatch.setattr(
        tqdm,
        "update",
        lambda bar, step: (
            setattr(bar, "n", bar.n + step),
            states.append((id(bar), bar.n, str(bar))),
        ),
    )
    model.set_params(verbose=True).fit(rows(7000, 9))
    bars, shares, texts = zip(*states, strict=True)
    assert len(set(bars)) == 1
    assert list(shares) == sorted(shares)
    assert 0.7 < shares[-1] <= 1
    assert re.search(r"\d\d:\d\d left", texts[-1])


def test_other_words_for_rank_are_refused():
    with pytest.raises(kernfold.InvalidParameterError, match='"auto"'):
        KernelPCA(gamma=0.1, rank="best").fit(rows(50))


@pytest.mark.parametrize(("n", "rank"), [(400, 200), (2000, 350), (2500, 900)])
def test_many_pivots_serve_heavy_tails_as_well_as_lapacks_pivoted_cholesky(n, rank):
    X = np.random.default_rng(0).standard_t(3, (n, 3))
    matrix, roots = tables.centred_matrix(X, 0.1)
    factor = np.tril(linalg.lapack.dpstrf(matrix, lower=1, tol=0)[0])[:, :rank]
    model = KernelPCA(5, gamma=0.1, rank=rank).fit(X)
    missed = max((matrix.trace() - (factor**2).sum()) / model.eigenvalues_[0], 1e-10)
    assert tables.true_residual(model, matrix, roots) <= model.solve_report_.residual <= 10 * missed
