"""A model's graph, run in ONNX Runtime."""

import onnx
import onnxruntime
import pandas as pd
import skl2onnx

PLAIN = {"zipmap": False}


def converted(model, X, options=None, **arguments):
    """Convert with one row of X for an example, and return a function that runs the graph."""
    graph = skl2onnx.to_onnx(model, X[:1], options=options, **arguments)
    onnx.checker.check_model(graph, full_check=True)
    threads = onnxruntime.SessionOptions()
    threads.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(graph.SerializeToString(), threads)

    def outputs(rows):
        is_frame = isinstance(rows, pd.DataFrame)
        inputs = {c: rows[[c]].to_numpy() for c in rows} if is_frame else {"X": rows}
        return session.run(None, inputs)

    return outputs


def run(model, X, options=None, rows=None, **arguments):
    """Convert a model, and return the outputs for `rows` or all of X."""
    return converted(model, X, options, **arguments)(X if rows is None else rows)
