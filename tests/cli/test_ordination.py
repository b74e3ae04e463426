"""From a table of counts and one of metadata to the tests, the axes and the page."""

import html
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from kernel_cases import COUNTS, centred
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

import kernfold as kf
from kernfold.kernels import RBF, Distance

each = pytest.mark.parametrize
NAMES = pd.Index([f"S{i}" for i in range(24)], name="sample")
TABLE = pd.DataFrame(COUNTS[10:34].astype(int), NAMES, [f"taxon{j}" for j in range(12)])
SITES = pd.DataFrame(
    {
        "soil": np.array(["clay", "peat", "sand"])[np.arange(24) % 4 % 3],
        "depth": (np.sin(np.arange(24)) + 2).round(2),
        "plot": np.arange(24) // 8 + 1,
        "grazed": np.arange(24) % 5 < 2,
    },
    NAMES,
)
SHUFFLED = SITES.sample(frac=1, random_state=0)
BOTH = "kpca t.csv --distance braycurtis --metadata m.csv"
TEST = f"{BOTH} --permutations 19 --test"


@pytest.fixture(autouse=True)
def _two_files(_in_an_empty_folder):
    TABLE.to_csv("t.csv")
    SHUFFLED.to_csv("m.csv")


def assert_tested(report, design, table=TABLE, **options):
    expected = kf.permanova(table, design, permutations=19, **options)
    assert report["permanova"]["terms"] == list(expected.terms)
    for field in ("df", "f", "p"):
        assert_allclose(report["permanova"][field], getattr(expected, field), rtol=1e-9)


def test_terms_strata_and_dispersion(cli):
    report = cli.report(f"{TEST} Soil*depth+grazed --by margin --strata plot")
    terms = ["soil", "depth", "soil:depth", "grazed"]
    assert_tested(report, SITES, terms=terms, by="margin", strata=SITES["plot"])
    spread = kf.dispersion_test(TABLE, SITES.soil, permutations=19, strata=SITES["plot"])
    assert list(report["dispersion"]) == ["soil", "grazed"] and not report["warnings"]
    assert_allclose([report["dispersion"]["soil"][key] for key in "fp"], [spread.f, spread.p])


def numbered(width):
    TABLE.set_axis(pd.Index(range(101, 125), name="core")).to_csv("t.csv")
    return SHUFFLED.rename(lambda name: str(int(name[1:]) + 101).zfill(width)).to_csv()


def with_row_numbers():
    TABLE.reset_index().to_csv("t.csv")
    return SHUFFLED.reset_index().to_csv()


def from_qiime():
    header, rest = SHUFFLED.rename_axis("#SampleID").to_csv(sep="\t").split("\n", 1)
    return f"{header}\n#q2:types\tcategorical\tnumeric\tcategorical\tcategorical\n{rest}"


@each(
    "text",
    [
        lambda: SHUFFLED.to_csv(sep=";", decimal=","),
        lambda: "Sites of 2024,,,,\n\n" + SHUFFLED.to_csv().replace("\nS3,", "\n,,,,\nS3,"),
        lambda: SHUFFLED.rename(lambda name: f" {name.lower()}").to_csv(),
        lambda: SHUFFLED.reset_index().iloc[:, ::-1].to_csv(index=False),
        lambda: pd.concat([SHUFFLED, SHUFFLED[:1]]).to_csv(),
        lambda: numbered(5),
        with_row_numbers,
        from_qiime,
    ],
)
def test_metadata_as_users_save_it(cli, text):
    Path("m.csv").write_text(text())
    report = cli.report(f"{TEST} soil,depth")
    assert_tested(report, SITES[["soil", "depth"]])
    assert report["features"] == list(TABLE)


@each("top", ["Sites of 2024,\nsample,soil", "Sites\n,soil", "soil"])  # R writes the last.
def test_metadata_of_words_alone(cli, top):
    rows = (SHUFFLED.soil + " 1").to_csv(header=False)
    Path("m.csv").write_text(f"{top}\n{rows}")
    assert_tested(cli.report(f"{TEST} soil"), SITES[["soil"]])


def test_codes_of_groups_are_never_guessed_at(cli):
    assert "--factors plot or --covariates plot" in cli.error(f"{TEST} plot")
    assert_tested(cli.report(f"{TEST} plot --covariates plot"), SITES[["plot"]])
    assert_tested(cli.report(f"{TEST} plot --factors plot"), SITES["plot"])
    Path("m.csv").write_text(from_qiime())
    assert_tested(cli.report(f"{TEST} plot"), SITES["plot"])


