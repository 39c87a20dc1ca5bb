"""Splits: those that a source's names imply, and those that `--split` makes."""

import os
import re
from bisect import bisect_right
from itertools import accumulate

import xxhash

from ..problems import Problem, bad_source, excerpt
from ..settings import Settings
from .source import Source, shown_from, some_of, stem
from .table import Annotations

_WORDS = {
    **dict.fromkeys(["train", "training", "训练集"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "验证集"], "val"),
    **dict.fromkeys(["test", "testing", "测试集"], "test"),
    "trainval": "trainval",
}
_FILLER = re.compile("obj|data|set|dataset|images|imgs|labels|annotations|small|dev")
SOURCE_SPLITS = ("train", "val", "test", "rest", "all")


def _words(name: str) -> list[str]:
    return re.findall("[a-z]+|训练集|验证集|测试集", name.lower().replace("train_val", "trainval"))


def split_of_name(name: str) -> str:
    """`val` for `instances_val2017`; empty if the name tells none."""
    return next((_WORDS[word] for word in reversed(_words(name)) if word in _WORDS), "")


def split_of_folder(path: str) -> str:
    """`val` for `images/val2017` and `obj_valid_data`, but nothing for `train_station`."""
    for part in path.split("/"):
        words = [word for word in _words(part) if not _FILLER.fullmatch(word)]
        if len(words) == 1 and words[0] in _WORDS:
            return _WORDS[words[0]].replace("trainval", "train")
    return ""


def pass_over_trainval(splits: dict[str, str]) -> dict[str, str]:
    """Files and their splits, without a `trainval` that stands beside its two halves."""
    halves = len({"train", "val"} & set(splits.values()))
    return {
        file: ("" if halves else "train") if split == "trainval" else split
        for file, split in splits.items()
        if split != "trainval" or halves < 2
    }


def split_files(source: Source, files: list[str]) -> list[tuple[str, str]]:
    """The annotation files that make up a dataset, each with its split."""
    if not source.is_folder:
        return [(file, "") for file in files]
    folders = {file: shown_from(os.path.dirname(file), source.root) for file in files}
    splits = pass_over_trainval(
        {file: split_of_name(stem(file)) or split_of_folder(folders[file]) for file in files}
    )
    for split in splits.values():
        if len(rivals := [file for file in splits if splits[file] == split]) > 1:
            message = f"holds several annotation files: {some_of(rivals, source.root)}"
            raise bad_source(source.path, message, "give the one that you mean as SOURCE")
    return list(splits.items())


def assign_splits(table: Annotations, settings: Settings) -> None:
    """Give every image its final split."""
    if settings.split is None:
        unnamed = "rest" if any(table.splits) else "all"
        table.splits = [split or unnamed for split in table.splits]
        return
    keys = [path.replace("\\", "/") for path in table.paths]
    if settings.group_by is not None:
        keys = _groups(table, keys, re.compile(settings.group_by))
    names = list(settings.split)
    bounds = [share * 2**64 for share in accumulate(settings.split.values())][:-1]
    hashes = (xxhash.xxh3_64_intdigest(key.encode(), settings.seed) for key in keys)
    table.splits = [names[bisect_right(bounds, value)] for value in hashes]
    for name in sorted(set(names) - set(table.splits)):
        message = f"no image fell into split {name}"
        table.findings.add(Problem("empty-split", message, "give it more, or try another --seed"))


def _groups(table: Annotations, paths: list[str], pattern: re.Pattern[str]) -> list[str]:
    """Each path's match, or its groups if the pattern has any."""
    keys, unmatched, written = [], [], table.paths
    for row, path in enumerate(paths):
        if match := pattern.search(path):
            keys.append("/".join(match.groups("")) if pattern.groups else match[0])
        else:
            keys.append(path)
            unmatched.append(row)
    table.flag_images(
        "ungrouped",
        unmatched,
        lambda row: f"--group-by does not match {excerpt(written[row], 200)}",
        "it is split by its own path",
    )
    return keys
