"""The model file: what it keeps, what it refuses, and files written by earlier releases."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from naive_kernels import rows
from saved.models import MODELS, outputs

import kernfold
from kernfold import KernelPCA, kernels
from kernfold._store import codec, file

SAVED = Path(__file__).parent / "saved"
X = rows(60)


@pytest.mark.parametrize("path", sorted(SAVED.glob("v*/*.kernfold")), ids=lambda p: p.stem)
def test_a_file_of_each_format_version_still_gives_its_outputs(path):
    wanted = json.loads(path.with_suffix(".json").read_text())
    got = outputs(kernfold.load(path))
    for name, want in wanted.items():
        if np.array(want).dtype.kind == "f":
            np.testing.assert_allclose(got[name], want, rtol=1e-7, atol=1e-9, err_msg=name)
        else:
            assert got[name] == want, name


def test_every_class_has_a_file_of_the_current_version():
    folder = SAVED / f"v{file.FORMAT_VERSION}"
    assert {path.stem for path in folder.glob("*.kernfold")} >= set(MODELS)
    kinds = {type(kernfold.load(path)) for path in folder.glob("*.kernfold")}
    public = (getattr(kernfold, name) for name in kernfold.__all__)
    assert kinds == {kind for kind in public if hasattr(kind, "save")}


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("compact", [False, True])
def test_a_loaded_model_gives_the_same_bits(name, compact, tmp_path):
    model = MODELS[name]()
    model.save(tmp_path / "model", compact=compact)
    twin = kernfold.load(tmp_path / "model")
    want, got = outputs(model), outputs(twin)
    assert json.dumps(got) == json.dumps({key: want[key] for key in (got if compact else want)})
    assert twin.get_params() == model.get_params()


plain = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
    lambda inner: st.lists(inner) | st.tuples(inner) | st.dictionaries(st.integers(), inner),
    max_leaves=8,
)


@given(plain, arrays(st.sampled_from(["f8", "f4", "i2", "?", "U3", "M8[s]"]), (2, 3)))
def test_values_come_back_as_they_went(value, array):
    kept = {}
    node = json.loads(json.dumps(codec.encode([value, array, array.T], kept, {})))
    again, *twins = codec.decode(node, kept, {})
    assert again == value
    for twin, original in zip(twins, (array, array.T), strict=True):
        np.testing.assert_array_equal(twin, original, strict=True)


def test_every_flipped_byte_is_noticed_or_harmless(tmp_path):
    path, model = tmp_path / "model", KernelPCA(kernel=kernels.RBF(0.3)).fit(X[:8])
    model.save(path)
    good = path.read_bytes()
    for at in range(0, len(good), 7):
        path.write_bytes(good[:at] + bytes([good[at] ^ 1]) + good[at + 1 :])
        try:
            twin = kernfold.load(path)
        except kernfold.ModelFileError:
            continue
        np.testing.assert_array_equal(twin.transform(X), model.transform(X))


def test_a_file_from_a_later_release_says_to_upgrade(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(file, "FORMAT_VERSION", file.FORMAT_VERSION + 1)
        KernelPCA().fit(X).save(tmp_path / "model")
    with pytest.raises(kernfold.ModelFileError, match="Upgrade kernfold"):
        kernfold.load(tmp_path / "model")


def test_a_failed_save_leaves_the_old_file_and_no_other(tmp_path, monkeypatch):
    path = tmp_path / "model"
    KernelPCA().fit(X).save(path)
    old = path.read_bytes()
    with pytest.raises(kernfold.InvalidParameterError, match="kernel"):
        KernelPCA(kernel=lambda A, B: A @ B.T).fit(X).save(path)

    def full_disk(_descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(kernfold.ModelFileError, match="No space"):
        KernelPCA(3).fit(X).save(path)
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], old)
