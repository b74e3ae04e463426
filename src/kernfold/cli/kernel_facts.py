"""The facts that a kernel's class states, looked up from a model's `kernel` argument.

That argument is a name, a kernel object, a function, or None for a model with no kernel.
"""

from typing import Any

from .. import kernels
from .._estimators.catalogue import NAME_OF_KERNEL


def lacks_gamma(kernel: Any) -> bool:
    """Tell whether `kernel` is the name of a kernel that has no gamma."""
    if not isinstance(kernel, str) or kernel not in kernels._BY_NAME:
        return False
    return not hasattr(kernels._BY_NAME[kernel], "gamma")


def option_for(kernel: Any) -> str:
    """Return the option that chooses a kernel, such as "--kernel chi2"."""
    if isinstance(kernel, kernels.Distance):
        return f"--distance {kernel.metric.lower()}"
    name = kernel if isinstance(kernel, str) else NAME_OF_KERNEL[type(kernel)]
    return f"--kernel {name}"
