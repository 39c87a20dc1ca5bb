"""The commands that a stopped run offers, ready to be pasted."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from ..problems.kinds import ABOUT_THE_READING, FAILING, Severity
from ..problems.wording import format_choice, quote
from .declare import is_under
from .terminal import near

if TYPE_CHECKING:
    from ..problems.findings import Findings


def typed_path(path: str) -> str:
    return quote(os.path.join(os.curdir, path) if path.startswith("-") else path)


def command_line(name: str, sources: Sequence[str], options: dict[str, Any]) -> str:
    """Write a command out. A repeatable option's tuple and a choice's list both repeat it."""
    values: dict[str, Any] = {n: list(v) if isinstance(v, tuple) else v for n, v in options.items()}
    output = [f"-o {typed_path(values.pop('output'))}"] if "output" in values else []
    words = ["yolo-labelgen", name, *map(typed_path, sources), *output, format_choice(values)]
    return " ".join(words).strip()


def next_steps(
    problems: Findings, name: str, sources: Sequence[str], options: dict[str, Any]
) -> Iterator[tuple[str, list[str]]]:
    """Yield sentences with their commands, for a run of command `name` that had these problems."""

    def again(choice: Any) -> str:
        merged = dict(options)
        for option, value in choice.items():
            earlier: Any = options.get(option)
            values = value if isinstance(value, list) else [value]
            is_repeated = isinstance(earlier, tuple)
            merged[option] = (
                [*earlier, *values] if is_repeated else near(value) if type(value) is str else value
            )
        return command_line(name, sources, merged)

    is_only_errors = problems.counts(*FAILING) == problems.counts(Severity.ERROR)
    if choices := problems.choices:
        yield (
            "Run one of these:" if len(choices) > 1 else "If that is right, run:",
            list(map(again, choices)),
        )
    elif is_only_errors and name != "show":
        yield (
            "Correct the files, or leave out the images that have errors:",
            [again({"on_error": "skip"})],
        )
    if name != "show" and not ABOUT_THE_READING.isdisjoint(problems.counts()):
        shown = {
            n: v for n, v in options.items() if is_under(n, "source", "classes", "canvas", "config")
        }
        yield (
            "Not sure? Look at the boxes:",
            [command_line("show", sources, shown | {"save": "readings.png"})],
        )
        if len(sources) > 1:
            yield "To give an option to one source alone, use a [[source]] table in --config.", []
