"""Run pytest on aarch64, with as few examples and imports as an emulator has time for."""

import platform
import sys

import pytest
from hypothesis import HealthCheck, settings

from kernfold._backends.llvm import loops

if platform.machine() not in ("aarch64", "arm64") or not loops.available():
    sys.exit(f"These tests need the compiled loops on aarch64; this is {platform.machine()}.")
settings.register_profile(
    "arm",
    derandomize=True,
    max_examples=5,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("arm")
imported_first = "ignore::pytest.PytestAssertRewriteWarning"
sys.exit(
    pytest.main(["-q", "--noconftest", "-pno:cacheprovider", "-W", imported_first, *sys.argv[1:]])
)
