"""Small phrases that every message uses."""

import os
import shlex
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

Choice = Mapping[str, Any]
"""Options, by their Python names, that would let a stopped run go on."""


def plural(count: int, noun: str) -> str:
    """Return a count with its noun, as in '1 box' and '1,204 boxes'."""
    ending = "" if count == 1 else "es" if noun.endswith(("s", "x")) else "s"
    return f"{count:,} {noun}{ending}"


def format_bytes(count: float) -> str:
    """Return a size as people say it, as in '812 kB' and '2.1 GB'."""
    for unit in ("bytes", "kB", "MB", "GB"):
        if count < 999.5:
            return f"{count:.3g} {unit}"
        count /= 1000
    return f"{count:,.1f} TB"


def format_size(size: Iterable[Any]) -> str:
    return "{:g}x{:g}".format(*size)


def format_anchors(anchors: Iterable[Any]) -> str:
    return " ".join(f"{width:g},{height:g}" for width, height in anchors)


def excerpt(text: str, most: int = 60) -> str:
    """Return a user's text in quotes, cut to fit in a message."""
    text = text if len(text) <= most else text[:most] + "..."
    return f"'{text}'" if text.isprintable() else repr(text)


def some_of(items: Sequence[str], most: int = 4) -> str:
    return ", ".join(items[:most]) + ", ..." * (len(items) > most)


def suggestion(word: str, known: Sequence[str]) -> str:
    """Return advice for a word that is not among the known ones."""
    from difflib import get_close_matches

    by_lower_case = {name.lower(): name for name in known}
    if close := get_close_matches(word.lower(), by_lower_case, 1):
        return f"did you mean {excerpt(by_lower_case[close[0]])}?"
    return f"choose from {some_of(known, 12)}"


def option_flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def quote(argument: str) -> str:
    """Return an argument as it must be typed into this system's shell."""
    if all(character.isalnum() or character in "/:._-=," for character in argument) and argument:
        return argument
    return f'"{argument}"' if os.name == "nt" else shlex.quote(argument)


def format_choice(choice: Choice) -> str:
    """Return options as they are typed. `True` is a flag, and a list repeats its option."""
    words = []
    for name, given in choice.items():
        for value in given if isinstance(given, list) else [given]:
            words += [option_flag(name)] + ([] if value is True else [quote(str(value))])
    return " ".join(words)
