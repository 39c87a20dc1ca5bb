"""What can be wrong with a source, how much it matters, and the errors that callers catch."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from enum import Enum
from itertools import chain, islice
from typing import NamedTuple


class Severity(str, Enum):
    """What a problem does to the run, the gravest first."""

    FATAL = "fatal"  # the source cannot be read
    AMBIGUOUS = "ambiguous"  # only the option that it names passes it
    ERROR = "error"  # fails the run, or with --on-error skip leaves its image out
    REPAIR = "repair"  # mended and counted; an error with --strict
    DROPPED = "dropped"  # left out because the options say so, and counted
    WARNING = "warning"
    NOTE = "note"


_KINDS_BY_SEVERITY = {
    Severity.FATAL: "bad-source too-many-classes nothing-left",
    Severity.AMBIGUOUS: "which-format which-images which-encoding which-coords which-boxes"
    " which-classes which-exif",
    Severity.ERROR: "bad-row bad-number bad-class negative-size outside-image too-many-boxes"
    " missing-image missing-split bad-image shared-label wrong-size",
    Severity.REPAIR: "clipped zero-area repeated-box swapped-corners repeated-image no-label"
    " no-image",
    Severity.DROPPED: "crowd difficult unlisted",
    Severity.WARNING: "maybe-canvas class-gap other-class-order no-test-split empty-split"
    " in-two-splits ungrouped no-slot unused-class tiny-box identical-images"
    " identical-across-splits",
    Severity.NOTE: "paths-shortened images-nearby class-file polygons images-unused in-no-list"
    " poor-anchors",
}
SEVERITIES = {kind: level for level, kinds in _KINDS_BY_SEVERITY.items() for kind in kinds.split()}


class Problem(NamedTuple):
    """One finding. `message` may go into a manifest, so it names no file of this machine."""

    kind: str
    message: str
    advice: str = ""
    file: str = ""
    line: int | str | None = None  # in JSON, the item: "annotations[12]"

    def __str__(self) -> str:
        place = self.file if self.line is None else f"{self.file}:{self.line}"
        text = f"{self.message}; {self.advice}" if self.advice else self.message
        return f"{place}: {text}" if place else text


class Findings:
    """Every problem of one run, by kind.

    A wrong option can fault each of ten million boxes, so problems are worded only when read.
    """

    def __init__(self, strict: bool = False) -> None:
        self._strict = strict
        self._counts: Counter[str] = Counter()
        self._groups: dict[str, list[tuple[Sequence[int], Callable[[int], Problem]]]] = {}

    def add(self, problem: Problem) -> None:
        self.add_many(problem.kind, [0], lambda _: problem)

    def add_many(self, kind: str, keys: Sequence[int], describe: Callable[[int], Problem]) -> None:
        """Add one problem for each of `keys`, which `describe` words on demand."""
        if len(keys):
            self._counts[kind] += len(keys)
            self._groups.setdefault(kind, []).append((keys, describe))

    def severity(self, kind: str) -> Severity:
        level = SEVERITIES[kind]
        return Severity.ERROR if self._strict and level is Severity.REPAIR else level

    def counts(self, *levels: Severity) -> dict[str, int]:
        """How many there are of each kind of these severities (or of all), the gravest first."""
        return {
            kind: self._counts[kind]
            for kind in SEVERITIES
            if self._counts[kind] and (not levels or self.severity(kind) in levels)
        }

    def of_kind(self, kind: str, most: int | None = None) -> Iterator[Problem]:
        groups = (map(describe, keys) for keys, describe in self._groups.get(kind, []))
        return islice(chain.from_iterable(groups), most)

    def __iter__(self) -> Iterator[Problem]:
        return chain.from_iterable(map(self.of_kind, self.counts()))

    def as_error(self) -> DataError:
        """The error that ends a run, headed by the gravest problem."""
        counts = self.counts(Severity.FATAL, Severity.AMBIGUOUS, Severity.ERROR)
        first, others = next(self.of_kind(next(iter(counts)))), sum(counts.values()) - 1
        return DataError(f"{first} (and {others:,} more)" if others else str(first), self)


class LabelgenError(Exception):
    """Anything that a user can cause, and mend."""


class UsageError(LabelgenError, ValueError):
    """An option or an argument is wrong."""


class DatasetError(LabelgenError):
    """A converted dataset is missing, damaged, replaced or in use."""


class DataError(LabelgenError):
    """The source has errors, so nothing was published. `problems` iterates over all findings."""

    def __init__(self, message: str, problems: Findings | None = None) -> None:
        super().__init__(message)
        self.problems = problems or Findings()

    def __reduce__(self) -> tuple[type[DataError], tuple[str]]:
        return DataError, (str(self),)


class Unreadable(LabelgenError):
    """Reading cannot go on past this problem."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.problem = problem


def bad_source(
    file: str, message: str, advice: str, line: int | None = None, kind: str = "bad-source"
) -> Unreadable:
    return Unreadable(Problem(kind, message, advice, file, line))


def plural(count: int, noun: str) -> str:
    """'1 box', '1,204 boxes'."""
    ending = "" if count == 1 else "es" if noun.endswith(("s", "x")) else "s"
    return f"{count:,} {noun}{ending}"


def format_bytes(count: float) -> str:
    """'812 kB', '2.1 GB'."""
    for unit in ("bytes", "kB", "MB", "GB"):
        if count < 999.5:
            return f"{count:.3g} {unit}"
        count /= 1000
    return f"{count:,.1f} TB"


def excerpt(text: str, most: int = 60) -> str:
    """A user's text, quoted and cut to fit in a message."""
    text = text if len(text) <= most else text[:most] + "..."
    return f"'{text}'" if text.isprintable() else repr(text)
