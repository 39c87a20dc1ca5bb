"""An image's size and orientation, without decoding it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO, NamedTuple

from PIL import ExifTags, Image, UnidentifiedImageError

MAX_PIXELS = 500_000_000
JPEG_START = b"\xff\xd8\xff"

# Pillow knows more formats, some of which run other programs.
_FORMATS = ["JPEG", "PNG", "BMP", "GIF", "PPM", "WEBP", "TIFF", "AVIF", "JPEG2000"]
_MARKER = re.compile(rb"\xff[\xc0-\xcf\xda-\xfe]")
_FRAMES, _SCAN, _APP1 = (0xC0, 0xC1, 0xC2), 0xDA, 0xE1


class BadImage(Exception):
    """The file was read, but holds no usable picture. The message follows 'the image'."""


class Header(NamedTuple):
    width: int  # of the stored pixels
    height: int
    orientation: int  # EXIF's 1 to 8; 5 and above swap width and height


def read_header(start: bytes, file: str) -> Header:
    """The header of a file whose first bytes are `start`."""
    if not start:
        raise BadImage("is an empty file")
    header = _plain_jpeg_header(start) if start.startswith(JPEG_START) else None
    if header is None:
        with open(file, "rb") as stream, open_image(stream) as image:
            turn = orientation(image)
            already_swapped = image.format == "TIFF" and turn >= 5
            header = Header(*(image.size[::-1] if already_swapped else image.size), turn)
    if not 0 < header.width * header.height <= MAX_PIXELS:
        raise BadImage(
            f"is {header.width}x{header.height}, and the limit is {MAX_PIXELS // 10**6} megapixels"
        )
    return header


@contextmanager
def open_image(stream: BinaryIO) -> Iterator[Image.Image]:
    """Open a file in Pillow. Whatever its contents make Pillow raise becomes `BadImage`."""
    try:
        yield Image.open(stream, formats=_FORMATS)
    except UnidentifiedImageError:
        raise BadImage("is damaged, or not JPEG, PNG, WebP, BMP, TIFF, GIF or AVIF") from None
    except (BadImage, MemoryError):
        raise
    except Exception as error:
        if getattr(error, "errno", None) not in (None, 22):  # 22: a seek to a nonsense offset
            raise  # a failing disk is not a bad image
        raise BadImage(f"is truncated or damaged ({error})") from None


def orientation(image: Image.Image) -> int:
    with suppress(Exception):  # viewers show a picture whose EXIF is broken
        # The base method, as PNG's own would decode the pixels.
        value = Image.Image.getexif(image).get(ExifTags.Base.Orientation)
        if value in range(1, 9):
            return int(value or 1)
    return 1


def jpeg_segments(data: bytes) -> Iterator[tuple[int, int, int]]:
    """The marker, start and end of each segment up to the first scan, past any stray bytes."""
    end = 2
    while match := _MARKER.search(data, end):
        start = match.start()
        end = start + 2 + int.from_bytes(data[start + 2 : start + 4], "big")
        yield data[start + 1], start, end
        if data[start + 1] == _SCAN:
            return


def _plain_jpeg_header(data: bytes) -> Header | None:
    """The header of a JPEG that has no EXIF or XMP, in a fifth of Pillow's time."""
    header = None
    for marker, start, _ in jpeg_segments(data):
        if marker in _FRAMES:
            height, width = divmod(int.from_bytes(data[start + 5 : start + 9], "big"), 1 << 16)
            header = Header(width, height, 1)
        elif marker in (_APP1, _SCAN):
            return header if marker == _SCAN else None
    return None
