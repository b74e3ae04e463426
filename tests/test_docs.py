"""The Python blocks of the README and the manual run, and docstrings match signatures."""

import inspect
import re
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import kernfold

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize(
    "page", [p for p in PAGES if BLOCK.search(p.read_text("utf-8"))], ids=lambda page: page.name
)
def test_the_examples_of_a_page_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, namespace = page.read_text("utf-8"), {"__name__": "page"}
    for block in BLOCK.finditer(text):
        if "kernfold.onnx" in block[1]:
            pytest.importorskip("skl2onnx", exc_type=ImportError)
        lines_before = "\n" * text.count("\n", 0, block.start(1))
        exec(compile(lines_before + block[1], str(page), "exec"), namespace)
    plt.close("all")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


PUBLIC = [getattr(kernfold, name) for name in kernfold.__all__]
PUBLIC += [getattr(m, name) for m in (kernfold.compat, kernfold.kernels) for name in m.__all__]


@pytest.mark.parametrize(
    "thing", [t for t in PUBLIC if not (isinstance(t, type) and issubclass(t, BaseException))]
)
def test_every_argument_is_documented(thing):
    entries = re.findall(r"^(\w+(?:, \w+)*)(?: : .*)?$", inspect.getdoc(thing), re.MULTILINE)
    assert set(inspect.signature(thing).parameters) <= set(", ".join(entries).split(", "))
