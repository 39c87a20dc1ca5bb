"""Readers of options' values, whether they were typed or passed from Python.

Each returns the value in its one form, or raises `ValueError` with what was expected.
"""

from __future__ import annotations

import codecs
import math
import os
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from ..problems.kinds import SEVERITIES
from ..problems.wording import excerpt

COORDS = "image|canvas|relative|percent|declared"
MAX_SIDE = 8192


def _number(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        return math.nan


def items(value: Any, separators: str = r"[\s,，;]+") -> list[Any]:
    """Return the members of a sequence, or of text with separators. A lone value is one member."""
    if isinstance(value, str):
        return [item.strip() for item in re.split(separators, value) if item.strip()]
    return list(value) if isinstance(value, Iterable) else [value]


def whole(low: int, high: int = 2**32 - 1) -> Callable[[Any], int]:
    def parse(value: Any) -> int:
        number = _number(value)
        if not (low <= number <= high and number.is_integer()):
            raise ValueError(f"a whole number from {low} to the limit of {high:,}")
        return int(number)

    return parse


def fraction(high: float = 1) -> Callable[[Any], float]:
    def parse(value: Any) -> float:
        if not 0 <= _number(value) <= high:
            raise ValueError(f"a number from 0 to {high}")
        return float(value)

    return parse


def one_of(values: str) -> Callable[[Any], str]:
    def parse(value: Any) -> str:
        if str(value).lower() not in values.split("|"):
            raise ValueError(f"one of {values.replace('|', ', ')}")
        return str(value).lower()

    return parse


def boolean(value: Any) -> bool:
    if value not in (True, False):
        raise ValueError("True or False")
    return bool(value)


def folder(value: Any) -> str:
    if not os.path.isdir(os.path.expanduser(value)):
        raise ValueError("a folder that exists")
    return str(os.path.expanduser(value))


def encoding(value: Any) -> str:
    try:
        "a".encode(value)
    except LookupError:
        raise ValueError("the name of a text encoding, such as gbk") from None
    return codecs.lookup(value).name


def pattern(value: Any) -> str:
    try:
        return str(re.compile(value).pattern)
    except re.error as error:
        raise ValueError(f"a regular expression ({error})") from None


def size(value: Any) -> tuple[int, int]:
    sides = items(value, r"[xX×*]")
    if len(sides) not in (1, 2) or any(math.isnan(_number(side)) for side in sides):
        raise ValueError("one side or WIDTHxHEIGHT, such as 416 or 640x384")
    side = whole(1, MAX_SIDE)
    return side(sides[0]), side(sides[-1])


def coords(value: Any) -> str:
    """Return a word of `COORDS`, or a size as `416x416`."""
    if str(value).lower() in COORDS.split("|"):
        return str(value).lower()
    try:
        return "{}x{}".format(*size(value))
    except ValueError:
        raise ValueError(f"one of {COORDS.replace('|', ', ')}, or a size such as 416") from None


def strides(value: Any) -> tuple[int, ...]:
    found = [whole(1, MAX_SIDE)(stride) for stride in items(value)]
    if not found or len(set(found)) < len(found):
        raise ValueError("different strides, such as 32,16,8")
    return tuple(sorted(found, reverse=True))


def anchors(value: Any) -> tuple[tuple[float, float], ...]:
    if isinstance(value, str | os.PathLike):
        text = os.fspath(value)
        if os.path.isfile(text):
            from ..text import read_lines

            text = " ".join(line for _, line in read_lines(text, "utf-8"))
        sides = items(re.sub(r"^anchors\s*[=:]", "", text), r"[\s,，;x()\[\]\"]+")
    else:
        sides = [side for pair in items(value) for side in items(pair)]
    numbers = [_number(side) for side in sides]
    if not numbers or len(numbers) % 2 or not all(1e-3 <= side <= 1e6 for side in numbers):
        raise ValueError("a file that exists, or positive width,height pairs: '10,13 16,30 ...'")
    return tuple(zip(numbers[::2], numbers[1::2], strict=True))


def class_names(value: Any) -> str | tuple[str, ...]:
    """Return the names, or the path of the file that lists them."""
    if isinstance(value, str | os.PathLike):
        text = str(os.fspath(value))
        if os.path.isfile(text):
            return text
        path_like = re.fullmatch(r".*\.(txt|names|ya?ml)|[^,]*[/\\][^,]*", text)
        if path_like or not isinstance(value, str):
            raise ValueError("a file that exists, or names such as cat,dog")
        if text.isdecimal() and int(text) > 1:
            raise ValueError("names such as cat,dog; a count goes in --num-classes")
        value = re.split("[,，]", text.rstrip(",，"))
    elif isinstance(value, Mapping) and set(value) == set(range(len(value))):
        value = [value[id] for id in range(len(value))]
    elif isinstance(value, Mapping | set | frozenset):
        raise ValueError("names in id order: a list, or a dict whose keys count from 0")
    names = tuple(str(name).strip() for name in value)
    if not names or not all(names):
        raise ValueError("a file, or names such as cat,dog")
    return names


def shares(value: Any) -> dict[str, float]:
    """Return each split's share. A lone name takes all."""
    if isinstance(value, str) and re.fullmatch(r"[^\W\d]\w*", value):
        value = {value: 1}
    if not isinstance(value, Mapping):
        pairs = [item.partition("=")[::2] for item in items(value, "[,，]")]
    else:
        pairs = list(value.items())
    found = {name.strip(): _number(share) for name, share in pairs}
    # A name becomes part of a file name, on file systems that may ignore case.
    if len({name.lower() for name in found if re.fullmatch(r"\w{1,40}", name)}) < len(pairs):
        raise ValueError("different names of letters, digits and _, as in train=0.9,val=0.1")
    if not (all(share > 0 for share in found.values()) and abs(sum(found.values()) - 1) < 1e-6):
        raise ValueError("shares above 0 that add up to 1, as in train=0.9,val=0.1")
    return found


def levels(value: Any) -> tuple[float, float]:
    numbers = [_number(item) for item in items(value)]
    if len(numbers) != 2 or not -math.inf < numbers[0] < numbers[1] < math.inf:
        raise ValueError("the values for black and for white, such as 7000,8500")
    return numbers[0], numbers[1]


def kinds(value: Any) -> tuple[str, ...]:
    found = {kind for part in items(value) for kind in items(part)}
    if not found <= SEVERITIES.keys():
        raise ValueError("kinds of problem, such as clipped or zero-area")
    return tuple(sorted(found))


def renames(value: Any) -> dict[str, str]:
    """Return each old name's new one, from rules such as `car,truck=vehicle` or from a mapping."""
    if isinstance(value, Mapping):
        # {"vehicle": ["car", "truck"]} can only mean one thing, so it is read too.
        rules = [(b, a) if isinstance(b, list | tuple) else (a, b) for a, b in value.items()]
    else:
        rules = [str(rule).rpartition("=")[::2] for rule in items(value, "\n")]
    found: dict[str, str] = {}
    for olds, new in ((items(olds, "[,，]"), str(new).strip()) for olds, new in rules):
        if not olds or not new or re.search("[,，=]", new) or any("=" in str(old) for old in olds):
            raise ValueError("OLD,OLD=NEW, such as car,truck=vehicle; repeat --map for another")
        for old in map(str, olds):
            if found.setdefault(old, new) != new:
                raise ValueError(f"one new name for {excerpt(old)}")
    return found
