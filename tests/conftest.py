import gc

import matplotlib
import pytest
from hypothesis import HealthCheck, settings

from kernfold._backends import fallback

matplotlib.use("Agg")
pytest.register_assert_rewrite("naive_kernels")
settings.register_profile(
    "kernfold",
    derandomize=True,
    max_examples=40,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
# For a long run by hand: pytest tests/test_fuzzing.py --hypothesis-profile long
settings.register_profile(
    "long", settings.get_profile("kernfold"), derandomize=False, max_examples=8000
)
settings.load_profile("kernfold")


def pytest_collection_finish():
    """Keep the garbage collector from going through the libraries' objects again and again."""
    gc.freeze()
    young, middle, _ = gc.get_threshold()
    gc.set_threshold(young, middle, 100)


@pytest.fixture(autouse=True)
def _every_loop_compiles():
    """Fail a test in which a compiler was given up, since that would hide a fault in a loop."""
    yield
    failed = any(compiler.is_given_up for compiler in fallback.COMPILERS)
    for compiler in fallback.COMPILERS:
        compiler.is_given_up = False
    assert not failed, "a loop could not be compiled"
