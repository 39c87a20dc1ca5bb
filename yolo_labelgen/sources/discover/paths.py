"""Leads from the paths that a source wrote to files on this machine.

One mapping is chosen for a whole annotation file, never image by image, because a wrong picture
under a label is worse than a missing one. An exact path always wins over a shortened one.
"""

from __future__ import annotations

import os
import posixpath
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from ...problems.findings import remark, stop
from ...problems.wording import Choice, excerpt
from ..annotations import Builder
from ..files import Source, is_within, shown_from, spread
from .splits import split_of_folder

IMAGE_FOLDERS = ("images", "jpegimages")
_C_LOCALE = sys.getfilesystemencoding() == "ascii"  # Names on the disk are UTF-8 all the same.
_UNTIDY = re.compile(r"\\|//|\./|/\.$|/$|^$")
_MOST_NEARBY = 500


class PathMapping(NamedTuple):
    """Paths lead from `base`, once their leading part `dropped` is taken off."""

    base: str
    dropped: str = ""

    def file(self, path: str) -> str:
        rest = _tidy(path).removeprefix(self.dropped)
        if _C_LOCALE:
            rest = os.fsdecode(rest.encode(errors="replace"))
        if rest.startswith(".."):
            return self._climb(rest)
        if os.sep == "/" and rest != ".":
            return rest if rest[:1] == "/" else f"{self.base.rstrip('/')}/{rest}"
        return os.path.normpath(os.path.join(self.base, rest))

    def _climb(self, rest: str) -> str:
        """Above a link, `..` is the folder above the link's target, as it is for the system."""
        bases = self.base, os.path.realpath(self.base)
        written, real = (os.path.normpath(os.path.join(base, rest)) for base in bases)
        agree = bases[0] == bases[1] or os.path.realpath(written) == os.path.realpath(real)
        return written if agree else real

    def keeps_split(self, path: str, is_stated: bool) -> bool:
        """Tell whether a path that named a split's folder still leads into that split.

        A folder that the user `is_stated` to hold the images need not name any split.
        """
        rest = _tidy(path).removeprefix(self.dropped)
        lost = split_of_folder("/".join(reversed(self.dropped.split("/"))))
        if not lost or split_of_folder(rest.removesuffix(posixpath.splitext(rest)[1])):
            return True
        kept = split_of_folder("/".join(self.base.split(os.sep)[:-3:-1]))
        return kept == lost or (is_stated and not kept)


def _tidy(path: str) -> str:
    return posixpath.normpath(path.replace("\\", "/")) if _UNTIDY.search(path) else path


