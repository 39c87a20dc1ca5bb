"""The raw annotations of one source, and the builder that every format fills."""

from __future__ import annotations

from array import array
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..geometry import Bools, Floats, Ints, from_xyxy, ranges, to_cxcywh, to_xyxy
from ..problems.findings import Finding, Findings, Origin
from ..settings.specs import SourceOptions
from ..table import Boxes, Images, Table, texts
from .class_lists import ClassList, tidy_name
from .tokens import BadRow, number

_FIRST_WORD = float(2**50)  # While parsing, a class that is a word stands as a number from here.
_DROPPED = {
    "crowd": ("marked as a crowd, or to be ignored", "--keep-crowd keeps them"),
    "difficult": ("marked as difficult", "leave out --drop-difficult to keep them"),
    "ignored": ("named __ignore__", "--keep-crowd keeps them"),
    "not-a-box": ("that are points or lines", ""),
}


class Reading(NamedTuple):
    """What a box's five values mean. Each field is the option of that name."""

    boxes: str
    coords: str = "image"
    class_at: str = "first"

    def overridden(self, options: SourceOptions) -> Reading:
        return Reading._make(getattr(options, name) or getattr(self, name) for name in self._fields)


@dataclass(frozen=True, eq=False)
class ListedImages(Images):
    declared: Floats  # (N, 2) holds the width and height that the source states, or zeros.
    labelled: Bools  # It is false for an image that has no label file.


@dataclass(frozen=True, eq=False)
class WrittenBoxes(Boxes):
    values: Floats  # (M, 5) holds the class id and the four numbers.
    word: Ints  # Where the class was written as a name, this is its place in `words`; else it is 0.


@dataclass(frozen=True, eq=False)
class Annotations(Table[ListedImages, WrittenBoxes]):
    usual: Reading  # This is how such a file is read when no option says otherwise.
    reading: Reading
    words: list[str]  # The first is a placeholder.
    class_lists: list[ClassList]
    list_of_origin: Ints  # It gives each origin's place in `class_lists`, or -1 if it has none.


