"""Each program, as the backend launches it, compiled for GPUs that need not be there."""

import re
import subprocess
from typing import NamedTuple
from unittest import mock

import numpy as np
import on_gpu
import pytest

from kernfold import kernels
from kernfold._backends.operands import Operand
from kernfold.kernels._evaluator import KernelEvaluator

torch = pytest.importorskip("torch")
triton = pytest.importorskip("triton")
launches = pytest.importorskip("kernfold._backends.triton.launches")
packing = pytest.importorskip("kernfold._backends.triton.packing")

pytestmark = pytest.mark.skipif(on_gpu.IS_INTERPRETED, reason="the interpreter compiles nothing")

SHARED_MEMORY = {80: 163 * 1024, 86: 99 * 1024, 89: 99 * 1024, 90: 227 * 1024}
"""The most that one thread block may have, by the CUDA C++ Programming Guide."""

SINGLE, DOUBLE = np.float32, np.float64
RBF = kernels.RBF(0.1)
WIDEST_SUM = RBF + kernels.Linear() + kernels.Matern(0.1, 2.5) + kernels.Polynomial()

LAUNCHES = {
    "rbf": (RBF, 12, SINGLE, "product", 16),
    "rbf, more vectors": (RBF, 32, SINGLE, "product", 32),
    "rbf, more features": (RBF, 32, SINGLE, "product", 16),
    "rbf, deep": (RBF, 768, SINGLE, "product", 32),
    "rbf, few features": (RBF, 3, SINGLE, "product", 16),
    "rbf, nearest": (RBF, 12, SINGLE, "nearest", 0),
    "rbf, deep, nearest": (RBF, 768, SINGLE, "nearest", 0),
    "matern": (kernels.Matern(0.1, 2.5), 32, SINGLE, "product", 32),
    "chi2": (kernels.ChiSquared(), 100, SINGLE, "product", 32),
    "rbf, double": (RBF, 32, DOUBLE, "product", 32),
    "rbf, deep, double": (RBF, 768, DOUBLE, "product", 32),
    "rbf, nearest, double": (RBF, 12, DOUBLE, "nearest", 0),
    "rbf, tile": (RBF, 768, DOUBLE, "values", 0),
    "matern, double": (kernels.Matern(0.1, 2.5), 32, DOUBLE, "product", 32),
    "laplacian, double": (kernels.Laplacian(), 12, DOUBLE, "product", 16),
    "poly": (kernels.Polynomial(), 12, DOUBLE, "product", 16),
    "sigmoid": (kernels.Sigmoid(), 12, DOUBLE, "product", 16),
    "tanimoto": (kernels.Tanimoto(), 2048, DOUBLE, "product", 32),
    "braycurtis": (kernels.Distance("braycurtis"), 100, DOUBLE, "product", 32),
    "a product": (RBF * kernels.Polynomial(), 32, DOUBLE, "product", 32),
    "the widest sum": (WIDEST_SUM, 32, DOUBLE, "product", 32),
    "the widest sum, deep": (WIDEST_SUM, 100, DOUBLE, "product", 32),
}
"""A kernel, the features, the precision, the program and its vectors."""


def launch_of(kernel, d, dtype, program, vectors, architecture):
    """Return the variant, and what `run` is given on a device of this architecture."""
    X = torch.as_tensor(np.random.default_rng(0).random((5, d)))
    rows = Operand(KernelEvaluator(kernel, kernel._centre(X.numpy())), X)
    variant = packing.variant_of(rows, rows, dtype)
    matrix = launches.PackedMatrix(rows, rows, variant, is_centred=False)
    with (
        mock.patch.object(launches, "capability_of", return_value=divmod(architecture, 10)),
        mock.patch.object(launches, "run") as run,
    ):
        if program == "product":
            matrix.times(matrix.packed(X.new_ones(5, vectors)))
        else:
            matrix.values() if program == "values" else matrix.nearest(X[:, 0])
    return variant, run.call_args


def compiled(launch, architecture):
    """Hand a launch to Triton, which believes that it has such a device, and only compiles it."""
    program, grid, arguments = launch.args
    target = triton.backends.compiler.GPUTarget("cuda", architecture, 32)
    answers = {"device": architecture, "target": target, "stream": 0}
    driver = mock.Mock(**{f"get_current_{key}.return_value": answers[key] for key in answers})
    with mock.patch.object(triton.runtime.driver, "_active", driver):
        return program.run(*arguments, grid=grid, warmup=True, **launch.kwargs)


class Instruction(NamedTuple):
    address: int
    text: str


def instructions_in_loops(binary, folder):
    """Return the machine's instructions that lie within any loop."""
    (path := folder / "program.cubin").write_bytes(binary.asm["cubin"])
    command = [triton.knobs.nvidia.cuobjdump.path, "-sass", path]
    listing = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    found = re.findall(r"/\*([0-9a-f]{4,})\*/\s+(.*?);", listing)
    program = [Instruction(int(address, 16), text) for address, text in found]
    jumps = [(re.search(r"BRA.*0x([0-9a-f]+)", text), address) for address, text in program]
    loops = [(int(jump[1], 16), end) for jump, end in jumps if jump and int(jump[1], 16) < end]
    assert loops
    return [text for address, text in program if any(a <= address <= b for a, b in loops)]


@pytest.mark.parametrize("architecture", SHARED_MEMORY)
@pytest.mark.parametrize("name", LAUNCHES)
def test_a_program_fits_the_device_and_uses_its_tensor_cores(name, architecture, tmp_path):
    variant, launch = launch_of(*LAUNCHES[name], architecture)
    binary = compiled(launch, architecture)
    assert binary.metadata.shared <= SHARED_MEMORY[architecture]

    loops = " ".join(instructions_in_loops(binary, tmp_path))
    assert not re.search(r"\b(LDL|STL)\b", loops), "registers spill"
    assert not re.search(r"\b(ATOM|ATOMG|RED)\b", loops), "atomic sums vary"
    if variant.is_single:
        assert ("HGMMA" if architecture == 90 else "HMMA") in loops
    elif architecture in (80, 90):  # On the others, Triton multiplies float64 on the plain cores.
        assert "DMMA" in loops

    # An offset that is no constant may pass 2³¹.
    operations = binary.asm["ttir"]
    assert "tt.addptr" in operations
    assert not re.search(r"tt\.addptr \S+, %(?!c\d)\S+ : .*i32>? loc", operations)
    assert not re.search(r"arith\.muli .*i32>? loc", operations)
