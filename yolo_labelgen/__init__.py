"""Detection annotations in; sharded HDF5 of resized images and YOLOv3 labels out."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .geometry import Fit as Fit
    from .images.canvas import Canvas as Canvas
    from .pipeline.conversion import convert as convert
    from .problems.errors import DataError as DataError
    from .problems.errors import DatasetError as DatasetError
    from .problems.errors import LabelgenError as LabelgenError
    from .problems.errors import UsageError as UsageError
    from .review.drawing import draw as draw
    from .targets.encoder import Encoder as Encoder
    from .targets.predictions import Detections as Detections
    from .training.augment import Augment as Augment
    from .training.dataset import Dataset as Dataset
    from .training.evaluation import evaluate as evaluate

__version__ = "0.2.0"

# Each is loaded on first use, as `--help` needs no NumPy and a plain reader needs no OpenCV.
_HOMES = {
    "convert": ".pipeline.conversion",
    "Dataset": ".training.dataset",
    "Augment": ".training.augment",
    "evaluate": ".training.evaluation",
    "Canvas": ".images.canvas",
    "Fit": ".geometry",
    "Encoder": ".targets.encoder",
    "Detections": ".targets.predictions",
    "draw": ".review.drawing",
    "LabelgenError": ".problems.errors",
    "UsageError": ".problems.errors",
    "DataError": ".problems.errors",
    "DatasetError": ".problems.errors",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
