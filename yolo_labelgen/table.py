"""Images and boxes in columns, as every stage from parsing to planning passes them on.

Every image and every box keeps its row from start to end, and has one `Status`. A stage never
changes a table: it returns a new one, which shares the columns that stayed the same.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from enum import IntEnum
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .geometry import Bools, Ints, Texts
from .problems.findings import Finding, Findings, Origin
from .problems.kinds import Severity
from .problems.wording import Choice

C = TypeVar("C", bound="Columns")
T = TypeVar("T", bound="Table[Any, Any]")


class Status(IntEnum):
    KEPT = 0
    DROPPED = 1  # A repair or an option left it out.
    REJECTED = 2  # It has an error. An image is rejected by an error in any of its boxes too.
    MERGED = 3  # The image is a repeat, and an earlier row has its boxes.


_DROPPING = {"zero-area", "repeated-box", "crowd", "difficult", "ignored", "not-a-box", "unlisted"}
_DROPPING |= {"unlabelled"}


@dataclass(frozen=True, eq=False)
class Columns:
    """Arrays of one length."""

    places: Ints  # (N, 2) holds each row's origin and line.
    status: NDArray[np.uint8]

    def __len__(self) -> int:
        return len(self.status)

    @property
    def kept(self) -> Bools:
        mask: Bools = self.status == Status.KEPT.value
        return mask

    def marked(self: C, rows: Ints, status: Status) -> C:
        changed = self.status.copy()
        changed[rows] = status
        return replace(self, status=changed)

    @classmethod
    def concatenate(cls: type[C], parts: Sequence[C]) -> C:
        names = (field.name for field in fields(cls))
        return cls(**{n: np.concatenate([getattr(part, n) for part in parts]) for n in names})


@dataclass(frozen=True, eq=False)
class Images(Columns):
    paths: Texts  # They are as the source wrote them.
    files: Texts  # They are where the images lie on this machine, or empty if that is unknown.
    splits: Texts  # They are empty where the source names no split.


@dataclass(frozen=True, eq=False)
class Boxes(Columns):
    image: Ints  # It is the row of each box's image.


ImagesT = TypeVar("ImagesT", bound=Images)
BoxesT = TypeVar("BoxesT", bound=Boxes)


@dataclass(frozen=True, eq=False)
class Table(Generic[ImagesT, BoxesT]):
    images: ImagesT
    boxes: BoxesT
    origins: list[Origin]
    findings: Findings

    def usable_boxes(self) -> Bools:
        """Tell which boxes are kept, and lie on an image that is."""
        usable: Bools = self.boxes.kept & self.images.kept[self.boxes.image]
        return usable

    def about_images(
        self,
        kind: str,
        rows: ArrayLike,
        message: str,
        advice: str,
        /,
        choices: Sequence[Choice] = (),
        total_by: str = "",
        **values: Any,
    ) -> Finding:
        """Return a finding with a case for each of these images, and `{path}` among its values."""
        at = np.asarray(rows, np.int64)
        values["path"], places = self.images.paths[at], self.images.places[at]
        return Finding(
            kind, message, advice, self.origins, places, values, at, None, total_by, choices
        )

    def about_boxes(
        self,
        kind: str,
        rows: ArrayLike,
        message: str,
        advice: str,
        /,
        choices: Sequence[Choice] = (),
        total_by: str = "",
        **values: Any,
    ) -> Finding:
        """Return a finding with a case for each of these boxes."""
        at = np.asarray(rows, np.int64)
        images, places = self.boxes.image[at], self.boxes.places[at]
        return Finding(
            kind, message, advice, self.origins, places, values, images, at, total_by, choices
        )

    def after(self: T, *found: Finding) -> T:
        """Return the table with these findings, and with the statuses that they lead to.

        An error rejects its box and its image. A kind that leaves something out drops its box, or
        its image if it is not about a box. Other kinds change no status.
        """
        images, boxes = self.images, self.boxes
        for finding in found:
            if finding.images is None or not len(finding):
                continue
            if self.findings.severity(finding.kind) is Severity.ERROR:
                images = images.marked(finding.images, Status.REJECTED)
                if finding.boxes is not None:
                    boxes = boxes.marked(finding.boxes, Status.REJECTED)
            elif finding.kind in _DROPPING and finding.boxes is not None:
                boxes = boxes.marked(finding.boxes, Status.DROPPED)
            elif finding.kind in _DROPPING:
                images = images.marked(finding.images, Status.DROPPED)
        return replace(self, images=images, boxes=boxes, findings=self.findings.plus(*found))


def texts(items: Sequence[str]) -> Texts:
    column = np.empty(len(items), object)
    column[:] = items
    return column


def group_rows(keys: Texts) -> dict[str, Ints]:
    """Return the rows that have each key, with the keys in the order that they first appear."""
    codes = {key: code for code, key in enumerate(dict.fromkeys(keys.tolist()))}
    if len(codes) < 2:
        return {key: np.arange(len(keys)) for key in codes}
    numbers = np.fromiter(map(codes.__getitem__, keys.tolist()), np.int64, len(keys))
    order = np.argsort(numbers, kind="stable")
    return dict(zip(codes, np.split(order, np.cumsum(np.bincount(numbers))[:-1]), strict=True))


def is_many(count: int, total: int) -> bool:
    """Tell whether there are too many to be slips: more than one, and over a tenth."""
    return count > 1 and 10 * count > total
