"""The findings of a run, kept as columns of data and worded only when they are shown.

A wrong option can fault each of ten million boxes, so a finding is a template with one row of
values for each case. Findings are values: adding two gives a third, and all of them pickle.
"""

from __future__ import annotations

import string
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .errors import DataError
from .kinds import FAILING, SEVERITIES, Severity
from .wording import Choice, excerpt, format_choice, format_size, plural

_Rows = NDArray[Any]


class Problem(NamedTuple):
    """One case of a finding, in words. `message` may go into a manifest, so it has no full path."""

    kind: str
    message: str
    advice: str = ""
    file: str = ""
    line: int | str | None = None  # In JSON this is an item, such as "annotations[12]".

    def __str__(self) -> str:
        place = self.file if self.line is None else f"{self.file}:{self.line}"
        text = f"{self.message}; {self.advice}" if self.advice else self.message
        return f"{place}: {text}" if place else text


class Origin(NamedTuple):
    """A file that rows came from. In JSON they are items of an `array`, and not lines."""

    file: str
    array: str = ""

    def line(self, number: int) -> int | str | None:
        return f"{self.array}[{number}]" if self.array else number or None


class _Wording(string.Formatter):
    """Adds `{x:quoted}`, `{x:size}`, `{x:numbers}` and `{x:#noun}`, which counts a noun."""

    def format_field(self, value: Any, format_spec: str) -> Any:
        if format_spec == "quoted":
            return excerpt(value, 200)
        if format_spec == "size":
            return format_size(value)
        if format_spec == "numbers":
            return " ".join(f"{number:g}" for number in value)
        if format_spec.startswith("#"):
            return plural(int(value), format_spec[1:])
        return format(value, format_spec)


@dataclass(frozen=True, eq=False)
class Finding:
    """N cases of one kind of problem.

    `message` and `advice` are templates over `values`, in which an array has one row a case and
    anything else holds for all. Users' text belongs in `values`, never in a template.
    """

    kind: str
    message: str
    advice: str
    origins: Sequence[Origin]
    places: _Rows  # (N, 2) holds each case's origin and line.
    values: Mapping[str, Any] = field(default_factory=dict)
    images: _Rows | None = None  # (N,) holds each case's row among the images, if it has one.
    boxes: _Rows | None = None  # (N,) holds its row among the boxes.
    total_by: str = ""  # Cases that agree in this value are shown as one, with their `{count}`.
    choices: Sequence[Choice] = ()

    def __len__(self) -> int:
        return len(self.places)

    def take(self, cases: _Rows) -> Finding:
        def rows(value: Any) -> Any:
            return value[cases] if isinstance(value, np.ndarray) else value

        values = {name: rows(value) for name, value in self.values.items()}
        images, boxes = rows(self.images), rows(self.boxes)
        return replace(self, places=self.places[cases], values=values, images=images, boxes=boxes)

    def shown(self) -> Iterator[tuple[int, int]]:
        """Yield each case that is shown, with the number of cases that it stands for."""
        if not self.total_by:
            return ((case, 1) for case in range(len(self)))
        keys = np.broadcast_to(self.values[self.total_by], len(self)).tolist()
        firsts = dict(zip(reversed(keys), range(len(keys) - 1, -1, -1), strict=True))
        return ((firsts[key], count) for key, count in Counter(keys).most_common())

    def count_shown(self) -> int:
        return len(list(self.shown())) if self.total_by else len(self)

    def describe(self, case: int, count: int = 1) -> Problem:
        values = {n: v[case] if isinstance(v, np.ndarray) else v for n, v in self.values.items()}
        values["count"] = count
        texts = (_Wording().vformat(text, (), values) for text in (self.message, self.advice))
        number, line = self.places[case].tolist()
        origin = self.origins[number]
        return Problem(self.kind, next(texts), next(texts), origin.file, origin.line(line))


@dataclass(frozen=True, eq=False)
class Findings:
    """Every problem of one run. Iterating gives each `Problem`, with the gravest kinds first."""

    groups: tuple[Finding, ...] = ()
    strict: frozenset[str] = frozenset()  # These kinds of repair count as errors.
    aliases: tuple[tuple[str, str], ...] = ()  # Each scratch folder is shown as its zip file.

    def plus(self, *found: Finding) -> Findings:
        return replace(self, groups=self.groups + tuple(filter(len, found)))

    def changed(self, change: Callable[[Finding], Finding]) -> Findings:
        return replace(self, groups=tuple(filter(len, map(change, self.groups))))

    def severity(self, kind: str) -> Severity:
        return Severity.ERROR if kind in self.strict else SEVERITIES[kind]

    def counts(self, *levels: Severity) -> dict[str, int]:
        """Count the cases of each kind of these severities, or of all, the gravest first."""
        counts = Counter[str]()
        for finding in self.groups:
            counts[finding.kind] += len(finding)
        kinds = (kind for kind in SEVERITIES if counts[kind])
        return {kind: counts[kind] for kind in kinds if not levels or self.severity(kind) in levels}

    def groups_of(self, *kinds: str) -> list[Finding]:
        return [finding for finding in self.groups if finding.kind in kinds]

    def of_kind(self, kind: str, most: int | None = None) -> Iterator[Problem]:
        problems = (f.describe(*shown) for f in self.groups_of(kind) for shown in f.shown())
        return map(self._with_aliases, islice(problems, most))

    def __iter__(self) -> Iterator[Problem]:
        return chain.from_iterable(map(self.of_kind, self.counts()))

    @property
    def choices(self) -> Sequence[Choice]:
        """The sets of options that would answer the gravest problem that has any."""
        failing = (f for kind in self.counts(*FAILING) for f in self.groups_of(kind))
        found = next((finding.choices for finding in failing if finding.choices), ())
        scratch = tuple(real for real, _ in self.aliases)  # It is gone when the run has ended.
        return [c for c in found if not any(str(v).startswith(scratch) for v in c.values())]

    def headline(self) -> str:
        """Word the gravest problem, and say how many more fail the run."""
        counts = self.counts(*FAILING)
        first, others = next(self.of_kind(next(iter(counts)))), sum(counts.values()) - 1
        return f"{first} (and {others:,} more)" if others else str(first)

    def _with_aliases(self, problem: Problem) -> Problem:
        for real, shown in self.aliases:
            file, advice = (text.replace(real, shown) for text in (problem.file, problem.advice))
            problem = problem._replace(file=file, advice=advice)
        return problem


def remark(
    kind: str,
    message: str,
    advice: str = "",
    file: str = "",
    line: int = 0,
    choices: Sequence[Choice] = (),
) -> Finding:
    """Return a finding of one case, which is about a file or the run and not about a row.

    With no `advice`, the advice is to use one of the `choices`.
    """
    advice = advice or advise(choices)
    values, places = {"message": message, "advice": advice}, np.array([[0, line]])
    return Finding(kind, "{message}", "{advice}", [Origin(file)], places, values, choices=choices)


def advise(choices: Sequence[Choice]) -> str:
    return "use " + "; or ".join(map(format_choice, choices)) if choices else ""


def stop(finding: Finding) -> DataError:
    """Return the error that ends a run with one message."""
    return DataError(Findings((finding,)))


def bad_source(file: str, message: str, advice: str, line: int = 0) -> DataError:
    return stop(remark("bad-source", message, advice, file, line))
