"""Whatever a table or a model file holds, only kernfold's own errors come out of reading it."""

import contextlib
import copy
import functools
import io
import json
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
from hypothesis import given, settings
from hypothesis import strategies as st

import kernfold
from kernfold._store import file
from kernfold.cli.errors import UsageError
from kernfold.cli.options.job import Reading
from kernfold.cli.tables import open_table

fewer = settings(max_examples=settings().max_examples // 4)
FRAME = pd.DataFrame(np.arange(16).reshape(4, 4) / 4, [*"pqrs"], [*"pqrs"]).assign(y=[*"abab"])
TEXTS = [
    ("t.csv", FRAME.to_csv()),
    ("t.csv", "Title\n" + FRAME.to_csv(sep=";", decimal=",") + "Total;1;2;3;4;\n"),
    ("t.txt", "4\np\nq 1\nr 2 3\ns 4 5 6\n"),
    ("t.txt", "\t7\t8\t9\n7\t0\t1\t2\n8\t1\t0\t3\n9\t2\t3\t0\n"),
    ("t.txt", "0 1 2 3\n0 4 5\n0 6\n0\n"),
    ("t.csv", "a,b,d\np,q,1\np,r,2\nq,r,3\np,p,0\n"),
    ("t.arff", "@relation r\n@attribute a real\n@attribute 'b' {x,y}\n@data\n1,x\n{0 2,1 y},{3}\n"),
]
PIECES = [
    *",;\t |\n\r\"'%{}?#-.0\\\0\x1e\x1f\f\xa0é٣²",
    "",
    "\n\n",
    "12",
    "1e999",
    "NA",
    "id",
    "sep=;",
]
OPTIONS = st.fixed_dictionaries(
    {},
    optional={
        "transpose": st.booleans(),
        "distances": st.just(True),
        "fitted_names": st.just(("p", "q")),
        "no_samples": st.just(("q",)),
        "header": st.booleans(),
    },
)


def edits(pieces):
    """Return a strategy for a few places, each with a length to cut and a piece to put there."""
    return st.lists(
        st.tuples(st.integers(0, 10**4), st.sampled_from([0, 1, 1, 3, 20]), pieces), max_size=5
    )


def edited(content, changes):
    for place, length, piece in changes:
        at = place % (len(content) + 1)
        content = content[:at] + piece + content[at + length :]
    return content


def read_or_refuse(name, content, options):
    """Read every cell. A table that opens must have as many rows of them as it says."""
    with tempfile.TemporaryDirectory() as folder, contextlib.suppress(UsageError):
        path = Path(folder, name)
        path.write_bytes(content)
        with open_table(Reading(path, **options), Path(folder)) as table:
            everything = range(len(table.names))
            assert sum(len(table.texts(span, everything)) for span in table.spans) == table.n_rows
            if columns := table.numeric(everything):
                table.require_numbers(columns)
                assert table.numbers(table.spans[0], columns).shape[1] == len(columns)


@given(st.sampled_from(TEXTS), edits(st.sampled_from(PIECES)), OPTIONS)
def test_text(sample, changes, options):
    name, text = sample
    read_or_refuse(name, edited(text, changes).encode(), options)


@functools.cache
def binary(name):
    content = io.BytesIO()
    if name == "t.npy":
        np.save(content, FRAME.to_records(index=False, column_dtypes={"y": "U1"}))
    elif name == "t.parquet":
        FRAME.to_parquet(content, compression=None)
    else:
        FRAME.to_excel(content)
    return content.getvalue()


@fewer
@given(st.sampled_from(["t.npy", "t.parquet", "t.xlsx"]), edits(st.binary(min_size=1, max_size=1)))
def test_bytes(name, changes):
    read_or_refuse(name, edited(binary(name), changes), {})


@fewer
@given(st.integers(0, 20), edits(st.sampled_from([b"", b"9", b"99999", b"Z", b"<", b'"', b"-"])))
def test_the_parts_of_a_workbook(which, changes):
    content = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(binary("t.xlsx"))) as old, zipfile.ZipFile(content, "w") as new:
        parts = [name for name in old.namelist() if "sheet1" in name or "workbook" in name]
        for name in old.namelist():
            is_chosen = name == parts[which % len(parts)]
            new.writestr(name, edited(old.read(name), changes if is_chosen else []))
    read_or_refuse("t.xlsx", content.getvalue(), {})


MODELS = sorted((Path(__file__).parent / "saved").glob("v*/*.kernfold"))
VALUES = [
    None,
    True,
    -1,
    0,
    2,
    10**9,
    10**400,
    0.5,
    float("inf"),
    "",
    "O",
    "<U0",
    ">f8",
    "T",
    "kernel",
]
VALUES += [
    "list",
    "labels",
    "record",
    "Sum",
    "KernelPCA",
    [],
    [10**9, 10**9],
    [[]],
    {},
    {"kind": "dict"},
]


def places(tree):
    """Yield each list or object in some JSON, with each of its keys."""
    if isinstance(tree, dict | list):
        for key in tree if isinstance(tree, dict) else range(len(tree)):
            yield tree, key
            yield from places(tree[key])


@settings(max_examples=3 * settings().max_examples)
@given(st.sampled_from(MODELS), st.randoms(use_true_random=False), st.integers(1, 3))
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_manifest_whose_checksum_holds(path, random, count):
    manifest, arrays = file.read(path)
    for _ in range(count):
        found = list(places(manifest))
        tree, key = random.choice(found)
        other, other_key = random.choice(found)
        tree[key] = copy.deepcopy(random.choice([random.choice(VALUES), other[other_key]]))
    text = json.dumps(manifest)
    content = safetensors.numpy.save(
        arrays, {"kernfold": text, "sha256": file._checksum(text, arrays)}
    )
    with contextlib.suppress(kernfold.ModelFileError):
        assert type(kernfold.load(io.BytesIO(content))).__name__ == manifest["class"]


@given(st.sampled_from(MODELS), edits(st.binary(max_size=2)))
def test_the_bytes_of_a_model(path, changes):
    with contextlib.suppress(kernfold.ModelFileError):
        loaded = kernfold.load(io.BytesIO(edited(path.read_bytes(), changes)))
        assert repr(loaded) == repr(kernfold.load(path))
