"""Opens a source, tells its format, and reads its annotations."""

import os
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..problems.findings import Findings, bad_source, remark, stop
from ..settings.specs import SourceOptions
from .annotations import Annotations, Builder
from .files import IMAGE_SUFFIXES, Source, spread
from .foreign import SUFFIXES, refuse_foreign, refuse_url
from .formats import NAMES, get_format


def open_source(
    path: str, options: SourceOptions, scratch: Callable[[], str], has_classes: bool, threads: int
) -> tuple[Source, str]:
    """Return a source, and the name that its root has in messages, which differs for a zip."""
    refuse_url(path)
    path = os.path.abspath(os.path.expanduser(path))
    if not os.path.exists(path):
        raise bad_source(path, "no such file or folder", "give an annotation file or folder")
    if not (path.lower().endswith(".zip") and os.path.isfile(path)):
        source = Source(path, options, scratch, has_classes)
        return source, source.root
    from .archive import unpack

    folder, shown = unpack(path, scratch(), options.encoding or "utf-8", threads)
    return Source(folder, options, scratch, has_classes), shown


def choose_format(source: Source) -> tuple[str, list[str]]:
    """Return the name of a source's format, and its annotation files."""
    stated = source.options.format
    if source.is_folder:
        return _in_folder(source, NAMES if stated == "auto" else [stated])
    return _of_file(source) if stated == "auto" else stated, [source.path]


def read_annotations(
    source: Source, name: str, files: list[str], findings: Findings
) -> Annotations:
    format, options = get_format(name), source.options
    # With several sources, an option may be meant for another format than this one.
    unused = {n: None for n in ("boxes", "class_at", "first_class") if n not in format.takes}
    builder = Builder(format.usual, replace(options, **unused))  # type: ignore[arg-type]
    format.read(source, files, builder)
    if not builder.paths:
        raise bad_source(source.path, "is empty: it names no image", "give the annotation file")
    with np.errstate(all="ignore"):  # Numbers that are not finite are reported later.
        return builder.build(findings)


def _of_file(source: Source) -> str:
    path = source.path.lower()
    if path.endswith((*IMAGE_SUFFIXES, ".h5")):
        raise bad_source(
            source.path, "is not an annotation file", "give one, or a dataset's folder"
        )
    refuse_foreign(source, [source.path])
    fitting = {
        name: max(map(len, endings))
        for name in NAMES
        if (endings := list(filter(path.endswith, get_format(name).suffixes)))
    }
    names = sorted(fitting, key=lambda name: -fitting[name])
    # A file that no format claims goes to the usual one for its ending, whose errors say the most.
    usual = "lines" if path.endswith(".txt") else names[0]
    return next((name for name in names if get_format(name).claims(source)), usual)


def _in_folder(source: Source, names: list[str]) -> tuple[str, list[str]]:
    for is_fallback in (False, True):
        tier = [name for name in names if get_format(name).is_fallback == is_fallback]
        found = {name: files for name in tier if (files := get_format(name).find(source))}
        if len(found) > 1:
            held = " and ".join(f"{n} ({source.some_of(files[:1])})" for n, files in found.items())
            advice = "choose with " + " or ".join(f"--format {name}" for name in found)
            choices = [{"format": name} for name in found]
            raise stop(
                remark("which-format", f"holds {held}", advice, source.path, choices=choices)
            )
        if found:
            name, files = found.popitem()
            refuse_foreign(source, files[:1])
            return name, files
    refuse_foreign(source, spread(source.find(SUFFIXES), 50))
    if "yolo" in names and source.image_stems:  # Their labels may be in a twin folder.
        return "yolo", []
    found_none = f"holds no annotations ({', '.join(names)})"
    raise bad_source(source.path, found_none, "give the annotation file")
