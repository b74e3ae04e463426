"""The argument `priors`: numbers in the order of the classes, numbers by label, or "equal"."""

import contextlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from ... import _checks
from ..._arrays import Array, is_series, to_host
from . import labels

_NUMBERS = 'a non-negative number for each class, not all of them 0, or "equal"'


def _shares(numbers: Any, priors: Any) -> Array:
    """Return the `numbers` in the argument `priors`, scaled to sum to 1."""
    with contextlib.suppress(TypeError, ValueError):
        shares = np.array(to_host(numbers), dtype=np.float64)
        if shares.ndim == 1 and (shares >= 0).all() and 0 < shares.sum() < np.inf:
            return shares / shares.sum()
    raise _checks.refuse("priors", priors, _NUMBERS)


def check(priors: Any) -> None:
    """Refuse priors that no classes could suit."""
    if priors is None or (isinstance(priors, str) and priors == "equal"):
        return
    numbers = list(priors.values()) if isinstance(priors, Mapping) else priors
    _shares(numbers, priors)


def _by_label(priors: Any, names: Array) -> list[Any] | None:
    """Return each class's number, or None for a series whose index is only 0, 1, 2, ..."""
    pairs = list(priors.items())
    keys: Any = [key for key, _ in pairs]
    if names.dtype.kind in "mM":  # the same time has another hash in another class or unit
        with contextlib.suppress(TypeError, ValueError):
            keys = list(np.array(keys, names.dtype))
    places = labels.places_or(-1, names, keys)
    if (places >= 0).all() and len(set(keys)) == len(keys):
        return [pairs[place][1] for place in places]
    if is_series(priors) and keys == list(range(len(keys))):
        return None
    wanted = f"labelled once with each class, such as {labels.name_of(names[places.argmin()])}"
    raise _checks.refuse("priors", priors, f"{wanted}, or a list in the order of the sorted labels")


def of_classes(priors: Any, names: Array) -> Array | None:
    """Return the checked priors of these classes, which sum to 1. Other labels are passed over."""
    if priors is None:
        return None
    if isinstance(priors, str):
        return np.full(len(names), 1 / len(names))
    numbers = None
    if isinstance(priors, Mapping) or is_series(priors):
        numbers = _by_label(priors, names)
    shares = _shares(priors if numbers is None else numbers, priors)
    if len(shares) != len(names):
        raise _checks.refuse("priors", priors, f"one number for each of the {len(names)} classes")
    return shares
