"""A table of distances gives the same matrix however a program wrote it."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from kernel_cases import assert_same_axes, half_square, principal
from numpy.testing import assert_array_equal
from scipy.spatial.distance import cdist

from kernfold.cli.options.job import ColumnChoice, Outputs, Reading
from kernfold.cli.prepare.distances import mirrored, square_roles
from kernfold.cli.prepare.features import FeatureReader
from kernfold.cli.report.report import Report
from kernfold.cli.tables import open_table
from kernfold.kernels import Distance

each = pytest.mark.parametrize
N = 15
POINTS = np.random.default_rng(0).integers(0, 400, (N, 3))
WHOLE = cdist(POINTS, POINTS, "cityblock")
D = WHOLE / 1024
WORDS = [f"site{i}" for i in range(N)]
DIGITS = [str(7000 + 37 * i % 101) for i in range(N)]
SHAPES = {
    "square": lambda i: slice(N),
    "lower": lambda i: slice(i + 1),
    "strictly lower": lambda i: slice(i),
    "upper": lambda i: slice(i, N),
    "strictly upper": lambda i: slice(i + 1, N),
}


def read(path):
    """Return the names of the columns of distances, if they have any, and the matrix."""
    with (
        tempfile.TemporaryDirectory() as scratch,
        open_table(Reading(Path(path), distances=True), Path(scratch)) as table,
    ):
        report = Report(Outputs())
        columns = square_roles(table, ColumnChoice(), None, report).features
        features = mirrored(FeatureReader(table, columns, kernel=Distance("precomputed")))
        assert all("taken for its name" in warning for warning in report.warnings)
        return table.named and features.names, features.with_gaps(slice(0, table.n_rows))


def lines(shape, names, between="\t", matrix=D):
    cells = (
        [*names[i : i + 1], *map("{:.12g}".format, matrix[i, SHAPES[shape](i)])] for i in range(N)
    )
    return [between.join(row) for row in cells]


def write(rows, name="d.txt"):
    Path(name).write_text("\n".join([*rows, ""]))
    return name


@each("shape", SHAPES)
@each(
    "top, names, between",
    [
        ([f"   {N}"], WORDS, "  "),
        ([f"\t{N}"], DIGITS, "\t"),
        (["," + ",".join(WORDS)], WORDS, ","),
        (["Distances", "id;" + ";".join(DIGITS)], DIGITS, ";"),
        ([], WORDS, "\t"),
        ([], DIGITS, " "),
        ([], [], ","),
    ],
    ids=["PHYLIP", "count", "header", "title", "names", "digits", "bare"],
)
def test_squares_and_triangles(shape, top, names, between):
    found, matrix = read(write(top + lines(shape, names, between)))
    assert_array_equal(matrix, D)
    assert found == (names if top or (names and shape != "square") else False)


def wrapped(row):
    cells = row.split()
    return "\n ".join(" ".join(cells[at : at + 6]) for at in range(0, len(cells), 6))


SQUARE = pd.DataFrame(D, WORDS, WORDS)
NUMBERED = pd.DataFrame(WHOLE.astype(int), DIGITS, DIGITS)
PAIRS = SQUARE.stack().rename_axis(["a", "b"]).rename("d").reset_index()
ONCE = PAIRS[np.triu(np.ones((N, N), bool), 1).ravel()]
SAVED = {
    "wrapped.txt": lambda p: write([str(N), *map(wrapped, lines("square", WORDS, " "))], p),
    "mixed.txt": lambda p: write(
        [str(N), *(row.replace(" ", "\t", 1) for row in lines("strictly lower", WORDS, " "))], p
    ),
    "two words.txt": lambda p: write(
        [str(N), *lines("square", [f"{name} rex" for name in WORDS], " ")], p
    ),
    "printed by R.txt": lambda p: write(
        [" ".join(WORDS[:-1]), *lines("strictly lower", WORDS, " ")[1:]], p
    ),
    "padded.csv": lambda p: SQUARE.where(np.tri(N, k=-1) > 0).to_csv(p, header=False),
    "zeros.csv": lambda p: (SQUARE * np.tri(N).T).to_csv(p),
    "commas.csv": lambda p: SQUARE.where(np.tri(N) > 0).to_csv(p, sep=";", decimal=","),
    "numbers and commas.csv": lambda p: write(
        [row.replace(".", ",") for row in lines("strictly lower", DIGITS, ";")], p
    ),
    "triangle.xlsx": lambda p: SQUARE.where(np.tri(N) > 0).to_excel(p, startrow=1, startcol=2),
    "only a header.csv": lambda p: pd.DataFrame(D).to_csv(p, index=False),
    "pairs.csv": lambda p: PAIRS.to_csv(p),
    "pairs once.tsv": lambda p: ONCE.to_csv(p, sep="\t", index=False, header=False),
    "pairs.parquet": lambda p: ONCE[["d", "a", "b"]].to_parquet(p),
    "numbered pairs.txt": lambda p: ONCE.replace(dict(zip(WORDS, DIGITS, strict=True))).to_csv(
        p, sep=" ", index=False, header=False
    ),
}


@each("name", SAVED)
def test_other_forms(name):
    SAVED[name](name)
    assert_array_equal(read(name)[1], D)


@each(
    "save",
    [
        lambda p: NUMBERED.to_csv(p, index_label="snp-dists 0.8"),
        lambda p: NUMBERED.to_csv(p, index_label=False),
        lambda p: NUMBERED.iloc[:, ::-1].to_csv(p),
        lambda p: NUMBERED.to_csv(p, header=False),
        lambda p: NUMBERED.add_prefix("X").to_csv(p, index_label="plot"),
        lambda p: NUMBERED.mask(np.eye(N) > 0).to_csv(p),
    ],
)
def test_whole_distances_under_names_in_digits(save):
    save("d.csv")
    assert_array_equal(read("d.csv")[1], WHOLE)


def test_a_model_of_pairs_places_new_pairs(cli):
    is_new = PAIRS[["a", "b"]].isin(WORDS[-2:])
    PAIRS[~is_new.any(axis=1)].to_csv("d.csv", index=False)
    PAIRS[is_new.b & ~is_new.a].to_csv("new.csv", index=False, header=False)
    assert "a list of 169 pairs" in cli.text("kpca d.csv --distance precomputed --save m")
    found = cli.result("apply m new.csv")
    scores = principal(half_square("cityblock"), POINTS[:-2] / 1024, POINTS[-2:] / 1024, 2)[2]
    assert list(found.name) == WORDS[-2:]
    assert_same_axes(found[["kpc1", "kpc2"]].to_numpy(), scores)


def test_rounding_is_no_fault(cli):
    (SQUARE + np.diag(np.resize([-4e-16, 3e-4], N))).to_csv("d.csv")
    found = cli.report("kpca d.csv --distance precomputed")["eigenvalues"]
    wanted = principal(half_square("cityblock"), POINTS / 1024, POINTS, 2)[0]
    np.testing.assert_allclose(found, wanted, rtol=1e-6)


def without_a_cell(rows, at):
    return [*rows[:at], rows[at].rpartition("\t")[0], *rows[at + 1 :]]


@each(
    "rows, words",
    [
        ([str(N), *lines("square", WORDS)[:-1]], "count 15, as PHYLIP's distances do, but has 14"),
        ([str(N), *without_a_cell(lines("lower", WORDS), 7)], "line 9: the row has 7 distances"),
        (without_a_cell(lines("lower", WORDS), 13), "line 14: the row has 13 distances"),
        (lines("lower", [], matrix=1 - D / 2), "from itself must be 0"),
        (ONCE.drop(17).to_csv(index=False).split(), "no distance between 'site2' and 'site1'"),
        ([*ONCE.to_csv(index=False).split(), "site0,site1,9"], "line 2: the pair 'site0' and"),
    ],
)
def test_faults_are_named(cli, rows, words):
    assert words in cli.error(f"kpca {write(rows)} --distance precomputed")


@each("name", ["zeros.csv", "commas.csv", "mixed.txt", "square.csv"])
def test_distances_given_as_features_draw_a_hint(cli, name):
    SAVED.get(name, SQUARE.to_csv)(name)
    assert "--distance precomputed" in cli.run(f"kpca {name}").stderr


def test_shares_above_the_whole_are_explained(cli):
    SQUARE.to_csv("d.csv")
    assert "some are negative" in cli.text("kpca d.csv --distance precomputed -k 6")
    assert "over 100%" not in cli.text("kpca d.csv --distance precomputed -k 1")


@each("shape", ["square", "lower"])
def test_a_count_above_rows_without_names(shape):
    assert_array_equal(read(write([str(N), *lines(shape, [])]))[1], D)


@each("shape", ["lower", "upper"])
def test_a_bare_triangle_whose_diagonal_is_rounding(shape):
    rounded = D + np.diag(np.resize([-2e-16, 3e-4, -4e-16], N))
    assert_array_equal(read(write(lines(shape, [], matrix=rounded)))[1], rounded)


@each("shape", ["square", "strictly lower"])
def test_phylip_names_may_have_a_number_for_a_word(shape):
    names = ["12", *(f"Strain {i}" for i in range(1, N))]
    rows = [" ".join([names[i], *map("{:.10f}".format, D[i, SHAPES[shape](i)])]) for i in range(N)]
    found, matrix = read(write([str(N), *map(wrapped, rows)]))
    assert found == names
    assert_array_equal(matrix, D)


def test_a_far_sample_does_not_make_its_neighbours_distances_a_diagonal():
    points = np.r_[POINTS[:-1], [[10**6, 0, 0]]] / 8
    matrix = cdist(points, points, "cityblock")
    assert_array_equal(read(write(lines("strictly upper", [], matrix=matrix)))[1], matrix)
