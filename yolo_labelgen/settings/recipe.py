"""`--config`: a TOML file of options, with a `[[source]]` table for each source."""

from __future__ import annotations

import os
import sys
from typing import Any, NamedTuple

from ..problems.errors import UsageError
from ..problems.wording import excerpt, suggestion
from .specs import OPTIONS, ClassOptions, SourceOptions

_TOP_KEYS = [*OPTIONS, "output", "source"]
_SOURCE_KEYS = ["path", "split", *SourceOptions.options(), *ClassOptions.options()]


class Recipe(NamedTuple):
    options: dict[str, Any]
    sources: list[dict[str, Any]]
    output: str | None


def read_recipe(file: str) -> Recipe:
    """Read a recipe. Its paths come back as they lead from the current folder."""
    top = _checked(file, _load(file), _TOP_KEYS, "at the top")
    sources, output = top.pop("source", []), top.pop("output", None)
    tables = []
    for entry in sources if isinstance(sources, list) else [sources]:
        table = entry if isinstance(entry, dict) else {"path": entry}
        tables.append(_checked(file, table, _SOURCE_KEYS, "in a [[source]]"))
        if "path" not in table:
            raise UsageError(f'{file}: a [[source]] has no path; add path = "its folder or file"')
    return Recipe(top, tables, output)


def _load(file: str) -> dict[str, Any]:
    from ..problems.errors import DataError
    from ..text import read_text

    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib

    try:
        return tomllib.loads(read_text(os.path.expanduser(file), "utf-8"))
    except OSError as error:
        raise UsageError(f"--config {file}: {error.strerror}") from None
    except DataError:
        raise UsageError(f"{file} is not UTF-8 text; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        advice = "put text in quotes, and write Windows paths with / or in single quotes"
        raise UsageError(f"{file} is not valid TOML: {error}; {advice}") from None


def _checked(file: str, table: dict[str, Any], keys: list[str], where: str) -> dict[str, Any]:
    """Refuse unknown keys, and make the table's paths lead from the recipe's folder."""
    folder, checked = os.path.dirname(os.path.expanduser(file)), dict(table)
    for key, value in table.items():
        if key not in keys:
            misplaced = "move it above the first [[source]]" if key in _TOP_KEYS else ""
            advice = misplaced or suggestion(key, keys)
            raise UsageError(f"{file}: there is no key {excerpt(key)} {where}; {advice}")
        always = key in ("path", "output", "images")
        if always and not isinstance(value, str):
            raise UsageError(f"{file}: {key} must be a path in quotes")
        if isinstance(value, str) and (always or (key in OPTIONS and OPTIONS[key].is_path)):
            path = os.path.join(folder, os.path.expanduser(value.replace("\\", "/")))
            # `classes` and `anchors` hold either a file's name or the values themselves.
            if "://" not in value and (always or os.path.isfile(path) or os.path.isfile(value)):
                checked[key] = path
    return checked
