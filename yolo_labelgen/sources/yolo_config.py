"""What names a YOLO dataset's images and classes: a YAML file, Darknet's `.data`, or lists."""

import os
import posixpath
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from ..problems import Problem, bad_source, excerpt
from . import lines
from .locate import Rule, find_rule, follow, locate_images
from .names import YAML_SUFFIXES, check_class_count, read_names, read_yaml, yaml_names
from .pairing import Entry
from .source import IMAGE_SUFFIXES, Source, is_within, shown_from, stem
from .splits import pass_over_trainval, split_of_name
from .tokens import split_path

CONFIG_SUFFIXES = (*YAML_SUFFIXES, ".data")
_SPLIT_KEYS = {"train": "train", "val": "val", "valid": "val", "validation": "val", "test": "test"}
_NAMES_KEY = re.compile(r"""(^|[\r{,])\s*["']?(names|nc)["']?\s*[:=]""", re.MULTILINE)
_SPLIT_KEY = re.compile(r"""(^|[\r{,])\s*["']?(train|val|valid)["']?\s*[:=]""", re.MULTILINE)


@dataclass
class Config:
    listed: list[Entry]
    names: list[str] | None = None
    class_count: int | None = None
    keypoints: bool = False
    lists: set[str] = field(init=False)  # the files that `listed` came from

    def __post_init__(self) -> None:
        self.lists = {entry.origin for entry in self.listed}


def find_configs(source: Source) -> list[str]:
    """The dataset configurations nearest to a folder's top; YAML ones before Darknet's."""
    found = [file for file in source.find(CONFIG_SUFFIXES) if _is_config(source.head(file))]
    ranks = {file: (file.count(os.sep), file.endswith(".data")) for file in found}
    return [file for file in found if ranks[file] == min(ranks.values())]


def _is_config(head: str) -> bool:
    return bool(_NAMES_KEY.search(head) and (_SPLIT_KEY.search(head) or "names" in head))


def read_config(source: Source, file: str) -> Config:
    if file.lower().endswith(YAML_SUFFIXES):
        config = read_yaml(file, source.settings.encoding)
        count = config.get("nc")
    else:
        pairs = (text.partition("=") for _, text in source.lines(file))
        config = {key.strip(): value.strip() for key, _, value in pairs}
        count = config.get("classes")
    names = _names(source, file, config)
    if count and not (isinstance(count, str) and re.fullmatch(r"0*[1-9]\d{0,17}", count)):
        raise bad_source(file, "the number of classes is not a whole number above 0", "mend it")
    if count and names and int(count) != len(names):
        message = f"gives {count} as the number of classes, but {len(names)} names"
        raise bad_source(file, message, "mend one of them")
    check_class_count(int(count or 0), file)
    listed = [
        entry
        for key, split in _SPLIT_KEYS.items()
        for written in _texts(file, config, key)
        for entry in _read_split(source, file, _texts(file, config, "path")[:1], written, split)
    ]
    return Config(listed, names, int(count) if count else None, "kpt_shape" in config)


def read_lists(source: Source) -> list[Entry]:
    """The images in a folder's `train.txt`, `val.txt` and `test.txt`, if it has such lists."""
    splits = {file: split_of_name(stem(file)) for file in source.files_in(source.root, ".txt")}
    lists = {
        file: split
        for file, split in splits.items()
        if split and lines.kind_of(source.head(file).splitlines()) == "paths"
    }
    return [
        entry
        for file, split in pass_over_trainval(lists).items()
        if split
        for entry in read_list(source, file, split)
    ]


def read_list(source: Source, file: str, split: str) -> list[Entry]:
    rows = [(line, "".join(split_path(text))) for line, text in source.lines(file)]
    files = locate_images(source, file, [path for _, path in rows])
    return [
        Entry(path, os.path.normpath(found), split, file, line)
        for (line, path), found in zip(rows, files, strict=True)
    ]


