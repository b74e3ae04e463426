"""A model's graph, run in ONNX Runtime."""

import onnx
import onnxruntime
import pandas as pd
import skl2onnx

PLAIN = {"zipmap": False}


def run(model, X, options=None, rows=None, **arguments):
    """Convert with one row of X for an example, and return the outputs for `rows` or all of X."""
    graph = skl2onnx.to_onnx(model, X[:1], options=options, **arguments)
    onnx.checker.check_model(graph, full_check=True)
    threads = onnxruntime.SessionOptions()
    threads.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(graph.SerializeToString(), threads)
    rows = X if rows is None else rows
    is_frame = isinstance(rows, pd.DataFrame)
    return session.run(None, {c: rows[[c]].to_numpy() for c in rows} if is_frame else {"X": rows})
