"""The texts of errors and warnings, which keep the arguments that they name as data.

The library says ``max_iter`` where the command line must say ``--max-iter``. So a message is built
from parts, and each caller spells the arguments in its own way.
"""

import string
from collections.abc import Callable
from typing import Any, NamedTuple, Self, TypeAlias


class Argument(NamedTuple):
    """An argument that a message names, with the value that it has or should be given."""

    name: str
    value: str | None = None
    """The value as text, or None where only the name is meant."""
    is_word: bool = False
    """Whether the value is a string, which Python puts in quotes."""

    @classmethod
    def of(cls, name: str, value: Any, spec: str = "") -> "Argument":
        """Return an argument with a value, which is formatted by `spec`."""
        return cls(name, format(value, spec), isinstance(value, str))

    def __str__(self) -> str:
        if self.value is None:
            return self.name
        if self.is_word:
            return f'{self.name}="{self.value}"'
        return f"{self.name}={self.value}"


class Wording(NamedTuple):
    """Words that suit only a Python program, and what other callers should say in their place."""

    in_python: str
    elsewhere: str = ""

    def __str__(self) -> str:
        return self.in_python


Part: TypeAlias = str | Argument | Wording


def _parts(template: str, values: dict[str, Any]) -> tuple[Part, ...]:
    """Cut a template at its fields. A field that has no value is the name of an argument."""
    parts: list[Part] = []
    for text, field, spec, _ in string.Formatter().parse(template):
        parts.append(text)
        if field is None:
            continue
        value = values.get(field, Argument(field))
        if isinstance(value, Message):
            parts.extend(value.parts)
        elif isinstance(value, Argument | Wording):
            parts.append(value)
        else:
            parts.append(format(value, spec or ""))
    return tuple(parts)


class Message(str):
    """A cause and a remedy. As a string, it speaks to a Python programmer.

    Both are templates for `str.format`, and must be literal text: whatever comes from the user goes
    in as one of the `values`, so that braces in it stay text. A field with no value names an
    argument. A value may be an `Argument`, a `Wording`, another message, or anything to format.

    Examples
    --------
    >>> message = Message(
    ...     "The residual is {residual:.0e}, short of {tol}.",
    ...     "Raise {max_iter}.",
    ...     residual=0.002,
    ...     tol=Argument.of("tol", 1e-4, "g"),
    ... )
    >>> message
    'The residual is 2e-03, short of tol=0.0001. Raise max_iter.'
    >>> message.spelled(lambda argument: argument.name.upper())
    'The residual is 2e-03, short of TOL. Raise MAX_ITER.'
    """

    cause: tuple[Part, ...]
    remedy: tuple[Part, ...]

    def __new__(cls, cause: str, remedy: str = "", /, **values: Any) -> Self:
        return cls._of_parts(_parts(cause, values), _parts(remedy, values))

    @classmethod
    def _of_parts(cls, cause: tuple[Part, ...], remedy: tuple[Part, ...]) -> Self:
        message = str.__new__(cls, "".join(map(str, _joined(cause, remedy))))
        message.cause = cause
        message.remedy = remedy
        return message

    def __reduce__(self) -> tuple[Any, ...]:
        """Keep the parts when an error is sent back from another process."""
        return self._of_parts, (self.cause, self.remedy)

    @property
    def parts(self) -> tuple[Part, ...]:
        """The parts of the cause, and then those of the remedy."""
        return _joined(self.cause, self.remedy)

    def spelled(self, spell: Callable[[Argument], str]) -> str:
        """Return the text for a caller other than Python, which names arguments by `spell`."""
        words = []
        for part in self.parts:
            if isinstance(part, Argument):
                words.append(spell(part))
            elif isinstance(part, Wording):
                words.append(part.elsewhere)
            else:
                words.append(part)
        return "".join(words)


def _joined(cause: tuple[Part, ...], remedy: tuple[Part, ...]) -> tuple[Part, ...]:
    return (*cause, " ", *remedy) if remedy else cause
