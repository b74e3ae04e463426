"""What each step imports. One fresh process takes all the steps, since starting one is slow."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = """
import json, pickle, sys, traceback

seen = {}

import kernfold
seen["at the start"] = list(sys.modules)

with open(sys.argv[1], "rb") as file:
    seen["rank of an old pickle"] = pickle.load(file).solve_report_.rank

import numpy
kernfold.KernelPCA().fit(numpy.random.default_rng(0).normal(size=(1000, 3)))
seen["after a fit"] = list(sys.modules)

from kernfold import plot
display = plot.DataEmbeddingDisplay([[1, 2, 3], [4, 5, 6]], [[1, 2], [3, 4]], [0.5, 1])
seen["before drawing"] = list(sys.modules)

from matplotlib.figure import Figure
display.plot(Figure().subplots())
seen["after drawing"] = list(sys.modules)

try:
    import kernfold.onnx
except ImportError:
    seen["error of onnx"] = traceback.format_exc().splitlines()[-1]

print(json.dumps(seen))
"""


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    """Run the script beside a skl2onnx that does not suit scikit-learn."""
    folder = tmp_path_factory.mktemp("imports")
    (folder / "skl2onnx.py").write_text("from sklearn.linear_model import RemovedClassifier")
    path = os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))
    words = [sys.executable, "-c", SCRIPT, Path(__file__).parent / "saved/v1/kernel-lda.pickle"]
    environment = os.environ | {"PYTHONPATH": path}
    done = subprocess.run(words, capture_output=True, text=True, env=environment)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_an_old_pickle_opens_in_a_fresh_process_and_the_table_of_old_names_imports_nothing(seen):
    assert not {"numpy", "sklearn"} & set(seen["at the start"])
    assert seen["rank of an old pickle"] == 12


def test_a_small_fit_imports_nothing_heavy(seen):
    assert not {"torch", "dask", "matplotlib", "duckdb", "typer"} & set(seen["after a fit"])


def test_matplotlib_is_imported_only_to_draw_and_pyplot_only_without_axes(seen):
    assert "matplotlib" not in seen["before drawing"]
    assert "matplotlib.pyplot" not in seen["after drawing"]


def test_an_unsuitable_skl2onnx_gives_an_error_with_the_cause_and_the_remedy(seen):
    error = seen["error of onnx"]
    assert error.startswith("ImportError: kernfold.onnx needs skl2onnx")
    assert "RemovedClassifier" in error
    assert 'pip install ".[onnx]"' in error
