"""An image's size and orientation, read without decoding it."""

from __future__ import annotations

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, NamedTuple

from .libraries import pillow_settings

if TYPE_CHECKING:
    from PIL.Image import Image

MAX_PIXELS = 500_000_000
JPEG_START, PNG_START = b"\xff\xd8\xff", b"\x89PNG\r\n\x1a\n"

# Pillow knows more formats, some of which run other programs.
_FORMATS = ["JPEG", "PNG", "BMP", "GIF", "PPM", "WEBP", "TIFF", "AVIF", "JPEG2000"]
_HEIC = re.compile(rb".{4}ftyp(hei[cxms]|hev[cx]|mif1(?!.{0,40}avif))", re.DOTALL)
_PNG_PICTURE = {b"IHDR", b"PLTE", b"tRNS", b"eXIf", b"IDAT", b"IEND"}
_EXIF_AS_TEXT = b"Raw profile type exif"  # ImageMagick writes EXIF into a PNG as this note.
_MARKER = re.compile(rb"\xff[\xc0-\xcf\xda-\xfe]")
_FRAMES, _SCAN, _APP1 = (0xC0, 0xC1, 0xC2), 0xDA, 0xE1
_ORIENTATION = 0x0112


class BadImage(Exception):
    """The file was read, but holds no usable picture. The message follows 'the image'."""


class Header(NamedTuple):
    width: int  # The size is that of the stored pixels.
    height: int
    orientation: int = 1  # It is EXIF's 1 to 8, of which 5 and above swap width and height.
    disputed: bool = False  # Some labelling tools obey the orientation of this format, some not.

    @property
    def upright_size(self) -> tuple[int, int]:
        return (self.height, self.width) if self.orientation >= 5 else (self.width, self.height)


def read_header(data: bytes) -> Header:
    if not data:
        raise BadImage("is an empty file")
    header = _jpeg_header(data) if data.startswith(JPEG_START) else None
    if header is None:
        with open_image(data) as image:
            turn = orientation(image)
            width, height = image.size[::-1] if image.format == "TIFF" and turn >= 5 else image.size
            header = Header(width, height, turn, turn > 1 and image.format in ("PNG", "WEBP"))
    if not 0 < header.width * header.height <= MAX_PIXELS:
        raise BadImage(
            f"is {header.width}x{header.height}, and the limit is {MAX_PIXELS // 10**6} megapixels"
        )
    return header


@contextmanager
def open_image(data: bytes) -> Iterator[Image]:
    """Open a file in Pillow. Whatever its contents make Pillow raise becomes `BadImage`."""
    import PIL.Image

    try:
        with pillow_settings:
            if _HEIC.match(data):
                yield _open_heic(data)
            else:
                picture = _without_png_notes(data) if data.startswith(PNG_START) else data
                yield PIL.Image.open(io.BytesIO(picture), formats=_FORMATS)
    except PIL.UnidentifiedImageError:
        raise BadImage("is damaged, or not JPEG, PNG, WebP, BMP, TIFF, GIF, AVIF or HEIC") from None
    except (BadImage, MemoryError):
        raise
    except Exception as error:
        raise BadImage(f"is truncated or damaged ({error})") from None


def _open_heic(data: bytes) -> Image:
    try:
        from pillow_heif import HeifImageFile
    except ImportError:
        raise BadImage("is HEIC, which needs the heic extra: pip install pillow-heif") from None
    image: Image = HeifImageFile(io.BytesIO(data))  # type: ignore[no-untyped-call,unused-ignore]
    return image


def _without_png_notes(data: bytes) -> bytes:
    """Leave out text and other notes, as Pillow refuses a picture for a flaw in any of them."""
    view, start = memoryview(data), len(PNG_START)
    parts = [view[:start]]
    while start < len(data):
        end = start + 12 + int.from_bytes(view[start : start + 4], "big")
        if data[start + 4 : start + 8] in _PNG_PICTURE or data.startswith(_EXIF_AS_TEXT, start + 8):
            parts.append(view[start:end])
        start = end
    return data if sum(map(len, parts)) == len(data) else b"".join(parts)


def orientation(image: Image) -> int:
    """Return the orientation in EXIF. That in XMP is ignored, as labelling tools ignore it."""
    if image.format == "TIFF":
        return _valid(getattr(image, "tag_v2", {}).get(_ORIENTATION))
    block = image.info.get("exif")
    if not block and (text := image.info.get(_EXIF_AS_TEXT.decode())):
        with suppress(ValueError):
            block = bytes.fromhex("".join(text.split("\n")[3:]))
    return _exif_orientation(block) if block else 1


def _exif_orientation(block: bytes) -> int:
    from PIL.Image import Exif

    with pillow_settings, suppress(Exception):  # Viewers show a picture whose EXIF is broken.
        exif = Exif()
        exif.load(block)
        return _valid(exif.get(_ORIENTATION))
    return 1


def _valid(value: object) -> int:
    return value if isinstance(value, int) and 1 <= value <= 8 else 1


def jpeg_segments(data: bytes) -> Iterator[tuple[int, int, int]]:
    """Yield the marker, start and end of each segment up to the first scan, past stray bytes."""
    end = 2
    while match := _MARKER.search(data, end):
        start = match.start()
        end = start + 2 + int.from_bytes(data[start + 2 : start + 4], "big")
        yield data[start + 1], start, end
        if data[start + 1] == _SCAN:
            return


def _jpeg_header(data: bytes) -> Header | None:
    """Read an ordinary JPEG's header in a fifth of Pillow's time, or return `None`."""
    size, exif = None, b""
    for marker, start, end in jpeg_segments(data):
        if marker in _FRAMES:
            size = divmod(int.from_bytes(data[start + 5 : start + 9], "big"), 1 << 16)
        elif marker == _APP1 and not exif and data.startswith(b"Exif\0\0", start + 4):
            exif = data[start + 4 : end]
        elif marker == _SCAN and size:
            return Header(size[1], size[0], _exif_orientation(exif) if exif else 1)
    return None
