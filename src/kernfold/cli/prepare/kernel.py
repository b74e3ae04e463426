"""The kernel of a fit: what it asks of the table, and the gamma that the rows suggest."""

from typing import Any

from ... import kernels
from ..._engines import rows_of
from ..._estimators.kernel_lda import SearchedKernel
from ..._estimators.validation.kernel_arguments import description_of, kernel_of
from ...errors import InvalidParameterError
from ..errors import UsageError
from ..kernel_facts import option_for
from ..models import FROM_SPREAD
from ..report.report import Report
from ..words import shown
from .gamma_search import check_has_gamma, searched_gamma
from .training import Training


def standardizes(asked: bool | None, kernel: Any) -> bool:
    """Decide on --standardize, which is on by default for a kernel of measurements."""
    description = description_of(kernel)
    if asked and not description.can_be_standardised:
        raise UsageError(
            f"{option_for(kernel)} takes the values as they are. Leave out --standardize."
        )
    if asked is not None:
        return asked
    if kernel is None or isinstance(kernel, kernels.Distance):
        return False
    return description.for_measurements


def chosen_kernel(arguments: dict[str, Any]) -> Any:
    """Return the kernel's name, or an object where a name cannot say enough."""
    if "nu" in arguments:
        return kernels.Matern(nu=arguments["nu"])
    if "distance" not in arguments:
        return arguments.get("kernel")
    try:
        return kernels.Distance(arguments["distance"], arguments.get("pseudocount"))
    except InvalidParameterError:
        raise UsageError(
            f"--distance {shown(arguments['distance'])} is not known. Give braycurtis, jaccard, "
            "hellinger, aitchison, euclidean, cityblock, canberra, correlation, hamming or another "
            "name from SciPy's cdist, or precomputed for a square table of distances."
        ) from None


def _usual_gamma(kernel: Any, training: Training) -> str | None:
    """Return "scale", or None for the library's rule.

    "scale" counts the differences between the columns' means as spread. Standardised columns have
    none, and a polynomial does see them.
    """
    return "scale" if training.source.shift is not None or kernel == "poly" else None


def _with_gamma(arguments: dict[str, Any], training: Training, gamma: Any) -> dict[str, Any]:
    """Return an estimator's arguments, with a number or a rule for gamma."""
    kernel = chosen_kernel(arguments)
    of_kernel = ("kernel", "gamma", "nu", "distance", "pseudocount")
    rest = {k: v for k, v in arguments.items() if k not in of_kernel}
    if "distance" in arguments:
        return rest | {"kernel": kernel}
    if isinstance(kernel, str):
        return rest | {"kernel": kernel, "gamma": gamma}
    if gamma == "search":
        return rest | {"kernel": SearchedKernel(kernel)}
    named: Any = kernel_of("matern", gamma, None, None, rows_of(training.X), None)
    return rest | {"kernel": kernels.Matern(named.gamma, kernel.nu)}


def _note_rule(gamma: Any, training: Training) -> None:
    if not isinstance(gamma, int | float):
        training.source.notes["gamma_rule"] = gamma or FROM_SPREAD


def resolved_for_kernel_pca(
    arguments: dict[str, Any], training: Training, n_components: int, report: Report
) -> dict[str, Any]:
    """Return the arguments of `KernelPCA`. A search for gamma fits `n_components` in each trial."""
    if "distance" in arguments:
        return _with_gamma(arguments, training, None)
    kernel = chosen_kernel(arguments)
    gamma = arguments.get("gamma")
    if gamma is None:
        gamma = _usual_gamma(kernel, training)
    _note_rule(gamma, training)
    if gamma == "search":
        gamma = searched_gamma(training, kernel, n_components, report)
    return _with_gamma(arguments, training, gamma)


def resolved_for_detector(arguments: dict[str, Any], training: Training) -> dict[str, Any]:
    """Return the arguments of the detector, which has its own rule for gamma."""
    return _with_gamma(arguments, training, arguments["gamma"])


def resolved_for_discriminant(arguments: dict[str, Any], training: Training) -> dict[str, Any]:
    """Return the arguments of the kernel discriminant, which by default searches for gamma."""
    gamma = arguments.get("gamma")
    if gamma == "search":
        check_has_gamma(chosen_kernel(arguments))
    if gamma is None:
        gamma = "search"
    _note_rule(gamma, training)
    return _with_gamma(arguments, training, gamma)
