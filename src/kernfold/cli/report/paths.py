"""Files by their names alone. A page is sent to others, and a folder can identify its author."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..words import printable, typed


def file_name(path: str | Path) -> str:
    """Return the last part of a path, in the spelling of any system."""
    last = re.split(r"[\\/]", str(path).rstrip("\\/"))[-1]
    return re.sub(r"^[A-Za-z]:(?=.)", "", last)


@dataclass(frozen=True)
class Command:
    """A command line with its files by name, and the paths as they were typed."""

    text: str
    paths: tuple[str, ...]

    def without_folders(self, text: str) -> str:
        """Write the command's files by name, wherever a text has a path to one of them."""
        for path in sorted(self.paths, key=len, reverse=True):
            name = file_name(path)
            spellings = {path, str(Path(path)), os.path.abspath(path)}
            for spelling in sorted(spellings, key=len, reverse=True):
                text = text.replace(spelling, name).replace(printable(spelling), printable(name))
            # Any other way to the same name, as a title may have.
            text = re.sub(rf"[^\s\"'(=]*[\\/](?={re.escape(name)}(?!\w))", "", text)
        return text


def _split(words: Sequence[str], takes_path: Mapping[str, bool]) -> Iterator[tuple[str, str, bool]]:
    """Yield each word as an option joined to it, if any, its value, and whether that is a path."""
    awaited = None
    options_ended = False
    for word in words:
        long_name = word.partition("=")[0]
        if awaited is not None:
            yield "", word, takes_path[awaited]
            awaited = None
        elif options_ended or not word.startswith("-"):
            yield "", word, True
        elif word in takes_path:
            yield "", word, False
            awaited = word
        elif word.startswith("--") and long_name in takes_path:
            yield f"{long_name}=", word[len(long_name) + 1 :], takes_path[long_name]
        elif word[:2] in takes_path:
            yield word[:2], word[2:], takes_path[word[:2]]
        else:
            yield "", word, False
            options_ended = word == "--"


def command_of(name: str, words: Sequence[str], takes_path: Mapping[str, bool]) -> Command:
    """Read the words of a command, whose arguments are all files.

    `takes_path` has each option that takes a value, and tells whether that is a file.
    """
    parts = list(_split(words, takes_path))
    paths = tuple(value for _, value, is_path in parts if is_path and file_name(value))
    by_name = Command("", paths).without_folders
    shown = [
        option + typed(file_name(value) if is_path else by_name(value))
        for option, value, is_path in parts
    ]
    return Command(" ".join(["kernfold", name, *shown]), paths)
