"""From what was typed to the estimators' arguments, with no numerical library."""

from typing import Any

from .job import UsageError

_OF_COUNTS = ("tanimoto", "chi2")
_SCALED_DISTANCES = ("seuclidean", "mahalanobis")
_UNSCALABLE = ("chi2", "braycurtis", "jensenshannon", "jaccard", "precomputed")


def given(**arguments: Any) -> dict[str, Any]:
    """Keep the arguments that the user gave, so that the estimators' defaults hold for the rest."""
    return {name: value for name, value in arguments.items() if value is not None}


def word(text: str | None) -> str | None:
    """Spell a word in one way."""
    return text and text.strip().lower()


def value(text: str | None, name: str, *words: str) -> Any:
    """Read an option that takes a number or one of `words`."""
    if text is None or word(text) in words:
        return word(text)
    try:
        return int(text) if text.strip().isdecimal() else float(text)
    except ValueError:
        others = f" or one of {', '.join(words)}" if words else ""
        raise UsageError(f"{name} must be a number such as 0.5{others}; got {text!r}.") from None


def count(text: str | None, name: str, least: int, noun: str, other: str) -> int | str | None:
    """Read an option that takes a whole number from `least`, or the word `other`."""
    if (spelled := word(text)) is None or spelled == other:
        return spelled
    if not spelled.isdecimal() or int(spelled) < least:
        raise UsageError(
            f"{name} must be a number of {noun} from {least}, or {other}; got {text!r}."
        )
    return int(spelled)


def refuse(reason: str, **options: Any) -> None:
    """Stop if any of the options was given."""
    for name in given(**options):
        raise UsageError(f"--{name.replace('_', '-')} {reason}")


def of_kernel(kernel: str, gamma: str | None, nu: float | None) -> dict[str, Any]:
    """Return the arguments for --kernel. `_kernels.settled` makes them an estimator's."""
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
    rule = value(gamma or None, "--gamma", "scale", "auto", "search")
    return {"kernel": name, "gamma": rule, **given(nu=nu)}


def of_distance(metric: str) -> dict[str, Any]:
    """Return the same for --distance, in which Bray-Curtis and bray_curtis are one name."""
    name = "".join(filter(str.isalnum, metric.lower()))
    if name in _SCALED_DISTANCES:
        raise UsageError(
            f"--distance {name} depends on the covariance of the table. For distances between "
            "scaled features, give --distance euclidean --standardize."
        )
    return {"distance": {"manhattan": "cityblock", "bray": "braycurtis"}.get(name, name)}


def standardizes(asked: bool | None, arguments: dict[str, Any]) -> bool:
    """Decide on --standardize, which is on by default for a kernel of measurements."""
    flag = "distance" if "distance" in arguments else "kernel"
    name = arguments.get(flag)
    if asked and name in _UNSCALABLE:
        raise UsageError(f"--{flag} {name} takes the values as they are. Leave out --standardize.")
    return flag == "kernel" and name not in (None, *_OF_COUNTS) if asked is None else asked
