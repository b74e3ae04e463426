"""Tables of counts and of bits, with the names, totals and annotation that come with them."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from kernel_cases import BITS, half_square, principal, tanimoto
from numpy.testing import assert_allclose

each = pytest.mark.parametrize
RANDOM = np.random.default_rng(0)
COUNTS = pd.DataFrame(
    RANDOM.poisson(np.geomspace(1, 30, 14), (9, 14)),
    [f"pond{i}" for i in range(9)],
    [f"sp{j}" for j in range(14)],
)
WANTED = principal(half_square("braycurtis"), COUNTS.to_numpy(), COUNTS.to_numpy(), 2)[0]
IDS = RANDOM.choice(np.arange(1000, 9000), 14, replace=False)
BRAY = "--distance braycurtis"


def assert_right(cli, options, warning=None):
    """Check the fit of t.csv and its one warning, whose advice must leave the fit and end it."""
    report = cli.report("kpca", "t.csv", *shlex.split(f"{BRAY} {options}"))
    assert_allclose(report["eigenvalues"], WANTED)
    assert [warning in text for text in report["warnings"]] == [True] * bool(warning)
    if advice := re.search(
        r"(?:give|so with) (--ignore .*(?=\.$)|--header)", "".join(report["warnings"])
    ):
        assert_right(cli, f"{options} {advice[1]}")


@each(
    "table, warning",
    [
        (COUNTS.set_axis(IDS[:9] / 1000 + 20461).rename_axis("#SampleID"), "like a row number"),
        (COUNTS.set_axis(IDS[:9]).rename_axis("sample name"), "like a row number"),
        (COUNTS.set_axis(IDS[:9] / 8), None),
        (COUNTS.assign(N=COUNTS.sum(axis=1)), "'N' is the total"),
        (COUNTS.assign(**{"Total reads": COUNTS.sum(axis=1) + IDS[:9]}), "is the total"),
        (COUNTS.assign(numOtus=14), "'numOtus' has the same value"),
        (COUNTS.assign(pH=[np.nan, *IDS[:8] / 999]), "'pH' is no count"),
    ],
)
def test_what_is_no_count_is_carried_through(cli, table, warning):
    table.to_csv("t.csv")
    assert_right(cli, "", warning)


def test_a_measurement_among_bits_is_a_feature_only_if_it_is_named(cli):
    bits = BITS[10:40]
    pd.DataFrame(bits).add_prefix("b").assign(weight=IDS[0] // 30 + 2 * (np.arange(30) % 7)).to_csv(
        "t.csv"
    )
    report = cli.report("kpca t.csv --kernel tanimoto")
    assert_allclose(report["eigenvalues"], principal(tanimoto, bits, bits, 2)[0])
    assert "weight" in report["carried"]
    report = cli.report("kpca t.csv --kernel tanimoto --columns 2-72")
    assert "weight" in report["features"] and len(report["warnings"]) == 1


def test_packed_bits_and_strings_of_bits_are_refused(cli):
    bits = np.random.default_rng(1).random((30, 256)) < 0.05
    np.save("t.npy", np.packbits(bits, axis=1))
    assert "packed 8 to a number" in cli.error("kpca t.npy --kernel tanimoto")
    strings = ["".join(map(str, row)) for row in 1 * bits]
    pd.DataFrame({"pKi": np.linspace(5, 8, 30), "keys": strings}).to_csv("t.csv", index=False)
    assert "'keys' holds strings of bits" in cli.error("kpca t.csv --kernel tanimoto")


def test_empty_samples_are_named_in_a_fit_and_in_apply(cli):
    COUNTS.mul([1, 1, 0, 1, 1, 1, 0, 1, 1], axis=0).to_csv("t.csv")
    for command in (f"kpca t.csv {BRAY} --save m", "apply m t.csv"):
        (warning,) = cli.report(command)["warnings"]
        assert "is 0 in lines 4, 8" in warning


TURNED = COUNTS.T
LINEAGES = [f"k__Bacteria; g__Genus{j}" for j in range(14)]


@each(
    "table, warning",
    [
        (TURNED.set_axis(IDS).rename_axis("#OTU ID"), None),
        (TURNED.set_axis(IDS).set_axis(IDS[:9], axis=1), None),
        (TURNED.set_axis(IDS).rename_axis("Entrez"), "'Entrez', is taken for the names"),
        (TURNED.set_axis(np.linspace(400.5, 407, 14)).rename_axis("nm"), "'nm', is taken for"),
        (TURNED.set_axis(IDS[:9], axis=1).rename_axis("gene"), "names of the samples"),
        (TURNED.set_axis(IDS / 8).rename_axis("m/z"), "'m/z', is taken for"),
        (TURNED.set_axis(IDS[:9] / 8, axis=1).rename_axis("taxon"), "names of the samples"),
        (TURNED.assign(taxonomy=LINEAGES), "Skipped 'taxonomy'"),
        (
            TURNED.assign(Kingdom="Fungi", **{"best hit": [None, "a b"] * 7}),
            "'Kingdom', 'best hit'",
        ),
        (TURNED.assign(Length=IDS, EntrezID=IDS + 1), "'Length', 'EntrezID'"),
    ],
)
def test_samples_in_columns_among_names_and_annotation(cli, table, warning):
    table.to_csv("t.csv")
    assert_right(cli, "--transpose", warning)


@each("header", [True, False])
def test_samples_in_columns_need_no_names(cli, header):
    TURNED.to_csv("t.csv", index=False, header=header)
    assert_right(cli, "--transpose")


def test_a_column_of_the_file_that_is_ignored_stays_out_in_apply(cli):
    TURNED.assign(score=IDS).set_axis(IDS).rename_axis("#OTU ID").to_parquet("t.parquet")
    report = cli.report(f"kpca t.parquet {BRAY} --transpose --ignore score --save m")
    assert_allclose(report["eigenvalues"], WANTED)
    assert cli.report("apply m t.parquet")["rows_scored"] == 9


def test_annotation_that_has_numbers_too_gets_advice_that_works(cli):
    TURNED.assign(arm=[*"123456789XXXYY"]).to_csv("t.csv")
    assert "give --ignore arm." in cli.error(f"kpca t.csv {BRAY} --transpose")
    assert_right(cli, "--transpose --ignore arm")


@each(
    "table",
    [
        TURNED.rename_axis("gene_id"),
        TURNED.set_axis([f"ASV_{j}" for j in range(14)]),
        TURNED.set_axis([f"SRR{number}" for number in IDS[:9]], axis=1),
        (100 * TURNED / TURNED.sum()).round(2),
    ],
)
def test_samples_that_are_plainly_in_columns_draw_a_hint(cli, table):
    table.to_csv("t.csv")
    assert "give --transpose" in cli.warnings(f"kpca t.csv {BRAY}")
    assert not cli.warnings(f"kpca t.csv {BRAY} --no-transpose")


@each("options", [BRAY, "--kernel linear"])
def test_a_count_of_nine_is_no_code(cli, options):
    counts = np.random.default_rng(2).negative_binomial(0.08, 0.02, (20, 200))
    counts[:, 0] = [9, 9, 1, *[0] * 17]
    counts[:, 1] = [99, 2, *[0] * 18]
    np.save("t.npy", counts)
    assert "lies apart" not in cli.warnings(f"kpca t.npy {options}")
    counts[3:6, 2] = 99999
    np.save("t.npy", counts)
    assert "--missing=99999" in cli.warnings(f"kpca t.npy {options}")


def test_a_code_that_is_an_ordinary_value_elsewhere_is_not_to_be_named(cli, frame):
    frame.loc[[4, 9], "b"] = 0
    frame.to_csv("t.csv", index=False)
    assert "give --missing=0" in cli.warnings("kpca t.csv")
    frame.assign(births=np.arange(60) % 4).to_csv("t.csv", index=False)
    (warning,) = cli.report("kpca t.csv")["warnings"]
    assert "of 'b', in 2 cells" in warning and "'births'" in warning and "--missing" not in warning


def test_several_rows_of_header(cli):
    header, *rows = COUNTS.to_csv(index_label="ResponseId").splitlines()
    questions = ",".join(["Response ID", *(f"{j}. How many were seen" for j in range(14))])
    keys = ",".join(f'"{{""ImportId"":""QID{j}""}}"' for j in range(15))
    Path("t.csv").write_text("\n".join([header, questions, keys, *rows]))
    report = cli.report(f"kpca t.csv {BRAY}")
    assert_allclose(report["eigenvalues"], WANTED)
    assert report["features"] == list(COUNTS) and len(report["warnings"]) == 2


def test_a_common_species_among_rare_ones_is_a_feature(cli):
    counts = np.c_[np.arange(30) % 7 + 2, BITS[10:40]]
    np.save("t.npy", counts)
    report = cli.report(f"kpca t.npy {BRAY}")
    assert_allclose(
        report["eigenvalues"], principal(half_square("braycurtis"), counts, counts, 2)[0]
    )


@each("name", ["Total", "TotalReads"])
def test_a_total_is_found_beside_another_summary(cli, name):
    COUNTS.assign(**{name: COUNTS.sum(axis=1), "S": (COUNTS > 0).sum(axis=1)}).to_csv("t.csv")
    assert name in cli.report(f"kpca t.csv {BRAY}")["carried"]


@each(
    "samples, features",
    [
        (["liver", "lung", "gut", "skin", "eye"], None),
        (None, ["TP53", "EGFR", "KRAS", "MYC", "ALB", "INS", "ACTB", "CD4"]),
        (["start", "neg", "pos", "ID", "end"], list("abcdefgh")),
        (["ID_A", "ID_B", "ID_C", "ID_D", "ID_E"], list("abcdefgh")),
    ],
)
def test_no_sample_or_feature_is_lost_to_its_heading(cli, samples, features):
    counts = np.random.default_rng(3).permutation(np.arange(500, 2000))[:40].reshape(5, 8)
    table = pd.DataFrame(counts.T, features, samples)
    table.to_csv("t.csv", header=bool(samples), index=bool(features))
    report = cli.report(f"kpca t.csv {BRAY} --transpose")
    assert_allclose(
        report["eigenvalues"], principal(half_square("braycurtis"), counts, counts, 2)[0]
    )
    assert not report["warnings"]


def test_a_header_that_counts_up_names_the_samples_beside_large_counts(cli):
    counts = np.random.default_rng(3).permutation(np.arange(500, 2000))[:40].reshape(5, 8)
    pd.DataFrame(counts.T).to_csv("t.csv", index=False)
    found = cli.report(f"kpca t.csv {BRAY} --transpose")["eigenvalues"]
    assert_allclose(found, principal(half_square("braycurtis"), counts, counts, 2)[0])