def refuse_other_copy(source: Source, listed: list[Entry]) -> None:
    """Labels are found from their images, so an absolute path can bring in another dataset."""
    if source.images:
        return
    files = [entry.file for entry in listed[:: len(listed) // 100 + 1]]
    outside = [file for file in files if not is_within(file, source.root) and os.path.isfile(file)]
    copy = find_rule(outside, [source.root], insist=True)
    if copy is None:
        return
    for file in outside:
        if os.path.isfile(own := copy.file(file)) and not os.path.samefile(own, file):
            found = f"names images in {excerpt(copy.dropped, 200)}, but has a copy of them itself"
            advice = f"mend its paths, or read the copy with --images {source.root}"
            raise bad_source(source.path, found, advice, kind="which-images")


def spelled_as_in_tree(source: Source, listed: list[Entry]) -> list[Entry]:
    """An entry may reach one of the source's folders through a link, or in another case."""
    others = {os.path.dirname(entry.file) for entry in listed}.difference(source.tree)
    real = {os.path.realpath(folder): folder for folder in source.tree} if others else {}
    same = {other: real[at] for other in others if (at := os.path.realpath(other)) in real}

    def respell(entry: Entry) -> Entry:
        folder, name = os.path.split(entry.file)
        return entry._replace(file=os.path.join(same[folder], name)) if folder in same else entry

    return list(map(respell, listed)) if same else listed


def _texts(file: str, config: dict[str, Any], key: str) -> list[str]:
    """A key's path, or its list of paths."""
    value = config.get(key, [])
    values = value if isinstance(value, list) else [value]
    if not all(isinstance(text, str) and "\0" not in text for text in values):
        raise bad_source(file, f"`{key}` is neither a path nor a list of paths", "mend it")
    texts = (text.replace("\\", "/") for text in dict.fromkeys(values))
    return [text for text in texts if text not in ("", "~", "null", "None")]


def _names(source: Source, file: str, config: dict[str, Any]) -> list[str] | None:
    written = config.get("names")
    if not (written and isinstance(written, str)):
        return yaml_names(config, file)
    if rule := _find_near(file, written, os.path.isfile):
        return read_names(rule.file(written), source.settings.encoding)
    if source.wanted_classes:
        return None
    found = f"`names` is {excerpt(written)}, which is neither a list nor a file that exists"
    raise bad_source(file, found, "write names: [cat, dog], or give them as --classes")


def _find_near(file: str, path: str, exists: Callable[[str], bool]) -> Rule | None:
    """Darknet and YOLOv5 keep the file in `cfg` or `data`, and write paths from one folder up."""
    above = Rule(os.path.dirname(os.path.dirname(file)))
    rule = find_rule([path], [os.path.dirname(file)], exists)
    return rule or (above if exists(above.file(path)) else None)


def _find_in(images: str, path: str) -> Rule | None:
    """`--images` may be a split's very folder, any above it, or that of a sister split."""

    def inside(folder: str) -> bool:
        return os.path.isdir(folder) and is_within(os.path.normpath(folder), images)

    bases = [images, os.path.dirname(images)]
    return find_rule([path], bases, inside, True) or find_rule([path], bases, os.path.isdir, True)


def _read_split(
    source: Source, file: str, root: list[str], written: str, split: str
) -> list[Entry]:
    """The images of one folder or list that a configuration names."""
    path, here = posixpath.join(*root, written), os.path.dirname(file)
    is_list = written.lower().endswith(".txt")
    if source.images and not is_list:
        rule = _find_in(source.images, path)
    else:
        rule = _find_near(file, path, os.path.exists)
    if rule is None:
        kind = "no-test-split" if split == "test" else "missing-split"
        message = f"found nothing at {excerpt(path, 200)}, the {split} split"
        source.findings.add(
            Problem(kind, message, "mend or remove the entry, or see --images", file)
        )
        return []
    found = os.path.normpath(follow(source, file, rule, [path])[0])
    if not os.path.isdir(found):
        return read_list(source, found, split)
    top = source.images or here
    prefix = "" if is_within(found, top) else f"{written.rstrip('/')}/"
    return [
        Entry(prefix + shown_from(image, found if prefix else top), image, split, image)
        for folder in source.folders(found)
        for image in source.files_in(folder, IMAGE_SUFFIXES)
    ]
