"""Writing a function in LLVM's instructions, and compiling it for this processor.

A loop is written by a Python function that makes a `Code`, computes with its `arguments`, and
calls `finish`. That Python runs once, and only emits instructions. So Python's own ``for`` and
``if`` are resolved while the code is written, which unrolls and specialises it, whereas
`Code.loop` and `Code.when` become loops and branches of the machine code.
"""

import contextlib
import ctypes
import functools
import os
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ParamSpec

import numpy as np
from llvmlite import binding, ir

from ...._runtime.interrupts import call_with_lock
from ...fallback import LLVM
from .values import FLOATS, WHOLE, Value

P = ParamSpec("P")

_NAME = "run"
"""The name of the one function in each of LLVM's modules."""

_MOST_KEPT = 256
"""How many compiled variants of one loop are kept, so that a long session's memory is bounded."""

_lock = threading.RLock()
"""Lets one thread at a time compile. It is reentrant, since a loop compiles those that it calls."""


def _host_features() -> Any:
    """Return this processor's features, without AVX-512 if NumPy was told not to use that."""
    try:
        features = binding.get_host_cpu_features()
    except RuntimeError:  # LLVM cannot query this processor, and goes by its name
        return binding.FeatureMap()
    if re.search("X86_V4|AVX512F", os.environ.get("NPY_DISABLE_CPU_FEATURES", "")):
        features.update({name: False for name in features if re.match("avx512|avx10|evex", name)})
    return features


FEATURES = _host_features()

REGISTER = 64 if FEATURES.get("avx512f") else 32
"""The bytes of a vector register. Where the real ones are narrower, LLVM uses two for each."""

REGISTERS = 32 if FEATURES.get("avx512f") else 16
"""The number of vector registers. NEON's 32 registers of 16 bytes work as 16 pairs."""


def lanes_of(dtype: Any) -> int:
    """Return how many numbers of a type fill a register."""
    return REGISTER // np.dtype(dtype).itemsize


def _flattened(groups: Sequence[Any]) -> list[Any]:
    """Return the leaves of nested tuples, in order."""
    leaves = []
    for part in groups:
        if isinstance(part, tuple):
            leaves += _flattened(part)
        else:
            leaves.append(part)
    return leaves


def _grouped(kind: Any, values: Iterator[Value]) -> Any:
    """Take the next values, and nest them in named tuples as `kind` is nested."""
    if isinstance(kind, tuple):
        return type(kind)(*(_grouped(part, values) for part in kind))
    return next(values)


def _signature(kinds: Sequence[Any]) -> Any:
    """Return LLVM's type for a function that takes arguments of these kinds."""
    types = []
    for kind in kinds:
        if kind is int:
            types.append(WHOLE)
        elif kind == np.int64:
            types.append(WHOLE.as_pointer())
        else:
            types.append(FLOATS[np.dtype(kind).itemsize].as_pointer())
    return ir.FunctionType(ir.VoidType(), types)


def _compiled(module: Any) -> Any:
    """Return an execution engine that holds a module's machine code for this processor."""
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    target = binding.Target.from_triple(binding.get_process_triple())
    machine = target.create_target_machine(
        binding.get_host_cpu_name(), FEATURES.flatten(), jit=True
    )
    engine = binding.create_mcjit_compiler(binding.parse_assembly(str(module)), machine)
    engine.finalize_object()
    return engine


class Function:
    """A compiled function. It takes integers, and arrays as pointers to their first entry."""

    def __init__(self, module: Any, kinds: Sequence[Any], callees: list["Function"]) -> None:
        self.kinds = kinds
        # Machine code is freed with its engine, so this keeps its own and those that it calls.
        self._engine = _compiled(module)
        self._callees = callees
        self.address = self._engine.get_function_address(_NAME)
        c_types = [ctypes.c_int64 if kind is int else ctypes.c_void_p for kind in kinds]
        self._run = ctypes.CFUNCTYPE(None, *c_types)(self.address)

    def __call__(self, *arguments: Any) -> None:
        """Run it, without the interpreter's lock. Types are checked, but shapes are not."""
        c_arguments = []
        for kind, argument in zip(self.kinds, _flattened(arguments), strict=True):
            if kind is int:
                c_arguments.append(argument)
            elif argument.dtype == kind:
                c_arguments.append(argument.ctypes.data)
            else:
                raise TypeError(f"Expected an array of {np.dtype(kind)}; got {argument.dtype}.")
        self._run(*c_arguments)


