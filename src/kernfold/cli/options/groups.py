"""Groups of options, which let several commands share one declaration.

Typer reads a command's options from the parameters of its function. A group is a function of the
same form, which returns a record. A parameter that is annotated with `Group(function)` stands for
all the options of that function, and receives its record.
"""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple


class Group(NamedTuple):
    """Marks a parameter, inside `Annotated`, as the result of `build`."""

    build: Callable[..., Any]


def _group_of(parameter: inspect.Parameter) -> Group | None:
    marks = getattr(parameter.annotation, "__metadata__", ())
    return next((mark for mark in marks if isinstance(mark, Group)), None)


def _options_of(function: Callable[..., Any]) -> list[inspect.Parameter]:
    """Return a function's parameters, with each group replaced by its options."""
    options = []
    for parameter in inspect.signature(function).parameters.values():
        if group := _group_of(parameter):
            options += _options_of(group.build)
        else:
            options.append(parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY))
    return options


def _call(function: Callable[..., Any], values: dict[str, Any]) -> Any:
    """Call a function with the `values` of its options, and the records of its groups."""
    arguments = {}
    for name, parameter in inspect.signature(function).parameters.items():
        if group := _group_of(parameter):
            arguments[name] = _call(group.build, values)
        else:
            arguments[name] = values[name]
    return function(**arguments)


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Return a command in the form that Typer reads: with a parameter for every option."""

    def expanded(**values: Any) -> None:
        _call(command, values)

    options = _options_of(command)
    expanded.__name__ = command.__name__
    expanded.__doc__ = command.__doc__
    expanded.__signature__ = inspect.Signature(options)  # type: ignore[attr-defined]
    expanded.__annotations__ = {option.name: option.annotation for option in options}
    return expanded
