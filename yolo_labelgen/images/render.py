"""Lays decoded pixels on the canvas, upright and in RGB."""

from collections.abc import Iterator

import cv2
import numpy as np

from ..geometry import Fit, Ints, Pixels
from ..settings.specs import CanvasSettings
from .decode import Shrunk, decode, halvings, shrink
from .header import Header


def render_whole(
    data: bytes, header: Header, fit: Fit, canvas: CanvasSettings
) -> tuple[Pixels, str]:
    """Return a whole image as (H, W, 3) RGB, with the decoder's warning if it has one.

    `fit` is that of the image once it is turned by `header.orientation`.
    """
    sideways = header.orientation >= 5
    scale = (fit.scale_y, fit.scale_x) if sideways else (fit.scale_x, fit.scale_y)
    target = round(header.width * scale[0]), round(header.height * scale[1])
    shrunk = decode(data, header, halvings(header[:2], target), canvas)
    upright = turn(_resize(shrunk, scale, target), header.orientation)
    return _place(upright, int(fit.offset_x), int(fit.offset_y), canvas), shrunk.warning


def render_windows(
    pixels: Pixels, windows: Ints, fits: list[Fit], canvas: CanvasSettings
) -> Iterator[Pixels]:
    """Yield (N, 4) `xyxy` windows of upright RGBX pixels, each as (H, W, 3) RGB."""
    for (left, top, right, bottom), fit in zip(windows.tolist(), fits, strict=True):
        size = right - left, bottom - top
        target = round(size[0] * fit.scale_x), round(size[1] * fit.scale_y)
        factors = halvings(size, target)
        shrunk = Shrunk(shrink(pixels[top:bottom, left:right], factors), factors)
        x, y = round(fit.offset_x + left * fit.scale_x), round(fit.offset_y + top * fit.scale_y)
        yield _place(_resize(shrunk, fit[:2], target), x, y, canvas)


def _resize(shrunk: Shrunk, scale: tuple[float, float], target: tuple[int, int]) -> Pixels:
    # OpenCV gets scales and not a size, so that a partial last pixel does not stretch the picture
    # away from its boxes. INTER_LINEAR is a little faster, but differs from one CPU to the next.
    fx, fy = scale[0] * shrunk.factors[0], scale[1] * shrunk.factors[1]
    if fx == fy == 1:
        return shrunk.pixels[: target[1], : target[0]]
    resized = cv2.resize(shrunk.pixels, None, fx=fx, fy=fy, interpolation=cv2.INTER_LINEAR_EXACT)
    return np.asarray(resized, np.uint8)[: target[1], : target[0]]


def _place(pixels: Pixels, left: int, top: int, canvas: CanvasSettings) -> Pixels:
    out = np.empty((canvas.size[1], canvas.size[0], 3), np.uint8)
    right, bottom = left + pixels.shape[1], top + pixels.shape[0]
    out[:top] = out[bottom:] = out[top:bottom, :left] = out[top:bottom, right:] = canvas.pad
    cv2.cvtColor(pixels, cv2.COLOR_RGBA2RGB, dst=out[top:bottom, left:right])
    return out


def turn(pixels: Pixels, orientation: int) -> Pixels:
    """Return stored pixels upright."""
    if orientation >= 5:
        pixels = np.asarray(cv2.transpose(pixels))
    flip = (None, 1, -1, 0)[(orientation - 1) % 4]  # None, left-right, both, or top-bottom.
    return pixels if flip is None else np.asarray(cv2.flip(pixels, flip))
