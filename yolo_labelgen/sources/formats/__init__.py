"""One module for each format. It describes itself in `FORMAT`, and `--format` lists its name."""

from __future__ import annotations

from collections.abc import Callable
from importlib import import_module
from typing import NamedTuple

from ...settings.specs import OPTIONS
from ..annotations import Builder, Reading
from ..files import Source

NAMES = OPTIONS["format"].metavar.split("|")[1:]


class Format(NamedTuple):
    suffixes: tuple[str, ...]  # A file with one of these may be SOURCE. "" stands for any.
    claims: Callable[[Source], object]  # It tells whether SOURCE, a file, is of this format.
    find: Callable[[Source], list[str]]  # It lists a folder's annotation files, or one as proof.
    read: Callable[[Source, list[str], Builder], None]
    usual: Reading
    takes: str  # It can obey these of `boxes`, `class_at`, `first_class`, `yolo_rows`, `declared`.
    likely: str = ""  # Its users often mean these other readings, so less evidence stops a run.
    is_fallback: bool = False  # In a folder it yields to others, as it is often their original.


def get_format(name: str) -> Format:
    found: Format = import_module(f"{__name__}.{name}").FORMAT
    return found
