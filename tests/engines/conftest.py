import functools

import pytest
from engine_inputs import ENGINES, local_cluster


@pytest.fixture(scope="package")
def cluster():
    with local_cluster() as client:
        yield client


@pytest.fixture(params=list(ENGINES))
def engine(request, tmp_path):
    """Give a function that turns a NumPy array into the input of one engine."""
    with ENGINES[request.param](request, tmp_path) as send:
        send = functools.partial(send)
        send.name = request.param
        yield send
