"""Faults in the input or the arguments, and the library's messages in terms of flags."""

import importlib
from typing import Any

from .._messages import Argument, Message

FLAGS = {
    "coef0": "--coef0",
    "degree": "--degree",
    "eigen_solver": "--solver",
    "false_alarm_rate": "--false-alarm-rate",
    "gamma": "--gamma",
    "groups": "--group",
    "kernel": "--kernel",
    "lags": "--lags",
    "max_iter": "--max-iter",
    "memory_limit": "--memory-limit",
    "min_class_size": "--min-class-size",
    "n_components": "-k",
    "n_jobs": "--jobs",
    "nu": "--nu",
    "permutations": "--permutations",
    "pooling": "--pooling",
    "priors": "--priors",
    "pseudocount": "--pseudocount",
    "rank": "--rank",
    "select_gamma": "--gamma search",
    "shrinkage": "--shrinkage",
    "shrinkage_target": "--shrinkage-target",
    "statistic": "--statistic",
    "terms": "--test",
    "tol": "--tol",
    "y": "--label",
}
"""What the command line offers for each argument or function that the library's messages name."""


class UsageError(Exception):
    """A fault in the input or the arguments. The message names the cause and the remedy."""


def _as_flag(argument: Argument) -> str:
    if argument.name not in FLAGS:
        return str(argument)
    flag = FLAGS[argument.name]
    if argument.value is None:
        return flag
    if argument.value == "None" and not argument.is_word:
        return f"no {flag}"
    return f"{flag} {argument.value}"


def in_flags(problem: Exception | str) -> str:
    """Return the text of an error or a warning, with a flag for each argument that it names."""
    if isinstance(problem, Exception) and problem.args and isinstance(problem.args[0], Message):
        return problem.args[0].spelled(_as_flag)
    return str(problem)


def import_extra(module: str, extra: str, needed_by: str) -> Any:
    """Import a package that comes with one of kernfold's extras, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise UsageError(
            f"{needed_by} needs the package {module}, which is not installed. Install it with "
            f"pip install '.[{extra}]' in kernfold's folder."
        ) from error
