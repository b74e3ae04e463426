"""The loops as they are written for other processors, run on this one."""

import platform
import subprocess
import sys
from pathlib import Path

import pytest

from kernfold._backends.llvm.loops import code

SCRIPT = """
import sys, pytest
from llvmlite import binding
name, *kept = sys.argv[1].split()
features = binding.FeatureMap({feature: True for feature in kept})
binding.get_host_cpu_name, binding.get_host_cpu_features = lambda: name, lambda: features
sys.exit(pytest.main(["-q", "-x", "-p", "no:cacheprovider", "--assert=plain", *sys.argv[2:]]))
"""


@pytest.mark.parametrize("processor", ["x86-64 sse2", "haswell avx2 fma"])
def test_narrower_registers(processor):
    if platform.machine() != "x86_64" or not all(map(code.FEATURES.get, processor.split()[1:])):
        pytest.skip("this processor cannot run those instructions")
    files = [str(Path(__file__).with_name(name)) for name in ("test_tiles.py", "test_sums.py")]
    files.append(
        f"{Path(__file__).with_name('test_bits.py')}::test_any_shape_gives_the_true_values"
    )
    values = Path(__file__).parents[1] / "kernels" / "test_values.py"
    files += [
        f"{values}::test_the_loops_count_bits",
        f"{values}::test_the_loops_sum_whole_abundances",
    ]
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT, processor, *files], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_loops_follow_numpy_in_leaving_out_avx512(monkeypatch):
    everything = {"avx2": True, "avx512f": True, "avx512vl": True}
    monkeypatch.setattr(code.binding, "get_host_cpu_features", everything.copy)
    monkeypatch.setenv("NPY_DISABLE_CPU_FEATURES", "X86_V4 AVX512_ICL")
    assert code._host_features() == {"avx2": True, "avx512f": False, "avx512vl": False}
