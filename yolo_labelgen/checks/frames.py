"""What a source's numbers mean on each image, and what is wrong with a box when read so."""

from typing import NamedTuple

import numpy as np

from ..geometry import Bools, Floats, Ints, clip, fit_images, overhang, to_xyxy
from ..settings import parsers
from ..settings.specs import CanvasSettings
from ..sources.annotations import Reading
from .scan import ImageInfo

TOLERANCE = 1 + 1e-6
"""A box may reach this many pixels outside its image without a word."""
_LEAST_SIDE = 1e-6
_FRACTIONS_BELOW = 1.5


class Frames(NamedTuple):
    """The sizes of N images, each as (N, 2) width and height, and how they relate."""

    known: Bools  # The image's file is there, and its header was read.
    stored: Ints
    upright: Ints
    declared: Floats  # It is the upright size wherever the source declares no other.
    declares_stored: Bools  # Some tools do this, though their boxes lie on the upright picture.

    @property
    def misdeclared(self) -> Bools:
        differs: Bools = self.known & (self.declared != self.upright).any(axis=1)
        return differs

    def is_sound(self, coords: str) -> Bools:
        """Tell on which images boxes can be judged. The others have an error of their own."""
        sound: Bools = self.known & ~(self.misdeclared & (coords == "image"))
        return sound


def make_frames(info: ImageInfo, declared: Floats, applies_exif: bool) -> Frames:
    stored = np.maximum(np.column_stack([info["width"], info["height"]]), 1)
    sideways = (info["orientation"] >= 5) & applies_exif & (info["width"] != info["height"])
    upright = np.where(sideways[:, None], stored[:, ::-1], stored)
    declares_stored = sideways & (declared == stored).all(axis=1)
    is_own = (declared[:, :1] > 0) & ~declares_stored[:, None]
    effective = np.where(is_own, declared, upright.astype(np.float32))
    return Frames(info["width"] > 0, stored, upright, effective, declares_stored)


def labelled_canvas(coords: str, canvas: CanvasSettings) -> tuple[int, int] | None:
    """Return the size of the canvas in whose pixels the boxes are, if they are in any's."""
    if coords == "canvas":
        return canvas.size
    return parsers.size(coords) if coords[0].isdecimal() else None


class Placed(NamedTuple):
    corners: Floats  # (M, 4) holds `xyxy` in the upright image's pixels, sorted and clipped.
    faults: dict[str, Bools]  # A box that cannot be kept has only the first fault that was found.
    unclipped: Floats


def place_boxes(
    numbers: Floats, image: Ints, frames: Frames, reading: Reading, canvas: CanvasSettings
) -> Placed:
    """Read (M, 4) numbers as boxes on the images whose rows `image` gives."""
    xyxy, sizes = to_xyxy(numbers, reading.boxes), frames.upright.take(image, 0)
    alive, faults = np.ones(len(xyxy), bool), {}

    def drop(kind: str, mask: Bools) -> None:
        faults[kind] = alive & mask
        alive[mask] = False

    drop("bad-number", ~np.isfinite(xyxy[:, 0] + xyxy[:, 1] + xyxy[:, 2] + xyxy[:, 3]))
    inside_out = (xyxy[:, 2] < xyxy[:, 0]) | (xyxy[:, 3] < xyxy[:, 1])
    if reading.boxes != "xyxy":
        drop("negative-size", inside_out)
    xyxy[inside_out] = np.sort(xyxy[inside_out].reshape(-1, 2, 2), axis=1).reshape(-1, 4)
    drop("zero-area", _is_flat(xyxy))
    is_speck = alive & (numbers[:, 2] < _FRACTIONS_BELOW) & (reading.coords != "relative")
    small = numbers[is_speck]
    is_speck[is_speck] = (small < _FRACTIONS_BELOW).all(axis=1) & (small % 1).any(axis=1)

    tolerance: Floats | float = TOLERANCE
    if labelled_on := labelled_canvas(reading.coords, canvas):
        fits = fit_images(sizes, labelled_on, canvas.resize)
        xyxy = (xyxy - np.tile(fits[:, 2:], 2)) / np.tile(fits[:, :2], 2)
        tolerance = TOLERANCE / fits[:, :2].min(axis=1)
    elif reading.coords != "image":
        whole = {"relative": 1, "percent": 100}.get(reading.coords) or frames.declared[image]
        xyxy *= np.tile(sizes / whole, 2)
    corners = clip(xyxy, sizes)
    beyond = overhang(xyxy, sizes)
    drop("outside-image", _is_flat(corners) | (beyond > np.maximum(sizes[:, 0], sizes[:, 1])))
    drop("mixed-units", is_speck)
    faults["swapped-corners"] = alive & inside_out
    faults["clipped"] = alive & (beyond > tolerance)
    return Placed(corners, faults, xyxy)


def _is_flat(xyxy: Floats) -> Bools:
    return (xyxy[:, 2] - xyxy[:, 0] < _LEAST_SIDE) | (xyxy[:, 3] - xyxy[:, 1] < _LEAST_SIDE)
