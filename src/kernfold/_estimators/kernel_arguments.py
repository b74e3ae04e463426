"""Checks of the arguments that the kernel estimators share."""

import dataclasses
import re
from typing import Any

import numpy as np

from .. import _checks, kernels
from .._arrays import Array
from .._engines import Rows
from .._engines.machine import default_memory_limit
from .._methods.kernel.gamma import scale_rule

KERNEL_RECORDS = tuple(kernels._BY_NAME.values())
"""The kernel classes that a model file may hold."""

_SIZE = re.compile(r"\s*(\d+\.?\d*|\.\d+)\s*(?:([kmgt])(i?))?b?\s*", re.IGNORECASE)


def memory_limit(value: Any) -> int:
    """Return the bytes of a number, of text such as "2GB" or "512 MiB", or of the default."""
    if value is None:
        return default_memory_limit()
    size = value
    if isinstance(value, str) and (match := _SIZE.fullmatch(value)):
        power = "_kmgt".index((match[2] or "_").lower())
        size = float(match[1]) * (1024 if match[3] else 1000) ** power
    if not _checks.is_number(size) or size < 1:
        raise _checks.refuse(
            "memory_limit", value, 'None, a number of bytes, or text such as "2GB"'
        )
    return int(size)


def tolerance(value: Any, rows: Rows) -> float:
    """Return `tol`, or its default for the rows' type."""
    if value is None:
        return 1e-5 if rows.dtype == np.float32 else 1e-10
    return _checks.positive("tol", value)


def kernel_of(
    kernel: Any, gamma: Any, degree: Any, coef0: Any, rows: Rows, weights: Array | None
) -> kernels._Kernel:
    """Return the kernel object that the arguments describe, with a rule for gamma resolved."""
    if isinstance(kernel, kernels._Kernel):
        return kernel
    if callable(kernel) and not isinstance(kernel, type):
        return kernels._Function(rows.adapted(kernel))
    if not isinstance(kernel, str) or kernel not in kernels._BY_NAME:
        names = ", ".join(map(repr, kernels._BY_NAME))
        raise _checks.refuse("kernel", kernel, f"one of {names}, a kernel object or a callable")
    kind: Any = kernels._BY_NAME[kernel]
    fields = {field.name for field in dataclasses.fields(kind)} if kernel != "precomputed" else ()
    if "gamma" in fields and isinstance(gamma, str):
        if gamma not in ("scale", "auto"):
            raise _checks.refuse("gamma", gamma, 'a number, "scale" or "auto"')
        gamma = scale_rule(rows, weights) if gamma == "scale" else 1 / rows.shape[1]
    given = {"gamma": gamma, "degree": degree, "coef0": coef0}
    return kind(**{name: given[name] for name in fields})


def rank_of(value: Any, kernel: kernels._Kernel) -> int | None:
    """Check `rank`, which only a kernel that is positive semi-definite by its formula can have."""
    if value is None:
        return None
    if not kernel._definite:
        wanted = "None for a kernel that may be indefinite, since no bound would hold (it suits "
        wanted += '"rbf", "laplacian", "linear", "cosine", and "poly" with coef0 ≥ 0)'
        raise _checks.refuse("rank", value, wanted)
    return _checks.integer("rank", value)


def tagged(tags: Any, kernel: Any) -> Any:
    """Return scikit-learn's tags of a transformer, filled in for a kernel PCA."""
    tags.input_tags.sparse = True
    tags.input_tags.pairwise = isinstance(kernel, str) and kernel == "precomputed"
    tags.transformer_tags.preserves_dtype = ["float64", "float32"]
    return tags
