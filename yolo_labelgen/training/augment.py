"""`Augment`: mosaic, scale, shift, flip and colour, for a whole batch at once.

An output is made of pieces, which are one or four crops of source images. Each crop is resized
straight into its place, and one `Fit` moves both its pixels and its boxes.
"""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np

from ..geometry import (
    Bools,
    Fit,
    Floats,
    Ints,
    Pixels,
    area,
    offsets_of,
    ranges,
    to_cxcywh,
    to_xyxy,
)
from ..images.libraries import opencv_settings
from ..problems.errors import UsageError

_HUE, _SATURATION, _BRIGHTNESS = 0.015, 0.7, 0.4  # These are the most that `colour=1` changes.
_LUMA = np.array([[0.299, 0.587, 0.114]] * 3)
_ABOUT_GREY = np.array([[0, -1, 1], [1, 0, -1], [-1, 1, 0]]) / np.sqrt(3)
_QUADRANTS = np.array([[1, 1], [0, 1], [1, 0], [0, 0]])  # 1 is left of or above the centre.


class Scenes(NamedTuple):
    """N images with their M boxes, in the order of the images."""

    images: Pixels  # (N, H, W, 3)
    boxes: Floats  # (M, 4) holds `cxcywh` in pixels.
    classes: Ints
    counts: Ints  # (N,) holds each image's number of boxes.


class _Pieces(NamedTuple):
    output: Ints  # (P,)
    source: Ints  # (P,)
    crops: Ints  # (P, 4) holds `xyxy` on the source,
    places: Ints  # and this, on the output.


