"""Lists of class names: a text file with one on each line, or the `names` of a YAML file."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from ..problems.findings import bad_source, remark, stop
from ..settings.specs import MAX_CLASSES
from ..text import is_comment, read_lines, read_text, valid_text

YAML_SUFFIXES = (".yaml", ".yml")
NAME_FILES = ("classes.txt", ".names", "_darknet.labels")


@dataclass(frozen=True, eq=False)
class ClassList:
    names: list[str]
    file: str
    ranks: list[Any] | None = None  # These sort the names when several lists are joined.
    blank_at: int | None = None  # A stray blank line stood before this id, and may hold a place.
    is_hint: bool = False  # The file only lay nearby, so options about other classes replace it.
    count: int | None = None  # A configuration may give the number of classes, and no names.


def tidy_name(name: str) -> str:
    """Return a name without the differences that nobody can see."""
    if not name.isascii():
        name = re.sub("[\u200b\ufeff]", "", unicodedata.normalize("NFC", valid_text(name)))
    return " ".join(name.split()) or name


def class_list(names: Iterable[str], file: str, **more: Any) -> ClassList:
    tidy = list(map(tidy_name, names))
    check_class_count(len(tidy), file)
    return ClassList(tidy, file, **more)


def read_class_list(file: str, encoding: str, is_hint: bool = False) -> ClassList:
    if file.lower().endswith(YAML_SUFFIXES):
        rows = list(enumerate(yaml_names(read_yaml(file, encoding), file) or []))
    else:
        rows = _rows_of_text(file, encoding)
    if not rows:
        raise bad_source(file, "holds no class names", "list them, one on each line")
    gaps = [after[0] - before[0] for before, after in pairwise(rows)]
    blank_at = gaps.index(max(gaps)) + 1 if len(set(gaps)) > 1 else None
    return class_list((name for _, name in rows), file, blank_at=blank_at, is_hint=is_hint)


def _rows_of_text(file: str, encoding: str) -> list[tuple[int, str]]:
    """Return each name with its line number, where comments do not count as lines."""
    lines = list(read_lines(file, encoding, comments=True))
    # In a set of characters, `#` and `,` are classes like any other.
    has_comments = [text for _, text in lines if is_comment(text)] != ["#"]
    has_empty_columns = any(len(text) > 1 and text[-1] in ",;" for _, text in lines)
    rows, comments = [], 0
    for line, text in lines:
        if has_comments and is_comment(text):
            comments += 1
        elif name := text.rstrip(",;\t ") if has_empty_columns else text:
            rows.append((line - comments, re.sub(r"""^(["'])(.*)\1$""", r"\2", name)))
    if len(rows) == 1:
        return [(0, name.strip()) for name in re.split("[,，]", rows[0][1]) if name.strip()]
    return rows


def agreed(lists: list[ClassList], has_classes: bool) -> ClassList | None:
    """Return the first of some lists that all describe the same labels.

    If they give one id two names, the user must say which is right, with `--classes`.
    """
    for other in lists[1:]:
        pairs = enumerate(zip(lists[0].names, other.names, strict=False))
        if clash := next(((id, a, b) for id, (a, b) in pairs if a != b), None):
            if has_classes:
                return None
            found = "class {} is {!r} here, but {!r} in {}".format(*clash, other.file)
            choices = [{"classes": each.file} for each in (lists[0], other)]
            raise stop(remark("which-classes", found, "", lists[0].file, choices=choices))
    return lists[0] if lists else None


def read_yaml(file: str, encoding: str) -> dict[str, Any]:
    """Return the top-level mapping. Scalars stay text, so a class may be called `no` or `007`."""
    import yaml

    try:
        # This loader shares an alias's value, and does not expand merge keys.
        config = yaml.load(read_text(file, encoding).expandtabs(4), yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 0
        advice = "correct it; write Windows paths with / or in single quotes"
        raise bad_source(file, f"not valid YAML: {error.problem}", advice, line) from None
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError):
        raise bad_source(file, "not YAML text", "give the dataset's data.yaml") from None
    if not isinstance(config, dict):
        raise bad_source(file, "holds no keys", "expected train, val and names")
    return config


def yaml_names(config: dict[str, Any], file: str) -> list[str] | None:
    names = config.get("names") or None
    if isinstance(names, dict):
        by_id = {int(key): name for key, name in names.items() if re.fullmatch(r"\d{1,9}", key)}
        if sorted(by_id) != list(range(len(names))):
            found = f"the ids in `names` are not 0 to {len(names) - 1}"
            raise bad_source(file, found, "number them so")
        names = [by_id[number] for number in range(len(by_id))]
    if names is not None and not (type(names) is list and all(type(n) is str for n in names)):
        raise bad_source(file, "`names` is not a list of names", "write names: [cat, dog]")
    return names


def check_class_count(count: int, file: str) -> None:
    if count > MAX_CLASSES:
        message = f"{count:,} classes, over the limit of {MAX_CLASSES:,}"
        raise stop(remark("too-many-classes", message, "merge or drop some", file))
