"""What names a YOLO dataset's images and classes: a YAML file, Darknet's `.data`, or lists."""

import os
import posixpath
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from ...problems.findings import Finding, bad_source, remark, stop
from ...problems.wording import excerpt
from ..class_lists import (
    YAML_SUFFIXES,
    ClassList,
    check_class_count,
    class_list,
    read_class_list,
    read_yaml,
    yaml_names,
)
from ..files import Source, is_system_file, is_within, shown_from, spread, stem
from ..markup import base_name
from ..row_files import kind_of
from ..tokens import split_path
from .entries import Entry
from .paths import PathMapping, PathResolver, find_mapping
from .splits import pass_over_trainval, split_of_name

CONFIG_SUFFIXES = (*YAML_SUFFIXES, ".data")
_SPLIT_KEYS = {"train": "train", "val": "val", "valid": "val", "validation": "val", "test": "test"}
_NAMES_KEY = re.compile(r"""(^|[\r{,])\s*["']?(names|nc)["']?\s*[:=]""", re.MULTILINE)
_SPLIT_KEY = re.compile(r"""(^|[\r{,])\s*["']?(train|val|valid)["']?\s*[:=]""", re.MULTILINE)


class Config(NamedTuple):
    listed: list[Entry]
    classes: ClassList | None = None
    has_keypoints: bool = False


def find_configs(source: Source) -> list[str]:
    """List the configurations nearest to a folder's top, with YAML ones before Darknet's."""
    found = [file for file in source.find(CONFIG_SUFFIXES) if _is_config(source.head(file))]
    ranks = {file: (file.count(os.sep), file.endswith(".data")) for file in found}
    return [file for file in found if ranks[file] == min(ranks.values())]


def _is_config(head: str) -> bool:
    return bool(_NAMES_KEY.search(head) and (_SPLIT_KEY.search(head) or "names" in head))


def read_config(source: Source, file: str, resolver: PathResolver, notes: list[Finding]) -> Config:
    if file.lower().endswith(YAML_SUFFIXES):
        config = read_yaml(file, source.encoding)
    else:
        pairs = (text.partition("=") for _, text in source.lines(file))
        config = {key.strip(): value.strip() for key, _, value in pairs}
        config["nc"] = config.get("classes")
    classes, root = _classes(source, file, config), _texts(file, config, "path")[:1]
    parts = [
        _read_split(source, file, posixpath.join(*root, written), split, resolver)
        for key, split in _SPLIT_KEYS.items()
        for written in _texts(file, config, key)
    ]
    listed = []
    for part in parts:
        if part.entries is None or _lands_on_another(part, parts):
            kind = "no-test-split" if part.split == "test" else "missing-split"
            found = f"found nothing at {excerpt(part.path, 200)}, the {part.split} split"
            notes.append(remark(kind, found, "correct or remove the entry, or see --images", file))
        else:
            listed += part.entries
    return Config(listed, classes, "kpt_shape" in config)


def read_lists(source: Source, resolver: PathResolver) -> list[Entry]:
    """Return the images in a folder's `train.txt`, `val.txt` and `test.txt`, if it has them."""
    files = [file for file in source.files_in(source.root, ".txt") if not _is_label(source, file)]
    splits = {file: split_of_name(stem(file)) for file in files}
    lists = {
        file: split
        for file, split in splits.items()
        if split and kind_of(source.head(file).splitlines()) == "paths"
    }
    named = (item for item in pass_over_trainval(lists).items() if item[1])
    return [entry for file, split in named for entry in read_list(source, file, split, resolver)]


def _is_label(source: Source, file: str) -> bool:
    return stem(file) in source.image_stems and not stem(file).isalpha()


def read_list(source: Source, file: str, split: str, resolver: PathResolver) -> list[Entry]:
    """Read a list of images. One that `ls` or `dir` made may name the system's own files too."""
    rows = {line: "".join(split_path(text)) for line, text in source.lines(file)}
    rows = {n: path for n, path in rows.items() if not is_system_file(base_name(path))}
    files = resolver.resolve_paths(file, list(rows.values()))
    return [Entry(rows[n], found, split, file, n) for n, found in zip(rows, files, strict=True)]


