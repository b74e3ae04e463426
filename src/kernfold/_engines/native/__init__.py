"""The CPU's inner loops, written for this processor when they are first needed.

Each loop is a Python function that emits LLVM's instructions for one kernel and one type. The
result is called without the interpreter's lock. Nothing here checks bounds: `panels`, `triangular`
and `scatter` make the calls, and every operand must be padded and sized by `panels`.
"""
