"""The table of checked images and boxes, which is the same whatever format they came from."""

from dataclasses import dataclass

from ..geometry import Bools, Floats, Ints
from ..table import Boxes, Images, Table
from .scan import ImageInfo


@dataclass(frozen=True, eq=False)
class ScannedImages(Images):
    info: ImageInfo
    sizes: Ints  # (N, 2) holds width and height, as the image is stored in the dataset.
    applies_exif: Bools
    source: Ints  # It is the number of the source that the image came from.


@dataclass(frozen=True, eq=False)
class CheckedBoxes(Boxes):
    corners: Floats  # (M, 4) holds `xyxy` in the image's pixels.
    classes: Ints  # These are places in `class_names`.


@dataclass(frozen=True, eq=False)
class Checked(Table[ScannedImages, CheckedBoxes]):
    class_names: list[str]
    is_named: bool  # Otherwise each name is only the class's id.
    is_counted: bool  # Otherwise the highest id was all that told the number of classes.
