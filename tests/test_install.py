"""The wheel, away from the checkout and with nowhere to write."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


def run(*arguments, **options):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run("-m", "hatchling", "build", "--target", "wheel", "--directory", folder, cwd=ROOT)
    return next(folder.glob("*.whl"))


def test_the_wheel_is_pure_python_and_typed(wheel):
    names = zipfile.ZipFile(wheel).namelist()
    assert wheel.name.endswith("-py3-none-any.whl")
    assert {"kernfold/py.typed", "kernfold/cli/report/page.html"} <= set(names)
    assert {name.split("/")[0].split("-")[0] for name in names} == {"kernfold"}


def test_the_demo_runs_from_a_read_only_install(wheel, tmp_path):
    site, blocked = tmp_path / "site", tmp_path / "blocked"
    zipfile.ZipFile(wheel).extractall(site)
    # A file in the place of each cache folder stops even a user whom permissions do not.
    for path in [blocked, *(init.with_name("__pycache__") for init in site.rglob("__init__.py"))]:
        path.touch()
    places = dict.fromkeys(["HOME", "XDG_CACHE_HOME"], str(blocked))
    environment = os.environ | places | {"PYTHONPATH": str(site)}
    options = {"cwd": tmp_path, "env": environment}
    assert str(site) in run("-c", "import kernfold; print(kernfold.__file__)", **options)
    report = json.loads(run("-m", "kernfold", "demo", "--json", **options))
    assert report["swiss_roll"]["rows"] == 200_000 and "low rank" in report["swiss_roll"]["route"]
    assert all(report[part]["error_bound"] <= 1e-10 for part in ("digits", "swiss_roll"))
    assert report["patches"]["rows"] > 500_000 and report["patches"]["error_estimate"] <= 1e-4
    assert report["digits_lda"]["accuracy"] > 0.93 and not report["warnings"]
    assert report["written"] == ["kernfold-demo.png"]
    assert sorted(os.listdir(tmp_path)) == ["blocked", "kernfold-demo.png", "site"]
    assert (tmp_path / "kernfold-demo.png").stat().st_size > 10_000
