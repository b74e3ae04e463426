"""Import this, and `skl2onnx.to_onnx` takes kernfold's estimators and pipelines that hold them.

It needs the extra ``[onnx]``, and has nothing to call.

Examples
--------
>>> import kernfold.onnx
>>> from skl2onnx import to_onnx
>>> from sklearn.datasets import load_iris
>>> X, y = load_iris(return_X_y=True)
>>> graph = to_onnx(kernfold.LDA().fit(X, y), X[:1], options={"zipmap": False}).graph
>>> [output.name for output in graph.output]
['label', 'probabilities']
"""

from importlib.util import find_spec as _find_spec

if _find_spec("skl2onnx") is None:
    raise ModuleNotFoundError(
        'kernfold.onnx needs skl2onnx. Install kernfold with its extra: pip install ".[onnx]".',
        name="skl2onnx",
    )

from ._converters import register as _register

_register()
