"""`import kernfold.onnx` beside a skl2onnx that does not suit scikit-learn."""

import os
import subprocess
import sys


def test_the_error_names_the_cause_and_the_remedy(tmp_path):
    (tmp_path / "skl2onnx.py").write_text("from sklearn.linear_model import RemovedClassifier")
    done = subprocess.run(
        [sys.executable, "-c", "import kernfold.onnx"],
        capture_output=True,
        text=True,
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
    )
    last = done.stderr.splitlines()[-1]
    assert last.startswith("ImportError: kernfold.onnx needs skl2onnx")
    assert "RemovedClassifier" in last
    assert 'pip install ".[onnx]"' in last
