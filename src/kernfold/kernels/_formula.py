"""A kernel's formula as data, from which every backend and the ONNX export write their own code.

A kernel states its mathematics once, as plain Python functions. `trace` calls such a function with
variables that record each operation, and so gets an `Expression`. `Expression.evaluate` replays
the operations on anything that has arithmetic: on arrays it computes, on the values of a compiled
loop it emits instructions, and on the symbols of an ONNX graph it adds nodes.

An elementary kernel is a `Formula`: a sum over the features of two rows, and a profile of that sum.
A sum, product or multiple of kernels is one more expression, of the values of its elementary parts.
"""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ._reductions import Reduction

OPERATORS = ("add", "sub", "mul", "truediv", "abs", "lt", "iadd", "imul")
"""The arithmetic that a formula may use, as the module `operator` names it. The last two may
overwrite their first operand, which saves an array a copy."""

FUNCTIONS = (
    "exp", "expm1", "sqrt", "minimum", "maximum", "where", "safe_divide", "moderate_divide",
)  # fmt: skip
"""The functions that a formula may call. `_maths.py` defines them, and a backend that writes code
has its own of each."""


class Step(NamedTuple):
    """One operation of an expression. Its result is known by the step's position."""

    operation: str
    """One of `OPERATORS` or `FUNCTIONS`, or else "number" or "input"."""
    operands: tuple[int, ...] = ()
    """The positions of earlier steps."""
    literal: Any = None
    """A number's value. For an input, the position of an argument and any index into it."""
    last_uses: tuple[int, ...] = ()
    """The operands that no later step needs."""


class Expression(NamedTuple):
    """A function as a list of steps, of which the last gives the result. It can be hashed."""

    steps: tuple[Step, ...]

    def evaluate(self, functions: Any, *arguments: Any) -> Any:
        """Apply the steps to some arguments, with the `FUNCTIONS` of the module `functions`.

        An entry of an argument is read when it is first needed, and each result is let go after
        its last use. So a long sum of kernels holds only a few tiles at a time.
        """
        results: list[Any] = []
        for operation, operands, literal, last_uses in self.steps:
            if operation == "number":
                results.append(literal)
            elif operation == "input":
                position, index = literal
                argument = arguments[position]
                results.append(argument if index is None else argument[index])
            else:
                function = getattr(operator if operation in OPERATORS else functions, operation)
                results.append(function(*(results[operand] for operand in operands)))
            for operand in last_uses:
                results[operand] = None
        return results[-1]


class _Recorder:
    """The `xp` of a function that is being traced. It collects the steps."""

    def __init__(self) -> None:
        self.steps: list[Step] = []

    def __getattr__(self, name: str) -> Callable[..., "_Variable"]:
        if name not in FUNCTIONS:
            raise AttributeError(f"A kernel's formula may call only {FUNCTIONS}; got {name!r}.")
        return functools.partial(self.record, name)

    def append(self, step: Step) -> int:
        """Add a step, and return its position."""
        self.steps.append(step)
        return len(self.steps) - 1

    def position_of(self, operand: "_Variable | float") -> int:
        """Return the position of the step that gives an operand, which is added if it is new."""
        if not isinstance(operand, _Variable):
            return self.append(Step("number", literal=operand))
        if operand.position is None:
            operand.position = self.append(Step("input", literal=operand.source))
        return operand.position

    def record(self, operation: str, *operands: "_Variable | float") -> "_Variable":
        """Add an operation, and return the variable that stands for its result."""
        positions = tuple(self.position_of(operand) for operand in operands)
        return _Variable(self, position=self.append(Step(operation, positions)))


def _recorded(operation: str) -> Callable[..., "_Variable"]:
    def method(self: "_Variable", *others: "_Variable | float") -> "_Variable":
        return self.recorder.record(operation, self, *others)

    return method


