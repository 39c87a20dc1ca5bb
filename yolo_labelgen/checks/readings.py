"""Weighs the readings that people write, and stops where another may be the true one.

A wrong reading shows in one of two ways. Either boxes do not fit their images, and under a rival
reading they do. Or they fit too well: all keep to a smaller frame, such as the canvas.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from ..geometry import Bools, Floats, Ints, area, overhang, to_xyxy
from ..problems.findings import Finding, advise, stop
from ..problems.wording import Choice, format_size, plural
from ..settings.job import Job, SourceSpec
from ..settings.specs import MAX_CLASSES, CanvasSettings
from ..sources.annotations import Annotations, Reading
from ..sources.formats import Format
from ..table import is_many
from .frames import TOLERANCE, Frames, labelled_canvas, place_boxes
from .repair import MISFITS, accepting

_SAMPLE = 8192
_EVIDENCE_FOR_LIKELY, _EVIDENCE_FOR_RARE = 2, 6  # So many distinct boxes must fit only the rival.
_MIRRORED_SIDES = 16  # By chance, so many sides would keep to a frame once in 65,536 times.
_FILLS = 0.8  # Boxes that were drawn in a frame reach this far across it.
_USUAL_CANVASES = ("416x416", "448x448", "512x512", "608x608", "640x640")

_VALUES = {
    "boxes": ("cxcywh", "ltwh", "xyxy"),
    "coords": ("image", "relative", "canvas", "percent"),
    "class_at": ("first", "last"),
}
_KINDS = {"boxes": "which-boxes", "coords": "which-coords", "class_at": "which-classes"}
_WORDS = {
    "cxcywh": "as centre and size", "ltwh": "as left, top and size", "xyxy": "as two corners",
    "image": "in pixels", "relative": "in fractions", "canvas": "in canvas pixels",
    "percent": "in per cent", "declared": "in declared pixels",
    "first": "with the class first", "last": "with the class last",
}  # fmt: skip


class _Score(NamedTuple):
    misfit: Bools  # It marks the distinct boxes that do not fit.
    is_slight: Bools  # It marks those that are only flat, or keep half of their area.
    faults: dict[str, Bools]

    @property
    def misfits(self) -> int:
        return int(self.misfit.sum())


@dataclass(frozen=True)
class _Scales:
    """A sample of a source's distinct boxes, on which each reading is weighed."""

    table: Annotations
    frames: Frames
    job: Job
    rows: Ints
    repeats: Ints  # So many sampled boxes are just like each of these.
    class_count: int | None

    @property
    def own(self) -> Reading:
        return self.table.reading

    @property
    def sizes(self) -> Ints:
        return self.frames.upright[self.table.boxes.image[self.rows]]

    def values(self, reading: Reading) -> Floats:
        turn = {"first": -1, "last": 1}[reading.class_at] * (reading.class_at != self.own.class_at)
        return np.roll(self.table.boxes.values[self.rows], turn, axis=1)

    def corners(self, reading: Reading) -> Floats:
        return to_xyxy(self.values(reading)[:, 1:], reading.boxes)

    def frame(self, coords: str) -> tuple[int, int]:
        return labelled_canvas(coords, self.job.canvas) or (100, 100)

    def fills(self, reading: Reading) -> bool:
        """Any small numbers fit a large frame, which is no evidence unless they fill it."""
        reach = self.corners(reading)[:, 2:].max(axis=0) / self.frame(reading.coords)
        return reading.coords in ("image", "relative", "declared") or bool(reach.max() >= _FILLS)

    def score(self, reading: Reading, canvas: CanvasSettings | None = None) -> _Score:
        values, image = self.values(reading), self.table.boxes.image[self.rows]
        if canvas is None:  # Whatever the resize, canvas pixels fit where they fit when stretched.
            is_rival = reading.coords != self.own.coords
            canvas = replace(self.job.canvas, resize="stretch") if is_rival else self.job.canvas
        corners, faults, whole = place_boxes(values[:, 1:], image, self.frames, reading, canvas)
        ids, highest = values[:, 0], self.class_count or self.values(self.own)[:, 0].max()
        faults["bad-class"] = (ids % 1 != 0) | (ids < 0) | (ids > min(highest, MAX_CLASSES))
        is_slight = faults["zero-area"] | (faults["clipped"] & (2 * area(corners) >= area(whole)))
        return _Score(np.any(list(faults.values()), axis=0), is_slight, faults)

    def choices(self, reading: Reading) -> Iterator[dict[str, Any]]:
        """Yield the options that ask for a rival reading."""
        changes = _changes(self.own, reading)
        resizes = _resizes_to_ask(self.job, self.frames, changes.get("coords", "image"))
        least = self.score(reading).misfits
        for resize in resizes:
            if self.score(reading, replace(self.job.canvas, resize=resize)).misfits <= least:
                yield changes | {"resize": resize}
        if not resizes:
            yield changes

    def question(self, message: str, rivals: list[Reading], box: int, **more: Any) -> Finding:
        """Ask for a choice between these rivals and the present reading, with `more` options."""
        changed = dict.fromkeys(name for rival in rivals for name in _changes(self.own, rival))
        choices: list[Choice] = [choice for rival in rivals for choice in self.choices(rival)]
        choices.append({name: getattr(self.own, name) for name in changed} | more)
        return self.table.about_boxes(
            _KINDS[next(iter(changed))], [self.rows[box]], "{found}", "{advice}", choices,
            found=message, advice=advise(choices),
        )  # fmt: skip


