"""What the Displays need to know of a `kernel` argument: its name, and its gammas."""

import dataclasses
from typing import Any

from .. import kernels
from .._estimators.catalogue import NAME_OF_KERNEL
from ..kernels._base import Kernel, with_argument
from ..kernels._composite import _Product, _Sum


def name_of(kernel: Any) -> str:
    """Return a short name, without arguments, factors or columns."""
    if isinstance(kernel, str):
        return kernel
    if isinstance(kernel, kernels.Distance):
        return f"{kernel._title} distance"
    if isinstance(kernel, kernels.Function):
        return name_of(kernel.function)
    if not isinstance(kernel, Kernel):
        return str(getattr(kernel, "__name__", type(kernel).__name__))
    names = [name_of(part) for part in kernel._parts]
    if isinstance(kernel, _Product):
        return " × ".join(f"({name})" if " + " in name else name for name in names)
    if isinstance(kernel, _Sum):
        return " + ".join(names)
    return names[0] if names else NAME_OF_KERNEL.get(type(kernel), type(kernel).__name__)


def _has_own_gamma(kernel: Any) -> bool:
    can_change = dataclasses.is_dataclass(kernel) or hasattr(kernel, "set_params")
    return can_change and hasattr(kernel, "gamma")


def gammas_of(kernel: Any) -> list[float]:
    """Return the gamma of each part of a kernel object that has one, from left to right."""
    if isinstance(kernel, kernels.Function):
        return gammas_of(kernel.function)
    if isinstance(kernel, Kernel) and kernel._parts:
        return [gamma for part in kernel._parts for gamma in gammas_of(part)]
    return [kernel.gamma] if _has_own_gamma(kernel) else []


def has_gamma(kernel: Any) -> bool:
    """Tell whether a kernel, by name or as an object, depends on a gamma."""
    if isinstance(kernel, str):
        return hasattr(kernels._BY_NAME.get(kernel), "gamma")
    return bool(gammas_of(kernel))


def with_gamma(kernel: Any, gamma: float) -> Any:
    """Return a kernel object whose first gamma is `gamma`. Any others keep their ratios to it."""
    return _rescaled(kernel, gammas_of(kernel)[0], gamma)


def _rescaled(kernel: Any, old: float, new: float) -> Any:
    if isinstance(kernel, kernels.Function):
        return dataclasses.replace(kernel, function=_rescaled(kernel.function, old, new))
    if isinstance(kernel, Kernel) and kernel._parts:
        return kernel._with_parts(lambda part: _rescaled(part, old, new))  # type: ignore[attr-defined]
    if not _has_own_gamma(kernel):
        return kernel
    gamma = new * (kernel.gamma / old) if old else new  # the sigmoid allows a gamma of 0
    if dataclasses.is_dataclass(kernel):
        return dataclasses.replace(kernel, gamma=gamma)  # type: ignore[type-var]
    return with_argument(kernel, "gamma", gamma)
