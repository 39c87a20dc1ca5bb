"""Results go to stdout; problems and progress to stderr. Users' text stays text in both."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TextIO

from ..problems import DataError, Findings, Problem, Severity, UsageError

_SHOWN_OF_A_KIND = 3


class Terminal:
    def __init__(self, as_json: bool, quiet: bool | None = False) -> None:
        self.as_json, self._quiet = as_json, quiet

    @contextmanager
    def progress(self, stage: str, total: int) -> Iterator[Callable[[int], object]]:
        if self._quiet or not sys.stderr.isatty():
            yield lambda count: None
            return
        from tqdm import tqdm

        with tqdm(desc=stage, total=total, unit=" images", leave=False, dynamic_ncols=True) as bar:
            yield bar.update

    def result(self, fields: dict[str, Any], lines: list[str]) -> None:
        """Print a command's result: `fields` as JSON, or else `lines`, which hold its notes."""
        self._report({"ok": True, **fields})
        for line in [] if self.as_json or self._quiet else lines:
            _write(line, sys.stdout)

    def fail(self, error: Exception, fields: dict[str, Any] | None = None) -> int:
        """Report an error, and return the exit code."""
        message, fields = str(error), dict(fields or {})
        if isinstance(error, OSError) and error.strerror:
            message = f"{error.filename}: {error.strerror}" if error.filename else error.strerror
        if isinstance(error, DataError):
            fields["problems"] = error.problems
        self._report({"ok": False, "error": message, **fields})
        if isinstance(error, DataError) and not self.as_json:
            counts = error.problems.counts(Severity.FATAL, Severity.AMBIGUOUS, Severity.ERROR)
            message = f"{sum(counts.values()):,} to mend; nothing was published."
            if counts == error.problems.counts(Severity.ERROR):
                message += " --on-error skip leaves out the images that have errors."
        self.complain(f"Error: {message}")
        return 2 if isinstance(error, UsageError) else 1

    def complain(self, line: str) -> None:
        _write(line, sys.stderr)

    def _report(self, fields: dict[str, Any]) -> None:
        problems = fields.pop("problems", None)
        if self.as_json:
            _write_json(fields, problems)
        elif problems is not None:
            self._list(problems, with_notes=not fields["ok"])

    def _list(self, problems: Findings, with_notes: bool) -> None:
        """The first few of each kind, with the gravest last, nearest to the prompt."""
        for kind, count in reversed(problems.counts().items()):
            severity = problems.severity(kind)
            if severity is Severity.NOTE and not with_notes:
                continue
            word = "error" if severity is Severity.FATAL else severity.value
            for text in first_few(problems, kind):
                self.complain(f"{text} [{word}]")
            if count > _SHOWN_OF_A_KIND:
                more = count - _SHOWN_OF_A_KIND
                self.complain(f"  ... and {more:,} more ({kind}: {count:,}); --json lists them all")


def first_few(problems: Findings, kind: str) -> list[str]:
    return [str(_near(p)) for p in dict.fromkeys(problems.of_kind(kind, _SHOWN_OF_A_KIND))]


def _near(problem: Problem) -> Problem:
    """With paths under the current folder written from there."""
    here = os.path.join(os.getcwd(), "")
    return problem._replace(
        file=problem.file.removeprefix(here), advice=problem.advice.replace(f" {here}", " ")
    )


def _write(line: str, stream: TextIO) -> None:
    """Control characters are spelled out, and so is what the stream's encoding lacks."""
    if not line.isprintable():
        line = "".join(c if c.isprintable() or c == "\u3000" else ascii(c)[1:-1] for c in line)
    encoding = stream.encoding or "ascii"
    print(line.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)


def _write_json(fields: dict[str, Any], problems: Findings | None) -> None:
    """ASCII, for any console. Problems are written as they are worded: there may be millions."""
    import json

    import msgspec

    text = json.dumps(fields, default=lambda value: msgspec.to_builtins(value, enc_hook=str))
    if problems is not None:
        sys.stdout.write(text[:-1] + ', "problems": [')
        for number, problem in enumerate(problems):
            item = {"severity": problems.severity(problem.kind).value, **_near(problem)._asdict()}
            sys.stdout.write(", " * (number > 0) + json.dumps(item))
        text = "]}"
    print(text, flush=True)


def quote(argument: str) -> str:
    """An argument as it must be typed into this system's shell."""
    import shlex

    argument = os.path.join(os.curdir, argument) if argument.startswith("-") else argument
    if os.name == "nt":
        return argument if all(c.isalnum() or c in "\\/:._-" for c in argument) else f'"{argument}"'
    return shlex.quote(argument)