def find_mapping(
    paths: Sequence[str],
    bases: Sequence[str],
    exists: Callable[[str], bool] = os.path.isfile,
    is_stated: bool = False,
) -> PathMapping | None:
    """Return the mapping that drops the least and finds any file.

    If `bases` were stated by the user, they also outrank the place that an absolute path names.
    """
    sample = [_tidy(path) for path in spread(paths, 100)]
    parts = sorted(sample)[len(sample) // 2].split("/") if sample else []
    leading = ["".join(f"{part}/" for part in parts[:count]) for count in range(len(parts))]
    shared = [p for p in leading if sum(s.startswith(p) for s in sample) >= 0.9 * len(sample)]
    if is_stated and shared and os.path.isabs("/".join(parts)):
        shared.append(shared.pop(0))
    for dropped in shared:
        for mapping in (PathMapping(base, dropped) for base in bases):
            fitting = (p for p in sample if p.startswith(dropped) and exists(mapping.file(p)))
            if any(mapping.keeps_split(path, is_stated) for path in fitting):
                return mapping
    return None


class PathResolver:
    """Resolves the paths of each annotation file of one source, and sees that they do not clash."""

    def __init__(self, source: Source, builder: Builder) -> None:
        self._source, self._builder = source, builder
        self._shortened: list[tuple[PathMapping, list[str]]] = []

    def resolve_paths(
        self, file: str, *spellings: Sequence[str], search: str | None = None
    ) -> list[str]:
        """Return the files of the images that `file` names, by the first spelling that finds any.

        Some formats give bare names and keep the images in a folder of their own. For those,
        `search` is the file's split, which may be empty, and the folder is looked for.
        """
        source = self._source
        bases = [source.images] if source.images else [os.path.dirname(file), source.root]
        for paths in spellings:
            mapping = find_mapping(paths, bases, is_stated=bool(source.images))
            if search is not None and (mapping is None or mapping.dropped):
                mapping = self._search(file, paths, search, mapping) or mapping
            if mapping is not None:
                return self.follow(file, mapping, paths)
        return self.follow(file, PathMapping(bases[0]), spellings[0])

    def follow(self, file: str, mapping: PathMapping, paths: Sequence[str]) -> list[str]:
        files = list(map(mapping.file, paths))
        if mapping.dropped.strip("./"):
            self._refuse_clash(file, mapping, files)
            message = f"dropped {excerpt(mapping.dropped, 200)} from the start of the paths"
            advice = f"they lead from {mapping.base}"
            self._builder.notes.append(remark("paths-shortened", message, advice, file))
        return files

    def _refuse_clash(self, file: str, mapping: PathMapping, files: list[str]) -> None:
        """Folders that the source tells apart must not become one, with one image for two."""
        for earlier, earlier_files in self._shortened:
            if earlier.dropped != mapping.dropped and not set(earlier_files).isdisjoint(files):
                both = f"{excerpt(earlier.dropped, 200)} and {excerpt(mapping.dropped, 200)}"
                message = f"the images are found only if {both} are taken for one folder"
                advice = "restore both folders, and give the one above them as --images"
                raise stop(remark("which-images", message, advice, file))
        self._shortened.append((mapping, files))

    def _search(
        self, file: str, paths: Sequence[str], split: str, shortened: PathMapping | None
    ) -> PathMapping | None:
        """Find the one folder of this split that the paths lead from with the least dropped."""
        source = self._source
        top = source.images or source.root
        if not source.images and os.path.basename(top).lower().startswith("annotation"):
            top = os.path.dirname(top)
        folders = source.folders(top, 2 + shown_from(file, top).count("/"))
        found = [mapping for base in folders if (mapping := find_mapping(paths, [base]))]
        least = min((len(mapping.dropped) for mapping in found), default=0)
        if not found or (shortened and len(shortened.dropped) <= least):
            return None
        named = {
            m: split_of_folder(shown_from(m.base, top)) for m in found if len(m.dropped) == least
        }
        fitting = [mapping for mapping in named if not split or named[mapping] in (split, "")]
        fitting = [mapping for mapping in fitting if named[mapping] == split] or fitting
        usual = [m for m in fitting if os.path.basename(m.base).lower() in IMAGE_FOLDERS]
        if len(usual or fitting) != 1:
            bases = [mapping.base for mapping in usual or fitting or named]
            message = f"its images may be those in {source.some_of(bases)}"
            choices = [{"images": base} for base in bases[:4]]
            raise stop(remark("which-images", message, "", file, choices=choices))
        return (usual or fitting)[0]


def nearby_folders(source: Source) -> Iterator[str]:
    """Yield the folders in and around a source where its images may be, the nearest first."""
    above = os.path.dirname(source.root)
    tops = [(source.images or source.root, 3), (source.root, 3), (above, 2)]
    for top, depth in [*tops, (os.path.dirname(above), 1)]:
        with suppress(OSError):  # These folders are not the source's, and may be closed to us.
            yield from islice(source.folders(top, depth), _MOST_NEARBY)


def remedies_for_missing(source: Source, paths: Sequence[str], found: int) -> Sequence[Choice]:
    """Return the options under which more of these paths would be found than `found`."""
    sample = spread(paths, 40)
    needed = min(found * len(sample) // len(paths) + 1 + len(sample) // 10, len(sample))

    def count(mapping: PathMapping | None, written: Iterable[str]) -> int:
        return sum(os.path.isfile(mapping.file(path)) for path in written) if mapping else 0

    if source.options.encoding is None:  # A short GBK file can be valid UTF-8 by chance.
        as_gbk = [path.encode(errors="replace").decode("gbk", "replace") for path in sample]
        mapping = find_mapping(as_gbk, [source.images or source.root])
        if as_gbk != list(sample) and count(mapping, as_gbk) >= needed:
            return [{"encoding": "gbk"}]
    mappings = (find_mapping(sample, [base], is_stated=True) for base in nearby_folders(source))
    scores = {mapping.base: count(mapping, sample) for mapping in mappings if mapping}
    best = max(scores.values(), default=0)
    bases = [base for base in scores if needed <= scores[base] == best]
    own = [base for base in bases if is_within(base, source.root)]
    return [{"images": base} for base in (own or bases)[:3]]
