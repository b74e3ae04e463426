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
settings.load_profile("kernfold")


@pytest.fixture(autouse=True)
def _every_loop_compiles():
    """Fail a test in which NumPy took over, since that would hide a fault in a loop."""
    yield
    failed = fallback.given_up.is_set()
    fallback.given_up.clear()
    assert not failed, "a loop could not be compiled"
