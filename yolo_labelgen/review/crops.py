"""Draws boxes' crops in a grid by class, where an odd one out is quickly seen."""

import numpy as np
from PIL import Image, ImageDraw

from ..checks.suspects import odd_sizes
from ..geometry import Floats, Ints, offsets_of
from .drawing import class_colour, class_name
from .pictures import PAPER, Figure, lay_out
from .selection import Review

PAGE_CROPS = 240
_SIDE, _COLUMNS, _MARGIN = 80, 16, 1.25


def in_crop_order(review: Review, boxes: Ints) -> Ints:
    """Order boxes so that each page has some of every class, and those of odd size come first."""
    all_boxes, classes, _ = review.columns
    order = boxes[np.lexsort((-odd_sizes(all_boxes, classes).scores[boxes], classes[boxes]))]
    rank = np.arange(len(order)) - offsets_of(np.bincount(classes[order]))[classes[order]]
    return order[rank.argsort(kind="stable")]


def draw_crops(review: Review, boxes: Ints) -> Image.Image:
    all_boxes, classes, _ = review.columns
    sections = []
    for class_id in np.unique(classes[boxes]).tolist():
        figures = []
        for box in boxes[classes[boxes] == class_id].tolist():
            sample = int(review.sample_of_box[box])
            image = Image.fromarray(review.stored.sample(sample).image)
            figures.append(
                Figure(_crop(image, all_boxes[box], class_id), str(sample - review.span.start))
            )
        sections.append((class_name(review.manifest.classes, class_id), figures))
    return lay_out(sections, _COLUMNS)


def _crop(image: Image.Image, box: Floats, class_id: int) -> Image.Image:
    """Cut a square with a little of the surroundings, and outline the box in it."""
    cx, cy, w, h = box.tolist()
    half = max(w, h, 8) * _MARGIN / 2
    square = cx - half, cy - half, cx + half, cy + half
    crop = image.transform(
        (_SIDE, _SIDE), Image.Transform.EXTENT, square, Image.Resampling.BICUBIC, fillcolor=PAPER
    )
    x, y, middle = w / half * _SIDE / 4, h / half * _SIDE / 4, _SIDE / 2
    ImageDraw.Draw(crop).rectangle(
        (middle - x, middle - y, middle + x, middle + y), None, class_colour(class_id)
    )
    return crop