def choose_reading(
    table: Annotations,
    frames: Frames,
    job: Job,
    spec: SourceSpec,
    format: Format,
    class_count: int | None,
) -> None:
    """Return if the table's reading holds, and otherwise raise `DataError` with the choices."""
    rows = _sample(table, frames)
    mixed = table.boxes.values[rows] @ np.sqrt([2, 3, 5, 7, 11])
    mixed += frames.upright[table.boxes.image[rows]] @ np.sqrt([13, 17])
    _, firsts, repeats = np.unique(mixed, return_index=True, return_counts=True)
    if len(rows):
        order = firsts.argsort()
        scales = _Scales(table, frames, job, rows[firsts[order]], repeats[order], class_count)
        rivals, likely = _rivals(table, spec, format), format.likely.split()
        for weigh in (_fits_better, _has_fewer_classes, _keeps_to_a_frame):
            if question := weigh(scales, rivals, likely):
                raise stop(question)
    if resizes := _resizes_to_ask(job, frames, table.reading.coords):
        size = labelled_canvas(table.reading.coords, job.canvas)
        row = (frames.known & (frames.upright != size).any(axis=1)).argmax()
        choices = [{"resize": resize} for resize in resizes]
        found = "the image is {size:size}, so canvas pixels depend on how it was resized"
        values = {"size": tuple(frames.upright[row]), "advice": advise(choices)}
        raise stop(
            table.about_images("which-coords", [row], found, "{advice}", choices, "", **values)
        )


