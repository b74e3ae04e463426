"""The rate of false alarms holds whatever the order of the rows, and outliers cannot hide."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from naive_kernels import normal
from scipy import signal

import kernfold as kf
from kernfold._engines import rows_of
from kernfold._methods.detector.limits import HeldOut, limits_for
from kernfold._methods.detector.replicates import find_replicates

RATE = 0.1

pytestmark = pytest.mark.filterwarnings("error")


def detector(**arguments):
    return kf.KernelPCADetector(false_alarm_rate=RATE, **arguments)


def alarms(model, new):
    return np.mean(model.predict(new) < 0)


def in_groups(count):
    def make(n, seed):
        return 8 * normal(count, 4, 99)[np.arange(n) * count // n] + normal(n, 4, seed)

    return make


def by_a_column(d):
    def make(n, seed):
        table = normal(n, d, seed)
        return table[np.argsort(-table[:, -1])]

    return make


def by_all_columns(n, seed):
    table = (3 * normal(n, 4, seed)).round()
    return table[np.lexsort(table.T[[2, 0, 3, 1]])]


def by_group_and_column(n, seed):
    table = in_groups(5)(n, seed)
    return table[np.lexsort([table[:, 1], np.arange(n) * 5 // n])]


def in_a_cycle(n, seed):
    return 8 * normal(5, 4, 99)[np.arange(n) % 5] + normal(n, 4, seed)


ORDERS = {
    "five groups": in_groups(5),
    "eight groups": in_groups(8),
    "one sorted column": by_a_column(1),
    "sorted by the last": by_a_column(3),
    "sorted by all": by_all_columns,
    "by group and column": by_group_and_column,
    "a cycle": in_a_cycle,
    "a square": lambda n, seed: np.random.default_rng(seed).random((n, 2)),
    "wide": lambda n, seed: normal(n, 150, seed),
}


@pytest.mark.parametrize("name", ORDERS)
def test_independent_rows_in_any_order(name):
    model = detector().fit(ORDERS[name](400, 0))
    assert model.run_length_ == 1
    assert RATE / 2 < alarms(model, ORDERS[name](1000, 1)) < 1.5 * RATE


@pytest.mark.parametrize(
    ("arguments", "n"),
    [
        ({"statistic": "t2"}, 200),
        ({"statistic": "both", "n_components": 40}, 610),
        ({"rank": 100}, 610),
        ({"statistic": "t2", "n_components": 10, "rank": 75}, 610),  # Only all rows make means.
    ],
    ids=str,
)
def test_many_columns_for_the_rows(arguments, n):
    # One fit to 200 rows has its rate only to within about a quarter.
    models = [detector(**arguments).fit(normal(n, 100, seed)) for seed in range(610 // n)]
    rate = np.mean([alarms(model, normal(500, 100, seed=9)) for model in models])
    assert RATE / 2 < rate < 1.5 * RATE


def curve(n, seed, turns, growth):
    along = np.sort(np.random.default_rng(seed).random(n))
    angle = 2 * np.pi * turns * along
    around = np.column_stack([np.cos(angle), np.sin(angle)])
    return (1 + growth * along)[:, None] * around + 0.01 * normal(n, 2, seed + 9)


def test_a_ring_in_order_is_taken_for_sorted_rows():
    with pytest.warns(UserWarning, match="never come back.*groups"):
        model = detector().fit(curve(300, 0, 1, 0))
    assert RATE / 2 < alarms(model, curve(1000, 1, 1, 0)) < 1.5 * RATE
    assert alarms(model, 0.9 * curve(100, 1, 1, 0)) == 1


def test_a_spiral_in_order_could_be_a_process_and_the_warning_has_the_way_out():
    data = curve(400, 0, 4, 4)
    with pytest.warns(UserWarning, match=r"lies far from the others.*groups=range"):
        detector().fit(data)
    model = detector().fit(data, groups=range(400))
    assert RATE / 2 < alarms(model, curve(1000, 1, 4, 4)) < 1.5 * RATE


def test_lags_of_independent_rows():
    model = detector(lags=2).fit(normal(500, 4))
    assert RATE / 2 < alarms(model, normal(2000, 4, seed=1)) < 1.5 * RATE


def process(n, seed, memory):
    return signal.lfilter([1], [1, -memory], normal(n + 100, 10, seed), axis=0)[100:]


@pytest.mark.parametrize(("n", "memory", "run"), [(800, 0.4, 32), (300, 0.8, 60), (300, 0.95, 60)])
def test_a_process_is_left_out_in_runs(n, memory, run):
    data, new = process(n, 0, memory), process(2000, 1, memory)
    model = detector().fit(data)
    assert model.run_length_ == run
    assert RATE / 10 < alarms(model, new) < 1.5 * RATE


def test_a_shuffled_process_would_mislead():
    shuffled = np.random.default_rng(0).permutation(process(300, 0, 0.9))
    assert alarms(detector().fit(shuffled), process(2000, 1, 0.9)) > 4 * RATE


def test_a_table_that_is_entered_twice():
    model = detector().fit(np.tile(normal(200, 8), (2, 1)))
    assert RATE / 2 < alarms(model, normal(1000, 8, seed=1)) < 1.5 * RATE


@pytest.mark.parametrize("is_shuffled", [False, True])
@pytest.mark.parametrize(("copies", "d", "noise"), [(2, 3, 0.002), (3, 10, 0.3), (6, 60, 0.3)])
def test_replicates_are_left_out_together_and_named(copies, d, noise, is_shuffled):
    data = normal(120, d).repeat(copies, 0) + noise * normal(120 * copies, d, seed=2)
    data = np.random.default_rng(0).permutation(data) if is_shuffled else data
    with pytest.warns(UserWarning, match="like replicates.*groups"):
        model = detector().fit(data)
    assert model.run_length_ == 1
    assert RATE / 3 < alarms(model, normal(1000, d, 1) + noise * normal(1000, d, 3)) < 2 * RATE


def test_larger_sets_are_taken_for_clusters_and_named():
    centres = normal(20, 6)
    with pytest.warns(UserWarning, match="about 15.*taken for clusters.*groups"):
        model = detector().fit(np.tile(centres, (15, 1)) + 0.02 * normal(300, 6, 1))
    assert alarms(model, centres.repeat(50, 0) + 0.02 * normal(1000, 6, 2)) < 1.5 * RATE
    assert alarms(model, normal(100, 6, 3)) == 1


def test_replicates_are_found_slab_by_slab():
    data = np.tile(normal(400, 6), (2, 1)) + 0.001 * normal(800, 6, seed=1)
    sets = find_replicates(rows_of(data), np.arange(800), memory_limit=32 * 100**2)
    assert np.mean(sets.firsts == np.arange(800) % 400) > 0.95


@pytest.mark.parametrize(
    "table",
    [
        normal(300, 1),
        normal(300, 2),
        np.indices((15, 15)).reshape(2, -1).T,
        normal(300, 3).cumsum(0),
    ],
    ids=["line", "plane", "grid", "walk"],
)
def test_neighbours_by_chance_are_no_replicates(table):
    assert find_replicates(rows_of(table), np.arange(len(table)), 10**9) is None


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.integers(40, 300), st.floats(0.05, 0.5), st.floats(0, 1))
def test_statistics_take_their_share_of_the_places_between_them(seed, n, rate, likeness):
    first, other = abs(normal(2, n, seed))
    values = {"error": first, "t2": likeness * first + (1 - likeness) * other}
    limits = limits_for(HeldOut(np.arange(n), np.zeros(n), values), rate, "error")
    reached = np.any([values[name] >= limits[name] for name in values], axis=0).sum()
    assert (n + 1) * rate - 2 < reached <= (n + 1) * rate + 1e-9


@pytest.mark.parametrize(
    ("d", "spread", "arguments"),
    [(3, 0.1, {}), (3, 1, {}), (200, 0.1, {}), (3, 0.1, {"statistic": "error"})],
    ids=str,
)
def test_outliers_that_resemble_each_other_are_found(d, spread, arguments):
    data = normal(200, d)
    data[::25] = 15 / d**0.25 + spread * data[::25]
    is_outlier = kf.KernelPCADetector(false_alarm_rate=0.05, **arguments).fit_predict(data) < 0
    assert is_outlier[::25].all()
    assert is_outlier.sum() == 10


def test_outliers_together_inside_a_ring_are_found():
    data = np.random.default_rng(0).permutation(curve(400, 0, 1, 0))
    data[:6] = [0.7, 0] + 0.005 * normal(6, 2)
    assert (kf.KernelPCADetector(false_alarm_rate=0.05).fit_predict(data)[:6] == -1).all()


def test_a_table_too_short_for_the_rate_still_has_its_worst_row_flagged():
    data = normal(80, 3)
    data[7] = 100
    with pytest.warns(UserWarning, match="80 rows are too few"):
        assert np.flatnonzero(kf.KernelPCADetector().fit_predict(data) < 0).tolist() == [7]
