"""Stops where it is not clear whether a turned photo was labelled upright or as it is stored."""

import numpy as np

from ..geometry import overhang, to_xyxy
from ..problems.findings import stop
from ..sources.annotations import Annotations
from .frames import TOLERANCE, Frames
from .scan import ImageInfo

_CHOICES = [{"exif": "ignore"}, {"exif": "apply"}]
_ADVICE = "use --exif ignore if it was labelled as stored, or --exif apply if upright"


def choose_orientation(table: Annotations, info: ImageInfo, frames: Frames) -> None:
    """Return if EXIF can be applied without asking, and otherwise raise `DataError`."""
    if not (info["orientation"] > 1).any():
        return
    boxes = np.flatnonzero(table.boxes.kept & (info["orientation"] > 1)[table.boxes.image])
    image, leaves = table.boxes.image[boxes], np.zeros((2, len(info)), bool)
    if table.reading.coords == "image":
        xyxy = to_xyxy(table.boxes.values[boxes, 1:], table.reading.boxes)
        for marks, sizes in zip(leaves, (frames.upright, frames.stored), strict=True):
            marks[image[overhang(xyxy, sizes[image]) > TOLERANCE]] = True
    is_sideways = (frames.upright != frames.stored).any(axis=1)
    declares_upright = is_sideways & (table.images.declared == frames.upright).all(axis=1)
    fits_only_upright = declares_upright | (leaves[1] & ~leaves[0])
    is_labelled = np.bincount(image, minlength=len(info)) > 0

    doubts = {
        "EXIF turns {path:quoted} to {upright:size}, but its annotation fits only the stored"
        " {stored:size}": frames.declares_stored | (leaves[0] & ~leaves[1]),
        "EXIF turns {path:quoted}, but in a PNG or WebP file some labelling tools obey it and some"
        " do not": info["disputed"] & is_labelled & ~fits_only_upright,
    }
    for found, mask in doubts.items():
        if len(rows := np.flatnonzero(mask)):
            sizes_of_first = {
                "upright": frames.upright[rows[:1]],
                "stored": frames.stored[rows[:1]],
            }
            message = found + " ({total:#image} in all)"
            raise stop(
                table.about_images(
                    "which-exif", rows[:1], message, _ADVICE, _CHOICES, "",
                    total=len(rows), **sizes_of_first,
                )
            )  # fmt: skip
