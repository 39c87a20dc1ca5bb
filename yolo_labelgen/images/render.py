"""An image file's bytes to upright RGB on the canvas."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import cv2
import numpy as np
from PIL import Image

from ..geometry import Fit, Pixels
from .decode import decode
from .header import Header


def render(data: bytes, header: Header, fit: Fit, canvas: tuple[int, int], pad: int) -> Pixels:
    """(H, W, 3) RGB. `fit` is that of the image once turned by `header.orientation`."""
    sideways = header.orientation >= 5
    scale = (fit.scale_y, fit.scale_x) if sideways else (fit.scale_x, fit.scale_y)
    width, height = round(header.width * scale[0]), round(header.height * scale[1])
    pixels, factors = decode(data, header, (width, height), pad)

    # Scales, not a size: a partial last pixel must not stretch the picture away from its boxes.
    # INTER_LINEAR is a little faster, but gives different pixels on different CPUs.
    fx, fy = scale[0] * factors[0], scale[1] * factors[1]
    resized = cv2.resize(pixels, None, fx=fx, fy=fy, interpolation=cv2.INTER_LINEAR_EXACT)
    upright = _turn(np.asarray(resized, np.uint8)[:height, :width], header.orientation)

    out = np.empty((canvas[1], canvas[0], 3), np.uint8)
    left, top = int(fit.offset_x), int(fit.offset_y)
    right, bottom = left + upright.shape[1], top + upright.shape[0]
    out[:top] = out[bottom:] = out[top:bottom, :left] = out[top:bottom, right:] = pad
    cv2.cvtColor(upright, cv2.COLOR_RGBA2RGB, dst=out[top:bottom, left:right])
    return out


def _turn(pixels: Pixels, orientation: int) -> Pixels:
    if orientation >= 5:
        pixels = np.asarray(cv2.transpose(pixels))
    flip = (None, 1, -1, 0)[(orientation - 1) % 4]  # none, left-right, both, top-bottom
    return pixels if flip is None else np.asarray(cv2.flip(pixels, flip))


def tune_libraries() -> None:
    """Set up OpenCV and Pillow in a worker: we bring our own threads, limit and messages."""
    cv2.setNumThreads(1)
    # Once glibc has freed a block this large it keeps smaller ones for reuse. Otherwise each
    # image's buffers go back to the system, and are faulted in again page by page.
    np.empty(30 << 20, np.uint8)
    Image.MAX_IMAGE_PIXELS = None
    warnings.filterwarnings("ignore", module=r"PIL\.")


@contextmanager
def libraries_tuned() -> Iterator[None]:
    """`tune_libraries` for a while, in a process that is the user's."""
    threads, limit = cv2.getNumThreads(), Image.MAX_IMAGE_PIXELS
    with warnings.catch_warnings():
        tune_libraries()
        try:
            yield
        finally:
            cv2.setNumThreads(threads)
            Image.MAX_IMAGE_PIXELS = limit
