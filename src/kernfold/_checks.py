"""Checks of single arguments. Each returns the value in a plain type, or names what is wrong."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np

from ._messages import Argument, Message, Wording
from .errors import InvalidParameterError


def refuse(name: str, value: object, wanted: str) -> InvalidParameterError:
    """Return the error for an argument that is not what is `wanted`.

    `wanted` is a `Message` if it names another argument, or a choice that only Python has.
    """
    message = Message(
        "{argument} must be {wanted}; got {value}.",
        argument=Argument(name),
        wanted=wanted,
        value=repr(value),
    )
    return InvalidParameterError(message, name)


def none_or(choices: str, separator: str = " or ") -> Message:
    """Return the text "None or `choices`", in which only a Python program is offered None."""
    return Message("{none}{choices}", none=Wording("None" + separator), choices=choices)


def is_integer(value: Any) -> bool:
    """Tell whether `value` is an integer, and not a bool."""
    return isinstance(value, Integral) and not isinstance(value, bool)


def is_number(value: Any) -> bool:
    """Tell whether `value` is a finite real number, and not a bool."""
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def integer(name: str, value: Any, low: int = 1) -> int:
    """Check for an integer of at least `low`."""
    if not is_integer(value) or value < low:
        raise refuse(name, value, f"an integer of at least {low}")
    return int(value)


def number(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> float:
    """Check for a finite number from `low` to `high`, both included."""
    if is_number(value) and low <= value <= high:
        return float(value)
    wanted = "a finite number"
    if low > -math.inf and high < math.inf:
        wanted += f" from {low:g} to {high:g}"
    elif low > -math.inf:
        wanted += f" of at least {low:g}"
    raise refuse(name, value, wanted)


def positive(name: str, value: Any) -> float:
    """Check for a finite number above zero."""
    if not is_number(value) or value <= 0:
        raise refuse(name, value, "a finite number above 0")
    return float(value)


def flag(name: str, value: Any) -> bool:
    """Check for True or False."""
    if not isinstance(value, bool | np.bool_):
        raise refuse(name, value, "True or False")
    return bool(value)


def choice(name: str, value: Any, options: Collection[str]) -> str:
    """Check for one of the given words."""
    if not isinstance(value, str) or value not in options:
        raise refuse(name, value, "one of " + ", ".join(map(repr, options)))
    return value
