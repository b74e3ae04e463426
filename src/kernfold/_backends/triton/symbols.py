"""Values whose arithmetic writes the lines of a Triton function.

Triton compiles a function from its source. So a formula is replayed on these symbols, which gives
one assignment for each of its steps. Only names and numbers of kernfold's own are ever written.
"""

import hashlib
import linecache
from collections.abc import Callable
from typing import Any

import triton
import triton.language as tl


class Body:
    """The lines of one function, in which every number has one precision."""

    def __init__(self, is_single: bool) -> None:
        self.is_single = is_single
        self._lines: list[str] = []

    def line(self, template: str, *operands: "Symbol | float") -> "Symbol":
        """Assign an expression to a new name. Each ``{}`` in it stands for one of the operands."""
        expression = template.format(*map(self._text, operands))
        name = f"x{len(self._lines)}"
        self._lines.append(f"{name} = {expression}")
        return Symbol(self, name)

    def _text(self, operand: "Symbol | float") -> str:
        if isinstance(operand, Symbol):
            return operand.name
        # Triton would round a bare number to float32.
        return f"tl.full((), {float(operand)!r}, tl.float{32 if self.is_single else 64})"

    def function(self, arguments: str, result: "Symbol", calls: dict[str, Any]) -> Any:
        """Return the lines as a Triton function, which may call others by the names in `calls`."""
        lines = "".join(f"    {line}\n" for line in [*self._lines, f"return {result.name}"])
        # Triton tells functions apart by their names, so the name must tell the source.
        name = "formula_" + hashlib.sha256(lines.encode()).hexdigest()[:16]
        source = f"def {name}({arguments}):\n{lines}"
        file_name = f"<{__name__}.{name}>"
        linecache.cache[file_name] = (len(source), None, source.splitlines(True), file_name)
        scope = {"__name__": __name__, "tl": tl, **calls}
        exec(compile(source, file_name, "exec"), scope)
        return triton.jit(scope[name])


def _written(template: str) -> Callable[..., "Symbol"]:
    def method(self: "Symbol", *others: "Symbol | float") -> "Symbol":
        return self.body.line(template, self, *others)

    return method


class Symbol:
    """A named value in a `Body`. It must stand on the left of a plain number."""

    def __init__(self, body: Body, name: str) -> None:
        self.body = body
        self.name = name

    __add__ = _written("{} + {}")
    __sub__ = _written("{} - {}")
    __mul__ = _written("{} * {}")
    __truediv__ = _written("{} / {}")
    __abs__ = _written("tl.abs({})")
    __lt__ = _written("{} < {}")
    __gt__ = _written("{} > {}")
