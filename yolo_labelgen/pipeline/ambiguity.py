"""Evidence that a source means something else than the defaults assume.

Each of these would ruin a training run in silence, so the run stops and names the option.
"""

import numpy as np

from ..geometry import Ints, overhang
from ..problems import excerpt, plural
from ..settings import Settings, format_size
from .frames import TOLERANCE, Frames

_ENOUGH_FOR_CANVAS, _ENOUGH_FOR_LAYOUT, _ENOUGH_FOR_SIZES = 20, 3, 10
_LAYOUTS = {"ltwh": "left, top, width, height", "xyxy": "two corners"}


def flag_ambiguities(frames: Frames, settings: Settings, format: str) -> None:
    stated, table, line_file = settings.stated, frames.table, format == "lines"
    if "coords" not in stated and not table.relative and _flag_relative(frames):
        return
    layout = table.layout
    if line_file and "boxes" not in stated:
        layout = _flag_layout(frames)
    if format == "keras" and "boxes" not in stated:
        _flag_sizes_for_corners(frames)
    if line_file and "coords" not in stated:
        _flag_canvas(frames, settings, layout)
    if settings.coords == "canvas" and "resize" not in stated:
        other = np.flatnonzero(frames.known & (frames.sizes != settings.size).any(axis=1))
        table.flag_images(
            "which-coords",
            other[:1],
            lambda row: (
                f"the image is {format_size(frames.sizes[row])}, so canvas coordinates"
                " depend on how it was resized when they were made"
            ),
            "say how, with --resize letterbox, top-left or stretch",
        )
    if "exif" not in stated and frames.sideways.any():
        _flag_exif(frames, layout, in_pixels=not table.relative and settings.coords == "image")


def _flag_relative(frames: Frames) -> bool:
    coordinates = frames.table.values[:, 1:]
    if not (coordinates[:1] <= 1).any() or (coordinates > 1).any():
        return False
    frames.table.flag_boxes(
        "which-coords",
        [0],
        lambda box: "every coordinate is 1 or less, where pixels were expected",
        "if they are fractions of the image, use --coords relative; if pixels, --coords image",
    )
    return True


def _misfits(frames: Frames, layout: str) -> Ints:
    """The boxes that, read in this layout, are inside out or leave their image."""
    found = [np.empty(0, np.int64)]
    for block in frames.blocks():
        xyxy = frames.corners(block, layout)
        wrong = overhang(xyxy, frames.extents.take(block.owners, 0)) > TOLERANCE
        wrong |= (xyxy[:, 2] < xyxy[:, 0]) | (xyxy[:, 3] < xyxy[:, 1])
        found.append(np.flatnonzero(wrong & frames.known[block.owners]) + block.boxes.start)
    return np.concatenate(found)


def _flag_layout(frames: Frames) -> str:
    """The layout that the boxes fit best."""
    as_centres = _misfits(frames, "cxcywh")
    if len(as_centres) < _ENOUGH_FOR_LAYOUT:
        return "cxcywh"
    counts = {layout: len(_misfits(frames, layout)) for layout in _LAYOUTS}
    better = sorted(
        (n for n in counts if 10 * counts[n] <= len(as_centres)), key=counts.__getitem__
    )
    if not better:
        return "cxcywh"
    others = " and ".join(f"{counts[layout]:,} as {_LAYOUTS[layout]}" for layout in better)
    options = " or ".join(f"--boxes {layout}" for layout in better)
    frames.table.flag_boxes(
        "which-boxes",
        as_centres[:1],
        lambda box: (
            f"{len(as_centres):,} boxes leave their image when read as centre and size,"
            f" but {others}"
        ),
        f"use {options}; or --boxes cxcywh if they are centres",
    )
    return better[0]


def _flag_sizes_for_corners(frames: Frames) -> None:
    """A few swapped corners are slips to repair. Many that fit as sizes are another layout."""
    as_corners = _misfits(frames, "xyxy")
    enough = max(_ENOUGH_FOR_SIZES, len(frames.table.owners) / 4)
    if len(as_corners) >= enough and 10 * len(_misfits(frames, "ltwh")) <= len(as_corners):
        found = f"{len(as_corners):,} boxes do not fit as corners, but do as {_LAYOUTS['ltwh']}"
        advice = "use --boxes ltwh; or --boxes xyxy if they are corners"
        frames.table.flag_boxes("which-boxes", as_corners[:1], lambda box: found, advice)


def _flag_canvas(frames: Frames, settings: Settings, layout: str) -> None:
    large = frames.sizes.max(axis=1) > 1.1 * max(settings.size)
    distinct: dict[bytes, int] = {}
    for block in frames.blocks():
        chosen = np.flatnonzero(large[block.owners])
        xyxy = frames.corners(block, layout)[chosen]
        if (overhang(xyxy, settings.size) > TOLERANCE).any():
            return
        if len(distinct) < _ENOUGH_FOR_CANVAS:
            for box, corners in zip(chosen + block.boxes.start, xyxy, strict=True):
                distinct.setdefault(corners.tobytes(), box)
    frames.table.flag_boxes(
        "which-coords" if len(distinct) >= _ENOUGH_FOR_CANVAS else "maybe-canvas",
        list(distinct.values())[:1],
        lambda box: (
            f"no box on the larger images goes beyond {format_size(settings.size)},"
            " so they may be in canvas pixels already"
        ),
        "if so, use --coords canvas with the --resize that made them; if not, --coords image",
    )


def _flag_exif(frames: Frames, layout: str, in_pixels: bool) -> None:
    table, suspect = frames.table, frames.declares_stored.copy()
    if in_pixels:
        leaves = np.zeros((2, len(suspect)), bool)
        for block in frames.blocks():
            xyxy = frames.corners(block, layout)
            for marks, sizes in zip(leaves, (frames.sizes, frames.stored), strict=True):
                marks[block.owners[overhang(xyxy, sizes[block.owners]) > TOLERANCE]] = True
        suspect |= leaves[0] & ~leaves[1]
    rows = np.flatnonzero(suspect)
    table.flag_images(
        "which-exif",
        rows,
        lambda row: (
            f"EXIF turns {excerpt(table.paths[row], 200)} to"
            f" {format_size(frames.sizes[row])}, but its annotation fits only the stored"
            f" {format_size(frames.stored[row])} ({plural(len(rows), 'image')} in all)"
        ),
        "use --exif ignore if it was labelled as stored, or --exif apply if upright",
    )
