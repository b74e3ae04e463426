"""The tests of an ordination, against the whole matrix and every permutation written out."""

import itertools
import pickle
from unittest import mock

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from kernel_cases import CASES, COUNTS, assert_same_axes, centred, half_square
from memory import peak_bytes
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from scipy.spatial.distance import cdist

import kernfold as kf
from kernfold._methods.ordination import sums
from kernfold._methods.ordination.permutations import Permutations
from kernfold.kernels import Distance

each = pytest.mark.parametrize
X = COUNTS[10:70]
GROUPS = np.arange(60) % 4 % 3
DESIGN = pd.DataFrame({"a": np.array(list("pqr"))[GROUPS], "x": np.sin(np.arange(60)) + X[:, 0]})


def aitchison(A, B):
    logs = (np.log(M + 0.5) for M in (A, B))
    return half_square("euclidean")(*(M - M.mean(axis=1, keepdims=True) for M in logs))


CASES = CASES | {"aitchison": (COUNTS, Distance("aitchison", 0.5), aitchison)}


def f_of(G, groups):
    """Return the pseudo-F of one factor, from its hat matrix."""
    same = groups[:, None] == groups
    explained, levels = (G * same / same.sum(axis=0)).sum(), len(set(groups))
    return explained / (levels - 1) / ((G.trace() - explained) / (len(G) - levels))


@pytest.fixture
def routes(monkeypatch):
    """Give a function that names the ways to the sums of squares that have run."""
    names = ("_by_products", "_by_levels", "_from_features")
    for name in names:
        monkeypatch.setattr(sums, name, mock.Mock(wraps=getattr(sums, name)))
    return lambda: [name for name in names if getattr(sums, name).called]


@each(
    "name, form, levels, route",
    [
        ("braycurtis", np.array, 3, "_by_products"),
        ("braycurtis", sparse.csr_array, 12, "_by_levels"),
        ("jaccard", np.uint8, 12, "_by_levels"),
        ("canberra", np.float32, 3, "_by_products"),
        ("blocks", np.array, 3, "_by_products"),
        ("matern-1/2", np.array, 12, "_by_levels"),
        ("euclidean", np.array, 12, "_from_features"),
        ("hellinger", sparse.csr_array, 3, "_from_features"),
        ("aitchison", sparse.csr_array, 3, "_from_features"),
        ("cityblock", "precomputed", 3, "_by_products"),
    ],
)
def test_every_permutation_has_its_formula_s_f(name, form, levels, route, routes):
    rows, kernel, formula = CASES[name]
    rows, groups = rows[10:160], np.arange(150) % (levels + 1) % levels
    G = centred(formula(rows, rows))
    if form == "precomputed":
        given, kernel = cdist(rows, rows, name), Distance(form)
    else:
        given = form(rows)
    (tried,) = Permutations(groups, None, 19).batches(20)
    f = np.array([f_of(G, order) for order in tried.T])
    # This limit cuts the table into nine blocks and two panels.
    found = kf.permanova(given, groups, kernel=kernel, permutations=19, memory_limit=70_000)
    assert routes() == [route]
    assert_allclose([found.f[0], found.total_sum_of_squares], [f[0], G.trace()], rtol=1e-10)
    assert found.p[0] == np.mean(f >= f[0])

    values, vectors = np.linalg.eigh(G)
    points, same = vectors * np.sqrt(abs(values)), groups[:, None] == groups
    squares = (points - same / same.sum(axis=0) @ points) ** 2 @ np.sign(values)
    spread = kf.dispersion_test(given, groups, kernel=kernel, permutations=9, memory_limit=70_000)
    assert_allclose(spread.distances**2, squares.clip(0), rtol=1e-8)
    by_group = (spread.distances[groups == level] for level in range(levels))
    assert spread.f == pytest.approx(stats.f_oneway(*by_group).statistic)


def test_threads_change_no_bit_and_batches_no_p():
    rows, groups = COUNTS[10:710], np.arange(700) % 3
    one, two = (kf.permanova(rows, groups, permutations=99, n_jobs=j) for j in (1, 2))
    assert (one.f[0], one.p[0]) == (two.f[0], two.p[0])
    assert one.f[0] == pytest.approx(f_of(centred(CASES["braycurtis"][2](rows, rows)), groups))
    assert kf.permanova(rows, groups, permutations=99, memory_limit="500kB").p[0] == one.p[0]


def test_memory_stays_within_the_limit():
    rows, groups = np.tile(COUNTS[10:760], (2, 1)), np.arange(1500) % 3
    peak = peak_bytes(lambda: kf.permanova(rows, groups, permutations=29, memory_limit="3MB"))
    assert peak < 3e6  # The matrix takes 18 MB.


