"""Pairs images with their label files, for the formats that have one file an image.

Folders are paired first, and files by stem within them, so that `train/1.jpg` can never get the
label of `val/1.jpg`.
"""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ..problems import Problem, bad_source, plural
from .locate import IMAGE_FOLDERS
from .names import NAME_FILES
from .source import IMAGE_SUFFIXES, Source, is_within, shown_from, some_of, stem
from .splits import split_of_folder

_LABEL_FOLDERS = ("labels", "Labels", "Annotations", "annotations")
_NOT_DATA = re.compile(r"/Segmentation(Class|Object)\w*/|/runs/(detect|segment|pose|obb)/")
"""VOC's masks, and the predictions that Ultralytics saves."""


class Entry(NamedTuple):
    """An image of the dataset, and where that is said."""

    path: str
    file: str
    split: str
    origin: str
    line: int = 0


def _swapped(folder: str, old: Iterable[str], new: Iterable[str]) -> list[str]:
    """`folder` with its last part that is named in `old` replaced by each of `new`."""
    parts, names = folder.split(os.sep), {name.lower() for name in old}
    found = [index for index, part in enumerate(parts) if part.lower() in names][-1:]
    return [os.sep.join([*parts[:at], name, *parts[at + 1 :]]) for at in found for name in new]


def image_top(source: Source) -> str:
    """The folder under which images are looked for. SOURCE may be their labels' folder."""
    if source.images or source.find(IMAGE_SUFFIXES):
        return source.images or source.root
    twins = _swapped(source.root, _LABEL_FOLDERS, ("images", "JPEGImages", "Images"))
    return next(filter(os.path.isdir, twins), source.root)


