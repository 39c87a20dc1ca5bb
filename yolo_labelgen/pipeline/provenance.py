"""Records where each stored sample and box came from, and what was repaired in it."""

import os
from collections.abc import Iterator

import numpy as np

from ..geometry import Ints, ranges
from ..problems.findings import Finding
from ..sources.files import shown_from
from ..store.origins import Origins, SampleProblems
from ..text import valid_text
from .prepare import Prepared

_MOST_WORDED = 10_000  # Past so many cases of a finding, only its kind and its lines are kept.


def record_origins(prepared: Prepared, rows: Ints) -> Origins:
    """Describe these samples, which are in the order that they are stored in."""
    table, samples = prepared.table, prepared.samples
    image, (box_rows, offsets) = samples.image[rows], samples.boxes_of(rows)
    box_rows = samples.box_rows[box_rows]
    shown = {file: _shown(file, prepared) for file in {origin.file for origin in table.origins}}
    return Origins(
        [(shown[origin.file], origin.array) for origin in table.origins],
        table.images.info["digest"][image],
        table.images.info["name"][image],
        table.images.places[image],
        table.boxes.places[box_rows],
        list(_problems(prepared, image, box_rows, offsets)),
    )


def _shown(file: str, prepared: Prepared) -> str:
    """Name a file from its source's folder, as a dataset holds no path of this machine."""
    if len(prepared.sources) == 1:
        return shown_from(file, prepared.sources[0].root)
    source = max(prepared.sources, key=lambda each: len(each.root) * file.startswith(each.root))
    name = os.path.basename(source.path if source.path.lower().endswith(".zip") else source.root)
    return f"{valid_text(name)}/{shown_from(file, source.root)}"


def _problems(
    prepared: Prepared, image: Ints, box_rows: Ints, offsets: Ints
) -> Iterator[SampleProblems]:
    """A finding about a stored box goes to the samples that hold it, and others to the image's."""
    table = prepared.table
    groups = [f for f in table.findings.groups if f.images is not None and f.kind != "background"]
    if not groups:
        return
    by_image, by_box = (np.argsort(keys, kind="stable") for keys in (image, box_rows))
    for finding in groups:
        cases, boxes = _matches(box_rows, by_box, finding.boxes)
        others = np.delete(np.arange(len(finding)), cases)
        more_cases, more = _matches(image, by_image, np.asarray(finding.images)[others])
        cases = np.concatenate([cases, others[more_cases]])
        if finding.boxes is None:
            places = table.images.places[np.asarray(finding.images)[cases]]
        else:
            places = table.boxes.places[finding.boxes[cases]]
        samples = np.concatenate([offsets.searchsorted(boxes, "right") - 1, more])
        boxes = np.concatenate([boxes, np.full(len(more), -1)])
        yield SampleProblems(finding.kind, samples, boxes, places, _messages(finding, cases))


def _messages(finding: Finding, cases: Ints) -> list[str]:
    return (
        [] if len(cases) > _MOST_WORDED else [finding.describe(c).message for c in cases.tolist()]
    )


def _matches(keys: Ints, order: Ints, wanted: Ints | None) -> tuple[Ints, Ints]:
    """Return each pair of a place in `wanted` and a place in `keys` that hold the same value."""
    sought = np.empty(0, keys.dtype) if wanted is None else wanted.astype(keys.dtype)
    low, high = (keys.searchsorted(sought, side, order) for side in ("left", "right"))
    return np.repeat(np.arange(len(sought)), high - low), order[ranges(low, high - low)]