def test_samples_in_one_file_are_all_named_and_gaps_left_out(cli):
    extra = pd.concat([SITES.rename(lambda name: f"X{name}"), SITES[2:]])
    extra.assign(depth=extra.depth.mask(extra.index == "S2")).to_csv("m.csv")
    report = cli.report(f"{TEST} soil,depth -o out.csv")
    assert_tested(report, SITES[["soil", "depth"]][3:], TABLE[3:])
    warnings = " ".join(report["warnings"])
    assert all(f"'{name}'" in warnings for name in ["S0", "S1", *extra.index[:24]])
    assert "no value of 'depth', in line 4" in warnings
    result = pd.read_csv("out.csv", index_col=0)
    assert list(result.soil.fillna("")) == ["", "", *SITES.soil[2:]] and result.kpc1.notna().all()


@each(
    "table, sites, cause",
    [
        (TABLE, SITES.rename({"S1": "S0"}), "m.csv has the sample 'S0' more than once"),
        (TABLE.rename({"S1": "S0"}), SITES, "t.csv has the sample 'S0' more than once"),
        (TABLE, SITES.rename(lambda name: f"X{name}"), "does not name the samples"),
        (TABLE.T, SITES, "give --transpose"),
        (
            TABLE.reset_index(),
            SITES.rename(str.upper).rename("X{}".format).reset_index(),
            "not name",
        ),
        (TABLE, SITES.assign(soil=NAMES + "x"), "no residual"),
    ],
)
def test_files_that_do_not_go_together(cli, table, sites, cause):
    table.to_csv("t.csv")
    sites.to_csv("m.csv")
    assert cause in cli.error(f"{TEST} soil")


@each(
    "words, cause",
    [
        ("--strata plot", "needs --test"),
        ("--test soul", "Did you mean 'soil'"),
        ("--constrain soil --rank 5", "does not go with --constrain"),
        ("--constrain soil -k 3", "-k is 3"),
        ("--pseudocount 1", "needs --distance aitchison"),
        ("--distance aitchison", "--pseudocount 1"),
        ("-o m.csv", "an input"),
    ],
)
def test_options_that_cannot_serve(cli, words, cause):
    assert cause in cli.error(f"{BOTH} {words}")


def test_a_lone_level_is_named_and_a_tuned_kernel_is_not_tested(cli):
    SITES.assign(soil=["clay.", *SITES.soil[1:]]).to_csv("m.csv")
    assert "only one sample has 'clay.'" in cli.warnings(f"{TEST} soil")
    words = "kpca t.csv --metadata m.csv --gamma search --label grazed --test grazed"
    assert "no p of --test would hold" in cli.error(words)


def test_other_tables_and_kernels(cli):
    options = "--permutations 19 --test depth"
    design = SITES[["depth"]]
    pd.DataFrame(cdist(TABLE, TABLE, "braycurtis"), NAMES, NAMES).to_csv("d.csv")
    assert_tested(
        cli.report(f"kpca d.csv --distance precomputed --metadata m.csv {options}"), design
    )
    # Under a kernel of bits, a logical column of the table itself would be a feature.
    TABLE.T.to_csv("turned.csv")
    report = cli.report(
        f"kpca turned.csv --transpose --distance jaccard --metadata m.csv {options}"
    )
    assert_tested(report, design, kernel=Distance("jaccard"))
    TABLE.join(design).to_csv("one.csv")
    report = cli.report(f"kpca one.csv --gamma 0.1 --no-standardize {options}")
    assert_tested(report, design, kernel=RBF(0.1))


def test_constrained_axes_of_shares_are_saved_and_applied(cli):
    shares = TABLE.div(TABLE.sum(axis=1), axis=0)
    expected = kf.KernelRDA().fit_transform(shares, SITES[["soil", "depth"]])
    fitted = cli.result(f"{BOTH} --relative --constrain soil,depth --save m")
    for scores in (fitted, cli.result("apply m t.csv")):
        assert_allclose(scores[["kpc1", "kpc2", "kpc3"]], expected, atol=1e-12)
    assert_allclose(kf.load("m").transform(TABLE), expected, atol=1e-12)
    info = cli.report("info m")
    assert info["terms"] == ["soil", "depth"] and info["relative"] and info["rows_held"] == 24


