"""`--cv` and `--group`, against refits written out in full."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kernfold
from kernfold.cli.commands import lda
from kernfold.cli.validation import folds, refit

FEATURES = ["a", "b", "c"]


@pytest.fixture
def hard():
    """Classes that overlap, so that many rows lie near a boundary."""
    random = np.random.default_rng(1)
    table = pd.DataFrame(random.normal(size=(30, 3)).round(4), columns=FEATURES)
    return table.assign(y=["p", "q", "q"] * 10, who=np.arange(30) // 3)


def by_hand(table, folds, model, prepare=lambda train, rows: rows[FEATURES]):
    guesses = pd.Series("", table.index)
    for _, held in table.groupby(folds):
        train = table.drop(held.index)
        guesses[held.index] = model.fit(prepare(train, train), train.y).predict(
            prepare(train, held)
        )
    return list(guesses)


@pytest.fixture
def fits(monkeypatch):
    """The features of each refit."""
    seen = []
    fitted = lda.fitted

    def watched(blank, send, classes, sample):
        seen.append(pd.DataFrame(np.array(sample.X), np.array(sample.rows)).sort_index())
        return fitted(blank, send, classes, sample)

    monkeypatch.setattr(refit, "fitted", watched)
    return seen


@pytest.mark.parametrize(("flag", "kind"), [("", kernfold.LDA), ("--quadratic", kernfold.QDA)])
def test_leaving_one_out_needs_no_refit(cli, hard, fits, flag, kind):
    hard.to_csv("t.csv", index=False)
    report = cli.report(f"lda t.csv --label y --ignore who --cv LOO -o out.csv {flag}")
    result = pd.read_csv("out.csv")
    assert list(result.held_out) == by_hand(hard, hard.index, kind(priors=[1, 2]))
    assert report["accuracy"] == (result.held_out == result.y).mean()
    assert not fits and (result.held_out != result.predicted).any()


def test_wide_noise_is_refitted_since_the_closed_form_would_flatter_it(cli):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(12, 2000))).assign(y=["p", "q"] * 6)
    table.rename(columns=lambda name: f"x{name}").to_parquet("t.parquet")
    X = table.drop(columns="y").to_numpy()
    found = list(cli.result("lda t.parquet --label xy --cv loo").held_out)
    assert found == by_hand(
        table, table.index, kernfold.LDA(priors=[1, 1]), lambda _, r: X[r.index]
    )
    closed = kernfold.LDA().fit(X, table.y).leave_one_out_proba(X, table.y).argmax(axis=1)
    assert np.mean(closed == np.arange(12) % 2) > np.mean(found == table.y) + 0.3


def test_gaps_are_filled_anew_for_each_row_left_out(cli, hard):
    hard[FEATURES] = hard[FEATURES].mask(np.random.default_rng(0).random((30, 3)) < 0.3)
    hard.to_csv("t.csv", index=False)
    found = cli.result("lda t.csv --label y --ignore who --cv loo --impute mean").held_out
    model = kernfold.LDA(priors=[1, 2])
    assert list(found) == by_hand(
        hard, hard.index, model, lambda train, rows: rows[FEATURES].fillna(train[FEATURES].mean())
    )


def test_a_fold_learns_fills_codes_and_scales_from_its_own_rows(cli, hard, fits):
    hard["home"] = ["moon"] + ["sea", "air"] * 14 + ["sea"]
    hard.loc[[2, 11], "a"] = np.nan
    hard.to_csv("t.csv", index=False)
    words = "lda t.csv --label y --columns a,home --impute median --group who"
    cli.text(f"{words} --kernel rbf --gamma 0.3 --shrinkage 0.1")
    for X in fits:
        train = hard.loc[X.index, ["a", "home"]]
        train = pd.get_dummies(train.fillna({"a": train.a.median()}), dtype=float)
        np.testing.assert_allclose(X, (train - train.mean()) / train.std(ddof=0))
    assert sorted(X.shape[1] for X in fits) == [3, 4, 4, 4, 4]


def test_only_a_row_with_a_value_of_its_own_is_refitted(cli, hard, fits):
    hard["home"] = ["moon"] + ["sea", "air"] * 14 + ["sea"]
    hard.to_csv("t.csv", index=False)
    found = cli.result("lda t.csv --label y --columns a,home --cv loo").held_out

    def code(train, rows):
        return rows[["a"]].assign(**{value: rows.home == value for value in set(train.home)})

    assert list(found) == by_hand(hard, hard.index, kernfold.LDA(priors=[1, 2]), code)
    assert len(fits) == 1


def test_one_group_is_left_out_at_a_time(cli, hard):
    hard.loc[4, "y"] = None
    hard.loc[29, "a"] = np.nan
    hard.to_csv("t.csv", index=False)
    cli.text("lda t.csv --label y --cv loo --group who -o out.parquet")
    result = pd.read_parquet("out.parquet")
    assert list(result)[:5] == ["y", "who", "ld1", "predicted", "held_out"]
    assert list(result.index[result.held_out.isna()]) == [4, 29]
    assert list(result.held_out.dropna()) == by_hand(hard.dropna(), "who", kernfold.LDA())


def test_groups_take_away_what_repeats_inflate(cli):
    random = np.random.default_rng(0)
    who = np.arange(180) // 6
    X = random.normal(size=(30, 25))[who] + 0.02 * random.normal(size=(180, 25))
    table = pd.DataFrame(X).add_prefix("x").assign(y=who % 2, who=who)
    table.to_csv("t.csv", index=False)
    usual = cli.report("lda t.csv --label y --ignore who")
    assert usual["confusion"] == cli.report("lda t.csv --label y --ignore who --cv 5")["confusion"]
    grouped = cli.report("lda t.csv --label y --group who")
    assert usual["accuracy"] > 0.95 and grouped["accuracy"] < 0.75
    table.sample(frac=1, random_state=0).to_csv("t.csv", index=False)
    assert cli.report("lda t.csv --label y --group who")["confusion"] == grouped["confusion"]


@settings(max_examples=30)
@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 9)), min_size=1), st.integers(2, 6))
def test_folds_divide_the_rows_and_no_group(rows, count):
    y, groups = np.array(rows).T
    dealt = folds.group_folds(y, groups, count)
    assert sorted(np.concatenate(dealt)) == list(range(len(y)))
    assert sum(len(set(groups[fold])) for fold in dealt) == len(set(groups))
    assert len(dealt) == min(count, len(set(groups)))


def test_a_class_in_one_group_is_missed_and_named(cli, hard):
    hard.loc[:2, "y"] = "r"
    hard.to_csv("t.csv", index=False)
    words = "lda t.csv --label y --cv loo --group who --priors equal -o out.csv"
    assert "'r', so its fit lacked that class" in cli.warnings(words)
    found = pd.read_csv("out.csv").held_out
    assert found.notna().all() and "r" not in set(found[:3])


@pytest.mark.parametrize("flags", ["", "--quadratic"])
def test_the_choice_of_shrinkage_follows_the_groups(cli, hard, monkeypatch, flags):
    hard.assign(a=hard.who).to_csv("t.csv", index=False)
    shared = []
    fit = refit._fit

    def watched(model, send, classes, X, y):
        shared.extend(set(X[train, 0]) & set(X[test, 0]) for train, test in model.cv)
        fit(model, send, classes, X, y)

    monkeypatch.setattr(refit, "_fit", watched)
    cli.text(f"lda t.csv --label y --group who --shrinkage cv --save m {flags}")
    assert shared == [set()] * 30
    assert kernfold.load("m").cv == 5


def test_the_tuning_of_a_kernel_gets_the_groups_of_its_own_rows(cli, hard, monkeypatch):
    hard.assign(a=hard.who).to_csv("t.csv", index=False)
    matching = []
    fit = refit._fit

    def watched(model, send, classes, X, y, groups):
        pairs = set(zip(X[:, 0], groups, strict=True))
        matching.append(len(pairs) == len(set(groups)) == len(set(X[:, 0])))
        fit(model, send, classes, X, y, groups=groups)

    monkeypatch.setattr(refit, "_fit", watched)
    cli.text("lda t.csv --label y --group who --kernel rbf --gamma 1")
    assert matching == [True] * 6


@pytest.mark.parametrize("flags", ["", "--cv loo", "--cv 3", "--kernel rbf --gamma 1 --cv loo"])
def test_a_class_of_one_row_can_be_fitted(cli, hard, flags):
    hard.loc[0, "y"] = "r"
    hard.to_csv("t.csv", index=False)
    assert "--min-class-size 1" in cli.error(f"lda t.csv --label y --ignore who {flags}")
    report = cli.report(f"lda t.csv --label y --ignore who --min-class-size 1 --save m {flags}")
    assert report["class_counts"] == [9, 20, 1]
    assert (sum(report["confusion"][2]), report["confusion"][2][2]) == (bool(flags), 0)


def test_qda_goes_without_a_class_of_which_one_row_is_left(cli, hard):
    hard.loc[:1, "y"] = "r"
    hard.to_csv("t.csv", index=False)
    report = cli.report("lda t.csv --label y --ignore who --quadratic --pooling 0.5 --cv loo")
    assert (report["rows_tested"], report["confusion"][2][2]) == (30, 0)


def test_too_many_refits_are_refused(cli, hard, monkeypatch):
    monkeypatch.setattr(folds, "_MOST_FITS", 9)
    hard.to_csv("t.csv", index=False)
    assert "--cv 10" in cli.error("lda t.csv --label y --cv loo --group who")
    assert cli.report("lda t.csv --label y --cv loo")["rows_tested"] == 30