class Code:
    """A function that is being written.

    Parameters
    ----------
    *kinds
        One for each argument: `int` for an integer, a dtype for a pointer to such numbers, or a
        named tuple of kinds for a group of arguments.

    Attributes
    ----------
    arguments : list
        A `Value` for each argument, or a named tuple of them for a group.
    """

    def __init__(self, *kinds: Any) -> None:
        self._kinds = _flattened(kinds)
        self._callees: list[Function] = []
        function = ir.Function(ir.Module(), _signature(self._kinds), _NAME)
        function.attributes.add("nounwind")
        self._builder = ir.IRBuilder(function.append_basic_block())
        values = (Value(self._builder, argument) for argument in function.args)
        self.arguments = [_grouped(kind, values) for kind in kinds]

    def whole(self, number: Value | int) -> Value:
        """Return an integer as a constant `Value`, and a `Value` as it is."""
        return number if isinstance(number, Value) else Value(self._builder, WHOLE(number))

    def zeros(self, dtype: Any, registers: int = 1) -> Value:
        """Return a vector of zeros that fills so many registers.

        LLVM splits each operation on a long vector into one for each register. Those are
        independent, so the processor overlaps them.
        """
        vector = ir.VectorType(FLOATS[np.dtype(dtype).itemsize], registers * lanes_of(dtype))
        return Value(self._builder, vector(None))

    @contextlib.contextmanager
    def loop(
        self,
        start: Value | int,
        stop: Value | int,
        step: Value | int = 1,
        carried: list[Value] | None = None,
    ) -> Iterator[Value]:
        """Emit a loop that runs the ``with`` block for each of ``range(start, stop, step)``.

        A value of LLVM's is assigned only once, so a variable that changes from one iteration to
        the next, such as a running sum, must be an entry of the list `carried`. The list comes with
        the initial values. Inside the block it holds those of the current iteration, and the block
        replaces them by those of the next. After the loop it holds the final ones.
        """
        builder = self._builder
        if carried is None:
            carried = []
        initial = [self.whole(start), *carried]
        before = builder.block
        head = builder.append_basic_block()
        body = builder.append_basic_block()
        after = builder.append_basic_block()
        builder.branch(head)

        # Each variable is a phi node, whose value depends on the block that control came from.
        builder.position_at_end(head)
        variables = [Value(builder, builder.phi(first.value.type)) for first in initial]
        index, *current = variables
        builder.cbranch(index.compare("<", stop).value, body, after)

        builder.position_at_end(body)
        carried[:] = current
        yield index
        updated = [index + step, *carried]
        for variable, first, following in zip(variables, initial, updated, strict=True):
            variable.value.add_incoming(first.value, before)
            variable.value.add_incoming(following.value, builder.block)
        builder.branch(head)

        builder.position_at_end(after)
        carried[:] = current

    def when(self, condition: Value) -> Any:
        """Return a context whose block runs only if `condition` holds."""
        return self._builder.if_then(condition.value)

    def call(self, function: Function, *arguments: Any) -> None:
        """Emit a call of a function that is already compiled."""
        self._callees.append(function)
        values = [self.whole(argument).value for argument in _flattened(arguments)]
        pointer_type = _signature(function.kinds).as_pointer()
        address = self._builder.inttoptr(WHOLE(function.address), pointer_type)
        self._builder.call(address, values)

    def finish(self) -> Function:
        """End the function, and compile it."""
        self._builder.ret_void()
        return Function(self._builder.module, self._kinds, self._callees)


def on_demand(write: Callable[P, Function]) -> Callable[P, Function]:
    """Decorate a writer of a loop, so that it compiles once for each set of arguments.

    A failure gives all the loops up, and `with_fallback` then repeats the work with NumPy.
    """
    cached: Any = functools.lru_cache(maxsize=_MOST_KEPT)(write)

    @functools.wraps(write)
    def lookup(*arguments: P.args, **options: P.kwargs) -> Function:
        try:
            return call_with_lock(_lock, cached, *arguments, **options)
        except Exception as error:
            LLVM.give_up(error)
            raise

    return lookup


def _renew_lock() -> None:
    global _lock
    _lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    # A fork waits for any compilation, since the child would not have the thread to finish it.
    os.register_at_fork(
        before=lambda: _lock.acquire(),
        after_in_parent=lambda: _lock.release(),
        after_in_child=_renew_lock,
    )