@settings(max_examples=25)
@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 1)), min_size=2, max_size=5))
def test_a_small_design_has_each_arrangement_once(rows):
    cells, strata = np.array(rows).T
    orders = map(list, itertools.permutations(range(len(cells))))
    expected = {tuple(cells[order]) for order in orders if (strata[order] == strata).all()}
    tried = Permutations(cells, strata, len(expected) - 1)
    found = [tuple(order) for batch in tried.batches(7) for order in batch.T]
    assert tried.are_all and found[0] == tuple(cells) and sorted(found) == sorted(expected)
    assert not Permutations(cells, strata, len(expected) - 2).are_all


def test_random_permutations_are_even_and_stay_in_their_strata():
    strata = np.arange(12) % 2
    (tried,) = Permutations(np.arange(12), strata, 3000).batches(3001)
    assert (strata[tried] == strata[:, None]).all()
    counts = [np.bincount(places // 2) for places in tried[:, 1:]]
    assert stats.chisquare(counts, axis=None).pvalue > 0.01


@settings(max_examples=15)
@given(st.lists(st.integers(0, 2), min_size=7, max_size=7), st.sampled_from([0.1, 1e-9, 7e9]))
def test_ties_count_as_extreme(values, unit):
    """With one whole number for each row, the statistic can be compared in integers."""
    values = np.array([*values[:5], 0, 2])
    totals = [values[list(chosen)].sum() for chosen in itertools.combinations(range(7), 3)]
    gaps = abs(7 * np.array(totals) - 3 * values.sum())
    for metric in ("euclidean", "cityblock"):
        found = kf.permanova(unit * values[:, None], np.arange(7) < 3, kernel=Distance(metric))
        assert found.p[0] == np.mean(gaps >= gaps[0])


def test_groups_with_no_spread_have_an_infinite_f():
    found = kf.permanova(np.repeat(X[:2], 4, axis=0), np.arange(8) // 4)
    assert (found.f[0], found.p[0], found.residual_sum_of_squares) == (np.inf, 2 / 70, 0)


def test_one_feature_gives_the_analysis_of_variance_whatever_the_units():
    y, x = X[:, 1], DESIGN.x.round(2)
    line = stats.linregress(x, y)
    for covariate in (x, 100 * x + 1.8e12, x * 1e200):
        found = kf.permanova(y[:, None] + 1e9, {"x": covariate}, kernel="linear", permutations=9)
        assert found.f[0] == pytest.approx((line.slope / line.stderr) ** 2, rel=1e-9)


@each(
    "design",
    [
        DESIGN.to_dict("list"),
        pl.from_pandas(DESIGN),
        DESIGN.assign(a=pd.Categorical(GROUPS, range(5)), x=DESIGN.x.astype("Float64")),
        DESIGN.astype(object),
    ],
)
def test_a_design_in_any_form(design):
    found, expected = (kf.permanova(X, each, permutations=49) for each in (design, DESIGN))
    assert list(found.df) == [2, 1] and repr(found) == repr(expected)


@each(
    "design, options, cause",
    [
        (DESIGN.assign(x=DESIGN.x.mask(DESIGN.index == 5)), {}, "'x' contains NaN.* row 5"),
        (DESIGN.assign(a=DESIGN.a.mask(DESIGN.index == 7)), {}, "'a' .*missing label.* row 7"),
        (DESIGN.assign(a="p"), {}, "same value of the column 'a'"),
        (DESIGN[:50], {}, "60 rows, but the column 'a' has 50"),
        (DESIGN.x, {}, "no residual.*named column"),
        (DESIGN.assign(a=np.arange(60).clip(1).astype(str)), {}, "no residual"),
        (DESIGN.to_numpy(), {}, "needs their names"),
        (None, {}, "design is None"),
        (DESIGN, {"terms": ["a", "a:y"]}, "'y', which is not among"),
        (DESIGN, {"terms": []}, "terms must be"),
        (DESIGN, {"by": "type III"}, "by must be"),
        (DESIGN, {"permutations": 0}, "permutations must be"),
        (DESIGN, {"strata": "a"}, r"design\['a'\]"),
        (DESIGN, {"memory_limit": 1000}, "4 levels in all.*memory_limit"),
        (DESIGN, {"kernel": Distance("aitchison")}, "has a 0.*pseudocount=1"),
        (DESIGN, {"kernel": Distance("precomputed")}, "square matrix"),
    ],
)
def test_what_cannot_be_tested_is_refused(design, options, cause):
    with pytest.raises(kf.KernfoldError, match=cause):
        kf.permanova(X, design, **options)


def test_rows_that_give_nothing_to_compare_are_refused():
    with pytest.raises(kf.InvalidInputError, match="no positive sum of squares"):
        kf.permanova(np.outer(np.arange(1, 61), X[0]), GROUPS, kernel=Distance("hellinger"))
    with pytest.raises(kf.InvalidInputError, match="larger groups"):
        kf.dispersion_test(X, np.arange(60) // 2)
    with pytest.raises(kf.InvalidParameterError, match="only 2 degree"):
        kf.KernelRDA(3).fit(X, GROUPS)


def test_named_rows_in_another_order_are_refused():
    names = [f"s{i}" for i in range(60)]
    with pytest.raises(kf.InvalidInputError, match=r"design.loc\[X.index\]"):
        kf.permanova(pd.DataFrame(X, names), DESIGN.set_axis(names)[::-1])


def test_a_term_that_the_strata_hold_still_is_pointed_out():
    with pytest.warns(UserWarning, match="'group' is the same throughout each stratum"):
        found = kf.permanova(X, GROUPS, strata=np.arange(60) % 4)
    assert (found.p[0], found.permutations) == (1, 0)


@each("name", ["braycurtis", "hellinger", "euclidean", "chi2", "cityblock"])
@each("n", [14, 60])  # With the fewer rows, no kernel is taken by its features.
def test_constrained_axes_place_new_rows(name, n):
    rows, kernel, formula = CASES[name]
    rows, new, design = rows[10 : 10 + n], rows[-9:-1], DESIGN[:n]
    columns = pd.get_dummies(design, drop_first=True).to_numpy(float)
    Q = np.linalg.qr(columns - columns.mean(axis=0))[0]
    K = formula(rows, rows)
    values, vectors = np.linalg.eigh(Q.T @ K @ Q)
    values, axes = values[:-3:-1], Q @ vectors[:, :-3:-1]
    scores = (formula(new, rows) - K.mean(axis=0)) @ axes / np.sqrt(values)
    if name == "cityblock":
        rows, new, kernel = cdist(rows, rows, name), cdist(new, rows, name), Distance("precomputed")
    model = pickle.loads(pickle.dumps(kf.KernelRDA(2, kernel=kernel).fit(rows, design)))
    assert_allclose(model.eigenvalues_, values, rtol=1e-10)
    assert_same_axes(model.transform(new), scores, 1e-10)
    assert kf.explain(model, rows).correlations.shape == (rows.shape[1], 2)


def test_other_variables_are_correlated_with_the_axes():
    model = kf.KernelRDA(2).fit(X, DESIGN)
    found = kf.explain(model, X, variables=DESIGN)
    assert list(found.features) == ["a=p", "a=q", "a=r", "x"] and found.importances is None
    columns = np.c_[GROUPS[:, None] == range(3), DESIGN.x, model.transform(X)]
    assert_allclose(found.correlations, np.corrcoef(columns.T)[:4, 4:], atol=1e-12)
    assert_array_equal(kf.explain(model, X, DESIGN.x).features, ["x"])
    with pytest.raises(kf.NonFiniteError, match="variable 'x'"):
        kf.explain(model, X, variables=DESIGN.assign(x=np.nan))


def test_a_pseudocount_is_only_for_aitchison():
    for metric, value in (("hellinger", 1), ("aitchison", 0)):
        with pytest.raises(kf.InvalidParameterError, match="pseudocount"):
            Distance(metric, value)


def test_progress_is_shown(capsys):
    kf.permanova(X, GROUPS, permutations=9, verbose=True)
    assert "Permuting" in capsys.readouterr().err


def a_small_study():
    counts = pd.DataFrame(np.random.default_rng(0).poisson(5, (12, 4)), list("abcdefghijkl"))
    return counts, pd.Series(np.arange(12) % 3, counts.index).astype(str)


def test_rows_in_another_order_are_noticed_wherever_they_have_names():
    counts, soil = a_small_study()
    for X, design in [(counts, {"soil": soil.sort_values()}), (counts[1:], soil[:-1])]:
        with pytest.raises(kf.InvalidInputError, match="in another order"):
            kf.permanova(X, design)
    with pytest.warns(UserWarning, match="matched by their places"):
        kf.permanova(counts.reset_index(drop=True), soil.reset_index(drop=True).sort_values())


def test_forms_of_a_design_that_could_be_misread():
    counts, soil = a_small_study()
    depth = np.arange(12) // 2 / 4
    with pytest.warns(UserWarning, match="6 different numbers are classes"):
        kf.permanova(counts, depth)
    records = np.rec.fromarrays([soil.to_numpy(str), depth], names="soil,depth")
    assert kf.permanova(counts, records).df.tolist() == [2, 1]
    with pytest.raises(kf.InvalidParameterError, match="Rename the column"):
        kf.permanova(counts, {"N": depth, "P": soil, "N:P": depth**2}, terms=["N*P", "N:P"])


def test_spreads_have_no_p_if_each_stratum_lies_in_one_group():
    counts, soil = a_small_study()
    with pytest.warns(UserWarning, match="there is no p"):
        found = kf.dispersion_test(counts, soil, strata=np.arange(12) % 6)
    assert np.isnan(found.p) and found.f == kf.dispersion_test(counts, soil).f
    assert "nan" in str(found).lower()