class _Variable:
    """An input of a function that is being traced, or the result of a step.

    It must stand on the left of a plain number, as in ``x * 2``, since the values of some backends
    can stand only there.
    """

    def __init__(
        self,
        recorder: _Recorder,
        position: int | None = None,
        source: tuple[int, int | None] | None = None,
    ) -> None:
        self.recorder = recorder
        self.position = position
        self.source = source

    __add__ = _recorded("add")
    __sub__ = _recorded("sub")
    __mul__ = _recorded("mul")
    __truediv__ = _recorded("truediv")
    __abs__ = _recorded("abs")
    __lt__ = _recorded("lt")
    __iadd__ = _recorded("iadd")
    __imul__ = _recorded("imul")

    def __bool__(self) -> bool:
        raise TypeError("A kernel's formula cannot branch on a value. Use xp.where.")


def trace(function: Callable[..., Any], *lengths: int | None) -> Expression:
    """Return the expression of ``function(xp, *arguments)``.

    Each of `lengths` is None for an argument that is one value, or else the length of a sequence.
    """
    recorder = _Recorder()
    arguments: list[Any] = []
    for position, length in enumerate(lengths):
        if length is None:
            arguments.append(_Variable(recorder, source=(position, None)))
        else:
            arguments.append([_Variable(recorder, source=(position, i)) for i in range(length)])
    result = recorder.position_of(function(recorder, *arguments))
    steps = recorder.steps[: result + 1]

    last_user = {operand: at for at, step in enumerate(steps) for operand in step.operands}
    for at, step in enumerate(steps):
        last_uses = tuple(operand for operand in step.operands if last_user[operand] == at)
        steps[at] = step._replace(last_uses=last_uses)
    return Expression(tuple(steps))


class Formula(NamedTuple):
    """An elementary kernel: k(x, y) = profile(Σᵢ term(xᵢ, yᵢ), u, v, c).

    u and v are the row terms of x and y, and c is the sequence of the kernel's constants.
    """

    term: Expression
    profile: Expression


@functools.lru_cache(maxsize=256)
def formula_of(reduction: Reduction, profile: Callable[..., Any], n_constants: int) -> Formula:
    """Trace a kernel's reduction and its profile."""

    def of_total(xp: Any, total: Any, u: Any, v: Any, c: Any) -> Any:
        return profile(xp, reduction.finish(total, u, v, c), u, v, c)

    return Formula(
        term=trace(reduction.term, None, None),
        profile=trace(of_total, None, None, None, n_constants),
    )


class _Dual:
    """A value with its partial derivatives, for forward differentiation of sums and products."""

    __array_ufunc__ = None  # so that a NumPy number on the left leaves the operation to this class

    def __init__(self, value: Any, partials: dict[int, Any]) -> None:
        self.value = value
        self.partials = partials

    def __add__(self, other: Any) -> "_Dual":
        if not isinstance(other, _Dual):
            return _Dual(self.value + other, self.partials)
        partials = dict(self.partials)
        for index, partial in other.partials.items():
            partials[index] = partials[index] + partial if index in partials else partial
        return _Dual(self.value + other.value, partials)

    def __mul__(self, other: Any) -> "_Dual":
        if not isinstance(other, _Dual):
            return _Dual(self.value * other, self._partials_times(other))
        from_left = _Dual(self.value * other.value, self._partials_times(other.value))
        return from_left + _Dual(0.0, other._partials_times(self.value))

    __rmul__ = __mul__

    def _partials_times(self, factor: Any) -> dict[int, Any]:
        return {index: partial * factor for index, partial in self.partials.items()}


def differentiate(
    combination: Expression, values: Sequence[Any], constants: Sequence[float]
) -> tuple[Any, list[Any]]:
    """Return a composite kernel's value, and its derivative with respect to each part's value.

    This is the chain rule through the sums and products. A derivative that is the same for all
    pairs of rows is a plain number.
    """
    duals = [_Dual(value, {index: 1}) for index, value in enumerate(values)]
    result = combination.evaluate(None, duals, constants)
    return result.value, [result.partials[index] for index in range(len(values))]
