"""The model file: what it keeps, what it refuses, and files written by earlier releases."""

import copy
import dataclasses
import io
import json
import os
import pickle
from pathlib import Path

import numpy as np
import pytest
import sklearn
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from naive_kernels import rows
from saved.models import MODELS, ONLY_PICKLED, outputs
from sklearn.metrics.pairwise import linear_kernel

import kernfold
from kernfold import KernelPCA, kernels
from kernfold._store import codec, entries, file, migrations, schema

SAVED = Path(__file__).parent / "saved"
FILES, PICKLES = (sorted(SAVED.glob(f"v*/*.{suffix}")) for suffix in ("kernfold", "pickle"))
X = rows(60)


def short_name(path):
    return f"{path.parent.name}/{path.name}"


def opened(path):
    return pickle.loads(path.read_bytes()) if path.suffix == ".pickle" else kernfold.load(path)


@pytest.mark.parametrize("path", FILES + PICKLES, ids=short_name)
def test_a_model_of_each_format_version_still_gives_its_outputs(path):
    wanted = json.loads(path.with_suffix(".json").read_text())
    model = opened(path)
    got = outputs(model)
    sklearn.clone(model)  # which reads every argument, those added since too
    for name, want in wanted.items():
        if np.array(want).dtype.kind == "f":
            np.testing.assert_allclose(got[name], want, rtol=1e-7, atol=1e-9, err_msg=name)
        else:
            assert got[name] == want, name


@pytest.mark.parametrize("version", range(1, file.FORMAT_VERSION + 1))
def test_every_class_is_kept_in_every_version(version):
    files, pickles = (
        [p for p in paths if p.parent.name == f"v{version}"] for paths in (FILES, PICKLES)
    )
    public = [getattr(m, name) for m in (kernfold, kernfold.compat) for name in m.__all__]
    if version < 3:
        public.remove(kernfold.KernelRDA)  # It came with format 3.
    for paths, method in ((files, "save"), (pickles, "fit")):
        assert {type(opened(path)) for path in paths} == {k for k in public if hasattr(k, method)}
    if version == file.FORMAT_VERSION:
        assert {path.stem for path in files} >= set(MODELS)
        assert {path.stem for path in pickles} >= set(MODELS | ONLY_PICKLED)


@pytest.mark.parametrize("name", MODELS)
def test_a_loaded_model_gives_the_same_bits(name, tmp_path):
    model = MODELS[name]()
    want = outputs(model)
    for compact in (False, model.__sklearn_is_fitted__()):
        model.save(tmp_path / "model", compact=compact)
        twin = kernfold.load(tmp_path / "model")
        got = outputs(twin)
        assert json.dumps(got) == json.dumps({key: want[key] for key in (got if compact else want)})
        assert twin.get_params() == model.get_params()


def nodes(tree):
    """Yield every array that a manifest describes."""
    if isinstance(tree, dict) and tree.get("kind") in ("array", "labels"):
        yield tree
    elif isinstance(tree, dict | list):
        for branch in tree.values() if isinstance(tree, dict) else tree:
            yield from nodes(branch)


@pytest.mark.parametrize("path", FILES, ids=short_name)
def test_an_array_cut_short_is_refused_although_the_checksum_holds(path, tmp_path, monkeypatch):
    manifest, stored = file.read(path)
    monkeypatch.setattr(os, "fsync", lambda _descriptor: None)
    file.write(tmp_path / "whole", manifest, stored)
    kernfold.load(tmp_path / "whole")
    cuts = [(node, axis) for node in nodes(manifest) for axis in np.flatnonzero(node["shape"])]
    assert len(cuts) >= len(stored) > 0
    for node, axis in cuts:
        whole = dict(node)
        kept = dict(stored)
        short = np.delete(codec.decode(node, stored), -1, axis)
        kept.pop(node.get("key"), None)
        node.update(codec.encode(short, kept, node.get("key")))
        file.write(tmp_path / "short", manifest, kept)
        node.update(whole)
        with pytest.raises(kernfold.ModelFileError, match="damaged"):
            kernfold.load(tmp_path / "short")


@pytest.mark.parametrize("name", MODELS | ONLY_PICKLED)
def test_the_schema_knows_all_that_a_fit_learns(name):
    model = (MODELS | ONLY_PICKLED)[name]()
    assert set(model._learned()) <= {e.attribute or key for key, e in model._schema.items()}
    if "callable" not in name:
        schema.checked_sizes(model._schema, model._learned(), {})
    assert json.dumps(outputs(pickle.loads(pickle.dumps(model)))) == json.dumps(outputs(model))


def records(group):
    for entry in group.values():
        if dataclasses.is_dataclass(entry.kind):
            yield entry
        yield from records(entry.parts)


