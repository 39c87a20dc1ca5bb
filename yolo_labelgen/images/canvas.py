"""`Canvas`: the way from an image file to the network's input, for converting and detecting."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..geometry import Fit, Floats, Ints, Pixels, fit_images, offsets_of, ranges, run_of_item
from ..manifest import load_manifest
from ..problems.errors import LabelgenError, UsageError
from ..settings.specs import CanvasSettings
from ..text import read_bytes
from .codec import Codec
from .decode import decode, from_array
from .header import BadImage, Header, read_header

Photo = str | os.PathLike[str] | bytes | ArrayLike
"""An image file's path or contents, or its upright RGB pixels."""


@dataclass(frozen=True)
class Canvas(CanvasSettings):
    """The network's input: its size, and how images, or windows of them, are laid on it.

    OpenCV is loaded only when something is rendered, so a plain reader does not need it.
    """

    codec: Codec = field(default_factory=Codec)
    exif: str = "apply"

    @classmethod
    def from_record(cls, settings: Mapping[str, Any]) -> Canvas:
        """Return the canvas for settings as a manifest or a shard records them."""
        return cls.parse(
            settings, codec=Codec.parse(settings), exif=settings.get("exif") or "apply"
        )

    @classmethod
    def from_manifest(cls, path: str | os.PathLike[str]) -> Canvas:
        """Return a dataset's canvas, given its manifest or its folder. No shard is needed."""
        return cls.from_record(load_manifest(path).settings)

    def prepare(self, photo: Photo) -> tuple[Pixels, Fit]:
        """Return a whole photo exactly as `convert` would store it, and where it lies."""
        return self._prepare(photo, tiled=False)[0]

    def tiles(self, photo: Photo) -> list[tuple[Pixels, Fit]]:
        """Return each of a photo's tiles as `prepare` does. Each fit leads to the whole photo."""
        return self._prepare(photo, tiled=True)

    def pixel_recipe(self) -> dict[str, Any]:
        """Return the options that decide the stored bytes of any one window."""
        recipe = {"size": self.size, "resize": self.resize, "pad": self.pad, "exif": self.exif}
        recipe["image_codec"] = self.codec.image_codec
        recipe |= {} if self.codec.is_raw else {"quality": self.codec.quality}
        return recipe | ({"levels": self.levels} if self.levels else {})

    def tile_grid(self, sizes: Ints) -> tuple[Ints, Ints, Ints]:
        """Return how images of (N, 2) sizes are cut: their windows' sides, steps and counts."""
        sides = sizes if self.tile is None else np.minimum(sizes, self.tile)
        steps = np.maximum(sides - np.rint(sides * self.overlap).astype(sides.dtype), 1)
        return sides, steps, -(-(sizes - sides) // steps) + 1

    def windows(self, sizes: Ints) -> tuple[Ints, Ints]:
        """Return the (S, 4) `xyxy` windows of images, row by row, and each image's offset in them.

        The last window of a row or a column is flush with the image's edge.
        """
        sides, steps, counts = self.tile_grid(sizes)
        offsets = offsets_of(counts.prod(axis=1))
        image = run_of_item(offsets)
        number = ranges(np.zeros(len(sizes), np.int64), np.diff(offsets))
        cells = np.column_stack(np.divmod(number, counts[image, 0])[::-1])
        corners = np.minimum(cells * steps[image], (sizes - sides)[image])
        return np.hstack([corners, corners + sides[image]]).astype(np.int32), offsets

    def fits(self, windows: Ints) -> Floats:
        """Return (S, 4) rows of `Fit`, each of which lays one window on the canvas."""
        fits = fit_images(windows[:, 2:] - windows[:, :2], self.size, self.resize)
        fits[:, 2:] -= windows[:, :2] * fits[:, :2]
        return fits

    def contents(self, source_sizes: Ints) -> Ints:
        """Return the (S, 4) `xyxy` part of the canvas that each of these samples fills."""
        sides = self.tile_grid(source_sizes)[0]
        fits = fit_images(sides, self.size, self.resize)
        return np.rint(np.hstack([fits[:, 2:], fits[:, 2:] + sides * fits[:, :2]])).astype(np.int32)

    def render(
        self, data: bytes, header: Header, windows: Ints, fits: list[Fit]
    ) -> tuple[Iterator[Pixels], str]:
        """Decode a file once, and return its windows on the canvas with the decoder's warning.

        Tiles are rendered as they are drawn from the iterator, as an image may have thousands.
        """
        from .render import render_whole, render_windows, turn

        if windows[0].tolist() == [0, 0, *header.upright_size]:
            pixels, warning = render_whole(data, header, fits[0], self)
            return iter([pixels]), warning
        pixels, _, warning = decode(data, header, (1, 1), self)
        return render_windows(turn(pixels, header.orientation), windows, fits, self), warning

    def _prepare(self, photo: Photo, tiled: bool) -> list[tuple[Pixels, Fit]]:
        from .render import render_windows

        def cut(size: tuple[int, ...]) -> tuple[Ints, list[Fit]]:
            windows = self.windows(np.array([size]))[0] if tiled else np.array([[0, 0, *size]])
            return windows, [Fit(*row) for row in self.fits(windows).tolist()]

        if isinstance(photo, str | os.PathLike | bytes):
            with _opened(photo) as (data, header):
                header = header if self.exif == "apply" else header._replace(orientation=1)
                windows, fits = cut(header.upright_size)
                images = self.render(data, header, windows, fits)[0]
        else:
            pixels = upright_pixels(photo, self)
            windows, fits = cut(pixels.shape[1::-1])
            images = render_windows(pixels, windows, fits, self)
        return list(zip(map(self.codec.as_read_back, images), fits, strict=True))


def upright_pixels(photo: Photo, canvas: CanvasSettings | None = None) -> Pixels:
    """Return a photo's (H, W, 4) RGBX pixels at its own size."""
    from .render import turn

    if isinstance(photo, str | os.PathLike | bytes):
        with _opened(photo) as (data, header):
            pixels = decode(data, header, (1, 1), canvas or Canvas()).pixels
        return turn(pixels, header.orientation)
    try:
        return from_array(_as_array(photo), canvas or Canvas())
    except BadImage as fault:
        raise LabelgenError(f"the image {fault}") from None


@contextmanager
def _opened(file: str | os.PathLike[str] | bytes) -> Iterator[tuple[bytes, Header]]:
    try:
        data = file if isinstance(file, bytes) else read_bytes(file)
        yield data, read_header(data)
    except BadImage as fault:
        name = "" if isinstance(file, bytes) else f" {os.fspath(file)}"
        raise LabelgenError(f"the image{name} {fault}") from None


def _as_array(photo: Any) -> Pixels:
    # A Pillow image may hold a palette or CMYK, which its bare values would not tell.
    is_indirect = getattr(photo, "mode", "") in ("P", "PA", "1", "CMYK", "YCbCr")
    array = np.asarray(photo.convert("RGBA") if is_indirect else photo)
    colour = array.dtype == np.uint8 and array.ndim == 3 and array.shape[2] in (3, 4)
    grey = array.dtype in (np.uint8, np.uint16) and array.ndim == 2
    if not (array.size and (colour or grey)):
        found = f"{array.dtype} of shape {array.shape}"
        raise UsageError(f"expected a file, or (height, width, 3) uint8 RGB pixels; got {found}")
    return array
