"""The Triton function that computes a tile of a kernel's values, written from its formula."""

import functools
from typing import Any

from ...kernels._formula import Expression
from . import maths, programs
from .layout import Part, Variant
from .symbols import Body, Symbol


class _Constants:
    """Some of a program's constants, each of which is loaded when a formula reads it."""

    def __init__(self, body: Body, first: int) -> None:
        self._body = body
        self._first = first

    def __getitem__(self, index: int) -> Symbol:
        return self._body.line(f"tl.load(constants + {self._first + index})")


@functools.cache
def _term_function(term: Expression, is_single: bool) -> Any:
    body = Body(is_single)
    result = term.evaluate(maths, Symbol(body, "a"), Symbol(body, "b"))
    return body.function("a, b", result, calls={})


def _part_values(
    body: Body, calls: dict[str, Any], part: Part, plane: int, constants: _Constants
) -> Symbol:
    """Write the lines of an elementary kernel, whose row terms are the packed rows' `plane`."""
    rows = f"A + m * {plane + 1}, m, i, B + n * {plane + 1}, n, j, {part.width}"
    if part.method == "dot":
        sums = body.line(f"dot_sums({rows})")
    else:
        term = _term_function(part.formula.term, body.is_single)
        calls[term.__name__] = term
        sums = body.line(f"termwise_sums({rows}, {term.__name__})")
    u = body.line(f"tl.load(A + m * {plane} + i[:, None])")
    v = body.line(f"tl.load(B + n * {plane} + j[None, :])")
    return part.formula.profile.evaluate(maths, sums, u, v, constants)


@functools.cache
def values_function(variant: Variant) -> Any:
    """Return the function that `programs` takes as `VALUES`."""
    body = Body(variant.is_single)
    calls = {"dot_sums": programs.dot_sums, "termwise_sums": programs.termwise_sums}
    of_parts = []
    plane = constant = 0
    for part in variant.parts:
        of_parts.append(_part_values(body, calls, part, plane, _Constants(body, constant)))
        plane += variant.planes(part)
        constant += part.n_constants

    result = of_parts[0]
    if variant.combination is not None:
        result = variant.combination.evaluate(maths, of_parts, _Constants(body, constant))
    return body.function("A, m, i, B, n, j, constants", result, calls)
