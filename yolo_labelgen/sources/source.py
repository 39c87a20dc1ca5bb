"""What the user pointed at, and the files around it."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from functools import cached_property

from ..problems import Findings, bad_source
from ..settings import Settings
from ..text import read_head, read_lines, valid_text
from .names import read_names

IMAGE_SUFFIXES = (
    ".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".bmp", ".webp", ".tif", ".tiff", ".gif",
    ".avif", ".jp2", ".ppm", ".pgm",
)  # fmt: skip
_SYSTEM_FOLDERS = {"lost+found", "System Volume Information", "$RECYCLE.BIN"}


class Source:
    """All paths here are absolute. Hidden files and folders are never listed."""

    def __init__(self, path: str | os.PathLike[str], settings: Settings, findings: Findings):
        self.path = os.path.abspath(os.path.expanduser(path))
        self.settings, self.findings = settings, findings
        self.is_folder = os.path.isdir(self.path)
        self.root = self.path if self.is_folder else os.path.dirname(self.path)
        self.images = os.path.abspath(settings.images) if settings.images else None
        self.shortened: dict[tuple[str, str], list[tuple[str, Sequence[str]]]] = {}
        """By folder and type of annotation file: each leading part dropped, and what it led to."""
        self._listings: dict[str, tuple[list[str], list[str]]] = {}
        if not self.is_folder and not os.path.isfile(self.path):
            raise bad_source(
                self.path, "no such file or folder", "give an annotation file or folder"
            )

    @cached_property
    def wanted_classes(self) -> list[str] | None:
        """The names that `--classes` gives."""
        given = self.settings.classes
        if isinstance(given, str):
            return read_names(given, self.settings.encoding)
        return None if given is None else list(map(valid_text, given))

    def lines(self, file: str) -> Iterator[tuple[int, str]]:
        return read_lines(file, self.settings.encoding)

    def head(self, file: str) -> str:
        return read_head(file, self.settings.encoding)

    def files_in(self, folder: str, suffixes: str | tuple[str, ...]) -> list[str]:
        names = self._listing(folder)[1]
        return [os.path.join(folder, name) for name in names if name.lower().endswith(suffixes)]

    def folders(self, top: str, depth: int = 64, above: tuple[str, ...] = ()) -> Iterator[str]:
        """`top` and the folders under it, in order of name. Links are followed, but not round."""
        real = os.path.realpath(top)
        if real not in above:
            yield top
            for name in self._listing(top)[0] if depth else []:
                yield from self.folders(os.path.join(top, name), depth - 1, (*above, real))

    @cached_property
    def tree(self) -> list[str]:
        return list(self.folders(self.root))

    def find(self, suffixes: str | tuple[str, ...]) -> list[str]:
        """Files with these endings anywhere under the root."""
        return [file for folder in self.tree for file in self.files_in(folder, suffixes)]

    def _listing(self, folder: str) -> tuple[list[str], list[str]]:
        if folder not in self._listings:
            folders: list[str] = []
            files: list[str] = []
            if os.path.isdir(folder):
                for entry in os.scandir(folder):
                    if entry.name[0] != "." and entry.name not in _SYSTEM_FOLDERS:
                        (folders if entry.is_dir() else files).append(entry.name)
            self._listings[folder] = sorted(folders), sorted(files)
        return self._listings[folder]


def stem(file: str) -> str:
    return file[file.rfind(os.sep) + 1 :].rpartition(".")[0]


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(os.path.join(folder, ""))


def shown_from(path: str, top: str) -> str:
    """A path as a dataset records it: from `top`, with slashes, and as valid text."""
    relative = (
        path[len(os.path.join(top, "")) :] if is_within(path, top) else os.path.basename(path)
    )
    return valid_text(relative.replace(os.sep, "/"))


def some_of(files: list[str], top: str) -> str:
    return ", ".join(shown_from(file, top) for file in files[:4]) + ", ..." * (len(files) > 4)
