"""The lists of a VOC folder's splits, as the devkit, Paddle and VoTT write them."""

import os
import re

from ..files import IMAGE_SUFFIXES, Source, is_within, shown_from, stem
from .entries import Entry
from .pairing import Pairing, image_top, name_key
from .splits import pass_over_trainval, split_of_folder, split_of_name

_AFTER_THE_IMAGE = re.compile(r"\s+(-?[01]|\S+\.xml)$", re.IGNORECASE)


def listed_images(source: Source, pairing: Pairing) -> list[Entry]:
    """Return the images that the lists name, for each dataset under the source."""
    folders = sorted(set[str]().union(*pairing.links.values()))
    entries = []
    for root in dict.fromkeys(map(_dataset_root, folders)):
        sets = os.path.join(root, "ImageSets")
        places = [os.path.join(sets, "Main"), sets] + [root] * is_within(root, source.root)
        found = (_read_lists(source, pairing, root, place) for place in places)
        entries += next(filter(None, found), [])
    return entries or _read_lists(source, pairing, source.root, source.root)


def _dataset_root(label_folder: str) -> str:
    above, found, _ = label_folder.rpartition(f"{os.sep}Annotations{os.sep}")
    is_nested = found and os.path.isdir(os.path.join(above, "ImageSets"))
    return above if is_nested else os.path.dirname(label_folder)


def _read_lists(source: Source, pairing: Pairing, root: str, folder: str) -> list[Entry]:
    """Read the lists in one folder. Those of single classes serve only if there are no others."""
    files = [f for f in source.files_in(folder, ".txt") if split_of_name(stem(f))]
    files = [file for file in files if source.head(file).strip()]
    whole = [file for file in files if split_of_folder(stem(file))]
    last_word = {file: re.sub(r".*_(?=[a-z]+$)", "", stem(file)) for file in files}
    splits = {
        file: split_of_name(stem(file) if whole else last_word[file]) for file in whole or files
    }
    images, top = _images_by_key(pairing, root), image_top(source)
    entries: dict[tuple[str, str], Entry] = {}
    for file, split in sorted(pass_over_trainval(splits).items(), key=lambda f: f[1] != "train"):
        for line, text in source.lines(file) if split else []:
            image = _find(text, images) or _find(_AFTER_THE_IMAGE.sub("", text), images)
            image = image or os.path.join(top, f"{_AFTER_THE_IMAGE.sub('', text)}.jpg")
            # The lists of two classes may put one image in two splits, and training then has it.
            key = image, f"{file}:{line}" if whole else ""
            entries.setdefault(key, Entry(shown_from(image, top), image, split, file, line))
    is_ours = folder != root or any(entry.file in pairing.label_of for entry in entries.values())
    return list(entries.values()) if is_ours else []


def _images_by_key(pairing: Pairing, root: str) -> dict[str, list[str]]:
    """Index the images whose labels lie under `root`, by their own names and by their labels'."""
    images: dict[str, list[str]] = {}
    for folder, by_key in pairing.images.items():
        if any(is_within(link, root) for link in pairing.links[folder]):
            for key, files in by_key.items():
                for file in sorted(files, key=lambda file: file not in pairing.label_of):
                    for name in {key, name_key(stem(pairing.label_of.get(file, file)))}:
                        images.setdefault(name, []).append(file)
    return images


def _find(text: str, images: dict[str, list[str]]) -> str:
    """Find an image from its stem or path. Of namesakes, the one whose folders agree most wins."""
    *folders, name = re.split(r"[/\\]", name_key(text))
    found = images.get(name) or images.get(stem(name) if name.endswith(IMAGE_SUFFIXES) else "", [])

    def agreement(file: str) -> int:
        own = name_key(os.path.dirname(file)).split(os.sep)
        return sum(a == b for a, b in zip(folders[::-1], own[::-1], strict=False))

    return max(found, key=agreement) if len(found) > 1 else "".join(found)
