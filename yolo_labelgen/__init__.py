"""Detection annotations in; sharded HDF5 of resized images and YOLOv3 labels out."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .pipeline.conversion import convert as convert
    from .problems import DataError as DataError
    from .problems import DatasetError as DatasetError
    from .problems import LabelgenError as LabelgenError
    from .problems import UsageError as UsageError
    from .reader import Dataset as Dataset
    from .targets.encoder import Encoder as Encoder

__version__ = "0.1.0"

# Loaded on first use: `--help` needs no NumPy, and a training process needs no OpenCV.
_HOMES = {
    "convert": ".pipeline.conversion",
    "Dataset": ".reader",
    "Encoder": ".targets.encoder",
    **dict.fromkeys(["LabelgenError", "UsageError", "DataError", "DatasetError"], ".problems"),
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