def test_the_page(cli):
    SHUFFLED.rename(columns={"soil": "<b>$soil$"}).to_csv("m.csv")
    report = cli.report(f"{TEST} <b>$soil$ --report r.html")
    values = np.linalg.eigvalsh(centred(cdist(TABLE, TABLE, "braycurtis") ** 2 / -2))
    assert_allclose(report["spectrum"]["eigenvalues"], values[:-11:-1], rtol=1e-4)
    page = Path("r.html").read_text("utf-8")
    assert "<b>$soil$" not in page
    text = html.unescape(page)
    assert f"sum to {values[values < 0].sum() / values.sum():.1%}" in text
    assert f"For <b>$soil$, pseudo-F(2, 21) = {report['permanova']['f'][0]:.3g}" in text


def test_the_manual_shows_what_its_command_prints(cli):
    page = (Path(__file__).parents[2] / "docs/ordination.md").read_text("utf-8")
    code, command, output = re.findall(r"^```\w+\n(.*?)^```", page, re.MULTILINE | re.DOTALL)[:3]
    exec(code, {})
    assert output in cli.text(re.sub(r"^kernfold|--plot \S+", "", command))
    method = re.search("^> (.*)", page, re.MULTILINE)[1]
    assert method in html.unescape(Path("ordination.html").read_text("utf-8"))


def test_lda_takes_its_label_from_the_metadata(cli):
    TABLE.iloc[:, :3].to_csv("t.csv")
    result = cli.result("lda t.csv --metadata m.csv --label soil")
    assert list(result.predicted) == list(
        kf.LDA().fit(X := TABLE.iloc[:, :3], SITES.soil).predict(X)
    )


PLOTS = np.arange(1, 25)
NUMBERED = SITES.assign(core=PLOTS).loc[SHUFFLED.index].reset_index(drop=True)


@each(
    "table, sites",
    [
        (TABLE.set_axis(pd.Index(PLOTS, name="core")), NUMBERED.set_axis(PLOTS)),
        (TABLE.set_axis(PLOTS), NUMBERED.rename(columns={"core": "ID"}).set_axis(PLOTS)),
        (
            TABLE.assign(id=PLOTS + 100).reset_index(drop=True),
            NUMBERED.assign(id=NUMBERED.core + 100),
        ),
        (TABLE.set_axis([f"X{i}" for i in PLOTS]), NUMBERED.set_index("core")),
        (TABLE.rename(lambda name: f"S.{name[1:]}"), SHUFFLED.rename(lambda name: f"S-{name[1:]}")),
    ],
)
def test_names_are_matched_and_not_the_numbers_of_the_rows(cli, table, sites):
    table.to_csv("t.csv")
    sites.to_csv("m.csv")
    assert_tested(cli.report(f"{TEST} soil"), SITES[["soil"]])


def test_two_numberings_of_the_samples_are_not_guessed_between(cli):
    TABLE.set_axis(PLOTS).to_csv("t.csv")
    NUMBERED.set_axis(PLOTS).to_csv("m.csv")
    assert "by its first column or by 'core'" in cli.error(f"{TEST} soil")
    NUMBERED.rename(columns={"core": "order"}).set_axis(pd.Index(PLOTS, name="ID")).to_csv("m.csv")
    assert_tested(cli.report(f"{TEST} soil"), NUMBERED[["soil"]])


def test_running_numbers_do_not_stand_in_for_names(cli):
    TABLE.reset_index().rename_axis("No").to_csv("t.csv")
    SHUFFLED[:12].reset_index().rename_axis("No").to_csv("m.csv")
    half = SITES.index.isin(SHUFFLED.index[:12])
    assert_tested(cli.report(f"{TEST} soil --ignore No"), SITES[["soil"]][half], TABLE[half])
    SHUFFLED.rename(lambda name: f"T{name}").reset_index().rename_axis("No").to_csv("m.csv")
    assert "does not name the samples" in cli.error(f"{TEST} soil")


def test_a_comment_under_qiimes_header(cli):
    Path("m.csv").write_text(from_qiime().replace("\n", "\n#Taken in May, by hand\n", 1))
    assert_tested(cli.report(f"{TEST} soil"), SITES[["soil"]])


@pytest.mark.usefixtures("figures")
def test_a_factor_that_is_fixed_within_the_strata_has_no_test(cli):
    SITES.assign(side=np.where(SITES["plot"] == 1, "east", "west")).to_csv("m.csv")
    report = cli.report(f"{TEST} side,soil --strata plot --report page.html")
    assert report["dispersion"]["side"] is None and report["dispersion"]["soil"]
    assert "with no test, as it did not vary" in Path("page.html").read_text("utf-8")
