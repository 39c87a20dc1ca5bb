"""How an option is declared, and how its value is read, whether typed or passed from Python."""

from __future__ import annotations

import codecs
import math
import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import field
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")
Parser = Callable[[Any], Any]

MAX_SIDE = 8192


class Option(NamedTuple):
    group: str
    parse: Parser
    """Returns the value in its one form, or raises `ValueError` with what was expected."""
    metavar: str
    help: str
    recorded: bool
    """Whether the manifest holds it."""


def option(
    group: str, default: T, parse: Parser, metavar: str, help: str, recorded: bool = True
) -> T:
    """A dataclass field from which the command line and `convert()` both take an option."""
    declared = Option(group, parse, metavar, help, recorded)
    return field(default=default, metadata={"option": declared})


def choice(group: str, values: str, help: str, recorded: bool = True) -> str:
    """An option with `values` such as "a|b|c", of which the first is the default."""

    def parse(value: Any) -> str:
        if str(value).lower() not in values.split("|"):
            raise ValueError(f"one of {values.replace('|', ', ')}")
        return str(value).lower()

    return option(group, values.split("|")[0], parse, values, help, recorded)


def flag(group: str, help: str, recorded: bool = True) -> bool:
    def parse(value: Any) -> bool:
        if value not in (True, False):
            raise ValueError("True or False")
        return bool(value)

    return option(group, False, parse, "", help, recorded)


def _number(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        return math.nan


def items(value: Any, separators: str = r"[\s,，;]+") -> list[Any]:
    """The members of a sequence, or of text with separators; a lone value is one member."""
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


def fraction(value: Any) -> float:
    if not 0 <= _number(value) <= 1:
        raise ValueError("a number from 0 to 1")
    return float(value)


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


def strides(value: Any) -> tuple[int, ...]:
    found = [whole(1, MAX_SIDE)(stride) for stride in items(value)]
    if not found or len(set(found)) < len(found):
        raise ValueError("different strides, such as 32,16,8")
    return tuple(sorted(found, reverse=True))


def anchors(value: Any) -> tuple[tuple[float, float], ...]:
    if isinstance(value, str | os.PathLike):
        text = os.fspath(value)
        if os.path.isfile(text):
            from .text import read_lines

            text = " ".join(line for _, line in read_lines(text, "utf-8"))
        sides = items(re.sub(r"^anchors\s*[=:]", "", text), r"[\s,，;x()\[\]\"]+")
    else:
        sides = [side for pair in items(value) for side in items(pair)]
    numbers = [_number(side) for side in sides]
    if not numbers or len(numbers) % 2 or not all(1e-3 <= side <= 1e6 for side in numbers):
        raise ValueError("a file that exists, or positive width,height pairs: '10,13 16,30 ...'")
    return tuple(zip(numbers[::2], numbers[1::2], strict=True))


def class_names(value: Any) -> str | tuple[str, ...]:
    """The names, or the path of the file that lists them."""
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