class Builder:
    """Collects a parser's rows. Line numbers are those of the file last given to `begin`."""

    def __init__(self, usual: Reading, options: SourceOptions) -> None:
        self.usual, self._options = usual, options
        self.paths: list[str] = []
        self.notes: list[Finding] = []
        """These findings are about files, and not about rows."""
        self.unlabelled: list[int] = []
        self.numerals_are_ids = False
        """Set this if classes that are all `named` by numbers are ids, as in a table's column."""
        self._origins: list[Origin] = []
        self._origin = -1
        self._lists: dict[ClassList | None, int] = {None: -1}
        self._list_of_origin = array("i")
        self._image_places, self._declared = array("i"), array("d")
        self._placed: list[tuple[Sequence[int], Sequence[str], str | Sequence[str]]] = []
        self._values = array("d")
        self._runs = array("i")  # For boxes added together: image, origin, line and count.
        self._words: dict[str, float] = {}
        self._outlines, self._turns = array("i"), dict[int, float]()
        self._dropped: dict[str, list[int]] = defaultdict(list)
        self._errors: dict[str, list[tuple[int, int, int, str, str]]] = defaultdict(list)

    @property
    def reading(self) -> Reading:
        return self.usual.overridden(self._options)

    def begin(self, file: str, json_array: str = "", class_list: ClassList | None = None) -> None:
        self._origins.append(Origin(file, json_array))
        self._origin += 1
        self._list_of_origin.append(self._lists.setdefault(class_list, len(self._lists) - 1))

    def add_image(self, path: str, line: int = 0) -> int:
        self.paths.append(path)
        self._image_places.fromlist([self._origin, line])
        return len(self.paths) - 1

    def place(self, rows: Sequence[int], files: Sequence[str], splits: str | Sequence[str]) -> None:
        """Say where these images lie on this machine, and in which splits."""
        self._placed.append((rows, files, splits))

    def declare_size(self, row: int, width: float | None, height: float | None) -> None:
        if width and height and 0 < width < 1e9 and 0 < height < 1e9:
            self._declared.fromlist([row, width, height])

    def named(self, name: str) -> float:
        """Return the value that stands for a class name in `add_boxes`."""
        return self._words.get(name) or self._words.setdefault(name, _FIRST_WORD + len(self._words))

    def id_or_name(self, token: str) -> float:
        value = number(token)
        return self.named(token.strip("\"'")) if value is None else value

    def add_boxes(self, row: int, values: list[float], line: int) -> None:
        """Add boxes of five values each, the class first. Line -1 puts each on its own line."""
        self._values.fromlist(values)
        self._runs.fromlist([row, self._origin, line, len(values) // 5])

    def add_outline(self, row: int, class_value: float, points: Sequence[float], line: int) -> None:
        """Add the upright box around points, which are given as x, y, x, y and so on."""
        xs, ys = points[::2], points[1::2]
        poison = 0 * sum(points)  # `min` may pass over a NaN, and this keeps it.
        self._outlines.append(len(self._values) // 5)
        self.add_boxes(row, [class_value, min(xs) + poison, min(ys), max(xs), max(ys)], line)

    def turn_last(self, degrees: float | None) -> None:
        """Say that the last box is rotated about its centre, so the box around that is meant."""
        if degrees:
            self._turns[len(self._values) // 5 - 1] = degrees

    def mark_last(self, kind: str) -> None:
        """Say that the last box is of a kind that is dropped, unless an option says otherwise."""
        kept = self._options.keep_crowd if kind != "difficult" else not self._options.drop_difficult
        if kind == "not-a-box" or not kept:
            self._dropped[kind].append(len(self._values) // 5 - 1)

    def reject(self, row: int, error: BadRow, line: int = 0) -> None:
        self._errors[error.kind].append((row, self._origin, line, error.message, error.advice))

    def build(self, findings: Findings) -> Annotations:
        names = [tidy_name(word) for word in self._words]
        lists = [found for found in self._lists if found is not None]
        table = Annotations(
            self._build_images(), self._build_boxes(), self._origins, findings.plus(*self.notes),
            self.usual, self.reading, ["", *names], lists, np.array(self._list_of_origin),
        )  # fmt: skip
        found = []
        for kind, errors in self._errors.items():
            rows, origins, lines, messages, advice = zip(*errors, strict=True)
            values = {"message": texts(messages), "advice": texts(advice)}
            places = np.column_stack([origins, lines])
            found.append(
                Finding(
                    kind, "{message}", "{advice}", self._origins, places, values, np.array(rows)
                )
            )
        for kind, boxes in self._dropped.items():
            what, advice_text = _DROPPED[kind]
            message = "dropped {count:#shape} " + what
            found.append(table.about_boxes(kind, boxes, message, advice_text, (), "all", all=0))
        return table.after(*found)

    def _build_images(self) -> ListedImages:
        count = len(self.paths)
        files, splits = np.full(count, "", object), np.full(count, "", object)
        for rows, some_files, some_splits in self._placed:
            at = np.array(rows, np.int64)
            files[at], splits[at] = texts(some_files), np.array(some_splits, object)
        declared, stated = np.zeros((count, 2), np.float32), np.reshape(self._declared, (-1, 3))
        declared[stated[:, 0].astype(int)] = stated[:, 1:]
        labelled = np.ones(count, bool)
        labelled[self.unlabelled] = False
        places = np.frombuffer(self._image_places, np.intc).reshape(-1, 2)
        status = np.zeros(count, np.uint8)
        return ListedImages(places, status, texts(self.paths), files, splits, declared, labelled)

    def _build_boxes(self) -> WrittenBoxes:
        runs = np.frombuffer(self._runs, np.intc).reshape(-1, 4)
        values, layout = np.frombuffer(self._values).reshape(-1, 5), self.reading.boxes
        places = np.repeat(runs[:, 1:3], runs[:, 3], axis=0)
        if len(counts := runs[runs[:, 2] == -1, 3]):
            places[places[:, 1] == -1, 1] = ranges(np.ones(len(counts), int), counts)

        outlines, turned = np.array(self._outlines, int), np.array(list(self._turns), int)
        values[outlines, 1:] = from_xyxy(values[outlines, 1:], layout)
        upright = _around_turned(to_xyxy(values[turned, 1:], layout), list(self._turns.values()))
        values[turned, 1:] = from_xyxy(upright, layout)

        word = np.zeros(len(values), np.int32)
        if self._words:
            place = values[:, 0] - _FIRST_WORD
            is_word = (place >= 0) & (place < len(self._words))
            ids = [number(name) for name in self._words]
            if self.numerals_are_ids and None not in ids:
                values[is_word, 0] = np.array(ids)[place[is_word].astype(int)]
            else:
                word[is_word], values[is_word, 0] = place[is_word] + 1, 0
        status = np.zeros(len(values), np.uint8)
        return WrittenBoxes(places, status, np.repeat(runs[:, 0], runs[:, 3]), values, word)


def _around_turned(xyxy: Floats, degrees: list[float]) -> Floats:
    boxes, angles = to_cxcywh(xyxy), np.radians(degrees)[:, None]
    sides = boxes[:, 2:]
    boxes[:, 2:] = sides * np.abs(np.cos(angles)) + sides[:, ::-1] * np.abs(np.sin(angles))
    return to_xyxy(boxes)
