"""`show --html`: one file that works offline. Its markup, style and script lie beside this one."""

from __future__ import annotations

import base64
import hashlib
import re
from contextlib import closing
from importlib.resources import files
from typing import Any

import msgspec
import numpy as np
import simplejpeg
from PIL import Image

from ...checks.suspects import odd_sizes
from ...geometry import Ints, Pixels
from ...workers.threads import map_ahead, usable_cores
from ..drawing import class_colour
from ..selection import Review, Selection

PAGE_SAMPLES, PAGE_BOXES = 1000, 50_000
_PICTURE_BYTES = 18_000_000  # With base64 and the boxes, a full page stays under 30 MB.
_LARGEST_SIDE, _BINS = 1024, 32


def choose_samples(review: Review, samples: Ints) -> Ints:
    """Choose a page's worth from too many: up to half with problems, and the rest evenly."""

    def spread(some: Ints, most: int) -> Ints:
        return some.take(np.linspace(0, len(some) - 1, min(most, len(some))).astype(int))

    found = [problem.samples for kind in review.known_kinds() for problem in review.problems(kind)]
    faulty = spread(np.intersect1d(samples, np.concatenate(found)), PAGE_SAMPLES // 2)
    return np.union1d(faulty, spread(np.setdiff1d(samples, faulty), PAGE_SAMPLES - len(faulty)))


def make_page(
    review: Review, selection: Selection, shown: Ints, title: str, summary: list[str]
) -> bytes:
    """Return the page for these samples of a selection. Its plots are of the whole selection."""
    counts = np.diff(review.columns[2])[shown]
    held = shown[: max(int(counts.cumsum().searchsorted(PAGE_BOXES, "right")), 1)]
    names, encoder = review.manifest.classes, review.stored.encoder
    data = {
        "title": title,
        "summary": summary,
        "matching": len(selection.samples),
        "classes": [
            [name, "#{:02x}{:02x}{:02x}".format(*class_colour(id))] for id, name in enumerate(names)
        ],
        "size": encoder.size,
        "strides": encoder.settings.strides,
        "plots": _plots(review, selection),
        "samples": _samples(review, selection, held),
    }
    parts = {name: files(__name__).joinpath(f"page.{name}").read_bytes() for name in ("css", "js")}
    for name in ("css", "js"):
        parts[f"{name}_hash"] = base64.b64encode(hashlib.sha256(parts[name]).digest())
    parts["data"] = msgspec.json.encode(data).replace(b"<", b"\\u003c")
    markup = files(__name__).joinpath("page.html").read_bytes()
    return re.sub(rb"\{\{(\w+)\}\}", lambda match: parts[match[1].decode()], markup)


def _plots(review: Review, selection: Selection) -> dict[str, Any]:
    boxes, classes, per_sample = review.selected(selection)
    some, (width, height) = boxes[:: len(boxes) // 200_000 + 1], review.stored.encoder.size
    longest, step = np.log2(max(width, height)), int(per_sample.max(initial=0)) // _BINS + 1
    logs = np.log2(some[:, 2:].clip(1))
    sizes = np.histogram2d(logs[:, 0], logs[:, 1], _BINS, [(0, longest)] * 2)[0]
    centres = np.histogram2d(some[:, 0], some[:, 1], _BINS, [(0, width), (0, height)])[0]
    return {
        "perClass": np.bincount(classes, minlength=len(review.manifest.classes)).tolist(),
        "perSample": {"step": step, "counts": np.bincount(per_sample // step).tolist()},
        "sizes": sizes.astype(int).tolist(),
        "centres": centres.astype(int).tolist(),
    }


def _samples(review: Review, selection: Selection, numbers: Ints) -> list[dict[str, Any]]:
    (boxes, classes, _), budget = review.columns, _PICTURE_BYTES // len(numbers)
    oddness, notes = odd_sizes(boxes, classes).scores, dict[int, list[Any]]()
    for number, note in review.notes(numbers, review.known_kinds()):
        notes.setdefault(number, []).append(note)

    def describe(number: int) -> dict[str, Any]:
        sample, own = review.stored.sample(number), review.boxes_of(number)
        rows = np.column_stack(
            [sample.boxes, sample.classes, selection.is_selected[own], oddness[own]]
        )
        return {
            "index": number - review.span.start,
            "path": sample.path,
            "split": review.split_of(number),
            "place": review.place(number),
            "boxes": rows.astype(float).round(1).tolist(),
            "lines": [review.place(number, box)[1] for box in own],
            "problems": [list(note.values()) for note in notes.get(number, [])[:200]],
            "kinds": sorted({note["kind"] for note in notes.get(number, [])}),
            "jpeg": _small_jpeg(sample.image, budget),
        }

    with closing(map_ahead(describe, numbers.tolist(), usable_cores())) as described:
        return list(described)


def _small_jpeg(image: Pixels, budget: int) -> bytes:
    """Lower the quality, and then the size, until the picture fits its share of the page."""
    while True:
        for quality in (85, 55, 30)[budget < 40_000 :] if max(image.shape) <= _LARGEST_SIDE else ():
            if (
                len(jpeg := simplejpeg.encode_jpeg(image, quality, colorsubsampling="420"))
                <= budget
            ):
                return bytes(jpeg)
        smaller = [max(side * 3 // 4, 1) for side in image.shape[1::-1]]
        image = np.asarray(
            Image.fromarray(image).resize((smaller[0], smaller[1]), Image.Resampling.BOX)
        )