def test_the_schema_knows_every_field_of_every_record():
    found = [entry for path in PICKLES for entry in records(opened(path)._schema)]
    assert len({entry.kind for entry in found}) > 10
    for entry in found:
        stored = {part.attribute or name for name, part in entry.parts.items()}
        assert stored == {field.name for field in dataclasses.fields(entry.kind)}, entry.kind


class Annotated(KernelPCA):
    def __getstate__(self):
        state = super().__getstate__()
        state.pop("log_", None)
        return state


@pytest.mark.parametrize("twin_of", [copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))])
def test_copies_keep_what_others_have_set(twin_of):
    with sklearn.config_context(enable_metadata_routing=True):
        model = Annotated(kernel=linear_kernel).set_output(transform="pandas")
        model.set_fit_request(sample_weight="w")
        assert vars(twin_of(model)).keys() == vars(model).keys()
        model.fit(X)
        model.report = "mine"
        model._own_ = {"a": 1}
        model.median_ = 2
        model.log_ = lambda: None
        model.eigenvectors_ = None
        twin = twin_of(model)
        assert (twin.report, twin._own_, twin.median_) == ("mine", {"a": 1}, 2)
        assert vars(twin).keys() == vars(model).keys() - {"log_"}
        assert twin.transform(X).equals(model.transform(X))
        for other in (twin, sklearn.clone(twin)):
            assert other.get_metadata_routing().fit.requests == {"sample_weight": "w"}


def test_a_file_keeps_fitted_attributes_of_the_users_own_but_no_broken_model(tmp_path):
    model = KernelPCA().fit(X)
    model.median_ = np.median(X, axis=0)
    model.save(tmp_path / "model")
    np.testing.assert_array_equal(kernfold.load(tmp_path / "model").median_, model.median_)
    model.eigenvalues_ = model.eigenvalues_[:1]
    with pytest.raises(kernfold.ModelFileError, match="'eigenvalues_' has the wrong shape"):
        model.save(tmp_path / "model")


def test_a_kernel_may_hold_kernels(monkeypatch):
    Pair = dataclasses.make_dataclass("Pair", ["first", "others"], frozen=True)
    monkeypatch.setitem(codec._KERNELS, "Pair", Pair)
    kernel = Pair(kernels.RBF(0.5), (kernels.Linear(), Pair(kernels.Polynomial(2), (0, "age"))))
    assert codec.decode(json.loads(json.dumps(codec.encode(kernel, {}, "kernel"))), {}) == kernel


def test_an_entry_that_was_not_stored_takes_its_default():
    late = entries.Entry(float, default=lambda fields: 2 * fields["early"])
    group = {"g": entries.Entry(dict, parts={"early": entries.Entry(float), "late": late})}
    assert entries.build(group, {"g/early": 1.5}) == {"g": {"early": 1.5, "late": 3.0}}
    assert entries.build(group, {}) == {}


# This is Hypothesis's default alphabet, which takes seconds to build from the name of its codec.
strings = st.text(st.characters(exclude_categories=["Cs"]))
plain = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | strings,
    lambda inner: st.lists(inner) | st.tuples(inner) | st.dictionaries(st.integers(), inner),
    max_leaves=8,
)


@given(plain, arrays(st.sampled_from(["f8", "f4", "i2", "?", "U3", "M8[s]"]), (2, 3)))
def test_values_come_back_as_they_went(value, array):
    kept = {}
    node = json.loads(json.dumps(codec.encode([value, array, array.T], kept, "name")))
    again, *twins = codec.decode(node, kept)
    assert again == value
    for twin, original in zip(twins, (array, array.T), strict=True):
        np.testing.assert_array_equal(twin, original, strict=True)


def test_every_flipped_byte_is_noticed_or_harmless(tmp_path):
    path = tmp_path / "model"
    model = KernelPCA(kernel=kernels.RBF(0.3)).fit(X[:8])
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
        patch.setattr(migrations, "FORMAT_VERSION", file.FORMAT_VERSION)
        KernelPCA().fit(X).save(tmp_path / "model")
        (tmp_path / "model.pickle").write_bytes(pickle.dumps(KernelPCA().fit(X)))
    for path in tmp_path.iterdir():
        with pytest.raises(kernfold.ModelFileError, match="Upgrade kernfold"):
            opened(path)


def test_a_model_goes_to_and_from_where_an_open_file_stands(tmp_path):
    model = KernelPCA().fit(X)
    with open(tmp_path / "bundle", "w+b") as bundle:
        bundle.write(b"head")
        model.save(bundle)
        bundle.seek(4)
        np.testing.assert_array_equal(kernfold.load(bundle).transform(X), model.transform(X))
        with pytest.raises(kernfold.ModelFileError, match="damaged"):
            kernfold.load(bundle)
    for wrong in (bundle, io.StringIO("text")):
        for use in (model.save, kernfold.load):
            with pytest.raises(kernfold.ModelFileError, match=r'open in mode "[rw]b"'):
                use(wrong)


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
