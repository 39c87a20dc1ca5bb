"""Pairs images with their label files, for the formats that have one file an image.

Folders are paired first, and then files by name within them. So here, `val/1.jpg` can never get
the label of `train/1.jpg`:

    images/train/1.jpg   labels/train/1.txt    These are twins: `labels` stands for `images`.
    images/val/1.jpg     images/val/1.txt      A folder is its own twin too.
    frames/day/1.jpg     boxes/day/1.txt       With no twin, a folder of the same name serves,
    batch/img/1.jpg      batch/txt/1.txt       or a sister, or else any that no image has taken.

Names match across case and Unicode form, and `1.jpg.txt` is a label of `1.jpg`.
"""

from __future__ import annotations

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

from ...problems.findings import remark, stop
from ..files import IMAGE_SUFFIXES, Source, is_within, shown_from, stem
from .paths import IMAGE_FOLDERS
from .splits import split_of_folder

_LABEL_FOLDERS = ("labels", "Labels", "Annotations", "annotations", "labelTxt")
_NOT_DATA = re.compile(r"/Segmentation(Class|Object)\w*/|/runs/(detect|segment|pose|obb)/")
"""These hold VOC's masks, and the predictions that Ultralytics saves."""

ByKey = dict[str, list[str]]


class LabelKind(NamedTuple):
    """A format's label files. The functions are asked only where a file's name does not tell."""

    suffix: str
    is_label: Callable[[str], object]  # It is given the start of the file's text.
    image_name: Callable[[Source, str], str] = lambda source, file: ""  # The file states this.
    own_image: Callable[[Source, str], str] = lambda source, file: ""  # The file brings this.


def name_key(name: str) -> str:
    """Return what is left of a name when case and Unicode form do not count."""
    return name.lower() if name.isascii() else unicodedata.normalize("NFC", name).casefold()


def label_key(file: str) -> str:
    key = name_key(stem(file))
    return key.rpartition(".")[0] if key.endswith(IMAGE_SUFFIXES) else key


def image_top(source: Source) -> str:
    """Return the folder under which images are looked for. SOURCE may be their labels' folder."""
    if source.images or source.image_stems:
        return source.images or source.root
    twins = _swapped(source.root, _LABEL_FOLDERS, ("images", "JPEGImages", "Images"))
    twins += [os.path.dirname(source.root)] * (os.path.basename(source.root) == "outputs")
    return next(filter(os.path.isdir, twins), source.root)


def _swapped(folder: str, old: Iterable[str], new: Iterable[str]) -> list[str]:
    """Return `folder` with its last part that is named in `old` replaced by each of `new`."""
    parts, names = folder.split(os.sep), {name.lower() for name in old}
    found = [index for index, part in enumerate(parts) if part.lower() in names][-1:]
    return [os.sep.join([*parts[:at], name, *parts[at + 1 :]]) for at in found for name in new]


def _by_key(files: Iterable[str], key: Callable[[str], str]) -> ByKey:
    grouped: ByKey = {}
    for file in files:
        grouped.setdefault(key(file), []).append(file)
    return grouped


