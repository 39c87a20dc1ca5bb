"""The options, in one spec for each stage that uses them."""

from __future__ import annotations

from dataclasses import dataclass

from ..problems.errors import UsageError
from ..problems.wording import format_anchors, format_size
from . import parsers
from .declare import Spec, choice, flag, option
from .parsers import fraction, whole

MAX_CLASSES = 20_000

Anchors = tuple[tuple[float, float], ...]
YOLOV3_ANCHORS = parsers.anchors("10,13 16,30 33,23 30,61 62,45 59,119 116,90 156,198 373,326")

# fmt: off


@dataclass(frozen=True)
class SourceOptions(Spec):
    """How one source is read. `None` leaves a matter to the format and to the evidence."""

    format: str = choice(
        "auto", "auto|lines|keras|yolo|coco|voc|csv|labelme|cvat|dota|colabeler",
        "The annotation format.", recorded=False)
    images: str | None = option(
        None, parsers.folder, "DIR",
        "Where the images are, if not by the annotations.", recorded=False, common=True)
    boxes: str | None = choice(
        None, "cxcywh|ltwh|xyxy", "A box is centre and size, top left and size, or two corners.")
    coords: str | None = option(
        None, parsers.coords, parsers.COORDS,
        "Boxes are in pixels of the image or of the canvas, in fractions or per cent of the image,"
        " or in pixels of the size that the annotation declares. A size, such as 608, means pixels"
        " of another canvas than --size.")
    class_at: str | None = choice(None, "first|last", "Where the class stands in a box's values.")
    first_class: int | None = option(None, whole(0, 1), "0|1", "The id of the first class.")
    yolo_rows: str | None = choice(
        None, "polygons|keypoints", "What YOLO rows of over five values hold.")
    exif: str | None = choice(None, "apply|ignore", "Turn images upright, or keep stored pixels.")
    encoding: str | None = option(
        None, parsers.encoding, "NAME", "The text's encoding, if not UTF-8.", recorded=False)
    unlabelled: str | None = choice(
        None, "background|skip", "What to do with images that have no label file.")
    keep_crowd: bool = flag("Keep boxes that are marked as crowds or to be ignored.")
    drop_difficult: bool = flag("Drop boxes that are marked as difficult.")
    accept: tuple[str, ...] = option(
        (), parsers.kinds, "KIND", "Go on though there are many problems of this kind.",
        recorded=False, repeatable=True)


@dataclass(frozen=True)
class ClassOptions(Spec):
    """Which classes the dataset has, and in what order."""

    classes: str | tuple[str, ...] | None = option(
        None, parsers.class_names, "FILE|a,b,c",
        "Class names in id order; reorders the source's own by name.", recorded=False, common=True)
    num_classes: int | None = option(
        None, whole(1, MAX_CLASSES), "N",
        "The number of classes, where they have no names.", recorded=False)
    map: dict[str, str] | None = option(
        None, parsers.renames, "a,b=c", "Rename or merge classes.", repeatable=True)
    drop_unlisted: bool = flag("Drop boxes of classes that --classes does not name.")


@dataclass(frozen=True)
class CanvasSettings(Spec):
    """How an image becomes the network's input."""

    size: tuple[int, int] = option(
        (416, 416), parsers.size, "N|WxH", "The network's input size.", common=True)
    resize: str = choice(
        "letterbox", "letterbox|top-left|stretch", "How an image is laid on the canvas.")
    pad: int = option(128, whole(0, 255), "0..255", "The grey around an image.")
    levels: tuple[float, float] | None = option(
        None, parsers.levels, "LOW,HIGH", "The values of black and white in 16-bit images.")
    tile: tuple[int, int] | None = option(
        None, parsers.size, "N|WxH", "Cut images into windows of this many pixels.", common=True)
    overlap: float = option(0.2, fraction(0.9), "X", "The share of a tile that the next repeats.")
    min_visible: float = option(0.25, fraction(), "X", "The share of a cut box that keeps it.")


