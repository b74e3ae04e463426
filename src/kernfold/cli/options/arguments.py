"""From what was typed to the estimators' arguments, with no numerical library."""

from typing import Any

from ..errors import UsageError
from .job import KernelOptions, PlotOptions

_COVARIANCE_DISTANCES = ("seuclidean", "mahalanobis")
_DISTANCE_SYNONYMS = {"manhattan": "cityblock", "bray": "braycurtis"}


def given(**arguments: Any) -> dict[str, Any]:
    """Keep the arguments that the user gave, so that the estimators' defaults hold for the rest."""
    return {name: value for name, value in arguments.items() if value is not None}


def word(text: str | None) -> str | None:
    """Return a word in lower case, without the spaces around it."""
    return None if text is None else text.strip().lower()


def size(text: str | None) -> int | str | None:
    """Read a number of bytes. A size with a unit, such as 2GB, is left to the estimator."""
    if text is not None and text.isdecimal():
        return int(text)
    return text


def number_or_word(text: str | None, name: str, *words: str) -> Any:
    """Read an option that takes a number or one of `words`."""
    if text is None or word(text) in words:
        return word(text)
    try:
        return int(text) if text.strip().isdecimal() else float(text)
    except ValueError:
        others = f" or one of {', '.join(words)}" if words else ""
        raise UsageError(f"{name} must be a number such as 0.5{others}; got {text!r}.") from None


def count_or_word(text: str | None, name: str, least: int, other: str) -> int | str | None:
    """Read an option that takes a whole number from `least`, or the word `other`."""
    spelled = word(text)
    if spelled is None or spelled == other:
        return spelled
    if not spelled.isdecimal() or int(spelled) < least:
        raise UsageError(
            f"{name} must be a whole number of at least {least}, or {other}; got {text!r}."
        )
    return int(spelled)


def refuse(reason: str, **options: Any) -> None:
    """Stop if any of the options was given, and name the first."""
    if names := list(given(**options)):
        raise UsageError(f"--{names[0].replace('_', '-')} {reason}")


def _of_kernel(kernel: str, gamma: str | None, nu: float | None) -> dict[str, Any]:
    """Return the arguments for --kernel. A rule for gamma is resolved once the rows are read."""
    name = word(kernel)
    if name == "precomputed":
        raise UsageError(
            "--kernel precomputed is for Python. Name a kernel, such as --kernel rbf. For a table "
            "of distances, give --distance precomputed to kpca."
        )
    if name != "matern":
        refuse("needs --kernel matern.", nu=nu)
    elif nu not in (None, 0.5, 1.5, 2.5):
        raise UsageError(f"--nu must be 0.5, 1.5 or 2.5; got {nu:g}.")
    if name == "tanimoto":
        refuse("does not go with --kernel tanimoto, which has nothing to tune.", gamma=gamma)
    rule = number_or_word(gamma or None, "--gamma", "scale", "auto", "search")
    return {"kernel": name, "gamma": rule, **given(nu=nu)}


def _of_distance(metric: str) -> dict[str, Any]:
    """Return the arguments for --distance, in which Bray-Curtis and bray_curtis are one name."""
    name = "".join(filter(str.isalnum, metric.lower()))
    if name in _COVARIANCE_DISTANCES:
        raise UsageError(
            f"--distance {name} depends on the covariance of the table. For distances between "
            "scaled features, give --distance euclidean --standardize."
        )
    return {"distance": _DISTANCE_SYNONYMS.get(name, name)}


def _degree_coef0_and_rank(options: KernelOptions) -> dict[str, Any]:
    rank = count_or_word(options.rank, "--rank", least=1, other="auto")
    return given(degree=options.degree, coef0=options.coef0, rank=rank)


def kernel_pca_arguments(
    options: KernelOptions, distance: str | None, components: str | None, drawing: PlotOptions
) -> dict[str, Any]:
    """Return the arguments for the kernel or the distance of kpca, and for its components."""
    if distance is None:
        name = "rbf" if options.kernel is None else options.kernel
        arguments = _of_kernel(name, options.gamma, options.nu)
    else:
        refuse(
            "does not go with --distance.",
            kernel=options.kernel,
            gamma=options.gamma,
            degree=options.degree,
            coef0=options.coef0,
            nu=options.nu,
        )
        arguments = _of_distance(distance)
    arguments["n_components"] = max(2, drawing.axes_needed)
    return (
        arguments
        | given(n_components=number_or_word(components, "-k"))
        | _degree_coef0_and_rank(options)
    )


def _rate(text: str | None) -> float | None:
    """Read a share, such as 0.01 or 1%."""
    if text is None:
        return None
    number = text.strip().removesuffix("%")
    rate = number_or_word(number, "--false-alarm-rate")
    return float(rate if number == text.strip() else rate / 100)


def detector_arguments(
    options: KernelOptions, components: str | None, rate: str | None
) -> dict[str, Any]:
    """Return the arguments for the kernel of monitor, its components and its rate."""
    arguments = _of_kernel(options.kernel or "rbf", options.gamma, options.nu)
    if arguments["gamma"] == "search":
        raise UsageError("--gamma search is for kpca and lda. Leave it out, or give a number.")
    count = number_or_word(components, "-k", "auto")
    return (
        arguments
        | given(n_components=count, false_alarm_rate=_rate(rate))
        | _degree_coef0_and_rank(options)
    )


def composition_arguments(
    distance: str | None, pseudocount: float | None, relative: bool, impute: str | None
) -> dict[str, Any]:
    """Check --relative, and return the argument for --pseudocount. `distance` is a checked name."""
    if distance != "aitchison":
        refuse("needs --distance aitchison.", pseudocount=pseudocount)
    if relative and distance in ("aitchison", "precomputed"):
        raise UsageError(f"--distance {distance} takes the table as it is. Leave out --relative.")
    if relative:
        refuse("does not go with --relative, since a row with a gap has no total.", impute=impute)
    if pseudocount is not None and not 0 < pseudocount < float("inf"):
        raise UsageError(f"--pseudocount must be above 0, such as 1; got {pseudocount:g}.")
    return given(pseudocount=pseudocount)


def constrained_arguments(arguments: dict[str, Any], components: str | None) -> dict[str, Any]:
    """Return the arguments of kpca under --constrain, which by default keeps every axis."""
    refuse(
        "does not go with --constrain, whose axes are exact.",
        solver=arguments.get("eigen_solver"),
        **{name: arguments.get(name) for name in ("rank", "tol", "max_iter")},
    )
    return arguments | {"n_components": number_or_word(components, "-k")}


def discriminant_arguments(
    options: KernelOptions, shrinkage: str | None, target: str | None, priors: str | None
) -> dict[str, Any]:
    """Return the arguments for the shrinkage of lda, its priors, and its kernel if it has one."""
    weight = number_or_word(shrinkage, "--shrinkage", "auto", "cv", "none")
    arguments = given(shrinkage=0 if weight == "none" else weight, shrinkage_target=word(target))
    if priors is not None:
        arguments["priors"] = [number_or_word(p, "--priors", "equal") for p in priors.split(",")]
    of_kernel = _degree_coef0_and_rank(options)
    if options.kernel is None:
        refuse(
            "needs --kernel, such as --kernel rbf.", gamma=options.gamma, nu=options.nu, **of_kernel
        )
        return arguments
    refuse("does not go with --kernel.", shrinkage_target=target)
    if of_kernel.get("rank") == "auto":
        del of_kernel["rank"]  # The discriminant chooses its own unless it is given one.
    return arguments | _of_kernel(options.kernel, options.gamma, options.nu) | of_kernel
