"""Turns an image file's bytes into RGBX pixels, as stored, and shrunk by powers of two.

Linear resizing is only sound below 2x, so whole halvings come first: inside the JPEG decoder
where it can, and otherwise by averaging boxes. The fourth channel is unused, but OpenCV's exact
resize runs twice as fast on four channels as on three.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..geometry import Pixels
from ..settings.specs import CanvasSettings
from .header import JPEG_START, PNG_START, BadImage, Header, open_image, orientation
from .jpeg import decode_jpeg

if TYPE_CHECKING:
    from PIL.Image import Image

_NARROW = 4096  # A range of 16-bit values below this leaves under 16 greys of 256.
_BITS_PER_SAMPLE = 258
_UNDO = {2: "FLIP_LEFT_RIGHT", 3: "ROTATE_180", 4: "FLIP_TOP_BOTTOM", 5: "TRANSPOSE"}
_UNDO |= {6: "ROTATE_90", 7: "TRANSVERSE", 8: "ROTATE_270"}


class Shrunk(NamedTuple):
    pixels: Pixels  # (H, W, 4). The last row and column may stand for less than the others.
    factors: tuple[int, int]  # So many stored pixels make one of these, in x and in y.
    warning: str = ""


def halvings(size: tuple[int, int], target: tuple[int, int]) -> tuple[int, int]:
    """Return the powers of two that bring each side below twice its target."""
    x, y = (1 << max((a // b).bit_length() - 1, 0) for a, b in zip(size, target, strict=True))
    return x, y


def decode(data: bytes, header: Header, factors: tuple[int, int], canvas: CanvasSettings) -> Shrunk:
    done = min(*factors, 8)
    if data.startswith(JPEG_START) and (jpeg := decode_jpeg(data, header, done)):
        rest = factors[0] // done, factors[1] // done
        return Shrunk(shrink(jpeg.pixels, rest), factors, jpeg.warning)
    with open_image(data) as image:
        return Shrunk(_rgbx(plain_colours(image, canvas, data), factors), factors)


def shrink(pixels: Pixels, factors: tuple[int, int]) -> Pixels:
    if factors == (1, 1):
        return pixels
    import PIL.Image

    rows = np.ascontiguousarray(pixels).data
    return _rgbx(PIL.Image.frombuffer("RGBX", pixels.shape[1::-1], rows), factors)  # type: ignore[arg-type,unused-ignore]


def from_array(array: NDArray[Any], canvas: CanvasSettings) -> Pixels:
    """Return the RGBX pixels that a PNG file of this array would decode to."""
    import PIL.Image

    return _rgbx(plain_colours(PIL.Image.fromarray(array), canvas), (1, 1))


def _rgbx(image: Image, factors: tuple[int, int]) -> Pixels:
    if factors != (1, 1):
        image = image.reduce(factors)
    data = (image.convert("RGB") if image.mode == "L" else image).tobytes("raw", "RGBX")
    return np.frombuffer(data, np.uint8).reshape(image.height, image.width, 4)


def plain_colours(image: Image, canvas: CanvasSettings, data: bytes = b"") -> Image:
    """Return the first frame as stored, in 8-bit RGB or grey, with the pad behind transparency."""
    import PIL.Image

    bits, pad = _bit_depth(image, data), canvas.pad
    turned = orientation(image) if image.format == "TIFF" else 1  # Pillow turns these as it loads.
    image.load()
    clear = image.info.get("transparency")
    if image.mode == "F" or image.mode.startswith("I"):
        values = np.asarray(image)
        grey = _to_eight_bits(values, canvas.levels)
        image = PIL.Image.fromarray(grey if clear is None else np.where(values == clear, pad, grey))
    elif bits == 16 and canvas.levels:
        image = PIL.Image.fromarray(_to_eight_bits(_deep_colours(data), canvas.levels))
    elif bits == 16:  # Pillow has kept only the high bytes.
        _check_range(np.asarray(image)[..., :3].astype(np.uint16) << 8)
        if clear is not None:
            image.info["transparency"] = tuple(value >> 8 for value in clear)
    elif clear is not None and image.mode == "L" and bits < 8:  # Pillow scales all but this.
        image.info["transparency"] = clear * 255 // (2**bits - 1)

    if image.has_transparency_data:
        picture, image = image.convert("RGBA"), PIL.Image.new("RGB", image.size, (pad, pad, pad))
        image.paste(picture, mask=picture)
    elif image.mode not in ("RGB", "L"):
        image = image.convert("RGB")
    return image.transpose(PIL.Image.Transpose[_UNDO[turned]]) if turned > 1 else image


def _bit_depth(image: Image, data: bytes) -> int:
    if data.startswith(PNG_START):
        return data[24]
    return int(np.max(getattr(image, "tag_v2", {}).get(_BITS_PER_SAMPLE, 8)))


def _deep_colours(data: bytes) -> NDArray[Any]:
    """Decode 16-bit colour in full, which OpenCV can and Pillow cannot."""
    import cv2

    flags = cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH | cv2.IMREAD_IGNORE_ORIENTATION
    return np.asarray(cv2.imdecode(np.frombuffer(data, np.uint8), flags))[..., ::-1]


def _to_eight_bits(values: NDArray[Any], levels: tuple[float, float] | None) -> Pixels:
    if levels is None:
        _check_range(values)
        return ((values.astype(np.uint32) + 128) // 257).astype(np.uint8)
    (low, high), values = levels, np.nan_to_num(values.astype(np.float32))
    if values.max() < low or values.min() > high:
        found = f"has values from {values.min():g} to {values.max():g}"
        raise BadImage(f"{found}, which all lie outside --levels {low:g},{high:g}")
    scaled: Pixels = np.rint((values - low) * (255 / (high - low))).clip(0, 255).astype(np.uint8)
    return scaled


def _check_range(values: NDArray[Any]) -> None:
    """Refuse values that the full 16-bit range would turn into a nearly flat picture."""
    low, high = np.nanpercentile(values.ravel()[:: values.size // 100_000 + 1], [0.1, 99.9])
    advice = f"give the values of black and white, such as --levels {low:.5g},{high:.5g}"
    if values.dtype.kind == "f" or values.min() < 0 or values.max() > 65535:
        raise BadImage(f"has values with no set range: {advice}")
    if values.max() < _NARROW or 0 < high - low < _NARROW:
        raise BadImage(f"has 16-bit values in a range under 4096, and would be flat: {advice}")
