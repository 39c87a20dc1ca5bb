"""Decides which pictures in a source's folders are the dataset's images, and in which splits."""

import os
import re
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from ...own_files import is_own_file
from ...problems.findings import Finding, remark
from ...problems.wording import plural
from ..files import Source, is_within, shown_from, stem
from .pairing import Pairing, name_key
from .paths import IMAGE_FOLDERS

_ABOUT_THE_DATASET = re.compile(r"(^|/)(docs?|assets|figures?|figs|screenshots?|readme[^/]*)(/|$)")


class Entry(NamedTuple):
    """An image of the dataset, and where that is said."""

    path: str
    file: str
    split: str
    origin: str
    line: int = 0


def spelled_as_found(source: Source, listed: Iterable[Entry]) -> list[Entry]:
    """Respell listed images that reach one of the source's folders through a link."""
    real = {os.path.realpath(folder): folder for folder in source.tree}

    @cache
    def as_in_tree(folder: str) -> str:
        return real.get(os.path.realpath(folder), folder)

    entries = []
    for entry in listed:
        folder, _, name = entry.file.rpartition(os.sep)
        same = as_in_tree(folder)
        entries.append(entry if same == folder else entry._replace(file=same + os.sep + name))
    return entries


def with_names_as_found(pairing: Pairing, listed: Iterable[Entry]) -> list[Entry]:
    """Respell listed images whose names differ from their files' only in case or Unicode form."""

    def respell(entry: Entry) -> Entry:
        if entry.file in pairing.label_of:
            return entry
        files = pairing.images.get(os.path.dirname(entry.file), {}).get(name_key(stem(entry.file)))
        alike = [file for file in files or () if name_key(file) == name_key(entry.file)]
        return entry._replace(file=alike[0]) if len(alike) == 1 else entry

    return list(map(respell, listed))


def all_entries(
    source: Source, pairing: Pairing, top: str, listed: list[Entry], notes: list[Finding]
) -> list[Entry]:
    """Return `listed`, and the labelled images that it leaves out. With no list, return all."""
    entries, taken = list(listed), {entry.file for entry in listed}
    split_of, label_of = cache(pairing.split_of), pairing.label_of
    side_by_side = {folder for folder, links in pairing.links.items() if folder in links}
    for folder in pairing.images:
        others = [file for file in source.images_in(folder) if file not in taken]
        others = [file for file in others if file in label_of or not is_own_file(file)]
        keep_all = not listed and _is_image_folder(source, pairing, folder, top, side_by_side)
        kept = others if keep_all else [file for file in others if file in label_of]
        for file in kept:
            origin = label_of.get(file, file)
            split = "" if listed else split_of(folder) or split_of(origin[: origin.rfind(os.sep)])
            entries.append(Entry(shown_from(file, top), file, split, origin))
        if listed and kept:
            message = f"took {plural(len(kept), 'labelled image')} that no list names"
            notes.append(remark("in-no-list", message, file=folder))
        if unused := len(others) - len(kept):
            message = f"left out {plural(unused, 'picture')} with no label file and in no list"
            notes.append(remark("images-unused", message, file=folder))
    return entries


def _is_image_folder(
    source: Source, pairing: Pairing, folder: str, top: str, side_by_side: set[str]
) -> bool:
    """Tell a folder of the dataset's images from one that holds, say, a README's pictures."""
    if pairing.links[folder]:
        return True
    if _ABOUT_THE_DATASET.search(shown_from(folder, top).lower()):
        return False
    parts = shown_from(folder, os.path.dirname(top)).lower().split("/")
    if source.images or pairing.split_of(folder) or not set(parts).isdisjoint(IMAGE_FOLDERS):
        return True
    # Where labels lie beside their images, a batch beside a labelled one may still await its own.
    parents = {other if other == top else os.path.dirname(other) for other in side_by_side}
    is_near = any(folder != parent and is_within(folder, parent) for parent in parents)
    return is_near and len(pairing.images[folder]) > 1
