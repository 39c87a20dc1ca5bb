"""The annotation table that every format is parsed into. It is kept in columns."""

from __future__ import annotations

from array import array
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from ..geometry import Floats, Ints
from ..problems import Findings, Problem, Severity

_IMAGE_LISTS = ("paths", "files", "splits")
_IMAGE_ARRAYS = ("declared", "places")
_BOX_ARRAYS = ("owners", "values", "classes", "box_places")


class Origin(NamedTuple):
    """A file that rows came from. In JSON they are items of an `array`, not lines."""

    file: str
    array: str = ""

    def place(self, number: int) -> tuple[str, int | str | None]:
        return self.file, f"{self.array}[{number}]" if self.array else number or None


@dataclass
class Annotations:
    """N images and M boxes, with the numbers as the source wrote them."""

    findings: Findings
    layout: str  # cxcywh, ltwh or xyxy
    origins: list[Origin]

    paths: list[str]  # as the source wrote them
    files: Sequence[str]  # where they are on this machine; empty for a label with no image
    splits: list[str]  # empty where the source names none
    declared: Floats  # (N, 2) width and height, or zeros
    places: Ints  # (N, 2) origin and line

    owners: Ints  # (M,) each box's image
    values: Floats  # (M, 5) class and four coordinates
    classes: Ints  # (M,) final ids, once `number_classes` has run; -1 leaves the box out
    box_places: Ints  # (M, 2)

    rejected: dict[int, str]  # images with errors, and the first reason
    relative: bool = False  # coordinates are fractions of the image
    names: list[str] | None = None  # what the class numbers in `values` stand for
    ranks: Sequence[Any] = field(default_factory=list)  # sort keys of `names`, if they have any
    class_count: int | None = None  # where the source gives a count but no names

    def flag_images(
        self, kind: str, rows: Any, word: Callable[[int], str], advice: str | Callable[[int], str]
    ) -> None:
        """Report a problem with each of these images. `word(row)` says what was found."""
        self._flag(kind, rows, rows, self.places, word, advice)

    def flag_boxes(self, kind: str, boxes: Any, word: Callable[[int], str], advice: str) -> None:
        """Report a problem with each of these boxes. An error rejects the box's whole image."""
        self._flag(kind, boxes, self.owners[boxes], self.box_places, word, advice)

    def _flag(
        self, kind: str, keys: Any, rows: Any, places: Ints,
        word: Callable[[int], str], advice: str | Callable[[int], str],
    ) -> None:  # fmt: skip
        origins = self.origins

        def describe(key: int) -> Problem:
            origin, number = places[key].tolist()
            todo = advice if isinstance(advice, str) else advice(key)
            return Problem(kind, word(key), todo, *origins[origin].place(number))

        self.findings.add_many(kind, keys, describe)
        if len(keys) and self.findings.severity(kind) is Severity.ERROR:
            images, firsts = np.unique(rows, return_index=True)
            for row, first in zip(images.tolist(), firsts.tolist(), strict=True):
                if row not in self.rejected:
                    self.rejected[row] = word(keys[first])

    def written(self, box: int) -> str:
        """A box's four numbers, for a message."""
        return " ".join(f"{value:g}" for value in self.values[box, 1:])

    def box_offsets(self) -> Ints:
        """(N + 1,) bounds of each image's boxes, once they are `grouped`."""
        return self.owners.searchsorted(np.arange(len(self.paths) + 1, dtype=self.owners.dtype))

    def merged(self, targets: Ints) -> Annotations:
        """The table with each image joined to the earlier one that `targets` (N,) names."""
        kept, renumbered = np.unique(targets, return_inverse=True)
        rows = kept.tolist()
        changes: dict[str, Any] = {
            **{name: [getattr(self, name)[row] for row in rows] for name in _IMAGE_LISTS},
            **{name: getattr(self, name)[kept] for name in _IMAGE_ARRAYS},
            "owners": renumbered.astype(np.int32)[self.owners],
            "rejected": {int(renumbered[row]): why for row, why in reversed(self.rejected.items())},
        }
        return replace(self, **changes)

    def grouped(self) -> Annotations:
        """The table with its boxes in the order of their images, and else in source order."""
        if (self.owners[1:] >= self.owners[:-1]).all():
            return self
        order = np.argsort(self.owners, kind="stable")
        return replace(self, **{name: getattr(self, name)[order] for name in _BOX_ARRAYS})


