"""What the user pointed at, and the files around it. All reading of a source goes through here."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property

from ..problems.wording import some_of
from ..settings.specs import SourceOptions
from ..text import read_bytes, read_head, read_lines, read_pieces, read_text, valid_text

HEIC_SUFFIXES = (".heic", ".heif")
IMAGE_SUFFIXES = (
    ".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".bmp", ".webp", ".tif", ".tiff", ".gif",
    ".avif", ".jp2", ".ppm", ".pgm", *HEIC_SUFFIXES,
)  # fmt: skip
_SYSTEM_NAMES = {"lost+found", "System Volume Information", "$RECYCLE.BIN", "__MACOSX"}
_SYSTEM_NAMES |= {"Thumbs.db", "desktop.ini"}


class Source:
    """All paths here are absolute. Hidden files and folders are never listed.

    `scratch` makes an empty folder that lasts for the run, and `has_classes` tells whether the user
    gave `--classes`, which settles a doubt about the source's own list.
    """

    def __init__(
        self, path: str, options: SourceOptions, scratch: Callable[[], str], has_classes: bool
    ) -> None:
        self.path, self.options, self.has_classes = os.path.abspath(path), options, has_classes
        self.is_folder = os.path.isdir(self.path)
        self.root = self.path if self.is_folder else os.path.dirname(self.path)
        self.images = os.path.abspath(options.images) if options.images else None
        self.encoding = options.encoding or "utf-8"
        self._make_scratch = scratch
        self._listings: dict[str, tuple[list[str], list[str]]] = {}
        self._matches: dict[tuple[str, str | tuple[str, ...]], list[str]] = {}

    @cached_property
    def scratch(self) -> str:
        return self._make_scratch()

    def data(self, file: str) -> bytes:
        return read_bytes(file)

    def text(self, file: str) -> str:
        return read_text(file, self.encoding)

    def pieces(self, file: str) -> Iterator[str]:
        return read_pieces(file, self.encoding)

    def lines(
        self, file: str, small: bool = False, margins: str | None = None
    ) -> Iterator[tuple[int, str]]:
        return read_lines(file, self.encoding, small=small, margins=margins)

    def head(self, file: str) -> str:
        return read_head(file, self.encoding)

    def files_in(self, folder: str, suffixes: str | tuple[str, ...] = "") -> list[str]:
        if (folder, suffixes) not in self._matches:
            start, names = os.path.join(folder, ""), self._listing(folder)[1]
            files = [start + name for name in names if name.lower().endswith(suffixes)]
            self._matches[folder, suffixes] = files
        return self._matches[folder, suffixes]

    def images_in(self, folder: str) -> list[str]:
        """List a folder's images. A phone's HEIC file is left out if it has been converted."""
        files = self.files_in(folder, IMAGE_SUFFIXES)
        if not (heic := set(self.files_in(folder, HEIC_SUFFIXES))):
            return files
        converted = {stem(file) for file in files if file not in heic}
        return [file for file in files if file not in heic or stem(file) not in converted]

    def folders(self, top: str, depth: int = 64) -> Iterator[str]:
        """Yield `top` and the folders under it, in order of name, and each real folder once.

        A link is followed if it leads out of `top`. One that leads back into it is only another
        name for a folder that comes anyway.
        """
        inside, seen = os.path.realpath(top), set[str]()

        def walk(folder: str, real: str, depth: int) -> Iterator[str]:
            seen.add(real)
            yield folder
            for name in self._listing(folder)[0] if depth else []:
                child, target = os.path.join(folder, name), os.path.join(real, name)
                linked = os.path.realpath(target)
                is_alias = is_within(linked, inside) and not _is_hidden(linked[len(inside) :])
                if linked not in seen and (linked == target or not is_alias):
                    yield from walk(child, linked, depth - 1)

        return walk(top, inside, depth)

    @cached_property
    def tree(self) -> list[str]:
        return list(self.folders(self.root))

    def find(self, suffixes: str | tuple[str, ...]) -> list[str]:
        """List the files with these endings anywhere under the root."""
        return [file for folder in self.tree for file in self.files_in(folder, suffixes)]

    @cached_property
    def image_stems(self) -> set[str]:
        return set(map(stem, self.find(IMAGE_SUFFIXES)))

    def find_any(self, suffixes: str | tuple[str, ...], fits: Callable[[str], object]) -> list[str]:
        """List one file whose start `fits`, or none. Few are tried, as there may be a million."""
        for folder in self.tree:
            for file in spread(self.files_in(folder, suffixes), 20):
                if fits(self.head(file)):
                    return [file]
        return []

    def some_of(self, files: Iterable[str]) -> str:
        return some_of([shown_from(file, self.root) for file in files])

    def _listing(self, folder: str) -> tuple[list[str], list[str]]:
        if folder not in self._listings:
            folders: list[str] = []
            files: list[str] = []
            if os.path.isdir(folder):
                for entry in os.scandir(folder):
                    if not is_system_file(entry.name):
                        (folders if entry.is_dir() else files).append(entry.name)
            self._listings[folder] = sorted(folders), sorted(files)
        return self._listings[folder]


def is_system_file(name: str) -> bool:
    return name[:1] == "." or name in _SYSTEM_NAMES


def _is_hidden(path: str) -> bool:
    return any(map(is_system_file, path.split(os.sep)))


def spread(items: Sequence[str], most: int) -> Sequence[str]:
    """Return at most so many of the items, evenly spaced."""
    return items[:: len(items) // (most + 1) + 1]


def stem(file: str) -> str:
    return file[file.rfind(os.sep) + 1 :].rpartition(".")[0]


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip(os.sep) + os.sep)


def shown_from(path: str, top: str) -> str:
    """Return a path as a dataset records it: from `top`, with slashes, and as valid text."""
    inside = is_within(path, top)
    relative = path[len(top.rstrip(os.sep)) + 1 :] if inside else os.path.basename(path)
    relative = relative.replace(os.sep, "/")
    return relative if relative.isascii() else valid_text(relative)
