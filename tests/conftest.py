import matplotlib
import pytest
from hypothesis import HealthCheck, settings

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