class Pairing:
    """Tells which label file each image has. Only files that it `accepts` can be labels."""

    def __init__(
        self,
        source: Source,
        kind: LabelKind,
        image_folders: Iterable[str],
        label_folders: Iterable[str],
        accepts: Callable[[str], bool] = lambda file: True,
    ) -> None:
        self._source, self.kind, self._accepts = source, kind, accepts
        self.searched = list(filter(self._is_data, image_folders))
        self.images = {
            folder: _by_key(files, lambda file: name_key(stem(file)))
            for folder in self.searched
            if (files := source.images_in(folder))
        }
        """These are each folder's images, by the keys of their names."""
        self._keys = set[str]().union(*self.images.values())
        self._labels: dict[str, ByKey] = {}
        self._pool = [f for f in label_folders if self._is_data(f) and self._labels_in(f)]
        self.links = self._link_folders()
        """These are the label folders of each image folder."""
        self._copies: set[str] = set()
        self.label_of = self._link_files()

    def split_of(self, folder: str) -> str:
        top = self._source.root
        if self._source.images and is_within(folder, self._source.images):
            top = self._source.images
        return split_of_folder(shown_from(folder, top)) if folder != top else ""

    def strays(self) -> list[str]:
        """List the label files that have no image. A spare folder of labels does not count."""
        linked = set[str]().union(*self.links.values())
        used = self._copies.union(self.label_of.values())
        return [
            file
            for folder in sorted(linked.union(self._pool))
            for in_use in [folder in linked or self._is_named_for_labels(folder)]
            for key, files in self._labels_in(folder).items()
            for file in files
            if file not in used and (in_use or key not in self._keys)
        ]

    def _is_data(self, folder: str) -> bool:
        return not _NOT_DATA.search(f"/{shown_from(folder, self._source.root)}/")

    def _is_named_for_labels(self, folder: str) -> bool:
        parts = shown_from(folder, os.path.dirname(self._source.root)).split("/")
        return not set(parts).isdisjoint(_LABEL_FOLDERS)

    def _labels_in(self, folder: str) -> ByKey:
        """Return a folder's label files by their image's key: their own, or the one they state."""
        if folder not in self._labels:
            source, kind = self._source, self.kind

            def own_key(file: str) -> str:
                whole = name_key(stem(file))  # `a.jpg.txt` may belong to `a.jpg.jpg`.
                return whole if whole in self._keys else label_key(file)

            labels = _by_key(filter(self._accepts, source.files_in(folder, kind.suffix)), own_key)
            for key in [key for key in labels if key not in self._keys]:
                for file in labels.pop(key):
                    if kind.is_label(source.head(file)):
                        stated = name_key(stem(kind.image_name(source, file)))
                        is_free = stated in self._keys and stated not in labels
                        labels.setdefault(stated if is_free else key, []).append(file)
            self._labels[folder] = labels
        return self._labels[folder]

    def _link_folders(self) -> dict[str, list[str]]:
        pool = set(self._pool)
        links = {folder: self._twins(folder, pool) for folder in self.images}
        single = [folder for folder in links if not links[folder]]
        free = sorted(pool.difference(*links.values()))
        by_name, by_parent = defaultdict(list), defaultdict(list)
        for folder in free:
            by_name[os.path.basename(folder)].append(folder)
            by_parent[os.path.dirname(folder)].append(folder)
        for folder in single:
            parent, name = os.path.split(folder)
            links[folder] = self._fitting(folder, by_name[name] or by_parent[parent])
        unclaimed = sorted(pool.difference(*links.values()))
        for folder in single:
            links[folder] += self._fitting(folder, unclaimed if links[folder] else free)
            keys = [key for other in links[folder] for key in self._labels_in(other)]
            if len(set(keys)) < len(keys):
                found = f"labels for the same images are in {self._source.some_of(links[folder])}"
                advice = "give one folder as SOURCE, with --images"
                raise stop(remark("which-images", found, advice, self._source.path))
        return links

    def _twins(self, folder: str, pool: set[str]) -> list[str]:
        near = [*_swapped(folder, IMAGE_FOLDERS, _LABEL_FOLDERS), folder]
        twins = self._sharing(folder, [other for other in near if other in pool])
        if not (pool and self._source.images):  # Otherwise SOURCE holds the labels that are meant.
            for other in self._sharing(folder, near):
                # Where case is ignored, `labels` and `Labels` are one folder.
                if not any(os.path.samefile(other, twin) for twin in twins):
                    twins.append(other)
        return twins

    def _sharing(self, folder: str, candidates: list[str]) -> list[str]:
        """Return the candidates that hold a label for one of the folder's images."""
        keys = self.images[folder].keys()
        return [other for other in candidates if not keys.isdisjoint(self._labels_in(other).keys())]

    def _fitting(self, folder: str, candidates: list[str]) -> list[str]:
        """Return those of the sharing candidates that are not of another split."""
        split, sharing = self.split_of(folder), self._sharing(folder, candidates)
        return [other for other in sharing if not split or self.split_of(other) in ("", split)]

    def _link_files(self) -> dict[str, str]:
        label_of: dict[str, str] = {}
        user: dict[str, str] = {}
        for folder, images in self.images.items():
            tables = [self._labels_in(other) for other in self.links[folder]]
            for key, files in images.items():
                labels = [label for table in tables for label in table.get(key, ())]
                is_plain = len(labels) == len(files) == 1
                pairs = {files[0]: labels[0]} if is_plain else self._closest(files, labels)
                for file, label in pairs.items():
                    if user.setdefault(label, folder) != folder:
                        found = f"fits images in {self._source.some_of([user[label], folder])}"
                        choices = [{"images": user[label]}, {"images": folder}]
                        raise stop(remark("which-images", found, "", label, choices=choices))
                    label_of[file] = label
        return label_of

    def _closest(self, images: list[str], labels: list[str]) -> dict[str, str]:
        """Among files of one key, give each label to the images whose names are closest to it."""
        source, claims = self._source, defaultdict(list)
        for label in labels:
            stated = self.kind.image_name(source, label) if len(images) > 1 else ""
            closeness = {
                image: (name == stem(label), stem(image) == stem(label), name == stated)
                for image, name in zip(images, map(os.path.basename, images), strict=True)
            }
            for image in images:
                if closeness[image] == max(closeness.values()):
                    claims[image].append(label)
        for image, rivals in claims.items():
            if len({tuple(source.data(label).split()) for label in rivals}) > 1:
                found = f"has label files that differ: {source.some_of(rivals)}"
                advice = "remove the old one, or give one folder of labels as SOURCE, with --images"
                raise stop(remark("which-images", found, advice, image))
            self._copies.update(rivals[1:])
        return {image: rivals[0] for image, rivals in claims.items()}
