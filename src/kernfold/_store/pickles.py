"""The state of a pickled model, which names nothing private.

Whatever a pickle names must stay importable for ever. So records are pickled as the entries of
their schema, Dask arrays are computed, and a kernel is public classes and plain data.
"""

import copyreg
import dataclasses
import functools
import inspect
import operator
import sys
import traceback
from collections.abc import Callable
from typing import Any

from .. import kernels
from .._arrays import is_dask, reachable, to_host
from .._methods.pairwise import on_matrices, pairwise_values
from ..errors import InvalidInputError, _warn
from . import migrations
from .entries import Schema
from .schema import attributes_of, entries_of, is_fitted_name

_PART = kernels.Linear()
_PUBLIC_CALLS: dict[type, tuple[Callable[..., Any], tuple[Any, ...]]] = {
    kernels._Sum: (operator.add, (_PART, _PART)),
    kernels._Product: (operator.mul, (_PART, _PART)),
    kernels._Multiple: (operator.mul, (_PART, 1.0)),
    kernels._Columns: (operator.methodcaller("on", [0]), (_PART,)),
}
"""For each class of composite kernel, a public call that makes one."""


def _reduce_composite(kernel: Any) -> Any:
    """Pickle a composite as any kernel of its class, whose fields are then overwritten.

    Adding up its real parts would not do: ``+`` regroups a long sum, and a model's centre depends
    on the grouping.
    """
    function, arguments = _PUBLIC_CALLS[type(kernel)]
    fields = {field.name: getattr(kernel, field.name) for field in dataclasses.fields(kernel)}
    return function, arguments, fields


for _kind in _PUBLIC_CALLS:
    copyreg.pickle(_kind, _reduce_composite)


def _bound_arguments(function: Any, wrapper: Callable[..., Any]) -> tuple[Any, ...]:
    """Return the arguments of ``partial(wrapper, ...)``, or () for any other function."""
    if isinstance(function, functools.partial) and function.func is wrapper:
        return function.args
    return ()


def _pairwise_fields(kernel: Any) -> dict[str, Any] | None:
    """Return what describes a kernel that `compat` leaves to scikit-learn, or None for another."""
    function = getattr(kernel, "function", None)
    inner = _bound_arguments(function, on_matrices)
    bound = _bound_arguments(inner[0] if inner else function, pairwise_values)
    if not bound:
        return None
    metric, arguments = bound
    return {"metric": metric, "arguments": arguments, "on_matrices": bool(inner)}


def _device_fields(kernel: Any, width: int) -> dict[str, Any] | None:
    """Return a kernel of the user's own functions and their device, if a fit to a tensor set it."""
    if "torch" not in sys.modules:
        return None
    from .._engines.torch.rows import _on_device

    devices = []

    def unwrapped(function: Any) -> Any:
        bound = _bound_arguments(function, _on_device)
        if not bound:
            return function
        device, users_function = bound
        devices.append(str(device))
        return users_function

    bare = kernel._bound(range(width), unwrapped)
    return {"kernel": bare, "device": devices[0]} if devices else None


def _plain_kernel(kernel: Any, width: int) -> Any:
    """Return a fitted kernel of `width` features as public objects and plain data."""
    if isinstance(kernel, kernels._Precomputed):
        return "precomputed"
    return _pairwise_fields(kernel) or _device_fields(kernel, width) or kernel


def _fitted_kernel(plain: Any, width: int) -> Any:
    """Undo `_plain_kernel`."""
    match plain:
        case "precomputed":
            return kernels._Precomputed()
        case {"metric": metric, "arguments": arguments}:
            function = functools.partial(pairwise_values, metric, arguments)
            if plain["on_matrices"]:
                function = functools.partial(on_matrices, function)
            return kernels.Function(function)
        case {"kernel": kernel, "device": name}:
            import torch

            from .._engines.torch.rows import _on_device

            device = torch.device(name)
            return kernel._bound(range(width), lambda f: functools.partial(_on_device, device, f))
    return plain


def _with_kernels(entries: dict[str, Any], change: Callable[[Any, int], Any]) -> dict[str, Any]:
    changed = dict(entries)
    for name, value in entries.items():
        if name.endswith("/kernel"):
            changed[name] = change(value, entries["n_features_in_"])
    return changed


def _is_lost(array: Any) -> bool:
    try:
        reachable(array)
    except InvalidInputError:
        return True
    return False


def _dask_is_pickling() -> bool:
    """Tell whether Dask is pickling the model, to hash it or to send it to a worker.

    Computing an array would then never end: Dask holds a lock while it hashes, and may send from
    the thread that would run the computation. Such a pickle is not kept, so its arrays stay lazy.
    """
    frames = traceback.walk_stack(inspect.currentframe())
    modules = (frame.f_globals.get("__name__", "") for frame, _ in frames)
    return any(name.startswith(("dask.tokenize", "distributed.protocol")) for name in modules)


def _computed(schema: Schema, entries: dict[str, Any]) -> dict[str, Any]:
    """Return the entries with the fit's Dask arrays as arrays of the host."""
    if not any(map(is_dask, entries.values())) or _dask_is_pickling():
        return entries
    computed = {}
    for name, value in entries.items():
        is_public = is_fitted_name(name)
        is_users = is_public and name not in schema
        if is_users or not is_dask(value):
            computed[name] = value
        elif is_public and _is_lost(value):  # the model does not need it for new rows
            _warn(
                f"The pickle leaves out {name}, which was kept on a Dask cluster whose client has "
                "closed. To keep it, pickle the model before the client closes."
            )
        else:
            computed[name] = to_host(value)
    return computed


def state_of(schema: Schema, learned: dict[str, Any], is_copy: bool) -> dict[str, Any]:
    """Return the part of a model's state that holds its fitted attributes.

    The state of a copy stays in this process, and so keeps its kernels and lazy arrays as they are.
    """
    entries = entries_of(schema, learned)
    if not is_copy:
        entries = _with_kernels(_computed(schema, entries), _plain_kernel)
    # Public attributes lie beside the arguments, as in the state of any scikit-learn estimator.
    public = {name: value for name, value in entries.items() if is_fitted_name(name)}
    private = {name: value for name, value in entries.items() if name not in public}
    return public | {"_stored": {"format": migrations.FORMAT_VERSION, "entries": private}}


def attributes_from(schema: Schema, state: dict[str, Any]) -> dict[str, Any]:
    """Return all the attributes of a model, from its state in any format."""
    fitted = {name: value for name, value in state.items() if is_fitted_name(name)}
    others = {name: value for name, value in state.items() if name not in fitted}
    stored = others.pop("_stored", None)
    if stored is None:
        stored = {"format": 1, "learned": fitted}
    else:
        stored = stored | {"entries": fitted | stored["entries"]}
    migrations.check_version(stored["format"], "The pickled model")
    entries = migrations.upgraded(stored)["entries"]
    return others | attributes_of(schema, _with_kernels(entries, _fitted_kernel))
