"""Why skl2onnx cannot be imported, and what to install."""

from importlib import import_module, metadata, util

_INSTALL = 'pip install ".[onnx]"'


def require_skl2onnx() -> None:
    """Import skl2onnx, or raise an `ImportError` that says what to install."""
    if util.find_spec("skl2onnx") is None:
        raise ModuleNotFoundError(
            f"kernfold.onnx needs skl2onnx. Install kernfold with its extra: {_INSTALL}.",
            name="skl2onnx",
        )
    try:
        import_module("skl2onnx")
    except (ImportError, AttributeError) as error:
        raise ImportError(
            f"kernfold.onnx needs skl2onnx, which cannot be imported beside scikit-learn "
            f"{metadata.version('scikit-learn')} ({error}). Install kernfold with its extra, which "
            f"brings a pair that works: {_INSTALL}. That holds scikit-learn below 1.10.",
            name="skl2onnx",
        ) from error