class Pairing:
    """Which label file each image has.

    `image_folders` and `label_folders` are searched whole. `is_label` tells label files from
    others with the same suffix, and `named` gives the image file name that a label file states.
    """

    def __init__(
        self,
        source: Source,
        suffix: str,
        image_folders: Iterable[str],
        label_folders: Iterable[str],
        is_label: Callable[[str], bool] = lambda file: True,
        named: Mapping[str, str] | None = None,
    ) -> None:
        self._source, self.suffix, self._is_label = source, suffix, is_label
        self._named = named or {}
        self._images = {
            folder: files
            for folder in image_folders
            if self._is_data(folder) and (files := source.files_in(folder, IMAGE_SUFFIXES))
        }
        self._stems = {stem(file) for files in self._images.values() for file in files}
        self._labels: dict[str, dict[str, str]] = {}
        pool = list(filter(self._holds_labels, filter(self._is_data, label_folders)))
        self._links = self._link_folders(pool)
        self._users: dict[str, list[str]] = defaultdict(list)  # the links, the other way round
        for folder, links in self._links.items():
            for link in links:
                self._users[link].append(folder)
        by_name = set(filter(self._in_label_folder, pool))
        self._label_folders = sorted(by_name.union(self._users))
        self.label_of = self._link_files()
        self.image_count = sum(map(len, self._images.values()))

    def _is_data(self, folder: str) -> bool:
        return not _NOT_DATA.search(f"/{shown_from(folder, self._source.root)}/")

    def _label_files(self, folder: str) -> list[str]:
        files = self._source.files_in(folder, self.suffix)
        return [
            file
            for file in files
            if file != self._source.path or file in self._named
            if stem(file) in self._stems or not _is_companion(file)
            if self._is_label(file)
        ]

    def _by_stem(self, folder: str) -> dict[str, str]:
        """A folder's label files by their image's stem: their own, else the one they name."""
        if folder not in self._labels:
            files = self._label_files(folder)
            strays = [f for f in files if stem(f) not in self._stems and self._named.get(f)]
            self._labels[folder] = {stem(self._named[file]): file for file in strays}
            self._labels[folder] |= {stem(file): file for file in files}
        return self._labels[folder]

    def _holds_labels(self, folder: str) -> bool:
        return self._in_label_folder(folder) or not self._stems.isdisjoint(self._by_stem(folder))

    def _in_label_folder(self, folder: str) -> bool:
        parts = shown_from(folder, os.path.dirname(self._source.root)).split("/")
        return not set(parts).isdisjoint(_LABEL_FOLDERS) and bool(self._by_stem(folder))

    def _link_folders(self, pool: list[str]) -> dict[str, list[str]]:
        """The label folders of each image folder: its twins, else some that no twin has taken."""
        inside = set(pool)
        links = {folder: self._twins(folder, inside) for folder in self._images}
        single = [folder for folder in links if not links[folder]]
        free = sorted(inside.difference(*links.values()))
        by_name, by_parent = defaultdict(list), defaultdict(list)
        for folder in free:
            by_name[os.path.basename(folder)].append(folder)
            by_parent[os.path.dirname(folder)].append(folder)
        for folder in single:  # frames/v1 goes with boxes/v1, and batch1/img with batch1/xml
            parent, name = os.path.split(folder)
            links[folder] = self._fitting(folder, by_name[name] or by_parent[parent])
        unclaimed = sorted(inside.difference(*links.values()))
        for folder in single:
            links[folder] += self._fitting(folder, unclaimed if links[folder] else free)
            self._refuse_rivals(links[folder])
        return links

    def _twins(self, folder: str, pool: set[str]) -> list[str]:
        """`labels/x` for `images/x`, and the folder itself, if they hold labels of its images."""
        near = [*_swapped(folder, IMAGE_FOLDERS, _LABEL_FOLDERS), folder]
        twins = self._sharing(folder, [other for other in near if other in pool])
        if not (pool and self._source.images):  # else SOURCE is the labels that are meant
            for other in self._sharing(folder, near):
                # Where case is ignored, `labels` and `Labels` are one folder.
                if not any(os.path.samefile(other, twin) for twin in twins):
                    twins.append(other)
        return twins

    def _sharing(self, folder: str, candidates: list[str]) -> list[str]:
        """The candidates that hold a label for one of the folder's images."""
        stems = set(map(stem, self._images[folder]))
        return [other for other in candidates if not stems.isdisjoint(self._by_stem(other))]

    def _fitting(self, folder: str, candidates: list[str]) -> list[str]:
        """The same, but for those of another split."""
        split, sharing = self.split_of(folder), self._sharing(folder, candidates)
        return [other for other in sharing if not split or self.split_of(other) in ("", split)]

    def _refuse_rivals(self, label_folders: list[str]) -> None:
        stems = [name for folder in label_folders for name in self._by_stem(folder)]
        if len(set(stems)) < len(stems):
            rivals = some_of(label_folders, self._source.root)
            found = f"labels for the same images are in {rivals}"
            advice = "give one folder as SOURCE, with --images"
            raise bad_source(self._source.path, found, advice, kind="which-images")

    def _link_files(self) -> dict[str, str]:
        label_of: dict[str, str] = {}
        user: dict[str, str] = {}
        for folder, files in self._images.items():
            names = set(map(os.path.basename, files))
            for file in files:
                label = self._label_for(file, self._links[folder])
                if label is None:
                    continue
                stated = self._named.get(label, "")
                if stated in names and stem(stated) == stem(file) and not file.endswith(stated):
                    continue  # it is the label of a.jpg, and this is a.png
                if user.setdefault(label, folder) != folder:
                    found = f"fits images in {some_of([user[label], folder], self._source.root)}"
                    raise bad_source(label, found, "name one with --images", kind="which-images")
                label_of[file] = label
        return label_of

    def _label_for(self, image: str, folders: list[str]) -> str | None:
        labels = [label for f in folders if (label := self._by_stem(f).get(stem(image)))]
        if len(labels) > 1 and len({tuple(Path(f).read_bytes().split()) for f in labels}) > 1:
            found = f"has label files that differ: {some_of(labels, self._source.root)}"
            advice = "remove the old one, or give one folder of labels as SOURCE, with --images"
            raise bad_source(image, found, advice, kind="which-images")
        return labels[0] if labels else None

    def images_for(self, label_folder: str) -> dict[str, str]:
        """The images that go with a folder of labels, by their stem and by their label's."""
        files = [file for folder in self._users[label_folder] for file in self._images[folder]]
        labelled = {stem(self.label_of[file]): file for file in files if file in self.label_of}
        return {stem(file): file for file in files} | labelled

    def split_of(self, folder: str) -> str:
        top = self._source.root
        if self._source.images and is_within(folder, self._source.images):
            top = self._source.images
        return split_of_folder(shown_from(folder, top)) if folder != top else ""

    def entries(self, top: str, listed: list[Entry]) -> list[Entry]:
        """`listed`, and the labelled images that it leaves out; with no list, every image."""
        splits = {entry.file: entry.split for entry in reversed(listed)}
        # Under --split, an image that the source has in two of its own splits is one image.
        resplit = self._source.settings.split is not None
        entries = [entry for entry in listed if not resplit or splits[entry.file] == entry.split]
        split_of = cache(self.split_of)
        beside = any(folder in links for folder, links in self._links.items())
        for folder, files in self._images.items():
            parts = shown_from(folder, os.path.dirname(top)).lower().split("/")
            among_images = beside or self._source.images or not set(parts).isdisjoint(IMAGE_FOLDERS)
            keep_all = not listed and (self._links[folder] or among_images)
            others = [file for file in files if file not in splits]
            kept = [file for file in others if keep_all or file in self.label_of]
            for file in kept:
                origin = self.label_of.get(file, file)
                split = "" if listed else split_of(folder) or split_of(os.path.dirname(origin))
                entries.append(Entry(shown_from(file, top), file, split, origin))
            if listed and kept:
                message = f"took {plural(len(kept), 'labelled image')} that no list names"
                self._source.findings.add(Problem("in-no-list", message, file=folder))
            if unused := len(others) - len(kept):
                message = f"left out {plural(unused, 'image')} with no label file and in no list"
                self._source.findings.add(Problem("images-unused", message, file=folder))
        return entries

    def strays(self, entries: list[Entry]) -> list[str]:
        """The label files that have no image, but for those of listed images that are missing."""
        used = set(self.label_of.values())
        missing = {stem(e.file) for e in entries if e.file not in self.label_of and e.line}
        files = (file for folder in self._label_folders for file in self._label_files(folder))
        shadowed = {
            self._by_stem(other).get(stem(file))
            for folder, links in self._links.items()
            for other in links[1:]
            for file in self._images[folder]
        }
        return [f for f in files if f not in used and f not in shadowed and stem(f) not in missing]


def _is_companion(file: str) -> bool:
    """Whether a file among labels is a class list, a list of images or a read-me."""
    name = os.path.basename(file).lower()
    return (
        name.endswith(NAME_FILES)
        or name.startswith(("readme", "license", "licence", "source.", "labelmap", "labels."))
        or (name.endswith(".txt") and stem(name).isalpha() and bool(split_of_folder(stem(name))))
    )
