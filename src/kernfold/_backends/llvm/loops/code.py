"""A function that is written in LLVM's instructions, and compiled for this processor."""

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

from ...fallback import give_up
from .values import FLOATS, WHOLE, Value

P = ParamSpec("P")

_lock = threading.RLock()


def _host_features() -> Any:
    """Return what this processor has, but for AVX-512 if NumPy was told to do without it."""
    try:
        features = binding.get_host_cpu_features()
    except RuntimeError:  # LLVM cannot ask this processor, and goes by its name
        return binding.FeatureMap()
    if re.search("X86_V4|AVX512F", os.environ.get("NPY_DISABLE_CPU_FEATURES", "")):
        features.update({name: False for name in features if re.match("avx512|avx10|evex", name)})
    return features


FEATURES = _host_features()
REGISTER, REGISTERS = (64, 32) if FEATURES.get("avx512f") else (32, 16)
"""The bytes of a vector register, and their number. LLVM splits them where they are narrower.

NEON's 32 registers of 16 bytes thus work as 16 pairs, which the blocks for AVX2 just fill.
"""


def lanes_of(dtype: Any) -> int:
    """Return how many numbers of a type fill a register."""
    return REGISTER // np.dtype(dtype).itemsize


def _flat(groups: Sequence[Any]) -> list[Any]:
    return [one for part in groups for one in (_flat(part) if isinstance(part, tuple) else [part])]


def _grouped(kind: Any, values: Iterator[Value]) -> Any:
    if isinstance(kind, tuple):
        return type(kind)(*(_grouped(part, values) for part in kind))
    return next(values)


class Function:
    """Machine code. Its arguments are integers, and arrays that it sees from their first entry."""

    def __init__(self, module: Any, kinds: Sequence[Any], callees: list["Function"]) -> None:
        binding.initialize_native_target()
        binding.initialize_native_asmprinter()
        machine = binding.Target.from_triple(binding.get_process_triple()).create_target_machine(
            binding.get_host_cpu_name(), FEATURES.flatten(), jit=True
        )
        self._engine = binding.create_mcjit_compiler(binding.parse_assembly(str(module)), machine)
        self._engine.finalize_object()
        self.address = self._engine.get_function_address("run")
        self._kinds, self._callees = kinds, callees  # their code must live as long as this
        plain = [ctypes.c_int64 if kind is int else ctypes.c_void_p for kind in kinds]
        self._run = ctypes.CFUNCTYPE(None, *plain)(self.address)

    def bound(self, *arguments: Any) -> Callable[[], None]:
        """Return the call with these arguments, which costs next to nothing to repeat."""
        plain = []
        for kind, argument in zip(self._kinds, _flat(arguments), strict=True):
            if kind is not int and argument.dtype != kind:
                raise TypeError(f"Expected an array of {np.dtype(kind)}; got {argument.dtype}.")
            plain.append(argument if kind is int else argument.ctypes.data)
        return functools.partial(self._call, plain, arguments)

    def _call(self, plain: list[int], _kept_alive: Any) -> None:
        self._run(*plain)

    def __call__(self, *arguments: Any) -> None:
        """Run it, without the interpreter's lock."""
        self.bound(*arguments)()


class Code:
    """A function that is being written. A kind is `int`, a dtype, or a named tuple of kinds."""

    def __init__(self, *kinds: Any) -> None:
        self._kinds, self._callees = _flat(kinds), list[Function]()
        signature = ir.FunctionType(ir.VoidType(), [*map(self._type_of, self._kinds)])
        function = ir.Function(ir.Module(), signature, "run")
        function.attributes.add("nounwind")
        self._builder = ir.IRBuilder(function.append_basic_block())
        values = (Value(self._builder, argument) for argument in function.args)
        self.arguments = [_grouped(kind, values) for kind in kinds]

    @staticmethod
    def _type_of(kind: Any) -> Any:
        if kind is int:
            return WHOLE
        return (WHOLE if kind == np.int64 else FLOATS[np.dtype(kind).itemsize]).as_pointer()

    def whole(self, number: Value | int) -> Value:
        """Return an integer as a `Value`."""
        return number if isinstance(number, Value) else Value(self._builder, WHOLE(number))

    def zeros(self, dtype: Any, registers: int = 1) -> Value:
        """Return a vector of zeros. LLVM splits a long one into registers, whose steps overlap."""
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
        """Repeat the block for each of ``range(start, stop, step)``.

        What the block assigns to the entries of `carried` passes to its next round, and out of it.
        """
        builder, carried = self._builder, [] if carried is None else carried
        head, body, end = (builder.append_basic_block() for _ in range(3))
        before, initial = builder.block, [self.whole(start), *carried]
        builder.branch(head)
        builder.position_at_end(head)
        index, *current = (Value(builder, builder.phi(value.value.type)) for value in initial)
        builder.cbranch(index.compare("<", stop).value, body, end)
        builder.position_at_end(body)
        carried[:] = current
        yield index
        rounds = zip([index, *current], initial, [index + step, *carried], strict=True)
        for value, first, later in rounds:
            value.value.add_incoming(first.value, before)
            value.value.add_incoming(later.value, builder.block)
        builder.branch(head)
        builder.position_at_end(end)
        carried[:] = current

    def when(self, condition: Value) -> Any:
        """Return a context whose block runs only if `condition` holds."""
        return self._builder.if_then(condition.value)

    def call(self, function: Function, *arguments: Any) -> None:
        """Call another function."""
        self._callees.append(function)
        values = [self.whole(argument).value for argument in _flat(arguments)]
        kind = ir.FunctionType(ir.VoidType(), [*map(self._type_of, function._kinds)])
        address = self._builder.inttoptr(WHOLE(function.address), kind.as_pointer())
        self._builder.call(address, values)

    def finish(self) -> Function:
        """Compile it."""
        self._builder.ret_void()
        return Function(self._builder.module, self._kinds, self._callees)


def on_demand(write: Callable[P, Function]) -> Callable[P, Function]:
    """Keep what `write` compiles for each set of arguments, and let one thread at a time do so.

    A failure gives all the loops up, and `with_fallback` then repeats the work with NumPy.
    """
    remembered: Any = functools.lru_cache(maxsize=256)(write)

    @functools.wraps(write)
    def lookup(*arguments: P.args, **options: P.kwargs) -> Function:
        try:
            with _lock:
                return remembered(*arguments, **options)
        except Exception as error:
            give_up(error)
            raise

    return lookup


def _new_lock() -> None:
    global _lock
    _lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    # A child must not start half way through a compilation, whose thread it does not have.
    os.register_at_fork(
        before=lambda: _lock.acquire(),
        after_in_parent=lambda: _lock.release(),
        after_in_child=_new_lock,
    )
