"""Numbers, pointers and loops that emit LLVM's instructions, and the function that they make."""

import contextlib
import ctypes
import functools
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ParamSpec

import numpy as np
from llvmlite import binding, ir

P = ParamSpec("P")

_WHOLE = ir.IntType(64)
_FLOATS = {4: ir.FloatType(), 8: ir.DoubleType()}
_lock = threading.RLock()


def _host_features() -> Any:
    try:
        return binding.get_host_cpu_features()
    except RuntimeError:  # LLVM cannot ask this processor, and goes by its name
        return binding.FeatureMap()


FEATURES = _host_features()
REGISTER, REGISTERS = (64, 32) if FEATURES.get("avx512f") else (32, 16)
"""The bytes of a vector register, and their number. LLVM splits them where they are narrower."""


def lanes_of(dtype: Any) -> int:
    """Return how many numbers of a type fill a register."""
    return REGISTER // np.dtype(dtype).itemsize


class Value:
    """An integer, a pointer or a vector of floats. Arithmetic on it emits instructions."""

    def __init__(self, builder: Any, value: Any) -> None:
        self._builder, self.value = builder, value

    def _new(self, value: Any) -> "Value":
        return Value(self._builder, value)

    def _like(self, other: "Value | float") -> Any:
        if isinstance(other, Value):
            return other.value
        kind = self.value.type
        return kind([float(other)] * kind.count) if self._is_vector else _WHOLE(other)

    @property
    def _is_vector(self) -> bool:
        return isinstance(self.value.type, ir.VectorType)

    @property
    def bits(self) -> int:
        """The bits of each of a vector's entries."""
        return 32 if self.value.type.element == _FLOATS[4] else 64

    @property
    def lanes(self) -> int:
        """The number of a vector's entries."""
        return int(self.value.type.count)

    def _apply(self, name: str, other: "Value | float") -> "Value":
        if not self._is_vector:
            return self._new(getattr(self._builder, name)(self.value, self._like(other)))
        emit = getattr(self._builder, "f" + name)
        return self._new(emit(self.value, self._like(other), flags=("contract",)))

    def __add__(self, other: "Value | float") -> "Value":
        if self.value.type.is_pointer:
            return self._new(self._builder.gep(self.value, [self._like(other)]))
        return self._apply("add", other)

    def __sub__(self, other: "Value | float") -> "Value":
        return self._apply("sub", other)

    def __mul__(self, other: "Value | float") -> "Value":
        return self._apply("mul", other)

    def __truediv__(self, other: "Value | float") -> "Value":
        return self._apply("div", other)

    def __and__(self, other: "Value") -> "Value":
        return self._apply("and_", other)

    def compare(self, how: str, other: "Value | float") -> "Value":
        """Return the truth of ``self how other``, which is false for NaN."""
        emit = self._builder.fcmp_ordered if self._is_vector else self._builder.icmp_signed
        return self._new(emit(how, self.value, self._like(other)))

    def unless(self, condition: "Value", other: "Value | float") -> "Value":
        """Return `other` where `condition` holds, and otherwise this."""
        return self._new(self._builder.select(condition.value, self._like(other), self.value))

    def at_most(self, limit: "Value | float") -> "Value":
        """Return the lesser. NaN stays NaN."""
        return self.unless(self.compare(">", limit), limit)

    def at_least(self, limit: "Value | float") -> "Value":
        """Return the greater. NaN stays NaN."""
        return self.unless(self.compare("<", limit), limit)

    def on_bits(self, name: str, constant: int) -> "Value":
        """Apply an instruction for integers to the bits of each of a vector's entries."""
        builder, integers = self._builder, ir.VectorType(ir.IntType(self.bits), self.lanes)
        result = getattr(builder, name)(
            builder.bitcast(self.value, integers), integers([constant] * self.lanes)
        )
        return self._new(builder.bitcast(result, self.value.type))

    def __abs__(self) -> "Value":
        return self.on_bits("and_", 2 ** (self.bits - 1) - 1)

    def pick(self, places: Sequence[int], other: "Value | None" = None) -> "Value":
        """Return a vector of some entries of this one, followed by `other`."""
        mask = ir.VectorType(ir.IntType(32), len(places))(list(places))
        return self._new(self._builder.shuffle_vector(self.value, (other or self).value, mask))

    def doubles(self) -> "Value":
        """Return a vector as float64."""
        return self._new(self._builder.fpext(self.value, ir.VectorType(_FLOATS[8], self.lanes)))

    def _to_vector(self, lanes: int) -> Any:
        vector = ir.VectorType(self.value.type.pointee, lanes)
        return self._builder.bitcast(self.value, vector.as_pointer())

    def entry(self) -> "Value":
        """Return the integer that this points to."""
        return self._new(self._builder.load(self.value))

    def load(self, lanes: int) -> "Value":
        """Return the vector that this points to."""
        return self._new(self._builder.load(self._to_vector(lanes), align=4))

    def spread(self, lanes: int) -> "Value":
        """Return a vector of copies of the number that this points to."""
        return self.load(1).pick([0] * lanes)

    def store(self, vector: "Value") -> None:
        """Write a vector where this points."""
        self._builder.store(vector.value, self._to_vector(vector.lanes), align=4)

    def gain(self, vector: "Value") -> None:
        """Add a vector to the float64 numbers where this points."""
        self.store(self.load(vector.lanes) + vector.doubles())

    def prefetch(self) -> None:
        """Ask for the line where this points to be brought to the second cache. It cannot fault."""
        builder, option = self._builder, ir.IntType(32)
        address = builder.bitcast(self.value, ir.IntType(8).as_pointer())
        kind = ir.FunctionType(ir.VoidType(), [address.type, option, option, option])
        function = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind)
        builder.call(function, [address, option(0), option(2), option(1)])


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
        for kind, argument in zip(self._kinds, arguments, strict=True):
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
    """A function that is being written. Each of `kinds` is `int`, or the dtype of an array."""

    def __init__(self, *kinds: Any) -> None:
        self._kinds, self._callees = kinds, list[Function]()
        signature = ir.FunctionType(ir.VoidType(), [self._type_of(kind) for kind in kinds])
        function = ir.Function(ir.Module(), signature, "run")
        function.attributes.add("nounwind")
        self._builder = ir.IRBuilder(function.append_basic_block())
        self.arguments = [Value(self._builder, argument) for argument in function.args]

    @staticmethod
    def _type_of(kind: Any) -> Any:
        if kind is int:
            return _WHOLE
        return (_WHOLE if kind == np.int64 else _FLOATS[np.dtype(kind).itemsize]).as_pointer()

    def whole(self, number: Value | int) -> Value:
        """Return an integer as a `Value`."""
        return number if isinstance(number, Value) else Value(self._builder, _WHOLE(number))

    def zeros(self, dtype: Any) -> Value:
        """Return a register of zeros."""
        vector = ir.VectorType(_FLOATS[np.dtype(dtype).itemsize], lanes_of(dtype))
        return Value(self._builder, vector(None))

    @contextlib.contextmanager
    def loop(
        self, start: Value | int, stop: Value | int, step: int = 1, carried: list[Value] | None = None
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

    def call(self, function: Function, *arguments: Value | int) -> None:
        """Call another function."""
        self._callees.append(function)
        values = [self.whole(argument).value for argument in arguments]
        kind = ir.FunctionType(ir.VoidType(), [*map(self._type_of, function._kinds)])
        address = self._builder.inttoptr(_WHOLE(function.address), kind.as_pointer())
        self._builder.call(address, values)

    def finish(self) -> Function:
        """Compile it."""
        self._builder.ret_void()
        return Function(self._builder.module, self._kinds, self._callees)


def on_demand(write: Callable[P, Function]) -> Callable[P, Function]:
    """Keep what `write` compiles for each set of arguments, and let one thread at a time do so."""
    remembered: Any = functools.lru_cache(maxsize=256)(write)

    @functools.wraps(write)
    def lookup(*arguments: P.args, **options: P.kwargs) -> Function:
        with _lock:
            return remembered(*arguments, **options)

    return lookup


def _new_lock() -> None:
    global _lock
    _lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    # A child must not start half way through a compilation, whose thread it does not have.
    os.register_at_fork(
        before=lambda: _lock.acquire(), after_in_parent=lambda: _lock.release(), after_in_child=_new_lock
    )
