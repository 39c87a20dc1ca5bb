"""Joins sources into one table, and makes one of whatever is there twice."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from ..checks.checked import Checked, CheckedBoxes, ScannedImages
from ..geometry import Floats, Ints, Texts, blocks, is_repeated
from ..problems.findings import Finding, Origin, remark, stop
from ..settings.job import SourceSpec
from ..sources.class_lists import check_class_count
from ..table import Status, texts

_ODD = np.uint64(0x9E3779B97F4A7C15)


def join_sources(parts: list[Checked], specs: Sequence[SourceSpec]) -> Checked:
    """Put the sources end to end. Their classes join by name, in the order that they appear."""
    if len(parts) == 1:
        return parts[0]
    with_boxes = [(part, spec) for part, spec in zip(parts, specs, strict=True) if len(part.boxes)]
    named, unnamed = ([s.path for p, s in with_boxes if p.is_named == b] for b in (True, False))
    if named and unnamed:
        found = f"its classes are ids with no names, so they cannot join those of {named[0]}"
        advice = (
            "put a classes.txt beside its labels, or give `classes` in its [[source]] table of"
            " --config, or give all names with --classes, in the order of its ids"
        )
        raise stop(remark("which-classes", found, advice, unnamed[0]))
    naming = [part for part in parts if part.is_named] if named else parts
    names = list(dict.fromkeys(name for part in naming for name in part.class_names))
    check_class_count(len(names), "")
    place = {name: id for id, name in enumerate(names)}

    images, boxes = list[ScannedImages](), list[CheckedBoxes]()
    origins, groups = list[Origin](), list[Finding]()
    for part in parts:
        first_image, first_box = sum(map(len, images)), sum(map(len, boxes))
        moved = np.array([len(origins), 0], np.int32)
        ids = np.array([place.get(name, 0) for name in part.class_names], np.int32)
        images.append(replace(part.images, places=part.images.places + moved))
        boxes.append(
            replace(
                part.boxes,
                places=part.boxes.places + moved,
                image=part.boxes.image + first_image,
                classes=ids[part.boxes.classes],
            )
        )
        origins += part.origins
        groups += [_shifted(finding, first_image, first_box) for finding in part.findings.groups]
    aliases = tuple(alias for part in parts for alias in part.findings.aliases)
    findings = replace(parts[0].findings, groups=tuple(groups), aliases=aliases)
    return Checked(
        ScannedImages.concatenate(images), CheckedBoxes.concatenate(boxes), origins, findings,
        names, bool(named), any(part.is_counted for part in parts),
    )  # fmt: skip


def _shifted(finding: Finding, images: int, boxes: int) -> Finding:
    return replace(
        finding,
        images=None if finding.images is None else finding.images + images,
        boxes=None if finding.boxes is None else finding.boxes + boxes,
    )


def merge_repeated_images(table: Checked, former_splits: Texts) -> Checked:
    """Make one image, with the boxes of both, of a file that is in a split twice.

    A file is the same under another spelling or through a link to its folder. If the source had it
    in two splits that `--split` has dissolved, that is no fault, and neither are its equal boxes.
    """
    images, real_folder = table.images, cache(os.path.realpath)
    suspects = np.flatnonzero(
        is_repeated(images.info["digest"])
        & (images.status != Status.DROPPED)
        & (images.files != "")
    )

    def identity(row: int) -> str:
        folder, _, name = images.files[row].rpartition(os.sep)
        return os.path.normcase(f"{real_folder(folder)}{os.sep}{name}")

    # Copies are many and repeats are few, so hashes sift them before any path is kept.
    hashes = np.fromiter(map(hash, map(identity, suspects.tolist())), np.int64, len(suspects))
    targets, shared = np.arange(len(images), dtype=np.int32), {}
    firsts: dict[str, dict[str, int]] = {}
    for row in suspects[is_repeated(hashes)].tolist():
        by_split = firsts.setdefault(identity(row), {})
        targets[row] = by_split.setdefault(images.splits[row], row)
        if targets[row] == row and len(by_split) > 1:
            shared[row] = next(iter(by_split))
    merged = np.flatnonzero(targets != np.arange(len(images)))
    again = merged[former_splits[merged] == former_splits[targets[merged]]]
    table = table.after(
        table.about_images(
            "repeated-image", again, "{path:quoted} is listed again",
            "it is stored once, with the boxes of both",
        ),
        table.about_images(
            "in-two-splits", list(shared), "{path:quoted} is in {first} and in {second}",
            "it is stored in both, so scores will be too good: remove it from one",
            first=texts(list(shared.values())), second=images.splits[list(shared)],
        ),
    )  # fmt: skip
    is_quiet = np.zeros(len(images), bool)
    is_quiet[np.setdiff1d(merged, again)] = True
    is_quiet = is_quiet[table.boxes.image]
    if len(merged):
        table = _merged(table, merged, targets)
    repeats = _repeated_boxes(table.boxes)
    table = replace(table, boxes=table.boxes.marked(repeats[is_quiet[repeats]], Status.DROPPED))
    repeats = repeats[~is_quiet[repeats]]
    message, corners = "box {box:numbers} (xyxy) is an exact repeat", table.boxes.corners[repeats]
    return table.after(
        table.about_boxes("repeated-box", repeats, message, "it was dropped", box=corners)
    )


def _merged(table: Checked, merged: Ints, targets: Ints) -> Checked:
    def follow(finding: Finding) -> Finding:
        return (
            finding if finding.images is None else replace(finding, images=targets[finding.images])
        )

    faulty = targets[table.images.status == Status.REJECTED]
    images = table.images.marked(faulty, Status.REJECTED).marked(merged, Status.MERGED)
    boxes = replace(table.boxes, image=targets[table.boxes.image])
    return replace(table, images=images, boxes=boxes, findings=table.findings.changed(follow))


def _repeated_boxes(boxes: CheckedBoxes) -> Ints:
    """Find the boxes that equal an earlier one of their image. Only equal hashes are compared."""

    def rows_of(some: slice | Ints) -> Floats:
        with np.errstate(all="ignore"):
            corners = boxes.corners[some].astype(np.float32).view(np.int32)
        return np.column_stack([corners, boxes.classes[some], boxes.image[some]])

    hashes = np.zeros(len(boxes), np.uint64)
    for block in blocks(len(boxes)):
        for column in rows_of(block).view(np.uint64).T:
            hashes[block] = ((hashes[block] >> np.uint64(29)) ^ hashes[block] ^ column) * _ODD
    suspects = np.flatnonzero(is_repeated(hashes) & boxes.kept)
    return np.delete(suspects, np.unique(rows_of(suspects), axis=0, return_index=True)[1])
