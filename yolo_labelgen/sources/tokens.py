"""Paths, numbers and class names as people type them in text rows."""

import re
from collections.abc import Sequence

from ..problems.wording import excerpt
from .files import IMAGE_SUFFIXES

_SUFFIX = "(?:" + "|".join(map(re.escape, IMAGE_SUFFIXES)) + ")"
_QUOTED = re.compile(r"""(?:"([^"]+)"|'(.+?)'|“([^”]+)”)(?=\s|$)""")
_TO_LAST_SUFFIX = re.compile(rf".*{_SUFFIX}(?=\s|$)", re.IGNORECASE)
_TO_DELIMITER = re.compile(rf".*{_SUFFIX}\"?(?=[,;，|])", re.IGNORECASE)
_TO_FIRST_NUMBER = re.compile(r".*?\S(?=\s+[-+.]?\d|$)")
_DECIMAL_COMMA = re.compile(r"[-+]?(?![1-9]\d{0,2},\d{3}$)\d+,\d+([eE][-+]?\d+)?")


class BadRow(Exception):
    """A parser cannot use a row, so the row's image is rejected."""

    def __init__(self, message: str, advice: str, kind: str = "bad-row") -> None:
        self.message, self.advice, self.kind = message, advice, kind


def split_path(line: str) -> tuple[str, str]:
    """Return the path that starts a stripped line, and the rest. The path may hold spaces."""
    if match := _QUOTED.match(line):
        path = match[match.lastindex or 0]
        # A spreadsheet quotes a whole line that holds a comma.
        inner = _TO_LAST_SUFFIX.match(path) if match.end() == len(line) else None
        return (inner[0], path[inner.end() :]) if inner else (path, line[match.end() :])
    match = _TO_LAST_SUFFIX.match(line) or _TO_DELIMITER.match(line) or _TO_FIRST_NUMBER.match(line)
    return (match[0], line[match.end() :]) if match else (line, "")


def number(token: str) -> float | None:
    """Read a number, which may have a decimal comma. `1,234` could be either, so it is none."""
    try:
        return float(token)
    except ValueError:
        return float(token.replace(",", ".")) if _DECIMAL_COMMA.fullmatch(token) else None


def numbers(tokens: Sequence[str]) -> list[float]:
    try:
        return list(map(float, tokens))
    except ValueError:
        values = []
    for token in tokens:
        if (value := number(token)) is None:
            advice = "write plain numbers, such as 1234.5"
            raise BadRow(f"{excerpt(token)} is not a number", advice)
        values.append(value)
    return values