@dataclass(frozen=True)
class Augment:
    """The usual YOLO augmentation, for a dataset's `transform`. Zero turns a step off."""

    mosaic: float = 1.0
    """This is the chance that four images are joined at a random point."""
    scale: float = 0.5
    """The picture is made larger or smaller by up to this share."""
    shift: float = 0.1
    """It is moved by up to this share of the canvas."""
    flip: float = 0.5
    """This is the chance that left and right are swapped."""
    colour: float = 1.0
    """At 1, hue changes by up to 1.5% of a turn, saturation by 70% and brightness by 40%."""
    min_visible: float = 0.25
    """A box is dropped if less than this share of it is left,"""
    min_side: float = 2.0
    """or if one of its sides is under this many pixels."""
    seed: int = 0

    def __post_init__(self) -> None:
        limits = {"scale": 0.95, "colour": 2, "min_side": 8192, "seed": 2**64}
        for name in (field.name for field in fields(self)):
            if not 0 <= getattr(self, name) <= (limit := limits.get(name, 1)):
                raise UsageError(
                    f"Augment's {name} is {getattr(self, name)}: expected 0 to {limit}"
                )

    def apply(
        self,
        pool: Scenes,
        contents: Ints,
        count: int,
        size: tuple[int, int],
        pad: int,
        random: np.random.Generator,
    ) -> Scenes:
        """Augment the first `count` images of a pool, onto canvases of `size`.

        A mosaic takes its other three images from the pool too, which has at least four then.
        `contents` holds the `xyxy` part of each image that is picture, and not padding.
        """
        pieces = self._lay_out(pool.images.shape[2:0:-1], contents, count, size, random)
        is_flipped = random.random(count) < self.flip
        images = _paint(pool.images, pieces, size, pad, is_flipped, self._colours(count, random))

        numbers = ranges(offsets_of(pool.counts)[pieces.source], pool.counts[pieces.source])
        piece = np.repeat(np.arange(len(pieces.source)), pool.counts[pieces.source])
        crops, places, output = pieces.crops[piece], pieces.places[piece], pieces.output[piece]
        scales = (places[:, 2:] - places[:, :2]) / (crops[:, 2:] - crops[:, :2])
        fit = Fit(*scales.T, *(places[:, :2] - crops[:, :2] * scales).T)
        whole = to_xyxy(fit.to_canvas(pool.boxes[numbers]))
        left = whole.clip(places[:, [0, 1, 0, 1]], places[:, [2, 3, 2, 3]])
        boxes = to_cxcywh(left)
        is_kept = area(left) >= (self.min_visible - 1e-3) * area(whole)
        is_kept &= np.minimum(boxes[:, 2], boxes[:, 3]) >= max(self.min_side, 1e-6)
        boxes[:, 0] = np.where(is_flipped[output], size[0] - boxes[:, 0], boxes[:, 0])
        counts = np.bincount(output[is_kept], minlength=count)
        return Scenes(
            images, boxes[is_kept].astype(np.float32), pool.classes[numbers[is_kept]], counts
        )

    def _lay_out(
        self,
        canvas: tuple[int, ...],
        contents: Ints,
        count: int,
        size: tuple[int, int],
        random: np.random.Generator,
    ) -> _Pieces:
        room, own = np.array(size), np.arange(count)[:, None]
        is_mosaic = random.random((count, 1)) < self.mosaic
        zoom = (room / canvas).min() * (1 + self.scale * random.uniform(-1, 1, (count, 1, 1)))
        middle = room * (0.5 + self.shift * random.uniform(-1, 1, (count, 1, 2)))
        joint = np.rint(middle + zoom * canvas * random.uniform(-0.5, 0.5, (count, 1, 2)))

        # An image comes first among its four, and then takes a random quadrant.
        others = random.random((count, len(contents)))
        others[own, own] = -1
        source = others.argsort(axis=1)[:, np.arange(4) % len(contents)]
        quadrants = _QUADRANTS[random.random((count, 4)).argsort(axis=1)]
        low, high = contents[source][..., :2], contents[source][..., 2:]
        alone = middle + (low - np.array(canvas) / 2) * zoom
        start = np.where(is_mosaic[..., None], joint - quadrants * (high - low) * zoom, alone)

        ends = np.concatenate([start, start + (high - low) * zoom], axis=2)
        places = np.rint(ends).clip(0, np.tile(room, 2))
        crops = np.rint((places - np.tile(start, 2)) / zoom + np.tile(low, 2))
        crops = crops.clip(np.tile(low, 2), np.tile(high, 2))
        is_used = (places[..., 2:] > places[..., :2]) & (crops[..., 2:] > crops[..., :2])
        at = np.nonzero(is_used.all(axis=2) & (is_mosaic | (np.arange(4) == 0)))
        return _Pieces(at[0], source[at], crops[at].astype(int), places[at].astype(int))

    def _colours(self, count: int, random: np.random.Generator) -> Floats | None:
        """Return a 3x3 matrix for each image, which is far faster than a trip through HSV."""
        hue, saturation, brightness = self.colour * random.uniform(-1, 1, (3, count, 1, 1))
        angle = 2 * np.pi * _HUE * hue
        turn = np.eye(3) + np.sin(angle) * _ABOUT_GREY
        turn += (1 - np.cos(angle)) * (_ABOUT_GREY @ _ABOUT_GREY)
        saturate = _LUMA + np.maximum(1 + _SATURATION * saturation, 0) * (np.eye(3) - _LUMA)
        return (1 + _BRIGHTNESS * brightness) * (turn @ saturate) if self.colour else None


RESIZE_ONLY = Augment(0, 0, 0, 0, 0, 0, 0)


def _paint(
    sources: Pixels,
    pieces: _Pieces,
    size: tuple[int, int],
    pad: int,
    is_flipped: Bools,
    colours: Floats | None,
) -> Pixels:
    import cv2

    images = np.empty((len(is_flipped), size[1], size[0], 3), np.uint8)
    bounds = pieces.output.searchsorted(np.arange(len(images) + 1)).tolist()
    rows = np.column_stack([pieces.source, pieces.crops, pieces.places]).tolist()
    with opencv_settings:
        for number, image in enumerate(images):
            image.fill(pad)
            for source, x1, y1, x2, y2, left, top, right, bottom in rows[
                bounds[number] : bounds[number + 1]
            ]:
                crop, place = sources[source, y1:y2, x1:x2], image[top:bottom, left:right]
                cv2.resize(crop, (right - left, bottom - top), place)
            if is_flipped[number]:
                cv2.flip(image, 1, image)
            if colours is not None:
                cv2.transform(image, colours[number], image)
    return images
