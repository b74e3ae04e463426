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

from ._imports import require_skl2onnx as _require_skl2onnx

_require_skl2onnx()

from . import _converters, _holders  # noqa: E402

_converters.register()
_holders.register()
