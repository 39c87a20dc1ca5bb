"""The splits that the names of a source's files and folders imply."""

import os
import re

from ...problems.findings import bad_source
from ..files import Source, shown_from, stem

_WORDS = {
    **dict.fromkeys(["train", "training", "训练集"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "验证集"], "val"),
    **dict.fromkeys(["test", "testing", "测试集"], "test"),
    "trainval": "trainval",
}
_FILLER = re.compile("obj|data|set|dataset|images|imgs|labels|annotations|small|dev|list")


def _words(name: str) -> list[str]:
    return re.findall("[a-z]+|训练集|验证集|测试集", name.lower().replace("train_val", "trainval"))


def split_of_name(name: str) -> str:
    """Return `val` for `instances_val2017`, and nothing if the name tells no split."""
    return next((_WORDS[word] for word in reversed(_words(name)) if word in _WORDS), "")


def split_of_folder(path: str) -> str:
    """Return `val` for `images/val2017` and `obj_valid_data`, but nothing for `train_station`."""
    for part in path.split("/"):
        words = [word for word in _words(part) if not _FILLER.fullmatch(word)]
        if len(words) == 1 and words[0] in _WORDS:
            return _WORDS[words[0]].replace("trainval", "train")
    return ""


def pass_over_trainval(splits: dict[str, str]) -> dict[str, str]:
    """Return files and their splits, without a `trainval` that stands beside its two halves."""
    halves = len({"train", "val"} & set(splits.values()))
    return {
        file: ("" if halves else "train") if split == "trainval" else split
        for file, split in splits.items()
        if split != "trainval" or halves < 2
    }


def split_files(source: Source, files: list[str]) -> list[tuple[str, str]]:
    """Return the annotation files that make up a dataset, each with its split."""
    if not source.is_folder:
        return [(file, "") for file in files]
    folders = {file: shown_from(os.path.dirname(file), source.root) for file in files}
    splits = pass_over_trainval(
        {file: split_of_name(stem(file)) or split_of_folder(folders[file]) for file in files}
    )
    for split in splits.values():
        if len(rivals := [file for file in splits if splits[file] == split]) > 1:
            message = f"holds several annotation files: {source.some_of(rivals)}"
            raise bad_source(source.path, message, "give the ones that you mean as SOURCE")
    return list(splits.items())
