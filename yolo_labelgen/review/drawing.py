"""Draws boxes on an image so that both stay readable, however crowded it is."""

from __future__ import annotations

import colorsys
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw

from ..geometry import Floats, Ints, area, to_xyxy
from ..images.canvas import Photo, upright_pixels
from ..problems.errors import UsageError
from ..targets.encoder import as_boxes
from .fonts import drawable, shorten

Colour = tuple[int, int, int]
ALARM = (255, 0, 0)
_HUES = (120, 285, 55, 185, 30, 315, 215, 85, 155, 255)  # Neighbours lie many degrees apart.
_FEW, _MOST_TAGS = 8, 200
_SMALL = 8  # A box under this many times a tag's area would be hidden by one.


def class_colour(class_id: int) -> Colour:
    """Return a light colour, so that black text reads on it. It is never the red of a fault."""
    lap = class_id // len(_HUES)
    hue, strength = _HUES[(class_id + 2 * lap) % len(_HUES)] / 360, (0.7, 0.45, 0.25)[lap % 3]
    red, green, blue = (round(255 * part) for part in colorsys.hsv_to_rgb(hue, strength, 1))
    return red, green, blue


def class_name(names: Sequence[str], class_id: int) -> str:
    """Return a name that can be drawn, which is the id if no font has the name's characters."""
    name = (
        names[class_id] if 0 <= class_id < len(names) else str(class_id) if class_id >= 0 else "?"
    )
    return drawable(shorten(name, 24), str(class_id), 12)[0]


class Panel:
    """A picture to draw on in an image's own pixels, at a size that is easy to look at."""

    def __init__(self, image: Any, side: int | None = None) -> None:
        height, width = image.shape[:2]
        self.zoom = side / max(width, height) if side else 1
        size = max(round(width * self.zoom), 1), max(round(height * self.zoom), 1)
        self.picture = Image.fromarray(image).convert("RGB").resize(size)
        self.pen = ImageDraw.Draw(self.picture, "RGBA")
        self._unit = max(round(max(size) / 640), 1)

    def corners(self, boxes: Floats) -> Ints:
        corners: Ints = np.rint(np.nan_to_num(to_xyxy(boxes) * self.zoom).clip(-1e5, 1e5)).astype(
            int
        )
        corners[:, 2:] = np.maximum(corners[:, 2:] - 1, corners[:, :2])
        return corners

    def outline(self, boxes: Floats, colours: Sequence[Any], is_thin: bool = False) -> None:
        """Outline `cxcywh` boxes. Small ones get a thin line, so that their objects still show."""
        corners = self.corners(boxes)
        is_large = (corners[:, 2:] - corners[:, :2]).min(axis=1) > 24 * self._unit
        widths = self._unit * (1 + (is_large & (not is_thin)))
        for box, colour, width in zip(corners.tolist(), colours, widths.tolist(), strict=True):
            self.pen.rectangle(box, None, colour, width)

    def fill(self, boxes: Floats, colours: Sequence[Any]) -> None:
        for box, colour in zip(self.corners(boxes).tolist(), colours, strict=True):
            self.pen.rectangle(box, colour)

    def tag(self, boxes: Floats, texts: Sequence[str], colours: Sequence[Colour]) -> None:
        """Put a text on each box, the largest first, wherever it hides no small box and no tag.

        If there are only a few boxes, small ones get their texts too.
        """
        corners, height = self.corners(boxes), 15 * self._unit
        obstacles, written = corners.astype(float), Counter[str]()
        for number in np.argsort(-boxes[:, 2] * boxes[:, 3], kind="stable")[:_MOST_TAGS].tolist():
            if written[texts[number]] >= _FEW // 2 and len(boxes) > _FEW:
                continue  # By now its colour tells the class.
            text, font = drawable(texts[number], "?", 12 * self._unit)
            (left, top, right, bottom), width = (
                corners[number],
                font.getlength(text) + 5 * self._unit,
            )
            if len(boxes) > _FEW and (right - left) * (bottom - top) < width * height:
                continue
            left = max(min(left, self.picture.width - width), 0)
            small = obstacles[area(obstacles) < _SMALL * width * height]
            for y in (top - height, top, bottom + 1):
                place = np.array([left, y, left + width, y + height])
                hidden = np.hstack(
                    [np.maximum(small[:, :2], place[:2]), np.minimum(small[:, 2:], place[2:])]
                )
                if (
                    0 <= y <= self.picture.height - height
                    and not (area(hidden) > 0.15 * area(small)).any()
                ):
                    self.pen.rectangle(place.tolist(), (*colours[number], 220))
                    self.pen.text((left + 3, y + height / 2), text, (0, 0, 0), font, "lm")
                    obstacles = np.vstack([obstacles, place])
                    written[texts[number]] += 1
                    break


def draw(
    image: Photo,
    boxes: Any,
    scores: ArrayLike | None = None,
    classes: ArrayLike | None = None,
    names: Sequence[str] = (),
) -> Image.Image:
    """Return a copy of an image, or of an image file, with (M, 4) `cxcywh` boxes drawn on it.

    `boxes` may also be a whole result of `detect`. `names` are the class names by id.
    """
    if hasattr(boxes, "scores"):
        boxes, scores, classes = boxes
    array = as_boxes(boxes, np.float64)
    ids = [0] * len(array) if classes is None else np.ravel(classes).astype(int).tolist()
    texts = ["" if classes is None else class_name(names, id) for id in ids]
    values = [None] * len(array) if scores is None else np.ravel(scores).tolist()
    if not len(array) == len(ids) == len(values):
        raise UsageError("draw needs as many scores and classes as boxes")
    panel, colours = Panel(upright_pixels(image)[..., :3]), list(map(class_colour, ids))
    panel.outline(array, colours)
    if scores is not None:
        texts = [f"{text} {value:.2f}".strip() for text, value in zip(texts, values, strict=True)]
    if any(texts):
        panel.tag(array, texts, colours)
    return panel.picture