def refuse_other_copy(source: Source, listed: list[Entry]) -> None:
    """Labels are found from their images, so an absolute path can bring in another dataset."""
    files = [] if source.images else spread([entry.file for entry in listed], 100)
    outside = [file for file in files if not is_within(file, source.root) and os.path.isfile(file)]
    if copy := find_mapping(outside, [source.root], is_stated=True):
        for file in outside:
            if os.path.isfile(own := copy.file(file)) and not os.path.samefile(own, file):
                found = (
                    f"names images in {excerpt(copy.dropped, 200)}, but has a copy of them itself"
                )
                advice = f"correct its paths, or read the copy with --images {source.root}"
                choices = [{"images": source.root}]
                raise stop(remark("which-images", found, advice, source.path, choices=choices))


def _texts(file: str, config: dict[str, Any], key: str) -> list[str]:
    """Return a key's path, or its list of paths."""
    value = config.get(key, [])
    values = value if isinstance(value, list) else [value]
    if not all(isinstance(text, str) and "\0" not in text for text in values):
        raise bad_source(file, f"`{key}` is neither a path nor a list of paths", "correct it")
    texts = (text.replace("\\", "/") for text in dict.fromkeys(values))
    return [text for text in texts if text not in ("", "~", "null", "None")]


def _classes(source: Source, file: str, config: dict[str, Any]) -> ClassList | None:
    written, count = config.get("names"), config.get("nc")
    if count and not (isinstance(count, str) and re.fullmatch(r"0*[1-9]\d{0,17}", count)):
        raise bad_source(file, "the number of classes is not a whole number above 0", "correct it")
    if not (written and isinstance(written, str)):
        found = class_list(yaml_names(config, file) or [], file)
    elif mapping := _find_near(file, written, os.path.isfile):
        found = read_class_list(mapping.file(written), source.encoding)
    elif source.has_classes:
        found = ClassList([], file)
    else:
        message = f"`names` is {excerpt(written)}, which is neither a list nor a file that exists"
        raise bad_source(file, message, "write names: [cat, dog], or give them as --classes")
    if count and found.names and int(count) != len(found.names):
        message = f"gives {count} as the number of classes, but {len(found.names)} names"
        raise bad_source(file, message, "correct one of them")
    check_class_count(int(count or 0), file)
    return found if found.names else ClassList([], file, count=int(count)) if count else None


def _find_near(file: str, path: str, exists: Callable[[str], bool]) -> PathMapping | None:
    """Find a path that a configuration names.

    Roboflow starts its paths with a needless `../`. Darknet and YOLOv5 keep the file in `cfg` or
    `data`, and write paths from one folder up. Only if all that fails is a path shortened.
    """
    here = os.path.dirname(file)
    dots = "../" * path.startswith("../")
    exact = PathMapping(here), PathMapping(here, dots), PathMapping(os.path.dirname(here))
    found = (mapping for mapping in exact if exists(mapping.file(path)))
    return next(found, None) or find_mapping([path], [here], exists)


def _find_in(images: str, path: str) -> PathMapping | None:
    """`--images` may be a split's very folder, any above it, or that of a sister split."""

    def is_inside(folder: str) -> bool:
        return os.path.isdir(folder) and is_within(folder, images)

    bases = [images, os.path.dirname(images)]
    found = (find_mapping([path], bases, exists, True) for exists in (is_inside, os.path.isdir))
    return next(filter(None, found), None)


class _Part(NamedTuple):
    """One folder or list that a configuration names."""

    path: str
    split: str
    entries: list[Entry] | None  # It is `None` if nothing is there.
    dropped: str = ""


def _read_split(source: Source, file: str, path: str, split: str, resolver: PathResolver) -> _Part:
    if source.images and not path.lower().endswith(".txt"):
        mapping = _find_in(source.images, path)
    else:
        mapping = _find_near(file, path, os.path.exists)
    if mapping is None:
        return _Part(path, split, None)
    found = mapping.file(path)
    if not os.path.isdir(found):
        return _Part(path, split, read_list(source, found, split, resolver), mapping.dropped)
    top = source.images or os.path.dirname(file)
    prefix = "" if is_within(found, top) else f"{path.rstrip('/')}/"
    entries = [
        Entry(prefix + shown_from(image, found if prefix else top), image, split, image)
        for folder in source.folders(found)
        for image in source.images_in(folder)
    ]
    return _Part(path, split, entries, mapping.dropped)


def _lands_on_another(part: _Part, parts: list[_Part]) -> bool:
    """Tell whether shortening led an entry to the images of one that needed no more of it."""
    rivals = [p for p in parts if p.dropped != part.dropped and len(p.dropped) <= len(part.dropped)]
    files = {entry.file for entry in part.entries or []} if rivals else set()
    return any(entry.file in files for rival in rivals for entry in rival.entries or [])