def _sample(table: Annotations, frames: Frames) -> Ints:
    is_sound = frames.is_sound(table.reading.coords)
    rows = np.flatnonzero(table.boxes.kept & is_sound[table.boxes.image])
    rows = rows[:: len(rows) // _SAMPLE + 1]
    return rows[np.isfinite(table.boxes.values[rows]).all(axis=1)]


def _resizes_to_ask(job: Job, frames: Frames, coords: str) -> tuple[str, ...]:
    size = labelled_canvas(coords, job.canvas)
    is_plain = not size or "resize" in job.given or (frames.upright[frames.known] == size).all()
    return () if is_plain else ("stretch", "letterbox", "top-left")


def _rivals(table: Annotations, spec: SourceSpec, format: Format) -> list[Reading]:
    """List the readings that no option has ruled out, with the nearest first."""

    def open_values(name: str) -> list[str]:
        own, usual = getattr(table.reading, name), getattr(table.usual, name)
        if name != "coords" and (name not in format.takes or (name == "class_at" and is_named)):
            return [own]
        if getattr(spec.options, name) is None:
            return list(_VALUES[name])
        # An option for several sources, or one that would make specks of fractions, may be a slip.
        return [own, usual] if name not in spec.own or usual == "relative" else [own]

    is_named = len(table.words) > 1
    readings = dict.fromkeys(map(Reading._make, product(*map(open_values, Reading._fields))))
    del readings[table.reading]
    return sorted(readings, key=lambda reading: len(_changes(table.reading, reading)))


def _changes(own: Reading, rival: Reading) -> dict[str, Any]:
    return {name: value for name, value in rival._asdict().items() if value != getattr(own, name)}


def _fits_better(scales: _Scales, rivals: list[Reading], likely: list[str]) -> Finding | None:
    """Find the rivals that leave at most a tenth as many boxes misfitting."""
    own, total = scales.score(scales.own), int(scales.repeats.sum())
    count = int(scales.repeats[own.misfit].sum())
    is_plainly_wrong = is_many(count, total) or (own.misfit & ~own.is_slight).all()

    def is_better(rival: Reading) -> bool:
        is_likely = set(_changes(scales.own, rival).values()) <= set(likely)
        needed = _EVIDENCE_FOR_LIKELY if is_likely else _EVIDENCE_FOR_RARE
        is_in_doubt = is_plainly_wrong or own.misfits >= needed
        return (
            is_in_doubt and 10 * scales.score(rival).misfits <= own.misfits and scales.fills(rival)
        )

    if not (better := list(filter(is_better, rivals))):
        return None
    nearest = len(_changes(scales.own, better[0]))
    better = [rival for rival in better if len(_changes(scales.own, rival)) == nearest][:3]
    changes = _changes(scales.own, better[0])
    as_now = " ".join(_WORDS[getattr(scales.own, name)] for name in changes)
    otherwise = " ".join(map(_WORDS.__getitem__, changes.values()))
    found = f"{count:,} of {plural(total, 'box')} checked do not fit {as_now}, but fit {otherwise}"
    kinds = [kind for kind in MISFITS if np.any(own.faults.get(kind, False))]
    more = accepting(kinds) if is_many(count, total) else {}
    return scales.question(found, better, int(own.misfit.argmax()), **more)


def _has_fewer_classes(scales: _Scales, rivals: list[Reading], likely: list[str]) -> Finding | None:
    """A coordinate that is read as the class makes hundreds of classes, though boxes may fit."""
    moved = [rival for rival in rivals if list(_changes(scales.own, rival)) == ["class_at"]]
    if scales.class_count or not moved:
        return None
    own, other = (scales.values(reading)[:, 0] for reading in (scales.own, moved[0]))
    is_plain = own.max() >= max(10, 4 * other.max())
    if not is_plain or scales.score(moved[0]).misfits > scales.score(scales.own).misfits:
        return None
    found = (
        f"the classes go up to {own.max():g}, but to {other.max():g} {_WORDS[moved[0].class_at]}"
    )
    return scales.question(found, moved, int(own.argmax()))


def _keeps_to_a_frame(scales: _Scales, rivals: list[Reading], likely: list[str]) -> Finding | None:
    """Find a frame, smaller than the images, that the boxes never leave.

    It may be 100 per cent, the canvas, or another usual canvas that the labels were made for.
    """
    own, canvas = scales.own, format_size(scales.job.canvas.size)
    others = [size for size in _USUAL_CANVASES if size != canvas]
    for coords, rival in product(("percent", "canvas") if own.coords == "image" else (), rivals):
        if (rival.coords, rival.class_at) != (coords, own.class_at):
            continue
        frames = [coords, *others] if coords == "canvas" else [coords]
        held: list[Reading] = []
        for frame in sorted(frames, key=scales.frame):
            # A format that is often in canvas pixels is so in those of this one, or the usual one.
            is_likely = coords in likely and frame in (coords, _USUAL_CANVASES[0])
            reading = rival._replace(coords=frame)
            if (not held or frame == coords) and _holds(scales, reading, is_likely):
                held.append(reading)
        if held:
            size = scales.frame(held[0].coords)
            found = f"the boxes on larger images keep within {format_size(size)}"
            first = int((scales.sizes > size).any(axis=1).argmax())
            return scales.question(f"{found}, so they may be {_WORDS[coords]}", held, first)
    return None


def _holds(scales: _Scales, rival: Reading, is_likely: bool) -> bool:
    """Tell whether the boxes on larger images keep to this reading's frame, and not by chance.

    Objects lie as often on the right as on the left. So the boxes' mirror images tell how many of
    their sides would leave the frame if it meant nothing.
    """
    frame, sizes = scales.frame(rival.coords), scales.sizes
    is_larger = (sizes > frame).any(axis=1)
    if not is_larger.any():
        return False
    xyxy = scales.corners(rival)[is_larger]
    is_inside_out = (xyxy[:, 2:] < xyxy[:, :2]).any(axis=1)
    leaving = np.count_nonzero(is_inside_out | (overhang(xyxy.clip(0), frame) > TOLERANCE))
    mirrored = np.count_nonzero(sizes[is_larger] - xyxy[:, :2] - frame > TOLERANCE)
    is_evident = bool(mirrored >= _MIRRORED_SIDES + 20 * leaving) and scales.fills(rival)
    if rival.boxes != scales.own.boxes:
        return is_evident and 20 * scales.score(rival).misfits < len(xyxy)
    return is_evident or (is_likely and not leaving)
