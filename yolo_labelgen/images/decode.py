"""An image file's bytes to RGBX pixels, as stored, shrunk by powers of two.

Linear resizing is only sound below 2x, so whole halvings come first: inside the JPEG decoder
where it can, else by averaging boxes. The fourth channel is unused; OpenCV's exact resize runs
twice as fast on four channels as on three.
"""

import io
import re
from functools import partial
from typing import NamedTuple

import numpy as np
import simplejpeg
from PIL import Image

from ..geometry import Pixels
from .header import JPEG_START, BadImage, Header, jpeg_segments, open_image, orientation

_LOST_DATA = re.compile(r"[Pp]remature end|bad Huffman|bad arithmetic|instead of RST")
_JPEG_END = b"\xff\xd9"
_METADATA = {0xFE, *range(0xE1, 0xEE), 0xEF}  # not APP0 or APP14, which name the colour space
_SIXTEEN_BIT = re.compile(r";16[BLN]")
_TURN = Image.Transpose
_UNDO = {
    2: _TURN.FLIP_LEFT_RIGHT, 3: _TURN.ROTATE_180, 4: _TURN.FLIP_TOP_BOTTOM, 5: _TURN.TRANSPOSE,
    6: _TURN.ROTATE_90, 7: _TURN.TRANSVERSE, 8: _TURN.ROTATE_270,
}  # fmt: skip


class Shrunk(NamedTuple):
    pixels: Pixels  # (H, W, 4); the last row and column may stand for less than the others
    factors: tuple[int, int]  # stored pixels to one of these, in x and in y


def decode(data: bytes, header: Header, target: tuple[int, int], pad: int) -> Shrunk:
    """Pixels that are less than twice `target` a side. Transparency is laid over grey `pad`."""
    factors = _halvings(header.width, target[0]), _halvings(header.height, target[1])
    pixels, done = None, min(*factors, 8)
    if data.startswith(JPEG_START):
        pixels = _decode_jpeg(data, header, done)
    if pixels is None:
        with open_image(io.BytesIO(data)) as image:
            return Shrunk(_reduce(_plain_colours(image, pad), factors), factors)
    if factors != (done, done):
        pixels = _reduce(Image.fromarray(pixels), (factors[0] // done, factors[1] // done))
    return Shrunk(pixels, factors)


def _halvings(side: int, target: int) -> int:
    return 1 << max((side // target).bit_length() - 1, 0)


def _reduce(image: Image.Image, factors: tuple[int, int]) -> Pixels:
    if factors != (1, 1):
        image = image.reduce(factors)
    image = image if image.mode in ("RGB", "RGBA") else image.convert("RGB")
    data = image.tobytes("raw", "RGBX" if image.mode == "RGB" else "RGBA")
    return np.frombuffer(data, np.uint8).reshape(image.height, image.width, 4)


def _decode_jpeg(data: bytes, header: Header, factor: int) -> Pixels | None:
    """`None` for a whole JPEG that only Pillow reads well. Pillow would also accept a cut one."""
    width, height = -(-header.width // factor), -(-header.height // factor)
    least = {"min_width": width, "min_height": height} if factor > 1 else {}
    decode_jpeg = partial(simplejpeg.decode_jpeg, colorspace="RGBX", **least)
    try:
        pixels: Pixels = decode_jpeg(data)
    except ValueError:
        # The decoder stops at its first complaint. Clear the harmless ones to hear of the others.
        segments = list(jpeg_segments(data))
        parts = [data[start:end] for marker, start, end in segments if marker not in _METADATA]
        data = b"".join([data[:2], *parts, data[segments[-1][2] if segments else 2 :]])
        try:
            pixels = decode_jpeg(data)
        except ValueError as error:
            if _LOST_DATA.search(str(error)):
                raise BadImage(f"is truncated or damaged ({error})") from None
            if "extraneous bytes" not in str(error) or _JPEG_END not in data:
                return None
            try:
                pixels = decode_jpeg(data, strict=False)
            except ValueError:
                return None
    inked = simplejpeg.decode_jpeg_header(data)[2] in ("CMYK", "YCCK")
    return pixels if pixels.shape[:2] == (height, width) and not inked else None


def _plain_colours(image: Image.Image, pad: int) -> Image.Image:
    """The first frame as stored, in 8-bit opaque RGB or grey."""
    packing = str(image.tile[0].args) if getattr(image, "tile", None) else ""  # type: ignore[attr-defined]
    turned = orientation(image) if image.format == "TIFF" else 1  # Pillow turns these as it loads
    image.load()
    clear = image.info.get("transparency")
    if image.mode == "F":
        raise BadImage("holds floating-point values, which have no set range")
    if image.mode.startswith("I"):
        values = np.asarray(image)
        _check_range(int(values.min()), int(values.max()))
        grey = ((values.astype(np.uint32) + 128) // 257).astype(np.uint8)
        image = Image.fromarray(grey if clear is None else np.where(values == clear, pad, grey))
    elif _SIXTEEN_BIT.search(packing):  # Pillow has kept the high bytes
        _check_range(0, int(np.asarray(image)[..., :3].max()) << 8)
        if clear is not None:
            image.info["transparency"] = tuple(value >> 8 for value in clear)
    elif clear is not None and packing in ("L;2", "L;4"):  # Pillow scales the pixels but not this
        image.info["transparency"] = clear * 255 // (2 ** int(packing[-1]) - 1)

    if image.has_transparency_data:
        picture, image = image.convert("RGBA"), Image.new("RGB", image.size, (pad, pad, pad))
        image.paste(picture, mask=picture)
    elif image.mode not in ("RGB", "L"):
        image = image.convert("RGB")
    return image.transpose(_UNDO[turned]) if turned > 1 else image


def _check_range(low: int, high: int) -> None:
    if low < 0 or high > 65535:
        raise BadImage("holds values beyond 16 bits, which have no set range")
    if high < 4096:
        raise BadImage("is 16-bit with all values under 4096, and would come out black")
