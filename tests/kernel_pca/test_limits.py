"""Limits that a fit keeps to, or says that it cannot: memory, a share, the input's precision."""

import json
import subprocess
import sys
import warnings

import numpy as np
import pytest
from memory import peak_bytes
from naive_kernels import rows
from tables import centred_matrix, leading_values

import kernfold
from kernfold import KernelPCA
from kernfold._runtime import machine


def normal(n, d):
    return np.random.default_rng(0).standard_normal((n, d))


@pytest.mark.parametrize(
    ("d", "arguments"),
    [
        (16, {"rank": 1000}),
        (16, {"rank": 250, "n_jobs": 16}),
        (200, {"rank": 300, "gamma": 0.004}),
        (16, {}),
        (3, {"gamma": 0.03, "n_jobs": 16}),
    ],
)
def test_the_whole_fit_keeps_to_the_memory_limit(d, arguments):
    X, model = normal(5000, d), KernelPCA(3, **{"gamma": 0.06} | arguments, memory_limit="20MB")
    with warnings.catch_warnings(action="ignore"):
        assert peak_bytes(lambda: model.fit(X)) < 20e6


@pytest.mark.parametrize(
    ("kind", "n"), [(KernelPCA, 2000), (kernfold.KernelDiscriminantAnalysis, 1000)]
)
def test_a_rank_that_memory_cuts_down_is_said(kind, n):
    X = normal(n, 16)
    with pytest.warns(kernfold.ConvergenceWarning, match="room for .* not for rank=400"):
        model = kind(1, gamma=None, rank=400, memory_limit="5MB").fit(X, X[:, 0] > 0)
    assert model.solve_report_.rank < 400


def test_a_share_that_the_rank_cannot_explain_is_said():
    with pytest.warns(kernfold.ConvergenceWarning, match="Raise rank") as caught:
        model = KernelPCA(0.99, gamma=1 / 12, rank=40).fit(normal(800, 12))
    assert f"{model.explained_variance_ratio_.sum():.1%}" in str(caught[0].message)
    assert KernelPCA(0.2, gamma=1 / 12, rank=40).fit(normal(800, 12)).n_components_ < 40


@pytest.mark.parametrize("n", [150, 900])
@pytest.mark.parametrize("form", ["matrix", "callable", "rows"])
def test_half_precision_makes_no_components_of_its_rounding(form, n):
    Z = rows(n, 4)
    kernel, X = {
        "matrix": ("precomputed", (Z @ Z.T).astype("f2")),
        "callable": (lambda A, B: (A @ B.T).astype("f2"), Z),
        "rows": ("linear", (Z @ normal(4, 9)).astype("f2")),
    }[form]
    model = KernelPCA(7, kernel=kernel).fit(X)
    assert np.count_nonzero(model.eigenvalues_) == 4
    assert model.explained_variance_ratio_.sum() == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize(
    ("own", "files"),
    [
        ("0::/slurm/job_7/step_0", {"slurm/job_7/memory.max": 6000, "slurm/memory.max": "max"}),
        ("0::/a.slice/b.service", {"a.slice/b.service/memory.high": 6000, "memory.max": 9000}),
        ("5:cpu:/\n4:memory:/job/task", {"memory/job/memory.limit_in_bytes": 6000}),
        ("4:memory:/docker/3f2a", {"memory/memory.limit_in_bytes": 6000}),
    ],
)
def test_the_default_limit_follows_the_control_groups(own, files, tmp_path, monkeypatch):
    for name, text in (files | {"own": own, "other/memory.max": 10}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(machine, "_CGROUPS", tmp_path)
    monkeypatch.setattr(machine, "_OWN_CGROUPS", tmp_path / "own")
    assert machine.default_memory_limit.__wrapped__() == 3000


NO_EXECUTABLE_MEMORY = """
from llvmlite import binding
def denied():
    raise PermissionError(1, "cannot allocate executable memory")
binding.check_jit_execution, binding.create_mcjit_compiler = denied, None
"""
NO_TYPED_POINTERS = """
from llvmlite import ir
del ir.Type.as_pointer
"""
FAULTS = {
    "absent": "sys.modules['llvmlite'] = None",
    "denied": NO_EXECUTABLE_MEMORY,
    "no typed pointers": NO_TYPED_POINTERS,
    "no ir": "sys.modules['llvmlite.ir'] = None",
}
FITS = """
import contextlib, io, json, sys
import numpy as np
X, outcomes = np.load(sys.argv[1]), {}
for name, fault in json.loads(sys.argv[2]).items():
    for module in list(sys.modules):
        if module.split(".")[0] in ("kernfold", "llvmlite"):
            del sys.modules[module]
    with contextlib.redirect_stderr(io.StringIO()) as said:
        exec(fault)
        import kernfold
        model, wide = kernfold.KernelPCA(gamma=0.5).fit(X), np.tile(X, 20)
        values = [model.eigenvalues_[0], (model.transform(X)[:, 0] ** 2).sum()]
        values.append(kernfold.KernelPCA(gamma=0.5, rank=400).fit(X).eigenvalues_[0])
        accuracy = kernfold.LDA().fit(wide, X[:, 0] > 0).score(wide, X[:, 0] > 0)
    outcomes[name] = values, accuracy, said.getvalue()
print(json.dumps(outcomes))
"""


@pytest.fixture(scope="module")
def without_a_compiler(tmp_path_factory):
    """Return the true eigenvalue, and the outcome of the fits under each fault.

    One process serves all the faults, and imports kernfold and llvmlite afresh for each.
    """
    np.save(path := tmp_path_factory.mktemp("faults") / "X.npy", X := rows(1200))
    command = [sys.executable, "-Walways", "-c", FITS, path, json.dumps(FAULTS)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return leading_values(centred_matrix(X, 0.5)[0], 1)[0], json.loads(done.stdout)


@pytest.mark.parametrize("fault", FAULTS)
def test_numpy_takes_over_with_one_warning_where_nothing_compiles(fault, without_a_compiler):
    true_value, outcomes = without_a_compiler
    values, accuracy, said = outcomes[fault]
    assert values == pytest.approx([true_value] * 3)
    assert accuracy > 0.95
    assert said.count("NumPy takes over") == 1
