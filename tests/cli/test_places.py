"""`--device` and `--scheduler` change where the work is done, and not the result."""

import socket
import sys

import pandas as pd
import pytest

from kernfold.cli import compute

FITS = ["kpca t.csv --label y", "lda t.csv --label y"]


@pytest.fixture(scope="module")
def cluster():
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=1,
        processes=False,
        protocol="tcp",
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        worker_dashboard_address="127.0.0.1:0",
    ) as cluster:
        yield cluster


def assert_same_there(cli, fit, place):
    cli.text(f"{fit} -o here.csv")
    cli.text(f"{fit} -o there.csv --save m {place}")
    cli.text(f"apply m t.csv -o applied.csv {place}")
    for name in ("there.csv", "applied.csv"):
        pd.testing.assert_frame_equal(pd.read_csv(name), pd.read_csv("here.csv"), atol=1e-7)


@pytest.mark.parametrize("fit", FITS)
def test_on_a_device(cli, frame, fit):
    pytest.importorskip("torch")
    assert_same_there(cli, fit, "--device cpu")


@pytest.mark.parametrize("fit", FITS)
def test_on_a_cluster(cli, frame, cluster, fit):
    before = cluster.scheduler.n_tasks
    assert_same_there(cli, fit, f"--scheduler {cluster.scheduler_address}")
    assert cluster.scheduler.n_tasks > before


def test_an_address_with_no_scheduler_is_reported(cli, frame, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(compute, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        assert "No Dask scheduler answers" in cli.error(f"kpca t.csv --scheduler {address}")


@pytest.mark.parametrize(
    ("module", "flag", "extra"),
    [("torch", "--device", "torch"), ("distributed", "--scheduler", "dask")],
)
def test_a_missing_extra_is_named(cli, frame, monkeypatch, module, flag, extra):
    monkeypatch.setitem(sys.modules, module, None)
    assert f".[{extra}]" in cli.error(f"kpca t.csv {flag} anywhere")
