"""Every option, declared once. This module loads no NumPy, so that `--help` is instant."""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import Any

from . import options as parse
from .options import Option, choice, flag, option, whole
from .problems import UsageError, excerpt

MAX_CLASSES = 20_000

Anchors = tuple[tuple[float, float], ...]
YOLOV3_ANCHORS = parse.anchors(
    [10, 13, 16, 30, 33, 23, 30, 61, 62, 45, 59, 119, 116, 90, 156, 198, 373, 326]
)


@dataclass(frozen=True, repr=False, eq=False)
class Settings:
    """Checked options. Make one with `Settings.parse`."""

    # fmt: off
    format: str = choice(
        "source", "auto|lines|keras|yolo|coco|voc", "The annotation format.", recorded=False)
    images: str | None = option(
        "source", None, parse.folder, "DIR",
        "Where the images are, if not by the annotations.", recorded=False)
    classes: str | tuple[str, ...] | None = option(
        "source", None, parse.class_names, "FILE|a,b,c",
        "Class names in id order; reorders the source's own by name.", recorded=False)
    num_classes: int | None = option(
        "source", None, whole(1, MAX_CLASSES), "N",
        "The number of classes, where they have no names.", recorded=False)
    boxes: str = choice("source", "cxcywh|ltwh|xyxy", "What a line file's four numbers are.")
    coords: str = choice(
        "source", "image|canvas|relative|declared",
        "Boxes are in pixels of the image, of the canvas, in fractions of the image,"
        " or in pixels of the size that the annotation declares.")
    exif: str = choice("source", "apply|ignore", "Turn images upright, or keep stored pixels.")
    encoding: str = option(
        "source", "utf-8", parse.encoding, "NAME",
        "The encoding of text that has no byte-order mark.", recorded=False)
    keep_crowd: bool = flag("source", "Keep COCO's iscrowd boxes.")
    drop_difficult: bool = flag("source", "Drop VOC's difficult boxes.")
    drop_unlisted: bool = flag("source", "Drop boxes of classes that --classes does not name.")
    on_error: str = choice(
        "source", "fail|skip", "Publish nothing, or leave out images with errors.", recorded=False)
    strict: bool = flag("source", "Treat repairs as errors.", recorded=False)

    size: tuple[int, int] = option(
        "canvas", (416, 416), parse.size, "N|WxH", "The network's input size.")
    resize: str = choice(
        "canvas", "letterbox|top-left|stretch", "How an image is laid on the canvas.")
    pad: int = option("canvas", 128, whole(0, 255), "0..255", "The grey around an image.")

    targets: str = choice(
        "labels", "all-anchors|best-anchor|keras-yolo3|yolov3-tf2|paddledetection|none",
        "The label scheme.")
    anchors: Anchors = option(
        "labels", YOLOV3_ANCHORS, parse.anchors, "FILE|'w,h ...'",
        "Anchors in canvas pixels, small to large.")
    strides: tuple[int, ...] = option(
        "labels", (32, 16, 8), parse.strides, "N,N,...", "The stride of each grid.")
    collisions: str = choice(
        "labels", "keep|overwrite", "Give a box that lost its slot another one, or lose it.")
    ignore_iou: float = option(
        "labels", 0.7, parse.fraction, "X", "best-anchor marks free slots above this IoU with -1.")

    shard_size: int = option("output", 256, whole(1), "N", "Images in a shard.")
    image_codec: str = choice("output", "raw|jpeg", "Store pixels, or much smaller JPEGs.")
    quality: int = option("output", 95, whole(1, 100), "1..100", "The quality of stored JPEGs.")
    split: dict[str, float] | None = option(
        "output", None, parse.shares, "train=0.9,val=0.1", "Replace the source's splits.")
    group_by: str | None = option(
        "output", None, parse.pattern, "REGEX",
        "Paths with the same match stay in one split.")
    seed: int = option("output", 0, whole(0), "N", "The seed of --split and of fitted anchors.")

    workers: int | None = option(
        "run", None, whole(1, 4096), "N", "Cores to use; by default all.", recorded=False)
    scheduler: str | None = option(
        "run", None, str, "ADDRESS", "Run on this Dask cluster.", recorded=False)
    quiet: bool = flag("run", "Print no progress and no summary.", recorded=False)
    # fmt: on

    stated: frozenset[str] = frozenset()
    """The options that were given. Giving one, even at its default, settles an ambiguity."""

    @classmethod
    def parse(cls, **given: Any) -> Settings:
        """Read options as typed or as Python values. `None` stands for one not given."""
        values = {}
        for name, value in given.items():
            if name not in OPTIONS:
                raise UsageError(f"there is no option {name!r}; there are {', '.join(OPTIONS)}")
            try:
                if value is not None:
                    values[name] = OPTIONS[name].parse(value)
            except (TypeError, ValueError) as expected:
                found = f"{option_flag(name)} is {excerpt(str(value))}"
                raise UsageError(f"{found}: expected {expected}") from None
        if "group_by" in values and "split" not in values:
            raise UsageError("--group-by needs --split, such as --split train=0.9,val=0.1")
        return cls(**values, stated=frozenset(values))

    def recorded(self, *groups: str) -> dict[str, Any]:
        """The options of these groups (or of all) that a dataset records."""
        return {
            name: getattr(self, name)
            for name, declared in OPTIONS.items()
            if declared.recorded and (not groups or declared.group in groups)
        }

    def pixel_recipe(self) -> dict[str, Any]:
        """The options that decide an image's stored bytes."""
        quality = {"quality": self.quality} if self.image_codec == "jpeg" else {}
        return (
            self.recorded("canvas") | {"exif": self.exif, "image_codec": self.image_codec} | quality
        )

    def check_grids(self) -> None:
        """Refuse a canvas, anchors and strides that do not make grids together."""
        for stride in self.strides:
            if any(side % stride for side in self.size):
                raise UsageError(
                    f"--size {format_size(self.size)} is not a multiple of stride {stride}:"
                    f" try {format_size([-(-side // stride) * stride for side in self.size])}"
                )
        each, spare = divmod(len(self.anchors), len(self.strides))
        if spare:
            raise UsageError(
                f"{len(self.anchors)} anchors cannot be shared equally among"
                f" {len(self.strides)} strides: change --anchors or --strides"
            )
        # Anchors are never sorted for the user: their order must stay that of the network.
        areas = [width * height for width, height in self.anchors]
        per_grid = [sum(areas[start : start + each]) for start in range(0, len(areas), each)]
        if per_grid != sorted(per_grid):
            ordered = format_anchors(tuple(sorted(self.anchors, key=lambda wh: wh[0] * wh[1])))
            raise UsageError(f'--anchors must be listed small to large: --anchors "{ordered}"')


OPTIONS: dict[str, Option] = {f.name: f.metadata["option"] for f in fields(Settings) if f.metadata}


def option_flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def format_size(size: Any) -> str:
    return "{:g}x{:g}".format(*size)


def format_anchors(anchors: Any) -> str:
    return " ".join(f"{width:g},{height:g}" for width, height in anchors)
