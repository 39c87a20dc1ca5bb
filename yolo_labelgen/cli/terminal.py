"""Results go to stdout, and problems and progress to stderr. Users' text stays text in both."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, TextIO

from ..problems.errors import DataError, UsageError
from ..problems.kinds import FAILING, Severity
from ..problems.wording import plural

if TYPE_CHECKING:
    from ..problems.findings import Findings, Problem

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
        fields = {"ok": True, **fields}
        problems = fields.pop("problems") if hasattr(fields.get("problems"), "counts") else None
        if self.as_json:
            return _write_json(fields, problems)
        if problems is not None:
            self._list(problems, with_notes=False)
        for line in [] if self._quiet else lines:
            _write(line, sys.stdout)
        return None

    def fail(
        self,
        error: Exception,
        fields: dict[str, Any] | None = None,
        next_steps: Sequence[tuple[str, list[str]]] = (),
    ) -> int:
        """Report an error, and return the exit code. Each next step is a sentence with commands."""
        message, problems = str(error), error.problems if isinstance(error, DataError) else None
        if isinstance(error, OSError) and error.strerror:
            message = f"{error.filename}: {error.strerror}" if error.filename else error.strerror
        if self.as_json:
            more = (fields or {}) | ({} if problems is None else {"choices": problems.choices})
            with suppress(OSError):
                _write_json({"ok": False, "error": message, **more}, problems)
        elif problems is not None and sum(problems.counts().values()) == 1:
            message = str(_near(next(iter(problems))))
        elif problems is not None:
            self._list(problems, with_notes=True)
            count = sum(problems.counts(*FAILING).values())
            message = f"found {plural(count, 'error')}, so no dataset was made."
        self.complain(f"Error: {message}")
        for sentence, commands in next_steps:
            for line in [sentence, *(f"  {command}" for command in commands)]:
                self.complain(line)
        return 2 if isinstance(error, UsageError) else 1

    def complain(self, line: str) -> None:
        with suppress(OSError):  # If stderr is full, there is nowhere left to say so.
            _write(line, sys.stderr)

    def _list(self, problems: Findings, with_notes: bool) -> None:
        """List the first few of each kind, with the gravest last, nearest to the prompt."""
        for kind in reversed(problems.counts()):
            severity = problems.severity(kind)
            if with_notes or severity is not Severity.NOTE:
                word = "error" if severity is Severity.FATAL else severity.value
                for text in first_few(problems, kind):
                    self.complain(text if text.startswith("  ") else f"{text} [{word}]")


def first_few(problems: Findings, kind: str) -> list[str]:
    texts = [str(_near(problem)) for problem in problems.of_kind(kind, _SHOWN_OF_A_KIND)]
    total = sum(finding.count_shown() for finding in problems.groups_of(kind))
    more = f"  ... and {total - len(texts):,} more ({kind}); --json lists them all"
    return list(dict.fromkeys(texts)) + [more] * (total > len(texts))


def near(text: str) -> str:
    """Write the paths in a text from the current folder, where they lie under it."""
    here = os.getcwd()
    if os.path.dirname(here) == here:
        return text
    return (
        os.curdir if text == here else text.replace(here + os.sep, "").replace(f" {here};", " .;")
    )


def _near(problem: Problem) -> Problem:
    advice = near(problem.advice + ";")[:-1]
    return problem._replace(file=near(problem.file), message=near(problem.message), advice=advice)


def _write(line: str, stream: TextIO) -> None:
    """Control characters are spelled out, and so is what the stream's encoding lacks."""
    if not line.isprintable():
        line = "".join(c if c.isprintable() or c == "\u3000" else ascii(c)[1:-1] for c in line)
    encoding = stream.encoding or "ascii"
    print(line.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)


def _write_json(fields: dict[str, Any], problems: Findings | None) -> None:
    """Write ASCII, for any console. Problems go out one by one, as there may be millions."""
    import json

    import msgspec

    # A field that is slow to make comes as a function, as the plain text has no use for it.
    fields = {name: value() if callable(value) else value for name, value in fields.items()}
    text = json.dumps(fields, default=lambda value: msgspec.to_builtins(value, enc_hook=str))
    if problems is not None:
        sys.stdout.write(text[:-1] + ', "problems": [')
        for number, problem in enumerate(problems):
            item = {"severity": problems.severity(problem.kind).value, **_near(problem)._asdict()}
            sys.stdout.write(", " * (number > 0) + json.dumps(item))
        text = "]}"
    print(text, flush=True)


@contextmanager
def guarded_streams() -> Iterator[None]:
    """Stand in for closed streams, and drop what a full one would not take."""
    # Otherwise a shard could be opened as descriptor 2, and a C library write its warnings into it.
    while (spare := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(spare, True)
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.dup(spare), "w"))
    try:
        yield
    finally:
        for stream in (sys.stdout, sys.stderr):
            try:
                stream.flush()
            except OSError:
                os.dup2(spare, stream.fileno())
