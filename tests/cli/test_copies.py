"""Copies of a row, and groups spelled in several ways, under every way of holding rows out."""

import numpy as np
import pandas as pd
import pytest

import kernfold
from kernfold.cli.validation import folds, refit, validate

each = pytest.mark.parametrize


@pytest.fixture
def noise():
    """Thirty rows with nothing to learn, and features enough to learn them by heart."""
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 12)).round(4)).add_prefix("x")
    return table.assign(y=["p", "q"] * 15)


@pytest.fixture
def refits(monkeypatch):
    """The table's rows that each refit was given, and those that it was tested on."""
    seen = []
    tested = []
    fitted = refit.fitted
    without = refit.Refitter.without

    def watched_fit(blank, send, classes, sample):
        seen.append(np.array(sample.rows))
        return fitted(blank, send, classes, sample)

    def watched_test(self, fold):
        found = without(self, fold)
        tested.append((seen[-1], found[0]))
        return found

    monkeypatch.setattr(refit, "fitted", watched_fit)
    monkeypatch.setattr(refit.Refitter, "without", watched_test)
    return tested


def assert_apart(refits, originals):
    assert refits
    for fitted, tested in refits:
        assert not set(originals[fitted]) & set(originals[tested])


@each(
    "flags",
    [
        "",
        "--cv 3",
        "--cv loo",
        "--cv loo --impute mean",
        "--impute median --shrinkage cv",
        "--quadratic --pooling 0.5 --cv loo",
        "--kernel rbf --gamma 0.1 --cv loo",
        "--group g",
        "--group g --cv loo --shrinkage cv",
    ],
)
def test_no_fit_sees_a_copy_of_a_row_that_tests_it(cli, noise, refits, flags):
    noise.loc[[1, 8], "x3"] = np.nan if "--impute" in flags else 0.5
    originals = np.random.default_rng(1).permutation(np.r_[:30, :30, :5])
    table = noise.iloc[originals].assign(g=[f"g{i % 7}" for i in range(65)])
    table.to_csv("t.csv", index=False)
    report = cli.report(f"lda t.csv --label y {flags}")
    assert_apart(refits, originals)
    assert (report["copies"], report["rows_tested"]) == (35, 65)


def test_a_table_entered_twice_has_the_accuracy_of_the_table(cli, noise):
    noise.to_csv("once.csv", index=False)
    pd.concat([noise, noise]).to_csv("twice.csv", index=False)
    once, twice = (cli.report(f"lda {name}.csv --label y") for name in ("once", "twice"))
    assert twice["confusion"] == (2 * np.array(once["confusion"])).tolist()
    assert "30 rows with an earlier row's features" in cli.text("lda twice.csv --label y")
    assert "copies" not in cli.text("lda once.csv --label y")


def test_leaving_one_out_takes_its_copies_along_whatever_their_labels(cli, noise):
    originals = np.r_[:30, 0, 0, 1, 2]
    table = noise.iloc[originals].reset_index(drop=True)
    table.loc[33, "y"] = "q"
    table.to_csv("t.csv", index=False)
    X = table.drop(columns="y")
    model = kernfold.LDA(priors=table.y.value_counts())
    expected = [
        model.fit(X[originals != row], table.y[originals != row]).predict(X.iloc[[row]])[0]
        for row in originals
    ]
    assert list(cli.result("lda t.csv --label y --cv loo").held_out) == expected


def test_many_sets_of_copies_share_a_few_refits(cli, noise, refits, monkeypatch):
    monkeypatch.setattr(validate, "_MOST_REFITS_FOR_COPIES", 4)
    originals = np.r_[:30, :20]
    noise.iloc[originals].to_csv("t.csv", index=False)
    report = cli.report("lda t.csv --label y --cv loo")
    assert_apart(refits, originals)
    assert (len(refits), report["rows_tested"]) == (4, 50)
    assert "those with copies in 4 folds" in report["validation"]


def test_the_one_split_of_a_long_table_keeps_copies_together(cli, noise, refits, monkeypatch):
    monkeypatch.setattr(folds, "_MOST_ROWS_TO_FOLD", 20)
    originals = np.r_[:30, :30]
    noise.iloc[originals].to_csv("t.csv", index=False)
    report = cli.report("lda t.csv --label y")
    assert_apart(refits, originals)
    assert "one random split" in report["validation"] and report["rows_tested"] == 12


def test_coarse_features_keep_their_repeats_apart(cli):
    """Each pair of answers has its class, which no other pair gives away."""
    random = np.random.default_rng(0)
    table = pd.DataFrame({"a": random.choice(["yes", "no"], 80), "b": random.integers(2, size=80)})
    table.assign(y=(table.a == "yes") ^ table.b).to_csv("t.csv", index=False)
    report = cli.report("lda t.csv --label y --columns a,b --kernel rbf")
    assert (report["accuracy"], report["copies"], report["chance_repeats"]) == (1, 0, 76)


def test_a_subject_entered_under_two_names_is_one_group(cli, noise, refits):
    table = pd.concat([noise, noise[:1]]).assign(g=[f"g{i // 3}" for i in range(31)])
    table.to_csv("t.csv", index=False)
    report = cli.report("lda t.csv --label y --group g --cv loo")
    assert (report["groups"], report["groups_joined_by_copies"]) == (10, 1)
    assert [0, 1, 2, 30] in [sorted(tested) for _, tested in refits]


def test_two_groups_of_the_same_rows_have_no_accuracy(cli, noise):
    pd.concat([noise.assign(g="a"), noise.assign(g="b")]).to_csv("t.csv", index=False)
    report = cli.report("lda t.csv --label y --group g --shrinkage cv")
    assert "accuracy" not in report and "is a copy of one" in report["warnings"][0]


def test_groups_that_differ_by_case_or_spaces_are_one(cli, noise, refits):
    subject = np.arange(30) // 3
    spelled = [f"{('site ', 'Site', ' SITE  ')[i % 3]}{s}" for i, s in enumerate(subject)]
    noise.assign(g=spelled).to_csv("t.csv", index=False)
    report = cli.report("lda t.csv --label y --group g")
    assert_apart(refits, subject)
    assert (report["groups"], report["groups_joined_by_name"]) == (10, 20)


@each(
    "names, count",
    [
        (["S1", "S_1", "s-1", "S001", "S - 01"], 1),
        (["1a", "01-A", "1_a"], 1),
        (["a 1 2", "A_01__02"], 1),
        (["1-12", "11-2", "1_12", "11_2", "112"], 5),
        (["S1", "S10", "S100", "S0", "S"], 5),
        (["1.05", "1.5", "-1", "1"], 4),
    ],
)
def test_spellings_are_joined_but_never_two_numbers(cli, noise, names, count):
    noise.assign(g=np.resize([*names, "other", "another"], 30)).to_csv("t.csv", index=False)
    assert cli.report("lda t.csv --label y --group g")["groups"] == count + 2


def test_a_coarse_table_entered_twice_has_the_accuracy_of_guessing(cli):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.integers(2, size=(150, 8))).add_prefix("x")
    table["y"] = random.choice(["p", "q"], 150)
    pd.concat([table, table]).to_csv("t.csv", index=False)
    report = cli.report("lda t.csv --label y --kernel rbf --gamma 2")
    assert report["copies"] >= 150 and report["accuracy"] < 0.6
