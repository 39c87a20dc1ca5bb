"""Tells a source's format, and reads it into one table of distinct images."""

import os
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..problems import Findings, UsageError, bad_source, excerpt
from ..settings import Settings
from . import coco, keras, lines, voc, yolo
from .classes import number_classes
from .source import IMAGE_SUFFIXES, Source, some_of
from .splits import assign_splits
from .table import Annotations, concatenate
from .yolo_config import CONFIG_SUFFIXES


class Format(NamedTuple):
    suffixes: tuple[str, ...]  # of a file that is of this format for sure
    find: Callable[[Source], list[str]]  # its annotation files in a folder
    read: Callable[[Source, list[str]], list[Annotations]]


FORMATS = {
    "lines": Format((), lines.find, lines.read),
    "keras": Format((), keras.find, keras.read),
    "yolo": Format(CONFIG_SUFFIXES, yolo.find, yolo.read),
    "coco": Format((".json",), coco.find, coco.read),
    "voc": Format((".xml",), voc.find, voc.read),
}


class Parsed(NamedTuple):
    format: str
    table: Annotations  # boxes in the order of their images
    class_names: list[str]


def read_source(path: str | os.PathLike[str], settings: Settings, findings: Findings) -> Parsed:
    source = Source(path, settings, findings)
    name, files = _in_folder(source) if source.is_folder else (_of_file(source), [source.path])
    if settings.boxes != Settings.boxes and name not in ("lines", "keras"):
        raise UsageError(f"--boxes is for line and keras files, and this source is {name}")
    if settings.coords == "canvas" and name == "yolo":
        raise UsageError("--coords canvas does not fit yolo labels, which are relative")
    parts = FORMATS[name].read(source, files)
    if not any(part.paths for part in parts):
        raise bad_source(source.path, "is empty: it names no image", "give the annotation file")
    class_names = number_classes(source, parts)
    table = concatenate(parts)
    assign_splits(table, settings)
    return Parsed(name, _merge_repeats(table).grouped(), class_names)


def _of_file(source: Source) -> str:
    if source.settings.format != "auto":
        return source.settings.format
    for name, format in FORMATS.items():
        if source.path.lower().endswith(format.suffixes):
            return name
    if source.path.lower().endswith((*IMAGE_SUFFIXES, ".zip", ".xlsx", ".xls", ".h5")):
        raise bad_source(
            source.path, "is not an annotation file", "give one, or a dataset's folder"
        )
    rows: list[str] = []
    for _, text in source.lines(source.path):  # background images may come first
        if not text.lower().endswith(IMAGE_SUFFIXES) or not rows:
            rows.append(text)
        if len(rows) > 100:
            break
    kind = lines.kind_of(rows)
    if kind == "paths":
        return "yolo" if yolo.list_has_labels(source) else "lines"
    return kind or "lines"


def _in_folder(source: Source) -> tuple[str, list[str]]:
    chosen = source.settings.format
    names = list(FORMATS) if chosen == "auto" else [chosen]
    found = {name: files for name in names if (files := FORMATS[name].find(source))}
    if len(found) > 1:
        held = " and ".join(
            f"{n} ({some_of(files[:1], source.root)})" for n, files in found.items()
        )
        advice = "choose with " + " or ".join(f"--format {name}" for name in found)
        raise bad_source(source.path, f"holds {held}", advice, kind="which-format")
    if found:
        return found.popitem()
    if "yolo" in names and source.find(IMAGE_SUFFIXES):  # their labels may be in a twin folder
        return "yolo", []
    expected = ", ".join(names)
    raise bad_source(source.path, f"holds no annotations ({expected})", "give the annotation file")


def _merge_repeats(table: Annotations) -> Annotations:
    """An image listed twice in a split becomes one, with the boxes of both."""
    hashes = np.sort(np.fromiter(map(hash, table.files), np.int64))
    if (hashes[1:] != hashes[:-1]).all():
        return table
    firsts: dict[tuple[str, str], int] = {}
    first_splits: dict[str, str] = {}
    targets, shared = np.arange(len(table.files)), []
    for row, (file, split) in enumerate(zip(table.files, table.splits, strict=True)):
        if file:
            targets[row] = firsts.setdefault((file, split), row)
            if first_splits.setdefault(file, split) != split and targets[row] == row:
                shared.append(row)
    table.flag_images(
        "repeated-image",
        np.flatnonzero(targets != np.arange(len(targets))),
        lambda row: f"{excerpt(table.paths[row], 200)} is listed again",
        "it is stored once, with the boxes of both",
    )
    table.flag_images(
        "in-two-splits",
        shared,
        lambda row: (
            f"{excerpt(table.paths[row], 200)} is in {first_splits[table.files[row]]}"
            f" and in {table.splits[row]}"
        ),
        "it is stored in both",
    )
    return table.merged(targets)
