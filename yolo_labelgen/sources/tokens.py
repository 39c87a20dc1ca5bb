"""Paths, numbers and class names as people type them in text rows."""

import re
import sys
from collections.abc import Sequence

from ..problems import excerpt
from .source import IMAGE_SUFFIXES
from .table import BadClass, BadRow

_SUFFIX = "(?:" + "|".join(map(re.escape, IMAGE_SUFFIXES)) + ")"
_QUOTED = re.compile(r"""(?:"([^"]+)"|'(.+?)'|“([^”]+)”)(?=\s|$)""")
_TO_LAST_SUFFIX = re.compile(rf".*{_SUFFIX}(?=\s|$)", re.IGNORECASE)
_TO_DELIMITER = re.compile(rf".*{_SUFFIX}\"?(?=[,;，|])", re.IGNORECASE)
_TO_FIRST_NUMBER = re.compile(r".*?\S(?=\s+[-+.]?\d|$)")
_DECIMAL_COMMA = re.compile(r"[-+]?(?![1-9]\d{0,2},\d{3}$)\d+,\d+([eE][-+]?\d+)?")

UNLISTED = -sys.float_info.max
"""Stands for the class of a box that `--drop-unlisted` drops."""


def split_path(line: str) -> tuple[str, str]:
    """The path that starts a stripped line, and the rest. The path may hold spaces and digits."""
    if match := _QUOTED.match(line):
        path = match[match.lastindex or 0]
        # A spreadsheet quotes a whole line that holds a comma.
        inner = _TO_LAST_SUFFIX.match(path) if match.end() == len(line) else None
        return (inner[0], path[inner.end() :]) if inner else (path, line[match.end() :])
    match = _TO_LAST_SUFFIX.match(line) or _TO_DELIMITER.match(line) or _TO_FIRST_NUMBER.match(line)
    return (match[0], line[match.end() :]) if match else (line, "")


def number(token: str) -> float | None:
    """The value of a token, which may have a decimal comma. `1,234` could be either, so is none."""
    try:
        return float(token)
    except ValueError:
        return float(token.replace(",", ".")) if _DECIMAL_COMMA.fullmatch(token) else None


def numbers(tokens: Sequence[str]) -> list[float]:
    values = []
    for token in tokens:
        if (value := number(token)) is None:
            advice = "write plain numbers, such as 1234.5, with spaces between them"
            raise BadRow(f"{excerpt(token)} is not a number", advice)
        values.append(value)
    return values


class ClassTokens:
    """Reads a class that is written as its id or as its name."""

    def __init__(self, names: Sequence[str] | None, drop_unlisted: bool) -> None:
        self._ids = {name: float(id) for id, name in reversed(list(enumerate(names or [])))}
        self._drop_unlisted = drop_unlisted

    def __call__(self, token: str) -> float:
        if (value := number(token)) is not None:
            return value
        name = token.strip("\"'")
        if name in self._ids:
            return self._ids[name]
        if self._ids and self._drop_unlisted:
            return UNLISTED
        advice = "list it in --classes" + ", or use --drop-unlisted" * bool(self._ids)
        raise BadClass(f"class {excerpt(name)} is neither an id nor a known name", advice)