@dataclass(frozen=True)
class LabelSettings(Spec):
    """How boxes become label tensors."""

    targets: str = choice(
        "all-anchors",
        "all-anchors|best-anchor|best-per-grid|keras-yolo3|yolov3-tf2|paddledetection|none",
        "The label scheme.", common=True)
    anchors: Anchors = option(
        YOLOV3_ANCHORS, parsers.anchors, "FILE|'w,h ...'",
        "Anchors in canvas pixels, small to large.")
    strides: tuple[int, ...] = option(
        (32, 16, 8), parsers.strides, "N,N,...", "The stride of each grid.")
    collisions: str = choice(
        "overwrite", "overwrite|keep", "Leave a box that lost its slot, or give it another one.")
    ignore_iou: float | None = option(
        None, fraction(), "X",
        "Free slots above this IoU hold -1: 0.7 in best-anchor, and 0.5 in best-per-grid.")


@dataclass(frozen=True)
class SplitOptions(Spec):
    """Which samples go into which split."""

    split: dict[str, float] | None = option(
        None, parsers.shares, "train=0.9,val=0.1", "Replace the source's splits.", common=True)
    stratify: bool = flag("Give each class its share of each split.")
    group_by: str | None = option(
        None, parsers.pattern, "REGEX", "Paths with the same match stay in one split.")
    max_background: float | None = option(
        None, fraction(), "X", "The largest share of a split that has no box.")
    seed: int = option(0, whole(0), "N", "The seed of every random choice.")


@dataclass(frozen=True)
class CodecSettings(Spec):
    """How pixels are stored."""

    image_codec: str = choice("raw", "raw|jpeg", "Store pixels, or much smaller JPEGs.")
    quality: int = option(95, whole(1, 100), "1..100", "The quality of stored JPEGs.")


@dataclass(frozen=True)
class RunOptions(Spec):
    """How the work is divided, and what a problem does to it."""

    shard_size: int = option(256, whole(1), "N", "Samples in a shard.")
    on_error: str = choice(
        "fail", "fail|skip", "Publish nothing, or leave out images with errors.",
        recorded=False, common=True)
    strict: bool = flag("Treat repairs as errors.", recorded=False)
    replace: bool = flag("Replace another dataset, or other splits, in -o.", recorded=False)
    workers: int | None = option(
        None, whole(1, 4096), "N", "Cores to use; by default all.", recorded=False)
    scheduler: str | None = option(
        None, str, "ADDRESS", "Run on this Dask cluster.", recorded=False)
    quiet: bool = flag("Print no progress and no summary.", recorded=False)


# fmt: on

SPECS: dict[str, tuple[type[Spec], ...]] = {
    "source": (SourceOptions,),
    "classes": (ClassOptions,),
    "canvas": (CanvasSettings,),
    "labels": (LabelSettings,),
    "splits": (SplitOptions,),
    "run": (CodecSettings, RunOptions),
}
"""The specs under each heading of `--help`."""

OPTIONS = {n: o for specs in SPECS.values() for spec in specs for n, o in spec.options().items()}


def check_strides(size: tuple[int, int], strides: tuple[int, ...]) -> None:
    for stride in strides:
        if any(side % stride for side in size):
            raise UsageError(
                f"--size {format_size(size)} is not a multiple of stride {stride}:"
                f" try {format_size([-(-side // stride) * stride for side in size])}"
            )


def check_grids(size: tuple[int, int], labels: LabelSettings) -> None:
    """Refuse a canvas, anchors and strides that do not make grids together."""
    check_strides(size, labels.strides)
    each, spare = divmod(len(labels.anchors), len(labels.strides))
    if spare:
        raise UsageError(
            f"{len(labels.anchors)} anchors cannot be shared equally among"
            f" {len(labels.strides)} strides: change --anchors or --strides"
        )
    # Anchors are never sorted for the user, as their order must stay that of the network.
    areas = [width * height for width, height in labels.anchors]
    per_grid = [sum(areas[start : start + each]) for start in range(0, len(areas), each)]
    if per_grid != sorted(per_grid):
        ordered = format_anchors(sorted(labels.anchors, key=lambda size: size[0] * size[1]))
        raise UsageError(f'--anchors must be listed small to large: --anchors "{ordered}"')