def concatenate(parts: list[Annotations]) -> Annotations:
    """Tables of one format, end to end."""
    if len(parts) == 1:
        return parts[0]
    shifted, images, origins = [], 0, 0
    for part in parts:
        moved = np.array([origins, 0], np.int32)
        shifted.append(
            replace(
                part,
                owners=part.owners + images,
                places=part.places + moved,
                box_places=part.box_places + moved,
                rejected={row + images: why for row, why in part.rejected.items()},
            )
        )
        images, origins = images + len(part.paths), origins + len(part.origins)
    joined: dict[str, Any] = {"rejected": dict(chain(*(p.rejected.items() for p in shifted)))}
    for name in (*_IMAGE_LISTS, "origins"):
        joined[name] = list(chain(*(getattr(part, name) for part in shifted)))
    for name in (*_IMAGE_ARRAYS, *_BOX_ARRAYS):
        joined[name] = np.concatenate([getattr(part, name) for part in shifted])
    return replace(parts[0], **joined)


class BadRow(Exception):
    """A parser cannot use a row. The arguments are what was found, and what to do."""

    kind = "bad-row"


class BadClass(BadRow):
    kind = "bad-class"


class TableBuilder:
    """Collects a parser's rows. Lines are those of the file last given to `begin`."""

    def __init__(self, findings: Findings, layout: str) -> None:
        self._findings, self._layout = findings, layout
        self._origins: list[Origin] = []
        self._origin = -1
        self._paths: list[str] = []
        self._places = array("i")
        self._found: dict[int, tuple[str, str]] = {}
        self._declared: dict[int, tuple[float, float]] = {}
        self._values = array("d")
        self._runs = array("i")  # for boxes added together: image, origin, line, how many
        self._rejected: dict[int, str] = {}

    def begin(self, file: str, json_array: str = "") -> None:
        self._origins.append(Origin(file, json_array))
        self._origin += 1

    def add_image(self, path: str, line: int = 0) -> int:
        self._paths.append(path)
        self._places.fromlist([self._origin, line])
        return len(self._paths) - 1

    def place_image(self, row: int, file: str, split: str) -> None:
        self._found[row] = file, split

    def declare_size(self, row: int, width: float, height: float) -> None:
        if 0 < width < np.inf and 0 < height < np.inf:
            self._declared[row] = width, height

    def add_boxes(self, row: int, values: list[float], line: int) -> None:
        """`values` holds a class and four coordinates for each box."""
        self._values.fromlist(values)
        self._runs.fromlist([row, self._origin, line, len(values) // 5])

    def report(self, row: int, kind: str, message: str, advice: str, line: int = 0) -> None:
        self._findings.add(Problem(kind, message, advice, *self._origins[-1].place(line)))
        if self._findings.severity(kind) is Severity.ERROR:
            self._rejected.setdefault(row, message)

    def reject(self, row: int, error: BadRow, line: int) -> None:
        self.report(row, error.kind, error.args[0], error.args[1], line)

    def build(self, **fields: Any) -> Annotations:
        count = len(self._paths)
        declared = np.zeros((count, 2), np.float32)
        declared[list(self._declared)] = np.reshape(list(self._declared.values()), (-1, 2))
        files, splits = [""] * count, [""] * count
        for row, found in self._found.items():
            files[row], splits[row] = found
        runs = np.frombuffer(self._runs, np.intc).reshape(-1, 4)
        return Annotations(
            self._findings,
            self._layout,
            self._origins,
            self._paths,
            files,
            splits,
            declared=declared,
            places=np.frombuffer(self._places, np.intc).reshape(-1, 2),
            owners=np.repeat(runs[:, 0], runs[:, 3]),
            values=np.frombuffer(self._values).reshape(-1, 5),
            classes=np.empty(0, np.int32),
            box_places=np.repeat(runs[:, 1:3], runs[:, 3], axis=0),
            rejected=self._rejected,
            **fields,
        )
