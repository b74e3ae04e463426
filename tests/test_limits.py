"""A small file that stands for a huge one is refused at once, and in little memory."""

import gzip
import io
import json
import subprocess
import sys

import numpy as np
import openpyxl
import pytest
from open_document import write_ods

import kernfold
from kernfold._store import file

IN_LITTLE_MEMORY = """
import json, resource, sys
from pathlib import Path

import python_calamine

import kernfold
from kernfold.cli.errors import UsageError
from kernfold.cli.options.job import Reading
from kernfold.cli.tables import open_table

kernfold.LDA
pages = int(Path("/proc/self/statm").read_text().split()[5])
room = pages * resource.getpagesize() + 400 * 2**20
resource.setrlimit(resource.RLIMIT_DATA, (room, room))
errors = {}
for path in Path().iterdir():
    try:
        if path.suffix == ".model":
            kernfold.load(path)
        else:
            open_table(Reading(path), Path()).__enter__()
    except (UsageError, kernfold.ModelFileError) as error:
        errors[path.name] = str(error)
print(json.dumps(errors))
"""
X = np.random.default_rng(0).normal(size=(12, 2))


def workbook(path, far):
    book = openpyxl.Workbook()
    for row in X.tolist():
        book.active.append(row)
    book.active[far] = "x"
    book.save(path)


def open_document(path):
    cell = '<table:table-cell office:value-type="float" office:value="1"/>'
    rows = (
        f"<table:table-row>{cell}</table:table-row>"
        '<table:table-row table:number-rows-repeated="999998"><table:table-cell/></table:table-row>'
        f'<table:table-row><table:table-cell table:number-columns-repeated="49"/>{cell}'
        "</table:table-row>"
    )
    write_ods(path, rows)


def model(path, old, new, kind=kernfold.LDA):
    """Save a model, and change the text of its manifest in such a way that the checksum holds."""
    kind().fit(X, ["a", "b"] * 6).save(path)
    manifest, arrays = file.read(path)
    text = json.dumps(manifest)
    assert old in text
    text = text.replace(old, new)
    metadata = {"kernfold": text, "sha256": file._checksum(text, arrays)}
    path.write_bytes(file.safetensors.numpy.save(arrays, metadata))


def nested(depth):
    return '{"kind": "list", "items": [' * depth + "]}" * depth


def sparse_arff(path):
    header = "".join(f"@attribute a{j} real\n" for j in range(20_000))
    path.write_text(f"{header}@data\n" + "{}\n" * 30_000)


FILES = {
    "cells.csv.gz": (
        lambda p: p.write_bytes(gzip.compress(b"a,b\n1,2\n" + b"1," * 10**7, 1)),
        "line 3 is too long",
    ),
    "letters.csv.gz": (
        lambda p: p.write_bytes(gzip.compress(b"x" * 10**7, 1) * 100),
        "line 1 is too long",
    ),
    "quotes.csv.gz": (
        lambda p: p.write_bytes(gzip.compress(b'"\n",' + b"11," * 500_000, 1) * 100),
        "a quote is opened",
    ),
    "stray.xlsx": (lambda p: workbook(p, "M1048576"), "row 1,048,576 and column 13, but has"),
    "corner.xlsx": (lambda p: workbook(p, "XFD1048576"), "column 16,384, but has only 25 values"),
    "stray.ods": (open_document, "row 1,000,000 and column 50"),
    "sparse.arff": (sparse_arff, "536,870,912 cells"),
    "labels.model": (lambda p: model(p, '"<U1"', '"<U150000000"'), "labels are declared so long"),
    "records.model": (lambda p: model(p, '"<U1"', '"(99999999,)f8"'), "damaged"),
    "roots.model": (
        lambda p: model(p, '"roots": 2', '"roots": 999999999', kernfold.QDA),
        "damaged",
    ),
    "deep.model": (lambda p: model(p, '"n_jobs": null', f'"n_jobs": {nested(600)}'), "damaged"),
    "deeper.model": (lambda p: model(p, '"n_jobs": null', f'"n_jobs": {nested(10**5)}'), "damaged"),
}


@pytest.fixture(scope="module")
def errors(tmp_path_factory):
    """Open all the files in one process, which may grow by 400 MiB and run for a minute."""
    folder = tmp_path_factory.mktemp("limits")
    for name, (write, _) in FILES.items():
        write(folder / name)
    command = [sys.executable, "-c", IN_LITTLE_MEMORY]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's cap on a process's memory")
@pytest.mark.parametrize("name", FILES)
def test_a_file_past_a_limit_is_refused(errors, name):
    assert FILES[name][1] in errors[name]


def test_a_model_that_could_not_be_loaded_is_not_saved():
    def fitted(width):
        model = kernfold.LDA().fit(X, ["a", "b"] * 6)
        model.classes_ = model.classes_.astype(f"U{width}")
        return model

    fitted(100_000).save(stored := io.BytesIO())
    assert kernfold.load(io.BytesIO(stored.getvalue())).classes_.dtype == "U100000"
    with pytest.raises(kernfold.ModelFileError, match="labels are declared so long"):
        fitted(9_000_000).save(io.BytesIO())
