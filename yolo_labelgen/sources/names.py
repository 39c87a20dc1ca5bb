"""Files of class names: one a line, or the `names` of a YAML file."""

import re
from typing import Any

from ..problems import bad_source
from ..settings import MAX_CLASSES
from ..text import is_comment, read_lines, read_text, valid_text

YAML_SUFFIXES = (".yaml", ".yml")
NAME_FILES = ("classes.txt", ".names", "_darknet.labels")


def read_names(file: str, encoding: str) -> list[str]:
    if file.lower().endswith(YAML_SUFFIXES):
        names = yaml_names(read_yaml(file, encoding), file) or []
    else:
        names = [line for _, line in read_lines(file, encoding, comments=True)]
        # In a set of characters, `#` and `,` are classes like any other.
        if list(filter(is_comment, names)) != ["#"]:
            names = [name for name in names if not is_comment(name)]
        if any(len(name) > 1 and name[-1] in ",;" for name in names):
            names = [name.rstrip(",;\t ") for name in names]  # a spreadsheet's empty columns
        names = [re.sub(r"""^(["'])(.*)\1$""", r"\2", name) for name in names]
        if len(names) == 1:
            names = [name.strip() for name in re.split("[,，]", names[0])]
        names = [name for name in names if name]
    if not names:
        raise bad_source(file, "holds no class names", "list them, one a line")
    return names


def read_yaml(file: str, encoding: str) -> dict[str, Any]:
    """The top-level mapping. Scalars stay text, so a class may be called `no` or `007`."""
    import yaml

    try:
        # This loader shares an alias's value, and does not expand merge keys.
        config = yaml.load(read_text(file, encoding).expandtabs(4), yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else None
        advice = "mend it; write Windows paths with / or in single quotes"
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
    return None if names is None else list(map(valid_text, names))


def check_class_count(count: int, file: str) -> None:
    if count > MAX_CLASSES:
        message = f"{count:,} classes, over the limit of {MAX_CLASSES:,}"
        raise bad_source(file, message, "merge or drop some", kind="too-many-classes")
