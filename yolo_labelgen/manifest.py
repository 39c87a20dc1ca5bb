"""`manifest.json`: what a dataset holds. Writing it is the commit."""

import os
from pathlib import Path
from typing import Any

import msgspec

from .problems.errors import DatasetError, UsageError

NAME = "manifest.json"
GENERATOR = "yolo-labelgen"
FORMAT_VERSION = 1
REBUILD = "delete it and run convert again, which rebuilds it"
# Every manifest has had these. An option that came later takes its default where it is absent.
_NEEDED = "size resize pad targets anchors strides collisions ignore_iou image_codec quality"


class ShardEntry(msgspec.Struct):
    file: str
    split: str
    images: int
    boxes: int
    bytes: int
    checksum: str


class SlotCounts(msgspec.Struct):
    """What became of the boxes when slots were given out."""

    boxes_per_grid: list[int]  # So many boxes have a slot in each grid.
    moved: int = 0  # These were given another slot after a collision.
    moved_poorly: int = 0  # Of those, these got an anchor of under 0.2 shape IoU.
    lost: int = 0  # These have no slot.

    def __add__(self, other: "SlotCounts") -> "SlotCounts":
        return SlotCounts(
            [a + b for a, b in zip(self.boxes_per_grid, other.boxes_per_grid, strict=True)],
            self.moved + other.moved,
            self.moved_poorly + other.moved_poorly,
            self.lost + other.lost,
        )


class SplitCounts(msgspec.Struct):
    images: int
    boxes: int
    boxes_per_class: list[int]
    slots: SlotCounts
    background: int | None = None  # So many samples have no box. Release 0.1.0 did not count them.
    repairs: dict[str, int] | None = None  # It did not count repairs by split either.

    def __add__(self, other: "SplitCounts") -> "SplitCounts":
        per_class = zip(self.boxes_per_class, other.boxes_per_class, strict=True)
        return SplitCounts(
            self.images + other.images,
            self.boxes + other.boxes,
            [a + b for a, b in per_class],
            self.slots + other.slots,
            None if self.background is None else self.background + (other.background or 0),
        )


class Skipped(msgspec.Struct):
    path: str
    reason: str


class Manifest(msgspec.Struct, kw_only=True):
    generator: str = GENERATOR
    format_version: int = FORMAT_VERSION
    images: int
    boxes: int
    classes: list[str]
    labels: list[str]
    label_shapes: list[tuple[int, ...]]
    channels: list[str]
    settings: dict[str, Any]
    splits: dict[str, SplitCounts]
    repairs: dict[str, int]
    skipped: list[Skipped]
    shards: list[ShardEntry]

    def to_bytes(self) -> bytes:
        return msgspec.json.format(msgspec.json.encode(self), indent=1) + b"\n"

    def counts(self, split: str | None = None) -> SplitCounts:
        """Return the counts of one split, or of all together."""
        first, *others = (self.splits[name] for name in self._chosen(split))
        total = sum(others, first)
        return total if split else msgspec.structs.replace(total, repairs=self.repairs)

    def shards_of(self, split: str | None) -> list[ShardEntry]:
        chosen = self._chosen(split)
        return [shard for shard in self.shards if shard.split in chosen]

    def _chosen(self, split: str | None) -> list[str]:
        if split is not None and split not in self.splits:
            raise UsageError(f"there is no split {split!r}; there are {', '.join(self.splits)}")
        return list(self.splits) if split is None else [split]


class _Identity(msgspec.Struct):
    generator: str
    format_version: int


def advice_for(file: Path) -> str:
    """Say how to restore a dataset's file."""
    return REBUILD if file.exists() and file.name != NAME else "run convert again to rebuild it"


def find_folder(path: str | os.PathLike[str]) -> Path:
    """Return a dataset's folder, given itself or its manifest."""
    given = Path(os.path.expanduser(path))
    return given.parent if given.name == NAME and not given.is_dir() else given


def load_manifest(path: str | os.PathLike[str]) -> Manifest:
    """Read the manifest in a folder, or a copy of one under any name."""
    given = Path(os.path.expanduser(path))
    file = given if given.suffix == ".json" and not given.is_dir() else given / NAME
    try:
        data = file.read_bytes()
        identity = msgspec.json.decode(data, type=_Identity)
        if identity.generator != GENERATOR:
            raise msgspec.ValidationError("another generator")
        if identity.format_version > FORMAT_VERSION:
            raise DatasetError(
                f"{file} has format_version {identity.format_version}, and this release reads up"
                f" to {FORMAT_VERSION}: upgrade yolo-labelgen"
            )
        manifest = msgspec.json.decode(data, type=Manifest)
        if absent := [name for name in _NEEDED.split() if name not in manifest.settings]:
            raise msgspec.ValidationError(f"its settings lack {', '.join(absent)}")
        return manifest
    except (FileNotFoundError, NotADirectoryError):
        raise DatasetError(
            f"{file.parent} holds no {file.name}: give the folder that a finished convert wrote"
        ) from None
    except (msgspec.DecodeError, UnicodeError) as error:
        raise DatasetError(
            f"{file} is damaged, or was not written by yolo-labelgen ({error}):"
            " use another folder, or move the file away and run convert"
        ) from None
